import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import metrics as reference
from sklearn.dummy import DummyClassifier
from sklearn.exceptions import UndefinedMetricWarning

from skcours.decision import MinimumRiskClassifier
from skcours.metrics import (
    ExpectedLossScorer,
    binary_report,
    epsilon_insensitive_loss,
    error_and_coverage,
    error_coverage_curve,
    expected_loss,
    exponential_loss,
    specificity_score,
)

seeds = st.integers(0, 999)


def draw(seed, n_classes):
    rng = np.random.default_rng(seed)
    return *rng.integers(n_classes, size=(2, 60)), rng.normal(size=60), rng.integers(4, size=60)


def test_the_courses_confusion_matrix():
    counts = [40, 10, 5, 45]
    report = binary_report(np.repeat([1, 1, -1, -1], counts), np.repeat([1, -1, 1, -1], counts))
    assert report.labels == (1, -1)
    assert_array_equal(report.confusion, [[40, 10], [5, 45]])
    measures = report.error, report.sensitivity, report.specificity, report.precision
    assert_allclose(measures, [0.15, 0.8, 0.9, 8 / 9])


@given(seeds, st.sampled_from([0, 1]))
def test_report_agrees_with_scikit_learn(seed, positive):
    y, answers, scores, weights = draw(seed, 2)
    options = {"pos_label": positive, "sample_weight": weights}
    report = binary_report(y, answers, y_score=scores, **options)
    cleared = reference.recall_score(y, answers, pos_label=1 - positive, sample_weight=weights)
    pairs = [
        (report.sensitivity, reference.recall_score(y, answers, **options)),
        (report.precision, reference.precision_score(y, answers, **options)),
        (report.f1, reference.f1_score(y, answers, **options)),
        (report.accuracy, reference.accuracy_score(y, answers, sample_weight=weights)),
        (report.auc, reference.auc(*reference.roc_curve(y, scores, **options)[:2])),
        (report.false_positive_rate, 1 - cleared),
        (specificity_score(y, answers, **options), cleared),
    ]
    assert_allclose(*np.transpose(pairs))


def test_specificity_of_each_class():
    y, answers, *_ = draw(0, 3)
    expected = [np.mean(answers[y != label] != label) for label in range(3)]
    assert_allclose(specificity_score(y, answers, average=None), expected)
    assert_allclose(specificity_score(y, answers, average="macro"), np.mean(expected))


def test_a_ratio_of_nothing_is_nan():
    report = binary_report(["a", "a"], ["a", "a"], pos_label="a", y_score=[1, 2])
    assert np.isnan([report.specificity, report.auc]).all()
    assert "other" in repr(report)
    with pytest.warns(UndefinedMetricWarning):
        assert np.isnan(specificity_score([1, 1], [1, 0]))
    assert_array_equal(error_and_coverage([0], [-1], reject_label=-1), [np.nan, 0])


@given(seeds)
def test_expected_loss_is_the_confusion_matrix_times_the_costs(seed):
    y, answers, scores, weights = draw(seed, 3)
    loss = np.abs(scores[:9]).reshape(3, 3)
    shares = reference.confusion_matrix(y, answers, sample_weight=weights, normalize="all")
    backwards = loss[::-1, ::-1]
    for options in [
        {"loss": loss},
        {"loss": backwards, "labels": [2, 1, 0]},
        {"loss": pd.DataFrame(backwards, [2, 1, 0], [2, 1, 0])},
    ]:
        value = expected_loss(y, answers, sample_weight=weights, **options)
        assert_allclose(value, np.sum(shares * loss))


def test_a_string_may_stand_for_rejection_among_numbers():
    assert expected_loss([0, 1], [1, "?"], reject_label="?", reject_cost=0.5) == 0.75
    assert error_and_coverage([0, 1], [0, "?"], reject_label="?") == (0, 0.5)


def test_scorer_copes_with_a_fold_that_lacks_classes():
    model = DummyClassifier().fit([[0]] * 4, ["a", "b", "c", "c"])
    scorer = ExpectedLossScorer([[0, 1, 2], [3, 0, 4], [5, 6, 0]])
    assert scorer(model, [[0]], ["b"]) == -4
    abstainer = MinimumRiskClassifier(model, reject_confidence=1).fit([[0]] * 3, list("abc"))
    with pytest.raises(ValueError, match="reject_cost"):
        scorer(abstainer, [[0]], ["b"])


@given(seeds)
def test_each_point_of_the_curve_is_a_reject_rule(seed):
    y, answers, scores, weights = draw(seed, 3)
    confidence = scores.round()
    curve = error_coverage_curve(y, answers, confidence, sample_weight=weights)
    assert_array_equal(curve[2], np.unique(confidence[weights > 0])[::-1])
    for error, coverage, threshold in zip(*curve, strict=True):
        kept = confidence >= threshold
        assert_allclose(error, np.average((y != answers)[kept], weights=weights[kept]))
        assert_allclose(coverage, np.average(kept, weights=weights))
        decided = np.where(kept, answers, -1)
        point = error_and_coverage(y, decided, reject_label=-1, sample_weight=weights)
        assert_allclose(point, (error, coverage))


@given(seeds)
def test_losses_equal_their_definitions(seed):
    y, _, scores, weights = draw(seed, 2)
    tube = [max(abs(residual) - 0.3, 0) for residual in y - scores]
    value = epsilon_insensitive_loss(y, scores, epsilon=0.3, sample_weight=weights)
    assert_allclose(value, np.average(tube, weights=weights))
    value = exponential_loss(y, scores, sample_weight=weights)
    assert_allclose(value, np.average(np.exp((1 - 2 * y) * scores), weights=weights))
    assert_allclose(exponential_loss(y, -scores, pos_label=0, sample_weight=weights), value)


def test_a_row_of_weight_zero_cannot_overflow():
    assert exponential_loss([0, 1], [1e4, 0], sample_weight=[0, 1]) == 1
    assert exponential_loss([0, 1], [1e4, 0]) == np.inf


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: binary_report([0, 1], [0, 2]), "binary"),
        (lambda: binary_report([0, 1], [0, 1], pos_label=2), "not a valid label"),
        (lambda: binary_report([1], [1]), "give `pos_label`"),
        (lambda: binary_report([], []), "empty"),
        (lambda: binary_report([0, np.nan], [0, 1]), "NaN"),
        (lambda: expected_loss([0, 1], ["0", "1"]), "Mix of label"),
        (lambda: expected_loss([0, 1], [0]), "inconsistent"),
        (lambda: expected_loss([0, 1], [0, -1], loss=np.eye(2), labels=[0, 1]), r"lacks \[-1\]"),
        (lambda: expected_loss([0, 1], [0, -1], reject_label=-1), "together"),
        (lambda: expected_loss([0, 1], [0, 1], reject_label=1, reject_cost=1), "one of the"),
        (lambda: epsilon_insensitive_loss([0], [0], epsilon=-1), "epsilon"),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
