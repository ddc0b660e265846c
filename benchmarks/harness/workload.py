"""The vocabulary in which workloads are declared."""

from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass
from importlib import import_module
from typing import Any, Literal

from benchmarks.harness.data import Data, Source

OURS = "skcours"
SKLEARN = "scikit-learn"
INTELEX = "intelex"
_PACKAGES = {OURS: "skcours", SKLEARN: "sklearn", INTELEX: "sklearnex"}

Step = Literal["fit", "predict", "fit and predict", "memory"]


@dataclass(frozen=True)
class Contender:
    """One library's way to do a row's work.

    Attributes
    ----------
    package : what must be installed, by its import name.
    prepare : does the untimed set-up, and returns the call that is timed as "fit".
    finish : turns that call's result into what the row's qualities read. It is not timed.
    warm_up : make one untimed call first, for a library that compiles at its first call.
    threads : hold every thread pool to this many.
    busy_core : keep one core busy in another process meanwhile.
    """

    package: str
    prepare: Callable[[Data], Callable[[], Any]]
    _: KW_ONLY
    finish: Callable[[Any], Any] = lambda result: result
    warm_up: bool = False
    threads: int | None = None
    busy_core: bool = False


def resolve(path: str) -> Any:
    """The object at a dotted path."""
    module, _, name = path.rpartition(".")
    return getattr(import_module(module), name)


def estimator(path: str, /, **parameters: Any) -> Contender:
    """Fit the estimator class at a dotted path."""

    def prepare(data: Data) -> Callable[[], Any]:
        cls = resolve(path)
        return lambda: cls(**parameters).fit(data.X, data.y)

    return Contender(path.partition(".")[0], prepare)


def drop_in(path: str, /, *, intelex: bool = False, **parameters: Any) -> dict[str, Contender]:
    """The class at `path`, such as "svm.SVC", from skcours, scikit-learn and perhaps intelex."""
    return {
        library: estimator(f"{package}.{path}", **parameters)
        for library, package in _PACKAGES.items()
        if intelex or library != INTELEX
    }


@dataclass(frozen=True)
class Quality:
    """A figure of merit, computed from a contender's result and the data.

    Ours counts as equal if it is no worse than that of the row's first peer, within `tolerance`.
    """

    name: str
    compute: Callable[[Any, Data], float]
    better: Literal["higher", "lower", "equal"]
    tolerance: float
    relative: bool = True

    def matches(self, ours: float, theirs: float) -> bool:
        shortfall = {"higher": theirs - ours, "lower": ours - theirs, "equal": abs(ours - theirs)}
        return shortfall[self.better] <= self.tolerance * (abs(theirs) if self.relative else 1)


TEST_SCORE = Quality(
    "test score", lambda model, data: model.score(data.X_test, data.y_test), "higher", 0.003, False
)


@dataclass(frozen=True)
class Row:
    """One job on one data set.

    Attributes
    ----------
    contenders : by library; `OURS` first.
    growth : if given, `--growth` runs ours at ten times the rows, and expects the time to grow
        no faster than this power of their number, and the memory no faster than linearly.
    """

    name: str
    source: Source
    contenders: dict[str, Contender]
    qualities: Sequence[Quality] = (TEST_SCORE,)
    growth: float | None = None


@dataclass(frozen=True)
class Speedup:
    """A target: the peer's time (or memory) is at least `times` ours.

    Attributes
    ----------
    against : a library, or several, of which the best on each row counts; by default all.
    over : "mean" for the geometric mean of the rows, "each" for the worst row.
    step : by default the group's first.
    rows : by default all of the group's.
    """

    times: float
    against: str | Sequence[str] = ()
    over: Literal["mean", "each"] = "mean"
    step: Step | None = None
    rows: Sequence[str] = ()


@dataclass(frozen=True)
class MemoryCap:
    """A target: on each row, our peak stays under so many megabytes and copies of X, together."""

    megabytes: float = 0
    copies: float = 0
    rows: Sequence[str] = ()


@dataclass(frozen=True)
class Group:
    """Rows that share a table and targets. The step "predict" is timed on the test rows."""

    name: str
    title: str
    rows: Sequence[Row]
    targets: Sequence[Speedup | MemoryCap] = ()
    steps: Sequence[Step] = ("fit",)

    @property
    def libraries(self) -> list[str]:
        return list(dict.fromkeys(library for row in self.rows for library in row.contenders))

    @property
    def predicts(self) -> bool:
        return any("predict" in step for step in self.steps)

    def row(self, name: str) -> Row:
        return next(row for row in self.rows if row.name == name)
