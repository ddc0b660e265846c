"""Show a tree. scikit-learn does the drawing, on a stand-in that holds our nodes."""

import html
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import numpy as np
from sklearn import tree as theirs
from sklearn.base import is_classifier
from sklearn.utils.validation import check_is_fitted

from skcours._core.estimator.docs import with_docs
from skcours._core.estimator.public import public
from skcours.tree._base import BaseDecisionTree

# Taken now, before `skcours.patch` can put ours under these names.
_STAND_INS = {True: theirs.DecisionTreeClassifier, False: theirs.DecisionTreeRegressor}
_PLOT, _TEXT, _GRAPHVIZ = theirs.plot_tree, theirs.export_text, theirs.export_graphviz

_DOCS = {
    "tree": """\
decision_tree : decision tree
    A fitted one, ours or scikit-learn's. A test of categories is shown as one on an indicator:
    ``[colour in {blue, red}] <= 0.5``.
feature_names, class_names : array-like of str, default=None
    The names of the columns, and of the classes in their sorted order.
max_depth : int
    How many levels to show.""",
    "boxes": """\
label : {"all", "root", "none"}, default="all"
    Which boxes name their figures.
filled, rounded : bool, default=False
    Whether to colour the boxes by their values, and to round their corners.
impurity, node_ids : bool
    Whether to show these.
proportion : bool, default=False
    Whether to show shares rather than counts.
precision : int, default=3
    The number of decimals.
fill_colors : list of colours, default=None
    One for each class. It needs scikit-learn 1.10.""",
}


def _for_matplotlib(text: str) -> str:
    return text.replace("$", r"\$")


def _for_dot(text: str) -> str:
    return text.replace("\\", "\\\\")


def _for_html(text: str) -> str:
    return html.escape(_for_dot(text))


def _arguments(escape: Callable[[str], str], decision_tree: Any, **options: Any) -> dict[str, Any]:
    """The arguments of scikit-learn's function. `escape` keeps a category from being markup."""
    if options.get("fill_colors") is None:
        options.pop("fill_colors", None)
    if isinstance(decision_tree, BaseDecisionTree):
        check_is_fitted(decision_tree)
        stand_in = _STAND_INS[is_classifier(decision_tree)]()
        vars(stand_in).update(vars(decision_tree))
        if decision_tree.is_categorical_ is not None:
            options["feature_names"] = _add_indicators(stand_in, options["feature_names"], escape)
        decision_tree = stand_in
    return {"decision_tree": decision_tree, **options}


def _add_indicators(model: Any, names: Any, escape: Callable[[str], str]) -> list[str]:
    """Turn each test of categories into one on a further column, and name all the columns."""
    tree = model.tree_
    names = [f"x[{j}]" for j in range(tree.n_features)] if names is None else list(names)
    if len(names) != tree.n_features:
        raise ValueError(f"feature_names must contain {tree.n_features} elements, got {len(names)}")
    features = tree.feature.copy()
    for node in np.flatnonzero(np.isnan(tree.threshold)):
        categories = model.categories_[features[node]]
        right = ", ".join(map(str, categories[~tree.left_categories(node, len(categories))]))
        names.append(f"[{names[features[node]]} in {{{escape(right)}}}]")
        features[node] = len(names) - 1
    arrays = {name: getattr(tree, name) for name in dir(tree) if not name.startswith("_")}
    model.tree_ = SimpleNamespace(**arrays)
    model.tree_.feature = features
    model.tree_.threshold = np.where(np.isnan(tree.threshold), 0.5, tree.threshold)
    model.tree_.n_features = model.n_features_in_ = len(names)
    return names


@public
@with_docs(_DOCS)
def plot_tree(
    decision_tree: Any,
    *,
    max_depth: int | None = None,
    feature_names: Any = None,
    class_names: Any = None,
    label: str = "all",
    filled: bool = False,
    impurity: bool = True,
    node_ids: bool = False,
    proportion: bool = False,
    rounded: bool = False,
    precision: int = 3,
    ax: Any = None,
    fontsize: int | None = None,
    fill_colors: Any = None,
) -> list[Any]:
    """Draw a tree with Matplotlib.

    Parameters
    ----------
    $tree
    $boxes
    ax : Matplotlib axes, default=None
        Where to draw. None is the current axes.
    fontsize : int, default=None
        None fits the text to the figure.

    Returns
    -------
    list of artists
        The boxes.
    """
    return _PLOT(**_arguments(_for_matplotlib, **locals()))


@public
@with_docs(_DOCS)
def export_text(
    decision_tree: Any,
    *,
    feature_names: Any = None,
    class_names: Any = None,
    max_depth: int = 10,
    spacing: int = 3,
    decimals: int = 2,
    show_weights: bool = False,
) -> str:
    """Write a tree's rules as indented text.

    Parameters
    ----------
    $tree
    spacing : int, default=3
        The indentation of a level.
    decimals : int, default=2
        The number of decimals.
    show_weights : bool, default=False
        Whether to show the classes' weights in each leaf.

    Returns
    -------
    str
        The rules.

    Examples
    --------
    >>> from skcours.tree import DecisionTreeClassifier, export_text
    >>> model = DecisionTreeClassifier().fit([[150], [160], [180]], ["short", "short", "tall"])
    >>> print(export_text(model, feature_names=["height"]))
    |--- height <= 170.00
    |   |--- class: short
    |--- height >  170.00
    |   |--- class: tall
    """
    return _TEXT(**_arguments(str, **locals()))


@public
@with_docs(_DOCS)
def export_graphviz(
    decision_tree: Any,
    out_file: Any = None,
    *,
    max_depth: int | None = None,
    feature_names: Any = None,
    class_names: Any = None,
    label: str = "all",
    filled: bool = False,
    leaves_parallel: bool = False,
    impurity: bool = True,
    node_ids: bool = False,
    proportion: bool = False,
    rotate: bool = False,
    rounded: bool = False,
    special_characters: bool = False,
    precision: int = 3,
    fontname: str = "helvetica",
    fill_colors: Any = None,
) -> str | None:
    """Write a tree in Graphviz's DOT language.

    Parameters
    ----------
    $tree
    out_file : str or file, default=None
        Where to write. None returns the text.
    $boxes
    leaves_parallel, rotate : bool, default=False
        Whether to put all leaves on one line, and to go from left to right.
    special_characters : bool, default=False
        Whether to use signs such as ≤, which PostScript lacks.
    fontname : str, default="helvetica"
        The font.

    Returns
    -------
    str or None
        The text, unless it went to `out_file`.
    """
    return _GRAPHVIZ(**_arguments(_for_html if special_characters else _for_dot, **locals()))
