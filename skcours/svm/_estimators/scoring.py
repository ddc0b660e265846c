"""The paths of a search over kernel SVMs, and the scores of their models on each fold."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from time import perf_counter
from typing import Any, NamedTuple

from sklearn.metrics import get_scorer

from skcours._core.cv.driver import JointPath, Outcome
from skcours._core.cv.folds import Fold
from skcours._core.cv.scoring import own_score, responding, weighted_score
from skcours.svm._estimators.base import BaseSVM
from skcours.svm._estimators.folds import Sample, Sharing, fit_folds, plan_sharing, with_setting
from skcours.svm._smo.driver import ROW_COST

# The nanoseconds for which one fit and its score hold the GIL.
_PYTHON_COST = 2.8e5


class Scoring(NamedTuple):
    """How to judge a model. `scorers` are by name."""

    scorers: dict[str, Callable]
    on_training_rows: bool


def search_cost(n_rows: int, n_fits: int) -> float:
    """The time that threads could share, less what they would spend waiting for the GIL."""
    return n_fits * max(ROW_COST * n_rows - _PYTHON_COST, 1.0)


def search_paths(
    estimator: BaseSVM,
    candidates: Sequence[dict[str, Any]],
    data: Sample,
    n_folds: int,
    scoring: Scoring,
) -> Iterator[JointPath]:
    """A path for each kernel among the candidates. C changes fastest along it, and rises."""
    names = estimator._formulation_parameters[::-1]
    by_kernel = defaultdict(list)
    for number in sorted(range(len(candidates)), key=lambda k: [candidates[k][n] for n in names]):
        fixed = tuple(item for item in candidates[number].items() if item[0] not in names)
        by_kernel[fixed].append(number)
    # Kernels differ in their values, not in their cost: a plan with no matrix suits them all.
    common = None
    # The later gammas are the larger, and take longest.
    for fixed, numbers in reversed(by_kernel.items()):
        fixed_estimator = with_setting(estimator, candidates[numbers[0]])
        is_numeric = not any(isinstance(value, str) for _, value in fixed)
        sharing = (is_numeric and common) or plan_sharing(
            fixed_estimator, data, len(numbers), n_folds
        )
        common = sharing if is_numeric and not sharing.stored else common
        follow = partial(_follow, fixed_estimator, candidates, data, scoring, sharing)
        yield JointPath(numbers, follow, sharing.n_folds, is_large=bool(sharing.stored))
        del follow, sharing  # frees a stored matrix before the next is computed


def _follow(
    estimator: BaseSVM,
    candidates: Sequence[dict[str, Any]],
    data: Sample,
    scoring: Scoring,
    sharing: Sharing,
    folds: Sequence[Fold],
    numbers: Sequence[int],
) -> Iterator[list[Outcome]]:
    paths = fit_folds(estimator, [candidates[number] for number in numbers], data, folds, sharing)
    for fold, models in zip(folds, paths, strict=True):
        start, columns = perf_counter(), fold.train if estimator.kernel == "precomputed" else None
        on_test = _verdicts(models, data.take(fold.test, columns), scoring.scorers)
        score_time = (perf_counter() - start) / len(models)
        on_train: list[Any] = [None] * len(models)
        if scoring.on_training_rows:
            on_train = _verdicts(models, data.take(fold.train, columns), scoring.scorers)
        yield [
            Outcome(test, train_score=own, score_time=score_time)
            for test, own in zip(on_test, on_train, strict=True)
        ]


def _verdicts(
    models: Sequence[BaseSVM], rows: Sample, scorers: dict[str, Callable]
) -> list[dict[str, float]]:
    """Each model's scores by metric. A scorer of the user's own gets the model itself."""
    verdicts: list[dict[str, float]] = [{} for _ in models]
    for model, stand_in, verdict in zip(models, responding(models, rows.X), verdicts, strict=True):
        for name, scorer in scorers.items():
            value = score_on(rows, scorer, stand_in if _only_predicts(scorer) else model)
            verdict |= value if isinstance(value, dict) else {name: value}
    return verdicts


def score_on(rows: Sample, scorer: Callable, model: Any) -> Any:
    """The scorer's verdict, with the weights if there are any and it can use them."""
    metadata = {} if rows.weights is None else {"sample_weight": rows.weights}
    return weighted_score(scorer, model, rows.X, rows.y, metadata)


def _only_predicts(scorer: Callable) -> bool:
    """Whether a scorer is known to ask a model for nothing but its answers on the rows given."""
    return scorer is own_score or type(scorer) is type(get_scorer("accuracy"))
