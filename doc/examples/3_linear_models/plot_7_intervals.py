"""
How sure is a fitted line?
==========================

A confidence interval is for the mean of y at some x. It is narrowest at the centre of the data, and
shrinks as 1 / √n. A prediction interval is for one new y, so it also holds the noise, which no
number of rows removes.
"""

import matplotlib.pyplot as plt
import numpy as np

from skcours.inference import summary
from skcours.linear_model import LinearRegression

rng = np.random.default_rng(1)
grid = np.linspace(-3, 3, 100)[:, None]

figure, axes = plt.subplots(1, 2, figsize=(9, 4), sharey=True, layout="constrained")
for ax, n_rows in zip(axes, (12, 200), strict=True):
    X = rng.uniform(-2, 2, (n_rows, 1))
    y = X[:, 0] + rng.normal(size=n_rows)
    model = LinearRegression().fit(X, y)
    result = summary(model, X, y)
    bands = {"a new y": result.prediction_interval(grid), "the mean": result.mean_interval(grid)}
    for (name, band), alpha in zip(bands.items(), (0.15, 0.4), strict=True):
        ax.fill_between(grid[:, 0], *band.T, color="C0", alpha=alpha, lw=0, label=f"95% for {name}")
    ax.plot(grid, model.predict(grid), label="fitted line")
    ax.plot(grid, grid, "k--", linewidth=1, label="true line")
    ax.plot(X, y, "k.", markersize=4)
    ax.set(title=f"{n_rows} rows", xlabel="x")
axes[0].set_ylabel("y")
figure.legend(*ax.get_legend_handles_labels(), loc="outside lower center", ncols=4)

# %%
# "95%" means that the intervals of 95 samples in 100 hold the truth. The usual ones suppose that
# the noise is the same everywhere. Here it grows with x², so they are too short. A robust
# covariance does without that supposition.

X = rng.uniform(-2, 2, (60, 1))
samples = X[:, 0] + X[:, 0] ** 2 * rng.normal(size=(100, 60))
models = [LinearRegression().fit(X, y) for y in samples]

_, axes = plt.subplots(1, 2, figsize=(9, 3.6), sharey=True, layout="constrained")
for ax, cov_type in zip(axes, ("nonrobust", "HC3"), strict=True):
    results = [summary(m, X, y, cov_type=cov_type) for m, y in zip(models, samples, strict=True)]
    lower, upper = np.transpose([result.conf_int()[1] for result in results])
    holds = (lower <= 1) & (upper >= 1)
    ax.vlines(range(100), lower, upper, colors=np.where(holds, "0.7", "C3"))
    ax.axhline(1, color="black", linewidth=1)
    ax.set(title=f'cov_type="{cov_type}": {holds.sum()} of 100 hold the slope', xlabel="sample")
axes[0].set_ylabel("95% interval for the slope")
plt.show()
