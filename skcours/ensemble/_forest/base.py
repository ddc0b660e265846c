"""What the four forests share."""

import numbers
from collections.abc import Callable, Iterator, Sequence
from math import inf
from typing import Any, Self

import numpy as np
from joblib import effective_n_jobs
from scipy import sparse
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.exceptions import DataConversionWarning
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils import Tags, check_random_state, compute_sample_weight
from sklearn.utils.validation import check_is_fitted

from skcours._core.cv.path import PathMixin, copy_fit
from skcours._core.estimator.class_weights import weights_of_classes
from skcours._core.estimator.docs import with_docs
from skcours._core.estimator.parameters import (
    BOOLEAN,
    CALLABLE,
    N_JOBS,
    VERBOSE,
    Integer,
    OneOf,
    check_parameters,
)
from skcours._core.estimator.rollback import all_or_nothing
from skcours._core.estimator.validation import check_weights
from skcours._core.runtime.memory import check_memory
from skcours._core.runtime.progress import Progress
from skcours._core.runtime.warning import warn
from skcours._core.trees.estimator import (
    SEED_END,
    TreeInput,
    alike,
    fitted_copies,
    logarithms,
    predictions,
    probabilities,
)
from skcours._core.trees.growth import Features, Targets
from skcours._core.trees.nodes import Tree
from skcours._core.trees.parameters import (
    CLASSIFIER_CRITERIA,
    DOCS,
    GROWTH_RULES,
    REGRESSOR_CRITERIA,
    TREE_RULES,
    Share,
    growth_of,
)
from skcours._core.trees.walk import Walk
from skcours._core.typing import Array, Data, Matrix
from skcours.ensemble._forest.driver import Plantation, Sampling, out_of_bag
from skcours.ensemble._members import MembersMixin
from skcours.tree import DecisionTreeClassifier, DecisionTreeRegressor

Grow = Callable[[Plantation, Sequence[int], Progress], list[Tree]]
# What a forest's trees know of the data.
_INHERITED = ("n_features_in_", "n_outputs_", "is_categorical_", "categories_")
_OUT_OF_BAG = ("oob_score_", "oob_prediction_", "oob_decision_function_")


