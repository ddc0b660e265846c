"""Run each test of this folder on the whole roster.

A test that takes `traits` runs on every entry. With the mark `once` it runs on each estimator's
first entry, and with `applies(test=...)` on the entries that pass the test.
"""

import warnings

import pytest

from tests.contract.roster import roster


def chosen(config):
    only = config.getoption("only")
    found = roster(only.split(",") if only else None)
    if only and not found:
        raise pytest.UsageError(f"--only={only} names no public estimator or family")
    return found


def pytest_generate_tests(metafunc):
    if "check" in metafunc.fixturenames:
        first_entries = [entries[0] for entries in chosen(metafunc.config).values()]
        mark = metafunc.module.checks_of(first_entries)
        metafunc.parametrize(*mark.args, **mark.kwargs)
    elif "traits" in metafunc.fixturenames:
        conditions = [mark.kwargs["test"] for mark in metafunc.definition.iter_markers("applies")]
        end = 1 if metafunc.definition.get_closest_marker("once") else None
        cases = [
            pytest.param(traits, id=f"{name}-{position + 1}" if position else name)
            for name, entries in chosen(metafunc.config).items()
            for position, traits in enumerate(entries[:end])
            if all(condition(traits) for condition in conditions)
        ]
        metafunc.parametrize("traits", cases)


@pytest.fixture(autouse=True)
def _allow_declared_warnings(request):
    traits = getattr(request.node, "callspec", None) and request.node.callspec.params.get("traits")
    with warnings.catch_warnings():
        for category in traits.warns if traits else ():
            warnings.simplefilter("ignore", category)
        yield
