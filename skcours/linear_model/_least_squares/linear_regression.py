"""Ordinary least squares."""

from typing import Self

from sklearn.base import BaseEstimator, MultiOutputMixin
from sklearn.utils import Tags

from skcours._core.design.least_squares import LeastSquaresProblem
from skcours._core.estimator.linear import LinearRegressorMixin
from skcours._core.estimator.parameters import BOOLEAN, N_JOBS, NON_NEGATIVE, check_parameters
from skcours._core.estimator.public import public
from skcours._core.estimator.rollback import all_or_nothing
from skcours._core.typing import Data
from skcours.linear_model._least_squares.base import (
    checked_data,
    problem_of,
    store_coefficients,
    warn_unless_converged,
)
from skcours.linear_model._least_squares.solver import solve_least_squares


@public
class LinearRegression(MultiOutputMixin, LinearRegressorMixin, BaseEstimator):
    """Ordinary least squares: minimise ``Σ w_i (y_i − intercept − x_i·coef)²``.

    The solution is backward stable, and the rank is judged on scaled columns, so the units of a
    column never decide whether it is used. If the columns are dependent, the minimiser of least
    norm in the original units is returned, though a very large sparse X may get a longer one.
    :func:`skcours.inference.summary` gives standard errors, tests and diagnostics.

    Parameters
    ----------
    fit_intercept : bool, default=True
        Whether the model has an intercept.
    copy_X : bool, default=True
        Has no effect: X is never changed.
    tol : float, default=1e-6
        For a large sparse X. Conjugate gradients go on until the fit is optimal for columns within
        rounding of the given ones, and its fitted values within ``tol`` of the residual's length.
    n_jobs : int, default=None
        Has no effect: the usual thread limits apply.
    positive : bool, default=False
        Keep every coefficient non-negative. X must then be dense.

    Attributes
    ----------
    coef_ : ndarray of shape (n_features,) or (n_targets, n_features)
        The slopes.
    intercept_ : float or ndarray of shape (n_targets,)
        0.0 without ``fit_intercept``.
    rank_ : int
        The rank of the centred X. Absent if ``positive``, and for a large sparse X.
    singular_ : ndarray of shape (min(n_samples, n_features),)
        The singular values of the centred, weighted X. Present whenever ``rank_`` is.
    kkt_violation_ : float
        The largest ``|x_j·residual| / (‖x_j‖ ‖y‖)`` over the centred columns.
    n_iter_ : int
        The iterations of the slowest target; 1 after a direct solve.
    n_features_in_ : int
        The number of columns of X.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if X was a data frame with string names.

    Examples
    --------
    >>> from skcours.linear_model import LinearRegression
    >>> X = [[5e7, 0], [6e7, 1], [4e7, 1], [7e7, 0]]
    >>> model = LinearRegression().fit(X, [5, 9, 7, 7])
    >>> print(*(f"{slope:.3g}" for slope in model.coef_))
    1e-07 3
    """

    _rules = {
        "fit_intercept": [BOOLEAN],
        "copy_X": [BOOLEAN],
        "tol": [NON_NEGATIVE],
        "n_jobs": N_JOBS,
        "positive": [BOOLEAN],
    }

    def __init__(
        self,
        *,
        fit_intercept: bool = True,
        copy_X: bool = True,
        tol: float = 1e-6,
        n_jobs: int | None = None,
        positive: bool = False,
    ) -> None:
        self.fit_intercept = fit_intercept
        self.copy_X = copy_X
        self.tol = tol
        self.n_jobs = n_jobs
        self.positive = positive

    @all_or_nothing
    def fit(self, X: Data, y: Data, sample_weight: Data = None) -> Self:
        """Find the least squares coefficients.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The training rows.
        y : array-like of shape (n_samples,) or (n_samples, n_targets)
            The targets.
        sample_weight : float or array-like of shape (n_samples,), default=None
            A weight of 2 repeats a row, and a weight of 0 removes it.

        Returns
        -------
        self
            The fitted model.
        """
        check_parameters(self)
        X, y, weights = checked_data(self, X, y, sample_weight, accept_sparse=not self.positive)
        return self._fit_problem(problem_of(self, X, y, weights), y.ndim)

    def _fit_problem(self, problem: LeastSquaresProblem, y_ndim: int) -> Self:
        """Solve and store. The problem may be the merged factors of many blocks."""
        fit = solve_least_squares(problem, positive=self.positive, tol=self.tol)
        warn_unless_converged(
            self, fit, "X is nearly singular, and too large to factor: use Ridge."
        )
        store_coefficients(
            self, problem, fit.coef, fit.intercept, flat_coef=y_ndim == 1, y_ndim=y_ndim
        )
        self.kkt_violation_, self.n_iter_ = fit.kkt_violation, int(fit.n_iter.max())
        if fit.singular is None:
            for stale in ("rank_", "singular_"):
                self.__dict__.pop(stale, None)
        else:
            self.rank_, self.singular_ = fit.rank, fit.singular.astype(problem.dtype)
        return self

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = not self.positive
        return tags
