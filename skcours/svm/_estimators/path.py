"""Fitted copies of a kernel SVM along C, ν or ε, from one kernel. Searches are built on this."""

import copy
from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from math import log
from typing import Any, NamedTuple

import numpy as np

from skcours._core.cv.path import PathMixin, copy_fit
from skcours._core.estimator.validation import check_queries
from skcours._core.kernels.kernel import uses_gamma
from skcours._core.typing import Array, Data
from skcours.svm._smo.driver import fit_machines
from skcours.svm._smo.expansion import joint_scores
from skcours.svm._smo.problems import warm_started

# How many solutions of other kernels are kept to start from.
_MAX_STARTS = 8
# The methods that are functions of the machines' scores alone.
_FROM_SCORES = {
    "predict": "_predictions",
    "decision_function": "_decisions",
    "predict_proba": "_probabilities",
}


class KernelPathMixin(PathMixin):
    """One kernel for each gamma, which serves every value of the other `_path_parameters`."""

    #: The parameters of the formulation. The first changes fastest along a path, and rises.
    _formulation_parameters: tuple[str, ...] = ()

    def __init_subclass__(cls, **keywords: Any) -> None:
        super().__init_subclass__(**keywords)
        cls._path_parameters = frozenset({"gamma", *cls._formulation_parameters})

    @classmethod
    def _fit_path(
        cls, models: Sequence[Any], X: Data, y: Data = None, sample_weight: Data = None
    ) -> Iterator[Any]:
        if models[0].max_iter >= 0:  # where a capped solver stops depends on where it starts
            yield from (model.fit(X, y, sample_weight) for model in models)
            return
        names, starts = cls._formulation_parameters[::-1], deque[_Start](maxlen=_MAX_STARTS)
        for group in _by_gamma(models):
            group.sort(key=lambda model: [getattr(model, name) for name in names])
            blank = copy.copy(group[0])
            training = blank._training_set(X, y, sample_weight)
            place = _place(blank, training.K.kernel.gamma)
            if starts:
                _, table, Cs = min(starts, key=lambda start: np.square(start.place - place).sum())
                problems = warm_started(training.problems, training.y, table, Cs)
                training = training._replace(problems=problems)
            formulations = [model._formulation() for model in group]
            (found,) = fit_machines(formulations, [training], blank._limits, training)
            for model, machines in zip(group, found, strict=True):
                copy_fit(blank, model)
                model._store(training, machines)
                if model is group[0]:
                    starts.append(_Start(place, model._dual_by_row(), model._costs))
                yield model
            del training, found  # before the next kernel is computed

    @classmethod
    def _respond_together(cls, models: Sequence[Any], method: str, X: Data) -> Iterator[Any]:
        finish, responses = _FROM_SCORES.get(method, ""), {}
        if hasattr(cls, finish) and not callable(models[0].kernel):
            checked = check_queries(models[0], X)
            for group in _by_gamma(models):
                scores = joint_scores([model._expansion() for model in group], checked)
                for model, own in zip(group, scores, strict=False):
                    responses[id(model)] = getattr(model, finish)(own)
        for model in models:
            yield responses[id(model)] if id(model) in responses else getattr(model, method)(X)


class _Start(NamedTuple):
    """A solution that another may start from."""

    place: Array
    table: Array
    Cs: Array


def _place(model: Any, gamma: float) -> Array:
    """Where a model lies among the others. Gamma moves a solution about twice as much as C does."""
    values = (getattr(model, name) for name in model._formulation_parameters)
    return np.array([log(min(max(each, 1e-12), 1e12)) for each in (gamma * gamma, *values)])


def _by_gamma(models: Sequence[Any]) -> list[list[Any]]:
    """The models that share a kernel: those with a named gamma, then by rising gamma."""
    groups = defaultdict(list)
    for model in models:
        gamma = model.gamma if uses_gamma(model.kernel) else ""
        groups[(0, gamma) if isinstance(gamma, str) else (1, gamma)].append(model)
    return [groups[key] for key in sorted(groups)]
