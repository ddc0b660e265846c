"""Boosting."""

from skcours.ensemble._adaboost import AdaBoostClassifier
from skcours.ensemble._l1_boost import L1BoostClassifier, MaxMargin, max_margin_stumps
from skcours.ensemble._stump import DecisionStump

__all__ = [
    "AdaBoostClassifier",
    "DecisionStump",
    "L1BoostClassifier",
    "MaxMargin",
    "max_margin_stumps",
]
