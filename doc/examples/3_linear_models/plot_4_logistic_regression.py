"""
Logistic regression by Newton's method
======================================

Versicolor and virginica irises overlap a little, so the likelihood has a maximum. Near it, each
Newton step doubles the number of correct digits.
"""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import load_iris

from skcours.inference import summary
from skcours.linear_model import LogisticRegression, logistic_path
from skcours.plot import CoefficientPathDisplay

iris = load_iris(as_frame=True)
X, y = iris.data.rename(columns=lambda name: name[:-5]), iris.target_names[iris.target]
X_pair, y_pair = X[y != "setosa"], y[y != "setosa"]
model = LogisticRegression(C=np.inf).fit(X_pair, y_pair)
print(summary(model, X_pair, y_pair))

_, (left, right) = plt.subplots(1, 2, figsize=(9, 3.6), layout="constrained")
gaps = model.log_likelihood_curve_[-1] - model.log_likelihood_curve_
left.semilogy(np.flatnonzero(gaps > 0) + 1, gaps[gaps > 0], "o-")
left.set(xlabel="Newton step", ylabel="log-likelihood still to gain")
for name, marker in zip(model.classes_, "os", strict=True):
    rows = X_pair[y_pair == name]
    right.plot(model.decision_function(rows), model.predict_proba(rows)[:, 1], marker, label=name)
right.set(xlabel="log-odds a0 + a·x", ylabel="probability of virginica")
right.legend()

# %%
# With a penalty
# --------------
# Setosa can be separated from the others, so with all three species the likelihood has no maximum,
# and an unpenalised fit warns. A penalty keeps the coefficients finite. With L1 each species uses
# few measurements; the coefficients grow as C, the inverse of the penalty, rises.

standardized = (X - X.mean()) / X.std(ddof=0)
path = logistic_path(standardized, y, Cs=np.geomspace(0.01, 100, 60), l1_ratio=1)
_, axes = plt.subplots(1, 3, figsize=(10, 3.4), layout="constrained")
for ax, name, coefs in zip(axes, path.classes, path.coefs, strict=True):
    CoefficientPathDisplay(path.Cs, coefs, feature_names=X.columns, xlabel="C").plot(ax)
    ax.set_title(name)
plt.show()
