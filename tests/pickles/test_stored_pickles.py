"""The pickles of every release still load, and still give the answers they gave then."""

import pickle
from pathlib import Path

import pytest
from sklearn.base import clone

import skcours
from tests.contract.problems import answers, assert_agree
from tests.pickles.store import FOLDER
from tests.public_api import public_estimators

STORED = sorted(Path(__file__).parent.glob("*/*.pkl"))


# A wrapped estimator of scikit-learn's warns whenever its version differs.
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
@pytest.mark.parametrize("path", STORED, ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_stored_pickle(path):
    model, queries, expected = pickle.loads(path.read_bytes())
    assert type(model) is public_estimators()[path.stem]
    found = answers(model, queries)
    assert_agree({name: found[name] for name in expected}, expected, 1e-9)
    clone(model)  # fails if a parameter added since then is missing from the loaded model


@pytest.mark.skipif("dev" in skcours.__version__, reason="pickles are stored at a release")
def test_this_release_has_stored_every_estimator():
    stored = {path.stem for path in FOLDER.glob("*.pkl")}
    assert stored == public_estimators().keys(), "run python -m tests.pickles.store"
