"""
Which tumours need a second look?
=================================

Thirty measurements of cell nuclei describe 569 breast tumours. Suppose that missing a malignant one
costs twenty false alarms, and that a second look by a specialist costs half of one. These costs are
made up for the exercise. What should a screening rule do?
"""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skcours.decision import MinimumRiskClassifier
from skcours.linear_model import LogisticRegressionCV
from skcours.metrics import ExpectedLossScorer, binary_report
from skcours.model_selection import mcnemar_test
from skcours.plot import CrossValidationDisplay
from skcours.svm import SVCCV

data = load_breast_cancer(as_frame=True)
X, y = data.data, data.target.map(dict(enumerate(data.target_names)))
X_train, X_test, y_train, y_test = train_test_split(X, y, test_size=0.4, stratify=y, random_state=0)

# %%
# Choose a model
# --------------
# Costs need good probabilities, so the penalty of a logistic regression is chosen by the log loss.
# A tuned Gaussian SVM is its rival.

search = LogisticRegressionCV(Cs=np.geomspace(1e-2, 1e2, 17), scoring="neg_log_loss")
logistic = make_pipeline(StandardScaler(), search).fit(X_train, y_train)
svm = make_pipeline(StandardScaler(), SVCCV()).fit(X_train, y_train)
CrossValidationDisplay.from_estimator(search)

print(binary_report(y_test, logistic.predict(X_test), pos_label="malignant"))
test = mcnemar_test(y_test, svm.predict(X_test), logistic.predict(X_test))
print(f"\nThe SVM's accuracy differs by {test.difference:+.3f}: p = {test.p_value:.2f}")

# %%
# Decide
# ------
# The test set cannot tell the two apart, so keep the simpler. Now let it use the costs.

classes = ["benign", "malignant"]
loss = pd.DataFrame([[0, 1], [20, 0]], index=classes, columns=classes)
rules = {
    "most probable class": logistic,
    "least risk": MinimumRiskClassifier(logistic, loss=loss),
    "least risk, or a second look": MinimumRiskClassifier(logistic, loss=loss, reject_cost=0.5),
}
scorer = ExpectedLossScorer(loss, reject_cost=0.5)
costs = [-100 * scorer(rule.fit(X_train, y_train), X_test, y_test) for rule in rules.values()]

_, ax = plt.subplots(figsize=(7, 2.4), layout="constrained")
ax.bar_label(ax.barh(list(rules), costs), fmt=" %.1f")
ax.set(xlabel="cost for 100 test tumours", xmargin=0.1)
ax.invert_yaxis()
plt.show()

answers = rules["least risk, or a second look"].predict(X_test)
print(pd.crosstab(y_test.rename("truth"), answers, colnames=["answer"]))

# %%
# Conclusion
# ----------
# The most probable class is right for 96% of the tumours, yet it misses 7 of the 85 malignant ones.
# Sending one tumour in seven to a specialist leaves a single miss, and cuts the cost to about a
# quarter. The decision rule mattered more than the choice of model. With so few misses, these costs
# are rough: one more would add 9 to a bar.
