"""A fitted tree: a few compact arrays, from which those of scikit-learn's `tree_` follow."""

from collections.abc import Callable
from functools import cached_property, wraps
from typing import Any, Self

import numpy as np

from skcours._core.estimator.containers import csr_type
from skcours._core.estimator.validation import check_matrix, check_no_overflow
from skcours._core.trees.builder import NODE
from skcours._core.trees.structure import (
    average_upwards,
    parents_and_depths,
    paths_to,
    subtree_sizes,
    weakest_links,
)
from skcours._core.trees.walk import Nodes, Walk
from skcours._core.typing import Array, Data, Matrix

#: The arrays of a tree, and their types. Nodes are in preorder, as `node.pxd` describes.
#:
#: nodes : in a leaf, `threshold` is the answer if that is one number. Otherwise it is a row of
#:     `answers`, or -1 - c if the leaf holds only class c. In a test of categories it is a place in
#:     `categories`.
#: impurity, weights, counts : one for each node.
#: answers : shape (n, n_outputs * max_n_classes).
#: inner : the values of the inner nodes; empty if they are the weighted means of their leaves'.
#: categories : for each test: whether the listed codes go left, their number, and they, sorted.
#: crowding : for `to_sklearn`, each test's `crowding` of `node.pxd`; empty if all are 0.
LAYOUT: dict[str, Any] = {
    "nodes": NODE,
    "impurity": np.float64,
    "weights": np.float64,
    "counts": np.uint32,
    "answers": np.float64,
    "inner": np.float64,
    "categories": np.int32,
    "crowding": np.uint8,
}
_FEATURE, _CATEGORICAL_BIT, _MISSING_LEFT_BIT = 2**30 - 1, 30, 31
# What scikit-learn's arrays hold at a leaf.
_NO_CHILD, _UNDEFINED = -1, -2


def _derived(method: Callable[[Any], Array]) -> Any:
    """An array that is made when first read. Writing to it would change nothing, so it refuses."""

    @wraps(method)
    def frozen(self: Any) -> Array:
        array = method(self).view()
        array.flags.writeable = False
        return array

    return cached_property(frozen)


