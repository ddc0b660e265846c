"""Every drop-in on a small table, where checking the input costs as much as the solver."""

from typing import Any

from benchmarks.harness.data import Data, Dataset, Generated
from benchmarks.harness.workload import SKLEARN, Group, Quality, Row, Speedup, drop_in

IRIS, DIABETES = Dataset("iris", "all"), Dataset("diabetes", "all")
SEEDED = {"random_state": 0}


def iris_counts(n_rows: int) -> tuple[Any, Any]:
    data = IRIS.load()
    return (2 * (data.X - data.X.min())).astype(int)[:n_rows], data.y[:n_rows]


def training_score(model: Any, data: Data) -> float:
    return model.score(data.X, data.y)


COUNTS = Generated(iris_counts, 150)
SCORE = Quality("training score", training_score, "higher", 0.003, relative=False)
INERTIA = Quality("inertia", lambda model, _: model.inertia_, "lower", 0.01)


def row(path: str, source: Any, qualities: Any = (SCORE,), **parameters: Any) -> Row:
    name = f"{path.partition('.')[2]}, {getattr(source, 'name', 'iris as counts')}"
    return Row(name, source, drop_in(path, **parameters), qualities)


REGRESSORS = "LinearRegression Ridge RidgeCV Lasso ElasticNet LassoCV ElasticNetCV Lars LassoLars"
CLASSIFIERS = "RidgeClassifier LogisticRegression LogisticRegressionCV Perceptron"

GROUPS = [
    Group(
        "small",
        "Small data, fit and predict",
        [
            *(row(f"svm.{name}", IRIS) for name in ("SVC", "NuSVC", "LinearSVC")),
            *(row(f"svm.{name}", DIABETES) for name in ("SVR", "NuSVR")),
            row("svm.OneClassSVM", IRIS, ()),
            row("kernel_ridge.KernelRidge", DIABETES),
            *(row(f"linear_model.{name}", DIABETES) for name in REGRESSORS.split()),
            *(row(f"linear_model.{name}", IRIS) for name in CLASSIFIERS.split()),
            row("neighbors.KNeighborsClassifier", IRIS),
            row("neighbors.KNeighborsRegressor", DIABETES),
            *(row(f"naive_bayes.{name}", IRIS) for name in ("GaussianNB", "BernoulliNB")),
            *(row(f"naive_bayes.{name}", COUNTS) for name in ("MultinomialNB", "CategoricalNB")),
            row("neural_network.MLPClassifier", IRIS, **SEEDED),
            row("neural_network.MLPRegressor", DIABETES, **SEEDED),
            row("ensemble.AdaBoostClassifier", IRIS, **SEEDED),
            row("cluster.KMeans", IRIS, [INERTIA], n_clusters=3, **SEEDED),
        ],
        [Speedup(1, SKLEARN, "each")],
        steps=("fit and predict",),
    ),
    Group(
        "small-unsupervised",
        "Small data, components and spectral clustering",
        [
            row("decomposition.PCA", IRIS, ()),
            row("decomposition.KernelPCA", IRIS, (), n_components=2, kernel="rbf"),
            row("cluster.SpectralClustering", IRIS, (), n_clusters=3, **SEEDED),
        ],
        [Speedup(1, SKLEARN, "each")],
    ),
]
