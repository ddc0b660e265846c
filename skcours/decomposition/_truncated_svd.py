"""The truncated singular value decomposition, or latent semantic analysis."""

from collections.abc import Iterator, Sequence
from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from skcours._core.cv.path import copy_fit
from skcours._core.design.checks import DESIGN_CHECKS, naming_non_finite
from skcours._core.design.matrix import Design
from skcours._core.design.moments import check_no_underflow, column_moments
from skcours._core.design.used_columns import UsedColumns
from skcours._core.estimator.containers import cast_result
from skcours._core.estimator.parameters import (
    NON_NEGATIVE,
    RANDOM_STATE,
    Integer,
    OneOf,
    check_parameters,
)
from skcours._core.estimator.public import public
from skcours._core.estimator.rollback import all_or_nothing
from skcours._core.estimator.validation import (
    check_input,
    check_no_overflow,
    check_queries,
)
from skcours._core.linalg.eigen import fix_signs
from skcours._core.runtime import machine
from skcours._core.runtime.memory import check_memory
from skcours._core.runtime.threads import blas_for
from skcours._core.typing import Array, Data
from skcours.decomposition._base import BaseDecomposition
from skcours.decomposition._principal_axes import LEAST_VARIANCE, RESOLUTION, principal_axes


@public
class TruncatedSVD(BaseDecomposition):
    """The leading right singular vectors of X: PCA without the centring.

    The axes V minimise ‖X − X V Vᵀ‖² among all sets of ``n_components`` orthonormal columns. The
    result is exact and never random.

    Parameters
    ----------
    n_components : int, default=2
        How many axes to keep. There are never more than rows.
    algorithm : {"randomized", "arpack"}, default="randomized"
        Only limits ``n_components`` as in scikit-learn: the solver is chosen by shape.
    n_iter : int, default=5
        Has no effect.
    n_oversamples : int, default=10
        Has no effect.
    power_iteration_normalizer : {"auto", "QR", "LU", "none"}, default="auto"
        Has no effect.
    random_state : int, RandomState or None, default=None
        Has no effect.
    tol : float, default=0.0
        Has no effect.

    Attributes
    ----------
    components_ : ndarray of shape (n_components, n_features)
        The axes, each with its largest entry positive.
    singular_values_ : ndarray of shape (n_components,)
        The lengths of the columns of the scores, falling.
    explained_variance_ : ndarray of shape (n_components,)
        The variance of the training rows along each axis, with divisor n. It need not fall.
    explained_variance_ratio_ : ndarray of shape (n_components,)
        Its share of the total variance of the columns.
    n_features_in_ : int
        The number of columns seen in ``fit``.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if X had any.

    Examples
    --------
    >>> from skcours.decomposition import TruncatedSVD
    >>> model = TruncatedSVD(1).fit([[3, 4, 0], [6, 8, 0], [0, 0, 1]])
    >>> model.components_.round(3) + 0, model.singular_values_.round(3)
    (array([[0.6, 0.8, 0. ]]), array([11.18]))
    """

    _rules = {
        "n_components": [Integer(1)],
        "algorithm": [OneOf("randomized", "arpack")],
        "n_iter": [Integer(0)],
        "n_oversamples": [Integer(1)],
        "power_iteration_normalizer": [OneOf("auto", "QR", "LU", "none")],
        "random_state": RANDOM_STATE,
        "tol": [NON_NEGATIVE],
    }

    def __init__(
        self,
        n_components: int = 2,
        *,
        algorithm: str = "randomized",
        n_iter: int = 5,
        n_oversamples: int = 10,
        power_iteration_normalizer: str = "auto",
        random_state: Any = None,
        tol: float = 0.0,
    ) -> None:
        self.n_components = n_components
        self.algorithm = algorithm
        self.n_iter = n_iter
        self.n_oversamples = n_oversamples
        self.power_iteration_normalizer = power_iteration_normalizer
        self.random_state = random_state
        self.tol = tol

    @all_or_nothing
    def fit(self, X: Data, y: Data = None) -> Self:
        """Find the axes.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows.
        y : None
            Ignored.

        Returns
        -------
        self
            The fitted model.
        """
        self._fit(X)
        return self

    @all_or_nothing
    def fit_transform(self, X: Data, y: Data = None) -> Array:
        """Find the axes, and return ``transform(X)``. The parameters are those of ``fit``."""
        return cast_result(self._fit(X), self.components_.dtype)

    @classmethod
    def _fit_path(cls, models: Sequence[Self], X: Data, y: Data = None) -> Iterator[Self]:
        models[0]._fit(X, models[1:])
        yield from models

    def _fit(self, X: Data, others: Sequence[Self] = ()) -> Array:
        """The scores. `others` differ only in `n_components`, and share the decomposition."""
        check_parameters(self)
        X = check_input(self, X, **DESIGN_CHECKS, ensure_min_features=2)
        count = max(model._count(*X.shape) for model in (self, *others))
        check_memory(
            8.0 * count * sum(X.shape),
            f"{count:,} components of {X.shape[0]:,} x {X.shape[1]:,} data",
            "Set n_components to a small number.",
        )
        used = UsedColumns.of(X)
        if used.indices is not None and len(used.indices) < count:
            used = used.including(np.arange(count))
        rows = used.take(X)
        with naming_non_finite(X), np.errstate(over="ignore"):
            moments = column_moments(rows)
            mean_squares = moments.variance + moments.mean**2
            check_no_overflow(mean_squares.sum() * X.shape[0])
        if mean_squares.max() < LEAST_VARIANCE:
            check_no_underflow(rows, moments, "X")

        design = Design(rows, moments=moments)
        with blas_for(machine.product_cost(rows.size * min(rows.shape))):
            squares, axes = principal_axes(design, count)
            axes = fix_signs(axes.T)
            scores = design.matvec(axes.T, single=_is_even(np.sqrt(squares)))
        variances = column_moments(scores).variance
        shares = variances / (moments.variance.sum() or 1)
        for model in others:
            copy_fit(self, model)
        for model in (*others, self):
            kept = slice(model.n_components)
            model.components_ = np.ascontiguousarray(used.expand(axes[kept], X.dtype))
            model.singular_values_, model.explained_variance_, model.explained_variance_ratio_ = (
                cast_result(values[kept], X.dtype)
                for values in (np.sqrt(squares), variances, shares)
            )
        return scores

    def _count(self, n_rows: int, n_columns: int) -> int:
        count = int(self.n_components)
        if self.algorithm == "arpack" and count >= min(n_rows, n_columns):
            raise ValueError(
                f"With algorithm='arpack', n_components = {count} must be an integer satisfying "
                f"0 < n_components < min(n_samples, n_features) = {min(n_rows, n_columns)}."
            )
        if count > n_columns:
            raise ValueError(f"n_components({count}) must be <= n_features({n_columns}).")
        return min(count, n_rows)

    def transform(self, X: Data) -> Array:
        """Project rows on the axes.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows.

        Returns
        -------
        ndarray of shape (n_samples, n_components)
            Their scores, XV.
        """
        X = check_queries(self, X, accept_sparse=("csr", "csc"), ensure_all_finite=False)
        if np.shape(self.components_)[1:] != X.shape[1:]:
            raise ValueError(f"components_ must have {X.shape[1]} features, as X does.")
        dtype = np.result_type(X.dtype, self.components_.dtype)
        with naming_non_finite(X), np.errstate(over="ignore", invalid="ignore"):
            if (
                isinstance(X, np.ndarray)
                and dtype == np.float32
                and _is_even(self.singular_values_)
            ):
                return cast_result(X @ self.components_.T, dtype)
            # Only the columns that X uses are transposed, which for one text is very few.
            used = UsedColumns.of(X, n_passes=1 + len(self.components_))
            return cast_result(Design(used.take(X)).matvec(used.select(self.components_).T), dtype)

    def inverse_transform(self, X: Data) -> Array:
        """Turn scores back into rows.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_components)
            Scores, as ``transform`` returns them.

        Returns
        -------
        ndarray of shape (n_samples, n_features)
            The points in the span of the axes that have these scores. They are dense.
        """
        check_is_fitted(self)
        X, p = self._check_scores(X), self.components_.shape[1]
        check_memory(8.0 * len(X) * p, f"A dense {len(X):,} x {p:,} matrix", "Give fewer rows.")
        return X @ self.components_


def _is_even(singular_values: Array) -> bool:
    """Whether float32's rounding of the first component is small beside the last."""
    return bool(singular_values[-1] > RESOLUTION**0.5 * singular_values[0])
