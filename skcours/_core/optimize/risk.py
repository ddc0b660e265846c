"""The empirical risk of a linear model: a loss and a design matrix, seen through sums over rows.

The parameters `theta` have a row for each score. A row holds the slopes, then the intercept *of
the centred columns*, which keeps the two apart numerically.
"""

from abc import ABC, abstractmethod
from contextlib import AbstractContextManager, nullcontext
from copy import copy
from typing import Self

import numpy as np

from skcours._core.design.matrix import Design, Order
from skcours._core.design.moments import ColumnMoments, true_variance
from skcours._core.estimator.validation import check_no_overflow
from skcours._core.optimize.loss import Loss, linear_scores
from skcours._core.runtime import machine
from skcours._core.runtime.routes import takes
from skcours._core.runtime.slices import row_slices
from skcours._core.runtime.threads import raise_if_cancelled, serial_blas
from skcours._core.typing import Array

# An iterative solve for a Newton step takes about as long as this many evaluations.
_ITERATIVE_EVALUATIONS = 80
# Several dense scores share one block for a preconditioner, which leaves so few (from `letter`,
# `satimage` and the digits).
_PRECONDITIONED_EVALUATIONS = 30
# A Newton iteration makes about this many calls to NumPy.
_CALLS = 125


class Risk(ABC):
    """The weighted mean loss as a function of theta, wherever the rows are held.

    Attributes
    ----------
    mean, scale : ndarray of shape (n_features + 1,)
        The mean (0 without an intercept) and the spread about it of each column, and of the ones.
    centre : ndarray of shape (n_features + 1,)
        The point at which the intercepts are the scores: at first, `mean`.
    movable : ndarray of shape (n_features + 1,)
        False for the parameters that stay 0: a constant column's, or an intercept not fitted.
    evaluation_cost : float
        The time of `evaluate`, in nanoseconds.
    is_rough : bool
        While the solver leaves this set, sums may have the accuracy of float32 only.
    bends_gently : bool
        As in `Loss`.
    """

    is_rough = False
    bends_gently = True

    def __init__(
        self, moments: ColumnMoments, n_rows: int, n_scores: int, fit_intercept: bool
    ) -> None:
        self.moments, self.n_rows, self.fit_intercept = moments, n_rows, fit_intercept
        self.shape = (n_scores, len(moments.mean) + 1)
        variance = true_variance(moments.mean, moments.variance)
        with np.errstate(over="ignore"):
            squares = variance if fit_intercept else variance + moments.mean**2
        check_no_overflow(squares)
        self.mean = self.centre = np.append(moments.mean * fit_intercept, 0)
        self.movable = np.append(squares > 0, fit_intercept)
        self.scale = np.append(np.sqrt(np.where(squares > 0, squares, 1)), 1)
        self.evaluation_cost = 2 * n_rows * n_scores * self.shape[1] / machine.VECTOR_RATE

    @abstractmethod
    def evaluate(self, theta: Array) -> tuple[float, Array]:
        """The risk and its gradient."""

    @abstractmethod
    def hessian_product(self, theta: Array, direction: Array) -> Array:
        """The Hessian at theta times a direction of the same shape."""

    @abstractmethod
    def hessian(self, theta: Array, columns: Array, single: bool = False) -> Array:
        """`Loss.hessian` for increasing `columns`. With `single`, float32 accuracy is enough."""

    @abstractmethod
    def hessian_root(self, theta: Array, columns: Array) -> Array:
        """An R such that RᵀR is that Hessian, flattened. It keeps twice as many digits."""

    @abstractmethod
    def largest_change(self, theta: Array, direction: Array) -> float:
        """`Loss.largest_change` along a direction."""

    def shrinkage_cost(self, theta: Array, share: float, value: float) -> float:
        """`Loss.shrinkage_cost`, or the bound that needs no rows."""
        return share * value

    def weighted_scale(self, theta: Array) -> Array:
        """`scale`, if possible with rows weighted by curvature, which hides fitted outliers."""
        return self.scale

    def recentred(self) -> Self:
        """The same risk, with only the columns that lie far from zero centred.

        One huge value drags the mean away from the other rows, and centring then costs them digits.
        """
        other = copy(self)
        other.centre = np.where(np.abs(self.mean) > 8 * self.scale, self.mean, 0)
        return other

    def to_theta(self, parameters: Array) -> Array:
        """From the slopes and intercepts for the columns as given."""
        theta = parameters * self.movable
        theta[:, -1] += parameters @ self.centre
        return theta

    def to_parameters(self, theta: Array) -> Array:
        """The inverse of `to_theta`."""
        return np.column_stack([theta[:, :-1], theta[:, -1] - theta @ self.centre])

    def hessian_cost(self, n_parameters: float) -> float:
        """The time to form and factorise the Hessian of so many parameters."""
        return machine.product_cost(n_parameters**2 * (self.n_rows / 2 + n_parameters / 6))

    def has_costly_sparse_hessian(self) -> bool:
        """Whether conjugate gradients beat its factor even on the way to full precision."""
        return False

    def gains_from_rough_sums(self) -> bool:
        return False

    def is_small(self) -> bool:
        """Whether Newton steps cost so little that they may as well go on to full precision."""
        return False

    def threads(self) -> AbstractContextManager[None]:
        """The context in which to call the other methods."""
        return nullcontext()


