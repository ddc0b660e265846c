"""
Neighbours, rejection and costs
===============================

One neighbour gives ragged regions that follow every stray point. Nine give smooth ones.
"""

import matplotlib.pyplot as plt

from skcours.datasets import make_plane
from skcours.decision import MinimumRiskClassifier
from skcours.metrics import error_and_coverage, error_coverage_curve, expected_loss
from skcours.neighbors import KNeighborsClassifier
from skcours.plot import DecisionRegionDisplay

X, y = make_plane(100, noise=0.6, random_state=0)
X_test, y_test = make_plane(2000, noise=0.6, random_state=1)

_, axes = plt.subplots(1, 2, figsize=(8, 4.2), layout="constrained")
for ax, k in zip(axes, [1, 9], strict=True):
    knn = KNeighborsClassifier(k).fit(X, y)
    DecisionRegionDisplay.from_estimator(knn, X, y, ax=ax)
    ax.set_title(f"k = {k}: test error {1 - knn.score(X_test, y_test):.1%}")

# %%
# The neighbours' shares estimate probabilities, on which a decision can be built. On the left we
# abstain unless a class has more than 60% of the votes. On the right, missing a +1 costs five times
# a false alarm, and its region grows.

# sphinx_gallery_thumbnail_number = 2
loss = [[0, 1], [5, 0]]  # the truth in rows, the answer in columns, in the order -1, +1
cautious = MinimumRiskClassifier(knn, reject_confidence=0.6).fit(X, y)
costed = MinimumRiskClassifier(knn, loss=loss).fit(X, y)

_, axes = plt.subplots(1, 2, figsize=(8, 4.2), layout="constrained")
DecisionRegionDisplay.from_estimator(cautious, X, y, ax=axes[0]).ax_.set_title("reject at 60%")
DecisionRegionDisplay.from_estimator(costed, X, y, ax=axes[1]).ax_.set_title("unequal costs")
for name, model in [("majority vote", knn), ("minimum risk", costed)]:
    print(f"{name}: mean cost {expected_loss(y_test, model.predict(X_test), loss=loss):.3f}")

# %%
# The more rows are rejected, the fewer errors are made on the others.

confidence = knn.predict_proba(X_test).max(axis=1)
errors, coverages, _ = error_coverage_curve(y_test, knn.predict(X_test), confidence)
error, coverage = error_and_coverage(
    y_test, cautious.predict(X_test), reject_label=cautious.reject_label_
)
_, ax = plt.subplots(figsize=(6, 3.6), layout="constrained")
ax.plot(coverages, errors, "o-")
ax.plot(coverage, error, "s", markersize=9, label="reject at 60%")
ax.set(xlabel="share of rows answered", ylabel="error on those rows", ylim=(0, None))
ax.legend()
plt.show()
