"""What an estimator declares, so that a search can fit its candidates together."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from inspect import signature
from typing import Any, Self

from skcours._core.typing import Data


class PathMixin:
    """An estimator that costs less to fit for many values of some parameters than for each apart.

    The `models` below are estimators of this very class, with valid parameters, that differ only
    in `_path_parameters`. They come in any order, and two may be equal.
    """

    _path_parameters: frozenset[str]

    @classmethod
    def _fit_path(
        cls, models: Sequence[Self], X: Data, *y: Any, **fit_parameters: Any
    ) -> Iterator[Self]:
        """Fit each model in place, and yield it as soon as it is fitted, in any order.

        Each ends as its own `fit` would leave it, to the solver's tolerance, with its own
        certificate and warnings. Fitted arrays may be shared. A search lets go of a model soon
        after it is yielded, and empties it, so keep what the next one needs elsewhere.
        """
        raise NotImplementedError

    @classmethod
    def _respond_together(cls, models: Sequence[Self], method: str, X: Data) -> Iterable[Any]:
        """What `method`, such as "predict" or "transform", gives for each model of one path."""
        return (getattr(model, method)(X) for model in models)


class OneFitPath(PathMixin):
    """A path of parameters that act only after the fit, so that one fit serves every model."""

    @classmethod
    def _fit_path(
        cls, models: Sequence[Any], X: Data, *y: Any, **fit_parameters: Any
    ) -> Iterator[Self]:
        first = models[0].fit(X, *y, **fit_parameters)
        for model in models[1:]:
            copy_fit(first, model)
            model._settle_path_parameters()
        yield from models

    def _settle_path_parameters(self) -> None:
        """Set whatever fitted attributes follow from them."""


@cache
def _parameter_names(cls: type) -> frozenset[str]:
    return frozenset(signature(cls).parameters)


def copy_fit(source: Any, target: Any) -> None:
    """Give `target` all that `source` holds but its parameters. The arrays are shared."""
    parameters = _parameter_names(source.__class__)
    vars(target).update({k: value for k, value in vars(source).items() if k not in parameters})
