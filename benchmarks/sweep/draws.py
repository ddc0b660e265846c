"""Draw an estimator, its parameters and a shape of data."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from scipy import sparse

ROWS = (50, 300_000)
COLUMNS = (2, 3_000)
SPARSE_COLUMNS = (100, 100_000)
STORED_IN_A_ROW = (3, 100)
OUTPUTS = (2, 100)
MOST_ENTRIES = 2e7
# A job is drawn again while its `Method.work` is above this, so that scikit-learn takes seconds.
MOST_WORK = 3e9
LATENT_COLUMNS = 10


@dataclass(frozen=True)
class Shape:
    """n rows, p columns of which a row stores `stored`, and k classes, targets or components."""

    n: int
    p: int
    stored: int
    k: int
    dtype: str

    def __str__(self) -> str:
        storage = "" if self.stored == self.p else f", {self.stored} stored a row"
        return f"{self.n:,} x {self.p:,} {self.dtype}{storage}, k={self.k}"


@dataclass(frozen=True)
class Method:
    """An estimator that both libraries have.

    Attributes
    ----------
    task : what k counts; a "value" is a single target, and so is a "positive" one.
    work : roughly the operations that scikit-learn spends on a shape.
    choices : the common values of each parameter.
    takes_k : the parameter that is set to k.
    """

    task: Literal["classes", "counts", "targets", "value", "positive", "groups"]
    work: Callable[[Shape], float]
    choices: Mapping[str, Sequence[Any]] = field(default_factory=dict)
    takes_k: str | None = None
    takes_sparse: bool = True


def _passes(count: float) -> Callable[[Shape], float]:
    return lambda s: count * s.k * (s.n * (s.stored + 10) + 10 * s.p)


def _pairs(count: float) -> Callable[[Shape], float]:
    return lambda s: count * s.n**2 * (s.stored + 20)


def _factorises(s: Shape) -> float:
    return s.n * s.p * (min(s.n, s.p) + s.k) / 5


def _least_squares(s: Shape) -> float:
    return _factorises(s) if s.stored == s.p else _passes(300)(s)


def _network(s: Shape) -> float:
    return 500 * (s.n * (s.stored + s.k + 100) + s.n * s.p / 10)


def _trees(count: float) -> Callable[[Shape], float]:
    return lambda s: count * 1_000 * s.n * (s.stored + s.k)


def _forest(s: Shape) -> float:
    return 20_000 * s.n * (min(s.stored, np.sqrt(s.p)) + s.k) + 3_000 * s.n * np.sqrt(s.p)


_C = {"C": [0.1, 1, 1, 10]}
_SEED = {"random_state": [0]}
_KERNEL = {"kernel": ["rbf", "rbf", "rbf", "linear", "poly"]}
_NEIGHBOURS = {"n_neighbors": [1, 5, 25], "weights": ["uniform", "distance"]}
_NETWORK = {"hidden_layer_sizes": [(100,), (32, 32), (256,)], "max_iter": [10], **_SEED}
_DEPTH = {"max_depth": [None, None, 5], "min_samples_leaf": [1, 1, 5], **_SEED}
_FOREST = _DEPTH | {"n_estimators": [30]}
_ROUNDS = {"n_estimators": [30], "subsample": [1, 0.5], **_SEED}
_L1 = {"alpha": [0.1, 0.01, 0.001]}
_GLM = {"alpha": [1, 0.01, 0.0001], "max_iter": [1000]}

METHODS = {
    "linear_model.LinearRegression": Method("targets", _least_squares),
    "linear_model.Ridge": Method("targets", _least_squares, {"alpha": [0.01, 1, 100]}),
    "linear_model.RidgeCV": Method("targets", lambda s: 10 * _factorises(s)),
    "linear_model.Lasso": Method("value", _passes(200), _L1),
    "linear_model.ElasticNet": Method("targets", _passes(200), _L1 | {"l1_ratio": [0.2, 0.9]}),
    "linear_model.LassoCV": Method("value", _passes(3_000)),
    "linear_model.LassoLars": Method("value", lambda s: 20 * _factorises(s), _L1, None, False),
    "linear_model.LogisticRegression": Method("classes", _passes(30), _C | {"max_iter": [1000]}),
    "linear_model.LogisticRegressionCV": Method(
        "classes", _passes(1_000), {"max_iter": [1000], "scoring": ["neg_log_loss", "accuracy"]}
    ),
    "linear_model.PoissonRegressor": Method("positive", _passes(100), _GLM),
    "linear_model.GammaRegressor": Method("positive", _passes(100), _GLM),
    "linear_model.Perceptron": Method("classes", _passes(30)),
    "svm.SVC": Method("classes", _pairs(1), _C | _KERNEL),
    "svm.NuSVC": Method("classes", _pairs(1), {"nu": [0.2, 0.4]}),
    "svm.SVR": Method("value", _pairs(2), _C | _KERNEL),
    "svm.OneClassSVM": Method("value", _pairs(1), {"nu": [0.05, 0.5]}),
    "svm.LinearSVC": Method("classes", _passes(100), _C | _SEED),
    "svm.LinearSVR": Method("value", _passes(1_000), _C | _SEED),
    "kernel_ridge.KernelRidge": Method(
        "targets", lambda s: _pairs(0.2)(s) + s.n**3 / 30, {"kernel": ["rbf", "linear", "poly"]}
    ),
    "neighbors.KNeighborsClassifier": Method("classes", _pairs(0.03), _NEIGHBOURS),
    "neighbors.KNeighborsRegressor": Method("targets", _pairs(0.03), _NEIGHBOURS),
    "neighbors.KNeighborsTransformer": Method("value", _pairs(0.03), {"n_neighbors": [5, 25]}),
    "naive_bayes.GaussianNB": Method("classes", _passes(2), takes_sparse=False),
    "naive_bayes.MultinomialNB": Method("counts", _passes(1)),
    "naive_bayes.ComplementNB": Method("counts", _passes(1)),
    "naive_bayes.BernoulliNB": Method("classes", _passes(1)),
    "neural_network.MLPClassifier": Method("classes", _network, _NETWORK),
    "neural_network.MLPRegressor": Method("targets", _network, _NETWORK),
    "ensemble.AdaBoostClassifier": Method("classes", _passes(1_000), _SEED),
    "tree.DecisionTreeClassifier": Method("classes", _trees(1), _DEPTH),
    "tree.DecisionTreeRegressor": Method("targets", _trees(1), _DEPTH),
    "ensemble.RandomForestClassifier": Method("classes", _forest, _FOREST),
    "ensemble.ExtraTreesClassifier": Method("classes", _forest, _FOREST),
    "ensemble.RandomForestRegressor": Method("targets", _trees(20), _FOREST),
    "ensemble.ExtraTreesRegressor": Method("targets", _trees(20), _FOREST),
    "ensemble.GradientBoostingClassifier": Method("classes", lambda s: _trees(5 * s.k)(s), _ROUNDS),
    "ensemble.GradientBoostingRegressor": Method("value", _trees(10), _ROUNDS),
    "discriminant_analysis.LinearDiscriminantAnalysis": Method(
        "classes", lambda s: 20 * _factorises(s), takes_sparse=False
    ),
    # scikit-learn's refuses a class of fewer rows than columns, so those count as too much work.
    "discriminant_analysis.QuadraticDiscriminantAnalysis": Method(
        "classes",
        lambda s: 20 * _factorises(s) if s.n > 2 * s.k * s.p else np.inf,
        takes_sparse=False,
    ),
    "decomposition.TruncatedSVD": Method("groups", _passes(20), _SEED, "n_components"),
    "cluster.KMeans": Method("groups", _passes(20), _SEED, "n_clusters"),
    "decomposition.PCA": Method("groups", _least_squares, _SEED, "n_components"),
    "decomposition.KernelPCA": Method(
        "groups",
        lambda s: _pairs(0.2)(s) + s.n**3 / 5,
        {"kernel": ["rbf", "linear"]},
        "n_components",
    ),
}


@dataclass(frozen=True)
class Job:
    """One estimator on one generated table. The seed alone determines it."""

    seed: int
    path: str
    parameters: dict[str, Any]
    shape: Shape

    def __str__(self) -> str:
        shown = (f"{k}={v!r}" for k, v in self.parameters.items() if k != "random_state")
        return f"{self.path.partition('.')[2]}({', '.join(shown)}) on {self.shape}"


def _log_uniform(rng: np.random.Generator, low: float, high: float) -> int:
    return round(np.exp(rng.uniform(np.log(low), np.log(high))))


def _draw_shape(rng: np.random.Generator, method: Method, *, is_sparse: bool) -> Shape:
    while True:
        n = _log_uniform(rng, *ROWS)
        p = _log_uniform(rng, *(SPARSE_COLUMNS if is_sparse else COLUMNS))
        stored = min(_log_uniform(rng, *STORED_IN_A_ROW), p // 5) if is_sparse else p
        k = _log_uniform(rng, *OUTPUTS)
        if method.task in {"value", "positive"} or (
            method.task == "targets" and rng.random() < 0.5
        ):
            k = 1
        elif method.task != "groups" and rng.random() < 0.4:
            k = 2
        shape = Shape(n, p, stored, k, str(rng.choice(["float64", "float32"])))
        fits = 10 * k <= n and (method.takes_k != "n_components" or k < p)
        if fits and n * stored <= MOST_ENTRIES and method.work(shape) <= MOST_WORK:
            return shape


def draw(seed: int) -> Job:
    rng = np.random.default_rng(seed)
    path = str(rng.choice(list(METHODS)))
    method = METHODS[path]
    shape = _draw_shape(rng, method, is_sparse=method.takes_sparse and rng.random() < 0.3)
    parameters = {name: each[rng.integers(len(each))] for name, each in method.choices.items()}
    if method.takes_k:
        parameters[method.takes_k] = shape.k
    return Job(seed, path, parameters, shape)


def _dense_rows(rng: np.random.Generator, groups: np.ndarray, p: int) -> np.ndarray:
    """Correlated columns of unit variance, around a centre for each group."""
    latent = rng.normal(size=(len(groups), LATENT_COLUMNS))
    latent += 0.7 * rng.normal(size=(groups.max() + 1, LATENT_COLUMNS))[groups]
    X = latent @ rng.normal(size=(LATENT_COLUMNS, p))
    X += 3 * rng.standard_normal(X.shape, dtype=np.float32)
    return X / X.std(axis=0)


def _sparse_rows(rng: np.random.Generator, groups: np.ndarray, p: int, stored: int) -> Any:
    """Rows of unit length, like text: a few columns are common, and each group has its own."""
    n = len(groups)
    columns = (p ** rng.random((n, stored))).astype(np.int32) - 1
    shifts = rng.integers(p, size=groups.max() + 1, dtype=np.int32)[groups, None]
    columns = np.where(rng.random(columns.shape) < 0.2, (columns + shifts) % p, columns)
    starts = stored * np.arange(n + 1, dtype=np.int32)
    X = sparse.csr_matrix((rng.random(n * stored) + 0.5, columns.ravel(), starts), shape=(n, p))
    X.sum_duplicates()
    return sparse.csr_matrix(X.multiply(1 / sparse.linalg.norm(X, axis=1)[:, None]))


def table(job: Job) -> tuple[Any, np.ndarray]:
    """X and y, with a quarter more rows than the job trains on."""
    rng, shape, task = np.random.default_rng(job.seed), job.shape, METHODS[job.path].task
    groups = np.arange(shape.n + shape.n // 4) % shape.k
    rng.shuffle(groups[: shape.n])
    if shape.stored == shape.p:
        X = _dense_rows(rng, groups, shape.p)
    else:
        X = _sparse_rows(rng, groups, shape.p, shape.stored)
    X = (abs(X) if task == "counts" else X).astype(shape.dtype)
    if task not in {"targets", "value", "positive"}:
        return X, groups
    signal = X @ (rng.normal(size=(shape.p, shape.k)) / np.sqrt(1 + np.arange(shape.p))[:, None])
    y = np.tanh(signal / signal.std(axis=0)) + 0.3 * rng.normal(size=signal.shape)
    y = np.exp(y) if task == "positive" else y
    return X, (y / y.std(axis=0)).astype(shape.dtype).squeeze()
