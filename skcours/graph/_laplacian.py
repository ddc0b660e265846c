"""The three Laplacians of a graph."""

import numpy as np
from scipy import sparse

from skcours._core.estimator.parameters import OneOf, check_arguments
from skcours._core.estimator.public import public
from skcours._core.neighbors.similarity import row_of_each_entry, without_loops
from skcours._core.typing import Data, Matrix
from skcours.graph._weights import check_graph, degrees_of

_RULES = {"form": [OneOf("unnormalized", "symmetric", "random_walk")]}


@public
def laplacian(W: Data, form: str = "unnormalized") -> Matrix:
    """The Laplacian of a graph, with D the diagonal matrix of its degrees dᵢ = Σⱼ wᵢⱼ.

    An isolated vertex has a row of zeros, so in each form the eigenvalue 0 occurs once for each
    connected component.

    Parameters
    ----------
    W : {array-like, sparse matrix} of shape (n_vertices, n_vertices)
        Symmetric, non-negative weights. The diagonal is ignored.
    form : {"unnormalized", "symmetric", "random_walk"}, default="unnormalized"
        L = D − W, D^(−1/2) L D^(−1/2), or D⁻¹L. The last two have the same eigenvalues.

    Returns
    -------
    {ndarray, scipy.sparse.csr_array} of shape (n_vertices, n_vertices)
        Sparse if W is.

    Examples
    --------
    >>> from skcours.graph import laplacian
    >>> W = [[0, 3, 1], [3, 0, 0], [1, 0, 0]]
    >>> laplacian(W).tolist()
    [[4.0, -3.0, -1.0], [-3.0, 3.0, 0.0], [-1.0, 0.0, 1.0]]
    >>> laplacian(W, "random_walk").tolist()
    [[1.0, -0.75, -0.25], [-1.0, 1.0, 0.0], [-1.0, 0.0, 1.0]]
    """
    check_arguments("laplacian", _RULES, form=form)
    L = without_loops(check_graph(W))
    degrees = degrees_of(L)
    if sparse.issparse(L):
        entries, i, j = L.data, row_of_each_entry(L), L.indices
    else:
        entries, (i, j) = L, np.indices(L.shape, sparse=True)
    divisors = np.where(degrees > 0, degrees, 1)
    if form == "random_walk":
        entries /= divisors[i]
    elif form == "symmetric":
        entries /= np.sqrt(divisors)[i] * np.sqrt(divisors)[j]
    diagonal = degrees if form == "unnormalized" else np.sign(degrees)
    if sparse.issparse(L):
        return sparse.diags_array(diagonal, format="csr") - L
    np.fill_diagonal(np.subtract(0, L, out=L), diagonal)
    return L
