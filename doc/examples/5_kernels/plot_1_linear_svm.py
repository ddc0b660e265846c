"""
The widest band
===============

Many lines separate these classes: the perceptron stops at the first that it meets. The support
vector machine takes the one with the widest empty band. Only the rows on its edges hold it.
"""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import make_blobs

from skcours.linear_model import Perceptron
from skcours.plot import MarginDisplay, SVMPathDisplay
from skcours.svm import SVC, diagnose, svm_path

centres = [[-1, -1], [1, 1]]
X, y = make_blobs(30, centers=centres, cluster_std=0.5, random_state=0)
hard = SVC(kernel="linear", C=np.inf).fit(X, y)

_, (left, right) = plt.subplots(1, 2, figsize=(8.5, 4.4), layout="constrained")
grid = MarginDisplay.from_estimator(hard, X, y, ax=right).grid
right.set_title(f"the SVM: margin {hard.margin_[0]:.2f}")
x1, x2 = np.meshgrid(*grid)
for seed in range(8):
    rival = Perceptron(tol=None, max_iter=20, random_state=seed).fit(X, y)
    (a1, a2), a0 = rival.coef_[0], rival.intercept_[0]
    left.contour(x1, x2, a0 + a1 * x1 + a2 * x2, [0], colors="0.4", linewidths=1)
left.plot(*X[y == 0].T, "o", *X[y == 1].T, "s")
left.set(title="eight perceptrons", xlabel="x1", ylabel="x2")

# %%
# When the classes overlap
# ------------------------
# A row may now enter the band, and pays C for each unit of its slack ξ, drawn as a segment back to
# its own edge. A larger C narrows the band.

X, y = make_blobs(30, centers=centres, cluster_std=1.1, random_state=0)
_, axes = plt.subplots(1, 2, figsize=(8.5, 4.4), layout="constrained")
for ax, C in zip(axes, [0.1, 10], strict=True):
    soft = SVC(kernel="linear", C=C).fit(X, y)
    rows = diagnose(soft, X, y)
    edge = X + np.outer(rows.side * rows.slack, soft.coef_[0]) * soft.margin_**2
    MarginDisplay.from_estimator(soft, X, y, ax=ax)
    ax.plot(*np.stack([X.T, edge.T], axis=1), color="C4")
    ax.set(title=f"C = {C}: total slack {rows.slack.sum():.1f}", aspect="equal")
    print(f"C = {C}:", *map("{1} {0};".format, *np.unique(rows.status, return_counts=True)))

# %%
# The solution is piecewise linear in C, so all of it can be computed at once. Each line is a row.
# It is inside the band at α = C, on the edge while it falls, and beyond the band at α = 0.

SVMPathDisplay.from_path(svm_path(X, y, kernel="linear", C_max=100))
plt.show()
