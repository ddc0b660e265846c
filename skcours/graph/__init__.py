"""Similarity graphs, and the cuts of a partition."""

from skcours.graph._build import full_graph, knn_graph, local_scales, threshold_graph
from skcours.graph._cuts import cut, normalized_cut

__all__ = ["cut", "full_graph", "knn_graph", "local_scales", "normalized_cut", "threshold_graph"]
