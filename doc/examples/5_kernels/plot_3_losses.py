"""
The losses, side by side
========================

The 0-1 loss is flat almost everywhere, so it cannot be descended. The hinge of the SVM and the
exponential of boosting are convex and lie above it. In regression, the ε-insensitive loss ignores
small residuals, and grows more slowly than the square on large ones.
"""

import matplotlib.pyplot as plt
import numpy as np

from skcours.metrics import epsilon_insensitive_loss, exponential_loss

t = np.linspace(-2.5, 2.5, 201)
_, (left, right) = plt.subplots(1, 2, figsize=(9, 3.8), layout="constrained")

left.step(t, t < 0, "k", where="post", label="0-1")
left.plot(t, np.maximum(1 - t, 0), "--", label="hinge")
left.plot(t, [exponential_loss([1], [m], pos_label=1) for m in t], "-.", label="exponential")
left.set(xlabel="margin y f(x)", ylabel="loss", ylim=(-0.1, 4))
left.legend()

right.plot(t, t**2, "k", label="squared")
tube = [epsilon_insensitive_loss([residual], [0], epsilon=0.5) for residual in t]
right.plot(t, tube, "--", label="ε-insensitive, ε = 0.5")
right.set(xlabel="residual y − f(x)", ylabel="loss", ylim=(-0.1, 4))
right.legend()
plt.show()
