"""Keep a small pickle of each fitted estimator, with its answers, for later versions to load.

Run `python -m tests.pickles.store` once for each release, and commit the folder that it writes.
Never rewrite the folder of a version that has been released.
"""

import pickle
import warnings
from pathlib import Path

import skcours
from tests.contract.problems import Recipe, answers
from tests.contract.roster import roster

FOLDER = Path(__file__).parent / skcours.__version__.partition(".dev")[0]


def store(folder):
    folder.mkdir(exist_ok=True)
    for name, (traits, *_) in roster().items():
        problem = Recipe(n_rows=30, n_columns=3).problem(traits)
        with warnings.catch_warnings():
            for category in traits.warns:
                warnings.simplefilter("ignore", category)
            model = traits.make().fit(problem.X, problem.y)
        record = (model, problem.queries, answers(model, problem.queries))
        (folder / f"{name}.pkl").write_bytes(pickle.dumps(record, protocol=4))


if __name__ == "__main__":
    store(FOLDER)
    print(f"Wrote {len(roster())} pickles to {FOLDER}")
