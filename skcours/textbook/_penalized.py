"""Ridge, the lasso and the elastic net with the course's λ."""

import numpy as np
from sklearn.utils import Tags

from skcours._core.estimator.parameters import BOOLEAN, NON_NEGATIVE
from skcours._core.estimator.public import public
from skcours._core.typing import Array, Data
from skcours.linear_model._least_squares.base import warn_unless_converged
from skcours.linear_model._least_squares.solver import solve_least_squares
from skcours.textbook._base import Problem, TextbookRegression


@public
class PenalizedRegression(TextbookRegression):
    """Minimise ``RSS + lambda1 ‖a‖₁ + lambda2 ‖a‖²``, with the intercept free.

    The loss is a sum, as in the course, so a search over ``lambda1`` means the same λ on every
    fold. The solvers are those of ``Ridge`` and ``ElasticNet``.

    Parameters
    ----------
    lambda1 : float, default=0.0
        The factor of the L1 norm.
    lambda2 : float, default=0.0
        The factor of the squared L2 norm.
    rescale : bool, default=False
        Give Zou and Hastie's elastic net rather than the naive one: multiply each slope by
        ``1 + lambda2 / ‖x_j‖²``, for the centred column as it is penalised. That is 1 + λ2 at
        unit norm, and 1 + λ2/n at unit variance.
    standardize : bool or {"unit_variance", "unit_norm"}, default=False
        The scale on which the slopes are penalised; True is "unit_variance". ``coef_`` stays on
        the raw scale.
    penalty_weights : array-like of shape (n_features,), default=None
        A factor on both penalties of each feature; 0 leaves the feature free.
    fit_intercept : bool, default=True
        Whether the model has an intercept.
    tol : float, default=1e-10
        The ``tol`` of ``ElasticNet``, and the square of that of ``Ridge``.
    max_iter : int, default=10000
        The most iterations of the solver.

    Attributes
    ----------
    coef_ : ndarray of shape (n_features,)
        The slopes on the raw scale.
    intercept_ : float
        The intercept that goes with them.
    standardized_coef_ : ndarray of shape (n_features,)
        The slopes on the scale that ``standardize`` names.
    naive_coef_ : ndarray of shape (n_features,)
        The minimiser on the raw scale: ``coef_`` before any rescaling.
    rss_ : float
        The weighted residual sum of squares of ``coef_``.
    l1_norm_, squared_norm_ : float
        The minimiser's ‖a‖₁ and ‖a‖², as penalised: the budgets τ that match this λ.
    objective_ : float
        The minimum.
    lambda1_, lambda2_ : float
        The penalties of this fit.
    lambda_max_ : float
        The least ``lambda1`` at which every penalised slope is 0.
    kkt_violation_ : float
        The largest entry of half the subgradient, relative to the lengths of its column and of y.
    n_iter_ : int
        The solver's iterations; 1 after a direct solve.
    n_features_in_ : int
        The number of columns of X.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if X was a data frame with string names.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from skcours.textbook import PenalizedRegression
    >>> X, y = load_diabetes(return_X_y=True)
    >>> model = PenalizedRegression(lambda1=100, lambda2=2).fit(X, y)
    >>> print(f"{model.score(X, y):.4f} {model.lambda_max_:.3f}")
    0.3739 1898.871
    """

    _accept_sparse = ("csr", "csc")
    _rules = {
        **TextbookRegression._rules,
        "lambda1": [NON_NEGATIVE],
        "lambda2": [NON_NEGATIVE],
        "rescale": [BOOLEAN],
    }

    def __init__(
        self,
        lambda1: float = 0.0,
        lambda2: float = 0.0,
        *,
        rescale: bool = False,
        standardize: bool | str = False,
        penalty_weights: Data = None,
        fit_intercept: bool = True,
        tol: float = 1e-10,
        max_iter: int = 10_000,
    ) -> None:
        self.lambda1 = lambda1
        self.lambda2 = lambda2
        self.rescale = rescale
        self.standardize = standardize
        self.penalty_weights = penalty_weights
        self.fit_intercept = fit_intercept
        self.tol = tol
        self.max_iter = max_iter

    def _solve(self, problem: Problem) -> Array:
        self.lambda1_, self.lambda2_ = float(self.lambda1), float(self.lambda2)
        self.lambda_max_ = problem.lambda_max()
        if self.lambda1 > 0:
            return self._solve_elastic_net(problem, self.lambda1, self.lambda2)
        fit = solve_least_squares(
            problem.squares,
            self.lambda2,
            problem.l2_weights,
            tol=self.tol**0.5,
            max_iter=self.max_iter,
        )
        warn_unless_converged(self, fit, "Raise max_iter, tol or lambda2.")
        self.n_iter_ = int(fit.n_iter[0])
        return fit.coef[:, 0]

    def _finish(self, problem: Problem, coef: Array) -> Array:
        self.naive_coef_ = problem.squares.used.expand(coef)
        penalty = self.lambda1 * self.l1_norm_ + self.lambda2 * self.squared_norm_
        self.objective_ = problem.rss(coef) + penalty
        if not self.rescale:
            return coef
        squares = problem.squares.norms**2
        return coef * (
            1 + self.lambda2 * problem.l2_weights / np.where(squares > 0, squares, np.inf)
        )

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags
