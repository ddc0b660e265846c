"""Hand a result computed in float64 back in the float type of the input."""

import numpy as np
from numpy.typing import DTypeLike

from skcours._core.typing import Array
from skcours._core.validation import check_no_overflow


def cast_result(values: Array, dtype: DTypeLike) -> Array:
    """`values` in `dtype`, or a `ValueError` if they are not all finite there."""
    with np.errstate(over="ignore"):
        values = values.astype(dtype, copy=False)
    check_no_overflow(values)
    return values
