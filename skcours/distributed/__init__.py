"""Fit and predict on data that outgrow one machine. Needs Dask, from the `distributed` extra."""

from skcours.distributed._fit import fit
from skcours.distributed._predict import predict

__all__ = ["fit", "predict"]
