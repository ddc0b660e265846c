"""Fit and score one fold along all values of C, sharing the work between them."""

import copy
import inspect
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import is_classifier
from sklearn.exceptions import FitFailedWarning

from skcours._core.folds import Fold
from skcours._core.kernel_operator import kernel_operator
from skcours._core.typing import Array, Data, Matrix
from skcours.svm._base import BaseSVM, Training
from skcours.svm._training_kernel import TrainingKernel

# The models of a fold score its rows together unless that would hold more values than this.
_MAX_JOINT_SCORES = 2**24


class Cell(NamedTuple):
    """One setting on one fold. Scores are by the name of their metric; None if the fit failed."""

    fit_time: float
    score_time: float
    test: dict[str, float] | None
    train: dict[str, float] | None


class Rows(NamedTuple):
    """Some rows of the data, as `fit` and a scorer take them."""

    X: Matrix
    y: Array
    weights: Array | None

    def take(self, rows: Array, columns: Array | None) -> "Rows":
        X = self.X[rows] if columns is None else self.X[np.ix_(rows, columns)]
        return Rows(X, self.y[rows], None if self.weights is None else self.weights[rows])


class Scoring(NamedTuple):
    """How to judge a model. `scorers` are by name."""

    scorers: dict[str, Callable]
    on_training_rows: bool
    raises: bool


def fit_along(
    template: Any, rows: Rows, Cs: Sequence[float], shared: TrainingKernel | None
) -> list[BaseSVM]:
    """A fitted copy of an `SVC` or `SVR` for each of the rising `Cs`."""
    template = copy.copy(template)
    training: Training = template._check_training(*rows)
    tasks, used = template._tasks(training, None)
    kernel = shared or template._training_kernel(training, used)
    paths = template._run(
        kernel, tasks, lambda reader, task: list(template._solve_along(reader, task, Cs))
    )
    models = []
    for C, machines in zip(Cs, zip(*paths, strict=True), strict=True):
        model = copy.copy(template)
        model.C = C
        model._store(training, kernel, tasks, list(machines))
        model._after_fit(training, kernel, tasks)
        models.append(model)
    return models


def _score_jointly(models: list[Any], X_train: Matrix, X: Matrix) -> None:
    """Find every model's scores on X in one pass over the kernel, and let each recall them."""
    first = models[0]
    if first._kernel.name in {"linear", "precomputed"}:
        return
    if X.shape[0] * len(models) * len(first.intercept_) > _MAX_JOINT_SCORES:
        return
    table = np.hstack([model._dual_by_row() for model in models])
    by_model = [[model.support_[at] for at in model._support_blocks()] for model in models]
    blocks = [np.unique(np.concatenate(parts)) for parts in zip(*by_model, strict=True)]
    operator = kernel_operator(first._kernel, X, X_train)
    sums = np.array([operator.product(table[rows], None, rows) for rows in blocks])

    def recalling(model: Any, scores: Array) -> Callable[[Data], Iterator[Array]]:
        plain = copy.copy(model)
        return lambda queries: iter([scores]) if queries is X else plain._score_chunks(queries)

    for model, own in zip(models, np.split(sums, len(models), axis=2), strict=True):
        scores = model._combine(np.ascontiguousarray(own), model.intercept_)
        model._score_chunks = recalling(model, scores)


def own_score(model: Any, X: Matrix, y: Array, sample_weight: Array | None = None) -> float:
    """`model.score`, without its checks of y, which cost more than a small fit does."""
    predicted = model.predict(X)
    if is_classifier(model):
        return float(np.average(predicted == y, weights=sample_weight))
    with np.errstate(over="ignore", invalid="ignore"):
        y = y.astype(float, copy=False)
        spread = np.average((y - np.average(y, weights=sample_weight)) ** 2, weights=sample_weight)
        if not (0 < spread < np.inf and len(y) > 1):
            return model.score(X, y, sample_weight)
        return float(1 - np.average((y - predicted) ** 2, weights=sample_weight) / spread)


def takes_weights(scorer: Callable) -> bool:
    """Whether a scorer's signature admits `sample_weight`."""
    parameters = inspect.signature(scorer).parameters.values()
    return any(p.name == "sample_weight" or p.kind is p.VAR_KEYWORD for p in parameters)


def score(scorer: Callable, model: Any, rows: Rows) -> Any:
    """The scorer's verdict, with the rows' weights if there are any and it can use them."""
    if rows.weights is not None:
        try:
            if takes_weights(scorer):
                return scorer(model, rows.X, rows.y, sample_weight=rows.weights)
        except TypeError as error:
            if "sample_weight" not in str(error):
                raise
        warnings.warn(
            f"The scoring {scorer} does not support sample_weight, so its scores are unweighted.",
            stacklevel=2,
        )
    return scorer(model, rows.X, rows.y)


def _score_all(models: list[Any], train: Rows, rows: Rows, scoring: Scoring) -> list[dict]:
    _score_jointly(models, train.X, rows.X)
    verdicts = []
    for model in models:
        verdict: dict[str, float] = {}
        for name, scorer in scoring.scorers.items():
            value = score(scorer, model, rows)
            verdict |= value if isinstance(value, dict) else {name: value}
        verdicts.append(verdict)
    return verdicts


def run_fold(
    template: Any,
    data: Rows,
    fold: Fold,
    Cs: Sequence[float],
    scoring: Scoring,
    shared: TrainingKernel | None,
) -> list[Cell]:
    """A cell for each of the rising `Cs`. Times are the fold's, shared out evenly.

    `shared` is None, or the kernel of all of `data`.
    """
    columns = fold.train if template.kernel == "precomputed" else None
    train, test = data.take(fold.train, columns), data.take(fold.test, columns)
    start = time.perf_counter()
    try:
        models = fit_along(template, train, Cs, shared and shared.restricted(fold.train))
    except ValueError as error:
        if scoring.raises:
            raise
        if len(Cs) > 1:  # the fault may lie with one value, such as a hard margin
            return [run_fold(template, data, fold, [C], scoring, shared)[0] for C in Cs]
        warnings.warn(f"A fit failed, and scores error_score: {error}", FitFailedWarning, 2)
        return [Cell(time.perf_counter() - start, 0.0, None, None)]
    fitted = time.perf_counter()
    on_test = _score_all(models, train, test, scoring)
    times = (fitted - start) / len(Cs), (time.perf_counter() - fitted) / len(Cs)
    on_train: list[Any] = [None] * len(Cs)
    if scoring.on_training_rows:
        on_train = _score_all(models, train, train, scoring)
    return [Cell(*times, *verdicts) for verdicts in zip(on_test, on_train, strict=True)]
