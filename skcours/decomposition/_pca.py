"""Principal component analysis."""

import numbers
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from skcours._core.cv.path import copy_fit
from skcours._core.design.checks import DESIGN_CHECKS, naming_non_finite
from skcours._core.design.matrix import Design
from skcours._core.design.moments import (
    ColumnMoments,
    check_no_underflow,
    column_moments,
    true_variance,
)
from skcours._core.design.used_columns import UsedColumns
from skcours._core.estimator.containers import cast_result
from skcours._core.estimator.parameters import (
    BOOLEAN,
    NON_NEGATIVE,
    RANDOM_STATE,
    Integer,
    OneOf,
    Real,
    check_parameters,
)
from skcours._core.estimator.public import public
from skcours._core.estimator.rollback import all_or_nothing
from skcours._core.estimator.validation import (
    FLOAT_DTYPES,
    check_input,
    check_matrix,
    check_no_overflow,
    check_queries,
    check_weights,
)
from skcours._core.linalg.eigen import fix_signs
from skcours._core.runtime import machine
from skcours._core.runtime.memory import check_memory
from skcours._core.runtime.threads import blas_for
from skcours._core.typing import Array, Data, Matrix
from skcours.decomposition._base import BaseDecomposition
from skcours.decomposition._dimension import likeliest_dimension
from skcours.decomposition._principal_axes import (
    LEAST_VARIANCE,
    RESOLUTION,
    principal_axes,
    squared_residuals,
    total_residual,
)


