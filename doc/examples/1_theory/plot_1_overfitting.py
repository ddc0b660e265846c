"""
Underfitting and overfitting
============================

Twelve noisy points of a cosine are fitted by polynomials. A line is too stiff, a parabola is fair,
and degree 12 passes through every point, noise included.
"""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler, PolynomialFeatures

from skcours.datasets import make_cosine
from skcours.linear_model import LinearRegression


def draw_fit(ax, n_samples, degree, end=np.pi):
    X, y = make_cosine(n_samples, random_state=0)
    basis = PolynomialFeatures(degree, include_bias=False)
    model = make_pipeline(MaxAbsScaler(), basis, LinearRegression()).fit(X, y)
    grid = np.linspace(-np.pi, end, 400)[:, None]
    ax.plot(grid, np.cos(grid), "k:", label="cos x")
    ax.plot(grid, model.predict(grid), label="fit")
    ax.plot(X, y, "o", markersize=4)
    error = np.mean((y - model.predict(X)) ** 2)
    title = f"n = {n_samples}, degree {degree}\ntraining error {error:.3f}"
    ax.set(title=title, xlabel="x", ylabel="y", ylim=(-2.5, 2.5))
    return model


_, axes = plt.subplots(1, 3, figsize=(9, 3.4), layout="constrained")
models = [draw_fit(ax, 12, degree) for ax, degree in zip(axes, [1, 2, 12], strict=True)]
axes[0].legend()

# %%
# Degree 12 has 13 unknowns for 12 points, so many polynomials fit exactly. The fit reports the
# rank, and takes the one whose slopes have the least norm.

print(f"rank {models[-1][-1].rank_} for 12 slopes")

# %%
# More data
# ---------
# With 50 points the same degree is calm. But nothing holds a polynomial where there are no data:
# past π it leaves the cosine at once.

_, axes = plt.subplots(1, 3, figsize=(9, 3.4), layout="constrained")
draw_fit(axes[0], 12, 12)
draw_fit(axes[1], 50, 12)
draw_fit(axes[2], 50, 12, end=2 * np.pi)
plt.show()
