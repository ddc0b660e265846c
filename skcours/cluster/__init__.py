"""k-means, kernel k-means and spectral clustering."""

from skcours.cluster._kmeans import KMeans

__all__ = ["KMeans"]
