"""The smallest eigenpairs of a graph's Laplacian.

The eigenvalue 0 is known exactly, once for each connected component, so only the others are
sought. They come from LAPACK on a small graph, and otherwise from block Lanczos: on the Laplacian
itself if it is dense, on a Chebyshev polynomial of it if it is sparse, and on its inverse if they
crowd near 0 and it can be factored. Every route ends on the residuals ‖Lv − λv‖.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy import linalg, sparse
from scipy.sparse.csgraph import reverse_cuthill_mckee
from scipy.sparse.linalg import splu

from skcours._core.estimator.containers import as_dense
from skcours._core.linalg.eigen import (
    Eigenpairs,
    Product,
    dense_eigenpairs,
    largest_eigenpairs,
    repays_iterating,
)
from skcours._core.linalg.gram import cholesky
from skcours._core.runtime.memory import check_memory, total_memory
from skcours._core.runtime.routes import takes
from skcours._core.runtime.threads import serial_blas
from skcours._core.typing import Array, Matrix
from skcours.cluster._spectral.adjacency import Adjacency
from skcours.cluster._spectral.adjacency_loops import ChebyshevFilter

#: Eigenvalues below this share of the norm cannot be told from 0.
RESOLUTION = 1e-13

_MAX_PRODUCTS = 1000
# Lanczos hands over to a dense factor after this many products, which cost about as much.
_DENSE_PATIENCE = 40
# A dense factor may take this many bytes; past that, it also takes longer than any patience.
_MAX_FACTOR_BYTES = 1e9
# Eigenvalues under this many times `tol` may be mixed with their neighbours unnoticed.
_MIXING = 1e3
_SHIFT = 1e-8
# These few plain products bound the wanted eigenvalues from above.
_PROBE_PRODUCTS = 4
# The polynomial lifts the eigenvalue 0 by about e to this power over those beyond the bound, and
# is renewed with a lower bound after this many products (`usps`, 10 neighbours).
_FILTER_GAIN, _MAX_DEGREE, _FILTER_PRODUCTS = 12.0, 80, 12
# A graph with so many eigenvalues under this has small cuts, and so a sparse factor.
_CROWDED = 5e-3
# Neighbour graphs in the plane have a mean bandwidth near 2.5 √n, and are always best factored.
_PLANAR_WIDTH = 4


class Laplacian:
    """diag(`diagonal`) − S W S, with S = diag(`sides`): L_sym, or L over its largest degree.

    Either way its eigenvalues lie in [0, 2]; times `unit` they are the true ones. An isolated
    vertex has a row of zeros.
    """

    def __init__(self, graph: Adjacency, *, normalized: bool) -> None:
        self.graph, self.size = graph, graph.shape[0]
        degrees = graph.degrees
        self.unit = 1.0 if normalized else degrees.max() or 1.0
        #: The null vectors are the square roots of these, on one component each.
        self.masses = np.ones(self.size)
        if normalized:
            self.masses = np.where(degrees > 0, degrees, degrees.mean() or 1)
        self.sides = 1 / np.sqrt(self.masses * self.unit)
        self.diagonal = degrees / (self.masses * self.unit)

    def product(self, vectors: Array, *, rough: bool = False) -> Array:
        multiply = self.graph.rough_product if rough else self.graph.product
        sides = self.sides[:, None]
        return self.diagonal[:, None] * vectors - sides * multiply(sides * vectors)

    def matrix(self, shift: float = 0.0) -> Matrix:
        """A new copy, plus `shift` times the identity."""
        matrix = self.graph.block()
        if self.graph.is_sparse:
            matrix.data *= -np.repeat(self.sides, np.diff(matrix.indptr))
            matrix.data *= self.sides[matrix.indices]
            return (matrix + sparse.diags_array(self.diagonal + shift)).tocsr()
        matrix *= -self.sides[:, None]
        matrix *= self.sides
        np.fill_diagonal(matrix, self.diagonal + shift)
        return matrix

    def null_vectors(self, groups: Array) -> Array:
        """One unit vector for each group of whole components."""
        vectors = np.zeros((self.size, groups.max() + 1))
        shares = self.masses / np.bincount(groups, self.masses)[groups]
        vectors[np.arange(self.size), groups] = np.sqrt(shares)
        return vectors


class Spectrum(NamedTuple):
    """Rising eigenvalues, orthonormal eigenvectors, their largest residual, the products taken.

    `next_value` is the next eigenvalue where a route has found it, and otherwise infinity.
    """

    values: Array
    vectors: Array
    residual: float
    n_iter: int
    next_value: float = np.inf


def smallest_eigenpairs(
    laplacian: Laplacian, known: Array, count: int, tol: float, report: Callable[[str], None]
) -> Spectrum:
    """The `count` smallest eigenpairs orthogonal to `known`, the whole null space."""
    search = _Search(laplacian, known, count, tol, report)
    if laplacian.size <= 10 * (count + known.shape[1]) or not repays_iterating(laplacian.size, 1):
        check_memory(
            32.0 * laplacian.size**2,
            f"Decomposing a Laplacian of {laplacian.size:,} rows",
            "Ask for fewer clusters or components.",
        )
        return search.directly()
    return search.sparse() if laplacian.graph.is_sparse else search.dense()


class _Search:
    def __init__(
        self,
        laplacian: Laplacian,
        known: Array,
        count: int,
        tol: float,
        report: Callable[[str], None],
    ) -> None:
        self.laplacian, self.known, self.count = laplacian, known, count
        self.tol, self.report, self.n_iter = tol, report, 0

    def _lanczos(self, product: Product, **options: Any) -> Eigenpairs:
        options = {"count": self.count, "exclude": self.known, "max_iter": _MAX_PRODUCTS, **options}
        with serial_blas():
            found = largest_eigenpairs(product, self.laplacian.size, report=self.report, **options)
        self.n_iter += found.n_iter
        return found

    def _shifted(self, shift: float = 2.0, **options: Any) -> Eigenpairs:
        """Lanczos on `shift` − L, which stops at `tol` times |shift − λ|. It returns the λ."""

        def product(vectors: Array, rough: bool = False) -> Array:
            return shift * vectors - self.laplacian.product(vectors, rough=rough)

        has_rough = self.laplacian.graph.has_rough_product
        rough = partial(product, rough=True) if has_rough else None
        found = self._lanczos(product, rough_product=rough, noise=RESOLUTION, **options)
        return found._replace(values=shift - found.values)

    def _certified(self, vectors: Array) -> Spectrum:
        """The Ritz pairs of L on these orthonormal vectors. A spare one gives `next_value`."""
        images = self.laplacian.product(vectors)
        values, rotation = np.linalg.eigh(vectors.T @ images)
        next_value = values[self.count] if len(values) > self.count else np.inf
        values, rotation = values[: self.count], rotation[:, : self.count]
        vectors = vectors @ rotation
        residual = np.linalg.norm(images @ rotation - vectors * values, axis=0).max()
        return Spectrum(values, vectors, float(residual), self.n_iter + 1, next_value)

    def directly(self) -> Spectrum:
        matrix = as_dense(self.laplacian.matrix())
        matrix += 3 * self.known @ self.known.T  # above all the others
        count = min(self.count + 1, len(matrix) - self.known.shape[1])
        return self._certified(dense_eigenpairs(np.negative(matrix, out=matrix), count)[1])

    def dense(self) -> Spectrum:
        size = self.laplacian.size
        can_factor = 8.0 * size**2 <= min(_MAX_FACTOR_BYTES, total_memory() / 4)
        # A wide kernel packs all the eigenvalues around their mean, so accuracy is judged from it.
        mean = self.laplacian.diagonal.sum() / (size - self.known.shape[1])
        patience = _DENSE_PATIENCE if can_factor else _MAX_PRODUCTS
        found = self._shifted(mean, tol=self.tol / max(mean, 1), max_iter=patience)
        if not can_factor or (found.converged and self._is_separated(found.vectors, found.values)):
            return Spectrum(found.values, found.vectors, found.residuals.max(), self.n_iter)
        self.report("factoring the Laplacian")
        # The shift makes it definite. Were rounding to undo that, the residuals would show it.
        factor = cholesky(self.laplacian.matrix(_SHIFT).T, lower=True, overwrite=True)[0]
        solve = partial(linalg.cho_solve, (factor, True), check_finite=False)
        return self._inverted(solve, found.vectors)

    def _is_separated(self, vectors: Array, values: Array) -> bool:
        """Whether the eigenvalues found, or else the next one, are too large to be mixed up."""
        least = _MIXING * self.tol
        if values[-1] > least:
            return True
        exclude = np.hstack([self.known, vectors])
        next_value = self._shifted(count=1, exclude=exclude, tol=0.002, max_iter=_DENSE_PATIENCE)
        return bool(next_value.values[0] - next_value.residuals[0] > least)

    def _inverted(self, solve: Product, start: Array | None) -> Spectrum:
        found = self._lanczos(solve, count=self.count + 1, tol=self.tol / 4, start=start)
        # The solves are exact only beside the inverse's huge norm. One more purifies the rest.
        vectors = solve(found.vectors)
        vectors -= self.known @ (self.known.T @ vectors)
        return self._certified(np.linalg.qr(vectors)[0])

    def _factored(self, start: Array | None) -> Spectrum:
        self.report("factoring the Laplacian")
        factor = splu(
            self.laplacian.matrix(_SHIFT).tocsc(),
            permc_spec="MMD_AT_PLUS_A",
            diag_pivot_thresh=0,
            options={"SymmetricMode": True},
        )
        return self._inverted(factor.solve, start)

    def sparse(self) -> Spectrum:
        matrix, size = self.laplacian.matrix(), self.laplacian.size
        envelope = _envelope(matrix)
        can_factor = 8.0 * envelope < total_memory() / 2
        if not takes("iterative", envelope >= _PLANAR_WIDTH * size**1.5):
            return self._factored(None)
        probe = self._shifted(max_iter=_PROBE_PRODUCTS)
        found = Spectrum(probe.values, probe.vectors, probe.residuals.max(), self.n_iter)
        patience, tol = _FILTER_PRODUCTS, self.tol
        while self.n_iter < _MAX_PRODUCTS:
            polynomial = _filter_below(matrix, found.values[-1])
            pairs = self._lanczos(polynomial, tol=tol, start=found.vectors, max_iter=patience)
            found = self._certified(pairs.vectors)
            settled = pairs.converged and found.residual <= self.tol
            if settled and (not can_factor or self._is_separated(found.vectors, found.values)):
                break
            if found.values[-1] < _CROWDED and can_factor:
                return self._factored(found.vectors)
            if settled or (pairs.converged and tol < self.tol):
                break
            patience, tol = 2 * patience, self.tol / 10
        return found._replace(n_iter=self.n_iter + 1)


def _filter_below(matrix: Matrix, bound: float) -> Product:
    """A polynomial of L that falls from 0 to just past `bound`, and then stays within ±1."""
    edge = min(max(1.1 * bound, (_FILTER_GAIN / _MAX_DEGREE) ** 2 / 2), 1.0)
    degree = round(_FILTER_GAIN / np.arccosh((2 + edge) / (2 - edge))) if bound < edge else 1
    mapped = (sparse.eye_array(matrix.shape[0]) * (2 + edge) - 2 * matrix) / (2 - edge)
    return ChebyshevFilter(mapped.tocsr(), degree)


def _envelope(matrix: Matrix) -> float:
    """The entries that a factor could fill under a banded ordering; a good ordering fills fewer."""
    rank = np.argsort(reverse_cuthill_mckee(matrix, symmetric_mode=True))
    edges = matrix.tocoo()
    first = np.arange(len(rank))
    np.minimum.at(first, rank[edges.row], rank[edges.col])
    return float((np.arange(len(rank)) - first).sum())
