"""Nearest neighbours, Parzen densities and Parzen rules."""

from skcours.neighbors._density import KernelDensity
from skcours.neighbors._graphs import kneighbors_graph, radius_neighbors_graph
from skcours.neighbors._knn import KNeighborsClassifier, KNeighborsRegressor
from skcours.neighbors._knn_cv import KNeighborsClassifierCV
from skcours.neighbors._parzen import ParzenClassifier
from skcours.neighbors._unsupervised import KNeighborsTransformer, NearestNeighbors

__all__ = [
    "KNeighborsClassifier",
    "KNeighborsClassifierCV",
    "KNeighborsRegressor",
    "KNeighborsTransformer",
    "KernelDensity",
    "NearestNeighbors",
    "ParzenClassifier",
    "kneighbors_graph",
    "radius_neighbors_graph",
]
