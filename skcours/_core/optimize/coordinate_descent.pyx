# skcours: compile up to avx2
"""Coordinate descent on a penalised quadratic: the one solver behind every L1 model.

It minimises, over the candidate coordinates of w,

    ½ dᵀH d − linearᵀd + l1 Σ l1_weights_j |w_j| + ½ l2 Σ l2_weights_j w_j²,   d = w − origin.

A sweep finds the support and its signs quickly, but crawls on correlated columns. So when sweeps
stall, each is followed by a Newton step on the support, where the objective is smooth: through an
updated Cholesky factor where that pays, and through conjugate gradients elsewhere. For the sweeps,
see Friedman, Hastie and Tibshirani (2010), "Regularization paths for generalized linear models via
coordinate descent".
"""

cimport cython
from libc.math cimport INFINITY, copysign, fabs, sqrt
from libc.stdint cimport uint64_t
from libc.string cimport memset

from skcours._core.linalg.linear_system cimport LinearSystem
from skcours._core.linalg.support_factor cimport SupportFactor
from skcours._core.optimize.curvature cimport Curvature
from skcours._core.optimize.duality_gap cimport (
    Gaps, GapSums, add_column, add_projected, duality_gaps, larger,
)
from skcours._core.optimize.line_search cimport search_line
from skcours._core.runtime.interrupts cimport InterruptCheck
from skcours._core.runtime.shuffle cimport shuffle
from skcours._core.simd.vector cimport dot

import numpy as np

from skcours._core.runtime import machine
from skcours._core.runtime.routes import takes

cdef double EPSILON = 2.0**-52
# A gradient this small, relative to the terms that it sums, is rounding error if it stays so.
cdef double ROUNDING = 3e-14
# A support whose sweep takes less time than a few calls to NumPy is solved to `EXACT` at least,
# whatever the tolerance. That makes the answer independent of the route.
cdef double SMALL_COST = 7.5 * machine.CALL_COST * machine.VECTOR_RATE
cdef double EXACT = 1e-11
cdef int MAX_EXACT_ROUNDS = 30
# The lasso's gap far exceeds the objective's true excess, and the ridge gap hardly does. Held to
# this share of the tolerance, the second gives answers as good as the first.
cdef double RIDGE_GAP_SHARE = 0.01
# The factor is brought up to date if that costs less than this many sweeps, plus the work that
# conjugate gradients have done without it.
cdef double FACTOR_SWEEPS = 15
cdef double CREDIT_DECAY = 0.8
#: No support of more coordinates is factorised (128 MB).
MAX_SUPPORT = 4000
cdef Py_ssize_t PATIENT_SUPPORT = MAX_SUPPORT // 4
# Conjugate gradients stop once the gradient has shrunk by this factor (from the `reviews` path).
cdef double CG_REDUCTION = 0.2
MAX_CG_STEPS = 200

#: What is known of a least squares solution. It is certified if `gap`, a bound on its objective's
#: excess, is within `limit`. `violation` is the largest of an optimality condition, divided by the
#: column's scale. Each x_jᵀ residual is known to within `error` times the column's norm.
REPORT = np.dtype(
    [(name, "f8") for name in ("gap", "limit", "objective", "violation", "error")]
    + [("n_iter", "i8")]
)

cdef struct Report:
    double gap, limit, objective, violation, error
    long long n_iter


cpdef double gap_limit(
    double tol, double objective, double target_square, double floor
) noexcept nogil:
    """The gap to reach: `tol` times yᵀy, or times ten objectives where the fit is that close.

    `floor` serves an objective of zero, which no relative bound can reach.
    """
    return max(max(tol, 64 * EPSILON) * min(target_square, 10 * objective), floor)


def duality_gap(
    const double[:] sizes, const double[:] l1, const double[:] l2, const double[:] along,
    const double[:] across, const double[:] errors, projected, double square, double shift,
):
    """The smaller gap of duality_gap.pxd, from its terms for every column."""
    cdef GapSums sums = GapSums(0, 0, 0, 0, 0)
    cdef const unsigned char[:] is_projected = projected.view(np.uint8)
    cdef Py_ssize_t j
    for j in range(sizes.shape[0]):
        if is_projected[j]:
            add_projected(&sums, sizes[j], l1[j], l2[j])
        else:
            add_column(&sums, sizes[j], l1[j], l2[j], along[j], across[j], errors[j])
    cdef Gaps gaps = duality_gaps(&sums, square, shift)
    return min(gaps.lasso, gaps.ridge)


