"""What was written against a release still runs, and what was pickled with it still loads."""

import json
import pickle
import warnings
from pathlib import Path

import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

import skcours
from tests.contract.problems import answers, assert_agree
from tests.public_api import public_estimators
from tests.releases.store import FOLDER, fitted_numbers, interface, signature_of

HERE = Path(__file__).parent


def label(path):
    return f"{path.parent.name}-{path.stem}"


def assert_is_as_recorded(record):
    found = answers(record["model"], record["queries"])
    assert_agree({name: found[name] for name in record["answers"]}, record["answers"], 1e-9)
    numbers = fitted_numbers(record["model"])
    for name, expected in record["attributes"].items():
        if expected.dtype.kind == "f":
            assert_allclose(numbers[name], expected, rtol=1e-9, atol=1e-12, err_msg=name)
        else:
            assert_array_equal(numbers[name], expected, err_msg=name)


# A wrapped estimator of scikit-learn's warns whenever its version differs.
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
@pytest.mark.parametrize("path", sorted(HERE.glob("*/*.pkl")), ids=label)
def test_stored_models_load_whole(path):
    for record in pickle.loads(path.read_bytes()):
        model = record["model"]
        assert type(model) is public_estimators()[path.stem]
        assert_is_as_recorded(record)

        # A parameter or an attribute added since then needs a migration in `__setstate__`.
        with warnings.catch_warnings(action="ignore"):
            fresh = clone(model).fit(record["X"], record["y"])
        assert fresh.__getstate__().keys() <= vars(model).keys()


@pytest.mark.parametrize("path", sorted(HERE.glob("*/special.pickle")), ids=label)
def test_patched_models_and_mixed_trees_load(path):
    for record in pickle.loads(path.read_bytes()):
        assert_is_as_recorded(record)
        # A later scikit-learn may have given the patched class further parameters.
        assert clone(record["model"]).get_params() == record["model"].get_params()


def still_takes(old, new):
    """Whether every call that fits the old parameters means the same under the new ones."""
    by_position = [each for each in old if " by name" not in each and "**" not in each]
    plain_old, plain_new = ({each.replace(" by name", "") for each in side} for side in (old, new))
    return (
        new[: len(by_position)] == by_position
        and plain_old <= plain_new
        and all(" = " in each or "*" in each for each in plain_new - plain_old)
    )


@pytest.mark.parametrize("path", sorted(HERE.glob("*/interface.json")), ids=label)
def test_stored_interface_is_kept(path):
    now = interface()
    then = json.loads(path.read_text("utf-8"))
    assert [name for name in then if name not in now] == []
    assert [name for name in then if not still_takes(then[name], now[name])] == []


@pytest.mark.parametrize(
    ("new", "is_kept"),
    [
        (lambda a, b=1, d=0, *, c=2, e=3: None, True),
        (lambda a, b=1, c=2: None, True),
        (lambda a, b=1: None, False),
        (lambda a, b=0, *, c=2: None, False),
        (lambda a, *, b=1, c=2: None, False),
        (lambda a, d=0, b=1, *, c=2: None, False),
        (lambda a, b=1, *, c=2, e: None, False),
    ],
)
def test_a_broken_signature_is_noticed(new, is_kept):
    assert still_takes(signature_of(lambda a, b=1, *, c=2: None), signature_of(new)) == is_kept


@pytest.mark.skipif("dev" in skcours.__version__, reason="a release stores them")
def test_this_release_has_stored_everything():
    advice = "run python -m tests.releases.store"
    assert {path.stem for path in FOLDER.glob("*.pkl")} == public_estimators().keys(), advice
    assert json.loads((FOLDER / "interface.json").read_text("utf-8")) == interface(), advice
