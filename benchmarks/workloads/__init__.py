"""The workloads, one module for each topic, each with a list `GROUPS`.

A peer may run under another interpreter, so these modules import skcours and the peers only
inside functions.
"""

import pkgutil
from importlib import import_module

from benchmarks.harness.workload import Group


def groups_of(topic: str) -> dict[str, Group]:
    """One topic's groups, by name."""
    return {group.name: group for group in import_module(f"{__name__}.{topic}").GROUPS}


def topics() -> list[str]:
    """The names of the modules here."""
    return [module.name for module in pkgutil.iter_modules(__path__)]
