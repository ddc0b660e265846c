"""
Shattering and the VC bound
===========================

Lines achieve all 8 labellings of a triangle, but only 14 of the 16 of a square. No four points do
better, so the VC dimension of lines in the plane is 3.
"""

import matplotlib.pyplot as plt
import numpy as np

from skcours.theory import shatters, vc_bound, vc_sample_size

x1, x2 = np.meshgrid([-0.4, 1.4], [-0.4, 1.4])


def draw_labellings(points):
    points = np.array(points)
    result = shatters("half-spaces", points)
    n_rows = len(result.labellings) // 8
    figure, axes = plt.subplots(n_rows, 8, figsize=(9, 0.5 + 1.2 * n_rows), layout="constrained")
    figure.suptitle(f"{result.achieved.sum()} of {len(result.achieved)} labellings")
    for at, ax in enumerate(axes.flat):
        for label, marker in [(-1, "o"), (1, "s")]:
            ax.plot(*points[result.labellings[at] == label].T, marker)
        if (a := result.separators[at]) is not None:
            ax.contour(x1, x2, a[0] + a[1] * x1 + a[2] * x2, [0], colors="black")
        if not result.achieved[at]:
            ax.text(0.5, 0.5, "no line", ha="center", va="center")
        ax.set(xlim=(-0.4, 1.4), ylim=(-0.4, 1.4), xticks=[], yticks=[])


draw_labellings([[0, 0], [1, 0], [0.5, 1]])

# %%

draw_labellings([[0, 0], [0, 1], [1, 0], [1, 1]])
print("Three aligned points:", shatters("half-spaces", [[0, 0], [1, 1], [2, 2]]))

# %%
# One parameter, infinite dimension
# ---------------------------------
# The sign of sin(αx) shatters the points 1/10, 1/100, ... however many there are: the labels are
# written into the digits of α. Counting parameters does not measure capacity.

points, x = 10.0 ** -np.arange(1, 4), np.geomspace(7e-4, 0.12, 20_000)
figure, axes = plt.subplots(2, 4, figsize=(9, 3.6), sharex=True, sharey=True, layout="constrained")
for ax, positive in zip(axes.flat, map(np.array, np.ndindex(2, 2, 2)), strict=True):
    alpha = np.pi * (1 + np.sum((1 - positive) / points))
    heights = np.sin(alpha * points)
    ax.semilogx(x, np.sin(alpha * x), color="0.75", linewidth=0.6)
    ax.axhline(0, color="black", linewidth=0.6)
    for label, marker in [(0, "o"), (1, "s")]:
        ax.plot(points[positive == label], heights[positive == label], marker)
    ax.set_title(f"α = {alpha / np.pi:.0f} π")
figure.supxlabel("x")
figure.supylabel("sin(αx)")

# %%
# What a finite dimension guarantees
# ----------------------------------
# With probability 95%, the risk is below these curves, whatever the distribution of the data.

_, ax = plt.subplots(figsize=(6.4, 4), layout="constrained")
n = np.geomspace(50, 1e6, 200)
for h, style in [(3, "-"), (10, "--"), (30, "-.")]:
    ax.semilogx(n, vc_bound(n, h, empirical_risk=0.1), style, label=f"h = {h}")
    print(f"h = {h}: a risk of 0.15 takes {vc_sample_size(0.15, h, empirical_risk=0.1):,} rows")
ax.axhline(0.1, color="black", linestyle=":", label="training error")
ax.set(xlabel="training rows n", ylabel="bound on the risk", ylim=(0, 1))
ax.legend()
plt.show()