@cython.final
cdef class Descent(LinearSystem):
    """The solver for one quadratic, under a sequence of penalties.

    Without an `origin` the quadratic is least squares, with yᵀy in `target_square`, and the solver
    aims at `gap_limit`. The error of x_jᵀx_k must be within `rounding` times the columns' norms,
    where that of y is `target_norm`. With an `origin` it aims at `violation_limit`.

    It also stops at `max_iter` sweeps, at `patience` sweeps on a support that is quick to
    factorise, and when rounding hides the gradient. Only the report tells success from these.

    Sweeps have stalled, for good, once a problem needs more than `plain_sweeps` of them. Each is
    then followed by a Newton step: from a factor, or from `max_cg_steps` of conjugate gradients.
    """

    cdef Curvature curvature
    cdef const double[::1] linear, origin, l1_weights, l2_weights
    cdef const double[::1] diagonal, inverse_scales, norms, read_costs, push_costs
    cdef double target_square, target_norm, rounding, tol, floor, violation_limit
    cdef long long max_iter, patience, plain_sweeps
    cdef int max_cg_steps
    cdef bint positive, has_gap
    cdef InterruptCheck interrupt
    # See `project`.
    cdef const Py_ssize_t[::1] projected
    cdef unsigned char[::1] is_projected
    cdef double least_eigenvalue

    # The problem in hand. Invariant: `state` stands for coef − origin, as a sum of `n_terms` terms
    # whose norms, with that of y, add up to `magnitude`.
    cdef const Py_ssize_t[::1] candidates
    cdef double l1, l2, n_terms, magnitude
    cdef double* coef
    cdef double* state
    # The coordinates that the next sweep or Newton step may move.
    cdef Py_ssize_t[::1] moving
    cdef Py_ssize_t n_moving
    cdef double sweep_cost

    # What carries over from one penalty to the next.
    cdef SupportFactor factor
    cdef Py_ssize_t max_factor_size
    cdef double factor_l2, factor_credit
    cdef bint stalled
    cdef uint64_t random_bits

    # Work vectors, in the order of `moving` or of the factor's members, and a spare state.
    cdef double[::1] negative_gradient, step, residual, work, spare

    def __init__(
        self, Curvature curvature, linear, l1_weights, l2_weights, *, max_iter, origin=None,
        violation_limit=0, positive=False, target_square=0, target_norm=0, rounding=0, tol=1e-4,
        floor=0, patience=2**62, plain_sweeps=3, max_cg_steps=MAX_CG_STEPS, on_progress=None,
    ):
        size = curvature.size
        self.curvature, self.linear, self.has_gap = curvature, linear, origin is None
        self.origin = np.zeros(size) if origin is None else origin
        self.l1_weights, self.l2_weights, self.positive = l1_weights, l2_weights, positive
        self.diagonal, self.norms = curvature.diagonal, curvature.norms
        self.inverse_scales = 1 / np.sqrt(np.where(curvature.diagonal > 0, curvature.diagonal, 1))
        self.read_costs, self.push_costs = curvature.read_costs, curvature.push_costs
        self.target_square, self.target_norm, self.rounding = target_square, target_norm, rounding
        if origin is not None:
            self.target_norm = (np.abs(origin) * curvature.norms).sum()
        self.tol, self.floor, self.violation_limit = tol, floor, violation_limit
        self.max_iter, self.patience = min(max_iter, 2**62), patience
        self.plain_sweeps, self.interrupt = plain_sweeps, InterruptCheck(on_progress)
        self.max_cg_steps = max_cg_steps
        self.project(np.arange(0), 1)
        self.moving, self.random_bits = np.empty(size, np.intp), 1
        self.factor = SupportFactor(size)
        self.max_factor_size = 0 if takes("iterative", False) else MAX_SUPPORT
        self.negative_gradient, self.step, self.residual = np.empty((3, size))
        self.work, self.spare = np.empty(2 * size), np.empty(curvature.state_size)

    def project(self, columns, double least_eigenvalue):
        """Count these columns in the gap by a Newton decrement, which needs no penalty.

        `least_eigenvalue` is at most that of their Gram matrix, once divided by their norms.
        """
        self.projected, self.least_eigenvalue = columns, least_eigenvalue
        self.is_projected = np.zeros(self.curvature.size, np.uint8)
        self.is_projected.base[columns] = True

    def solve(
        self, const Py_ssize_t[::1] candidates, const Py_ssize_t[::1] positions,
        const double[:, ::1] penalties, double[:, ::1] path, Report[::1] reports,
        Py_ssize_t n_started, double[:, ::1] states,
    ):
        """For each of the `positions` a, minimise path[a] in place under penalties[a] = (l1, l2).

        The first `n_started` rows of `path` hold their starts. Later ones hold zeros, and start
        from the two rows before them. `candidates` must cover every start's support and have a
        positive diagonal. The rows of `states` receive the final states, cyclically.
        """
        cdef Py_ssize_t i, a
        self.candidates = candidates
        with nogil:
            for i in range(positions.shape[0]):
                a = positions[i]
                self.l1, self.l2 = penalties[a, 0], penalties[a, 1]
                self.coef, self.state = &path[a, 0], &states[i % states.shape[0], 0]
                if a >= n_started:
                    self.extrapolate(path, penalties, a)
                self.minimise(&reports[a])

    cdef void extrapolate(
        self, double[:, ::1] path, const double[:, ::1] penalties, Py_ssize_t a
    ) noexcept nogil:
        """Continue the path in a straight line, as a lasso does between knots, keeping signs."""
        cdef Py_ssize_t i, j, before = max(a - 2, 0)
        cdef double last_stride = penalties[before, 0] - penalties[a - 1, 0]
        cdef double stride = penalties[a - 1, 0] - penalties[a, 0]
        cdef double reach = min(stride / last_stride, 2) if last_stride > 0 else 0
        cdef double last, guess
        for i in range(self.candidates.shape[0]):
            j = self.candidates[i]
            last = path[a - 1, j]
            if last != 0:
                guess = last + reach * (last - path[before, j])
                self.coef[j] = guess if (guess > 0) == (last > 0) else 0

    cdef int minimise(self, Report* report) except -1 nogil:
        cdef int n_exact_rounds = 0
        cdef long long n_rounds = 0
        cdef double error = INFINITY, last_error
        cdef bint is_done, is_exact, is_small
        self.load()
        while True:
            last_error = error
            is_done = self.certify(report, &error)
            is_exact = error <= min(self.tol, EXACT) or last_error / 10 <= error <= EXACT
            is_small = self.sweep_cost <= SMALL_COST
            if is_done or error <= EPSILON or last_error / 2 <= error <= ROUNDING:
                if is_exact or not is_small or n_exact_rounds == MAX_EXACT_ROUNDS:
                    return 0
                n_exact_rounds += 1
            if report.n_iter >= self.max_iter:
                return 0
            self.interrupt.check(report.gap)
            if report.n_iter >= self.patience and self.n_moving <= PATIENT_SUPPORT:
                return 0
            report.n_iter += 1
            n_rounds += 1
            self.stalled |= n_rounds > self.plain_sweeps
            if not is_small:
                # A fixed order is many times slower on columns that all correlate, as in text.
                shuffle(&self.moving[0], self.n_moving, &self.random_bits)
            self.sweep()
            if is_small or self.stalled:
                self.newton_step()

    cdef void load(self) noexcept nogil:
        """Compute the state afresh, so that rounding errors do not pile up in it."""
        cdef Py_ssize_t i, j
        memset(self.state, 0, self.curvature.state_size * sizeof(double))
        self.n_terms, self.magnitude = 0, self.target_norm
        for i in range(self.candidates.shape[0]):
            j = self.candidates[i]
            if self.coef[j] != self.origin[j]:
                self.push(j, self.coef[j] - self.origin[j])

    cdef inline void push(self, Py_ssize_t j, double step) noexcept nogil:
        self.curvature.push(j, step, self.state)
        self.n_terms += 1
        self.magnitude += fabs(step) * self.norms[j]

    cdef inline double correlation(self, Py_ssize_t j) noexcept nogil:
        """Minus the gradient of the quadratic: for least squares, x_jᵀ residual."""
        return self.linear[j] - self.curvature.read(j, self.state)

    cdef inline double along(self, Py_ssize_t j, double correlation) noexcept nogil:
        """The correlation in the direction of coefficient j, or in the best one open to a zero."""
        if self.coef[j] == 0 and not self.positive:
            return fabs(correlation)
        return correlation if self.coef[j] >= 0 else -correlation

    cdef inline double violation(self, Py_ssize_t j, double along) noexcept nogil:
        """The size of the least subgradient; negative for a zero that has room to spare."""
        cdef double size = fabs(self.coef[j])
        along -= self.l1 * self.l1_weights[j] + self.l2 * self.l2_weights[j] * size
        return fabs(along) if size else along

    cdef inline bint has_kink(self, Py_ssize_t j) noexcept nogil:
        """Whether the objective is not smooth where coordinate j is zero."""
        return self.positive or self.l1 * self.l1_weights[j] > 0

    cdef bint certify(self, Report* report, double* relative_violation) noexcept nogil:
        """Fill the report, list the support and the violators, and say whether the aim is met."""
        cdef Py_ssize_t i, j
        cdef double l1, l2, correlation, along, violation, worst = 0, shift = 0
        cdef double error = (self.rounding + (self.n_terms + 4) * EPSILON) * self.magnitude
        cdef double square = self.target_square, square_error = error * self.magnitude
        cdef GapSums sums = GapSums(0, 0, 0, 0, 0)
        for i in range(self.projected.shape[0]):
            j = self.projected[i]
            violation = self.violation(j, self.along(j, self.correlation(j)))
            shift += larger(violation / self.norms[j] + error, 0) ** 2
        shift = sqrt(shift / self.least_eigenvalue)
        report.error, report.violation = error + shift, 0
        self.n_moving, self.sweep_cost = 0, 0
        for i in range(self.candidates.shape[0]):
            j = self.candidates[i]
            correlation, error = self.correlation(j), report.error * self.norms[j]
            along = self.along(j, correlation)
            violation = self.violation(j, along)
            if self.coef[j] == 0 and violation + error <= 0:
                continue
            l1, l2 = self.l1 * self.l1_weights[j], self.l2 * self.l2_weights[j]
            if self.is_projected[j]:
                add_projected(&sums, fabs(self.coef[j]), l1, l2)
            else:
                add_column(&sums, fabs(self.coef[j]), l1, l2, along, 0, error)
            if self.coef[j] == 0 and violation <= 0:
                continue
            self.moving[self.n_moving] = j
            self.n_moving += 1
            self.sweep_cost += self.read_costs[j] + self.push_costs[j]
            report.violation = larger(report.violation, violation * self.inverse_scales[j])
            worst = larger(worst, violation / self.norms[j])
            square -= self.coef[j] * (self.linear[j] + correlation)

        relative_violation[0] = worst / self.magnitude if worst != 0 else 0
        if not self.has_gap:
            return report.violation <= self.violation_limit
        cdef Gaps gaps = duality_gaps(&sums, square + square_error, shift)
        report.gap = min(gaps.lasso, gaps.ridge)
        report.objective = larger(square - square_error, 0) / 2 + sums.l1_penalty + sums.l2_penalty
        report.limit = gap_limit(self.tol, report.objective, self.target_square, self.floor)
        return gaps.lasso <= report.limit or gaps.ridge <= RIDGE_GAP_SHARE * report.limit

    cdef void sweep(self) noexcept nogil:
        """Minimise along each moving coordinate, and keep those where the objective is smooth."""
        cdef Py_ssize_t i, j, n_kept = 0
        cdef double partial, excess, best
        for i in range(self.n_moving):
            j = self.moving[i]
            partial = self.correlation(j) + self.diagonal[j] * self.coef[j]
            excess = (partial if self.positive else fabs(partial)) - self.l1 * self.l1_weights[j]
            best = copysign(excess, partial) / self.full_diagonal(j) if excess > 0 else 0
            if best != self.coef[j]:
                self.push(j, best - self.coef[j])
                self.coef[j] = best
            if best != 0 or not self.has_kink(j):
                self.moving[n_kept] = j
                n_kept += 1
        self.n_moving = n_kept

    cdef inline double full_diagonal(self, Py_ssize_t j) noexcept nogil:
        return self.diagonal[j] + self.l2 * self.l2_weights[j]

    cdef void measure_gradient(self, const Py_ssize_t* support, Py_ssize_t count) noexcept nogil:
        """Set `negative_gradient`, which is that of the whole objective."""
        cdef Py_ssize_t i, j
        for i in range(count):
            j = support[i]
            self.negative_gradient[i] = (
                self.correlation(j) - self.l2 * self.l2_weights[j] * self.coef[j]
                - copysign(self.l1 * self.l1_weights[j], self.coef[j])
            )

    cdef int newton_step(self) except -1 nogil:
        """Lower the objective over the support, where no coefficient may change its sign."""
        cdef Py_ssize_t i, j, k = self.n_moving, n_missing = 0
        cdef double append_cost = k * (k / 6.0)
        if k == 0:
            return 0
        if self.l2 != self.factor_l2:
            self.factor.clear()
            self.factor_l2 = self.l2
        for i in range(k):
            j = self.moving[i]
            n_missing += not self.factor.holds[j]
            append_cost += self.read_costs[j] / 2
        self.factor_credit *= CREDIT_DECAY
        cdef double allowance = FACTOR_SWEEPS * larger(self.sweep_cost, SMALL_COST)
        allowance += self.factor_credit
        if k <= self.max_factor_size and n_missing * append_cost <= allowance:
            self.factor_credit = 0
            self.update_factor()
            self.step_by_factor()
        else:
            self.step_by_conjugate_gradients()
        self.load()
        return 0

    cdef int update_factor(self) except -1 nogil:
        """Make the factor's members the moving coordinates."""
        cdef Py_ssize_t i, j, position
        for position in reversed(range(self.factor.count)):
            j = self.factor.members[position]
            if self.coef[j] == 0:
                self.factor.remove(position)
                self.interrupt.check()
        for i in range(self.n_moving):
            j = self.moving[i]
            if self.factor.holds[j]:
                continue
            self.spare[:] = 0
            self.curvature.push(j, 1, &self.spare[0])
            for position in range(self.factor.count):
                self.work[position] = self.curvature.read(
                    self.factor.members[position], &self.spare[0]
                )
            self.factor.append(j, &self.work[0], self.full_diagonal(j))
            self.interrupt.check()
        return 0

    cdef int step_by_factor(self) except -1 nogil:
        """Head for the minimum. Where a coefficient reaches zero, drop it and aim again."""
        cdef Py_ssize_t i, j, blocking
        cdef double length, moved
        cdef Py_ssize_t* members = &self.factor.members[0]
        cdef double* gradient = &self.negative_gradient[0]
        self.measure_gradient(members, self.factor.count)
        while self.factor.count > 0:
            for i in range(self.factor.count):
                self.step[i] = gradient[i]
            self.factor.solve(&self.step[0])
            length, blocking = 1, -1
            for i in range(self.factor.count):
                j = members[i]
                if self.crosses_zero(j, length * self.step[i]):
                    length, blocking = -self.coef[j] / self.step[i] if self.coef[j] else 0, i
            for i in range(self.factor.count):
                j, moved = members[i], length * self.step[i]
                self.coef[j] = 0 if self.crosses_zero(j, moved) else self.coef[j] + moved
            if blocking < 0:
                break
            self.coef[members[blocking]] = 0
            self.factor.remove(blocking)
            for i in range(self.factor.count):
                gradient[i] = (1 - length) * gradient[i + (i >= blocking)]
            self.interrupt.check()
        return 0

    cdef inline bint crosses_zero(self, Py_ssize_t j, double move) noexcept nogil:
        cdef double w = self.coef[j]
        return (w == 0 or (w + move > 0) != (w > 0)) and self.has_kink(j)

    cdef int step_by_conjugate_gradients(self) except -1 nogil:
        """Approach the minimum, then halve the step until it descends with sign changes clipped."""
        cdef Py_ssize_t i, j, k = self.n_moving
        self.measure_gradient(&self.moving[0], k)
        for i in range(k):
            self.residual[i] = self.negative_gradient[i]
        self.factor_credit += self.sweep_cost * self.conjugate_gradients(
            k, &self.step[0], &self.residual[0], &self.work[0], CG_REDUCTION, self.max_cg_steps,
            self.interrupt,
        )
        cdef double move, length = search_line(judge_clipped_step, <void*>self)
        for i in range(k if length else 0):
            j, move = self.moving[i], length * self.step[i]
            self.coef[j] = 0 if self.crosses_zero(j, move) else self.coef[j] + move
        return 0

    cdef void precondition(self, const double* residual, double* scaled) noexcept nogil:
        cdef Py_ssize_t i
        for i in range(self.n_moving):
            scaled[i] = residual[i] / self.full_diagonal(self.moving[i])

    cdef void multiply(self, const double* vector, double* product) noexcept nogil:
        """By the Hessian of the whole objective on the moving coordinates."""
        cdef Py_ssize_t i, j
        self.spare[:] = 0
        for i in range(self.n_moving):
            self.curvature.push(self.moving[i], vector[i], &self.spare[0])
        for i in range(self.n_moving):
            j = self.moving[i]
            product[i] = self.l2 * self.l2_weights[j] * vector[i]
            product[i] += self.curvature.read(j, &self.spare[0])

    cdef double clipped_change(self, double length) noexcept nogil:
        """The objective's change along `step`, with each sign change clipped at zero.

        Since H step = negative_gradient − residual, this needs only the columns that are clipped.
        """
        cdef Py_ssize_t i, j, k = self.n_moving
        cdef double* clipping = &self.work[0]
        cdef double change = (length / 2 - 1) * length * dot(
            &self.negative_gradient[0], &self.step[0], k
        )
        self.spare[:] = 0
        for i in range(k):
            j, clipping[i] = self.moving[i], 0
            if self.crosses_zero(j, length * self.step[i]):
                clipping[i] = -self.coef[j] - length * self.step[i]
                self.curvature.push(j, clipping[i], &self.spare[0])
        for i in range(k):
            if clipping[i] != 0:
                j = self.moving[i]
                change += clipping[i] * (
                    (self.curvature.read(j, &self.spare[0])
                     + self.l2 * self.l2_weights[j] * clipping[i]) / 2
                    + (length - 1) * self.negative_gradient[i] - length * self.residual[i]
                )
        return change


