"""Least squares, ridge, lasso, elastic net, LARS, logistic regression and the perceptron."""

from skcours.linear_model._lars import Lars, LassoLars, lars_path
from skcours.linear_model._least_squares import LinearRegression
from skcours.linear_model._ridge import Ridge, RidgeClassifier
from skcours.linear_model._ridge_cv import RidgeCV
from skcours.linear_model._ridge_path import RidgePath, ridge_path

__all__ = [
    "Lars",
    "LassoLars",
    "LinearRegression",
    "Ridge",
    "RidgeCV",
    "RidgeClassifier",
    "RidgePath",
    "lars_path",
    "ridge_path",
]
