"""`predict` is lazy, and takes any fitted estimator."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeRegressor

from skcours.decomposition import PCA
from skcours.distributed import predict
from skcours.linear_model import LogisticRegression, Ridge
from tests.distributed.problems import CHUNKS, CODES, LABELS, TARGET, X, lazy


@pytest.mark.parametrize(
    ("model", "y", "method"),
    [
        (make_pipeline(StandardScaler(), LogisticRegression()), LABELS, "predict_proba"),
        (DecisionTreeRegressor(max_depth=2), np.c_[TARGET, CODES], "predict"),
        (PCA(2), None, "transform"),
        (LogisticRegression(), CODES > 0, "decision_function"),
    ],
)
def test_nothing_is_read_until_the_result_is(model, y, method):
    reads = []

    def read(block):
        reads.append(len(block))
        return block

    expected = getattr(model.fit(X, y), method)(X)
    result = predict(model, lazy(X).map_blocks(read, meta=X[:0]), method=method)
    assert reads == []
    assert (result.shape, result.dtype, result.chunks[0]) == (expected.shape, float, CHUNKS)
    assert_allclose(result.compute(), expected, atol=1e-12)


def test_a_later_fit_does_not_change_the_result():
    model = Ridge().fit(X, TARGET)
    expected, result = model.predict(X), predict(model, lazy(X))
    model.fit(X, -TARGET)
    assert_allclose(result.compute(), expected, atol=1e-12)


def test_an_estimator_that_refuses_made_up_rows():
    pd, dd = pytest.importorskip("pandas"), pytest.importorskip("dask.dataframe")
    table = pd.DataFrame({"animal": LABELS})
    frame = dd.from_pandas(table, npartitions=3)
    model = make_pipeline(OneHotEncoder(), Ridge()).fit(table, TARGET)
    frame["guess"] = predict(model, frame)
    assert_allclose(frame["guess"].compute(), model.predict(table))
    encoded = predict(
        model[0], lazy(LABELS[:, None]).to_dask_dataframe(columns=["animal"]), method="transform"
    )
    assert_array_equal(encoded.compute().toarray(), np.eye(3)[CODES])


def test_mistakes_are_raised_at_once():
    with pytest.raises(NotFittedError):
        predict(Ridge(), lazy(X))
    model = Ridge().fit(X, TARGET)
    with pytest.raises(AttributeError, match="predict_proba"):
        predict(model, lazy(X), method="predict_proba")
    with pytest.raises(ValueError, match="X has 2 features"):
        predict(model, lazy(X[:, :2]))
