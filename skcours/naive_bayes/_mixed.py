"""Naive Bayes for a table whose columns are of different kinds."""

import numbers
from collections.abc import Mapping
from functools import reduce
from itertools import starmap
from typing import Any

import numpy as np
from sklearn.utils import Tags, check_consistent_length

from skcours._core.estimator.parameters import (
    ARRAY_LIKE,
    NON_NEGATIVE,
    POSITIVE,
    OneOf,
    check_arguments,
)
from skcours._core.estimator.public import public
from skcours._core.estimator.table import Table, distinct_values
from skcours._core.estimator.validation import check_labels
from skcours._core.runtime.memory import check_memory
from skcours._core.typing import Array, Data
from skcours.naive_bayes import _distributions as distributions
from skcours.naive_bayes._base import BaseNaiveBayes, choose_priors
from skcours.naive_bayes._statistics import (
    Labels,
    Moments,
    Summary,
    Sums,
    ValueCounts,
    locate,
    merge_parts,
)

_DEFAULT_FAMILIES = {"flags": "bernoulli", "quantities": "gaussian", "categories": "categorical"}
# The columns of each of these families share one statistic; the others have `ValueCounts` each.
_BLOCK_FAMILIES = ("gaussian", "bernoulli", "poisson")
_FAMILY = OneOf(*_BLOCK_FAMILIES, "categorical", "kde")
_BANDWIDTH = [OneOf("auto"), POSITIVE]
# What the Python objects of one column's entry in `conditionals_` take.
_BYTES_PER_COLUMN = 500

Parameters = dict[str, Array]


