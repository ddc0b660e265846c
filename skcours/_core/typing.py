"""Names for the array types in our signatures, and the precision of their floats."""

from typing import Any, TypeAlias

from numpy.typing import NDArray

#: A NumPy array. Docstrings give its shape and dtype.
Array: TypeAlias = NDArray[Any]
#: A validated two-dimensional NumPy array or SciPy sparse matrix.
Matrix: TypeAlias = Any
#: Whatever a user may pass: a list, an array, a data frame, a sparse matrix.
Data: TypeAlias = Any

#: The gap between 1 and the next float64.
EPSILON = 2.0**-52
