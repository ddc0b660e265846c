"""k-means and kernel k-means."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.datasets import make_classification
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.preprocessing import StandardScaler

from benchmarks.harness.data import Data, Dataset, Generated
from benchmarks.harness.workload import (
    INTELEX,
    OURS,
    SKLEARN,
    Contender,
    Group,
    MemoryCap,
    Quality,
    Row,
    Speedup,
    drop_in,
    estimator,
)

SEEDED = {"n_init": 5, "random_state": 0}


def mean_inertia(model: Any, data: Data) -> float:
    """Over five seeds, of which the timed fit is the first."""
    others = (clone(model).set_params(random_state=seed).fit(data.X) for seed in range(1, 5))
    return float(np.mean([model.inertia_, *(other.inertia_ for other in others)]))


def scale_gamma(data: Data) -> float:
    return 1 / (data.X.shape[1] * data.X.var())


def kernel_objective(model: Any, data: Data) -> float:
    """The within-cluster sum in the Gaussian kernel's feature space, from the labels alone."""
    clusters = (data.X[model.labels_ == label] for label in np.unique(model.labels_))
    gamma = scale_gamma(data)
    return len(data.X) - sum(rbf_kernel(rows, gamma=gamma).sum() / len(rows) for rows in clusters)


def tslearn_kernel_kmeans(data: Data) -> Callable[[], Any]:
    from tslearn.clustering import KernelKMeans

    kernel = {"kernel": "rbf", "kernel_params": {"gamma": scale_gamma(data)}}
    return lambda: KernelKMeans(26, **kernel, **SEEDED).fit(data.X)


def overlapping_groups(n_rows: int) -> tuple[np.ndarray, np.ndarray]:
    X, y = make_classification(n_rows, 16, n_informative=10, n_classes=5, random_state=0)
    return StandardScaler().fit_transform(X), y


def kmeans_row(name: str, n_clusters: int, growth: float | None = None) -> Row:
    contenders = drop_in("cluster.KMeans", intelex=True, n_clusters=n_clusters, **SEEDED)
    quality = Quality("inertia over five seeds", mean_inertia, "lower", 0.01)
    return Row(f"{name}, k={n_clusters}", Dataset(name), contenders, [quality], growth)


LARGE = Generated(overlapping_groups, 100_000)

GROUPS = [
    Group(
        "kmeans",
        "KMeans",
        [kmeans_row("letter", 26, 1), kmeans_row("mnist5k", 50), kmeans_row("diamonds", 200)],
        [Speedup(8, SKLEARN), Speedup(7, INTELEX)],
    ),
    Group(
        "kernel-kmeans",
        "KernelKMeans",
        [
            Row(
                "letter, 5,000 rows, k=26",
                Dataset("letter", 5_000),
                {
                    OURS: estimator("skcours.cluster.KernelKMeans", n_clusters=26, **SEEDED),
                    "tslearn": Contender("tslearn", tslearn_kernel_kmeans),
                },
                [Quality("objective", kernel_objective, "lower", 0)],
            ),
            Row(
                "letter, 2,000 rows, k=26",
                Dataset("letter", 2_000),
                {OURS: estimator("skcours.cluster.KernelKMeans", n_clusters=26, **SEEDED)},
                [Quality("objective", lambda model, _: model.inertia_, "lower", 0)],
                growth=2,
            ),
        ],
        [Speedup(50, "tslearn")],
    ),
    Group(
        "kernel-kmeans-large",
        "KernelKMeans on 100,000 rows",
        [
            Row(
                "16 columns, k=10",
                LARGE,
                {OURS: estimator("skcours.cluster.KernelKMeans", n_clusters=10, random_state=0)},
                [Quality("objective", lambda model, _: model.inertia_, "lower", 0)],
            )
        ],
        [MemoryCap(1000)],
    ),
]
