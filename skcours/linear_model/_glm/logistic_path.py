"""Logistic regression along a grid of C."""

from typing import Any, NamedTuple

import numpy as np
from sklearn.utils import check_consistent_length

from skcours._core.design.checks import DESIGN_CHECKS
from skcours._core.estimator.class_weights import weights_of_classes
from skcours._core.estimator.parameters import ARRAY_LIKE, Integer, Rules, check_arguments
from skcours._core.estimator.public import public
from skcours._core.estimator.validation import (
    check_labels,
    check_matrix,
    check_weights,
    encode_labels,
)
from skcours._core.runtime.progress import Progress
from skcours._core.typing import Array, Data
from skcours.linear_model._base import used_penalty_weights
from skcours.linear_model._glm.logistic_base import LOGISTIC_RULES, Problem
from skcours.linear_model._glm.logistic_driver import warn_unless_converged
from skcours.linear_model._glm.settings import Settings

PATH_RULES: Rules = {**LOGISTIC_RULES, "Cs": [Integer(1), ARRAY_LIKE]}


@public
class LogisticPath(NamedTuple):
    """The result of :func:`logistic_path`. As in the other paths, the grid is the last axis.

    Attributes
    ----------
    Cs : ndarray of shape (n_Cs,)
        The grid, in the order given.
    coefs : ndarray of shape (1, n_features, n_Cs) or (n_classes, n_features, n_Cs)
        Each model's ``coef_``.
    intercepts : ndarray of shape (1, n_Cs) or (n_classes, n_Cs)
        Each model's ``intercept_``.
    kkt_violations : ndarray of shape (n_Cs,)
        Each model's ``kkt_violation_``.
    n_iters : ndarray of shape (n_Cs,)
        The steps that each took from its neighbour.
    classes : ndarray of shape (n_classes,)
        The labels.

    Examples
    --------
    >>> from skcours.linear_model import logistic_path
    >>> path = logistic_path([[0], [1], [2], [3]], ["a", "b", "a", "b"], Cs=[0.1, 10])
    >>> path.coefs.shape, path.classes.tolist()
    ((1, 1, 2), ['a', 'b'])
    """

    Cs: Array
    coefs: Array
    intercepts: Array
    kkt_violations: Array
    n_iters: Array
    classes: Array


def check_Cs(Cs: Data) -> Array:
    """A given grid as positive floats, or so many values from 1e-4 to 1e4."""
    if np.ndim(Cs) == 0:
        return np.logspace(-4, 4, Cs)
    grid = check_matrix(Cs, "Cs", ensure_2d=False, ensure_all_finite=False, copy=True)
    if grid.ndim != 1 or not (grid > 0).all():
        raise ValueError(f"Cs must be a list of positive numbers; got {Cs!r}.")
    return grid


@public
def logistic_path(
    X: Data,
    y: Data,
    *,
    Cs: Data = 10,
    l1_ratio: float = 0.0,
    fit_intercept: bool = True,
    sample_weight: Data = None,
    class_weight: Any = None,
    penalty_weights: Data = None,
    standardize: bool = False,
    tol: float = 1e-4,
    max_iter: int = 100,
    verbose: int = 0,
) -> LogisticPath:
    """Fit :class:`LogisticRegression` for each C of a grid, each fit starting from the last.

    Parameters
    ----------
    X : {array-like, sparse matrix} of shape (n_samples, n_features)
        The training rows.
    y : array-like of shape (n_samples,)
        Their labels.
    Cs : int or array-like, default=10
        The grid, or the size of a geometric one from 1e-4 to 1e4.
    sample_weight : array-like of shape (n_samples,), optional
        How many times each row counts.
    l1_ratio, fit_intercept, class_weight, penalty_weights, standardize, tol, max_iter, verbose
        As in :class:`LogisticRegression`.

    Returns
    -------
    LogisticPath
        The grid, and the coefficients and certificate of each fit.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> from skcours.linear_model import logistic_path
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> path = logistic_path(X, y, Cs=[0.001, 0.01, 0.1, 1], l1_ratio=1, standardize=True)
    >>> (path.coefs != 0).sum(axis=(0, 1))
    array([ 0,  2,  8, 16])
    """
    arguments = {name: value for name, value in locals().items() if name in PATH_RULES}
    check_arguments("logistic_path", PATH_RULES, **arguments)
    X = check_matrix(X, **DESIGN_CHECKS)
    y = check_labels(y)
    check_consistent_length(X, y)
    classes, codes = encode_labels(y)
    weights = check_weights(sample_weight, len(y))
    weights = weights * weights_of_classes(class_weight, classes, codes, weights)[codes]
    grid = check_Cs(Cs)
    problem = Problem.of_rows(
        X, codes, weights, len(classes), fit_intercept, has_l1=l1_ratio > 0, n_models=len(grid)
    )
    factors = used_penalty_weights(penalty_weights, problem.columns)
    settings = Settings(l1_ratio, factors, standardize, tol, max_iter)
    with Progress("logistic_path", verbose) as progress:
        solutions = problem.solver.follow(grid, settings, progress)
    warn_unless_converged(solutions, settings)
    parameters = np.array([solution.parameters for solution in solutions])
    dtype = problem.faithful_dtype(parameters)
    coefs = np.moveaxis(problem.columns.expand(parameters[..., :-1], dtype), 0, -1)
    violations = np.array([solution.violation for solution in solutions])
    n_iters = np.array([len(solution.objectives) for solution in solutions])
    return LogisticPath(
        grid, coefs, parameters[..., -1].T.astype(dtype), violations, n_iters, classes
    )
