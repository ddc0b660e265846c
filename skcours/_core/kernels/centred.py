"""A kernel matrix about the mean of its rows in feature space."""

from functools import cached_property

import numpy as np
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

from skcours._core.estimator.validation import check_no_overflow
from skcours._core.kernels.features import (
    FeatureMap,
    FeatureSVD,
    count_features,
    feature_svd,
    features_fit,
)
from skcours._core.kernels.kernel import Kernel
from skcours._core.kernels.operators import KernelOperator, kernel_operator
from skcours._core.kernels.storage import TYPICAL_PRODUCTS, blas_beside, cached, in_float32
from skcours._core.linalg.eigen import (
    Eigenpairs,
    block_for,
    dense_eigenpairs,
    largest_eigenpairs,
    repays_iterating,
)
from skcours._core.runtime.memory import check_memory
from skcours._core.runtime.progress import Progress
from skcours._core.runtime.warning import warn
from skcours._core.typing import EPSILON, Array, Matrix

#: An eigenvalue is resolved if the rounding of K is below this share of it.
RESOLUTION = 3e-5
# The search starts from this many products on one row in so many, which saves two on all the rows,
# if that sample has enough rows for each vector.
_GUESS_PRODUCTS, _GUESS_STRIDE, _GUESS_ROWS = 5, 8, 12


def check_room_for_eigenpairs(size: int, count: int) -> None:
    """Raise `MemoryError` if `CentredKernel.eigenpairs` would need arrays that cannot fit."""
    n_vectors = 24 * block_for(count) if repays_iterating(size, count) else 2 * (size + count)
    check_memory(
        8.0 * size * min(n_vectors, 4 * size),
        f"Finding {count:,} eigenvectors of a kernel matrix of {size:,} rows",
        "Ask for a few, which needs no stored matrix.",
    )


