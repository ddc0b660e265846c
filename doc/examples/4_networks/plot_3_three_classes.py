"""
A network for three classes
===========================

Five sigmoid units feed a softmax, and are trained online for 100 passes. Each output is the
probability of a class, and the largest wins.
"""

import warnings

import matplotlib.pyplot as plt
import numpy as np
from sklearn.exceptions import ConvergenceWarning

from skcours.datasets import make_plane
from skcours.neural_network import MLPClassifier
from skcours.plot import DecisionRegionDisplay

X, y = make_plane(150, n_classes=3, noise=0.15, random_state=0)
network = MLPClassifier(
    hidden_layer_sizes=(5,),
    activation="logistic",
    solver="online",
    learning_rate_init=0.1,
    alpha=0,
    init_range=0.01,
    max_iter=100,
    n_iter_no_change=100,
    random_state=0,
)
# We stop after 100 passes on purpose.
with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
    network.fit(X, y)

display = DecisionRegionDisplay.from_estimator(network, X, y)
display.ax_.set_title(f"training error {1 - network.score(X, y):.1%}")

# %%
# The probabilities change quickly at the boundaries, and sum to 1 everywhere.

x1, x2 = np.meshgrid(*display.grid)
probabilities = network.predict_proba(np.c_[x1.ravel(), x2.ravel()])
figure, axes = plt.subplots(1, 3, figsize=(9, 3), layout="constrained")
for label, ax in enumerate(axes):
    image = ax.contourf(x1, x2, probabilities[:, label].reshape(x1.shape), np.linspace(0, 1, 11))
    ax.set(title=f"class {label}", xlabel="x1", ylabel="x2")
figure.colorbar(image, ax=axes, label="probability")
plt.show()
