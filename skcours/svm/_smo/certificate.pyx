# skcours: compile once
"""The offsets, the KKT violation and the duality gap of a point of a `Programme`.

With r = target − f(x) − offset, the primal objective less the dual one is the sum over the
variables of the Fenchel gaps

    max over the box of (r b − ε|b|)  −  (r β − ε|β|),

plus ½‖f − Σ βᵢ k(xᵢ, ·)‖² if f is held apart from β. Both measures are taken at the worst end of
each score's rounding error, so that rounding can make a fit fail, but never succeed. Those errors
grow as the root of the number of terms, as in Higham and Mary, "A new approach to probabilistic
rounding error analysis" (2019).
"""

from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY, NAN, fabs, isfinite, isnan

from skcours.svm._smo.active_set cimport fall_loss, midpoint, rise_gain
from skcours.svm._smo.programme_view cimport view_of
from skcours.svm._smo.variable cimport Variable, is_free

from typing import NamedTuple

# A score whose error is above `tol`, and this many times the least, only bounds the offset.
cdef double OUTLYING_ERROR = 100
# A shift of all scores changes the gap, but no violation. Above this it counts as one all the same.
cdef double SLIGHT_SHIFT = 1e-4


class Certificate(NamedTuple):
    #: The multiplier of each group's constraint.
    offsets: tuple[float, float]
    #: The most that the dual improves for each unit moved between two variables of a group.
    violation: float
    gap: float
    #: The dual objective, with the sign that makes it a lower bound on the primal.
    objective: float
    #: ‖f‖².
    squared_norm: float


cdef inline double fenchel_gap(const Variable* v, double r, double epsilon) noexcept nogil:
    return max(
        (r - epsilon) * (v.upper - v.beta) - 2 * epsilon * min(v.beta, 0.0),
        (r + epsilon) * (v.lower - v.beta) + 2 * epsilon * max(v.beta, 0.0),
        epsilon * fabs(v.beta) - r * v.beta,
    )


def typical_size(const double[:] values):
    """The median size of a sample of the values, which outliers do not move; if 0, the largest."""
    if values.shape[0] == 0:
        return 0.0
    return median_size(&values[0], values.shape[0], values.strides[0] // <Py_ssize_t>sizeof(double))


cdef double median_size(const double* values, Py_ssize_t n, Py_ssize_t step) noexcept nogil:
    cdef double[32] sample
    cdef Py_ssize_t i = 0, place, count = 0
    cdef double size = 0
    while i < n:
        place, count = count, count + 1
        while place > 0 and sample[place - 1] > fabs(values[i * step]):
            sample[place] = sample[place - 1]
            place -= 1
        sample[place] = fabs(values[i * step])
        i += 1 + n // 32
    if count and sample[count // 2]:
        return sample[count // 2]
    for i in range(n):
        size = max(size, fabs(values[i * step]))
    return size


def certify(programme, iterate, double common_error, double tol, double unit):
    """The `Certificate` of an `Iterate` whose intercept may be off by `common_error`.

    `tol` is the violation that is wanted, and `unit` the size of the scores that matters.
    """
    cdef ProgrammeView view = view_of(programme)
    cdef const double[::1] beta = iterate.beta, scores = iterate.scores, errors = iterate.errors
    cdef Point point = Point(<double*>&beta[0], <double*>&scores[0], <double*>&errors[0])
    cdef double squared_norm = NAN if iterate.coef is None else iterate.coef @ iterate.coef
    cdef Verdict found = judge(
        &view, point, tol, unit, common_error, squared_norm, iterate.mismatch
    )
    offsets = found.offsets[0], found.offsets[1]
    return Certificate(offsets, found.violation, found.gap, found.objective, found.squared_norm)


cdef Verdict judge(
    const ProgrammeView* programme, Point point, double tol, double unit=1, double common_error=0,
    double squared_norm=NAN, double mismatch=0,
) noexcept nogil:
    """As `certify`. Unless it is given, ‖f‖² is βᵀKβ."""
    cdef const double* target = programme.target
    cdef const double* lower = programme.lower
    cdef const double* upper = programme.upper
    cdef const unsigned char* groups = programme.groups
    cdef const double* beta = point.beta
    cdef const double* scores = point.scores
    cdef const double* errors = point.errors
    cdef double epsilon = programme.epsilon
    cdef int group, n_constraints = programme.n_constraints
    cdef Py_ssize_t i, n = programme.n
    cdef Variable v

    cdef double least_error = INFINITY, largest = 0, l1_norm = 0, linear = 0, quadratic = 0
    for i in range(n):
        least_error, largest = min(least_error, errors[i]), max(largest, fabs(beta[i]))
        l1_norm += fabs(beta[i])
        linear += beta[i] * target[i]
        quadratic += beta[i] * scores[i]
    if isnan(squared_norm):
        squared_norm = quadratic

    # The extremes with each score at the worse end of its error; and the plain ones, with the
    # reliable scores as they are and the others at their better end.
    cdef double[2] top = [-INFINITY, -INFINITY], bottom = [INFINITY, INFINITY]
    cdef double[2] plain_top = [-INFINITY, -INFINITY], plain_bottom = [INFINITY, INFINITY]
    cdef double[2] free_sum = [0, 0], n_free = [0, 0], offsets = [0, 0]
    cdef double gain, loss, error, violation = 0, gap = mismatch
    for i in range(n):
        group = 0 if groups == NULL else groups[i]
        v = Variable(beta[i], lower[i], upper[i], target[i] - scores[i], 0, group)
        gain, loss = rise_gain(&v, epsilon), fall_loss(&v, epsilon)
        error = errors[i] + common_error + 2 * DBL_EPSILON * (fabs(target[i]) + fabs(scores[i]))
        top[group], bottom[group] = max(top[group], gain + error), min(bottom[group], loss - error)
        if errors[i] > max(tol, OUTLYING_ERROR * least_error):
            gain, loss = gain - error, loss + error
        elif is_free(&v, epsilon):
            free_sum[group] += gain
            n_free[group] += 1
        plain_top[group] = max(plain_top[group], gain)
        plain_bottom[group] = min(plain_bottom[group], loss)

    if n_constraints == 0:
        violation = max(top[0], 0.0) - min(bottom[0], 0.0)
    cdef double cancelled = 2 * common_error if common_error <= SLIGHT_SHIFT * unit else 0
    for group in range(n_constraints):
        violation = max(violation, top[group] - bottom[group] - cancelled)
        offsets[group] = midpoint(plain_top[group], plain_bottom[group])
        if n_free[group]:
            offsets[group] = free_sum[group] / n_free[group]
    if programme.has_nu_property:
        offsets[0], offsets[1] = max(offsets[0], top[0]), min(offsets[1], bottom[1])
    if mismatch > 0:  # a violation of this size would allow as large a gap
        violation = max(violation, mismatch / l1_norm if l1_norm else INFINITY)

    for i in range(n):
        # An endless side of the box ends at the largest |β|.
        v.beta, v.residual = beta[i], target[i] - scores[i]
        v.lower = lower[i] if isfinite(lower[i]) else -largest
        v.upper = upper[i] if isfinite(upper[i]) else largest
        v.residual -= offsets[0 if groups == NULL else groups[i]]
        error = errors[i] + common_error + 2 * DBL_EPSILON * (fabs(target[i]) + fabs(scores[i]))
        gap += max(
            fenchel_gap(&v, v.residual + error, epsilon),
            fenchel_gap(&v, v.residual - error, epsilon),
        )
    cdef double objective = linear - epsilon * l1_norm - squared_norm / 2
    return Verdict(offsets, violation, gap, objective, squared_norm)
