"""What the decompositions share."""

from collections.abc import Iterator, Sequence
from typing import Self

import numpy as np
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags

from skcours._core.cv.path import PathMixin
from skcours._core.estimator.validation import FLOAT_DTYPES, check_matrix
from skcours._core.typing import Array, Data, Matrix


class BaseDecomposition(
    ClassNamePrefixFeaturesOutMixin, TransformerMixin, PathMixin, BaseEstimator
):
    """A transformer whose components are the first of those that a larger `n_components` gives."""

    _path_parameters = frozenset({"n_components"})

    @property
    def _n_features_out(self) -> int:
        return len(self.components_)

    @classmethod
    def _respond_together(cls, models: Sequence[Self], method: str, X: Data) -> Iterator[Array]:
        if method != "transform":
            yield from super()._respond_together(models, method, X)
            return
        scores = max(models, key=lambda model: model._n_features_out).transform(X)
        yield from (np.ascontiguousarray(scores[:, : model._n_features_out]) for model in models)

    def _check_scores(self, X: Data, *, accept_sparse: bool | str = False) -> Matrix:
        """The input of `inverse_transform`."""
        X = check_matrix(X, accept_sparse=accept_sparse, dtype=FLOAT_DTYPES, ensure_min_features=0)
        if X.shape[1] != self._n_features_out:
            raise ValueError(f"X has {X.shape[1]} components; expected {self._n_features_out}.")
        return X

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
