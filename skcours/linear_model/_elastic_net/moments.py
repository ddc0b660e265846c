"""The means and covariances of X and Y: sums over rows, which can be gathered block by block."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from skcours._core.design.matrix import Design, Order
from skcours._core.design.moments import ColumnMoments, check_no_underflow
from skcours._core.design.row_grams import add_multiple, subtract_outer
from skcours._core.estimator.validation import check_no_overflow
from skcours._core.linalg.double_double import pairs
from skcours._core.typing import EPSILON, Array, Matrix
from skcours.linear_model._elastic_net.precise import PreciseGram


class JointMoments(NamedTuple):
    """The weighted moments of the columns of [X, Y]; the divisor is `total_weight`."""

    total_weight: float
    #: The mean is origin + offset, whose sum would round off the offset of a timestamp.
    origin: Array
    offset: Array
    #: Of each column with each column of X, and of each target with itself.
    covariance: Array
    target_variance: Array
    #: The error of a covariance is at most `rounding` times the norms of its two columns.
    norms: Array
    rounding: float
    #: The same rows in twice the precision, if that was asked for.
    precise: PreciseGram | None = None

    @classmethod
    def of_rows(cls, X: Matrix, Y: Array, weights: Array, precise: bool = False) -> "JointMoments":
        """The moments of validated rows, which may be none. Y has a column for each target."""
        (n_rows, p), total = X.shape, float(weights.sum())
        if total == 0:
            check_no_overflow(X.data if sparse.issparse(X) else X)
            zeros = np.zeros(p + Y.shape[1])
            return cls(0.0, zeros, zeros, np.zeros((len(zeros), p)), zeros[p:], zeros, 0.0)

        # Deviations from a row of the data lose nothing to an offset, and are exact zeros in a
        # constant column. A sparse X is centred after the product, which adds to the error.
        anchor, shares = weights.argmax(), weights / total
        if sparse.issparse(X):
            design = Design.of(X, shares)
        else:
            design = Design(X, X[anchor], weights=shares)
        with np.errstate(over="ignore", invalid="ignore"):
            offset, covariance, squares = _sum_products(design, Y, Y[anchor])
            check_no_overflow(squares, "X or y")
        norms, variance = np.sqrt(np.abs(squares)), squares - offset**2
        if sparse.issparse(X):
            norms[:p] += 2 * np.abs(design.laid_out().centre)
            constant = np.flatnonzero(design.moments.variance == 0)
            covariance[constant] = covariance[:, constant] = offset[constant] = 0
        origin = np.concatenate([design.centre, Y[anchor]])
        check_no_underflow(X, ColumnMoments((origin + offset)[:p], variance[:p], total), "X")
        extended = PreciseGram.of_rows(X, Y, weights) if precise else None
        rounding = 1.5 * (n_rows + 8) * EPSILON
        return cls(total, origin, offset, covariance, variance[p:], norms, rounding, extended)

    @classmethod
    def pool(cls, parts: Sequence["JointMoments"]) -> "JointMoments":
        """The moments of all the parts' rows together."""
        parts = [part for part in parts if part.total_weight > 0] or parts[:1]
        if len(parts) == 1:
            return parts[0]
        weights, origins, offsets, covariances, variances, norms, roundings, precise = zip(
            *parts, strict=True
        )
        shares, p = np.divide(weights, sum(weights)), covariances[0].shape[1]
        means = np.array(origins) - origins[0] + offsets
        offset = shares @ means
        scatter = np.sqrt(shares)[:, None] * (means - offset)
        covariance = scatter.T @ scatter[:, :p]
        for share, part in zip(shares, covariances, strict=True):
            add_multiple(covariance, share, part)
        return cls(
            sum(weights),
            origins[0],
            offset,
            covariance,
            shares @ variances + (scatter[:, p:] ** 2).sum(axis=0),
            np.sqrt(shares @ (np.square(norms) + means**2)),
            max(roundings) + 4 * len(parts) * EPSILON,
            precise[0] and PreciseGram.pool(precise, shares),
        )

    def mean_squared_errors(self, coefs: Array, intercepts: Array) -> Array:
        """The error on these rows of each model of the only target; NaN if rounding hides it."""
        contrasts = np.column_stack([coefs, np.full(len(coefs), -1.0)])
        variances = np.einsum("ij,ij->i", contrasts @ self.covariance - self.covariance[-1], coefs)
        errors = variances + self.target_variance
        errors += (contrasts @ (self.origin + self.offset) + intercepts) ** 2
        is_rough = ~(1e-5 * errors >= 16 * EPSILON * (np.abs(contrasts) @ self.norms) ** 2)
        for a in np.flatnonzero(is_rough):
            errors[a] = np.nan
            if self.precise:
                model = pairs(np.append(coefs[a], intercepts[a]))
                errors[a] = max(self.precise.correlate(model, 0)[1], 0)
        return errors


def _sum_products(design: Design, Y: Array, y_origin: Array) -> tuple[Array, Array, Array]:
    """The means, the covariances with X, and the mean squares of [design, Y − y_origin]."""
    (n_rows, p), n_targets = design.shape, Y.shape[1]
    # A few targets join the Gram matrix, and so does a column of ones that collects the means.
    n_joined = n_targets if n_targets <= max(p, 8) else 0
    order: Order = "F" if n_joined <= 8 else "C"  # NumPy is slow along short rows
    extra = np.empty((n_rows, n_joined + 1), order=order)
    np.subtract(Y[:, :n_joined], y_origin[:n_joined], out=extra[:, :-1], order=order)
    extra[:, -1] = 1
    gram = design.gram(extra=extra)
    offset, squares = gram[-1, :-1], gram.diagonal()[:-1].copy()
    subtract_outer(gram, offset)
    if n_joined:
        return offset, gram[:-1, :p], squares
    sums, target_squares = np.zeros((p + 1, n_targets)), np.zeros(n_targets)
    for rows, block in design.blocks():
        targets = Design(Y[rows], y_origin, weights=design.roots[rows] ** 2).dense()
        sums += np.column_stack([block, design.roots[rows]]).T @ targets
        target_squares += np.einsum("ij,ij->j", targets, targets)
    covariance = np.vstack([gram[:p, :p], sums[:p].T - np.outer(sums[p], offset)])
    return np.append(offset, sums[p]), covariance, np.append(squares, target_squares)
