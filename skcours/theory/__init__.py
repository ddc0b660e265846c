"""Shattering, the VC bound and the curse of dimension."""

from skcours.theory._dimension import (
    distance_concentration,
    median_nearest_distance,
    nearest_distance_sample_size,
)
from skcours.theory._shattering import Shattering, shatters
from skcours.theory._vc_bound import vc_bound, vc_sample_size

__all__ = [
    "Shattering",
    "distance_concentration",
    "median_nearest_distance",
    "nearest_distance_sample_size",
    "shatters",
    "vc_bound",
    "vc_sample_size",
]
