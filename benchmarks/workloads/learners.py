"""Neural networks, boosting, the perceptron and naive Bayes."""

from statistics import fmean
from typing import Any

from sklearn.base import clone

from benchmarks.harness.data import Data, Dataset, Generated
from benchmarks.harness.workload import (
    OURS,
    SKLEARN,
    Contender,
    Group,
    Quality,
    Row,
    Speedup,
    drop_in,
    estimator,
)

ADULT, LETTER, REVIEWS, SPAM = map(Dataset, ("adult", "letter", "reviews", "spam"))
SEEDED = {"random_state": 0}
CATEGORICAL = drop_in("naive_bayes.CategoricalNB")


def letter_codes(n_rows: int) -> tuple[Any, Any]:
    data = Dataset("letter", "all").load()
    return (2 * data.X[:n_rows] + 8).clip(0, 12).astype(int), data.y[:n_rows]


def network(**parameters: Any) -> dict[str, Contender]:
    return drop_in("neural_network.MLPClassifier", **SEEDED, **parameters)


def stumps(n_rounds: int) -> dict[str, Contender]:
    return drop_in("ensemble.AdaBoostClassifier", n_estimators=n_rounds, **SEEDED)


def mean_score(model: Any, data: Data) -> float:
    """On sparse rows scikit-learn damps the intercept, so a seed gives another last iterate."""
    fits = (clone(model).set_params(random_state=seed).fit(data.X, data.y) for seed in range(5))
    return fmean(fit.score(data.X_test, data.y_test) for fit in fits)


MEAN_SCORE = Quality("test score over five seeds", mean_score, "higher", 0.003, relative=False)

GROUPS = [
    Group(
        "mlp",
        "MLP",
        [Row("letter, 50 epochs", LETTER, network(max_iter=50), growth=1)],
        [Speedup(4, SKLEARN)],
    ),
    Group(
        "mlp-online",
        "MLP, one row at a time",
        [Row("letter, 2 epochs", LETTER, network(max_iter=2, batch_size=1))],
        [Speedup(50, SKLEARN)],
    ),
    Group(
        "adaboost",
        "AdaBoost",
        [Row("spam, 400 stumps", SPAM, stumps(400), growth=1)],
        [Speedup(30, SKLEARN)],
    ),
    Group(
        "perceptron",
        "Perceptron",
        [
            Row("adult", ADULT, drop_in("linear_model.Perceptron"), growth=1),
            Row("reviews, sparse", REVIEWS, drop_in("linear_model.Perceptron"), [MEAN_SCORE]),
        ],
        [Speedup(1, SKLEARN, "each")],
        steps=("fit and predict",),
    ),
    Group(
        "naive-bayes",
        "Naive Bayes",
        [
            Row("adult, Gaussian", ADULT, drop_in("naive_bayes.GaussianNB"), growth=1),
            Row("adult, Bernoulli", ADULT, drop_in("naive_bayes.BernoulliNB")),
            Row(
                "adult, NaiveBayes against GaussianNB",
                ADULT,
                {
                    OURS: estimator("skcours.naive_bayes.NaiveBayes"),
                    SKLEARN: estimator("sklearn.naive_bayes.GaussianNB"),
                },
            ),
            Row("letter, categorical", Generated(letter_codes, 16_000, 4_000), CATEGORICAL),
            Row("reviews, multinomial", REVIEWS, drop_in("naive_bayes.MultinomialNB")),
            Row("reviews, Bernoulli", REVIEWS, drop_in("naive_bayes.BernoulliNB")),
        ],
        [Speedup(1, SKLEARN, "each")],
        steps=("fit and predict",),
    ),
]
