"""Kernel ridge regression."""

from typing import Any

import numpy as np
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.utils import gen_batches

from benchmarks.harness.data import Data, Dataset
from benchmarks.harness.workload import (
    OURS,
    SKLEARN,
    TEST_SCORE,
    Group,
    Quality,
    Row,
    Speedup,
    drop_in,
    estimator,
)


def prediction_error_bound(model: Any, data: Data) -> float:
    """No prediction is further than this from the exact one: ‖y − (K + αI)c‖ / (2√α)."""
    X, coef = data.X, model.dual_coef_
    fitted = np.concatenate([rbf_kernel(X[rows], X) @ coef for rows in gen_batches(len(X), 500)])
    return float(np.linalg.norm(data.y - fitted - model.alpha * coef) / (2 * np.sqrt(model.alpha)))


ERROR = Quality("bound on any prediction's error", prediction_error_bound, "lower", 1e-6, False)

GROUPS = [
    Group(
        "kernel-ridge",
        "KernelRidge",
        [
            Row(
                "california",
                Dataset("california"),
                drop_in("kernel_ridge.KernelRidge", kernel="rbf"),
                [TEST_SCORE, ERROR],
            ),
            Row(
                "california, 4,000 rows",
                Dataset("california", 4_000),
                {OURS: estimator("skcours.kernel_ridge.KernelRidge", kernel="rbf", solver="cg")},
                growth=2,
            ),
        ],
        [Speedup(5, SKLEARN), Speedup(10, SKLEARN, step="memory")],
    )
]
