"""k-means and spectral clustering."""

from typing import Any

import numpy as np

from skcours._convert.bridge import Bridge
from skcours._convert.probe import between
from skcours._core.runtime.threads import thread_count


def _export_kmeans(ours: Any, theirs: Any) -> None:
    theirs._n_features_out = len(ours.cluster_centers_)
    theirs._n_threads = thread_count()


def _export_spectral(ours: Any, theirs: Any) -> None:
    theirs.affinity_matrix_ = ours.affinity_matrix_  # ours may never have stored it


def _kmeans_parameters(ours: Any, parameters: dict[str, Any], cls: type) -> None:
    if np.ndim(parameters["init"]) == 1:
        parameters["partition"] = parameters.pop("init")


BRIDGES = {
    "cluster.KMeans": Bridge(
        "cluster_centers_ labels_ inertia_ n_iter_",
        _export_kmeans,
        fit_only="init partition algorithm",
        probe=lambda ours: between(ours.cluster_centers_),
        parameters=_kmeans_parameters,
    ),
    # scikit-learn's labels no new rows, so no parameter is read after the fit.
    "cluster.SpectralClustering": Bridge(
        "labels_ affinity_matrix_",
        _export_spectral,
        fit_only="affinity gamma graph laplacian max_clusters n_clusters scale_neighbors threshold",
    ),
}