class BaseForest(MembersMixin, PathMixin, TreeInput):
    _rules = TREE_RULES | {
        "n_estimators": [Integer(1)],
        "bootstrap": [BOOLEAN],
        "oob_score": [BOOLEAN, CALLABLE],
        "n_jobs": N_JOBS,
        "verbose": VERBOSE,
        "warm_start": [BOOLEAN],
        "max_samples": [None, Share(0, inf), Integer(1)],
    }
    _path_parameters = frozenset({*GROWTH_RULES, "criterion", "n_estimators"})
    _tree_class: Any
    _splitter = "best"
    #: The parameters that the forest passes to its trees.
    estimator_params = ("criterion", *TREE_RULES)

    @all_or_nothing
    @with_docs(DOCS)
    def fit(self, X: Data, y: Data, sample_weight: Data = None) -> Self:
        """Grow the trees.

        Parameters
        ----------
        $X
        y : array-like of shape (n_samples,) or (n_samples, n_outputs)
            Their targets.
        sample_weight : array-like of shape (n_samples,), default=None
            The weight of each row. A bootstrap draws the rows in proportion to it.

        Returns
        -------
        self
            The fitted forest.
        """
        check_parameters(self)
        return next(self._fit_path([self], X, y, sample_weight))

    @classmethod
    def _fit_path(
        cls,
        models: Sequence[Self],
        X: Data,
        y: Data,
        sample_weight: Data = None,
        *,
        grow: Grow = Plantation.grow,
    ) -> Iterator[Self]:
        """The columns are sorted once. A smaller or a pruned forest is a part of the largest."""
        first = models[0]
        earlier = list(getattr(first, "estimators_", [])) if first.warm_start else []
        before = dict(vars(first))
        if sparse.issparse(y):
            raise ValueError("A sparse multilabel-indicator for y is not supported.")
        features, labels, targets = first._read_training(X, y, first._max_threads())
        if labels.shape[1] == 1 and np.asarray(y).ndim == 2:
            warn(
                "A column-vector y was passed when a 1d array was expected. Ravel it.",
                DataConversionWarning,
            )
        first._check_bootstrap()
        if earlier:
            first._check_warm_start(before)
        sampling = first._sampling_of(first._row_weights(sample_weight, labels, targets), labels)
        first._sampling = tuple(sampling)
        n_most = max(model.n_estimators for model in models)
        all_seeds = check_random_state(first.random_state).randint(SEED_END, size=n_most).tolist()
        for model in models[1:]:
            copy_fit(first, model)
        balances = first._balances_each_tree()

        for group in alike(models, cls._path_parameters - {"n_estimators", "ccp_alpha"}):
            growth = growth_of(group[0].estimator, features, targets)
            plantation = Plantation(features, targets, growth, sampling, balances)
            seeds = all_seeds[len(earlier) : max(model.n_estimators for model in group)]
            with Progress(cls.__name__, group[0].verbose) as progress:
                progress.expect(len(seeds))
                grown = list(zip(grow(plantation, seeds, progress), seeds, strict=True))
            yield from (model._keep(earlier, grown, plantation) for model in group)
            del grown

    def _keep(
        self, earlier: list[Any], grown: list[tuple[Tree, int]], plantation: Plantation
    ) -> Self:
        """Take as many of the new trees, with their seeds, as are still wanted."""
        self.estimator_ = self.estimator
        inherited = self._inherited() | {"max_features_": plantation.growth.max_features}
        copy = fitted_copies(self.estimator_, **inherited)
        self.estimators_ = earlier + [
            copy(tree_=tree._pruned(self.ccp_alpha), random_state=seed)
            for tree, seed in grown[: self.n_estimators - len(earlier)]
        ]
        if self.oob_score:
            self._score_out_of_bag(plantation.features, plantation.targets)
        elif not self.warm_start:
            for name in _OUT_OF_BAG:
                self.__dict__.pop(name, None)
        return self

    def _inherited(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in _INHERITED}

    def _balances_each_tree(self) -> bool:
        return self.bootstrap and getattr(self, "class_weight", None) == "balanced_subsample"

    def _max_threads(self) -> int | None:
        return None if self.n_jobs is None else effective_n_jobs(self.n_jobs)

    @property
    def estimator(self) -> Any:
        """An unfitted tree with the parameters of the forest's."""
        shared = {name: getattr(self, name) for name in self.estimator_params}
        return self._tree_class(splitter=self._splitter, **shared | {"random_state": None})

    def _check_bootstrap(self) -> None:
        if not self.bootstrap and self.max_samples is not None:
            raise ValueError("`max_sample` cannot be set if `bootstrap=False`.")
        if not self.bootstrap and self.oob_score:
            raise ValueError("Out of bag estimation only available if bootstrap=True.")

    def _check_warm_start(self, before: dict[str, Any]) -> None:
        """`before` holds the attributes as the last fit left them."""
        if self.n_estimators < len(self):
            raise ValueError(
                f"n_estimators={self.n_estimators} must be larger or equal to "
                f"len(estimators_)={len(self)} when warm_start==True."
            )
        if self.n_estimators == len(self):
            warn("Warm-start fitting without increasing n_estimators does not fit new trees.")
        for name in before.keys() & {*_INHERITED, "classes_"}:
            if not _same(getattr(self, name), before[name]):
                raise ValueError(f"warm_start needs data that give the same {name} as before.")

    def _row_weights(self, sample_weight: Data, labels: Array, targets: Targets) -> Array | None:
        return None if sample_weight is None else check_weights(sample_weight, len(labels)).copy()

    def _sampling_of(self, weights: Array | None, labels: Array) -> Sampling:
        n_rows, n_draws = len(labels), self.max_samples or len(labels)
        if not isinstance(n_draws, numbers.Integral):
            n_draws = max(int(n_draws * (n_rows if weights is None else weights.sum())), 1)
            if n_draws < max(10, n_rows ** (1 / 3)):
                warn(
                    f"The fractional value max_samples={self.max_samples!r} results in a low "
                    f"number ({n_draws}) of bootstrap samples. Pass `max_samples` as an integer."
                )
        check_memory(12 * int(n_draws), f"A sample of {n_draws:,} rows", "Lower max_samples.")
        return Sampling(n_rows, int(n_draws) if self.bootstrap else None, weights)

    def _score_out_of_bag(self, features: Features, targets: Targets) -> None:
        trees = ((tree.tree_, tree.random_state) for tree in self.estimators_)
        walk, sampling = Walk(features.X, features.max_threads), Sampling(*self._sampling)
        means = out_of_bag(walk, trees, sampling, self._new_sums(walk.n_rows))
        has_vote = ~np.isnan(means[:, 0])
        if not has_vote.all():
            warn(
                "Some inputs do not have OOB scores, as every tree drew them. They are left out of "
                "oob_score_; grow more trees."
            )
        y, predicted, metric = targets.y, self._keep_out_of_bag(means), self._default_metric
        metric = self.oob_score if callable(self.oob_score) else metric
        y = y[:, 0] if self.n_outputs_ == 1 else y
        self.oob_score_ = metric(y[has_vote], predicted[has_vote]) if has_vote.any() else np.nan

    def _keep_out_of_bag(self, means: Array) -> Array:
        """Store the rows' mean answers, and return the predictions that they make."""
        raise NotImplementedError

    def _default_metric(self, y: Array, predicted: Array) -> float:
        raise NotImplementedError

    def _trees(self) -> list[Tree]:
        check_is_fitted(self)
        return [tree.tree_ for tree in self.estimators_]

    def _answers(self, X: Data) -> Array:
        walk = Walk(self._read_rows(X), self._max_threads())
        sums = self._new_sums(walk.n_rows)
        walk.add_answers(self._trees(), sums)
        return np.divide(sums, len(self.estimators_), out=sums)

    @with_docs(DOCS)
    def predict(self, X: Data) -> Array:
        """Predict the trees' mean, or the class of largest mean share.

        Parameters
        ----------
        $X

        Returns
        -------
        ndarray of shape (n_samples,) or (n_samples, n_outputs)
            The predictions.
        """
        return predictions(self, self._answers(X))

    @with_docs(DOCS)
    def apply(self, X: Data) -> Array:
        """Find the leaf of each row in each tree.

        Parameters
        ----------
        $X

        Returns
        -------
        ndarray of shape (n_samples, n_estimators)
            Positions in the arrays of each `tree_`.
        """
        return Walk(self._read_rows(X), self._max_threads()).find_leaves(self._trees())

    @with_docs(DOCS)
    def decision_path(self, X: Data) -> tuple[Matrix, Array]:
        """Mark the nodes through which each row passes.

        Parameters
        ----------
        $X

        Returns
        -------
        indicator : sparse matrix of shape (n_samples, n_nodes)
            The nodes of all the trees, side by side, in CSR format.
        n_nodes_ptr : ndarray of shape (n_estimators + 1,)
            Where each tree's nodes begin, and where the last end.
        """
        paths = list(map(Tree._paths_to, self._trees(), self.apply(X).T))
        return sparse.hstack(paths, "csr"), np.cumsum([0, *(path.shape[1] for path in paths)])

    @property
    def feature_importances_(self) -> Array:
        """Each column's share of the fall in impurity, averaged over the trees."""
        totals: Any = sum(tree.compute_feature_importances() for tree in self._trees())
        return totals / (totals.sum() or 1)

    @property
    def estimators_samples_(self) -> list[Array]:
        """The rows that each tree drew. They are drawn again at each call."""
        check_is_fitted(self)
        return [Sampling(*self._sampling).rows(tree.random_state) for tree in self.estimators_]


