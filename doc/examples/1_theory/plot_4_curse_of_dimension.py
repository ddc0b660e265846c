"""
The curse of dimension
======================

Spread n points through the unit ball. How far from the centre is the closest one? In ten
dimensions, even 20,000 points leave it more than a third of the way to the rim.
"""

import matplotlib.pyplot as plt
import numpy as np

from skcours.datasets import make_uniform_ball
from skcours.theory import (
    distance_concentration,
    median_nearest_distance,
    nearest_distance_sample_size,
)

sizes = [20, 500, 20_000]
print("      ", *(f"{f'n = {n}':>10}" for n in sizes))
for p in [1, 3, 10]:
    print(f"p = {p:<2}", *(f"{d:10.5f}" for d in median_nearest_distance(sizes, p)))
print(f"To come within 0.03 at p = 10 takes {nearest_distance_sample_size(0.03, 10):.3g} points.")

# %%
# On the left, the formula's lines pass through the medians of 100 simulations. On the right, 200
# points fill a cube: as p grows, the farthest is hardly farther than the closest. Methods that rely
# on neighbours then have little to go on.

_, (left, right) = plt.subplots(1, 2, figsize=(9, 3.8), layout="constrained")
dimensions, simulated = np.arange(1, 31), [1, 3, 5, 10, 20, 30]
for n, marker in [(20, "o"), (500, "s")]:
    (line,) = left.plot(dimensions, median_nearest_distance(n, dimensions))
    radii = [
        np.linalg.norm(make_uniform_ball(100 * n, p, random_state=0), axis=1) for p in simulated
    ]
    medians = np.median(np.reshape(radii, (-1, 100, n)).min(axis=2), axis=1)
    left.plot(simulated, medians, marker, color=line.get_color(), label=f"n = {n}")
left.set(xlabel="dimension p", ylabel="median distance to the closest point", ylim=(0, 1))
left.legend()

rng = np.random.default_rng(0)
dimensions = [2, 3, 5, 10, 30, 100, 300, 1000]
ratios = [np.median(distance_concentration(rng.random((200, p)))) for p in dimensions]
right.loglog(dimensions, ratios, "o-")
right.axhline(1, color="black", linestyle=":")
right.set(xlabel="dimension p", ylabel="farthest distance / closest distance")
plt.show()
