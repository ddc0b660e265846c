"""Run scikit-learn's own tests on the classes and functions that skcours replaces.

    python -m tests.upstream                       all of them
    python -m tests.upstream svm test_ridge        a family, or one of scikit-learn's test modules
    python -m tests.upstream NuSVC -k sparse -x    the tests of one name; options go to pytest

A test that fails must be listed in `expected/`, and a test that is listed must fail.
"""

import os
import sys
from itertools import takewhile
from pathlib import Path

import pytest
import sklearn

from tests.public_api import MIRRORED_IS_INSTALLED, MIRRORED_SERIES, family_of
from tests.upstream.rebinding import TEST_MODULES, drop_ins


def modules_for(target):
    """The test modules that a family, a test module's name or a public name stands for."""
    family = family_of(drop_ins()[target]) if target in drop_ins() else target
    found = TEST_MODULES.get(family) or [
        module
        for group in TEST_MODULES.values()
        for module in group
        if module.endswith(f".{target}")
    ]
    return found or sys.exit(f"{target!r} is no family, test module or name that we replace.")


def main(arguments):
    if not MIRRORED_IS_INSTALLED:
        sys.exit(f"These tests need scikit-learn {MIRRORED_SERIES}, not {sklearn.__version__}.")
    targets = list(takewhile(lambda word: not word.startswith("-"), arguments))
    modules = dict.fromkeys(m for target in targets or TEST_MODULES for m in modules_for(target))
    names = [target for target in targets if target in drop_ins()]
    site_packages = Path(sklearn.__file__).parents[1]
    os.environ.setdefault("SKLEARN_SEED", "0")
    return pytest.main(
        [
            *("-c", os.devnull, f"--rootdir={site_packages}", f"--confcutdir={site_packages}"),
            *("-p", "tests.upstream.plugin", "-p", "no:cacheprovider", "-p", "no:hypothesispytest"),
            *("-q", "--tb=short", "--disable-warnings", "--timeout=600"),
            f"--using={','.join(names)}",
            *arguments[len(targets) :],
            *("--pyargs", *modules),
        ]
    )


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