@public
class NaiveBayes(BaseNaiveBayes):
    """Naive Bayes for a real table: each column has its own family, and values may be missing.

    It predicts by ``P(class | x) ∝ P(class) Π_j P(x_j | class)``. A missing value (NaN, None, NA
    or NaT) is left out of the estimates and of the product. So is a value that no class has seen
    or allows, such as a new category.

    Parameters
    ----------
    families : str, list or dict, default=None
        Each column's family: "gaussian", "categorical", "bernoulli", "poisson" or "kde" (a
        Gaussian kernel density). Give one for all, a list of one for each, or a dict from some
        columns' names or positions. The others follow their types: booleans are "bernoulli";
        numbers, and times in seconds, are "gaussian"; strings and categories are "categorical".
    alpha : float, default=1.0
        What is added to the count of every category, and of both values of a flag. A Poisson
        rate gets this many rows at the column's mean. 0 gives maximum likelihood estimates.
    priors : array-like of shape (n_classes,), default=None
        The classes' probabilities. None takes their shares of the training weight.
    var_smoothing : float, default=1e-9
        The share of a column's overall variance that is added to its variance in every class.
    bandwidth : "auto", float or dict, default="auto"
        The standard deviation of the "kde" kernel, for all such columns or by name or position.
        "auto" is ``1.06 σ n^(-1/5)``, from each class's deviation σ and weight n.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The sorted labels.
    class_count_ : ndarray of shape (n_classes,)
        The weight of each class's rows.
    class_prior_ : ndarray of shape (n_classes,)
        The priors.
    families_ : list of str
        The family of each column.
    conditionals_ : dict
        For each column, by name or else by position, its distribution's parameters in each class:
        "mean" and "variance"; "categories" and "probabilities"; "probability" of a 1; "rate";
        or "points", "weights" and "bandwidth". The classes are on the first axis.
    n_features_in_ : int
        The number of columns seen in `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if X had names that are all strings.

    Examples
    --------
    >>> from skcours.naive_bayes import NaiveBayes
    >>> X = [["red", 1.0], ["red", None], ["green", 3.0], ["green", 2.0], [None, 4.0]]
    >>> model = NaiveBayes().fit(X, [0, 0, 0, 1, 1])
    >>> model.families_
    ['categorical', 'gaussian']
    >>> model.conditionals_[1]["mean"]
    array([2., 3.])
    >>> model.predict_proba([["blue", None]])
    array([[0.6, 0.4]])
    """

    _rules = {
        "families": [None, _FAMILY, dict, ARRAY_LIKE],
        "alpha": [NON_NEGATIVE],
        "priors": [ARRAY_LIKE, None],
        "var_smoothing": [NON_NEGATIVE],
        "bandwidth": [*_BANDWIDTH, dict],
    }
    _path_parameters = frozenset({"alpha", "var_smoothing"})

    def __init__(
        self,
        families: Any = None,
        *,
        alpha: float = 1.0,
        priors: Data = None,
        var_smoothing: float = 1e-9,
        bandwidth: Any = "auto",
    ) -> None:
        self.families = families
        self.alpha = alpha
        self.priors = priors
        self.var_smoothing = var_smoothing
        self.bandwidth = bandwidth

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags

    def _names(self) -> list[Any]:
        return list(getattr(self, "feature_names_in_", range(self.n_features_in_)))

    def _by_column(self, parameter: str, rules: list[Any]) -> dict[int, Any]:
        """A parameter that is given for all columns, for each, or for some, by position."""
        value, positions = getattr(self, parameter), range(self.n_features_in_)
        if isinstance(value, Mapping):
            known = {
                name: j for names in (positions, self._names()) for j, name in enumerate(names)
            }
            if unknown := [name for name in value if name not in known]:
                raise ValueError(f"{parameter} names columns that X does not have: {unknown}.")
            chosen = {known[name]: item for name, item in value.items()}
        elif value is None or isinstance(value, str | numbers.Real):
            return {} if value is None else dict.fromkeys(positions, value)
        elif len(value) == len(positions):
            chosen = dict(enumerate(value))
        else:
            raise ValueError(f"{parameter} has {len(value)} items for {len(positions)} columns.")
        for item in chosen.values():
            check_arguments(type(self).__name__, {parameter: rules}, **{parameter: item})
        return chosen

    def _check_data(self, X: Data, y: Data, *, reset: bool) -> tuple[Table, Array]:
        if y is None:
            raise ValueError("NaiveBayes requires y to be passed, but the target y is None.")
        table = Table.check(self, X, reset=reset)
        y = check_labels(y)
        check_consistent_length(X, y)
        if reset:
            check_memory(
                _BYTES_PER_COLUMN * table.shape[1],
                f"A distribution for each of {table.shape[1]:,} columns",
                "For text, use MultinomialNB or BernoulliNB.",
            )
            chosen = self._by_column("families", [_FAMILY])
            self.families_ = [
                str(chosen.get(j) or _DEFAULT_FAMILIES[table.content(j)])
                for j in range(table.shape[1])
            ]
        return table, y

    def _check_rows(self, X: Data) -> Table:
        return Table.check(self, X, reset=False)

    def _groups(self) -> list[tuple[str, list[int]]]:
        """The family and the columns of each statistic."""
        blocks: dict[str, list[int]] = {family: [] for family in _BLOCK_FAMILIES}
        singles = []
        for j, family in enumerate(self.families_):
            if family in blocks:
                blocks[family].append(j)
            else:
                singles.append((family, [j]))
        return [block for block in blocks.items() if block[1]] + singles

    def _statistics(self, table: Table, labels: Labels) -> list[Any]:
        groups = self._groups()

        def of_block(rows: slice, block: Table) -> list[Any]:
            part = Labels(labels.codes[rows], labels.weights[rows], labels.n_classes)
            return [_statistic(block, family, columns, part) for family, columns in groups]

        return reduce(merge_parts, starmap(of_block, table.dense_blocks()))

    def _estimate(self, summary: Summary) -> None:
        priors = choose_priors(self.priors, summary.class_weights)
        bandwidths = self._by_column("bandwidth", _BANDWIDTH)
        by_column: dict[int, Parameters] = {}
        for (family, columns), part in zip(self._groups(), summary.parts, strict=True):
            fitted = self._estimate_conditional(family, part, bandwidths.get(columns[0], "auto"))
            if family in _BLOCK_FAMILIES:
                for k, j in enumerate(columns):
                    by_column[j] = {name: array[:, k] for name, array in fitted.items()}
            else:
                by_column[columns[0]] = fitted
        self.class_prior_ = priors
        self.conditionals_ = {name: by_column[j] for j, name in enumerate(self._names())}

    def _estimate_conditional(self, family: str, part: Any, bandwidth: float | str) -> Parameters:
        match family:
            case "gaussian":
                mean, variance, _ = distributions.estimate_gaussian(part, self.var_smoothing)
                return {"mean": mean, "variance": variance}
            case "bernoulli":
                return {"probability": distributions.estimate_bernoulli(part, self.alpha)}
            case "poisson":
                return {"rate": distributions.estimate_poisson(part, self.alpha)}
            case "categorical":
                shares = distributions.estimate_shares(part.weight, self.alpha)
                return {"categories": part.values, "probabilities": shares}
        shares, widths = distributions.estimate_kernel(part, self.var_smoothing)
        if bandwidth != "auto":
            widths[:] = bandwidth
        return {"points": part.values, "weights": shares, "bandwidth": widths}

    def _log_prior(self) -> Array:
        return distributions.logarithm(self.class_prior_)

    def _log_likelihood(self, table: Table) -> Array:
        result = np.zeros((table.shape[0], len(self.classes_)))
        conditionals = list(self.conditionals_.values())
        normal = [j for j, family in enumerate(self.families_) if family == "gaussian"]
        others = [j for j, family in enumerate(self.families_) if family != "gaussian"]
        mean = np.array([conditionals[j]["mean"] for j in normal]).T
        variance = np.array([conditionals[j]["variance"] for j in normal]).T
        for rows, block in table.dense_blocks():
            if normal:
                X = _numbers(block, normal, "gaussian")
                result[rows] = distributions.gaussian_log_likelihood(X, mean, variance)
            for j in others:
                result[rows] += _column_terms(block, j, self.families_[j], conditionals[j])
        return result

    def _terms(self, table: Table) -> Array:
        result = np.empty((table.shape[0], len(self.classes_), table.shape[1]))
        for rows, block in table.dense_blocks():
            for j, fitted in enumerate(self.conditionals_.values()):
                result[rows, :, j] = _column_terms(block, j, self.families_[j], fitted)
        return result


