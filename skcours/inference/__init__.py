"""Standard errors, tests and intervals for linear and logistic models."""

from skcours.inference._linear import LeastSquaresSummary, RidgeSummary
from skcours.inference._logistic import LogisticSummary
from skcours.inference._summary import summary

__all__ = ["LeastSquaresSummary", "LogisticSummary", "RidgeSummary", "summary"]
