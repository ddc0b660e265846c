"""
Why the lasso sets coefficients to zero
=======================================

Minimise the RSS within a budget. Its contours grow from the least squares solution until they touch
the allowed region. They touch a disc anywhere, but a diamond most often at a corner, where a
coefficient is exactly 0.
"""

import matplotlib.pyplot as plt
import numpy as np

from skcours.linear_model import LinearRegression
from skcours.textbook import ConstrainedRegression

rng = np.random.default_rng(0)
X = rng.multivariate_normal([0, 0], [[1, 0.3], [0.3, 1]], 100)
X -= X.mean(axis=0)
y = X @ [1.2, 3.8] + rng.normal(size=100)
best = LinearRegression().fit(X, y).coef_


def excess_rss(a):
    return np.sum(((a - best) @ X.T) ** 2, axis=-1)


a1, a2 = np.meshgrid(np.linspace(-2.5, 4, 131), np.linspace(-2.5, 6, 171))
regions = {
    "ridge: a1² + a2² ≤ 2": (0, a1**2 + a2**2),
    "lasso: |a1| + |a2| ≤ 2": (1, abs(a1) + abs(a2)),
}
_, axes = plt.subplots(1, 2, figsize=(8, 5.2), layout="constrained")
for ax, (title, (l1_share, size)) in zip(axes, regions.items(), strict=True):
    coef = ConstrainedRegression(tau=2, l1_share=l1_share).fit(X, y).coef_
    levels = excess_rss(coef) * np.array([0.1, 0.4, 1])
    ax.contourf(a1, a2, size, [-1, 2], colors="C0", alpha=0.3)
    ax.contour(a1, a2, excess_rss(np.dstack([a1, a2])), levels, colors="C1")
    ax.plot(*best, "k+", label="least squares")
    ax.plot(*coef, "ko", label=f"solution ({coef[0]:.2f}, {coef[1]:.2f})")
    ax.axhline(0, color="0.6", linewidth=0.6)
    ax.axvline(0, color="0.6", linewidth=0.6)
    ax.set(title=title, xlabel="a1", ylabel="a2", aspect="equal")
    ax.legend(loc="lower right")
plt.show()
