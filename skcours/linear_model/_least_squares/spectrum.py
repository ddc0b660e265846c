"""One decomposition that answers ‖B − Aa‖² + α Σ d_j a_j² for every α, and leaves one out.

The d_j are the penalty factors, and a feature with d_j = 0 is free. See Rifkin and Lippert (2007),
"Notes on regularized least squares".
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import linalg

from skcours._core.design.least_squares import LeastSquaresProblem
from skcours._core.linalg.eigen import graded_svd
from skcours._core.linalg.rank import ColumnBasis, solve_upper
from skcours._core.runtime.memory import total_memory
from skcours._core.runtime.warning import warn
from skcours._core.typing import EPSILON, Array
from skcours.linear_model._least_squares.dual import DualForm

#: Products of X with itself are trusted down to this reciprocal condition, which leaves 9 digits.
MIN_RCOND = 1e-7
# Beyond this ratio of column lengths, the ordinary SVD blurs the short columns.
_MAX_LENGTH_RATIO = 1e5
# A leverage this close to 1 has lost digits; one closer than the second figure is 1.
_HIGH_LEVERAGE, _FULL_LEVERAGE = 1e-5, 1e-11


@dataclass(frozen=True)
class Spectrum:
    """Directions V with VᵀAᵀAV = diag(squares) and Vᵀdiag(d)V = diag(penalised), 0 or 1."""

    directions: Array
    squares: Array
    penalised: Array
    #: VᵀAᵀB
    correlation: Array
    #: Aᵀ(B − Aa) for each a that `coef` gives, from the sums that were decomposed, without V.
    residual_correlation: Callable[[Array], Array]

    def _inverse(self, alphas: Array) -> Array:
        """1 / (s² + α), with an axis for the directions before those of `alphas`."""
        return 1 / (self.squares + np.multiply.outer(alphas.T, self.penalised)).T

    def coef(self, alphas: Array) -> Array:
        """Of shape (n_alphas, n_features, n_targets). `alphas` may have a column a target."""
        along = self._inverse(alphas.reshape(len(alphas), -1)) * self.correlation[:, None]
        return np.tensordot(self.directions, along, 1).swapaxes(0, 1)

    def penalised_squares(self) -> Array:
        """The positive squared singular values that the penalty competes with."""
        return self.squares[self.squares * self.penalised > 0]

    def degrees_of_freedom(self, alphas: Array) -> Array:
        """The trace of the hat matrix at each α, without the intercept."""
        return self.squares @ self._inverse(alphas)

    def leave_one_out(self, block: LeastSquaresProblem, alphas: Array) -> Array:
        """Each row's residual in the fit without it, of shape (n_rows, n_targets, n_alphas).

        `block` is any part of the rows that were decomposed. The residuals are not weighted. A row
        that alone determines a free coefficient has NaN.
        """
        design, inverse = block.design, self._inverse(alphas)
        # Until the end the rows are the last axis, so that NumPy's inner loops are long.
        scores = design.replace(weights=None).matvec(self.directions).T
        if block.n_targets < scores.shape[1]:  # the smaller operand is scaled for each α
            fitted = np.tensordot(self.correlation.T[:, None] * inverse.T, scores, 1)
        else:
            fitted = np.tensordot(self.correlation.T, inverse[:, :, None] * scores[:, None], 1)
        residuals = np.subtract((block.targets.X - block.targets.centre).T[:, None], fitted, fitted)
        shares = (scores if design.weights is None else scores * design.roots) ** 2
        of_intercept = design.roots**2 * (block.centred / block.total_weight)
        complement = (1 - of_intercept) - inverse.T @ shares  # 1 − leverage
        if complement.min() < _HIGH_LEVERAGE:
            # Where least squares fits a row exactly, its residual and its complement come from
            # the penalty alone, and can be had without a subtraction.
            plain = 1 / np.where(self.squares > 0, self.squares, np.inf)
            exact = np.abs(1 - of_intercept - plain @ shares) < _FULL_LEVERAGE
            lost = np.outer(alphas, plain * self.penalised) * inverse.T
            complement[:, exact] = lost @ shares[:, exact]
            of_free = of_intercept + (1 - self.penalised) @ shares
            complement[:, of_free > 1 - _FULL_LEVERAGE] = np.nan
            along = self.correlation.T[:, None] * lost
            residuals[..., exact] = np.tensordot(along, scores[:, exact], 1)
        with np.errstate(divide="ignore", invalid="ignore"):
            residuals /= complement
        return residuals.transpose(2, 0, 1)


class DualSpectrum:
    """What `Spectrum` offers, from the eigenvectors of the dual form."""

    def __init__(self, form: DualForm) -> None:
        squares, vectors = np.linalg.eigh(form.lifted(-1))
        self.form, self.vectors = form, vectors[:, form.free.rank :]
        self.squares = _without_noise(squares[form.free.rank :])
        self.projected = self.vectors.T @ form.targets
        self.residual_correlation = partial(_correlation_by_rows, form.problem)

    def _dual(self, alphas: Array) -> Array:
        shifted = np.add.outer(self.squares, alphas.reshape(len(alphas), -1))
        return np.tensordot(self.vectors, self.projected[:, None] / shifted, 1)

    def coef(self, alphas: Array) -> Array:
        return self.form.primal(self._dual(alphas))

    def penalised_squares(self) -> Array:
        return self.squares[self.squares > 0]

    def degrees_of_freedom(self, alphas: Array) -> Array:
        n_free = self.form.free.rank - self.form.problem.centred
        return n_free + self.squares @ (1 / np.add.outer(self.squares, alphas))

    def leave_one_out(self, problem: LeastSquaresProblem, alphas: Array) -> Array:
        """As for `Spectrum`, but of all the rows at once."""
        roots, X, Y = problem.design.roots, problem.design.X, problem.targets.X
        diagonal = self.vectors**2 @ (1 / np.add.outer(self.squares, alphas))
        with np.errstate(divide="ignore", invalid="ignore"):
            residuals = self._dual(alphas).swapaxes(1, 2) / (roots[:, None] * diagonal)[:, None]
        residuals[(self.form.free.left**2).sum(axis=1) > 1 - _FULL_LEVERAGE] = np.nan
        if not roots.all():  # a row of weight 0 is out already
            absent = roots == 0
            fitted = [X[absent] @ coef + problem.intercept(coef) for coef in self.coef(alphas)]
            residuals[absent] = Y[absent, :, None] - np.stack(fitted, axis=-1)
        return residuals


def _correlation_by_rows(problem: LeastSquaresProblem, coefs: Array) -> Array:
    residuals = np.tile(problem.targets.dense(), len(coefs))
    residuals -= problem.design.matvec(np.hstack(list(coefs)))
    return np.array(np.hsplit(problem.design.rmatvec(residuals), len(coefs)))


def _correlation_by_products(gram: Array, correlation: Array, coefs: Array) -> Array:
    return correlation - np.tensordot(gram, coefs, (1, 1)).swapaxes(0, 1)


def _without_noise(eigenvalues: Array) -> Array:
    """The eigenvalues of a positive semidefinite matrix, with 0 for those lost in rounding."""
    floor = 8 * np.sqrt(len(eigenvalues)) * EPSILON * eigenvalues.max(initial=0)
    return np.where(eigenvalues > floor, eigenvalues, 0.0)


def _rcond(squares: Array, alpha: float) -> float:
    largest = squares.max(initial=0) + alpha
    return float((squares.min(initial=np.inf) + alpha) / largest) if largest > 0 else 0.0


def _accurate_svd(matrix: Array) -> tuple[Array, Array, Array]:
    """U, s, V of a regular square matrix, even if its columns differ wildly in length."""
    lengths = np.linalg.norm(matrix, axis=0)
    if lengths.size and lengths.max() > _MAX_LENGTH_RATIO * lengths.min():
        return graded_svd(matrix)
    left, singular, right = np.linalg.svd(matrix)
    return left, singular, right.T


def stable_spectrum(problem: LeastSquaresProblem, factors: Array) -> Spectrum:
    """The spectrum from a QR factor, without the directions that are only rounding noise."""
    small, noise, is_free = problem.compress(), problem.noise, factors == 0
    R, Z = small.design.X, small.targets.X
    free = ColumnBasis(R[:, is_free], noise[is_free])
    roots = np.sqrt(factors[~is_free])
    penalised = R[:, ~is_free]
    overlap = free.left.T @ penalised
    penalised -= free.left @ overlap
    penalised /= roots
    basis = ColumnBasis(penalised, noise[~is_free] / roots)
    lower = basis.row_space[1].T
    left, singular, right = _accurate_svd(basis.triangle @ lower)

    slopes = basis.spread(lower @ right) / roots[:, None]
    on_free = np.c_[np.eye(free.rank), -overlap @ slopes]
    directions = np.zeros((len(factors), free.rank + basis.rank))
    directions[~is_free, free.rank :] = slopes
    directions[is_free] = free.spread(solve_upper(free.triangle, on_free))
    return Spectrum(
        directions,
        np.r_[np.ones(free.rank), singular**2],
        np.r_[np.zeros(free.rank), np.ones(basis.rank)],
        np.vstack([free.left.T @ Z, singular[:, None] * (left.T @ (basis.left.T @ Z))]),
        partial(_correlation_by_rows, small),
    )


def decompose(
    problem: LeastSquaresProblem, factors: Array, smallest_alpha: float
) -> Spectrum | DualSpectrum:
    """The cheapest decomposition that is accurate for every α from `smallest_alpha` up."""
    n, p = problem.design.shape
    # Without a penalty, products of X with itself cannot tell a column of mere rounding noise.
    is_clear = smallest_alpha > 0 or (problem.norms * np.sqrt(MIN_RCOND) > problem.noise).all()
    if problem.is_wide:
        dual = DualSpectrum(DualForm(problem, factors))
        rcond = _rcond(dual.squares, smallest_alpha)
        if rcond >= MIN_RCOND and is_clear:
            return dual
        # The stable route holds some eight dense copies of a wide X.
        if problem.design.is_sparse and 64 * n * p > total_memory() / 4 and rcond > 0:
            warn(
                f"The sparse X is ill-conditioned: at alpha={smallest_alpha:g} the results may "
                f"have a relative error of {EPSILON / rcond:.0e}. Set standardize=True, or use "
                "larger alphas.",
                linalg.LinAlgWarning,
            )
            return dual
    elif is_clear and factors.all() and not problem.is_compressed:
        (gram, correlation), roots = problem.normal_equations(), np.sqrt(factors)
        squares, vectors = np.linalg.eigh(gram / np.outer(roots, roots))
        squares, directions = _without_noise(squares), vectors / roots[:, None]
        if _rcond(squares, smallest_alpha) >= MIN_RCOND:
            of_residual = partial(_correlation_by_products, gram, correlation)
            return Spectrum(
                directions, squares, np.ones(p), directions.T @ correlation, of_residual
            )
    return stable_spectrum(problem, factors)
