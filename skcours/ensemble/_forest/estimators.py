"""The four forests."""

from typing import Any

from skcours._core.estimator.docs import with_docs
from skcours._core.estimator.public import public
from skcours._core.trees.parameters import DOCS
from skcours._core.typing import Data
from skcours.ensemble._forest.base import ForestClassifier, ForestRegressor

_DOCS = {
    "size": """\
n_estimators : int, default=100
    The number of trees.
max_depth : int, default=None
    The most tests on the way to a leaf.""",
    "sampling": """\
    Whether each tree draws its rows, with replacement.
max_samples : int or float, default=None
    How many it draws: a count, or a share of the total weight. None is the number of rows.
oob_score : bool or callable, default=False
    Whether to score each row by the trees that did not draw it. A callable is the metric, and
    takes the targets and the predictions, with classes as their positions in `classes_`.
n_jobs : int, default=None
    The most threads. None is all. No bit of the result depends on it.
random_state : int, RandomState instance or None, default=None
    Draws a seed for each tree.
verbose : int or bool, default=0
    Whether to count the trees as they grow, with the time left.
warm_start : bool, default=False
    Whether a further `fit` keeps the trees, and adds to them up to `n_estimators`.""",
    "class_weight": """\
class_weight : dict, list of dicts, "balanced" or "balanced_subsample", default=None
    A factor on the weights of each class, with one dict for each output. The last two give the
    classes equal weights: in all the rows, or in each tree's sample.""",
    "forest": """\
estimators_ : list of decision trees
    The fitted trees. Those of a classifier predict positions in `classes_`.
estimator_ : decision tree
    An unfitted one with their parameters.
estimators_samples_ : list of ndarrays
    The rows that each drew.
oob_score_ : float
    With `oob_score`, the score of the rows that some tree did not draw: by default the accuracy,
    or R².""",
    "out_of_bag_classes": """\
oob_decision_function_ : ndarray of shape (n_samples, n_classes[, n_outputs])
    With `oob_score`, each row's probabilities from those trees, or NaN if there is none.""",
    "out_of_bag_numbers": """\
oob_prediction_ : ndarray of shape (n_samples[, n_outputs])
    With `oob_score`, each row's prediction from those trees, or NaN if there is none.""",
}


@public
@with_docs(DOCS, _DOCS)
class RandomForestClassifier(ForestClassifier):
    """A random forest of classification trees (Breiman, 2001).

    The mean of trees, each grown on a bootstrap sample. Each node draws some columns, and takes the
    threshold among all of theirs that lowers the impurity most. Drawing all columns is bagging.

    Parameters
    ----------
    $size
    $classifier_criterion
    max_features : int, float, {"sqrt", "log2"} or None, default="sqrt"
    $max_features
    $limits
    $columns
    bootstrap : bool, default=True
    $sampling
    $class_weight

    Attributes
    ----------
    $forest
    $out_of_bag_classes
    $classes
    $shape
    $features

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from skcours.ensemble import RandomForestClassifier
    >>> X, y = load_iris(return_X_y=True)
    >>> model = RandomForestClassifier(oob_score=True, random_state=0).fit(X, y)
    >>> print(f"{model.oob_score_:.1f}")
    1.0
    """

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: str = "gini",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = "sqrt",
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        bootstrap: bool = True,
        oob_score: Any = False,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
        warm_start: bool = False,
        class_weight: Any = None,
        ccp_alpha: float = 0.0,
        max_samples: float | None = None,
        monotonic_cst: Data = None,
        categorical_features: Any = None,
    ) -> None:
        self.n_estimators = n_estimators
        self.criterion = criterion
        self.max_depth = max_depth
        self.min_samples_split = min_samples_split
        self.min_samples_leaf = min_samples_leaf
        self.min_weight_fraction_leaf = min_weight_fraction_leaf
        self.max_features = max_features
        self.max_leaf_nodes = max_leaf_nodes
        self.min_impurity_decrease = min_impurity_decrease
        self.bootstrap = bootstrap
        self.oob_score = oob_score
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose
        self.warm_start = warm_start
        self.class_weight = class_weight
        self.ccp_alpha = ccp_alpha
        self.max_samples = max_samples
        self.monotonic_cst = monotonic_cst
        self.categorical_features = categorical_features


