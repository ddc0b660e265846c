"""The classes and functions that `patch` puts in the place of scikit-learn's.

A stand-in derives from the class that it replaces, so its parameters, tags and routing are those
of the installed version. Each fit decides anew who does the work. If we do, our fitted estimator
is kept as the *engine*, and the stand-in's methods and fitted attributes are the engine's. Without
one it is a plain scikit-learn estimator.

Pickles name a stand-in by this module, so the module must keep its address.
"""

from abc import ABCMeta
from collections.abc import Callable
from copy import copy
from functools import cache, wraps
from inspect import isfunction, signature
from types import MethodType
from typing import Any

from sklearn import get_config
from sklearn.base import BaseEstimator, clone
from sklearn.pipeline import Pipeline

from skcours._core.estimator.validation import is_foreign_array
from skcours._core.estimator.versions import with_added_parameters
from skcours._switch.namesakes import absence, original, replaced, replacement, unwrapped
from skcours._switch.partial_dependence import by_recursion
from skcours._switch.report import note
from skcours._switch.swap import Swap

_FITS = frozenset({"fit", "fit_predict", "fit_transform", "partial_fit"})
# These are called on an estimator that need not be fitted, and fit a copy of it.
_FITS_OF_A_COPY = frozenset({"cost_complexity_pruning_path"})
# What concerns the parameters and the settings, which the stand-in itself holds.
_OWN = frozenset({*dir(BaseEstimator), "set_output", "set_callbacks"})
# By these we decline data. scikit-learn then takes them, or refuses in its own words.
_REFUSALS = (ValueError, TypeError, NotImplementedError, MemoryError)
_FOREIGN = "it was given arrays of another library, under array API dispatch"


class _StandInType(ABCMeta):
    """To `isinstance`, a stand-in is the class that it replaces, and our namesake as well."""

    def __instancecheck__(cls, instance: Any) -> bool:
        if original(cls) is cls:
            return super().__instancecheck__(instance)
        return isinstance(instance, (original(cls), replacement(original(cls))))

    def __subclasscheck__(cls, subclass: type) -> bool:
        # Not `issubclass`: an abstract class would ask its subclasses, and so this one again.
        return original(cls) in subclass.__mro__


class _StandIn:
    def __getattribute__(self, name: str) -> Any:
        attribute = super().__getattribute__
        cls: Any = type(self)
        if name.startswith("_") or name not in _answered_by_engine(cls):
            return attribute(name)
        own = attribute("__dict__")
        engine = own.get("_engine")
        if name in own or (engine is None and name not in _FITS | _FITS_OF_A_COPY):
            return attribute(name)
        if name.endswith("_"):
            return getattr(engine, name)
        found = attribute(name)  # which raises if the parameters rule the method out
        if isinstance(found, MethodType) and (engine is None or hasattr(engine, name)):
            return MethodType(_method(cls, name), self)
        return found

    def __getattr__(self, name: str) -> Any:
        engine = vars(self).get("_engine")
        if engine is None or name.startswith("__") or hasattr(type(self), name):
            return super().__getattribute__(name)  # fails again, with the usual message
        return getattr(engine, name)

    def __setattr__(self, name: str, value: Any) -> None:
        engine = vars(self).get("_engine")
        if engine is not None and (name.endswith("_") or name in vars(engine)):
            setattr(engine, name, value)
        if engine is None or not name.endswith("_"):
            super().__setattr__(name, value)

    def __delattr__(self, name: str) -> None:
        if name in vars(self) or "_engine" not in vars(self):
            super().__delattr__(name)
        else:
            delattr(self._engine, name)

    def __dir__(self) -> list[str]:
        fitted = [name for name in dir(vars(self).get("_engine")) if _is_fitted_name(name)]
        return sorted({*super().__dir__(), *fitted})

    def __sklearn_is_fitted__(self) -> bool:
        inherited = getattr(super(), "__sklearn_is_fitted__", None)
        return "_engine" in vars(self) or (inherited() if inherited else _has_own_fit(self))

    def _compute_partial_dependence_recursion(self, grid: Any, features: Any) -> Any:
        if "_engine" in vars(self):
            return by_recursion(self._engine, grid, features)
        return super()._compute_partial_dependence_recursion(grid, features)  # type: ignore[misc]

    def __copy__(self) -> Any:
        twin = object.__new__(type(self))
        vars(twin).update(vars(self))
        if "_engine" in vars(self):
            vars(twin)["_engine"] = copy(self._engine)
        return twin

    def __getstate__(self) -> Any:
        if original(type(self)) is not type(self) and not self.__sklearn_is_fitted__():
            # It may be on its way to a worker, from which no word would come back.
            parameters = self.get_params(deep=False)
            note(original(type(self)), Swap().obstacle(self, parameters), parameters)
        return super().__getstate__()

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "_sklearn_version" in state and original(type(self)) is not type(self):
            # scikit-learn's own pickle, of a class whose only address the stand-in has taken.
            object.__setattr__(self, "__class__", original(type(self)))
            self.__setstate__(state)
        else:
            super().__setstate__(with_added_parameters(type(self), state))  # type: ignore[misc]


