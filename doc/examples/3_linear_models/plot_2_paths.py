"""
The paths of ridge, the lasso and LARS
======================================

Ten measurements predict the progress of diabetes. As the penalty λ falls, ridge lets all the
coefficients grow together, while the lasso admits them one at a time. The columns have unit norm.
"""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import load_diabetes
from sklearn.model_selection import KFold

from skcours.linear_model import Lars, LassoCV, LassoLars, lasso_path, ridge_path
from skcours.plot import CoefficientPathDisplay, CrossValidationDisplay

X, y = load_diabetes(return_X_y=True, as_frame=True)
n = len(X)
ridge = ridge_path(X, y, alphas=np.geomspace(1e3, 1e-4, 100))
alphas, coefs, _ = lasso_path(X, y - y.mean(), eps=1e-4)


def draw(ax, title, values, coefs, xlabel):
    CoefficientPathDisplay(values, coefs, feature_names=X.columns, xlabel=xlabel).plot(ax)
    ax.set_title(title)


_, axes = plt.subplots(1, 2, figsize=(9, 4.2), layout="constrained")
draw(axes[0], "ridge", ridge.alphas, ridge.coefs, "λ = alpha")
draw(axes[1], "lasso", 2 * n * alphas, coefs, "λ = 2n alpha")

# %%
# Against the budget τ = ‖a‖₁ the paths are straight between knots, and LARS computes them exactly.
# The lasso differs from it in one event: s3 reaches 0, leaves, and returns with the other sign.

_, axes = plt.subplots(1, 2, figsize=(9, 4.2), layout="constrained")
for ax, title, model in zip(axes, ["LARS", "lasso"], [Lars(), LassoLars(alpha=0)], strict=True):
    model.fit(X, y)
    draw(ax, title, model.l1_norms_, model.coef_path_, "τ")
    events = [("+" if kind == "enter" else "−") + X.columns[j] for j, kind in model.events_]
    print(f"{title:>5}:", *events)

# %%
# Cross-validation chooses a point of the path. The curve is flat near its minimum, so the
# one-standard-error rule can afford a much larger penalty.

model = LassoCV(cv=KFold(10, shuffle=True, random_state=0), cv_rule="one_se").fit(X, y)
CrossValidationDisplay.from_estimator(model)
print(f"λ = {2 * n * model.alpha_:.0f} keeps", *X.columns[model.coef_ != 0])
plt.show()
