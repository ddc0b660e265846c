"""
What predicts the progress of diabetes?
=======================================

For 442 patients we have age, sex, body mass index, blood pressure and six blood measurements, and
the progress of the disease a year later. Which of them matter, and is a linear model enough?
"""

import matplotlib.pyplot as plt
from sklearn.datasets import load_diabetes
from sklearn.model_selection import RepeatedKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skcours.inference import summary
from skcours.linear_model import LassoCV, LinearRegression
from skcours.model_selection import corrected_t_test
from skcours.plot import ResidualDisplay
from skcours.svm import SVR

X, y = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
full = LinearRegression().fit(X, y)
ResidualDisplay.from_estimator(full, X, y)
plt.show()

# %%
# The residuals are close to Gaussian and no row rules the fit. Their spread changes with the fitted
# value, so we ask for standard errors that allow for that.

print(summary(full, X, y, cov_type="HC3"))
print(f"\ns1 and s2 have a correlation of {X.s1.corr(X.s2):.2f}")

# %%
# A shorter list
# --------------
# The blood measurements overlap, so their separate effects are poorly known. The lasso chooses a
# few. To judge it fairly, the choice is made again inside every fold.

lasso = LassoCV(standardize=True, cv_rule="one_se")
print("The lasso keeps", *X.columns[lasso.fit(X, y).coef_ != 0])

folds = RepeatedKFold(n_splits=5, n_repeats=4, random_state=0)
baseline = cross_val_score(full, X, y, cv=folds)
print(f"least squares: R² {baseline.mean():.3f}")
svr = make_pipeline(StandardScaler(), SVR(C=100, epsilon=20, gamma=0.02))
for name, model in [("lasso", lasso), ("Gaussian SVR", svr)]:
    scores = cross_val_score(model, X, y, cv=folds)
    test = corrected_t_test(scores, baseline, n_train=4, n_test=1)
    print(f"{name}: R² {scores.mean():.3f}, p = {test.p_value:.2f} against least squares")

# %%
# Conclusion
# ----------
# Body mass index, s5, blood pressure and sex have clear effects; with them known, age adds nothing
# that we can detect. A linear model explains about half of the variance on new patients. A Gaussian
# kernel does not do measurably better, nor the lasso's six columns measurably worse. These are
# associations: the data cannot say what a change of weight would do.
