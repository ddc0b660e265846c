"""The algorithms of a statistical learning course as fast scikit-learn estimators."""

from importlib import import_module
from importlib.util import find_spec
from types import ModuleType

from skcours._build_info import build_info
from skcours._convert import from_sklearn, to_sklearn
from skcours._switch.accelerate import accelerate
from skcours._switch.notebook import load_ipython_extension as load_ipython_extension
from skcours._switch.notebook import unload_ipython_extension as unload_ipython_extension
from skcours._switch.patch import patch, unpatch
from skcours._switch.report import Report

__version__ = "0.2.0"

__all__ = ["Report", "accelerate", "build_info", "from_sklearn", "patch", "to_sklearn", "unpatch"]


def __getattr__(name: str) -> ModuleType:
    """Import a family, such as `skcours.svm`, when it is first asked for."""
    if name.isidentifier() and not name.startswith("_") and find_spec(f"{__name__}.{name}"):
        return import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
