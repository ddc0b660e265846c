"""Support vector machines."""

from skcours.svm._classifiers import SVC, NuSVC
from skcours.svm._diagnose import Diagnosis, diagnose
from skcours.svm._linear_svc import LinearSVC
from skcours.svm._one_class import OneClassSVM
from skcours.svm._parzen import WeightedParzenClassifier
from skcours.svm._path import SVMPath, svm_path
from skcours.svm._regressors import SVR, NuSVR
from skcours.svm._tuned import SVCCV, SVRCV

__all__ = [
    "SVC",
    "SVCCV",
    "SVR",
    "SVRCV",
    "Diagnosis",
    "LinearSVC",
    "NuSVC",
    "NuSVR",
    "OneClassSVM",
    "SVMPath",
    "WeightedParzenClassifier",
    "diagnose",
    "svm_path",
]
