"""Run the examples of the public objects.

`--doctest-modules` would miss them, because a public object's `__module__` is not its file.
"""

import doctest
import inspect
import sys

import pytest

from tests.public_api import public_objects

FLAGS = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE


def documented_parts(item):
    """The object itself and, of a class, the methods and properties that skcours defines."""
    yield item
    for base in getattr(item, "__mro__", ()):
        if base.__module__.startswith("skcours"):
            for name in vars(base):
                if not name.startswith("_") and hasattr(type(vars(base)[name]), "__get__"):
                    yield getattr(base, name)


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    if "matplotlib.pyplot" in sys.modules:
        sys.modules["matplotlib.pyplot"].close("all")


def test_docstring(public_object):
    item, path = public_object, f"{public_object.__module__}.{public_object.__name__}"
    assert public_objects().get(path) is item, "it lacks @public"
    assert item.__doc__, "it has no docstring"
    if inspect.isclass(item):
        assert ">>>" in item.__doc__, "a public class needs an example"

    if item.__module__ == "skcours.distributed":
        pytest.importorskip("dask.array", reason="needs Dask, from the `distributed` extra")
    report, runner = [], doctest.DocTestRunner(verbose=False, optionflags=FLAGS)
    for part in documented_parts(item):
        test = doctest.DocTestParser().get_doctest(part.__doc__ or "", {}, path, None, None)
        runner.run(test, out=report.append)
    if runner.failures:
        pytest.fail("".join(report), pytrace=False)