def _is_fitted_name(name: str) -> bool:
    return name.endswith("_") and not name.startswith("__")


def _has_own_fit(model: Any) -> bool:
    """Whether scikit-learn has fitted it, or the user has set its attributes."""
    return any(map(_is_fitted_name, vars(model)))


@cache
def _answered_by_engine(cls: type) -> frozenset[str]:
    """The class's public methods and fitted properties."""
    return frozenset(name for name in dir(cls) if not name.endswith("_request")) - _OWN


@cache
def _method(cls: type, name: str) -> Callable[..., Any]:
    """A method with the name and the signature of the class's own, that calls the engine's."""

    @wraps(getattr(cls, name))
    def method(model: Any, /, *arguments: Any, **keywords: Any) -> Any:
        if original(cls) is cls:
            note(cls, absence(cls))
            return getattr(cls, name)(model, *arguments, **keywords)
        if name in _FITS_OF_A_COPY:
            return getattr(Swap()(model), name)(*arguments, **keywords)
        if name in _FITS:
            return _fit(model, name, arguments, keywords)
        return _call(model, model._engine, name, arguments, keywords)

    return method


def _call(model: Any, engine: Any, name: str, arguments: tuple, keywords: dict[str, Any]) -> Any:
    if "_sklearn_output_config" in vars(model):
        engine._sklearn_output_config = model._sklearn_output_config
    result = getattr(engine, name)(*arguments, **keywords)
    return model if result is engine else result


def _fit(model: Any, name: str, arguments: tuple, keywords: dict[str, Any]) -> Any:
    """Fit an engine if we can take the parameters and the data, and otherwise the model itself."""
    cls, swap = original(type(model)), Swap()
    goes_on = name == "partial_fit" or getattr(model, "warm_start", False)
    earlier = vars(model).get("_engine") if goes_on else None
    reason: str | None
    if goes_on and _has_own_fit(model):
        reason = "it goes on from a fit of scikit-learn's"
    elif hasattr(model, "_skl_callbacks"):
        reason = "its callbacks expect scikit-learn's tasks"
    elif _has_foreign_arrays(arguments, keywords):
        reason = _FOREIGN
    else:
        reason = swap.obstacle(model, model.get_params(deep=False))
    if not reason:
        try:
            engine = swap.build(model)
            if earlier is not None:
                vars(earlier).update(engine.get_params(deep=False))
                engine = earlier
            result = _call(model, engine, name, arguments, keywords)
        except _REFUSALS as refusal:
            if earlier is not None:  # to start again would lose what has been learnt
                raise
            reason = f"ours refused: {refusal}"
        else:
            note(cls, None, model.get_params(deep=False))
            _keep(model, engine)
            _restore_parts(model, engine, swap.sources)
            return result

    note(cls, reason)
    vars(model).pop("_engine", None)
    # As a plain instance, so that what scikit-learn calls and clones on the way is its own too.
    object.__setattr__(model, "__class__", cls)
    try:
        return getattr(model, name)(*arguments, **keywords)
    finally:
        model.__class__ = stand_in(cls)


