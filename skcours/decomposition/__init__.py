"""Principal components, plain and in a kernel's feature space."""

from skcours.decomposition._kernel_pca import KernelPCA
from skcours.decomposition._pca import PCA

__all__ = ["PCA", "KernelPCA"]
