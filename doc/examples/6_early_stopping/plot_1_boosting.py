"""
AdaBoost and the L1 penalty
===========================

AdaBoost adds one stump at a time to lower the exponential loss. The rows' weights, shown by the
rings, gather near the boundary. Penalising the L1 norm of the stumps' votes gives much the same
classifier as stopping early.
"""

import matplotlib.pyplot as plt
import numpy as np

from skcours.datasets import make_plane
from skcours.ensemble import AdaBoostClassifier, L1BoostClassifier
from skcours.metrics import exponential_loss
from skcours.plot import DecisionRegionDisplay

X, y = make_plane(100, noise=0.5, random_state=0)
X_test, y_test = make_plane(2000, noise=0.5, random_state=1)

stopped = AdaBoostClassifier(n_estimators=100, learning_rate=0.2).fit(X, y)
*_, weights = stopped.staged_row_weights(X, y)
penalised = L1BoostClassifier(alpha=3).fit(X, y)

_, axes = plt.subplots(1, 2, figsize=(8, 4.2), layout="constrained")
for ax, model, shares, name in [
    (axes[0], stopped, weights, "100 small steps"),
    (axes[1], penalised, penalised.row_weights(X, y), "L1 penalty, λ = 3"),
]:
    DecisionRegionDisplay.from_estimator(model, X, y, ax=ax)
    ax.scatter(*X.T, s=8000 * shares / shares.sum(), facecolor="none", edgecolor="k", linewidth=0.5)
    ax.set_title(name)

# %%
# Compare the two at an equal L1 norm. More rounds, or a smaller λ, both lower the training loss,
# until the model fits the noise and the test loss turns up.

boost = AdaBoostClassifier(n_estimators=600, learning_rate=0.2).fit(X, y)
path = [L1BoostClassifier(alpha=alpha).fit(X, y) for alpha in np.geomspace(50, 1.1, 15)]
norms = [np.abs(model.stump_weights_).sum() for model in path]

_, axes = plt.subplots(1, 2, figsize=(9, 3.6), layout="constrained")
for ax, name, (rows, labels) in zip(
    axes, ["training", "test"], [(X, y), (X_test, y_test)], strict=True
):
    ax.plot(boost.l1_norms_, list(boost.staged_exponential_loss(rows, labels)), label="AdaBoost")
    losses = [exponential_loss(labels, model.decision_function(rows)) for model in path]
    ax.plot(norms, losses, "o", label="L1 penalty")
    ax.set(xlabel="L1 norm of the votes", ylabel=f"{name} exponential loss")
axes[0].legend()
plt.show()
