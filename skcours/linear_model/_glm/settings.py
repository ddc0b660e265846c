"""What the logistic and the Tweedie drivers share: the penalty, and the fit to start from."""

from collections import deque
from math import log
from typing import Any, NamedTuple

from skcours._core.design.used_columns import UsedColumns
from skcours._core.optimize.penalty import Penalty
from skcours._core.optimize.risk import Risk
from skcours._core.typing import Array
from skcours.linear_model._base import used_penalty_weights

# Enough to hold the last fit at each l1_ratio of a usual grid.
_REMEMBERED_FITS = 6


class Settings(NamedTuple):
    """All that defines a fit, apart from the data and the strength of the penalty."""

    l1_ratio: float
    penalty_weights: Array | float
    standardize: bool
    tol: float
    max_iter: int

    @classmethod
    def of(cls, model: Any, l1_ratio: float, columns: UsedColumns) -> "Settings":
        """From an estimator's parameters."""
        weights = used_penalty_weights(model.penalty_weights, columns)
        return cls(l1_ratio, weights, model.standardize, model.tol, model.max_iter)

    def penalty(self, risk: Risk, strength: float, unit: float = 1.0) -> Penalty:
        """The penalty on slopes that are `unit` times the risk's parameters."""
        weights = risk.movable * strength
        weights[:-1], weights[-1] = weights[:-1] * self.penalty_weights, 0
        scale = unit * (risk.scale if self.standardize else 1)
        return Penalty(self.l1_ratio * weights * scale, (1 - self.l1_ratio) * weights * scale**2)


class RecentFits:
    """The last few fits of a path. A `strength` is C or alpha, and is positive."""

    def __init__(self) -> None:
        #: The strength, the l1_ratio and the parameters of each, the latest last.
        self.fits: deque[tuple[float, float, Array]] = deque(maxlen=_REMEMBERED_FITS)

    def add(self, strength: float, l1_ratio: float, parameters: Array) -> None:
        self.fits.append((strength, l1_ratio, parameters))

    def nearest(self, strength: float, l1_ratio: float) -> Array | None:
        """The parameters of the fit with the most similar penalty, if there is any."""

        def distance(fit: tuple[float, float, Array]) -> float:
            return abs(log(fit[0]) - log(strength)) + 4 * abs(fit[1] - l1_ratio)

        return min(self.fits, key=distance)[2] if self.fits else None


def solver_name(solver: str, has_l1: bool, shape: tuple[int, int]) -> str:
    """`solver`, or the name that scikit-learn would take for "auto"."""
    if solver != "auto":
        return solver
    if not has_l1:
        return "lbfgs"
    return "newton-cd-gram" if shape[0] >= shape[1] else "newton-cd"
