"""A column that varies only by rounding counts as constant, even when it is standardised."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.base import clone, is_classifier

from skcours.linear_model import ElasticNet, Lasso, LassoCV, LogisticRegression, Ridge
from skcours.textbook import PenalizedRegression

MODELS = [
    Lasso(0.05, standardize=True),
    ElasticNet(0.0),
    LassoCV(standardize=True),
    Ridge(standardize=True),
    PenalizedRegression(10, standardize=True),
    LogisticRegression(standardize=True),
    LogisticRegression(l1_ratio=1, standardize=True),
    LogisticRegression(C=np.inf),
]


@pytest.mark.parametrize("model", MODELS, ids=repr)
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_same_as_without_it(model, container):
    random = np.random.default_rng(0)
    X, noise = random.normal(size=(200, 3)), random.normal(size=200)
    y = X[:, 0] + 2 * noise
    y = y > 0 if is_classifier(model) else y
    rounding = np.where(noise + random.normal(size=200) > 0, 0.1 + 0.2, 0.3)
    expected = clone(model).fit(X, y)
    found = clone(model).fit(container(np.column_stack([X, rounding])), y)
    assert_allclose(np.ravel(found.coef_), np.append(expected.coef_, 0), atol=1e-7)
    assert_allclose(found.intercept_, expected.intercept_, atol=1e-7)
