"""
Only a kernel pulls the rings apart
===================================

Two rings have the same mean, and PCA can only rotate them. In the feature space of a Gaussian
kernel with σ² = 2, the first component tells them apart.
"""

import matplotlib.pyplot as plt

from skcours.datasets import make_rings
from skcours.decomposition import PCA, KernelPCA

X, y = make_rings(radius=3, random_state=0)
models = {"PCA": PCA(2), "kernel PCA": KernelPCA(2, kernel="rbf", gamma=1 / (2 * 2))}


def draw(ax, points):
    for ring, name, marker in [(0, "outer", "o"), (1, "inner", "s")]:
        ax.plot(*points[y == ring].T, marker, markersize=3, label=name)
        ax.plot(*points[y == ring].mean(axis=0), "kP", markersize=9)


figure, axes = plt.subplots(1, 3, figsize=(10, 3.8), layout="constrained")
draw(axes[0], X)
axes[0].set(title="the rings, and their means", xlabel="x1", ylabel="x2")
figure.legend(loc="outside lower center", ncols=2)
for ax, (name, model) in zip(axes[1:], models.items(), strict=True):
    draw(ax, model.fit_transform(X))
    first, second = model.explained_variance_ratio_
    ax.set(title=name, xlabel=f"component 1 ({first:.0%})", ylabel=f"component 2 ({second:.0%})")
plt.show()
