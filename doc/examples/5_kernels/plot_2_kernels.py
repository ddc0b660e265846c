"""
Kernels bend the boundary
=========================

The same machine runs on any kernel. A high degree, or a narrow Gaussian, lets the boundary wind
around single points. For exp(−‖x − y‖² / 2σ²), ``gamma`` is 1 / 2σ².
"""

import matplotlib.pyplot as plt
import numpy as np

from skcours.datasets import make_plane
from skcours.plot import MarginDisplay, SearchMapDisplay
from skcours.svm import SVC, SVCCV

X, y = make_plane(60, noise=0.5, random_state=0)
X_test, y_test = make_plane(2000, noise=0.5, random_state=1)
kernels = {
    "degree 2": {"kernel": "poly", "degree": 2, "gamma": 1, "coef0": 1},
    "degree 10": {"kernel": "poly", "degree": 10, "gamma": 1, "coef0": 1},
    "Gaussian, σ² = 1": {"gamma": 0.5},
    "Gaussian, σ² = 0.25": {"gamma": 2},
}
_, axes = plt.subplots(2, 2, figsize=(8, 8), layout="constrained")
for ax, (name, kernel) in zip(axes.flat, kernels.items(), strict=True):
    svm = SVC(C=10, **kernel).fit(X, y)
    MarginDisplay.from_estimator(svm, X, y, ax=ax)
    ax.set_title(f"{name}: test error {1 - svm.score(X_test, y_test):.1%}")

# %%
# C and gamma trade against each other, so search them together.

search = SVCCV(Cs=np.logspace(-2, 3, 6), gammas=np.logspace(-2, 2, 5)).fit(X, y)
SearchMapDisplay.from_estimator(search)
print(f"test error of the chosen model: {1 - search.score(X_test, y_test):.1%}")
plt.show()
