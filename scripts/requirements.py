"""Print what `pyproject.toml` requires to build and run skcours, and for the extras named.

With `--oldest`, whatever a user's installation depends on is pinned to its floor.
"""

import sys
import tomllib
from pathlib import Path

USER_EXTRAS = ("plot", "distributed")


def requirements(extras: list[str], *, oldest: bool) -> list[str]:
    config = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text("utf-8"))
    optional = config["project"]["optional-dependencies"]
    lines = config["build-system"]["requires"] + config["project"]["dependencies"]
    if oldest:
        lines += [line for extra in USER_EXTRAS for line in optional.get(extra, [])]
        lines = [line.replace(">=", "==") for line in lines]
    return lines + [line for extra in extras for line in optional[extra]]


if __name__ == "__main__":
    extras = [word for word in sys.argv[1:] if word != "--oldest"]
    print(*requirements(extras, oldest="--oldest" in sys.argv), sep="\n")
