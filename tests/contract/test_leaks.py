"""A thousand fits leave behind no memory, Python objects, threads or files."""

import ctypes
import gc
import os
import sys

import pytest

from tests.contract.problems import Recipe, solve

mallinfo2 = sys.platform == "linux" and getattr(ctypes.CDLL(None), "mallinfo2", None)
pytestmark = pytest.mark.skipif(not mallinfo2, reason="reads the counters of glibc's malloc")

N_FITS = 1000
# Until then, caches in Python and in the libraries are still filling.
N_WARM_UP = 100
# Less than the smallest block, or one object, for each fit.
ALLOWED_GROWTH = {"bytes": 28_000, "objects": 600, "threads": 0, "files": 0}


class MallocCounters(ctypes.Structure):
    """glibc's `struct mallinfo2`, of which two fields count the bytes in use."""

    _fields_ = [
        ("before", ctypes.c_size_t * 4),
        ("mapped", ctypes.c_size_t),
        ("between", ctypes.c_size_t * 2),
        ("allocated", ctypes.c_size_t),
        ("after", ctypes.c_size_t * 2),
    ]


def holdings():
    gc.collect()
    mallinfo2.restype = MallocCounters
    heap = mallinfo2()
    return {
        "bytes": heap.allocated + heap.mapped,
        "objects": sys.getallocatedblocks(),
        "threads": len(os.listdir("/proc/self/task")),
        "files": len(os.listdir("/proc/self/fd")),
    }


def leaks(action):
    """What grows while `action` is repeated."""
    for _ in range(N_WARM_UP):
        action()
    before = holdings()
    for _ in range(N_FITS - N_WARM_UP):
        action()
    growth = {name: amount - before[name] for name, amount in holdings().items()}
    return {name: amount for name, amount in growth.items() if amount > ALLOWED_GROWTH[name]}


@pytest.mark.slow
@pytest.mark.once
def test_a_thousand_fits_leak_nothing(traits):
    problem = Recipe(n_rows=30, n_columns=3).problem(traits)
    # Fresh copies, so that a leaked reference to the input costs memory too.
    assert leaks(lambda: solve(traits.make(), problem.map(lambda X: X.copy()))) == {}


@pytest.mark.slow
def test_small_leaks_are_noticed():
    kept = []
    assert "objects" in leaks(lambda: kept.append([]))
    assert "bytes" in leaks(lambda: kept.append(bytes(600)))
