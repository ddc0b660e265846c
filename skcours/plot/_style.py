"""The look that all pictures share, and the one place that imports matplotlib's pyplot."""

import numbers
from math import isfinite
from typing import Any, TypeAlias

import numpy as np
from scipy.optimize import isotonic_regression

from skcours._core.typing import Array

#: matplotlib's `Axes`, which may not be installed.
Axes: TypeAlias = Any

# Okabe and Ito's palette, which stays distinct under the common kinds of colour blindness.
COLORS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#D55E00", "#56B4E9", "#F0E442")
BLUE, ORANGE, GREEN, PINK, RED = COLORS[:5]
GREY = "#777777"
# Classes differ in shape too. The two counts are coprime, so 56 pairs are distinct.
_MARKERS = "os^DvPX*"
# A positive grid that spans this ratio gets a logarithmic axis.
_LOG_SPAN = 50


class Display:
    """Holds what is drawn, so that `plot` can draw it again without computing it."""

    def _open(self, ax: Axes | None, size: tuple[float, float] = (6.4, 4.2)) -> Axes:
        """Set `ax_` and `figure_`, making a figure if no axes are given."""
        self.ax_: Any = _new_axes(1, 1, size) if ax is None else ax
        self.figure_ = self.ax_.figure
        return self.ax_

    def _open_panels(self, ax: Any, shape: tuple[int, int], size: tuple[float, float]) -> Array:
        """As `_open`, for a picture of several panels. Returns them in reading order."""
        self.ax_ = np.asarray(_new_axes(*shape, size) if ax is None else ax)
        if self.ax_.size != np.prod(shape):
            raise ValueError(f"`ax` must hold {np.prod(shape)} axes, but has {self.ax_.size}.")
        self.figure_ = self.ax_.flat[0].figure
        return self.ax_.ravel()


def _new_axes(n_rows: int, n_columns: int, size: tuple[float, float]) -> Any:
    try:
        from matplotlib import pyplot
    except ImportError as error:
        raise ImportError("skcours.plot needs matplotlib: install the `plot` extra.") from error
    return pyplot.subplots(n_rows, n_columns, figsize=size, layout="constrained")[1]


def color(position: int) -> str:
    return COLORS[position % len(COLORS)]


def line_style(position: int) -> dict[str, str]:
    """Colours first, then dashes. The last colour, yellow, is too faint for a line."""
    lap, step = divmod(position, len(COLORS) - 1)
    return {"color": COLORS[step], "linestyle": ("-", "--", "-.", ":")[lap % 4]}


def scatter_classes(ax: Axes, X: Array, y: Array, classes: Any) -> list:
    """Draw the points of each class in its own colour and shape; return the collections."""
    return [
        ax.scatter(
            *X[y == label].T,
            s=26,
            color=color(position),
            marker=_MARKERS[position % len(_MARKERS)],
            edgecolor="black",
            linewidth=0.4,
            zorder=3,
            label=str(label),
        )
        for position, label in enumerate(classes)
    ]


def legend_below(ax: Axes, handles: list | None = None) -> None:
    """A legend under the axis label, for pictures in which it would hide data anywhere else."""
    from matplotlib.transforms import offset_copy

    anchor = offset_copy(ax.transAxes, ax.figure, y=-32, units="points")
    ax.legend(
        handles=handles,
        loc="upper center",
        bbox_to_anchor=(0.5, 0),
        bbox_transform=anchor,
        ncols=4,
        frameon=False,
        fontsize="small",
        columnspacing=1,
        handlelength=1.4,
        handletextpad=0.4,
    )


def is_numeric(values: Any) -> bool:
    return all(
        isinstance(value, numbers.Real) and not isinstance(value, bool) and isfinite(value)
        for value in values
    )


def lay_out_x(ax: Axes, values: Any) -> Array:
    """Fit the x axis to a parameter's values, be they numbers or names. Returns their places."""
    if not is_numeric(values):
        ax.set_xticks(range(len(values)), [short(value) for value in values])
        return np.arange(len(values))
    values = np.asarray(values)
    if values.min() > 0 and values.max() >= _LOG_SPAN * values.min() and _is_uneven(values):
        ax.set_xscale("log")
    elif values.dtype.kind in "iu":
        ax.locator_params(axis="x", integer=True)
    return values


def _is_uneven(values: Array) -> bool:
    steps = np.diff(np.sort(values))
    return not np.allclose(steps, steps[0], atol=0)


def short(value: Any) -> str:
    """A float to three digits, with an exponent only if it is very large or small."""
    return f"{float(f'{value:.3g}'):g}" if isinstance(value, float | np.floating) else str(value)


def spread(positions: Array, gap: float) -> Array:
    """The places closest to `positions` that keep their order and are at least `gap` apart."""
    order, offsets = np.argsort(positions), gap * np.arange(len(positions))
    places = np.empty(len(positions))
    places[order] = isotonic_regression(positions[order] - offsets).x + offsets
    return places
