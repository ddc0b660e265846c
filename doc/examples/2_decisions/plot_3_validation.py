"""
Fit, choose, report
===================

Rows that fitted a model cannot judge it, and nor can rows that chose it. So split them in three,
or let each of k folds take its turn at validation.
"""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.model_selection import GridSearchCV, KFold

from skcours.datasets import make_plane
from skcours.model_selection import OneStandardErrorRule, train_validation_test_split
from skcours.neighbors import KNeighborsClassifier
from skcours.plot import CrossValidationDisplay

X, y = make_plane(400, noise=0.6, random_state=0)
train, valid, test = train_validation_test_split(np.arange(400), shuffle=False)
pool, folds = np.r_[train, valid], KFold(5, shuffle=True, random_state=0)

_, ax = plt.subplots(figsize=(8, 3), layout="constrained")
for height, split in enumerate([(train, valid), *folds.split(pool)]):
    for rows, color in zip([*split, test], ["C0", "C1", "0.8"], strict=True):
        ax.broken_barh([(row, 1) for row in rows], (-height - 0.4, 0.8), facecolor=color)
ax.legend(["fit", "choose", "report"], ncols=3, loc="lower center", bbox_to_anchor=(0.5, 1))
ax.set_yticks(-np.arange(6), ["50 / 25 / 25", *(f"fold {k}" for k in range(1, 6))])
ax.set_xlabel("row")

# %%
# The training error always prefers one neighbour. The validation error does not, but it is noisy.
# Five folds give a steadier curve and its standard error. Within that error the models are equal,
# and we take the simplest: the one with the most neighbours.

# sphinx_gallery_thumbnail_number = 2
ks = [1, 3, 5, 9, 15, 25, 41, 65, 101, 151, 199]
models = [KNeighborsClassifier(k).fit(X[train], y[train]) for k in ks]
_, (left, right) = plt.subplots(1, 2, figsize=(9, 3.8), layout="constrained")
for name, rows, style in [("training", train, "o-"), ("validation", valid, "s--")]:
    left.semilogx(ks, [1 - model.score(X[rows], y[rows]) for model in models], style, label=name)
left.set(xlabel="n_neighbors", ylabel="error")
left.legend()

rule = OneStandardErrorRule("n_neighbors", simpler="larger")
grid = {"n_neighbors": ks}
search = GridSearchCV(KNeighborsClassifier(), grid, scoring="accuracy", cv=folds, refit=rule)
CrossValidationDisplay.from_estimator(search.fit(X[pool], y[pool]), ax=right)
print(search.best_params_, f"has a test error of {1 - search.score(X[test], y[test]):.0%}")
plt.show()
