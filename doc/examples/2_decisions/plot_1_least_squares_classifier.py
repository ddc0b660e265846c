"""
A classifier from least squares, and its ROC curve
==================================================

Code the classes as ±1, regress, and answer +1 where the score g is positive. On x1 and x2 the
boundary is straight. Adding the product x1 x2 lets it bend.
"""

import matplotlib.pyplot as plt
from sklearn.metrics import RocCurveDisplay
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures

from skcours.datasets import make_plane
from skcours.linear_model import RidgeClassifier
from skcours.metrics import binary_report
from skcours.plot import DecisionRegionDisplay

X, y = make_plane(60, random_state=0)
X_test, y_test = make_plane(200, random_state=1)
straight = RidgeClassifier(alpha=0).fit(X, y)
basis = PolynomialFeatures(interaction_only=True, include_bias=False)
curved = make_pipeline(basis, RidgeClassifier(alpha=0)).fit(X, y)

_, axes = plt.subplots(1, 2, figsize=(8, 4.2), layout="constrained")
for ax, model, name in zip(axes, [straight, curved], ["x1, x2", "x1, x2, x1 x2"], strict=True):
    DecisionRegionDisplay.from_estimator(model, X, y, ax=ax)
    ax.set_title(f"{name}: test error {1 - model.score(X_test, y_test):.1%}")

# %%
# Moving the threshold
# --------------------
# Answer +1 where g ≥ δ. A lower δ finds more of the positive test rows, and raises more false
# alarms.

_, axes = plt.subplots(1, 3, figsize=(9, 3.6), layout="constrained")
reports = {}
for ax, delta in zip(axes, [0.5, 0, -0.5], strict=True):
    rule = FixedThresholdClassifier(straight, threshold=delta).fit(X, y)
    DecisionRegionDisplay.from_estimator(rule, X_test, y_test, ax=ax)
    ax.set_title(f"δ = {delta}")
    reports[delta] = binary_report(y_test, rule.predict(X_test))
print(reports[0])

# %%
# Each threshold is one point of the ROC curve. A classifier that answers at random lies on the
# diagonal.

_, ax = plt.subplots(figsize=(5, 4.8), layout="constrained")
RocCurveDisplay.from_estimator(straight, X_test, y_test, name="g", plot_chance_level=True, ax=ax)
for delta, report in reports.items():
    point = report.false_positive_rate, report.sensitivity
    ax.plot(*point, "o", color="C1")
    ax.annotate(f"δ = {delta}", point, (6, -12), textcoords="offset points")
ax.set(xlabel="false positive rate", ylabel="sensitivity")
plt.show()
