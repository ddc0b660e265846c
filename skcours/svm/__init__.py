"""Support vector machines."""

from skcours.svm._classifiers import SVC, NuSVC
from skcours.svm._diagnose import Diagnosis, diagnose
from skcours.svm._linear_svc import LinearSVC
from skcours.svm._one_class import OneClassSVM
from skcours.svm._parzen import WeightedParzenClassifier
from skcours.svm._regressors import SVR, NuSVR

__all__ = [
    "SVC",
    "SVR",
    "Diagnosis",
    "LinearSVC",
    "NuSVC",
    "NuSVR",
    "OneClassSVM",
    "WeightedParzenClassifier",
    "diagnose",
]
