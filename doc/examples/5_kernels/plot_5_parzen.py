"""
Parzen windows, from spikes to a line
=====================================

Each row votes with the weight exp(−d² / σ²), so here ``gamma`` is 1 / σ². The normalised score g
averages +1 and −1 on the two classes. With a tiny σ it is a spike at each row. With a huge σ the
boundary is the line halfway between the class means, which are starred.
"""

import matplotlib.pyplot as plt
import numpy as np

from skcours.datasets import make_plane
from skcours.neighbors import ParzenClassifier

X, y = make_plane(40, noise=0.5, random_state=0)
means = np.array([X[y == label].mean(axis=0) for label in (-1, 1)])
x1, x2 = np.meshgrid(*np.linspace(X.min(axis=0) - 0.4, X.max(axis=0) + 0.4, 200).T)

figure, axes = plt.subplots(2, 2, figsize=(8, 7), layout="constrained")
for ax, sigma in zip(axes.flat, [0.1, 0.5, 1.5, 100], strict=True):
    parzen = ParzenClassifier(gamma=1 / sigma**2, rule="normalized").fit(X, y)
    g = parzen.decision_function(np.c_[x1.ravel(), x2.ravel()]).reshape(x1.shape)
    image = ax.pcolormesh(x1, x2, g, cmap="PuOr_r", vmin=-2.5, vmax=2.5)
    if sigma > 0.1:  # between the spikes g is 0, up to rounding
        ax.contour(x1, x2, g, [0], colors="black")
    ax.plot(*X[y < 0].T, "ko", *X[y > 0].T, "ks", markersize=2.5)
    ax.set(title=f"σ = {sigma}", xlabel="x1", ylabel="x2", aspect="equal")
ax.plot(*means.T, "k*--", markersize=14)
figure.colorbar(image, ax=axes, label="g", extend="both", shrink=0.6)
plt.show()
