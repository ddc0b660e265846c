"""
Does chemistry reveal a wine's grape?
=====================================

Thirteen chemical measurements describe 178 Italian wines. We hide the cultivar of each, look for
groups, and only then compare.
"""

import matplotlib.pyplot as plt
import pandas as pd
from sklearn.datasets import load_wine
from sklearn.metrics import adjusted_rand_score, silhouette_score
from sklearn.preprocessing import StandardScaler

from skcours.cluster import KMeans
from skcours.decomposition import PCA
from skcours.plot import CorrelationCircleDisplay, ScreeDisplay

X, cultivar = load_wine(return_X_y=True, as_frame=True)
X = X.rename(columns={"od280/od315_of_diluted_wines": "od280/od315"})
print(f"Unscaled, one axis takes {PCA().fit(X).explained_variance_ratio_[0]:.1%} of the inertia.")

# %%
# That axis is merely proline, whose numbers are the largest. The units are arbitrary, so use normed
# PCA. Two components then hold more than half of the inertia. The first follows the phenols, and
# the second colour and alcohol.

pca = PCA(scale=True).fit(X)
_, axes = plt.subplots(1, 2, figsize=(10, 4), width_ratios=[1, 2], layout="constrained")
ScreeDisplay.from_estimator(pca, ax=axes[0])
CorrelationCircleDisplay.from_estimator(pca, X, ax=axes[1])

# %%
# How many groups?
# ----------------
# The within-cluster sum always falls as k grows. The silhouette has a peak.

standardized = StandardScaler().fit_transform(X)
partitions = {
    k: KMeans(k, n_init=10, random_state=0).fit_predict(standardized) for k in range(2, 8)
}
silhouettes = {k: silhouette_score(standardized, labels) for k, labels in partitions.items()}
k = max(silhouettes, key=silhouettes.get)
labels, scores = partitions[k], pca.transform(X)

_, (left, right) = plt.subplots(1, 2, figsize=(9, 3.8), layout="constrained")
left.plot(list(silhouettes), list(silhouettes.values()), "o-")
left.set(xlabel="clusters k", ylabel="silhouette")
for cluster in range(k):
    right.plot(*scores[labels == cluster, :2].T, "os^Dv"[cluster], label=f"cluster {cluster}")
right.set(xlabel="component 1", ylabel="component 2")
right.legend()
plt.show()

print(pd.crosstab(cultivar.rename("cultivar"), labels, colnames=["cluster"]))
raw = KMeans(k, n_init=10, random_state=0).fit_predict(X)
print(f"ARI {adjusted_rand_score(cultivar, labels):.2f}", end=", ")
print(f"and without standardising {adjusted_rand_score(cultivar, raw):.2f}")

# %%
# Conclusion
# ----------
# Yes. With no labels at all, k-means finds three groups, and they are the cultivars for 172 of the
# 178 wines. The choice that mattered was the scaling: on the raw columns, the same method mostly
# sorts the wines by their proline.
