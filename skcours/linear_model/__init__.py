"""Least squares, ridge, lasso, elastic net, LARS, logistic regression and the perceptron."""

__all__ = []
