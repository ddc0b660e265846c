"""
The elastic net on correlated groups
====================================

There are 20 rows and 60 columns, of which 30 matter, in three groups of near copies. The lasso
picks a few of each group. An added L2 penalty shares the weight within a group, but it shrinks a
second time. Rescaling by 1 + λ2 undoes that shrinkage.
"""

import matplotlib.pyplot as plt
import numpy as np

from skcours.datasets import make_correlated_groups
from skcours.linear_model import enet_path
from skcours.textbook import PenalizedRegression

X, y, truth = make_correlated_groups(20, 60, random_state=0)
models = {
    "lasso": PenalizedRegression(lambda1=20, lambda2=0),
    "naive elastic net": PenalizedRegression(lambda1=20, lambda2=0.5),
    "rescaled elastic net": PenalizedRegression(lambda1=20, lambda2=0.5, rescale=True),
}
_, axes = plt.subplots(3, figsize=(8, 6), sharex=True, sharey=True, layout="constrained")
for ax, (name, model) in zip(axes, models.items(), strict=True):
    coef = model.set_params(standardize="unit_norm").fit(X, y).coef_
    ax.bar(range(60), coef)
    ax.step(range(60), truth, "k:", where="mid", label="truth")
    ax.set(title=f"{name}: {np.count_nonzero(coef)} columns", ylabel="coefficient")
axes[0].legend()
axes[2].set_xlabel("column")

# %%
# However small its penalty, the lasso saturates at n − 1 columns. The elastic net does not.

X, y = X - X.mean(axis=0), y - y.mean()
X /= np.linalg.norm(X, axis=0)
_, ax = plt.subplots(figsize=(6.4, 3.8), layout="constrained")
for name, l1_ratio, style in [("lasso", 1, "-"), ("elastic net", 0.5, "--")]:
    alphas, coefs, _ = enet_path(X, y, l1_ratio=l1_ratio, eps=1e-4, tol=1e-10)
    ax.semilogx(2 * 20 * l1_ratio * alphas, np.count_nonzero(coefs, axis=0), style, label=name)
ax.axhline(19, color="black", linestyle=":", label="n − 1")
ax.set(xlabel="λ1", ylabel="columns in use")
ax.invert_xaxis()
ax.legend()
plt.show()
