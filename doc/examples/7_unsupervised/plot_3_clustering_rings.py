"""
Clustering the rings
====================

k-means cuts the plane with a straight line, so it cannot find two rings. Kernel k-means can, and so
can spectral clustering on each of the course's three graphs. ARI and NMI are 1 for the true
partition, and near 0 for an unrelated one.
"""

import matplotlib.pyplot as plt
from sklearn.metrics import adjusted_rand_score, normalized_mutual_info_score

from skcours.cluster import KernelKMeans, KMeans, SpectralClustering
from skcours.datasets import make_rings
from skcours.plot import GraphSpectrumDisplay

X, y = make_rings(random_state=0)
spectral = {"gamma": 1 / (2 * 0.1**2), "laplacian": "symmetric", "random_state": 0}
models = {
    "k-means": KMeans(2, random_state=0),
    "kernel k-means": KernelKMeans(2, gamma=5, n_init=10, random_state=0),
    "threshold graph": SpectralClustering(2, graph="threshold", threshold=0.05, **spectral),
    "10-neighbour graph": SpectralClustering(2, graph="knn", n_neighbors=10, **spectral),
    "full graph": SpectralClustering(2, graph="full", **spectral),
}

_, axes = plt.subplots(2, 3, figsize=(9, 6.4), layout="constrained")
partitions = {"truth": y} | {name: model.fit_predict(X) for name, model in models.items()}
for ax, (name, labels) in zip(axes.flat, partitions.items(), strict=True):
    for cluster, marker in enumerate("os"):
        ax.plot(*X[labels == cluster].T, marker, markersize=3)
    ari = adjusted_rand_score(y, labels)
    nmi = normalized_mutual_info_score(y, labels, average_method="geometric")
    ax.set(title=f"{name}\nARI {ari:z.2f}, NMI {nmi:.2f}", xlabel="x1", ylabel="x2")

# %%
# The neighbour graph shows why: no edge joins the rings, so the eigenvalue 0 occurs twice.

model = models["10-neighbour graph"]
GraphSpectrumDisplay.from_graph(model.affinity_matrix_, positions=X, labels=model.labels_)
plt.show()
