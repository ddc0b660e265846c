"""
Two cures for an ill-posed problem
==================================

We see a signal f through a blur A, with a little noise. Solving A f = y exactly amplifies that
noise beyond all use. Ridge penalises ‖f‖². Landweber's iteration, f ← f + Aᵀ(y − A f), has no
penalty and just stops early. Both recover the two bumps.
"""

import matplotlib.pyplot as plt
import numpy as np

from skcours.datasets import make_blurred_signal
from skcours.kernel_ridge import IterativeKernelRegressor
from skcours.linear_model import ridge_path

A, y, signal = make_blurred_signal(random_state=0)
steps = np.unique(np.geomspace(1, 20_000, 50).astype(int))

iteration = IterativeKernelRegressor(
    steps[-1], method="landweber", kernel="linear", step=1, fit_intercept=False
).fit(A, y)
landweber = iteration.dual_coef_path_[steps - 1] @ A
ridge = ridge_path(A, y, alphas=1 / steps, fit_intercept=False).coefs.T

_, (left, right) = plt.subplots(1, 2, figsize=(9, 3.8), layout="constrained")
left.plot(signal, "k:", label="signal")
left.plot(y, ".", color="0.6", markersize=3, label="observed")
for name, fits, style in [("Landweber", landweber, "-"), ("ridge", ridge, "--")]:
    errors = np.linalg.norm(np.array(fits) - signal, axis=1)
    left.plot(fits[errors.argmin()], style, label=f"best {name}")
    right.semilogx(steps, errors, style, label=name)
left.set(xlabel="position", ylabel="value")
right.set(xlabel="steps t, or 1 / λ", ylabel="distance to the signal")
left.legend(fontsize="small")
right.legend()

# %%
# The reason is that both damp the directions with a small singular value s, where the noise
# outweighs the signal. Stopping after t steps is close to a penalty λ = 1 / t.

s = np.geomspace(1e-3, 1, 200)
_, ax = plt.subplots(figsize=(6.4, 3.6), layout="constrained")
ax.semilogx(s, iteration.filter_factors(s**2)[99], label="Landweber, t = 100: 1 − (1 − s²)ᵗ")
ax.semilogx(s, s**2 / (s**2 + 0.01), "--", label="ridge, λ = 0.01: s² / (s² + λ)")
ax.set(xlabel="singular value s", ylabel="share of the direction that is kept")
ax.legend()
plt.show()
