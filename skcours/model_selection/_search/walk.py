"""Fit a branch of the tree on one fold, depth first, so as to hold one line of steps at a time."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from copy import copy, deepcopy
from dataclasses import dataclass, replace
from time import perf_counter
from typing import Any, NamedTuple

from scipy import sparse
from sklearn import get_config

from skcours._core.cv.driver import Outcome
from skcours._core.cv.table import FitFailure
from skcours._core.estimator.parameters import InvalidParameterError, check_parameters
from skcours._core.runtime.machine import L3_BYTES
from skcours._core.runtime.progress import SILENT, Progress
from skcours._core.runtime.threads import raise_if_cancelled
from skcours._core.typing import Data
from skcours.model_selection._search.chain import Step
from skcours.model_selection._search.plan import Branch, Node, is_ours, is_scalar, path_of
from skcours.model_selection._search.profile import fit_line
from skcours.model_selection._search.rows import Cost, Rows, Split, n_entries, scratch_copy
from skcours.model_selection._search.scoring import Judge, keywords_of

# Models of a path wait for one another, to predict together. This bounds their predictions' memory.
_MAX_BATCH = 32


class Detail(NamedTuple):
    """What an outcome of a search carries beside its scores."""

    costs: tuple[Cost, ...]
    scoring_failures: Sequence[FitFailure] = ()


class _Batch(NamedTuple):
    """Nodes that were fitted together, or one that was fitted alone."""

    nodes: list[Node]
    models: list[Any]
    #: How much of one fit or path each candidate has used.
    n_fits: float
    #: What a transformer that was fitted alone made of its rows, or how the fit failed.
    result: Data | FitFailure = None


@dataclass(frozen=True)
class Walk:
    """How to fit and score. It pickles, unless it shows progress."""

    judge: Judge
    train_scores: bool
    progress: Progress | None = None
    #: The parameters of every candidate, if each is to print a line with its scores.
    listed: Sequence[dict[str, Any]] = ()

    def follow(
        self, branch: Branch, fold: Split | Rows, candidates: Sequence[int]
    ) -> list[Outcome]:
        """The outcomes of a branch's candidates, as the cross-validation driver asks for them."""
        outcomes = {}
        for node, outcome in self._leaves(branch, self._rows(branch, fold)):
            outcomes.update(dict.fromkeys(node.candidates, outcome))
            progress = self.progress or SILENT
            for candidate in node.candidates if self.listed else ():
                progress.say(fit_line(fold.label, self.listed[candidate], outcome))
            progress.advance(len(node.candidates))
        return [outcomes[candidate] for candidate in candidates]

    def past(self, branch: Branch, fold: Split | Rows) -> Rows:
        """The fold after a branch that is one transformer, for several jobs to go on from."""
        ((_, rows),) = self._transformed(branch, self._rows(branch, fold))
        return replace(rows, is_shared=True)

    def _rows(self, branch: Branch, fold: Split | Rows) -> Rows:
        if isinstance(fold, Rows):
            return fold
        return fold.rows(
            pairwise=branch.is_pairwise,
            train_scores=self.train_scores,
            transformed=self.judge.takes_transformed_rows,
        )

    def _leaves(self, branch: Branch, rows: Rows) -> Iterator[tuple[Node, Outcome]]:
        if branch.step.is_last:
            yield from self._scored(branch, rows)
            return
        for node, after in self._transformed(branch, rows):
            for child in node.branches:
                is_shared = after.is_shared or child is not node.branches[-1]
                yield from self._leaves(child, replace(after, is_shared=is_shared))
            del after  # before the next is made

    def _transformed(self, branch: Branch, rows: Rows) -> Iterator[tuple[Node, Rows]]:
        """Each node of a transformer, with the rows that it passes on."""
        for batch, cost in self._batches(branch, rows):
            if isinstance(batch.result, FitFailure):
                yield batch.nodes[0], replace(rows, costs=(*rows.costs, cost), error=batch.result)
                continue
            models, ours = batch.models, is_ours(batch.models[0])
            results = iter([batch.result])
            if batch.result is None:
                results = self._transforms(models, rows.training.X)
            queries = {side: self._transforms(models, X) for side, X in rows.queries.items()}
            for node, model in zip(batch.nodes, models, strict=True):
                start, X, middle = perf_counter(), next(results), perf_counter()
                answered = {side: next(each) for side, each in queries.items()}
                share = cost._replace(
                    fit_time=cost.fit_time + (middle - start) / len(node.candidates),
                    score_time=(perf_counter() - middle) / len(node.candidates),
                )
                yield (
                    node,
                    replace(
                        rows,
                        training=rows.training._replace(X=X),
                        queries=answered,
                        is_shared=ours,  # the outputs of a path may be views of one array
                        fitted=(*rows.fitted, model),
                        costs=(*rows.costs, share),
                        error=X if isinstance(X, FitFailure) else None,
                    ),
                )

    def _transforms(self, models: list[Any], X: Data) -> Iterator[Data | FitFailure]:
        """What each model makes of X."""
        n_done = 0
        if len(models) > 1 and not isinstance(X, FitFailure) and _gives_arrays(models[0]):
            # If this fails, which model is at fault shows when each is asked alone.
            with suppress(Exception):
                for result in type(models[0])._respond_together(models, "transform", X):
                    n_done += 1
                    yield result
        for model in models[n_done:]:
            result = X
            if not isinstance(X, FitFailure):
                try:
                    result = model.transform(X if is_ours(model) else scratch_copy(X))
                except Exception as error:
                    result = self.judge.failure(error)
            yield result

    def _scored(self, branch: Branch, rows: Rows) -> Iterator[tuple[Node, Outcome]]:
        """Each node of a last step, with its outcome."""
        for batch, cost in self._batches(branch, rows):
            if isinstance(batch.result, FitFailure):
                yield batch.nodes[0], _outcome((*rows.costs, cost), error=batch.result)
                continue
            start = perf_counter()
            tested = list(self.judge.scores(batch.nodes, batch.models, rows, "test"))
            cost = cost._replace(score_time=(perf_counter() - start) / _n_candidates(batch.nodes))
            trained: Any = [(None, [])] * len(tested)
            if self.train_scores:
                trained = self.judge.scores(batch.nodes, batch.models, rows, "train")
            for node, test, train in zip(batch.nodes, tested, trained, strict=True):
                yield node, _outcome((*rows.costs, cost), test[0], train[0], test[1] + train[1])

    def _batches(self, branch: Branch, rows: Rows) -> Iterator[tuple[_Batch, Cost]]:
        """The fitted models of a branch, and what each of their candidates has cost."""
        step, paths = branch.step, [path_of(node.step) for node in branch.nodes]
        swept = tuple(n for n in paths[0] if any(each[n] is not paths[0][n] for each in paths))
        start = perf_counter()
        for batch in self._fit(branch, rows):
            seconds = (perf_counter() - start) / _n_candidates(batch.nodes)
            yield (
                batch,
                Cost(step.name, type(step.template).__name__, swept, batch.n_fits, seconds, 0),
            )
            # A path keeps its list of models. A scorer that saw the pipeline may have kept that.
            if len(branch.nodes) > 1 and not self.judge.takes_pipelines:
                for model in batch.models:
                    vars(model).clear()
            start = perf_counter()

    def _fit(self, branch: Branch, rows: Rows) -> Iterator[_Batch]:
        """Along the path where that succeeds. A node that is left over is fitted alone."""
        left = {id(node): node for node in branch.nodes}
        if len(left) > 1 and rows.error is None:
            for batch in _along_path(branch, rows):
                for node in batch.nodes:
                    del left[id(node)]
                yield batch
        for node in left.values():
            raise_if_cancelled()
            if rows.error is not None:
                yield _Batch([node], [], 0, rows.error)
                continue
            model = _make(node.step, rows.seed)
            try:
                result = _fit_alone(model, node.step, rows)
            except Exception as error:
                result = self.judge.failure(error)
            yield _Batch([node], [model], 1 / len(node.candidates), result)