def _same(first: Any, second: Any) -> bool:
    if isinstance(first, list) and isinstance(second, list):
        return len(first) == len(second) and all(map(_same, first, second))
    return np.array_equal(first, second)


class ForestClassifier(ClassifierMixin, BaseForest):
    _rules = BaseForest._rules | {
        "criterion": CLASSIFIER_CRITERIA,
        "class_weight": [OneOf("balanced", "balanced_subsample"), dict, list, None],
    }
    _tree_class = DecisionTreeClassifier

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

    def _encode_classes(self, y: Array) -> Targets:
        targets = super()._encode_classes(y)
        self.n_classes_ = self.n_classes_.tolist()
        return targets

    def _inherited(self) -> dict[str, Any]:
        """A tree's classes are the positions of the forest's, as floats."""
        counts = np.array(self.n_classes_, np.intp)
        codes = [np.arange(float(count)) for count in counts.flat]
        classes = codes if self.n_outputs_ > 1 else codes[0]
        return super()._inherited() | {"classes_": classes, "n_classes_": counts[()]}

    def _row_weights(self, sample_weight: Data, labels: Array, targets: Targets) -> Array | None:
        is_preset = isinstance(self.class_weight, str)
        if is_preset and self.warm_start:
            warn(
                'class_weight presets "balanced" or "balanced_subsample" are not recommended for '
                "warm_start: each fit balances only the rows that it is given."
            )
        if self.class_weight is None or self._balances_each_tree():
            return super()._row_weights(sample_weight, labels, targets)
        weights = check_weights(sample_weight, len(labels))
        if not is_preset:
            factors = compute_sample_weight(self.class_weight, labels)
            return check_weights(weights * factors, len(labels))
        outputs = zip(targets.y.T, targets.n_classes, strict=True)
        factors = [weights_of_classes("balanced", np.arange(n), y, weights)[y] for y, n in outputs]
        return weights * np.prod(factors, axis=0)

    def _keep_out_of_bag(self, means: Array) -> Array:
        if self.n_outputs_ > 1:
            means = means.reshape(len(means), self.n_outputs_, -1).transpose(0, 2, 1)
        self.oob_decision_function_ = means
        return means.argmax(axis=1)

    def _default_metric(self, y: Array, predicted: Array) -> float:
        if y.ndim == 2:
            return float((y == predicted).all(axis=1).mean())
        return accuracy_score(y, predicted)

    @with_docs(DOCS)
    def predict_proba(self, X: Data) -> Array | list[Array]:
        """Average, over the trees, the classes' shares in each row's leaf.

        Parameters
        ----------
        $X

        Returns
        -------
        ndarray of shape (n_samples, n_classes), or a list of one for each output
            In the order of `classes_`.
        """
        return probabilities(self, self._answers(X))

    @with_docs(DOCS)
    def predict_log_proba(self, X: Data) -> Array | list[Array]:
        """Compute the logarithm of `predict_proba`.

        Parameters
        ----------
        $X

        Returns
        -------
        ndarray of shape (n_samples, n_classes), or a list of one for each output
            In the order of `classes_`.
        """
        return logarithms(self.predict_proba(X))


class ForestRegressor(RegressorMixin, BaseForest):
    _rules = BaseForest._rules | {"criterion": REGRESSOR_CRITERIA}
    _tree_class = DecisionTreeRegressor

    def _keep_out_of_bag(self, means: Array) -> Array:
        self.oob_prediction_ = predictions(self, means)
        return self.oob_prediction_

    def _default_metric(self, y: Array, predicted: Array) -> float:
        return r2_score(y, predicted)
