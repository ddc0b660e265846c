"""A training set as binary problems, one for each pair of classes; and their fitted machines.

Pairs come in the order (0, 1), (0, 2), ..., (1, 2), ... Signs are scikit-learn's: with two classes,
positive for the second; with more, positive for the first of each pair. A table of dual
coefficients has a column for each of a row's other classes, in order.
"""

from collections.abc import Sequence
from itertools import chain, combinations, pairwise
from math import nan
from typing import NamedTuple

import numpy as np

from skcours._core.runtime.memory import check_memory
from skcours._core.typing import Array
from skcours.svm._smo.solver import Failure

# What the Python objects of one problem and its machine take, and the arrays for each of its rows.
_BYTES_PER_PROBLEM, _BYTES_PER_ROW = 1300, 56


class Problem(NamedTuple):
    """The rows of X that one machine is fitted on, their targets or signs, and their weights."""

    rows: Array
    y: Array
    weights: Array
    pair: tuple[int, int] = (0, 1)
    #: Dual coefficients to start from, and the C at which they were found, if they scale with it.
    start: Array | None = None
    start_C: float = nan

    @property
    def has_both_classes(self) -> bool:
        """For a pair, whose classes come one after the other."""
        return len(self.y) > 0 and self.y[0] != self.y[-1]


class Machine(NamedTuple):
    """f(x) = Σ dual_coef[i] k(xᵢ, x) + intercept over the rows of a problem."""

    dual_coef: Array
    intercept: float
    #: Each |dual_coef[i]| is at most C times the row's weight.
    C: float = 0.0
    #: For a linear kernel, the weights of the used columns. They define f, to all its digits.
    coef: Array | None = None
    #: The half-width of a regressor's tube.
    epsilon: float = 0.0
    squared_norm: float = 0.0
    violation: float = 0.0
    gap: float = 0.0
    objective: float = 0.0
    #: A bound on the rounding error of a typical row's score, if the machine needs one.
    score_error: float = 0.0
    n_iter: int = 0
    failure: Failure | None = None


def machine_bytes(n_machines: int, n_rows: int) -> float:
    """The memory of so many problems and their machines, with so many rows between them."""
    return _BYTES_PER_PROBLEM * n_machines + _BYTES_PER_ROW * n_rows


def single_problem(y: Array, weights: Array) -> tuple[list[Problem], Array]:
    """One problem on all the rows that have weight, and those rows."""
    used = np.flatnonzero(weights)
    return [Problem(used, y[used], weights[used])], used


def pair_problems(y: Array, weights: Array, n_classes: int) -> tuple[list[Problem], Array]:
    """A problem for each pair of the class codes y, and the rows that have weight, by class."""
    n_pairs = n_classes * (n_classes - 1) // 2
    check_memory(
        machine_bytes(n_pairs, (n_classes - 1) * len(y)),
        f"A machine for each of the {n_pairs:,} pairs of {n_classes:,} classes",
        "Use a regressor if y is a number, merge rare classes, or use a model that is linear in "
        "the classes, such as KNeighborsClassifier or LinearSVC.",
    )
    used = np.flatnonzero(weights)
    used = used[np.argsort(y[used], kind="stable")]
    counts = np.bincount(y[used], minlength=n_classes)
    # The problems are pieces of one array, in which the two classes of each pair follow in turn.
    pairs = list(combinations(range(n_classes), 2))
    classes = list(chain.from_iterable(pairs))
    members, lengths = np.split(used, counts.cumsum()[:-1]), counts[classes]
    rows = np.concatenate([members[each] for each in classes])
    signs = np.repeat([-1.0, 1.0] if n_classes == 2 else [1.0, -1.0] * n_pairs, lengths)
    weights, ends = weights[rows], [0, *lengths.cumsum()[1::2].tolist()]
    problems = [
        Problem(rows[start:end], signs[start:end], weights[start:end], pair)
        for pair, (start, end) in zip(pairs, pairwise(ends), strict=True)
    ]
    return problems, used


def pair_numbers(n_classes: int) -> Array:
    """[c, m] is the number of the pair that sets class c against the m-th of the others."""
    pairs = np.zeros((n_classes, n_classes), np.intp)
    pairs[np.triu_indices(n_classes, 1)] = np.arange(n_classes * (n_classes - 1) // 2)
    return (pairs + pairs.T)[~np.eye(n_classes, dtype=bool)].reshape(n_classes, -1)


def warm_started(problems: Sequence[Problem], y: Array, table: Array, Cs: Array) -> list[Problem]:
    """The problems, starting from a table of dual coefficients that machines found at `Cs`."""
    started = []
    for problem, C in zip(problems, Cs, strict=True):
        i, j = problem.pair
        start = table[problem.rows, np.where(y[problem.rows] == i, j - 1, i)]
        started.append(problem._replace(start=start, start_C=C) if C > 0 else problem)
    return started


def gather_support(
    problems: Sequence[Problem], machines: Sequence[Machine], y: Array, n_classes: int
) -> tuple[Array, Array, Array]:
    """`support_`, `dual_coef_` and `n_support_`. Without classes, `n_classes` is 0."""
    values = np.concatenate([machine.dual_coef for machine in machines])
    kept = np.flatnonzero(values != 0)  # several times as quick as a mask that has no pattern
    rows, values = np.concatenate([problem.rows for problem in problems])[kept], values[kept]
    if n_classes == 0:
        return rows, values[None], np.array([len(rows)])
    pair_sums = np.array([sum(each.pair) for each in problems], np.int32)
    own = y.astype(np.int32)[rows]
    opponents = pair_sums.repeat([len(each.rows) for each in problems])[kept] - own

    support = np.flatnonzero(np.bincount(rows, minlength=len(y)))
    support = support[np.argsort(y[support], kind="stable")]
    column = np.empty(len(y), np.intp)
    column[support] = np.arange(len(support))
    dual_coef = np.zeros((n_classes - 1, len(support)))
    dual_coef[opponents - (opponents > own), column[rows]] = values
    return support, dual_coef, np.bincount(y[support], minlength=n_classes)