@public
@with_docs(DOCS, _DOCS)
class RandomForestRegressor(ForestRegressor):
    """A random forest of regression trees (Breiman, 2001).

    The mean of trees, each grown on a bootstrap sample. Each node draws some columns, and takes the
    threshold among all of theirs that lowers the impurity most. Drawing all columns is bagging.

    Parameters
    ----------
    $size
    $regressor_criterion
    max_features : int, float, {"sqrt", "log2"} or None, default=1.0
    $max_features
    $limits
    $columns
    bootstrap : bool, default=True
    $sampling

    Attributes
    ----------
    $forest
    $out_of_bag_numbers
    $shape
    $features

    Examples
    --------
    >>> from sklearn.datasets import make_friedman1
    >>> from skcours.ensemble import RandomForestRegressor
    >>> X, y = make_friedman1(500, random_state=0)
    >>> model = RandomForestRegressor(oob_score=True, random_state=0).fit(X, y)
    >>> print(f"{model.oob_score_:.1f}")
    0.8
    """

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: str = "squared_error",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = 1.0,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        bootstrap: bool = True,
        oob_score: Any = False,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
        warm_start: bool = False,
        ccp_alpha: float = 0.0,
        max_samples: float | None = None,
        monotonic_cst: Data = None,
        categorical_features: Any = None,
    ) -> None:
        self.n_estimators = n_estimators
        self.criterion = criterion
        self.max_depth = max_depth
        self.min_samples_split = min_samples_split
        self.min_samples_leaf = min_samples_leaf
        self.min_weight_fraction_leaf = min_weight_fraction_leaf
        self.max_features = max_features
        self.max_leaf_nodes = max_leaf_nodes
        self.min_impurity_decrease = min_impurity_decrease
        self.bootstrap = bootstrap
        self.oob_score = oob_score
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose
        self.warm_start = warm_start
        self.ccp_alpha = ccp_alpha
        self.max_samples = max_samples
        self.monotonic_cst = monotonic_cst
        self.categorical_features = categorical_features


@public
@with_docs(DOCS, _DOCS)
class ExtraTreesClassifier(ForestClassifier):
    """Extremely randomised classification trees (Geurts, Ernst and Wehenkel, 2006).

    The mean of trees grown on all the rows. Each node draws a few columns, and one threshold for
    each, uniformly over its range there. It takes the draw that lowers the impurity most.

    Parameters
    ----------
    $size
    $classifier_criterion
    max_features : int, float, {"sqrt", "log2"} or None, default="sqrt"
    $max_features
    $limits
    $columns
    bootstrap : bool, default=False
    $sampling
    $class_weight

    Attributes
    ----------
    $forest
    $out_of_bag_classes
    $classes
    $shape
    $features

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from skcours.ensemble import ExtraTreesClassifier
    >>> X, y = load_iris(return_X_y=True)
    >>> model = ExtraTreesClassifier(random_state=0).fit(X, y)
    >>> print(model.score(X, y), len(model.estimators_))
    1.0 100
    """

    _splitter = "random"

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: str = "gini",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = "sqrt",
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        bootstrap: bool = False,
        oob_score: Any = False,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
        warm_start: bool = False,
        class_weight: Any = None,
        ccp_alpha: float = 0.0,
        max_samples: float | None = None,
        monotonic_cst: Data = None,
        categorical_features: Any = None,
    ) -> None:
        self.n_estimators = n_estimators
        self.criterion = criterion
        self.max_depth = max_depth
        self.min_samples_split = min_samples_split
        self.min_samples_leaf = min_samples_leaf
        self.min_weight_fraction_leaf = min_weight_fraction_leaf
        self.max_features = max_features
        self.max_leaf_nodes = max_leaf_nodes
        self.min_impurity_decrease = min_impurity_decrease
        self.bootstrap = bootstrap
        self.oob_score = oob_score
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose
        self.warm_start = warm_start
        self.class_weight = class_weight
        self.ccp_alpha = ccp_alpha
        self.max_samples = max_samples
        self.monotonic_cst = monotonic_cst
        self.categorical_features = categorical_features


@public
@with_docs(DOCS, _DOCS)
class ExtraTreesRegressor(ForestRegressor):
    """Extremely randomised regression trees (Geurts, Ernst and Wehenkel, 2006).

    The mean of trees grown on all the rows. Each node draws a few columns, and one threshold for
    each, uniformly over its range there. It takes the draw that lowers the impurity most.

    Parameters
    ----------
    $size
    $regressor_criterion
    max_features : int, float, {"sqrt", "log2"} or None, default=1.0
    $max_features
    $limits
    $columns
    bootstrap : bool, default=False
    $sampling

    Attributes
    ----------
    $forest
    $out_of_bag_numbers
    $shape
    $features

    Examples
    --------
    >>> from sklearn.datasets import make_friedman1
    >>> from skcours.ensemble import ExtraTreesRegressor
    >>> X, y = make_friedman1(500, random_state=0)
    >>> model = ExtraTreesRegressor(random_state=0).fit(X, y)
    >>> print(sorted(model.feature_importances_.argsort()[-5:].tolist()))
    [0, 1, 2, 3, 4]
    """

    _splitter = "random"

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: str = "squared_error",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = 1.0,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        bootstrap: bool = False,
        oob_score: Any = False,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
        warm_start: bool = False,
        ccp_alpha: float = 0.0,
        max_samples: float | None = None,
        monotonic_cst: Data = None,
        categorical_features: Any = None,
    ) -> None:
        self.n_estimators = n_estimators
        self.criterion = criterion
        self.max_depth = max_depth
        self.min_samples_split = min_samples_split
        self.min_samples_leaf = min_samples_leaf
        self.min_weight_fraction_leaf = min_weight_fraction_leaf
        self.max_features = max_features
        self.max_leaf_nodes = max_leaf_nodes
        self.min_impurity_decrease = min_impurity_decrease
        self.bootstrap = bootstrap
        self.oob_score = oob_score
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose
        self.warm_start = warm_start
        self.ccp_alpha = ccp_alpha
        self.max_samples = max_samples
        self.monotonic_cst = monotonic_cst
        self.categorical_features = categorical_features
