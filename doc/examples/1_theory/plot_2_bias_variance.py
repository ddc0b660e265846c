"""
Bias and variance
=================

Draw the noise of the cosine again and again, and fit each sample. The mean of the fits misses the
regression function by the bias. The fits scatter about their mean by the variance.
"""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures

from skcours.datasets import make_cosine
from skcours.linear_model import LinearRegression
from skcours.model_selection import simulate_bias_variance
from skcours.plot import BiasVarianceDisplay

X, _ = make_cosine(12)
grid = np.linspace(-np.pi, np.pi, 200)[:, None]
model = make_pipeline(PolynomialFeatures(include_bias=False), LinearRegression())
simulation = {"noise_variance": 0.08, "n_repeats": 80, "random_state": 0}

_, axes = plt.subplots(1, 3, figsize=(9, 3.4), layout="constrained")
for ax, degree in zip(axes, [1, 4, 10], strict=True):
    model.set_params(polynomialfeatures__degree=degree)
    terms = simulate_bias_variance(model, np.cos, X, grid, **simulation)
    ax.plot(grid, terms.predictions[:30].T, color="C0", alpha=0.3, linewidth=0.7)
    ax.plot(grid, terms.predictions.mean(axis=0), color="C1", linewidth=2.5, label="mean fit")
    ax.plot(grid, np.cos(grid), "k:", label="cos x")
    title = f"degree {degree}\nbias² {terms.squared_bias:.3f}, variance {terms.variance:.3f}"
    ax.set(title=title, xlabel="x", ylabel="y", ylim=(-2, 2))
axes[0].legend()

# %%
# As the degree rises the bias falls and the variance grows: at the 12 points it is
# 0.08 (degree + 1) / 12. With the noise, they add up to the error, which is least in between.

display = BiasVarianceDisplay.from_function(
    model,
    np.cos,
    X,
    param_name="polynomialfeatures__degree",
    param_range=range(1, 12),
    **simulation,
)
display.ax_.set_ylim(0, 0.3)
plt.show()
