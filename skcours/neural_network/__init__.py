"""Multilayer perceptrons."""

from skcours.neural_network._base import Gradients
from skcours.neural_network._classifier import MLPClassifier
from skcours.neural_network._regressor import MLPRegressor

__all__ = ["Gradients", "MLPClassifier", "MLPRegressor"]