class LocalRisk(Risk):
    """The risk on rows that are at hand.

    `moments` are those of the caller's columns under the loss's weights; for one block of a table,
    those of the table. `order` is as in `Design.laid_out`: an L1 penalty reads sparse X by columns.
    """

    def __init__(
        self,
        design: Design,
        loss: Loss,
        moments: ColumnMoments,
        fit_intercept: bool,
        order: Order = None,
    ) -> None:
        super().__init__(moments, design.shape[0], loss.n_scores, fit_intercept)
        self.design, self.loss, self.bends_gently = design, loss, loss.bends_gently
        self.centre_on(self.centre, order)
        if design.is_sparse:
            n_steps = 2 * loss.n_scores * (design.X.nnz + sum(design.shape))
            self.evaluation_cost = machine.pass_cost(n_steps, sparse=True)

    def centre_on(self, centre: Array, order: Order = None) -> None:
        """Make the intercepts the scores at this point."""
        offset = self.design.offset
        moments = self.moments._replace(mean=self.moments.mean - offset)
        design = self.design.replace(centre=centre[:-1] - offset, moments=moments, weights=None)
        self.centre, self.design = centre, design.laid_out(order, single=not design.is_sparse)
        self.standardised = self.design.replace(scale=self.scale[:-1])
        self.evaluated_at: Array | None = None

    def recentred(self) -> Self:
        other = super().recentred()
        other.centre_on(other.centre)
        return other

    def evaluate(self, theta: Array) -> tuple[float, Array]:
        self.evaluated_at = theta
        return self._pass_over(theta, is_direction=False)

    def loss_at(self, theta: Array) -> Loss:
        """The loss, ready to give second derivatives at theta."""
        if theta is not self.evaluated_at:
            self.evaluate(theta)
        return self.loss

    def _pass_over(self, theta: Array, is_direction: bool) -> tuple[float, Array]:
        raise_if_cancelled()
        value, gradient = self.loss.pass_over(self.design, theta, is_direction, self.is_rough)
        gradient *= self.movable
        return value, gradient

    def hessian_product(self, theta: Array, direction: Array) -> Array:
        self.loss_at(theta)
        return self._pass_over(direction, is_direction=True)[1]

    def hessian(self, theta: Array, columns: Array, single: bool = False) -> Array:
        if len(columns) == 0:
            return self.loss_at(theta).intercept_hessian()[:, None, :, None]
        hessian = self.loss_at(theta).hessian(self.standardised, columns, single)
        scale = np.append(self.scale[columns], 1)
        hessian *= np.outer(scale, scale)[:, None]
        return hessian

    def hessian_root(self, theta: Array, columns: Array) -> Array:
        loss, design = self.loss_at(theta), self.design
        if design.is_sparse:
            design = design.take_columns(columns).laid_out("C")
            columns = np.arange(len(columns))
        size = self.shape[0] * (len(columns) + 1)
        root, height = np.zeros((0, size)), max(4 * size, machine.L2_BYTES // (8 * size))
        for rows in row_slices(self.n_rows, 1 + height // self.shape[0]):
            raise_if_cancelled()
            block = np.pad(design.dense(rows, columns), [(0, 0), (0, 1)], constant_values=1)
            block = loss.hessian_roots(rows)[..., None] * block[:, None, None]
            root = merge_roots(root, block.reshape(-1, size))
        return root

    def largest_change(self, theta: Array, direction: Array) -> float:
        return self.loss_at(theta).largest_change(linear_scores(self.design, direction))

    def shrinkage_cost(self, theta: Array, share: float, value: float) -> float:
        return self.loss_at(theta).shrinkage_cost(share, value)

    def weighted_scale(self, theta: Array) -> Array:
        weights = self.loss_at(theta).curvature
        squares = self.design.column_squares(weights / weights.sum())
        return np.append(np.where(squares > 0, np.sqrt(squares), self.scale[:-1]), 1)

    def repays_hessian(self, n_parameters: int) -> bool:
        """Whether to form the Hessian of so many parameters, rather than multiply by it."""
        cost = self.hessian_cost(n_parameters)
        budget = _ITERATIVE_EVALUATIONS * 2 * self.n_rows * n_parameters / machine.VECTOR_RATE
        if self.design.is_sparse and cost <= _CALLS / 2 * machine.CALL_COST:
            budget = cost
        elif self.design.is_sparse:
            # Conjugate gradients take fewer steps on sparse columns, which overlap little.
            cost, budget = self.sparse_hessian_cost(n_parameters), 12 * self.evaluation_cost
            budget *= n_parameters / (self.shape[0] * self.shape[1])
        return not takes("matrix_free", cost > budget)

    def repays_factor(self) -> bool:
        """Whether the whole Hessian's factor gives a Newton step sooner than its products do."""
        size = self.shape[0] * self.shape[1]
        if self.design.is_sparse:
            return self.repays_hessian(size)
        if self.shape[0] == 1:
            # With fewer rows than columns, the Hessian is larger than X, and products are quicker.
            return self.n_rows >= size and self.repays_hessian(size)
        cost = self.hessian_cost(size) + machine.allocation_cost(8 * size**2)
        product = self.evaluation_cost + 20 * machine.CALL_COST
        return not takes("matrix_free", cost > _PRECONDITIONED_EVALUATIONS * product)

    def sparse_hessian_cost(self, n_parameters: float) -> float:
        """`hessian_cost`, where zeros are skipped."""
        n_scores = min(self.shape[0], max(n_parameters // self.shape[1], 1))
        n_grams = max(n_scores * (n_scores - 1) / 2, 1)
        return n_grams * self.design.gram_cost + machine.product_cost(n_parameters**3 / 6)

    def has_costly_sparse_hessian(self) -> bool:
        product = self.evaluation_cost + _CALLS / 2 * machine.CALL_COST
        factor = machine.product_cost((self.shape[0] * self.shape[1]) ** 3 / 6)
        return self.design.is_sparse and factor > _ITERATIVE_EVALUATIONS / 4 * product

    def gains_from_rough_sums(self) -> bool:
        is_bound_by_products = self.shape[0] > 4 and self.evaluation_cost > machine.POOL_COST
        return takes("float32", is_bound_by_products) and self.design.is_single

    def is_small(self) -> bool:
        return self.hessian_cost(self.shape[0] * self.shape[1]) <= _CALLS / 2 * machine.CALL_COST

    def threads(self) -> AbstractContextManager[None]:
        is_quick = self.is_small() and not takes("threaded", False)
        return nullcontext() if is_quick else serial_blas()


def merge_roots(first: Array, second: Array) -> Array:
    """A triangular root of the sum of two matrices, from a root of each."""
    return np.asarray(np.linalg.qr(np.vstack([first, second]), mode="r"))
