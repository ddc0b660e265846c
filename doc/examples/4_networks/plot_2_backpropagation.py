"""
Backpropagation learns a cosine
===============================

Three sigmoid units are trained one row at a time, from weights within ±0.01 of zero. At first the
units are all alike and the fit is flat. The loss sits on a plateau until they part.
"""

import warnings

import matplotlib.pyplot as plt
import numpy as np
from sklearn.exceptions import ConvergenceWarning

from skcours.datasets import make_cosine
from skcours.neural_network import MLPRegressor

X, y = make_cosine(12, random_state=0)
passes = [100, 200, 400]


def train(seed):
    network = MLPRegressor(
        hidden_layer_sizes=(3,),
        activation="logistic",
        solver="online",
        learning_rate_init=0.1,
        alpha=0,
        init_range=0.01,
        max_iter=400,
        n_iter_no_change=400,
        checkpoints=passes,
        random_state=seed,
    )
    # We stop after 400 passes on purpose.
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return network.fit(X, y)


networks = [train(seed) for seed in range(5)]
shown, grid = networks[-1], np.linspace(-np.pi, np.pi, 200)[:, None]

_, (left, right) = plt.subplots(1, 2, figsize=(9, 3.8), layout="constrained")
for count, fit, style in zip(passes, shown.staged_predict(grid), [":", "--", "-"], strict=True):
    left.plot(grid, fit, style, label=f"{count} passes")
left.plot(X, y, "ko", markersize=4)
left.set(title="one start", xlabel="x", ylabel="y")
left.legend()
for network in networks:
    right.plot(2 * network.objective_curve_, color="C0" if network is shown else "0.75", lw=0.8)
right.set(title="the same, among four others", xlabel="pass", ylabel="mean squared error")
plt.show()

# %%
# When they part is a matter of luck: some starts are still on the plateau after 400 passes. So a
# flat loss early in training is no sign of convergence. The default, wider start avoids the wait.
