"""Kernel principal component analysis."""

from collections.abc import Iterator, Sequence
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.utils import Tags

from skcours._core.cv.path import copy_fit
from skcours._core.estimator.containers import cast_result
from skcours._core.estimator.parameters import (
    BOOLEAN,
    CALLABLE,
    N_JOBS,
    NON_NEGATIVE,
    RANDOM_STATE,
    VERBOSE,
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
    check_queries,
)
from skcours._core.kernels.centred import (
    RESOLUTION,
    CentredKernel,
    check_room_for_eigenpairs,
)
from skcours._core.kernels.features import FeatureSVD, evaluate
from skcours._core.kernels.kernel import GAMMA_RULES, kernel_of_pairs, origin_for, resolve_gamma
from skcours._core.kernels.operators import kernel_operator
from skcours._core.kernels.table import KERNEL_NAMES
from skcours._core.linalg.eigen import Eigenpairs, fix_signs
from skcours._core.runtime.progress import Progress
from skcours._core.runtime.warning import warn
from skcours._core.typing import EPSILON, Array, Data, Matrix
from skcours.decomposition._base import BaseDecomposition
from skcours.kernel_ridge import KernelRidge

_DEFAULT_TOL = 1e-9
_DEFAULT_MAX_ITER = 1000
# The search takes about ten products. In float32 they compute K for the price of this many.
_FLOAT64_PRODUCTS = 5
# A linear kernel's are in float64, and each takes a block of vectors for the price of several.
_LINEAR_PRODUCTS = 40
# As shares of the largest eigenvalue, for kernel values in float64 and in float32: the smallest
# eigenvalue that is not 0, and the most negative one that is put down to rounding.
_SMALLEST = {8: 1e-12, 4: 2e-7}
_MOST_NEGATIVE = {8: 1e-5, 4: 5e-3}


