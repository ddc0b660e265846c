"""Where a swapped model may deliberately differ from scikit-learn's, in a line each.

These are the rows of the manual's compatibility tables that can change a fitted model or its
answers on data that both libraries take.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple


class _Difference(NamedTuple):
    names: str
    text: str
    #: If given, a parameter and those of its values under which the difference holds.
    parameter: str | None = None
    values: tuple[Any, ...] = ()


_DIFFERENCES = [
    _Difference(
        "LogisticRegression LogisticRegressionCV LinearSVC LinearSVR PoissonRegressor "
        "GammaRegressor TweedieRegressor",
        "tol bounds a duality gap, so ours reaches the optimum where scikit-learn may stop early",
    ),
    _Difference(
        "Lasso LassoCV ElasticNet ElasticNetCV lasso_path enet_path",
        "a small support is solved to about eleven digits, and not only to tol",
    ),
    _Difference("LinearRegression", "a small column beside a large one is kept, and not dropped"),
    _Difference(
        "Ridge RidgeClassifier",
        "the solver is a hint, and ours is not random",
        *("solver", ("sag", "saga")),
    ),
    _Difference(
        "Lars LassoLars lars_path", "the path stays exact under ties and dependent columns"
    ),
    _Difference(
        "SVC NuSVC SVR NuSVR OneClassSVM",
        "gamma='scale' counts each row by its sample weight, if there are any",
        *("gamma", ("scale",)),
    ),
    _Difference(
        "SVC NuSVC RidgeClassifier",
        "class_weight='balanced' counts each row by its sample weight, if there are any",
        *("class_weight", ("balanced",)),
    ),
    _Difference(
        "SVC NuSVC", "probabilities are fitted on other inner folds", "probability", (True,)
    ),
    _Difference("SVR NuSVR NuSVC OneClassSVM", "tol follows the scale of the scores"),
    _Difference(
        "KNeighborsClassifier KNeighborsRegressor NearestNeighbors KNeighborsTransformer "
        "kneighbors_graph",
        "among equal distances the lower row wins",
    ),
    _Difference(
        "LinearDiscriminantAnalysis QuadraticDiscriminantAnalysis",
        "nearly constant or dependent columns are judged on their own scale, and an axis may have "
        "the other sign",
    ),
    _Difference(
        "DecisionTreeClassifier DecisionTreeRegressor RandomForestClassifier RandomForestRegressor "
        "ExtraTreesClassifier ExtraTreesRegressor GradientBoostingClassifier "
        "GradientBoostingRegressor",
        "splits are on float64 values, and a seed may draw other columns or break a tie otherwise",
    ),
    _Difference("TruncatedSVD", "the components are exact", "algorithm", ("randomized",)),
    _Difference("GaussianNB", "the variance floor does not drown a column of small variance"),
    _Difference("Perceptron", "sparse input gives the dense result"),
    _Difference(
        "MLPRegressor",
        "with several outputs, the sum of their losses is minimised",
        *("solver", ("lbfgs",)),
    ),
    _Difference(
        "AdaBoostClassifier",
        "the stumps split on float64 values, and among equal splits take the lowest column",
        *("estimator", (None,)),
    ),
    _Difference(
        "KMeans", "rows of weight 0 have no effect, and empty clusters take the farthest rows"
    ),
    _Difference("SpectralClustering", "k-means on the embedding runs until no label changes"),
    _Difference(
        "PCA", "the components are exact, never randomized", "svd_solver", ("auto", "randomized")
    ),
    _Difference("PCA", "score and the covariance do not change with whiten", "whiten", (True,)),
    _Difference(
        "KernelPCA", "the components are exact, not randomized", "eigen_solver", ("randomized",)
    ),
    _Difference("KernelRidge", "float32 input gives float64 results"),
    _Difference(
        "GridSearchCV RandomizedSearchCV validation_curve",
        "a step with random_state=None draws once for the candidates that share it",
    ),
]


def differences(name: str, parameters: Mapping[str, Any]) -> list[str]:
    """Those of the class or function of this name, with these parameters."""
    return [
        each.text
        for each in _DIFFERENCES
        if name in each.names.split()
        and (each.parameter is None or parameters.get(each.parameter) in each.values)
    ]
