"""Kernel support vector machines: single fits, searches and the path."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import combinations
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.datasets import make_classification
from sklearn.metrics.pairwise import pairwise_kernels
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import gen_batches

from benchmarks.harness.data import Data, Dataset, Generated
from benchmarks.harness.workload import (
    INTELEX,
    OURS,
    SKLEARN,
    TEST_SCORE,
    Contender,
    Group,
    MemoryCap,
    Quality,
    Row,
    Speedup,
    drop_in,
    estimator,
    resolve,
)

SEARCH_DATA = Dataset("satimage", 4_000)
SEARCH_CS = np.geomspace(0.1, 1000, 9)
SEARCH_GAMMAS = np.array([0.3, 1, 3]) / 36
PATH_CS = np.geomspace(0.01, 100, 20)
ONE_THREAD = "skcours on one thread"


def scale_gamma(X: Any) -> float:
    mean_square = (X.multiply(X) if sparse.issparse(X) else X * X).mean()
    return 1 / (X.shape[1] * (mean_square - X.mean() ** 2))


def half_squared_norm(model: Any, data: Data, support: np.ndarray, coef: np.ndarray) -> float:
    """½ βᵀKβ in float64, from the training rows themselves."""
    X, gamma = data.X[support], scale_gamma(data.X)
    kernel = partial(pairwise_kernels, metric=model.kernel, gamma=gamma, filter_params=True)
    return sum(coef[rows] @ kernel(X[rows], X) @ coef for rows in gen_batches(len(coef), 1000)) / 2


def dual_objective(model: Any, data: Data) -> float:
    """The dual of an SVR, or the sum over an SVC's class pairs."""
    coef = model.dual_coef_.toarray() if sparse.issparse(model.dual_coef_) else model.dual_coef_
    support = np.asarray(model.support_, dtype=int).ravel()
    if not hasattr(model, "classes_"):
        linear = coef[0] @ data.y[support] - model.epsilon * np.abs(coef).sum()
        return linear - half_squared_norm(model, data, support, coef[0])
    members = [np.flatnonzero(data.y[support] == label) for label in model.classes_]
    total = 0.0
    for i, j in combinations(range(len(members)), 2):
        pair = np.r_[coef[j - 1, members[i]], coef[i, members[j]]]
        rows = support[np.r_[members[i], members[j]]]
        total += np.abs(pair).sum() - half_squared_norm(
            model, data, rows[pair != 0], pair[pair != 0]
        )
    return total


def outlier_share(model: Any, data: Data) -> float:
    return np.mean(model.predict(data.X_test) == -1)


SCORE_AND_DUAL = (TEST_SCORE, Quality("dual objective", dual_objective, "higher", 1e-4))
OUTLIER_SHARE = Quality("test rows called outliers", outlier_share, "equal", 0.003, relative=False)
BEST_SCORE = Quality("best CV score", lambda search, _: search.best_score_, "equal", 0.003, False)


def exact_row(name: str, source: Dataset, cls: str = "SVC", **parameters: Any) -> Row:
    return Row(name, source, drop_in(f"svm.{cls}", intelex=True, **parameters), SCORE_AND_DUAL)


def grid_search(package: str, *, n_jobs: int = 2, pipeline: bool = False) -> Contender:
    def prepare(data: Data) -> Callable[[], Any]:
        model, prefix = resolve(f"{package}.svm.SVC")(), ""
        if pipeline:
            model, prefix = make_pipeline(StandardScaler(), model), "svc__"
        grid = {f"{prefix}C": SEARCH_CS, f"{prefix}gamma": SEARCH_GAMMAS}
        search = GridSearchCV(model, grid, cv=5, n_jobs=n_jobs)
        search.fit(data.X[:100], data.y[:100] % 2)  # starts the workers
        return lambda: search.fit(data.X, data.y)

    return Contender(package, prepare)


def whole_path(data: Data) -> Callable[[], Any]:
    from skcours.svm import svm_path

    gamma = scale_gamma(data.X)
    return lambda: svm_path(data.X, data.y, kernel="rbf", gamma=gamma, C_max=PATH_CS[-1])


def fits_along_path(data: Data) -> Callable[[], Any]:
    from sklearn.svm import SVC

    return lambda: [SVC(C=C).fit(data.X, data.y) for C in PATH_CS]


def beside_a_busy_core(row: Row) -> Row:
    ours = row.contenders[OURS]
    contenders = {OURS: replace(ours, busy_core=True), ONE_THREAD: replace(ours, threads=1)}
    return replace(row, contenders=contenders, qualities=[TEST_SCORE], growth=None)


