"""Wald tests and intervals for coefficients, as the summaries of unpenalised models show them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import linalg, stats

from skcours._core.estimator.parameters import Real, check_arguments
from skcours._core.estimator.public import public
from skcours._core.estimator.validation import check_matrix
from skcours._core.typing import Array, Data
from skcours.inference._coordinates import Coordinates
from skcours.inference._report import Report, data_frame, number, probability
from skcours.inference._span import Span
from skcours.inference._study import Study

_FRAME_COLUMNS = ("coef", "std_error", "statistic", "p_value")
# A covariance whose eigenvalues differ by more than this factor has no inverse.
_SINGULAR = 1e-13


def term_names(study: Study) -> list[str]:
    return ["intercept", *study.names] if study.model.fit_intercept else list(study.names)


def standard_errors(covariance: Array, study: Study) -> Array:
    """A negative variance is rounding; but two-way clustering subtracts, and then has no answer."""
    floor = np.nan if len(study.kind.clusters) == 2 else 0
    return np.sqrt(np.where(covariance.diagonal() < 0, floor, covariance.diagonal()))


def with_intercept(intercept: Array, slopes: Array, study: Study) -> Array:
    """The terms along the last axis: the intercept, if the model has one, then the slopes."""
    if not study.model.fit_intercept:
        return slopes
    return np.concatenate([np.asarray(intercept)[..., None], slopes], axis=-1)


def _peaking_at_one(rows: Array) -> Array:
    peaks = np.abs(rows).max(axis=1, keepdims=True)
    return rows / np.where(peaks > 0, peaks, 1)


@public
@dataclass(frozen=True)
class JointTest:
    """What :func:`f_test`, :func:`lr_test` and a summary's ``wald_test`` return.

    Attributes
    ----------
    statistic : float
        F, or χ² if ``df_residual`` is None.
    df : int
        The number of restrictions that are tested.
    df_residual : float or None
        The degrees of freedom of F's denominator.
    p_value : float
        The chance of so large a statistic if the restrictions hold.

    Examples
    --------
    >>> from skcours.inference import summary
    >>> from skcours.linear_model import LinearRegression
    >>> X, y = [[0], [1], [2], [3], [4]], [1, 3, 2, 5, 4]
    >>> summary(LinearRegression().fit(X, y), X, y).wald_test(["x0"])
    F 5.3333 on 1 and 3 degrees of freedom, p 0.1041
    """

    statistic: float
    df: int
    df_residual: float | None
    p_value: float

    def __repr__(self) -> str:
        name, dfs = "Chi-squared", f"{self.df}"
        if self.df_residual is not None:
            name, dfs = "F", f"{self.df} and {self.df_residual:.10g}"
        return (
            f"{name} {number(self.statistic)} on {dfs} degrees of freedom, "
            f"p {probability(self.p_value)}"
        )


def joint_test(statistic: float, df: int, df_residual: float | None = None) -> JointTest:
    """An F test, or without `df_residual` a χ² test."""
    law = stats.chi2(df) if df_residual is None else stats.f(df, df_residual)
    return JointTest(float(statistic), df, df_residual, float(law.sf(statistic)))


class CoefficientTests(Report):
    """The attributes and methods that follow from the coefficients and their covariance."""

    def _set_tests(
        self,
        study: Study,
        coordinates: Coordinates,
        coef: Array,
        covariance: Array,
        spare: float | None,
    ) -> None:
        """`coef` is one equation or a row for each; `covariance` is in the coordinates.

        The dispersion was estimated from `spare` observations, or with None is known.
        """
        n_equations = len(coef) if coef.ndim == 2 else 1
        to_terms = np.kron(np.eye(n_equations), coordinates.to_terms())
        self._df = None if spare is None else study.kind.degrees_of_freedom(spare)
        self._law = stats.norm() if self._df is None else stats.t(self._df)
        self._unknown, self._kind_notes = coordinates.unknown_terms(), study.kind.notes()
        self._to_terms, self._covariance = to_terms, covariance
        self._estimates_dispersion, self._n_coefficients = spare is not None, len(covariance)
        to_terms[np.tile(self._unknown, n_equations)] = np.nan
        self.names = term_names(study)
        self.cov_type, self.n_samples = study.kind.name, study.n_samples
        self.aliased = [study.names[j] for j in np.flatnonzero(coordinates.aliased)]
        self.coef = np.where(self._unknown, np.nan, coef)
        self.covariance = to_terms @ covariance @ to_terms.T
        self.std_error = standard_errors(self.covariance, study).reshape(coef.shape)
        with np.errstate(divide="ignore", invalid="ignore"):
            self.statistic = self.coef / self.std_error
        self.p_value = 2 * self._law.sf(np.abs(self.statistic))

    def _set_comparisons(self, span: Span, deviance: float, dispersion: float) -> None:
        """Keep what the tests of nested models need."""
        self._span, self._deviance, self._dispersion = span, deviance, dispersion

    def _set_likelihood(self, log_likelihood: float, n_parameters: int) -> None:
        self.log_likelihood = float(log_likelihood)
        self.aic = -2 * self.log_likelihood + 2 * n_parameters
        self.bic = -2 * self.log_likelihood + float(np.log(self.n_samples)) * n_parameters

    def _interval(self, centre: Array, std_error: Array, level: float) -> Array:
        check_arguments("an interval", {"level": [Real(0, 1)]}, level=level)
        reach = self._law.isf((1 - level) / 2) * std_error
        return np.stack([centre - reach, centre + reach], axis=-1)

    def conf_int(self, level: float = 0.95) -> Array:
        """Confidence intervals for the coefficients.

        Parameters
        ----------
        level : float, default=0.95
            The coverage.

        Returns
        -------
        ndarray of shape ``coef.shape + (2,)``
            The lower and the upper ends.
        """
        return self._interval(self.coef, self.std_error, level)

    def wald_test(self, terms: Data, value: Data = 0.0) -> JointTest:
        """Test several restrictions on the coefficients at once, under this summary's covariance.

        Parameters
        ----------
        terms : str, list of str, or array-like of shape (n_restrictions, coef.size)
            The terms to test, in every equation of a multinomial model. Or a matrix R, to test
            ``R @ coef.ravel() == value``.
        value : float or array-like of shape (n_restrictions,), default=0.0
            What they equal under the hypothesis.

        Returns
        -------
        JointTest
            An F test where single terms have t tests, and a χ² test where they have z tests. It is
            NaN if the covariance cannot support it, as with fewer clusters than restrictions.
        """
        matrix = self._restrictions(terms)
        value = check_matrix(np.atleast_1d(value), "value", ensure_2d=False)
        if value.shape not in {(1,), (len(matrix),)}:
            raise ValueError(f"value must be one number or {len(matrix)}; got shape {value.shape}.")
        statistic = self._wald(matrix, value) / (1 if self._df is None else len(matrix))
        return joint_test(statistic, len(matrix), self._df)

    def _restrictions(self, terms: Data) -> Array:
        listed = np.atleast_1d(np.asarray(terms, dtype=object))
        if listed.ndim == 1 and all(isinstance(term, str) for term in listed):
            if strangers := [term for term in listed if term not in self.names]:
                raise ValueError(f"{strangers} are not among the terms, {self.names}.")
            if twice := [term for term in listed if self.names.count(term) > 1]:
                raise ValueError(f"Several terms are called {twice[0]!r}. Pass a matrix instead.")
            rows = np.eye(len(self.names))[[self.names.index(term) for term in listed]]
            listed = np.kron(np.eye(self.coef.size // len(self.names)), rows)
        matrix = check_matrix(np.atleast_2d(listed), "terms")
        if matrix.shape[1] != self.coef.size:
            raise ValueError(
                f"terms must be names, or a matrix with a column for each of the {self.coef.size} "
                f"coefficients; got shape {matrix.shape}."
            )
        if matrix[:, np.isnan(self.coef).ravel()].any():
            raise ValueError(f"An aliased term cannot be tested: leave out {self.aliased}.")
        # A restriction may be in any units, as may a column.
        balanced = _peaking_at_one(_peaking_at_one(matrix).T)
        if np.linalg.matrix_rank(balanced) < len(matrix):
            raise ValueError("The restrictions depend on each other. Give each of them once.")
        return matrix

    def _wald(self, matrix: Array, value: Array | float) -> float:
        """The squared distance of `matrix @ coef` from `value`, in its own covariance."""
        # Orthonormal restrictions on the coordinates lose no digits to the columns' offsets.
        basis, triangle = linalg.qr((matrix @ np.nan_to_num(self._to_terms)).T, mode="economic")
        covariance = basis.T @ self._covariance @ basis
        if not np.isfinite(covariance).all():
            return np.nan
        variances, axes = linalg.eigh(covariance)
        if not variances[0] > _SINGULAR * variances[-1]:
            return np.nan
        gaps = matrix @ np.nan_to_num(self.coef).ravel() - value
        along = linalg.solve_triangular(triangle, gaps, trans="T") @ axes
        return float(along**2 @ (1 / variances))

    def to_frame(self, level: float = 0.95) -> Any:
        """The table of coefficients as a pandas data frame.

        Parameters
        ----------
        level : float, default=0.95
            The coverage of the intervals.

        Returns
        -------
        DataFrame
            A row for each term, or for each class and term of a multinomial model. The columns are
            ``coef``, ``std_error``, ``statistic``, ``p_value``, ``lower`` and ``upper``, and then
            ``odds_ratio`` or ``mean_ratio`` where there is one.
        """
        interval = self.conf_int(level)
        columns = {name: getattr(self, name) for name in _FRAME_COLUMNS}
        columns |= {"lower": interval[..., 0], "upper": interval[..., 1]}
        columns |= {head.replace(" ", "_"): of for head, of in self._extra_columns().items()}
        return data_frame(columns, self.names, self._equations())

    def _equations(self) -> Array | None:
        """The label of each, if there are several."""
        return None

    def _extra_columns(self) -> dict[str, Array]:
        return {}

    def _columns(self) -> dict[str, Array]:
        interval = self.conf_int()
        return {
            "coef": self.coef,
            "std error": self.std_error,
            "z" if self._df is None else "t": self.statistic,
            "p": self.p_value,
            "2.5%": interval[..., 0],
            "97.5%": interval[..., 1],
            **self._extra_columns(),
        }

    def _closing_notes(self) -> list[str]:
        notes = [
            f"Log-likelihood {number(self.log_likelihood)}, AIC {number(self.aic)}, "
            f"BIC {number(self.bic)}"
        ]
        notes = notes * (not np.isnan(self.log_likelihood)) + self._kind_notes
        if self.aliased:
            notes.append(f"Aliased with earlier terms, and left out: {', '.join(self.aliased)}")
        return notes