def _numbers(table: Table, columns: list[int], family: str) -> Array:
    """These columns in float64, if their family allows the values."""
    X = table.numbers(columns)
    wrong, what = np.isinf(X), "infinity"
    if family == "bernoulli":
        wrong, what = (X != 0) & (X != 1) & ~np.isnan(X), "values other than 0 and 1"
    elif family == "poisson":
        wrong, what = wrong | (X < 0), "negative values or infinity"
    if wrong.any():
        name = table.names[columns[wrong.any(axis=0).argmax()]]
        raise ValueError(f"Input X contains {what} in the {family} column {name!r}.")
    return X


def _statistic(table: Table, family: str, columns: list[int], labels: Labels) -> Any:
    if family == "categorical":
        return ValueCounts.of(*table.categories(columns[0]), labels).without_empty()
    X = _numbers(table, columns, family)
    if family == "kde":
        return ValueCounts.of(*distinct_values(X[:, 0]), labels).without_empty()
    return Moments.of(X, labels) if family == "gaussian" else Sums.of_observed(X, labels)


def _column_terms(table: Table, j: int, family: str, fitted: Parameters) -> Array:
    """log P(x_j | class) for each row and class; 0 where x_j is missing, or no class allows it."""
    if family == "categorical":
        values, positions = table.categories(j)
        # Position -1, that of missing and unseen values, picks the row of zeros at the end.
        log_p = distributions.logarithm(
            np.c_[fitted["probabilities"], np.ones(len(fitted["probabilities"]))].T
        )
        return log_p.take(np.append(locate(values, fitted["categories"]), -1)[positions], axis=0)
    X = _numbers(table, [j], family)
    if family == "gaussian":
        return distributions.gaussian_terms(
            X, fitted["mean"][:, None], fitted["variance"][:, None]
        )[:, :, 0]
    values, positions = distinct_values(X[:, 0])
    if family == "kde":
        terms = distributions.kernel_log_likelihood(
            values, fitted["points"], fitted["weights"], fitted["bandwidth"]
        )
    elif family == "bernoulli":
        terms = distributions.bernoulli_terms(values[:, None], fitted["probability"][:, None])[
            :, :, 0
        ]
    else:
        terms = distributions.poisson_terms(values[:, None], fitted["rate"][:, None])[:, :, 0]
    terms[(terms == -np.inf).all(axis=1)] = 0
    return np.r_[terms, np.zeros((1, terms.shape[1]))].take(positions, axis=0)