class Tree(Nodes):
    """The nodes of a fitted tree, numbered in preorder. All of its arrays are read-only.

    Attributes
    ----------
    node_count, n_leaves, max_depth, n_features, n_outputs, max_n_classes : int
    n_classes : ndarray of shape (n_outputs,)
        Ones for a regression.
    children_left, children_right : ndarray of shape (node_count,)
        -1 at a leaf.
    feature, threshold : ndarray of shape (node_count,)
        A row goes left if ``X[feature] <= threshold``. Both are -2 at a leaf. The threshold is NaN
        where categories are tested: see `left_categories`.
    missing_go_to_left : ndarray of shape (node_count,)
    value : ndarray of shape (node_count, n_outputs, max_n_classes)
        Each node's prediction, or its shares of the classes.
    impurity, n_node_samples, weighted_n_node_samples : ndarray of shape (node_count,)
    """

    def __init__(self, arrays: dict[str, Array], n_features: int, n_classes: Array) -> None:
        """From arrays that are known to be sound."""
        self._arrays, self.n_classes = arrays, n_classes
        super().__init__(arrays["nodes"], arrays["answers"], arrays["categories"], n_features)

    @classmethod
    def _from_state(cls, state: dict[str, Any]) -> Self:
        """The inverse of `_state`. It checks all that a walk relies on."""
        arrays = {name: np.require(state[name], kind, ["C", "A"]) for name, kind in LAYOUT.items()}
        tree = cls(arrays, state["n_features"], state["n_classes"])
        tree._check()
        return tree

    def _state(self) -> dict[str, Any]:
        """Arrays and numbers only, with whole numbers in the narrowest type that holds them."""
        state = dict(self._arrays, n_features=self.n_features, n_classes=self.n_classes)
        for name in ("counts", "weights"):
            if state[name][0] < 2**32:
                narrow = state[name].astype(np.min_scalar_type(int(state[name][0])))
                state[name] = narrow if (narrow == state[name]).all() else state[name]
        return state

    def __reduce__(self) -> tuple[Any, ...]:
        return self._from_state, (self._state(),)

    @classmethod
    def _from_arrays(
        cls, source: Any, threshold: Array | None = None, left_codes: dict[int, Array] | None = None
    ) -> Self:
        """From any object with scikit-learn's arrays, whose nodes may come in any order.

        `threshold` replaces its own. `left_codes` has, for each node that tests categories, the
        sorted codes that go left.
        """
        left, right = source.children_left, source.children_right
        order: list[int] = []
        waiting = [0]
        while waiting and len(order) < len(left):
            order.append(node := waiting.pop())
            if left[node] != _NO_CHILD:
                waiting += right[node], left[node]
        place = np.zeros(len(left), np.intp)
        place[order] = np.arange(len(order))
        nodes, is_inner = np.zeros(len(order), NODE), left[order] != _NO_CHILD
        nodes["threshold"] = (source.threshold if threshold is None else threshold)[order]
        missing_left = source.missing_go_to_left.astype(np.int64) << _MISSING_LEFT_BIT
        nodes["test"] = (source.feature | missing_left)[order] * is_inner
        nodes["skip"] = (place[right[order]] - place[order]) * is_inner
        categories: list[int] = []
        for node, codes in (left_codes or {}).items():
            nodes["test"][place[node]] |= 1 << _CATEGORICAL_BIT
            nodes["threshold"][place[node]] = len(categories)
            categories += [True, len(codes), *codes]
        state = {
            "nodes": nodes,
            "impurity": source.impurity[order],
            "weights": source.weighted_n_node_samples[order],
            "counts": source.n_node_samples[order],
            "categories": categories,
            "crowding": [],
            **_store_values(nodes, source.value[order].reshape(len(order), -1)),
        }
        return cls._from_state(
            state | {"n_features": source.n_features, "n_classes": np.array(source.n_classes)}
        )

    def _check(self) -> None:
        arrays, nodes = self._arrays, self._arrays["nodes"]
        subtree_sizes(self._skips)
        width, categories = arrays["answers"].shape[1], arrays["categories"]
        answers = nodes["threshold"][self._skips == 0]
        tests = nodes["threshold"][self._tests_categories]
        sound = (
            (nodes["test"] & _FEATURE).max() < self.n_features
            and {arrays[name].shape for name in ("impurity", "weights", "counts")} == {nodes.shape}
            and width == self.n_outputs * self.max_n_classes
            and (width == 1 or ((-width <= answers) & (answers < len(arrays["answers"]))).all())
            and ((tests >= 0) & (tests < len(categories) - 1)).all()
            and (categories >= 0).all()
            and (tests + 2 + categories[tests.astype(np.intp) + 1] <= len(categories)).all()
        )
        if not sound:
            raise ValueError("The arrays of the tree do not fit one another.")

    @property
    def _skips(self) -> Array:
        return self._arrays["nodes"]["skip"]

    @property
    def _tests_categories(self) -> Array:
        return (self._arrays["nodes"]["test"] >> _CATEGORICAL_BIT & 1).astype(bool)

    @property
    def _crowding(self) -> Array:
        return np.resize(self._arrays["crowding"], self.node_count) * (self._skips != 0)

    @property
    def _nbytes(self) -> int:
        return sum(array.nbytes for array in self._arrays.values())

    @property
    def node_count(self) -> int:
        return len(self._arrays["nodes"])

    capacity = node_count

    @property
    def n_leaves(self) -> int:
        return self.node_count // 2 + 1

    @property
    def n_outputs(self) -> int:
        return len(self.n_classes)

    @property
    def max_n_classes(self) -> int:
        return int(self.n_classes.max())

    @cached_property
    def max_depth(self) -> int:
        return int(self.compute_node_depths().max()) - 1

    @_derived
    def children_left(self) -> Array:
        return np.where(self._skips, np.arange(1, self.node_count + 1), _NO_CHILD)

    @_derived
    def children_right(self) -> Array:
        return np.where(self._skips, np.arange(self.node_count) + self._skips, _NO_CHILD)

    @_derived
    def feature(self) -> Array:
        features = (self._arrays["nodes"]["test"] & _FEATURE).astype(np.intp)
        return np.where(self._skips, features, _UNDEFINED)

    @_derived
    def threshold(self) -> Array:
        thresholds = np.where(self._tests_categories, np.nan, self._arrays["nodes"]["threshold"])
        return np.where(self._skips, thresholds, _UNDEFINED)

    @_derived
    def missing_go_to_left(self) -> Array:
        return (self._arrays["nodes"]["test"] >> _MISSING_LEFT_BIT).astype(np.uint8)

    @_derived
    def impurity(self) -> Array:
        return self._arrays["impurity"]

    @_derived
    def n_node_samples(self) -> Array:
        return self._arrays["counts"].astype(np.intp)

    @_derived
    def weighted_n_node_samples(self) -> Array:
        return self._arrays["weights"]

    @_derived
    def value(self) -> Array:
        return self._values().reshape(self.node_count, self.n_outputs, -1)

    def _values(self) -> Array:
        """`value` as a new array of one row for each node."""
        arrays, leaves = self._arrays, np.flatnonzero(self._skips == 0)
        values = np.zeros((self.node_count, arrays["answers"].shape[1]))
        stored = arrays["nodes"]["threshold"][leaves]
        if values.shape[1] == 1:
            values[leaves, 0] = stored
        else:
            rows = stored.astype(np.intp)
            values[leaves[rows < 0], -1 - rows[rows < 0]] = 1
            values[leaves[rows >= 0]] = arrays["answers"][rows[rows >= 0]]
        if len(arrays["inner"]):
            values[self._skips != 0] = arrays["inner"]
        else:
            average_upwards(self._skips, arrays["weights"], values)
        return values

    def _leaf_answers(self) -> Array:
        """Of a tree that answers one number: an array whose entries at the leaves are these."""
        return self._arrays["nodes"]["threshold"]

    def _rewrite_leaves(self, values: Array) -> None:
        """Give the leaves of a new tree of one output their entries of `values`."""
        np.copyto(self._arrays["nodes"]["threshold"], values, where=self._skips == 0)

    def left_categories(self, node: int, n_categories: int) -> Array:
        """A mask of the codes that go left, at a node that tests categories."""
        if not self._tests_categories[node]:
            raise ValueError(f"Node {node} does not test categories.")
        test = self._arrays["categories"][int(self._arrays["nodes"]["threshold"][node]) :]
        return np.isin(np.arange(n_categories), test[2 : 2 + test[1]]) == bool(test[0])

    def compute_node_depths(self) -> Array:
        """The number of nodes on the path to each node: 1 for the root."""
        return parents_and_depths(self._skips)[1] + 1

    def compute_feature_importances(self, normalize: bool = True) -> Array:
        """The fall in impurity that each feature brings, as a share of all if `normalize`."""
        inner, risks = np.flatnonzero(self._skips), self._risks()
        gains = risks[inner] - risks[inner + 1] - risks[inner + self._skips[inner]]
        features = self._arrays["nodes"]["test"][inner] & _FEATURE
        totals = np.bincount(features, gains.clip(min=0), self.n_features).astype(float)
        return totals / totals.sum() if normalize and totals.any() else totals

    def _risks(self) -> Array:
        weights, impurity = self._arrays["weights"], self._arrays["impurity"]
        check_no_overflow(impurity, "y")
        return weights / weights[0] * impurity

    def apply(self, X: Data) -> Array:
        """The leaf of each row of a numeric X."""
        X = check_matrix(X, accept_sparse="csr", ensure_all_finite="allow-nan")
        return Walk(X).find_leaves([self])[:, 0]

    def predict(self, X: Data) -> Array:
        """The `value` of each row's leaf, without the axis of the outputs if there is one."""
        return (self.value[:, 0] if self.n_outputs == 1 else self.value)[self.apply(X)]

    def decision_path(self, X: Data) -> Matrix:
        """A CSR matrix, with a 1 for each node that a row of a numeric X passes."""
        return self._paths_to(self.apply(X))

    def _paths_to(self, leaves: Array) -> Matrix:
        """`decision_path` of the rows that end in these leaves."""
        nodes, ends = paths_to(self._skips, leaves)
        return csr_type()((np.ones_like(nodes), nodes, ends), (len(leaves), self.node_count))

    @cached_property
    def _weakest_links(self) -> tuple[Array, Array, Array]:
        return weakest_links(self._skips, self._risks())

    def _pruning_path(self) -> tuple[Array, Array]:
        """The alphas at which a branch is cut, from 0, and the leaves' impurity after each."""
        _, alphas, added = self._weakest_links
        risk = self._risks()[self._skips == 0].sum()
        return np.append(0.0, alphas), np.cumsum(np.append(risk, added))

    def _pruned(self, alpha: float) -> Self:
        """The least subtree that minimises its impurity plus `alpha` for each leaf. 0 cuts none."""
        if not alpha:
            return self
        order, alphas, _ = self._weakest_links
        cut = order[alphas <= alpha]
        ends = cut + subtree_sizes(self._skips)[cut]
        length = self.node_count + 1
        n_cuts_above = np.bincount(cut + 1, minlength=length) - np.bincount(ends, minlength=length)
        is_kept = n_cuts_above.cumsum()[:-1] == 0

        nodes, place = self._arrays["nodes"].copy(), is_kept.cumsum()
        nodes["skip"] = place[np.arange(self.node_count) + self._skips] - place
        nodes[cut] = 0
        arrays = {name: self._arrays[name][is_kept] for name in ("impurity", "weights", "counts")}
        arrays |= {"nodes": nodes[is_kept], "categories": self._arrays["categories"]}
        arrays["crowding"] = self._crowding[is_kept][: len(self._arrays["crowding"])]
        arrays |= _store_values(arrays["nodes"], self._values()[is_kept])
        return type(self)(arrays, self.n_features, self.n_classes)


def _store_values(nodes: Array, values: Array) -> dict[str, Array]:
    """Write each leaf's answer into `nodes`, and return the arrays that hold the other values."""
    is_leaf = nodes["skip"] == 0
    answers = values[is_leaf]
    if values.shape[1] == 1:
        nodes["threshold"][is_leaf], answers = answers[:, 0], np.empty((0, 1))
    else:
        nodes["threshold"][is_leaf] = np.arange(len(answers))
    return {"answers": answers, "inner": values[~is_leaf]}
