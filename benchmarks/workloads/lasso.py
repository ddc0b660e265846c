"""Lasso paths on a fixed grid, and the lasso's cross-validation."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from benchmarks.harness.data import TALL, WIDE, Data, Dataset, Source
from benchmarks.harness.workload import (
    OURS,
    SKLEARN,
    Contender,
    Group,
    MemoryCap,
    Quality,
    Row,
    Speedup,
    drop_in,
    resolve,
)

N_ALPHAS = 100


def grid(data: Data) -> np.ndarray:
    """From the largest useful alpha down to a thousandth of it, or a hundredth on wide data."""
    n_rows, n_columns = data.X.shape
    largest = np.abs(data.X.T @ data.y).max() / n_rows
    return largest * np.geomspace(1, 1e-2 if n_columns > n_rows else 1e-3, N_ALPHAS)


def path_objective(coefs: np.ndarray, data: Data) -> float:
    """The geometric mean over the grid, so that each alpha's relative error counts alike."""
    errors = ((data.y[:, None] - data.X @ coefs) ** 2).mean(axis=0)
    return np.exp(np.log(errors / 2 + grid(data) * np.abs(coefs).sum(axis=0)).mean())


def path_function(name: str, *arguments: Any) -> Contender:
    def prepare(data: Data) -> Callable[[], Any]:
        function, alphas = resolve(name), grid(data)
        return lambda: function(data.X, data.y, *arguments, alphas=alphas)

    return Contender(name.partition(".")[0], prepare, finish=lambda result: result[1])


def glmnet_path(data: Data) -> Callable[[], Any]:
    from glmnet import ElasticNet

    model = ElasticNet(lambda_path=grid(data), standardize=False, fit_intercept=False, n_splits=0)
    return lambda: model.fit(data.X, data.y)


def adelie_path(data: Data) -> Callable[[], Any]:
    import adelie

    options = {"lmda_path": grid(data), "intercept": False, "early_exit": False}
    return lambda: adelie.grpnet(data.X, adelie.glm.gaussian(data.y), progress_bar=False, **options)


def path_row(name: str, source: Source, *, adelie: bool = True) -> Row:
    contenders = {
        OURS: path_function("skcours.linear_model.lasso_path"),
        SKLEARN: path_function("sklearn.linear_model.lasso_path"),
        "glmnet": Contender("glmnet", glmnet_path, finish=lambda model: model.coef_path_),
        "celer": path_function("celer.celer_path", "lasso"),
    }
    if adelie:
        contenders["adelie"] = Contender(
            "adelie", adelie_path, finish=lambda state: sparse.csr_array(state.betas).toarray().T
        )
    return Row(name, source, contenders, [Quality("objective", path_objective, "lower", 1e-4)])


def held_out_error(model: Any, data: Data) -> float:
    return model.mse_path_.mean(axis=1).min()


def distance_from_converged(model: Any, data: Data) -> float:
    """The largest gap between the held-out error curve and scikit-learn's at tol=1e-8."""
    options = {"alphas": model.alphas_, "cv": model.cv, "tol": 1e-8, "max_iter": 10**6}
    converged = resolve("sklearn.linear_model.LassoCV")(**options).fit(data.X, data.y)
    return np.abs((model.mse_path_ - converged.mse_path_).mean(axis=1)).max()


# Fits that agree to the default tolerance on the training rows differ by more on the others.
LOWEST_ERROR = Quality("lowest held-out error", held_out_error, "lower", 3e-3, relative=False)
# On 38 rows, a fit that stops early may by luck have a lower held-out error than the true lasso.
CURVE_ERROR = Quality("held-out curve's error", distance_from_converged, "lower", 1e-5, False)


def search_row(name: str, source: Source, eps: float, quality: Quality = LOWEST_ERROR) -> Row:
    return Row(name, source, drop_in("linear_model.LassoCV", cv=10, eps=eps), [quality])


GOLUB, DIAMONDS, REVIEWS = (
    Dataset(name, "all", regression=True, order="F", target=target)
    for name, target in [("golub", "y"), ("diamonds", "y"), ("reviews", "rating")]
)
TALL_NAME, WIDE_NAME = "tall, 20,000 x 500", "wide, 500 x 20,000"

GROUPS = [
    Group(
        "lasso-path",
        "Lasso path",
        [
            path_row(TALL_NAME, TALL),
            path_row(WIDE_NAME, WIDE),
            path_row("golub", GOLUB),
            replace(path_row("diamonds", DIAMONDS), growth=1),
            path_row("reviews, sparse", REVIEWS, adelie=False),
        ],
        [Speedup(3), Speedup(1, over="each"), MemoryCap(copies=1, rows=[TALL_NAME, WIDE_NAME])],
    ),
    Group(
        "lasso-cv",
        "LassoCV",
        [
            search_row(TALL_NAME, TALL, 1e-3),
            search_row(WIDE_NAME, WIDE, 1e-2),
            search_row("golub", GOLUB, 1e-2, CURVE_ERROR),
            search_row("diamonds", DIAMONDS, 1e-3),
        ],
        [Speedup(20, SKLEARN), MemoryCap(copies=1, rows=[TALL_NAME, WIDE_NAME])],
    ),
]
