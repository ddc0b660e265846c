"""From probabilities to decisions: loss matrices and the reject option."""

from skcours.decision._minimum_risk import MinimumRiskClassifier

__all__ = ["MinimumRiskClassifier"]