@public
class KernelPCA(BaseDecomposition):
    """Principal components in a kernel's feature space.

    With K̃ = HKH the centred kernel matrix, it solves K̃v = λv for the largest λ. The m-th axis is
    Σᵢ αᵢ φ̃(xᵢ) with α = v / √λ, which has length 1. A few components of many rows are found from
    products with K, which is not stored, and certified by their residuals. Components that the
    rounding of K would hide, as beside a column of timestamps, come from an SVD of the features
    if the kernel is "linear", "poly" or "cosine". The method is that of Schölkopf, Smola and
    Müller (1998), "Nonlinear component analysis as a kernel eigenvalue problem".

    Parameters
    ----------
    n_components : int, optional
        By default all whose eigenvalue is not 0, which needs the whole matrix in memory.
    kernel : str or callable, default="linear"
        "linear", "poly", "rbf", "sigmoid", "cosine", "laplacian", "min", "precomputed", or a
        function of two rows that returns a number.
    gamma : float, "scale" or "auto", optional
        The kernel's coefficient; by default 1 / n_features.
    degree : float, default=3
        The degree of "poly".
    coef0 : float, default=1
        The constant of "poly" and "sigmoid".
    kernel_params : dict, optional
        Keyword arguments for a kernel function.
    alpha : float, default=1.0
        The ridge penalty of the inverse map.
    fit_inverse_transform : bool, default=False
        Whether to learn that map: a kernel ridge regression of the rows on their components.
    eigen_solver : {"auto", "dense", "arpack", "randomized"}, default="auto"
        Has no effect: the solver is chosen by size, and is always exact.
    tol : float, default=0
        The matrix-free solver stops when every ‖K̃v − λv‖ ≤ tol λ. 0 stands for 1e-9.
    max_iter : int, optional
        The most block products; by default 1000.
    iterated_power : int or "auto", default="auto"
        Has no effect.
    remove_zero_eig : bool, default=False
        Whether to drop the components whose eigenvalue is 0.
    random_state : int, RandomState or None, default=None
        Has no effect: the result is not random.
    copy_X : bool, default=True
        Whether ``X_fit_`` is a copy.
    n_jobs : int, optional
        Has no effect: the usual limits on threads apply.
    center : bool, default=True
        False decomposes K itself, whose leading axis mostly describes the mean.
    cache_size : float, default=500
        Megabytes within which the kernel matrix or the features may be stored.
    verbose : int, default=0
        Whether to show progress.

    Attributes
    ----------
    eigenvalues_ : ndarray of shape (n_components,)
        λ, falling, and not divided by the number of rows.
    eigenvectors_ : ndarray of shape (n_samples, n_components)
        v, of length 1, with the largest entry positive.
    expansion_coef_ : ndarray of shape (n_samples, n_components)
        α, so that λ ‖α‖² = 1; zeros where λ is 0.
    explained_variance_ratio_ : ndarray of shape (n_components,)
        The shares of inertia, λ / trace K̃.
    eigen_residual_ : float
        The largest ‖K̃v − λv‖ over the largest λ, and never less than its rounding.
    n_iter_ : int
        The block products; 1 after a direct solve.
    gamma_ : float
        The coefficient in use.
    X_fit_ : {ndarray, sparse matrix} of shape (n_samples, n_features)
        The training rows.
    dual_coef_ : ndarray of shape (n_samples, n_features)
        The coefficients of the inverse map, if there is one.
    X_transformed_fit_ : ndarray of shape (n_samples, n_components)
        The components of the training rows, if there is an inverse map.
    n_features_in_ : int
        The number of columns seen in ``fit``.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if X had any.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from skcours.decomposition import KernelPCA
    >>> model = KernelPCA(2).fit(load_iris().data)
    >>> model.eigenvalues_.round(3).tolist()
    [630.008, 36.158]
    >>> model.explained_variance_ratio_.round(3).tolist()
    [0.925, 0.053]
    """

    _rules = {
        "n_components": [Integer(1), None],
        "kernel": [OneOf(*KERNEL_NAMES, "cosine"), CALLABLE],
        "gamma": [*GAMMA_RULES, None],
        "degree": [NON_NEGATIVE],
        "coef0": [Real()],
        "kernel_params": [dict, None],
        "alpha": [NON_NEGATIVE],
        "fit_inverse_transform": [BOOLEAN],
        "eigen_solver": [OneOf("auto", "dense", "arpack", "randomized")],
        "tol": [NON_NEGATIVE],
        "max_iter": [Integer(1), None],
        "iterated_power": [Integer(0), OneOf("auto")],
        "remove_zero_eig": [BOOLEAN],
        "random_state": RANDOM_STATE,
        "copy_X": [BOOLEAN],
        "n_jobs": N_JOBS,
        "center": [BOOLEAN],
        "cache_size": [NON_NEGATIVE],
        "verbose": VERBOSE,
    }

    def __init__(
        self,
        n_components: int | None = None,
        *,
        kernel: Any = "linear",
        gamma: float | str | None = None,
        degree: float = 3,
        coef0: float = 1,
        kernel_params: dict[str, Any] | None = None,
        alpha: float = 1.0,
        fit_inverse_transform: bool = False,
        eigen_solver: str = "auto",
        tol: float = 0,
        max_iter: int | None = None,
        iterated_power: int | str = "auto",
        remove_zero_eig: bool = False,
        random_state: Any = None,
        copy_X: bool = True,
        n_jobs: int | None = None,
        center: bool = True,
        cache_size: float = 500,
        verbose: int = 0,
    ) -> None:
        self.n_components = n_components
        self.kernel = kernel
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.kernel_params = kernel_params
        self.alpha = alpha
        self.fit_inverse_transform = fit_inverse_transform
        self.eigen_solver = eigen_solver
        self.tol = tol
        self.max_iter = max_iter
        self.iterated_power = iterated_power
        self.remove_zero_eig = remove_zero_eig
        self.random_state = random_state
        self.copy_X = copy_X
        self.n_jobs = n_jobs
        self.center = center
        self.cache_size = cache_size
        self.verbose = verbose

    @all_or_nothing
    def fit(self, X: Data, y: Data = None) -> Self:
        """Find the components.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows, or their kernel matrix with "precomputed".
        y : None
            Ignored.

        Returns
        -------
        self
            The fitted model.
        """
        check_parameters(self)
        (fitted,) = self._fit_path([self], X, y)
        return fitted

    @classmethod
    def _fit_path(cls, models: Sequence[Self], X: Data, y: Data = None) -> Iterator[Self]:
        first = models[0]
        if first.fit_inverse_transform and first.kernel == "precomputed":
            raise ValueError("Cannot fit_inverse_transform with a precomputed kernel.")
        X = check_input(first, X, accept_sparse="csr", dtype=FLOAT_DTYPES)
        if first.fit_inverse_transform and sparse.issparse(X):
            raise NotImplementedError("Inverse transform not implemented for sparse matrices!")
        n_rows = X.shape[0]
        counts = [min(int(model.n_components or n_rows), n_rows) for model in models]
        matrix, pairs = first._find_eigenpairs(X, max(counts))
        for model in models[1:]:
            copy_fit(first, model)
        for model, count in zip(models, counts, strict=True):
            model._adopt(matrix, pairs, count)
            yield model

    def _find_eigenpairs(self, X: Matrix, count: int) -> tuple[CentredKernel, Eigenpairs]:
        """It sets the attributes that do not depend on `n_components`."""
        check_room_for_eigenpairs(X.shape[0], count)
        self.gamma_ = resolve_gamma(self.gamma, self.kernel, X)
        self._origin = origin_for(self.kernel, X, centred=self.center)
        self.X_fit_ = X.copy() if self.copy_X else X
        with Progress("KernelPCA", self.verbose) as progress:
            progress.update("starting")
            matrix = CentredKernel(
                kernel_of_pairs(self),
                X,
                np.ones(X.shape[0]),
                self._origin,
                centre=self.center,
                cache_size=self.cache_size,
                n_products=_LINEAR_PRODUCTS if self.kernel == "linear" else _FLOAT64_PRODUCTS,
            )
            tol, max_iter = self.tol or _DEFAULT_TOL, self.max_iter or _DEFAULT_MAX_ITER
            return matrix, matrix.eigenpairs(count, progress, tol=tol, max_iter=max_iter)

    def _adopt(self, matrix: CentredKernel, pairs: Eigenpairs, count: int) -> None:
        for name in ("X_transformed_fit_", "dual_coef_", "_primal", "_inverse_primal"):
            self.__dict__.pop(name, None)
        X = matrix.X
        values, vectors, svd = self._leading(matrix, pairs, count)
        if self.remove_zero_eig or self.n_components is None:
            values = values[values > 0]
        vectors = fix_signs(vectors[:, : len(values)].T).T

        lengths = np.where(values > 0, np.sqrt(values), np.inf)
        self.expansion_coef_, self._offsets = matrix.expansion(vectors / lengths)
        if svd is not None:
            self._primal, self._offsets = svd.primal(vectors * np.sqrt(values))
        self.eigenvalues_ = cast_result(values, X.dtype)
        self.eigenvectors_ = vectors.astype(X.dtype)
        self.explained_variance_ratio_ = (values / (matrix.trace or 1)).astype(X.dtype)
        if self.fit_inverse_transform:
            self._fit_inverse(X)

    def _leading(
        self, matrix: CentredKernel, pairs: Eigenpairs, count: int
    ) -> tuple[Array, Array, FeatureSVD | None]:
        """`count` pairs, from the features if K cannot resolve them. It sets the certificate."""
        self.n_iter_ = pairs.n_iter
        tol, residuals = self.tol or _DEFAULT_TOL, pairs.residuals[:count]
        values, vectors = pairs.values[:count], pairs.vectors[:, :count]
        converged = pairs.converged or (residuals <= tol * values).all()
        svd = matrix.feature_svd(int(np.sum(RESOLUTION * values > matrix.noise)), count)
        if svd is None:
            precision = matrix.X.dtype.itemsize if self.kernel == "precomputed" else 8
            values = _clean_spectrum(values, matrix.noise, precision)
            residual = max(residuals.max(), matrix.noise)
        else:
            rank = min(len(svd.singular), count)
            values = np.r_[svd.singular[:rank] ** 2, np.zeros(count - rank)]
            vectors = np.linalg.qr(np.c_[svd.left[:, :rank], vectors[:, rank:]])[0]
            residual = 8 * np.sqrt(matrix.noise * EPSILON) * np.sqrt(values[0])
        self.eigen_residual_ = float(residual / values[0]) if values[0] else 0.0
        if not (converged or svd) or self.eigen_residual_ > max(tol, RESOLUTION):
            remedy = "Rescale X, or change gamma" if converged else "Raise max_iter or tol"
            warn(
                f"KernelPCA stopped at a relative residual of {self.eigen_residual_:.1e} after "
                f"{self.n_iter_} products. {remedy}.",
                ConvergenceWarning,
            )
        return values, vectors, svd

    def _fit_inverse(self, X: Matrix) -> None:
        self.X_transformed_fit_ = self._training_components()
        shared = ("alpha", "kernel", "degree", "coef0", "kernel_params", "cache_size")
        ridge = KernelRidge(gamma=self.gamma_, **{name: getattr(self, name) for name in shared})
        self.dual_coef_ = ridge.fit(self.X_transformed_fit_, X).dual_coef_.astype(X.dtype)
        if hasattr(ridge, "_primal"):
            self._inverse_primal = ridge._primal

    def _training_components(self) -> Array:
        return self.eigenvectors_ * np.sqrt(self.eigenvalues_)

    def fit_transform(self, X: Data, y: Data = None, **params: Any) -> Array:
        """Find the components, and return those of the rows: ``eigenvectors_`` times √λ."""
        return self.fit(X, **params)._training_components()

    def transform(self, X: Data) -> Array:
        """Project rows on the axes.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_queries, n_features)
            The rows, or with "precomputed" their kernel values against the training rows.

        Returns
        -------
        ndarray of shape (n_queries, n_components)
            Their components.
        """
        X = check_queries(self, X)
        kernel = kernel_of_pairs(self)
        if hasattr(self, "_primal"):
            sums = evaluate(self._primal, kernel, X)
        else:
            sums = kernel_operator(kernel, X, self.X_fit_, self._origin).product(
                self.expansion_coef_
            )
        if sums.shape[1:] != self._offsets.shape:
            raise ValueError("expansion_coef_ does not have one column for each component.")
        return cast_result(sums + self._offsets, X.dtype)

    @classmethod
    def _respond_together(cls, models: Sequence[Self], method: str, X: Data) -> Iterator[Array]:
        """Components from the features are not the first of those from K, nor the reverse."""
        if len({hasattr(model, "_primal") for model in models}) > 1:
            return (getattr(model, method)(X) for model in models)
        return super()._respond_together(models, method, X)

    def inverse_transform(self, X: Data) -> Array:
        """Map components back to approximate rows. It needs ``fit_inverse_transform=True``.

        Parameters
        ----------
        X : array-like of shape (n_queries, n_components)
            Components.

        Returns
        -------
        ndarray of shape (n_queries, n_features)
            Rows whose components are near these.
        """
        if not hasattr(self, "dual_coef_"):
            raise NotFittedError(
                "The fit_inverse_transform parameter was not set to True when this model was "
                "fitted, so the inverse transform is not available."
            )
        X = self._check_scores(X, accept_sparse="csr")
        if hasattr(self, "_inverse_primal"):
            return cast_result(evaluate(self._inverse_primal, kernel_of_pairs(self), X), X.dtype)
        operator = kernel_operator(kernel_of_pairs(self), X, self.X_transformed_fit_)
        return cast_result(operator.product(self.dual_coef_), X.dtype)

    @property
    def _n_features_out(self) -> int:
        return len(self.eigenvalues_)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.kernel == "precomputed"
        return tags


def _clean_spectrum(values: Array, noise: float, precision: int) -> Array:
    """Falling eigenvalues with those lost in rounding set to 0. None may be truly negative."""
    largest = max(values[0], 0)
    if values[-1] < -max(_MOST_NEGATIVE[precision] * largest, 100 * noise):
        raise ValueError(
            f"There are significant negative eigenvalues ({values[-1]:.3g}, where the largest is "
            f"{values[0]:.3g}): the matrix is not positive semidefinite. Ask for fewer components, "
            "or use a true kernel."
        )
    return np.where(values > max(_SMALLEST[precision] * largest, noise), values, 0)
