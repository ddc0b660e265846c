"""The linear support vector classifier."""

from typing import Any

import numpy as np

from benchmarks.harness.data import Data, Dataset
from benchmarks.harness.workload import SKLEARN, TEST_SCORE, Group, Quality, Row, Speedup, drop_in


def objective(model: Any, data: Data) -> float:
    """Of a binary model."""
    w = np.r_[model.coef_[0], model.intercept_]
    signs = np.where(data.y == model.classes_[1], 1, -1)
    hinge = np.maximum(1 - signs * model.decision_function(data.X), 0)
    loss = hinge.sum() if model.loss == "hinge" else hinge @ hinge
    return (np.abs(w).sum() if model.penalty == "l1" else w @ w / 2) + model.C * loss


def row(name: str, data: str, growth: float | None = None, **parameters: Any) -> Row:
    qualities = TEST_SCORE, Quality("objective", objective, "lower", 1e-4)
    return Row(name, Dataset(data), drop_in("svm.LinearSVC", **parameters), qualities, growth)


GROUPS = [
    Group(
        "linear-svc",
        "LinearSVC",
        [
            row("adult", "adult", growth=1),
            row("reviews, sparse", "reviews"),
            row("reviews, hinge", "reviews", loss="hinge"),
            row("reviews, L1", "reviews", penalty="l1"),
        ],
        [Speedup(1, SKLEARN, "each")],
    ),
]
