"""Decision trees, alone and as the members of an ensemble."""

from functools import cache
from inspect import signature
from typing import Any

from skcours._convert import categories
from skcours._convert.bridge import Bridge, copy_attributes, for_each
from skcours._convert.nodes import compiled_tree, node_fields, set_numeric
from skcours._convert.parameters import takes
from skcours._convert.thresholds import for_float32, for_float64
from skcours._core.trees.nodes import Tree

_SHAPE = "n_features_in_ n_outputs_ classes_ n_classes_ max_features_"


def _export_nodes(ours: Any) -> Any:
    tree = ours.tree_
    fields = node_fields(
        left_child=tree.children_left,
        right_child=tree.children_right,
        feature=tree.feature,
        threshold=for_float32(tree.threshold, tree._crowding, tree.feature),
        missing_go_to_left=tree.missing_go_to_left,
        impurity=tree.impurity,
        n_node_samples=tree.n_node_samples,
        weighted_n_node_samples=tree.weighted_n_node_samples,
    )
    categories.export_tests(ours, fields)
    counts = categories.count_categories(ours)
    return compiled_tree(fields, tree.value, tree.max_depth, tree.n_classes, counts)


def _adopt_nodes(theirs: Any) -> Tree:
    tree = theirs.tree_
    return Tree._from_arrays(tree, for_float64(tree.threshold), categories.left_codes(tree))


def _export(ours: Any, theirs: Any) -> None:
    theirs.tree_ = _export_nodes(ours)
    categories.export_encoding(ours, theirs)


def _adopt(theirs: Any, ours: Any) -> None:
    categories.adopt_encoding(theirs, ours)
    ours.tree_ = _adopt_nodes(theirs)


@cache
def _parameter_names(cls: type) -> list[str]:
    return list(signature(cls).parameters)


def _member_like(source: Any, cls: type) -> Any:
    """The ensemble's own parameters have been checked, and there are thousands of members."""
    own = vars(source)
    twin = cls(**{name: own[name] for name in _parameter_names(cls) if name in own})
    copy_attributes(source, twin, _SHAPE.split())
    return twin


def export_member(ours: Any, cls: type) -> Any:
    """In scikit-learn a member is fitted on the codes of the categories."""
    theirs = _member_like(ours, cls)
    theirs.tree_ = _export_nodes(ours)
    set_numeric(theirs)
    if ours.is_categorical_ is not None:
        theirs.is_categorical_ = ours.is_categorical_
        theirs._categorical_counts = categories.count_categories(ours)
    return theirs


def adopt_member(theirs: Any, cls: type, ensemble: Any = None) -> Any:
    """Ours knows the categories of its `ensemble`, if that is a forest."""
    ours = _member_like(theirs, cls)
    ours.tree_, ours.is_categorical_, ours.categories_ = _adopt_nodes(theirs), None, None
    if ensemble is not None:
        copy_attributes(ensemble, ours, ["is_categorical_", "categories_"])
    return ours


def tree_parameters(ours: Any, parameters: dict[str, Any], cls: type) -> None:
    """An older scikit-learn can take a model in which no column turned out to hold categories."""
    if not takes(cls, "categorical_features") and getattr(ours, "is_categorical_", None) is None:
        del parameters["categorical_features"]


BRIDGES = for_each(
    "tree.DecisionTreeClassifier tree.DecisionTreeRegressor",
    Bridge(_SHAPE, _export, _adopt, parameters=tree_parameters),
)
