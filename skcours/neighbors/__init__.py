"""Nearest neighbours and Parzen rules."""

from skcours.neighbors._knn import KNeighborsClassifier, KNeighborsRegressor
from skcours.neighbors._knn_cv import KNeighborsClassifierCV
from skcours.neighbors._parzen import ParzenClassifier

__all__ = [
    "KNeighborsClassifier",
    "KNeighborsClassifierCV",
    "KNeighborsRegressor",
    "ParzenClassifier",
]
