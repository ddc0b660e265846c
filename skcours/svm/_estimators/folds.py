"""Paths of a kernel SVM on several folds of one data set, which share their kernel values."""

import copy
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from skcours._core.cv.folds import Fold
from skcours._core.kernels.kernel import uses_gamma
from skcours._core.typing import Array, Matrix
from skcours.svm._smo.driver import fit_machines
from skcours.svm._smo.training_kernel import TrainingKernel

# Folds that are fitted together hold at most this many coefficients.
_MAX_JOINT_COEFS = 2**23


class Sample(NamedTuple):
    """Some rows of the data, as `fit` takes them."""

    X: Matrix
    y: Array
    weights: Array | None

    def take(self, rows: Array, columns: Array | None = None) -> "Sample":
        X = self.X[rows] if columns is None else self.X[np.ix_(rows, columns)]
        return Sample(X, self.y[rows], None if self.weights is None else self.weights[rows])


class Sharing(NamedTuple):
    """What the folds of one path have in common."""

    #: The kernel of all the rows, if it is stored.
    stored: TrainingKernel | None = None
    #: Whether each machine keeps the kernel rows that it computes, for the fits that follow.
    caches: bool = False
    #: How many folds are worth fitting together.
    n_folds: int = 1
    n_folds_in_all: int = 1


def plan_sharing(estimator: Any, data: Sample, n_settings: int, n_folds: int) -> Sharing:
    """What folds of `data` can share. That is nothing if each works out a gamma of its own."""
    varies = isinstance(estimator.gamma, str) and uses_gamma(estimator.kernel)
    if varies or estimator.kernel == "precomputed":
        return Sharing()
    whole = copy.copy(estimator)._training_set(*data)
    if whole.K.is_stored:
        return Sharing(stored=whole.K)
    sizes = [len(problem.rows) for problem in whole.problems]
    if not any(whole.K.repays_caching(size, n_settings * n_folds) for size in set(sizes)):
        return Sharing()
    return Sharing(None, True, max(1, _MAX_JOINT_COEFS // (n_settings * sum(sizes))), n_folds)


def fit_folds(
    estimator: Any,
    settings: Sequence[Mapping[str, Any]],
    data: Sample,
    folds: Sequence[Fold],
    sharing: Sharing,
) -> list[list[Any]]:
    """For each fold, a fitted copy of the estimator for each setting of its formulation.

    This is `_fit_path` for one gamma where no step comes before the SVM, so that the folds share
    a kernel too. Neighbouring settings should differ in one parameter, and C should rise.
    """
    blanks = [copy.copy(estimator) for _ in folds]
    whole = copy.copy(estimator)._training_set(*data) if sharing.caches else None
    K, is_square = whole.K if whole else sharing.stored, estimator.kernel == "precomputed"
    trainings = [
        blank._training_set(
            *data.take(fold.train, fold.train if is_square else None),
            K and K.restricted(fold.train),
        )
        for blank, fold in zip(blanks, folds, strict=True)
    ]
    models = [[with_setting(blank, setting) for setting in settings] for blank in blanks]
    formulations = [model._formulation() for model in models[0]]
    found = fit_machines(
        formulations, trainings, estimator._limits, whole, n_folds_in_all=sharing.n_folds_in_all
    )
    for path, training, machines in zip(models, trainings, found, strict=True):
        for model, own in zip(path, machines, strict=True):
            model._store(training, own)
    return models


def with_setting(estimator: Any, setting: Mapping[str, Any]) -> Any:
    """A shallow copy with these parameters."""
    changed = copy.copy(estimator)
    changed.__dict__.update(setting)
    return changed
