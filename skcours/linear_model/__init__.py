"""Least squares, ridge, lasso, elastic net, LARS, logistic regression and the perceptron."""

from skcours.linear_model._elastic_net import ElasticNet, Lasso
from skcours.linear_model._elastic_net_cv import ElasticNetCV, LassoCV
from skcours.linear_model._elastic_net_path import enet_path, lasso_path
from skcours.linear_model._lars import Lars, LassoLars
from skcours.linear_model._lars_path import lars_path
from skcours.linear_model._least_squares import LinearRegression
from skcours.linear_model._logistic import LogisticRegression
from skcours.linear_model._logistic_cv import LogisticRegressionCV
from skcours.linear_model._logistic_path import LogisticPath, logistic_path
from skcours.linear_model._perceptron import Perceptron
from skcours.linear_model._ridge import Ridge, RidgeClassifier
from skcours.linear_model._ridge_cv import RidgeCV
from skcours.linear_model._ridge_path import RidgePath, ridge_path

__all__ = [
    "ElasticNet",
    "ElasticNetCV",
    "Lars",
    "Lasso",
    "LassoCV",
    "LassoLars",
    "LinearRegression",
    "LogisticPath",
    "LogisticRegression",
    "LogisticRegressionCV",
    "Perceptron",
    "Ridge",
    "RidgeCV",
    "RidgeClassifier",
    "RidgePath",
    "enet_path",
    "lars_path",
    "lasso_path",
    "logistic_path",
    "ridge_path",
]
