"""What the penalised and the constrained regression share: the course's scales and read-offs."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator

from skcours._core.design.least_squares import LeastSquaresProblem
from skcours._core.estimator.linear import LinearRegressorMixin
from skcours._core.estimator.parameters import (
    BOOLEAN,
    NON_NEGATIVE,
    Integer,
    OneOf,
    Rules,
    check_parameters,
)
from skcours._core.estimator.rollback import all_or_nothing
from skcours._core.estimator.validation import check_input, check_target, check_weights
from skcours._core.typing import Array, Data
from skcours.linear_model import ElasticNet
from skcours.linear_model._base import PENALTY_RULES, penalty_factors
from skcours.linear_model._least_squares.base import problem_of, store_coefficients
from skcours.linear_model._least_squares.solver import solve_least_squares
from skcours.textbook._conversions import lambda_to_alpha


@dataclass(frozen=True)
class Problem:
    """Least squares with one target, and its penalty.

    The course's coefficients are `scales` times the raw ones.
    """

    squares: LeastSquaresProblem
    scales: Array
    penalty_weights: Array

    @property
    def l1_weights(self) -> Array:
        return self.penalty_weights * self.scales

    @property
    def l2_weights(self) -> Array:
        return self.penalty_weights * self.scales**2

    def norms(self, coef: Array) -> tuple[float, float]:
        """‖a‖₁ and ‖a‖² as the penalty counts them."""
        return float(self.l1_weights @ np.abs(coef)), float(self.l2_weights @ coef**2)

    def rss(self, coef: Array) -> float:
        """The weighted residual sum of squares."""
        return float(np.square(self.squares.residual(coef[:, None])).sum())

    def correlation(self, coef: Array) -> Array:
        """Xᵀ W residual, for the centred X."""
        return self.squares.design.rmatvec(self.squares.residual(coef[:, None])[:, 0])

    def free_fit(self) -> Array:
        """Least squares on the unpenalised columns, and zeros for the others."""
        free, coef = self.penalty_weights == 0, np.zeros(len(self.scales))
        if free.any():
            part = replace(self.squares, design=self.squares.design.take_columns(free))
            coef[free] = solve_least_squares(part, tol=1e-6).coef[:, 0]
        return coef

    def lambda_max(self) -> float:
        """The least λ1 at which every penalised slope is 0."""
        penalised, correlation = self.penalty_weights > 0, np.abs(self.correlation(self.free_fit()))
        return float(2 * (correlation[penalised] / self.l1_weights[penalised]).max(initial=0))


class TextbookRegression(LinearRegressorMixin, BaseEstimator):
    """A subclass finds the coefficients, and the λ1 and λ2 at which they are optimal."""

    _accept_sparse: Any
    _rules: Rules = {
        **PENALTY_RULES,
        "standardize": [BOOLEAN, OneOf("unit_variance", "unit_norm")],
        "fit_intercept": [BOOLEAN],
        "tol": [NON_NEGATIVE],
        "max_iter": [Integer(1)],
    }

    def _solve(self, problem: Problem) -> Array:
        """The raw coefficients. Sets `lambda1_`, `lambda2_` and `n_iter_`."""
        raise NotImplementedError

    def _finish(self, problem: Problem, coef: Array) -> Array:
        """The coefficients to predict with, from the minimiser."""
        return coef

    @all_or_nothing
    def fit(self, X: Data, y: Data, sample_weight: Data = None) -> Self:
        """Find the coefficients.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The training rows.
        y : array-like of shape (n_samples,)
            The target.
        sample_weight : array-like of shape (n_samples,), default=None
            A weight of 2 repeats a row, and a weight of 0 removes it.

        Returns
        -------
        self
            The fitted model.
        """
        check_parameters(self)
        X, y = check_input(self, X, y, accept_sparse=self._accept_sparse, y_numeric=True)
        weights = None if sample_weight is None else check_weights(sample_weight, len(y))
        squares = problem_of(self, X, check_target(y, X), weights)
        scales = penalty_factors(squares, None, bool(self.standardize), 1)
        if self.standardize == "unit_norm":
            scales *= np.sqrt(squares.total_weight)
        problem = Problem(squares, scales, penalty_factors(squares, self.penalty_weights, False, 1))

        minimiser = self._solve(problem)
        self.kkt_violation_ = _violation(problem, minimiser, self.lambda1_, self.lambda2_)
        self.l1_norm_, self.squared_norm_ = problem.norms(minimiser)
        coef = self._finish(problem, minimiser)
        store_coefficients(self, squares, coef[:, None], flat_coef=True, y_ndim=1)
        self.standardized_coef_, self.rss_ = squares.used.expand(scales * coef), problem.rss(coef)
        return self

    def _solve_elastic_net(self, problem: Problem, lambda1: float, lambda2: float) -> Array:
        design, n = problem.squares.design, problem.squares.total_weight
        if self.standardize == "unit_norm":
            lambda1, lambda2 = lambda1 * np.sqrt(n), lambda2 * n
        parameters = lambda_to_alpha(lambda1, lambda2, n_samples=n)
        model = ElasticNet(
            parameters["alpha"],
            l1_ratio=parameters["l1_ratio"],
            fit_intercept=self.fit_intercept,
            penalty_weights=None if self.penalty_weights is None else problem.penalty_weights,
            standardize=bool(self.standardize),
            tol=self.tol,
            max_iter=self.max_iter,
        )
        model.fit(design.X, problem.squares.targets.X[:, 0], sample_weight=design.weights)
        self.n_iter_ = max(int(model.n_iter_), 1)
        return model.coef_


def _violation(problem: Problem, coef: Array, lambda1: float, lambda2: float) -> float:
    """The largest entry of half the least subgradient, relative to its column and to y."""
    if np.isinf(lambda2):
        return 0.0
    threshold, penalty = lambda1 / 2 * problem.l1_weights, lambda2 * problem.l2_weights
    gradient = problem.correlation(coef) - penalty * coef
    at_zero = np.maximum(np.abs(gradient) - threshold, 0)
    excess = np.where(coef == 0, at_zero, gradient - threshold * np.sign(coef))
    return float(problem.squares.kkt_violation(excess[:, None], penalty)[0])