def large_problem(n_rows: int) -> tuple[np.ndarray, np.ndarray]:
    X, y = make_classification(n_rows, 20, n_informative=10, random_state=0)
    return StandardScaler().fit_transform(X), y


ADULT = exact_row("adult, 20,000 rows", Dataset("adult", 20_000, 10_000))
LETTER = exact_row("letter, C=10", Dataset("letter"), C=10)
HALVES = exact_row(
    "letter, A-M against N-Z, C=100", Dataset("letter", relabel=lambda y: y < 13), C=100
)
SHUTTLE = exact_row("shuttle, C=10", Dataset("shuttle"), C=10)
MNIST = exact_row("mnist5k, C=10", Dataset("mnist5k"), C=10)
SPAM = replace(exact_row("spam, C=10", Dataset("spam"), C=10), growth=2)
CALIFORNIA = exact_row("california, SVR, C=10", Dataset("california"), "SVR", C=10)

GROUPS = [
    Group(
        "svm-rbf",
        "SVC and SVR",
        [ADULT, LETTER, HALVES, SHUTTLE, MNIST, SPAM, CALIFORNIA],
        [
            Speedup(15, SKLEARN),
            Speedup(5, SKLEARN, "each"),
            Speedup(8, [SKLEARN, INTELEX]),
            Speedup(25, SKLEARN, step="predict"),
            Speedup(3, INTELEX, step="predict"),
        ],
        steps=("fit", "predict"),
    ),
    Group(
        "svm-linear-sparse",
        "SVC, linear or sparse",
        [
            exact_row("spam, linear, C=10", Dataset("spam"), kernel="linear", C=10),
            exact_row("reviews, 4,000 sparse rows", Dataset("reviews", 4_000)),
        ],
        [Speedup(10, SKLEARN, "each"), Speedup(1, INTELEX, "each")],
    ),
    Group(
        "svm-nu",
        "NuSVC, NuSVR and OneClassSVM",
        [
            Row("spam, NuSVC", Dataset("spam"), drop_in("svm.NuSVC")),
            Row("letter, NuSVC", Dataset("letter"), drop_in("svm.NuSVC")),
            Row("california, NuSVR", Dataset("california"), drop_in("svm.NuSVR")),
            *(
                Row(
                    f"{name}, OneClassSVM",
                    Dataset(name),
                    drop_in("svm.OneClassSVM"),
                    [OUTLIER_SHARE],
                )
                for name in ("spam", "letter", "california")
            ),
        ],
        [Speedup(10, SKLEARN)],
    ),
    Group(
        "svm-pipeline",
        "SVC in GridSearchCV",
        [
            Row(
                "satimage, scaler and SVC, 27 settings, 5 folds",
                SEARCH_DATA,
                {
                    OURS: grid_search("skcours", pipeline=True),
                    SKLEARN: grid_search("sklearn", pipeline=True),
                },
                (TEST_SCORE, BEST_SCORE),
            )
        ],
        [Speedup(6, SKLEARN)],
    ),
    Group(
        "svm-search",
        "SVCCV against GridSearchCV",
        [
            Row(
                "satimage, 27 settings, 5 folds",
                SEARCH_DATA,
                {
                    OURS: estimator("skcours.svm.SVCCV", Cs=SEARCH_CS, gammas=SEARCH_GAMMAS, cv=5),
                    SKLEARN: grid_search("sklearn"),
                    INTELEX: grid_search("sklearnex", n_jobs=1),
                },
                (TEST_SCORE, BEST_SCORE),
            )
        ],
        [Speedup(25, SKLEARN)],
    ),
    Group(
        "svm-path",
        "The SVM path against 20 fits",
        [
            Row(
                "spam, 2,000 rows, up to C=100",
                Dataset("spam", 2_000),
                {
                    OURS: Contender(
                        "skcours", whole_path, finish=lambda p: p.estimator(PATH_CS[-1])
                    ),
                    SKLEARN: Contender("sklearn", fits_along_path, finish=lambda fits: fits[-1]),
                },
                SCORE_AND_DUAL,
            )
        ],
        [Speedup(1, SKLEARN)],
    ),
    Group(
        "svm-busy",
        "SVC and SVR while another process takes a core",
        [beside_a_busy_core(row) for row in (ADULT, LETTER, HALVES, CALIFORNIA)],
        [Speedup(1 / 1.5, ONE_THREAD, "each")],
    ),
    Group(
        "svm-large",
        "SVC on 300,000 rows",
        [
            Row(
                "make_classification, 20 columns",
                Generated(large_problem, 300_000, 10_000),
                {OURS: estimator("skcours.svm.SVC")},
            )
        ],
        [MemoryCap(400)],
    ),
]
