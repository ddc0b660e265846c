"""Real data and reference answers, which live outside the repository.

They are read from the folder named by SKCOURS_SHARED, by default `shared` beside the checkout.
A test that asks for them is skipped when the folder is absent.
"""

import json
import os
from pathlib import Path

import numpy as np
import pytest

SHARED = Path(os.environ.get("SKCOURS_SHARED") or Path(__file__).parents[2] / "shared")


def _existing(path):
    if not path.exists():
        pytest.skip(f"needs {path.parent.name}/{path.name}; set SKCOURS_SHARED to its folder")
    return path


def load_data(name):
    """The arrays of `data/<name>.npz`, with X in float64."""
    with np.load(_existing(SHARED / "data" / f"{name}.npz"), allow_pickle=False) as file:
        return {key: file[key].astype(float) if key == "X" else file[key] for key in file}


def load_reference(name):
    """The contents of `reference/<name>.json`."""
    return json.loads(_existing(SHARED / "reference" / f"{name}.json").read_text())
