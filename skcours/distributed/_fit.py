"""Fit an estimator on Dask arrays or data frames."""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

import numpy as np

from skcours._core.estimator.parameters import BOOLEAN, check_arguments, check_parameters
from skcours._core.estimator.public import public
from skcours._core.estimator.rollback import rollback_on_error
from skcours._core.typing import Data
from skcours.cluster import KMeans
from skcours.decomposition import PCA
from skcours.distributed._blocks import Blocks, Target
from skcours.distributed._elastic_net import fit_elastic_net, fit_elastic_net_cv
from skcours.distributed._forest import FORESTS, fit_forest
from skcours.distributed._kmeans import fit_kmeans
from skcours.distributed._least_squares import fit_least_squares, fit_ridge_classifier, fit_ridge_cv
from skcours.distributed._logistic import fit_logistic
from skcours.distributed._naive_bayes import fit_naive_bayes
from skcours.distributed._pca import fit_pca
from skcours.distributed._svm import fit_svm
from skcours.distributed._tweedie import fit_tweedie
from skcours.linear_model import (
    ElasticNet,
    ElasticNetCV,
    GammaRegressor,
    Lars,
    Lasso,
    LassoCV,
    LassoLars,
    LinearRegression,
    LogisticRegression,
    PoissonRegressor,
    Ridge,
    RidgeClassifier,
    RidgeCV,
    TweedieRegressor,
)
from skcours.naive_bayes import (
    BernoulliNB,
    CategoricalNB,
    ComplementNB,
    GaussianNB,
    MultinomialNB,
    NaiveBayes,
)
from skcours.svm import SVC, SVR

Estimator = TypeVar("Estimator")

# Classes are matched exactly, because a subclass may fit in a way of its own.
_METHODS: dict[type, tuple[Callable[..., None], Target]] = {
    LinearRegression: (fit_least_squares, "numbers"),
    Ridge: (fit_least_squares, "numbers"),
    RidgeCV: (fit_ridge_cv, "numbers"),
    RidgeClassifier: (fit_ridge_classifier, "labels"),
    Lasso: (fit_elastic_net, "numbers"),
    LassoCV: (fit_elastic_net_cv, "numbers"),
    ElasticNet: (fit_elastic_net, "numbers"),
    ElasticNetCV: (fit_elastic_net_cv, "numbers"),
    Lars: (fit_least_squares, "numbers"),
    LassoLars: (fit_least_squares, "numbers"),
    LogisticRegression: (fit_logistic, "labels"),
    PoissonRegressor: (fit_tweedie, "numbers"),
    GammaRegressor: (fit_tweedie, "numbers"),
    TweedieRegressor: (fit_tweedie, "numbers"),
    PCA: (fit_pca, "none"),
    KMeans: (fit_kmeans, "none"),
    GaussianNB: (fit_naive_bayes, "unchecked"),
    MultinomialNB: (fit_naive_bayes, "unchecked"),
    ComplementNB: (fit_naive_bayes, "unchecked"),
    BernoulliNB: (fit_naive_bayes, "unchecked"),
    CategoricalNB: (fit_naive_bayes, "unchecked"),
    NaiveBayes: (fit_naive_bayes, "unchecked"),
    SVC: (fit_svm, "labels"),
    SVR: (fit_svm, "numbers"),
}


@public
def fit(
    estimator: Estimator,
    X: Data,
    y: Data = None,
    *,
    sample_weight: Data = None,
    offset: Data = None,
    store_labels: bool = True,
) -> Estimator:
    """Fit an estimator on rows that need not fit on one machine.

    The estimator's own solver runs in this process, on sums that the workers take over their
    blocks of rows. The result is that of ``estimator.fit`` on all rows, within its tolerance.
    The work goes to Dask's current scheduler, which is a cluster once there is a ``Client``.

    A forest shares out its trees instead, and equals the local one bit for bit. This process and
    each worker must then hold all the rows, and each worker their sorted order and ranks too.

    Parameters
    ----------
    estimator : estimator
        One of ``LinearRegression``, ``Ridge``, ``RidgeCV``, ``RidgeClassifier``, ``Lasso``,
        ``LassoCV``, ``ElasticNet``, ``ElasticNetCV``, ``Lars``, ``LassoLars``,
        ``LogisticRegression``, ``PoissonRegressor``, ``GammaRegressor``, ``TweedieRegressor``,
        ``PCA``, ``KMeans``, ``SVC``, ``SVR``, the forests and the naive Bayes classifiers of
        skcours, but for ``TreeAugmentedNB``.
    X : Dask array or data frame of shape (n_samples, n_features)
        The rows. Blocks may be uneven, empty, of unknown length, or SciPy sparse matrices. They
        are computed again for each pass unless persisted, and must come out the same each time.
    y : Dask collection or array-like of shape (n_samples,) or (n_samples, n_targets), optional
        The targets, matched with the rows by position. ``PCA`` and ``KMeans`` ignore them.
    sample_weight : Dask collection, array-like of shape (n_samples,) or float, optional
        How many times each row counts.
    offset : Dask collection, array-like of shape (n_samples,) or float, optional
        For Poisson, Gamma and Tweedie regression, a known part of each row's linear predictor.
    store_labels : bool, default=True
        Whether ``KMeans`` gets ``labels_``, which brings 4 bytes for each row to this process.
        :func:`predict` gives the same labels lazily.

    Returns
    -------
    estimator
        The same object, fitted. It holds nothing of Dask's. After an error it is as it was.

    Examples
    --------
    >>> import dask.array as da
    >>> import skcours.distributed
    >>> from skcours.linear_model import LinearRegression
    >>> X = da.arange(1000.0, chunks=300)[:, None]
    >>> model = skcours.distributed.fit(LinearRegression(), X, 2 * X[:, 0] + 5)
    >>> print(model.coef_.round(6), model.intercept_.round(6))
    [2.] 5.0
    """
    check_arguments("fit", {"store_labels": [BOOLEAN]}, store_labels=store_labels)
    kind = type(estimator)
    if kind not in _METHODS and kind not in FORESTS:
        names = (known.__name__ for known in [*_METHODS, *FORESTS])
        raise TypeError(
            f"{kind.__module__}.{kind.__name__} cannot be fitted on row blocks. The supported "
            f"estimators are these of skcours: {', '.join(names)}."
        )
    check_parameters(estimator)
    if y is None and kind not in (PCA, KMeans):
        raise ValueError(f"{kind.__name__} requires y to be passed, but the target y is None.")
    if offset is not None and kind not in (PoissonRegressor, GammaRegressor, TweedieRegressor):
        raise TypeError(f"{kind.__name__} takes no offset.")
    if kind in FORESTS:
        return fit_forest(estimator, X, y, sample_weight)
    method, target = _METHODS[kind]
    if kind is KMeans:
        method = partial(fit_kmeans, store_labels=store_labels)
    blocks = Blocks(X, y, sample_weight, target, offset)
    with rollback_on_error(estimator):
        _note_features(estimator, blocks.n_features, list(getattr(X, "columns", ())))
        method(estimator, blocks)
    return estimator


def _note_features(estimator: Any, n_features: int, names: list[Any]) -> None:
    estimator.n_features_in_ = n_features
    vars(estimator).pop("feature_names_in_", None)
    if names and all(isinstance(name, str) for name in names):
        estimator.feature_names_in_ = np.array(names, dtype=object)