def _along_path(branch: Branch, rows: Rows) -> Iterator[_Batch]:
    """The nodes that one path can fit, a few at a time. It ends early if the path fails."""
    prototype, models, node_of = _make(branch.step, rows.seed), [], {}
    mutable = {name: each for name, each in vars(prototype).items() if not is_scalar(each)}
    for node in branch.nodes:
        model = copy(prototype)
        vars(model).update(deepcopy(mutable), **path_of(node.step))
        with suppress(InvalidParameterError):
            check_parameters(model)
            models.append(model)
            node_of[id(model)] = node
    X, y, metadata = rows.training
    keywords = keywords_of(branch.step, "fit" if branch.step.is_last else "fit_transform", metadata)
    n_fits = 1 / max(_n_candidates(node_of.values()), 1)
    room = max(8 * n_entries(X), L3_BYTES // 2)
    waiting: list[Any] = []
    sizes: dict[int, int] = {}
    with suppress(Exception):
        for model in prototype._fit_path(models, X, y, **keywords):
            waiting.append(model)
            sizes |= _array_sizes(model)
            if len(waiting) == _MAX_BATCH or sum(sizes.values()) > room:
                yield _Batch([node_of[id(each)] for each in waiting], waiting, n_fits)
                waiting, sizes = [], {}
    if waiting:
        yield _Batch([node_of[id(each)] for each in waiting], waiting, n_fits)


def _array_sizes(model: Any) -> dict[int, int]:
    """The bytes of a model's arrays, by their identity, since those of a path may be shared."""
    values = [value for value in vars(model).values() if not is_scalar(value)]
    values += model._trees() if hasattr(model, "_trees") else []
    arrays = (value.data if sparse.issparse(value) else value for value in values)
    return {id(array): array.nbytes for array in arrays if hasattr(array, "nbytes")}


def _make(step: Step, seed: int | None) -> Any:
    """Threads would draw from NumPy's global generator in no fixed order, so they get seeds."""
    model = step.make()
    if seed is not None:
        unseeded = [
            name
            for name, value in model.get_params().items()
            if name.rpartition("__")[2] == "random_state" and value is None
        ]
        model.set_params(**dict.fromkeys(unseeded, seed))
    return model


def _fit_alone(model: Any, step: Step, rows: Rows) -> Data:
    """Call the step as its pipeline would. A transformer's output is returned."""
    X, y, metadata = rows.training
    if not is_ours(model):
        X, y = scratch_copy(X) if rows.is_shared else X, scratch_copy(y)
    if step.is_last:
        target = () if y is None and not step.name else (y,)
        model.fit(X, *target, **keywords_of(step, "fit", metadata))
        return None
    if hasattr(model, "fit_transform"):
        return model.fit_transform(X, y, **keywords_of(step, "fit_transform", metadata))
    model.fit(X, y, **keywords_of(step, "fit", metadata))
    return model.transform(X, **keywords_of(step, "transform", metadata))


def _gives_arrays(model: Any) -> bool:
    """Whether `transform` is left as it is by `set_output`."""
    chosen = getattr(model, "_sklearn_output_config", {}).get("transform")
    return (chosen or get_config()["transform_output"]) == "default"


def _n_candidates(nodes: Any) -> int:
    return sum(len(node.candidates) for node in nodes)


def _outcome(
    costs: tuple[Cost, ...],
    score: Any = None,
    train_score: Any = None,
    failures: Sequence[FitFailure] = (),
    error: FitFailure | None = None,
) -> Outcome:
    score_time, fit_time = (
        sum(getattr(c, name) for c in costs) for name in ("score_time", "fit_time")
    )
    return Outcome(score, Detail(costs, failures), train_score, score_time, fit_time, error)
