"""Kernel matrices, products that never store them, and tools to study a kernel."""

from skcours.kernels._matrix import kernel_matrix, kernel_product
from skcours.kernels._study import (
    KernelCheck,
    check_kernel,
    distances_to_kernel,
    expansion_norm,
    kernel_to_vectors,
    polynomial_feature_map,
)

__all__ = [
    "KernelCheck",
    "check_kernel",
    "distances_to_kernel",
    "expansion_norm",
    "kernel_matrix",
    "kernel_product",
    "kernel_to_vectors",
    "polynomial_feature_map",
]
