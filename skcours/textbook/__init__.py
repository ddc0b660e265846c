"""Penalised regression in the course's own notation, and conversions from it."""

from skcours.textbook._constrained import ConstrainedRegression
from skcours.textbook._conversions import (
    C_to_lambda,
    alpha_to_lambda,
    gamma_to_sigma,
    lambda_to_alpha,
    lambda_to_C,
    sigma_to_gamma,
    split_lambda,
)
from skcours.textbook._penalized import PenalizedRegression

__all__ = [
    "C_to_lambda",
    "ConstrainedRegression",
    "PenalizedRegression",
    "alpha_to_lambda",
    "gamma_to_sigma",
    "lambda_to_C",
    "lambda_to_alpha",
    "sigma_to_gamma",
    "split_lambda",
]
