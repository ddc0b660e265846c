"""k nearest neighbours, and spectral clustering."""

from functools import partial
from typing import Any

import numpy as np
from sklearn.datasets import make_blobs
from sklearn.metrics import normalized_mutual_info_score
from sklearn.preprocessing import StandardScaler

from benchmarks.harness.data import Data, Dataset, Generated
from benchmarks.harness.workload import (
    INTELEX,
    OURS,
    SKLEARN,
    TEST_SCORE,
    Group,
    MemoryCap,
    Quality,
    Row,
    Speedup,
    drop_in,
    estimator,
)

AMG = "scikit-learn, AMG"
CHECKED_QUERIES = 300


def mean_neighbor_distance(model: Any, data: Data) -> float:
    """Recomputed from the rows, so that any wrong neighbour raises it."""
    queries = data.X_test[:CHECKED_QUERIES]
    indices = np.asarray(model.kneighbors(queries, return_distance=False))
    return np.linalg.norm(data.X[indices] - queries[:, None], axis=2).mean()


def nmi(model: Any, data: Data) -> float:
    return normalized_mutual_info_score(data.y, model.labels_)


def blobs(n_rows: int) -> tuple[np.ndarray, np.ndarray]:
    X, y = make_blobs(n_rows, 16, centers=4, cluster_std=4, random_state=0)
    return StandardScaler().fit_transform(X), y


EXACT = Quality("distance to the neighbours", mean_neighbor_distance, "lower", 1e-12)
NMI = Quality("NMI", nmi, "higher", 0.003, relative=False)
NEIGHBOR_GRAPH = {"n_clusters": 10, "affinity": "nearest_neighbors", "random_state": 0}
spectral = partial(estimator, "skcours.cluster.SpectralClustering", n_clusters=4, random_state=0)

GROUPS = [
    Group(
        "knn",
        "k nearest neighbours",
        [
            Row(
                name,
                Dataset(name),
                drop_in("neighbors.KNeighborsClassifier", intelex=True),
                (EXACT, TEST_SCORE),
                growth=2 if name == "letter" else None,
            )
            for name in ("adult", "letter", "mnist5k")
        ],
        [Speedup(5, SKLEARN), Speedup(2.5, INTELEX)],
        steps=("fit and predict",),
    ),
    Group(
        "spectral",
        "Spectral clustering",
        [
            Row(
                "usps, 7,000 rows, neighbour graph",
                Dataset("usps", 7_000),
                {
                    **drop_in("cluster.SpectralClustering", **NEIGHBOR_GRAPH),
                    AMG: estimator(
                        "sklearn.cluster.SpectralClustering", eigen_solver="amg", **NEIGHBOR_GRAPH
                    ),
                },
                [NMI],
                growth=2,
            ),
            Row(
                "satimage, 5,000 rows, RBF",
                Dataset("satimage", 5_000),
                drop_in("cluster.SpectralClustering", n_clusters=6, gamma=0.1, random_state=0),
                [NMI],
            ),
        ],
        [Speedup(6, SKLEARN), Speedup(2.5, AMG, rows=["usps, 7,000 rows, neighbour graph"])],
    ),
    Group(
        "spectral-large",
        "Spectral clustering on 100,000 rows",
        [
            Row(
                "blobs, 16 columns, RBF",
                Generated(blobs, 100_000),
                {OURS: spectral(gamma=0.1)},
                [NMI],
            ),
            Row(
                "blobs, 16 columns, neighbour graph",
                Generated(blobs, 100_000),
                {OURS: spectral(affinity="nearest_neighbors")},
                [NMI],
            ),
        ],
        [MemoryCap(1000)],
    ),
]
