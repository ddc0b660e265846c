"""Score fitted candidates, with as few predictions as their scorers allow."""

import inspect
import numbers
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from sklearn import get_config
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.dummy import DummyClassifier
from sklearn.metrics import check_scoring, get_scorer
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping, process_routing

from skcours._core.cv.scoring import own_score, responding, weighted_score
from skcours._core.cv.table import FitFailure
from skcours._core.runtime.threads import raise_if_cancelled
from skcours._core.runtime.warning import warn
from skcours._core.typing import Data
from skcours.model_selection._search.chain import Step, assemble
from skcours.model_selection._search.plan import Node, is_ours
from skcours.model_selection._search.rows import Rows, scratch_copy


@dataclass(frozen=True)
class Metric:
    """A scorer, and what it must be shown."""

    scorer: Callable
    #: "score": the last step's own method. "response": a function of its predictions, as made by
    #: `make_scorer`. "pipeline": any other callable, which gets the whole model and the raw rows.
    reads: Literal["score", "response", "pipeline"]
    #: Its keywords, and the name under which the search was given each.
    keywords: dict[str, str]
    label: str


def scorers_of(estimator: Any, scoring: Any) -> Any:
    """A search's `scorer_`: one scorer, or several by name."""
    together = check_scoring(estimator, scoring)  # refuses what is malformed
    if not isinstance(scoring, list | tuple | set | dict):
        return together
    named = scoring if isinstance(scoring, dict) else {name: name for name in scoring}
    return {name: check_scoring(estimator, each) for name, each in named.items()}


def metrics_of(estimator: Any, scoring: Any, names: Sequence[str]) -> dict[str | None, Metric]:
    """The metrics by name, None being that of a single one. `names` are those of the metadata."""
    scorers = scorers_of(estimator, scoring)
    is_several = isinstance(scorers, dict)
    default, made = type(check_scoring(DummyClassifier())), type(get_scorer("accuracy"))
    metrics = {}
    for name, scorer in scorers.items() if is_several else [(None, scorers)]:
        reads: Any = {default: "score", made: "response"}.get(type(scorer), "pipeline")
        keywords, label = {each: each for each in names}, f"{name}={scorer}" if name else scorer
        if not get_config()["enable_metadata_routing"]:
            called = estimator.score if reads == "score" else scorer
            if keywords and "sample_weight" not in inspect.signature(called).parameters:
                warn(f"The scoring {label} does not support sample_weight, so it is unweighted.")
                keywords = {}
        elif is_several:
            keywords = _requested(scorer, keywords)
        metrics[name] = Metric(scorer, reads, keywords, str(label))
    return metrics


def _requested(scorer: Callable, offered: dict[str, str]) -> dict[str, str]:
    mapping = MethodMapping().add(caller="score", callee="score")
    router = MetadataRouter(owner="scoring").add(scorer=scorer, method_mapping=mapping)
    taken = {name: name for name in router.consumes("score", offered)}
    return dict(process_routing(router, "score", **taken)["scorer"]["score"]) if taken else {}


@dataclass(frozen=True)
class Judge:
    """The metrics of a search, and what a failure scores."""

    metrics: dict[str | None, Metric]
    error_score: Any

    @property
    def takes_transformed_rows(self) -> bool:
        return any(metric.reads != "pipeline" for metric in self.metrics.values())

    @property
    def takes_pipelines(self) -> bool:
        return any(metric.reads == "pipeline" for metric in self.metrics.values())

    def failure(self, error: Exception) -> FitFailure:
        """Call this on any error. It raises again unless the search is to go on."""
        raise_if_cancelled()
        if isinstance(self.error_score, str):
            raise error
        return FitFailure(error)

    def scores(
        self, nodes: Sequence[Node], models: Sequence[Any], rows: Rows, side: str
    ) -> Iterator[tuple[Any, list[FitFailure]]]:
        """For each fitted last step, its score or dict of them, and the scorers' failures."""
        X = rows.queries.get(side)
        stand_ins = responding(models, X, (lambda X: X) if is_ours(models[0]) else scratch_copy)
        for node, model, stand_in in zip(nodes, models, stand_ins, strict=True):
            found, failures = {}, []
            for name, metric in self.metrics.items():
                if metric.reads != "pipeline" and isinstance(X, FitFailure):
                    found[name] = self.error_score
                    failures.append(X)
                    continue
                try:
                    score = _score(metric, node, model, stand_in, rows, side)
                except Exception as error:
                    score = self.error_score
                    failures.append(self.failure(error))
                found[name] = _checked(score, name or metric.scorer)
            yield found.get(None, found), failures


def _score(metric: Metric, node: Node, model: Any, stand_in: Any, rows: Rows, side: str) -> Any:
    raw, y, metadata = rows.scored[side]
    X, given = rows.queries.get(side), given_to(metric.keywords, metadata)
    if metric.reads == "response":
        if get_config()["enable_metadata_routing"]:
            return metric.scorer(stand_in, X, scratch_copy(y), **given)
        return weighted_score(metric.scorer, stand_in, X, y, given, metric.label)
    target = () if y is None else (y,)
    if metric.reads == "pipeline":
        pipeline = assemble(node.skeleton, iter([*rows.fitted, model]))
        return metric.scorer(pipeline, *map(scratch_copy, (raw, *target)), **given)
    given = keywords_of(node.step, "score", metadata)
    if getattr(model.score, "__func__", None) in {ClassifierMixin.score, RegressorMixin.score}:
        return own_score(stand_in, X, y, **given)
    return model.score(*map(scratch_copy, (X, y) if node.step.name else (X, *target)), **given)


def given_to(keywords: dict[str, str], metadata: dict[str, Any]) -> dict[str, Any]:
    return {keyword: scratch_copy(metadata[name]) for keyword, name in keywords.items()}


def keywords_of(step: Step, method: str, metadata: dict[str, Any]) -> dict[str, Any]:
    """What one method of a step is given, beside X and y."""
    return given_to(step.keywords.get(method, {}), metadata)


def _checked(score: Data, scorer: Any) -> Any:
    """A number, or a dict of them."""
    if isinstance(score, dict):
        return {name: _checked(each, name) for name, each in score.items()}
    number = score.item() if getattr(score, "size", 0) == 1 else score
    if not isinstance(number, numbers.Number):
        raise ValueError(f"scoring must return a number; {scorer} gave {score!r}.")
    return number
