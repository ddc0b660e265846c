"""The pytest plugin behind `python -m tests.upstream`.

Each file of `expected/` has up to four tables, one for each of `REASONS`::

    ["reads private state"]
    "test_svm::test_name" = "Reads `_gamma`."       # every case of a test
    "test_svm::test_other[*-csr_*]" = "..."         # the cases that match; only * is special
"""

import re
import tomllib
from collections import Counter, defaultdict
from dataclasses import dataclass
from pathlib import Path

import pytest

from tests.upstream.rebinding import names_used_by, rebound, watching_for_our_code

REASONS = ("reads private state", "pins a solver's steps", "pins a wrong answer", "pins a message")
OUTCOMES = ("passed", *REASONS, "unexplained")


@dataclass(frozen=True)
class Excuse:
    """One entry of `expected/`."""

    tests: str
    reason: str

    def covers(self, test):
        if "[" not in self.tests:
            return self.tests == test.partition("[")[0]
        return re.fullmatch(".*".join(map(re.escape, self.tests.split("*"))), test, re.DOTALL)


def read_excuses():
    for file in sorted(Path(__file__).with_name("expected").glob("*.toml")):
        for reason, entries in tomllib.loads(file.read_text(encoding="utf-8")).items():
            if reason not in REASONS or not all(entries.values()):
                raise pytest.UsageError(f"{file.name}: explain each test, under one of {REASONS}")
            yield from (Excuse(tests, reason) for tests in entries)


def short_name(node_id):
    """`test_svm::test_name[case]`."""
    path, _, test = node_id.partition("::")
    return f"{Path(path).stem}::{test}"


def pytest_addoption(parser):
    parser.addoption("--using", default="", help="keep the tests that use one of these names")


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    with rebound():
        return (yield)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    modules = {item.path.stem for item in items}
    excuses = [excuse for excuse in read_excuses() if excuse.tests.partition(":")[0] in modules]
    wanted = set(filter(None, config.getoption("using").split(",")))
    kept, dropped, matched = [], [], set()
    for item in items:
        for excuse in excuses:
            if excuse.covers(short_name(item.nodeid)):
                matched.add(excuse)
                item.add_marker(pytest.mark.xfail(reason=excuse.reason, strict=True), append=False)
        names = names_used_by(item)
        (kept if (names & wanted if wanted else names) else dropped).append(item)
    if stale := [excuse.tests for excuse in excuses if excuse not in matched]:
        raise pytest.UsageError(f"expected/ lists tests that do not exist: {stale}")
    config.hook.pytest_deselected(items=dropped)
    items[:] = kept


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    with watching_for_our_code() as called:
        try:
            return (yield)
        finally:
            item.user_properties.append(("ran our code", bool(called)))


def outcome_of(report):
    """One of `OUTCOMES`, or None for a test that was skipped or never reached our code."""
    if report.failed:
        return "unexplained"
    if hasattr(report, "wasxfail"):
        return report.wasxfail if report.wasxfail in REASONS else None
    return "passed" if report.passed and ("ran our code", True) in report.user_properties else None


def pytest_terminal_summary(terminalreporter):
    """Print the counts as a Markdown table."""
    counts, functions = defaultdict(Counter), defaultdict(set)
    for status in ("passed", "failed", "error", "xfailed"):
        for report in terminalreporter.stats.get(status, []):
            if outcome := outcome_of(report):
                name = short_name(report.nodeid)
                counts[name.partition(":")[0]][outcome] += 1
                functions[name.partition("[")[0]].add(outcome)
    rows = dict(sorted(counts.items())) | {"all": sum(counts.values(), Counter())}
    write = terminalreporter.write_line
    write(f"\n| Module | cases | {' | '.join(OUTCOMES)} | share passed |")
    write("|---" * (len(OUTCOMES) + 3) + "|")
    for module, count in rows.items():
        cells = " | ".join(str(count[outcome]) for outcome in OUTCOMES)
        share = count["passed"] / max(count.total(), 1)
        write(f"| {module} | {count.total()} | {cells} | {share:.1%} |")
    whole = sum(outcomes == {"passed"} for outcomes in functions.values())
    write(f"\n{whole} of {len(functions)} test functions pass in every case.")
