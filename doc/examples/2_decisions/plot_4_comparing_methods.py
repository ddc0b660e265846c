"""
Comparing methods over many data sets
=====================================

Rank five methods on each of twenty generated problems. Friedman's test asks whether the mean ranks
differ at all. Nemenyi's critical difference says which do: a bar joins those that are too close to
tell apart.
"""

import matplotlib.pyplot as plt
import pandas as pd
from sklearn.datasets import make_classification

from skcours.ensemble import AdaBoostClassifier
from skcours.linear_model import LogisticRegression
from skcours.model_selection import friedman_test
from skcours.naive_bayes import GaussianNB
from skcours.neighbors import KNeighborsClassifier
from skcours.plot import CriticalDifferenceDisplay
from skcours.svm import SVC

methods = {
    "SVM": SVC(),
    "k-NN": KNeighborsClassifier(),
    "AdaBoost": AdaBoostClassifier(),
    "logistic": LogisticRegression(),
    "naive Bayes": GaussianNB(),
}
scores = []
for seed in range(20):
    X, y = make_classification(600, 12, n_informative=2 + seed % 7, random_state=seed)
    fitted = {name: model.fit(X[:200], y[:200]) for name, model in methods.items()}
    scores.append({name: model.score(X[200:], y[200:]) for name, model in fitted.items()})

ranking = friedman_test(pd.DataFrame(scores))
print(f"Friedman's χ² is {ranking.statistic:.1f}, p = {ranking.p_value:.1g}")
CriticalDifferenceDisplay(ranking).plot()
plt.show()

# %%
# The verdict holds for problems like these. Other problems rank the methods otherwise.