class CentredKernel:
    """B = P √W K √W P, with W the diagonal of positive weights.

    P projects out the unit vector along √w, which is what subtracting the weighted mean in feature
    space does; it is the identity if not `centre`. With equal weights B is HKH. K is stored
    within `cache_size` megabytes if `n_products` repay that.

    Attributes
    ----------
    noise : float
        The error that rounding leaves in B times a unit vector.
    """

    def __init__(
        self,
        kernel: Kernel,
        X: Matrix,
        weights: Array,
        origin: Array | None,
        *,
        centre: bool,
        cache_size: float,
        n_products: float = TYPICAL_PRODUCTS,
    ) -> None:
        self.kernel, self.X, self.origin, self.cache_size = kernel, X, origin, cache_size
        self.operator = cached(kernel_operator(kernel, X, origin=origin), cache_size, n_products)
        self.size, self.centre = len(weights), centre
        self.roots, self.shares = np.sqrt(weights), weights / weights.sum()
        self._axis = np.sqrt(self.shares) if centre else np.zeros(self.size)
        self._means = None if centre else np.zeros(self.size)
        self._diagonal = self.operator.diagonal()
        with np.errstate(over="ignore", invalid="ignore"):
            magnitude = (weights * np.abs(self._diagonal)).sum()
        check_no_overflow(magnitude, "The kernel matrix")
        self.noise = 8 * EPSILON * float(magnitude)

    @property
    def means(self) -> Array:
        """The weighted column means of K, or zeros if not `centre`."""
        if self._means is None:
            self._means = self.operator.product(self.shares)
        return self._means

    @property
    def trace(self) -> float:
        """That of B."""
        return float((self.roots**2 * (self._diagonal - self.means)).sum())

    def project(self, vectors: Array) -> Array:
        """P times each column."""
        return vectors - np.outer(self._axis, self._axis @ vectors) if self.centre else vectors

    def product(self, vectors: Array, operator: KernelOperator | None = None) -> Array:
        """B times each column, perhaps through another form of the same `operator`."""
        roots = self.roots[:, None]
        coef = roots * self.project(vectors)
        if operator is None and self._means is None:
            # The means ride on the first exact product, which saves a pass over the kernel.
            image = self.operator.product(np.c_[coef, self.shares])
            image, self._means = image[:, :-1], image[:, -1].copy()
        else:
            image = (operator or self.operator).product(coef)
        return self.project(roots * image)

    def expansion(self, vectors: Array) -> tuple[Array, Array]:
        """For each column v, the c and b with which K c + b is B v / √w on the training rows."""
        coef = self.roots[:, None] * self.project(vectors)
        return coef, -(self.means @ coef)

    def eigenpairs(
        self, count: int, progress: Progress, *, tol: float = 1e-9, max_iter: int = 1000
    ) -> Eigenpairs:
        """The leading eigenpairs of B; see `largest_eigenpairs`."""
        if not repays_iterating(self.size, count):
            progress.update(f"decomposing the {self.size:,} x {self.size:,} matrix")
            values, vectors = dense_eigenpairs(self._matrix(), count)
            return Eigenpairs(values, vectors, np.zeros(count), 1, True)
        rough = in_float32(self.operator)
        with blas_beside(self.operator):
            return largest_eigenpairs(
                self.product,
                self.size,
                count,
                tol=tol,
                noise=self.noise,
                max_iter=max_iter,
                start=self._guess(count, rough or self.operator),
                rough_product=None if rough is None else lambda block: self.product(block, rough),
                report=progress.update,
            )

    def feature_svd(self, n_resolved: int, n_wanted: int) -> FeatureSVD | None:
        """B from its features, if K gave too few directions and the features may hold more.

        They may if they are fewer than the rows. If they are not, they cost far more than K, and
        are formed only when a typical entry of X is itself lost in the rounding of K.
        """
        kernel, X = self.kernel, self.X
        if not kernel.has_features or not self.noise:
            return None
        n_features = count_features(kernel, X)
        if n_resolved >= min(n_wanted, n_features, self.size - self.centre):
            return None
        is_lost = self._loses_typical_entry()
        if features_fit(kernel, X, self.cache_size):
            return self._svd if is_lost or n_features < self.size else None
        if is_lost:
            warn(
                f"Only {n_resolved} directions stand clear of the kernel matrix's rounding, as X "
                "holds values of very unequal size. Standardise X, or raise cache_size to hold "
                "the kernel's features.",
                ConvergenceWarning,
            )
        return None

    def _loses_typical_entry(self) -> bool:
        plain = FeatureMap(None, self.origin, None)(self.kernel, self.X[:: 1 + self.size // 256])
        sizes = np.abs(plain.data if sparse.issparse(plain) else plain)
        typical = np.median(sizes[sizes > 0]) if sizes.any() else np.inf
        mass = (self.roots**2).sum()
        return bool(typical < (self.noise / RESOLUTION / mass) ** (0.5 / self.kernel.power))

    @cached_property
    def _svd(self) -> FeatureSVD:
        svd, _, kept = feature_svd(self.kernel, self.X, self.roots, self.origin, centre=self.centre)
        return FeatureSVD(svd.left[:, kept], svd.singular[kept], svd.right[:, kept], *svd[3:])

    def _guess(self, count: int, operator: KernelOperator) -> Array | None:
        """Rough eigenvectors of a sample of the rows, extended to all by Nyström's formula."""
        rows = np.arange(0, self.size, _GUESS_STRIDE)
        if len(rows) < _GUESS_ROWS * block_for(count):
            return None
        shares = self.shares[rows] / self.shares[rows].sum()
        roots = np.sqrt(shares)[:, None]

        def coef(vectors: Array) -> Array:
            return roots * (vectors - self.centre * roots * (roots.T @ vectors))

        vectors = np.random.default_rng(0).uniform(-1, 1, (len(rows), block_for(count)))
        for _ in range(_GUESS_PRODUCTS):
            image = operator.product(coef(vectors), rows, rows)
            vectors = np.linalg.qr(roots * (image - self.centre * (shares @ image)))[0]
        return self.project(self.roots[:, None] * operator.product(coef(vectors), None, rows))

    def _matrix(self) -> Array:
        B = self.operator.matrix()
        if self.centre:
            B -= self.means[:, None]
            B -= self.shares @ B
        B *= self.roots
        B *= self.roots[:, None]
        return B