cdef double judge_clipped_step(void* solver, double length) noexcept nogil:
    return length if (<Descent>solver).clipped_change(length) <= 0 else 0


def descend_from(origin, Curvature curvature, linear, l1, l2, **options):
    """The d that `Descent` finds under the penalties `l1` and `l2`: a proximal Newton step."""
    solver = Descent(curvature, linear, l1, l2, origin=origin, **options)
    best, state = origin[None].copy(), np.empty((1, curvature.state_size))
    solver.solve(
        np.arange(len(origin)), np.arange(1), np.ones((1, 2)), best, np.zeros(1, REPORT), 1, state
    )
    return best[0] - origin


def sweep_groups(
    Curvature curvature, const Py_ssize_t[::1] moving, const double[:, ::1] linear,
    const double[::1] l1, const double[::1] l2, double[:, ::1] coef, double[:, ::1] states,
):
    """One sweep for several targets, whose slopes for feature j cost l1[j] times their norm.

    `linear`, `coef` and `states` have a row for each target.
    """
    cdef const double[::1] diagonal = curvature.diagonal
    cdef double[::1] partial = np.empty(coef.shape[0])
    cdef Py_ssize_t i, j, t
    cdef double length, share
    with nogil:
        for i in range(moving.shape[0]):
            j = moving[i]
            for t in range(coef.shape[0]):
                partial[t] = linear[t, j] - curvature.read(j, &states[t, 0])
                partial[t] += diagonal[j] * coef[t, j]
            length = sqrt(dot(&partial[0], &partial[0], coef.shape[0]))
            share = (1 - l1[j] / length) / (diagonal[j] + l2[j]) if length > l1[j] else 0
            for t in range(coef.shape[0]):
                if share * partial[t] != coef[t, j]:
                    curvature.push(j, share * partial[t] - coef[t, j], &states[t, 0])
                    coef[t, j] = share * partial[t]
