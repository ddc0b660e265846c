import numpy as np
import pytest
from sklearn.exceptions import ConvergenceWarning

from skcours.cluster import KMeans
from skcours.svm import SVC


def test_a_warning_names_the_callers_file_at_any_depth():
    X, y = np.random.default_rng(0).normal(size=(30, 2)), np.arange(30) % 2
    with pytest.warns(ConvergenceWarning) as caught:
        SVC(max_iter=1).fit(X, y)
        KMeans(3).fit_transform(np.ones((5, 2)))
    assert [warning.filename for warning in caught] == [__file__] * 2
