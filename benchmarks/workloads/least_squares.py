"""Least squares, ridge and least angle regression."""

from typing import Any

import numpy as np

from benchmarks.harness.data import TALL, WIDE, Data, Dataset
from benchmarks.harness.workload import SKLEARN, Group, MemoryCap, Quality, Row, Speedup, drop_in

DIAMONDS = Dataset("diamonds", "all")
GOLUB = Dataset("golub", "all", regression=True, order="F")


def ridge_objective(model: Any, data: Data) -> float:
    alpha = getattr(model, "alpha_", getattr(model, "alpha", 0))
    return np.sum((data.y - model.predict(data.X)) ** 2) + alpha * model.coef_ @ model.coef_


def lasso_objective(model: Any, data: Data) -> float:
    loss = np.mean((data.y - model.predict(data.X)) ** 2) / 2
    return loss + model.alpha * np.abs(model.coef_).sum()


def training_r2(model: Any, data: Data) -> float:
    return model.score(data.X, data.y)


RIDGE = [Quality("objective", ridge_objective, "lower", 1e-4)]
LASSO = [Quality("objective", lasso_objective, "lower", 1e-4)]
FIT = [Quality("training R²", training_r2, "higher", 1e-4, relative=False)]

GROUPS = [
    Group(
        "least-squares",
        "Least squares, ridge and LARS",
        [
            Row("tall, LinearRegression", TALL, drop_in("linear_model.LinearRegression"), RIDGE),
            Row("tall, Ridge", TALL, drop_in("linear_model.Ridge"), RIDGE),
            Row("tall, RidgeCV", TALL, drop_in("linear_model.RidgeCV"), RIDGE),
            Row("wide, RidgeCV", WIDE, drop_in("linear_model.RidgeCV"), RIDGE),
            Row(
                "diamonds, LinearRegression",
                DIAMONDS,
                drop_in("linear_model.LinearRegression"),
                RIDGE,
                growth=1,
            ),
            Row("diamonds, Ridge", DIAMONDS, drop_in("linear_model.Ridge"), RIDGE),
            Row("diamonds, RidgeCV", DIAMONDS, drop_in("linear_model.RidgeCV"), RIDGE),
            Row("golub, Lars", GOLUB, drop_in("linear_model.Lars"), FIT),
            Row("golub, LassoLars", GOLUB, drop_in("linear_model.LassoLars", alpha=0.01), LASSO),
        ],
        [
            Speedup(1, SKLEARN, "each"),
            MemoryCap(copies=1, rows=["tall, LinearRegression", "tall, Ridge", "tall, RidgeCV"]),
        ],
    ),
]
