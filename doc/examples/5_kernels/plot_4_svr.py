"""
Regression with a tube
======================

Support vector regression pays nothing for a row within ε of the fit. The ringed rows, on the tube
or outside it, are the support vectors, and alone determine the fit. A wider tube needs fewer.
"""

import matplotlib.pyplot as plt

from skcours.datasets import make_cosine
from skcours.plot import TubeDisplay
from skcours.svm import SVR

X, y = make_cosine(30, random_state=0)
kernels = {
    "linear": {"kernel": "linear"},
    "degree 2": {"kernel": "poly", "degree": 2, "gamma": 1, "coef0": 1},
    "Gaussian": {"gamma": 0.5},
}
_, axes = plt.subplots(2, 3, figsize=(10, 6), sharey=True, layout="constrained")
for row, epsilon in zip(axes, [0.1, 0.2], strict=True):
    for ax, (name, kernel) in zip(row, kernels.items(), strict=True):
        svr = SVR(epsilon=epsilon, **kernel).fit(X, y)
        TubeDisplay.from_estimator(svr, X, y, ax=ax, legend=False)
        ax.set_title(f"{name}, ε = {epsilon}\n{len(svr.support_)} support vectors")
plt.show()
