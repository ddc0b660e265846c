"""
From Parzen windows to the SVM
==============================

Parzen's rule gives all the rows of a class the same weight. Let the weights move, up to a cap, so
that the two weighted class means come as close as they can. The weight, shown by the rings, gathers
at the boundary.
"""

import matplotlib.pyplot as plt
import numpy as np

from skcours.datasets import make_plane
from skcours.plot import DecisionRegionDisplay
from skcours.svm import SVC, WeightedParzenClassifier

X, y = make_plane(60, noise=0, random_state=0)
caps = {"equal weights": "equal", "cap 0.1": 0.1, "no cap": 1}

_, axes = plt.subplots(1, 3, figsize=(10, 4), layout="constrained")
for ax, (name, cap) in zip(axes, caps.items(), strict=True):
    parzen = WeightedParzenClassifier(cap=cap, gamma=0.3, tol=1e-8).fit(X, y)
    DecisionRegionDisplay.from_estimator(parzen, X, y, ax=ax)
    ax.scatter(*X.T, s=3000 * parzen.weights_, facecolor="none", edgecolor="black", linewidth=0.6)
    ax.set_title(f"{name}: {np.count_nonzero(parzen.weights_)} rows have weight")
plt.show()

# %%
# With no cap, this is the hard-margin SVM: the two scores are the same function.

svm = SVC(C=np.inf, gamma=0.3, tol=1e-8).fit(X, y)
print(np.allclose(svm.decision_function(X), parzen.decision_function(X), atol=1e-6))
