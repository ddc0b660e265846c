"""Swap scikit-learn's estimators for ours, inside any pipeline or search."""

from importlib import import_module
from importlib.util import find_spec
from inspect import signature
from typing import Any

import numpy as np

from skcours._core.public import public

# What `set_output` and `set_fit_request` leave on an estimator, and `clone` carries over.
_SETTINGS = ("_sklearn_output_config", "_metadata_request")
# Defaults by which scikit-learn announces a change. Our own default has the same effect.
_TRANSITIONAL = ("deprecated", "warn")


@public
def accelerate(estimator: Any) -> Any:
    """Return an unfitted copy of an estimator, with each replaceable part swapped for ours.

    Parts are found wherever parameters hold them: in pipelines, column transformers, ensembles
    and searches, and in parameter grids. Each keeps its parameters, its step name, its
    `set_output` choice and its metadata requests. Nothing is patched, and `estimator` is left
    as it is.

    Subclasses of scikit-learn's classes are kept, since they may behave differently, and so is a
    `FrozenEstimator`, which is already fitted, and an estimator that sets a parameter newer than
    scikit-learn 1.9.

    Parameters
    ----------
    estimator : estimator
        Anything that `sklearn.base.clone` accepts, fitted or not.

    Returns
    -------
    estimator
        The copy.

    Examples
    --------
    >>> import skcours
    >>> from sklearn.model_selection import GridSearchCV
    >>> from sklearn.pipeline import make_pipeline
    >>> from sklearn.preprocessing import StandardScaler
    >>> from sklearn.svm import SVC
    >>> search = GridSearchCV(make_pipeline(StandardScaler(), SVC()), {"svc__C": [1, 10]})
    >>> type(skcours.accelerate(search).estimator["svc"])
    <class 'skcours.svm.SVC'>
    """
    return _swap(_clone(estimator))


def _clone(estimator: Any) -> Any:
    from sklearn.base import clone  # not at the top, so that `import skcours` stays quick

    return clone(estimator)


def _replacement(cls: type) -> type | None:
    """Our class of the same family and name, if `cls` is one of scikit-learn's."""
    if not cls.__module__.startswith("sklearn."):
        return None
    module = "skcours." + cls.__module__.split(".")[1]
    return getattr(import_module(module), cls.__name__, None) if find_spec(module) else None


def _arguments(ours: type, theirs: type, parameters: dict[str, Any]) -> dict[str, Any] | None:
    """The parameters to give our class, or None if one is set that only a later namesake has."""
    known, declared = signature(ours).parameters, signature(theirs).parameters
    arguments = {}
    for name, value in parameters.items():
        if name not in known:
            if repr(value) != repr(declared[name].default):
                return None
        elif name == "solver" and value == declared[name].default:
            continue  # only a hint, and a later namesake may default to one that we lack
        elif not (isinstance(value, str) and value in _TRANSITIONAL):
            arguments[name] = value
    return arguments


def _swap(value: Any) -> Any:
    """`value` with our estimators in it."""
    if type(value) in {list, tuple}:
        return type(value)(_swap(item) for item in value)
    if type(value) is dict:
        return {key: _swap(item) for key, item in value.items()}
    if isinstance(value, np.ndarray) and value.dtype == object:
        return np.frompyfunc(_swap, 1, 1)(value)
    if isinstance(value, type) or not hasattr(value, "get_params"):
        return value

    copy = _clone(value)
    if copy is value:  # frozen
        return value
    parameters = {name: _swap(item) for name, item in copy.get_params(deep=False).items()}
    ours = _replacement(type(copy))
    if ours is None or (arguments := _arguments(ours, type(copy), parameters)) is None:
        return copy.set_params(**parameters)
    swapped = ours(**arguments)
    vars(swapped).update({name: vars(copy)[name] for name in _SETTINGS if name in vars(copy)})
    return swapped