@public
class PCA(BaseDecomposition):
    """The orthogonal axes along which the rows vary most.

    Each axis u maximises Σᵢ wᵢ ⟨xᵢ − x̄, u⟩² among unit vectors orthogonal to those before it.
    The result is exact and never random. It is computed from centred rows, with sums in float64.

    Parameters
    ----------
    n_components : int, float or "mle", optional
        How many axes to keep; by default min(n_samples, n_features). A float between 0 and 1
        keeps enough to exceed that share of the variance. "mle" chooses by Minka's evidence.
    copy : bool, default=True
        Has no effect: X is never changed.
    whiten : bool, default=False
        Whether ``transform`` scales each component to variance 1.
    svd_solver : {"auto", "full", "covariance_eigh", "arpack", "randomized"}, default="auto"
        Only limits ``n_components`` as in scikit-learn: the solver is chosen by shape.
    tol : float, default=0.0
        Has no effect.
    iterated_power : int or "auto", default="auto"
        Has no effect.
    n_oversamples : int, default=10
        Has no effect.
    power_iteration_normalizer : {"auto", "QR", "LU", "none"}, default="auto"
        Has no effect.
    random_state : int, RandomState or None, default=None
        Has no effect.
    scale : bool, default=False
        Normed PCA: divide each column by its standard deviation, as ``StandardScaler`` does.

    Attributes
    ----------
    components_ : ndarray of shape (n_components, n_features)
        The axes, each with its largest entry positive.
    explained_variance_ : ndarray of shape (n_components,)
        The variance along each, with divisor n − 1.
    eigenvalues_ : ndarray of shape (n_components,)
        The same with divisor n. With ``scale=True``, the eigenvalues of the correlation matrix.
    explained_variance_ratio_ : ndarray of shape (n_components,)
        The shares of inertia, ``eigenvalues_ / total_inertia_``.
    total_inertia_ : float
        The mean squared distance to the mean, after scaling.
    singular_values_ : ndarray of shape (n_components,)
        Those of the centred, scaled and weighted rows.
    noise_variance_ : float
        The mean variance along the axes that were not kept.
    mean_ : ndarray of shape (n_features,)
        The column means.
    scale_ : ndarray of shape (n_features,) or None
        With ``scale=True``, the columns' divisors: 1 for a constant column.
    n_components_ : int
        The number of axes.
    n_samples_ : int
        The number of training rows of positive weight.
    n_features_in_ : int
        The number of columns seen in ``fit``.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if X had any.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from skcours.decomposition import PCA
    >>> model = PCA(2, scale=True).fit(load_iris().data)
    >>> model.eigenvalues_.round(4).tolist()
    [2.9185, 0.914]
    >>> model.variable_correlations_[0].round(2).tolist()
    [0.89, -0.46, 0.99, 0.96]
    """

    _rules = {
        "n_components": [Integer(0), Real(0, 1), OneOf("mle"), None],
        "copy": [BOOLEAN],
        "whiten": [BOOLEAN],
        "svd_solver": [OneOf("auto", "full", "covariance_eigh", "arpack", "randomized")],
        "tol": [NON_NEGATIVE],
        "iterated_power": [OneOf("auto"), Integer(0)],
        "n_oversamples": [Integer(1)],
        "power_iteration_normalizer": [OneOf("auto", "QR", "LU", "none")],
        "random_state": RANDOM_STATE,
        "scale": [BOOLEAN],
    }
    _knows_deviations = True  # `from_sklearn` may only estimate them

    def __init__(
        self,
        n_components: float | str | None = None,
        *,
        copy: bool = True,
        whiten: bool = False,
        svd_solver: str = "auto",
        tol: float = 0.0,
        iterated_power: int | str = "auto",
        n_oversamples: int = 10,
        power_iteration_normalizer: str = "auto",
        random_state: Any = None,
        scale: bool = False,
    ) -> None:
        self.n_components = n_components
        self.copy = copy
        self.whiten = whiten
        self.svd_solver = svd_solver
        self.tol = tol
        self.iterated_power = iterated_power
        self.n_oversamples = n_oversamples
        self.power_iteration_normalizer = power_iteration_normalizer
        self.random_state = random_state
        self.scale = scale

    @all_or_nothing
    def fit(self, X: Data, y: Data = None, sample_weight: Data = None) -> Self:
        """Find the axes.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows.
        y : None
            Ignored.
        sample_weight : array-like of shape (n_samples,), optional
            Weights count rows, so n is their sum. If that is at most 1 they are taken as
            probabilities, and ``explained_variance_`` equals ``eigenvalues_``.

        Returns
        -------
        self
            The fitted model.
        """
        self._fit(X, sample_weight)
        return self

    @all_or_nothing
    def fit_transform(self, X: Data, y: Data = None, sample_weight: Data = None) -> Array:
        """Find the axes, and return ``transform(X)``. The parameters are those of ``fit``."""
        return self._project(self._fit(X, sample_weight))

    @classmethod
    def _fit_path(
        cls, models: Sequence[Self], X: Data, y: Data = None, sample_weight: Data = None
    ) -> Iterator[Self]:
        models[0]._fit(X, sample_weight, models[1:])
        yield from models

    def _fit(self, X: Data, sample_weight: Data, others: Sequence[Self] = ()) -> Matrix:
        """`others` differ only in `n_components`, and are fitted from the same decomposition."""
        check_parameters(self)
        rows = X = check_input(self, X, **DESIGN_CHECKS | {"accept_sparse": "csr"})
        count = max(model._count_to_solve(*X.shape) for model in (self, *others))
        weights = None if sample_weight is None else check_weights(sample_weight, X.shape[0])
        # Rows of weight 0 leave, unless the shape is then too small for the axes asked for.
        if weights is not None and count <= np.count_nonzero(weights) < len(weights):
            check_matrix(X, accept_sparse="csr", dtype=FLOAT_DTYPES)
            rows, weights = X[weights > 0], weights[weights > 0]
        check_memory(
            8.0 * count * X.shape[1],
            f"{count:,} components of {X.shape[1]:,} features",
            "Set n_components to a small number.",
        )
        used = UsedColumns.of(rows)
        if used.indices is not None and len(used.indices) < count:
            used = used.including(np.arange(count))
        rows = used.take(rows)
        with naming_non_finite(X):
            moments = column_moments(rows, weights)
        if self._may_underflow(moments):
            check_no_underflow(rows, moments, "X")
        scale = self._scale_of(moments)
        design = Design(rows, moments.mean, scale=scale, weights=weights, moments=moments)
        n_rows = X.shape[0] if weights is None else int(np.count_nonzero(weights))
        solve = cache(partial(principal_axes, design, count))
        with blas_for(machine.product_cost(rows.size * min(rows.shape))):
            for model in others:
                copy_fit(self, model)
            for model in (*others, self):
                model._adopt(solve, partial(total_residual, design), moments, used, n_rows, X.dtype)
        return X

    def _may_underflow(self, moments: ColumnMoments) -> bool:
        """Unless it is scaled up, a column that underflows is negligible beside any other."""
        deciding = moments.variance.min() if self.scale else moments.variance.max()
        return bool(deciding < LEAST_VARIANCE)

    def _scale_of(self, moments: ColumnMoments) -> Array | None:
        if not self.scale:
            return None
        return moments._replace(variance=true_variance(moments.mean, moments.variance)).scale()

    def _count_to_solve(self, n_rows: int, n_columns: int) -> int:
        """How many axes are needed to settle `n_components`."""
        asked, most = self.n_components, min(n_rows, n_columns)
        solver = self.svd_solver
        truncated = solver in {"arpack", "randomized"}
        if asked is None:
            return most - 1 if solver == "arpack" else most
        if isinstance(asked, str):
            if truncated:
                raise ValueError(f"n_components={asked!r} cannot be a string with svd_{solver=}.")
            if n_rows < n_columns:
                raise ValueError("n_components='mle' is only supported if n_samples >= n_features")
            return most
        bound = f"min(n_samples, n_features)={most} with svd_solver="
        if not int(truncated) <= asked <= most:
            named = solver if solver != "auto" else "full"
            raise ValueError(
                f"n_components={asked} must be between {int(truncated)} and {bound}{named!r}"
            )
        if solver == "arpack" and asked == most:
            raise ValueError(f"n_components={asked} must be strictly less than {bound}'arpack'")
        return int(asked) if isinstance(asked, numbers.Integral) else most

    def _adopt(
        self,
        solve: Callable[[], tuple[Array, Array]],
        residual: Callable[[Array], float],
        moments: ColumnMoments,
        used: UsedColumns,
        n_rows: int,
        dtype: Any,
    ) -> None:
        """Become the model whose scatter matrix `solve` decomposes, wherever the rows are.

        `residual` sums the squared distances of the rows from the span of some axes. The axes and
        the moments are those of the `used` columns.
        """
        scale, mass = self._scale_of(moments), moments.total_weight
        deviations = np.sqrt(moments.variance) / (1 if scale is None else scale)
        with np.errstate(over="ignore"):
            self.total_inertia_ = float(np.square(deviations).sum())
            check_no_overflow(self.total_inertia_ * mass)
        squares, axes = solve()

        divisor = mass - 1 if mass > 1 + 1e-9 else mass
        shares = squares / (self.total_inertia_ * mass or 1)
        count = len(squares)
        if self.n_components == "mle":
            count = likeliest_dimension(squares, max(mass, n_rows) if mass <= 1 else mass)
        elif isinstance(self.n_components, numbers.Integral):
            count = int(self.n_components)
        elif self.n_components is not None:
            count = min(
                int(np.searchsorted(shares.cumsum(), self.n_components, "right")) + 1, count
            )

        n_left = min(n_rows, used.n_features) - count
        if len(squares) >= count + n_left:
            left = squares[count:].sum()
        else:
            left = self.total_inertia_ * mass - squares[:count].sum()
            if left < RESOLUTION * squares.sum():  # the difference has few digits
                left = residual(axes[:, :count])
        squares = squares[:count]
        self.n_samples_, self.n_components_ = n_rows, count
        self.components_ = np.ascontiguousarray(used.expand(fix_signs(axes[:, :count].T), dtype))
        self.explained_variance_, self.eigenvalues_, self.singular_values_ = cast_result(
            np.array([squares / divisor, squares / mass, np.sqrt(squares)]), dtype
        )
        self.explained_variance_ratio_ = shares[:count].astype(dtype)
        self.noise_variance_ = dtype.type(left / divisor / n_left if n_left > 0 else 0)
        self.mean_ = used.expand(moments.mean, dtype)
        self.scale_ = None if scale is None else used.expand(scale, fill=1)
        self._deviations = used.expand(deviations)
        self.__dict__.pop("_knows_deviations", None)
        # What float32 drops from a large mean can be a good part of the spread.
        self._mean_rounding = used.expand(moments.mean - used.select(self.mean_))

    def transform(self, X: Data) -> Array:
        """Project rows on the axes.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows.

        Returns
        -------
        ndarray of shape (n_samples, n_components)
            Their scores.
        """
        X = check_queries(self, X, ensure_all_finite=False)
        with naming_non_finite(X):
            check_no_overflow(X.sum() if self.n_components_ == 0 else 0)
            return self._project(X)

    def inverse_transform(self, X: Data) -> Array:
        """Turn scores back into rows, in the original units.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_components)
            Scores, as ``transform`` returns them.

        Returns
        -------
        ndarray of shape (n_samples, n_features)
            The points of the fitted subspace that have these scores.
        """
        check_is_fitted(self)
        X = self._check_scores(X)
        rows = (X * np.sqrt(self.explained_variance_) if self.whiten else X) @ self.components_
        if self.scale_ is not None:
            rows *= self.scale_
        return rows + self.mean_

    def _centred(self, X: Matrix) -> tuple[Design, Array]:
        """The rows, centred and scaled, and the axes in columns.

        Features are left out that are empty both here and in the training rows.
        """
        p = self.n_features_in_
        vectors = [self.mean_] if self.scale_ is None else [self.mean_, self.scale_]
        if {np.shape(self.components_)[1:], *map(np.shape, vectors)} != {(p,)}:
            raise ValueError(f"components_, mean_ and scale_ must have {p} features, as X does.")
        used = UsedColumns.of(X)
        if used.indices is not None:
            used = used.including(np.flatnonzero(np.logical_or(self.mean_, self._deviations)))
        mean = used.select(self.mean_) + used.select(self._mean_rounding)
        deviations = used.select(self._deviations)
        scale = None if self.scale_ is None else used.select(self.scale_)
        moments = ColumnMoments(mean, (deviations * (1 if scale is None else scale)) ** 2, 1.0)
        design = Design(used.take(X), mean, scale=scale, moments=moments)
        return design, used.select(self.components_).T.astype(float, copy=False)

    def _project(self, X: Matrix) -> Array:
        design, axes = self._centred(X)
        if self.whiten:
            # Along an axis without variance there is only rounding, which must not be magnified.
            deviations = np.sqrt(self.explained_variance_, dtype=float)
            axes = axes / np.where(deviations > 1e-13 * deviations[:1], deviations, np.inf)
        with np.errstate(over="ignore", invalid="ignore"):
            scores = design.matvec(axes, single=self._suits_float32(X))
        return cast_result(scores, np.result_type(X.dtype, self.components_.dtype))

    def _suits_float32(self, X: Matrix) -> bool:
        """Whether rounding in the first component's size is small beside the last component."""
        variances = self.eigenvalues_
        is_even = len(variances) > 0 and variances[-1] > 1e-6 * self.total_inertia_
        return is_even and X.dtype == self.components_.dtype == np.float32

    @property
    def variable_correlations_(self) -> Array:
        """The correlation of each component (rows) with each variable: √λ u in normed PCA."""
        if not self._knows_deviations:
            raise AttributeError(
                "A truncated PCA that came from from_sklearn lacks the variances of the columns. "
                "Fit it again for their correlations."
            )
        deviations = np.where(self._deviations > 0, self._deviations, np.inf)
        return np.sqrt(self.eigenvalues_)[:, None] * self.components_ / deviations

    @property
    def variable_contributions_(self) -> Array:
        """Each variable's share u² of each axis. A row sums to 1."""
        return self.components_**2

    @property
    def variable_squared_cosines_(self) -> Array:
        """The share of each variable's variance that each axis (rows) represents."""
        return self.variable_correlations_**2

    def row_contributions(self, X: Data, sample_weight: Data = None) -> Array:
        """Each row's share of the inertia of each axis.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            Usually the training rows, over which each column of the result sums to 1.
        sample_weight : array-like of shape (n_samples,), optional
            The weights that they had in ``fit``.

        Returns
        -------
        ndarray of shape (n_samples, n_components)
            Weight times squared score, over the squared singular value.
        """
        design, axes = self._centred(check_queries(self, X))
        scores = design.matvec(axes)
        lengths = np.where(self.singular_values_ > 0, self.singular_values_, np.inf)
        return check_weights(sample_weight, len(scores))[:, None] * (scores / lengths) ** 2

    def row_squared_cosines(self, X: Data) -> Array:
        """How well each axis represents each row.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            Any rows.

        Returns
        -------
        ndarray of shape (n_samples, n_components)
            The squared score over the squared distance to the mean; 0 for a row at the mean.
        """
        design, axes = self._centred(check_queries(self, X))
        norms = design.row_squares()
        return design.matvec(axes) ** 2 / np.where(norms > 0, norms, np.inf)[:, None]

    def _model_variances(self) -> tuple[Array, float]:
        """The variance of probabilistic PCA along each kept axis, and along any other."""
        check_is_fitted(self)
        noise = float(self.noise_variance_)
        return np.maximum(self.explained_variance_.astype(float), noise), noise

    def _invertible_variances(self) -> tuple[Array, float]:
        variances, noise = self._model_variances()
        if self.n_components_ == self.n_features_in_:
            noise = np.inf  # there is no other axis
        # A model without variance in some direction has no density: give it that of rounding.
        floor = max(np.finfo(float).eps ** 2 * self.total_inertia_, np.finfo(float).tiny)
        return np.maximum(variances, floor), max(noise, floor)

    def _spectral_matrix(self, along: Array, across: float, power: int) -> Array:
        p = self.n_features_in_
        check_memory(16.0 * p**2, f"A matrix of {p:,} x {p:,}", "Work with components_ instead.")
        matrix = (self.components_.T * (along - across)) @ self.components_
        matrix.flat[:: len(matrix) + 1] += across
        if self.scale_ is not None:
            matrix *= np.outer(self.scale_, self.scale_) ** power
        return matrix.astype(self.components_.dtype, copy=False)

    def get_covariance(self) -> Array:
        """The covariance matrix of the probabilistic PCA model, in the original units."""
        return self._spectral_matrix(*self._model_variances(), power=1)

    def get_precision(self) -> Array:
        """The inverse of ``get_covariance()``."""
        variances, noise = self._invertible_variances()
        return self._spectral_matrix(1 / variances, 1 / noise, power=-1)

    def score_samples(self, X: Data) -> Array:
        """The log-likelihood of each row under the probabilistic PCA model.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows.

        Returns
        -------
        ndarray of shape (n_samples,)
            The logarithm of a Gaussian density with mean ``mean_`` and ``get_covariance()``.
        """
        X = check_queries(self, X)
        (design, axes), (variances, noise) = self._centred(X), self._invertible_variances()
        squares = design.matvec(axes) ** 2
        deviance = squares @ (1 / variances) + np.log(2 * np.pi * variances).sum()
        if n_others := self.n_features_in_ - self.n_components_:
            rest = squared_residuals(design, axes, squares.sum(axis=1))
            deviance += rest / noise + n_others * np.log(2 * np.pi * noise)
        if self.scale_ is not None:
            deviance += 2 * np.log(self.scale_).sum()
        return cast_result(-deviance / 2, np.result_type(X.dtype, self.components_.dtype))

    def score(self, X: Data, y: Data = None) -> float:
        """The mean of ``score_samples(X)``; y is ignored."""
        return float(self.score_samples(X).mean())
