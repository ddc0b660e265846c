"""Record what a release promises: its signatures, and fitted models with their answers.

Run `python -m tests.releases.store` once for each release, and commit the folder that it writes.
Never rewrite the folder of a version that has been released.
"""

import inspect
import json
import pickle
import warnings
from pathlib import Path

import numpy as np
from scipy import sparse

import skcours
from skcours.ensemble import ExtraTreesClassifier
from tests.contract.problems import Recipe, answers, takes_sparse
from tests.contract.roster import Traits, roster
from tests.public_api import public_objects

FOLDER = Path(__file__).parent / skcours.__version__.partition(".dev")[0]
SMALL = Recipe(n_rows=30, n_columns=3)


def signature_of(function):
    """The parameters as a caller sees them, with no annotation."""
    signature = inspect.signature(function)
    return [
        parameter.name
        + {parameter.VAR_POSITIONAL: "*", parameter.VAR_KEYWORD: "**"}.get(parameter.kind, "")
        + (" by name" if parameter.kind is parameter.KEYWORD_ONLY else "")
        + ("" if parameter.default is parameter.empty else f" = {parameter.default!r}")
        for parameter in signature.parameters.values()
    ]


def interface():
    """The parameters of each public function, class and method of ours; none for a property."""
    found = {}
    for path, item in public_objects().items():
        found[path] = signature_of(item)
        ours = [cls for cls in getattr(item, "__mro__", ()) if cls.__module__.startswith("skcours")]
        for name in {name for cls in ours for name in vars(cls) if name[0] != "_"}:
            member = getattr(item, name)
            if not name.endswith("_request"):  # scikit-learn writes these
                found[f"{path}.{name}"] = signature_of(member) if inspect.isroutine(member) else []
    return dict(sorted(found.items()))


def fitted_numbers(model):
    """Every public attribute that is a number or an array of numbers, properties included."""
    found = {}
    for name in dir(model):
        if name.endswith("_") and name[0] != "_":
            value = getattr(model, name, None)
            value = value.toarray() if sparse.issparse(value) else value
            if isinstance(value, int | float | np.generic | np.ndarray):
                found[name] = np.array(value)
    return found


def record(model, problem, warns=()):
    with warnings.catch_warnings():
        for category in warns:
            warnings.simplefilter("ignore", category)
        model.fit(problem.X, problem.y)
    return {
        "model": model,
        "X": problem.X,
        "y": problem.y,
        "queries": problem.queries,
        "answers": answers(model, problem.queries),
        "attributes": fitted_numbers(model),
    }


def records(entries):
    """One for each code path, and for the first also on sparse rows, which may be kept so."""
    found = [record(each.make(), SMALL.problem(each), each.warns) for each in entries]
    if takes_sparse(first := entries[0]):
        found.append(record(first.make(), SMALL.problem(first).map(sparse.csr_array), first.warns))
    return found


def with_categories_and_gaps(X):
    X = np.c_[X, np.floor(np.abs(3 * X[:, 0])) % 4]
    X[::5, 1] = np.nan
    return X


def special_records():
    """Models that no entry of the roster gives: those made under the patch, and mixed trees."""
    problem = SMALL.problem(Traits("LogisticRegression"))
    forest = ExtraTreesClassifier(3, categorical_features=[3], random_state=0)
    skcours.patch()
    try:
        from sklearn.linear_model import LogisticRegression
        from sklearn.naive_bayes import GaussianNB
    finally:
        skcours.unpatch()
    return [
        record(forest, problem.map(with_categories_and_gaps)),
        record(GaussianNB(), problem),
        record(LogisticRegression(), problem),
    ]


def store(folder):
    folder.mkdir(exist_ok=True)
    lines = [f"{json.dumps(path)}: {json.dumps(names)}" for path, names in interface().items()]
    (folder / "interface.json").write_text("{\n" + ",\n".join(lines) + "\n}\n", "utf-8")
    for name, entries in roster().items():
        (folder / f"{name}.pkl").write_bytes(pickle.dumps(records(entries), protocol=4))
    (folder / "special.pickle").write_bytes(pickle.dumps(special_records(), protocol=4))


if __name__ == "__main__":
    store(FOLDER)
    print(f"Wrote the interface and {len(roster())} pickles to {FOLDER}")
