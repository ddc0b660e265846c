"""Call a scorer on held-out rows, with their metadata."""

import inspect
from collections.abc import Callable, Iterator, Sequence, Sized
from copy import copy
from functools import cache, partial, wraps
from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils import Tags, get_tags, indexable

from skcours._core.runtime.threads import raise_if_cancelled
from skcours._core.runtime.warning import warn
from skcours._core.typing import Array, Data

_RESPONSES = {"predict", "predict_proba", "predict_log_proba", "decision_function"}


def take(values: Data, kept: Array, axis: int = 0) -> Data:
    """Some rows, or some columns, by position or by mask, in the container that holds them."""
    kept = np.asarray(kept)
    kept = np.flatnonzero(kept) if kept.dtype == bool else kept.astype(np.intp, copy=False)
    if hasattr(values, "iloc"):
        return values.take(kept, axis=axis)
    if type(values).__module__.startswith("pyarrow"):
        return values.select(kept.tolist()) if axis else values.take(kept)
    if hasattr(values, "shape"):
        return values[:, kept] if axis else values[kept]
    return [values[position] for position in kept]


def metadata_of_rows(metadata: dict[str, Any], kept: Array, n_rows: int) -> dict[str, Any]:
    """The metadata of some rows. What does not have an entry for each row is passed whole."""
    return {
        name: take(indexable(value)[0], kept) if _length(value) == n_rows else value
        for name, value in metadata.items()
    }


def _length(value: Any) -> int | None:
    if hasattr(value, "shape"):
        return value.shape[0] if len(value.shape) else None
    return len(value) if isinstance(value, Sized) and not isinstance(value, str | dict) else None


class Responding:
    """Stands for a fitted model before a scorer, with predictions that are made only once."""

    def __init__(self, model: Any, respond: Callable[[str], Any]) -> None:
        self._model, self._respond = model, cache(respond)

    def __getattr__(self, name: str) -> Any:
        attribute = getattr(self._model, name)
        return wraps(attribute)(lambda X: self._respond(name)) if name in _RESPONSES else attribute

    def __sklearn_tags__(self) -> Tags:
        return get_tags(self._model)

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """So that a scorer's errors name the model."""
        return type(self._model)


def responding(
    models: Sequence[Any], X: Data, guard: Callable[[Data], Data] = lambda X: X
) -> Iterator[Responding]:
    """A stand-in for each model of one path, which answers for the rows X alone.

    A model that is asked by itself is given `guard(X)`.
    """

    @cache
    def together(method: str) -> list[Any] | None:
        if len(models) > 1:
            try:
                return list(type(models[0])._respond_together(models, method, X))
            except Exception:  # which model is at fault shows when each is asked alone
                raise_if_cancelled()
        return None

    def respond(place: int, method: str) -> Any:
        responses = together(method)
        return responses[place] if responses else getattr(models[place], method)(guard(X))

    return (Responding(model, partial(respond, place)) for place, model in enumerate(models))


def own_score(model: Any, X: Data, y: Data, sample_weight: Data = None) -> float:
    """Accuracy or R². A plain y is spared the checks, which cost more than a small fit does."""
    predicted, is_label = model.predict(X), isinstance(model, ClassifierMixin)
    truth = np.asarray(y) if hasattr(y, "dtype") else None
    if (
        truth is not None
        and type(predicted) is np.ndarray
        and truth.shape == predicted.shape == (max(len(truth), 2),)
        and truth.dtype.kind in ("biuU" if is_label else "iuf")
        and (sample_weight is None or isinstance(sample_weight, np.ndarray))
    ):
        if is_label and truth.dtype.kind == predicted.dtype.kind:
            return float(np.average(predicted == truth, weights=sample_weight))
        if not is_label:
            with np.errstate(over="ignore", invalid="ignore"):
                mean = np.average(truth.astype(float, copy=False), weights=sample_weight)
                weights = 1.0 if sample_weight is None else sample_weight
                spread = (weights * (truth - mean) ** 2).sum()
                error = (weights * np.subtract(truth, predicted, dtype=float) ** 2).sum()
            if 0 < spread < np.inf and error < np.inf:
                return float(1 - error / spread)
    return (accuracy_score if is_label else r2_score)(y, predicted, sample_weight=sample_weight)


def takes_weights(scorer: Callable) -> bool:
    """Whether a scorer's signature admits `sample_weight`."""
    parameters = inspect.signature(scorer).parameters.values()
    return any(p.name == "sample_weight" or p.kind is p.VAR_KEYWORD for p in parameters)


def weighted_score(
    scorer: Callable, model: Any, X: Data, y: Data, metadata: dict[str, Any], label: str = ""
) -> Any:
    """The scorer's verdict. If it cannot use a `sample_weight`, warn and score without."""
    y = copy(y)  # a user's metric may write to it, and it serves other candidates too
    if "sample_weight" in metadata:
        try:
            return scorer(model, X, y, **metadata)
        except TypeError as error:
            if takes_weights(scorer) and "sample_weight" not in str(error):
                raise
        warn(f"The scoring {label or scorer} does not support sample_weight, so it is unweighted.")
        metadata = {name: value for name, value in metadata.items() if name != "sample_weight"}
    return scorer(model, X, y, **metadata)
