"""Kernel regression, regularised by a penalty or by stopping early."""

from skcours.kernel_ridge._iterative import IterativeKernelRegressor
from skcours.kernel_ridge._kernel_ridge import KernelRidge

__all__ = ["IterativeKernelRegressor", "KernelRidge"]
