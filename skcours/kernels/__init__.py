"""Kernel matrices, products that never store them, and tools to study a kernel."""

from skcours.kernels._matrix import kernel_matrix, kernel_product

__all__ = ["kernel_matrix", "kernel_product"]