def _has_foreign_arrays(arguments: tuple, keywords: dict[str, Any]) -> bool:
    """scikit-learn would then answer with arrays of that library, and we would not."""
    given = (*arguments, *keywords.values())
    return get_config()["array_api_dispatch"] and any(map(is_foreign_array, given))


def _keep(model: Any, engine: Any) -> None:
    """Make the engine's fit the model's, in the place of any that scikit-learn made."""
    for name in list(filter(_is_fitted_name, vars(model))):
        del vars(model)[name]
    vars(model)["_engine"] = engine


def _restore_parts(search: Any, engine: Any, sources: dict[int, Any]) -> None:
    """Have a search's results show the user's own estimators, and not our copies of them."""
    if "param_grid" not in vars(engine) and "param_distributions" not in vars(engine):
        return
    results = engine.cv_results_
    for row, candidate in enumerate(results["params"]):
        for key in [key for key, value in candidate.items() if id(value) in sources]:
            candidate[key] = results[f"param_{key}"][row] = sources[id(candidate[key])]
    if hasattr(engine, "best_estimator_"):
        best = clone(search.estimator).set_params(**clone(engine.best_params_, safe=False))
        engine.best_estimator_ = _dressed(best, engine.best_estimator_)


def _dressed(template: Any, fitted: Any) -> Any:
    """A fitted copy, with our estimators back inside the stand-ins that they were made from."""
    cls = original(type(template))
    if cls is not type(template) and type(fitted) is replacement(cls):
        _keep(template, fitted)
        return template
    if isinstance(fitted, Pipeline):
        pairs = zip(template.steps, fitted.steps, strict=True)
        fitted.steps = [(name, _dressed(step, done)) for (_, step), (name, done) in pairs]
    return fitted


def _function(theirs: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(theirs)
    def function(*arguments: Any, **keywords: Any) -> Any:
        reason = _FOREIGN
        if not _has_foreign_arrays(arguments, keywords):
            try:
                result = replacement(theirs)(**_swapped_arguments(theirs, arguments, keywords))
            except _REFUSALS as refusal:
                reason = f"ours refused: {refusal}"
            else:
                note(theirs, None)
                return result
        note(theirs, reason)
        return theirs(*arguments, **keywords)

    return function


def _swapped_arguments(theirs: Any, arguments: tuple, keywords: dict[str, Any]) -> dict[str, Any]:
    given = signature(theirs).bind(*arguments, **keywords).arguments
    given = dict(zip(given, arguments, strict=False)) | keywords
    if "estimator" in given:
        swap = Swap()
        if "param_name" in given:
            swap.expect(given["estimator"], {given["param_name"]: given["param_range"]})
        given["estimator"] = swap(given["estimator"])
    return {name: unwrapped(v) if isinstance(v, _StandIn) else v for name, v in given.items()}


@cache
def stand_in(theirs: Any) -> Any:
    """The stand-in for one of scikit-learn's classes or functions."""
    if isfunction(theirs):
        made = _function(theirs)
    else:
        made = _StandInType(theirs.__name__, (_StandIn, theirs), {"__doc__": theirs.__doc__})
    made.__module__, made._stands_in_for = __name__, theirs  # type: ignore[attr-defined]
    return made


def __getattr__(name: str) -> Any:
    """Make a stand-in that a pickle names, whether or not this process is patched."""
    for module, known in () if name.startswith("_") else replaced():
        if known == name:
            globals()[name] = stand_in(original(getattr(module, name)))
            return globals()[name]
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
