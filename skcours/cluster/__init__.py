"""k-means, kernel k-means and spectral clustering."""

from skcours.cluster._kernel_kmeans import KernelKMeans
from skcours.cluster._kmeans import KMeans
from skcours.cluster._spectral import SpectralClustering

__all__ = ["KMeans", "KernelKMeans", "SpectralClustering"]
