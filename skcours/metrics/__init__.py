"""The course's losses and measures that scikit-learn lacks."""

from skcours.metrics._binary import BinaryReport, binary_report, specificity_score
from skcours.metrics._losses import (
    ExpectedLossScorer,
    epsilon_insensitive_loss,
    expected_loss,
    exponential_loss,
)
from skcours.metrics._rejection import error_and_coverage, error_coverage_curve

__all__ = [
    "BinaryReport",
    "ExpectedLossScorer",
    "binary_report",
    "epsilon_insensitive_loss",
    "error_and_coverage",
    "error_coverage_curve",
    "expected_loss",
    "exponential_loss",
    "specificity_score",
]
