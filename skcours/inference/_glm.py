"""The summary of unpenalised Poisson, Gamma and Tweedie regression."""

import numpy as np
from scipy import stats

from skcours._core.design.least_squares import LeastSquaresProblem
from skcours._core.design.matrix import Design
from skcours._core.estimator.public import public
from skcours._core.estimator.validation import check_offset
from skcours._core.linalg.rank import try_cholesky
from skcours._core.optimize.certificate import MAX_CHANGE
from skcours._core.optimize.tweedie_loss import Family
from skcours._core.typing import Array, Data
from skcours.inference._coordinates import Coordinates
from skcours.inference._likelihood import saturated_log_density
from skcours.inference._report import Table, coefficient_table, number, probability
from skcours.inference._sandwich import FULL_LEVERAGE
from skcours.inference._separation import refuse_separated_zeros
from skcours.inference._span import Span
from skcours.inference._study import MAX_STEP, MIN_RCOND, Study, refuse_other_data
from skcours.inference._wald import CoefficientTests, with_intercept

_LAWS: dict[float, str] = {0: "Normal", 1: "Poisson", 2: "Gamma", 3: "Inverse Gaussian"}
# The solver may leave the fitted means this far from an exact fit, relatively.
_EXACT_FIT = 1e-9
# Below this share of the largest y, a mean may be too small for a step to show where it is going.
_VANISHED = 1e-10
# A mean that one more step would lower by this share is held up only by the solver's barrier.
_PULL_AT_THE_EDGE = 0.01


@public
class GLMSummary(CoefficientTests):
    """What :func:`summary` returns for Poisson, Gamma and Tweedie regression.

    The variance of y is ``dispersion`` · μ^power over its weight. Arrays over terms have the
    intercept first, if there is one, and NaN for an aliased column. Only `summary` makes one.

    Attributes
    ----------
    names, aliased : list of str
        The terms, and the columns that depend on earlier terms and are left out.
    coef, std_error, statistic, p_value : ndarray of shape (n_terms,)
        The estimates, and their two-sided tests against 0: t tests if the dispersion is estimated,
        and z tests if it is known.
    mean_ratio : ndarray of shape (n_terms,)
        ``exp(coef)``, by which one more unit of a column multiplies the mean: for counts, the rate
        ratio. It is NaN unless the link is the logarithm.
    covariance : ndarray of shape (n_terms, n_terms)
        The inverse of Fisher's information, or the robust covariance asked for.
    cov_type : str
        Its kind, as given to `summary`.
    n_samples, df_model, df_residual : int
        The observations, the slopes that are not aliased, and the observations to spare.
    pearson_chi2, dispersion : float
        The weighted sum of (y − μ)² / μ^power; and that over ``df_residual``, or the known value.
    deviance, null_deviance : float
        Of this model, and of the one with its offset but no slopes.
    lr_statistic, lr_p_value : float
        Their difference over the dispersion, and its χ² test on ``df_model`` degrees of freedom.
    log_likelihood, aic, bic : float
        At ``dispersion``, which counts as a parameter if it is estimated; a normal law has the
        variance RSS / n. They are NaN for a quasi-Poisson model, and for a power that is not 0, 3,
        or from 1 to 2.
    fitted_values, leverage, cooks_distance : ndarray of shape (n_rows,)
        For each row.
    residuals, pearson_residuals, deviance_residuals : ndarray of shape (n_rows,)
        y − μ; and the signed roots of one observation's part of ``pearson_chi2`` and ``deviance``.

    Examples
    --------
    >>> import numpy as np
    >>> from skcours.inference import summary
    >>> from skcours.linear_model import PoissonRegressor
    >>> X, claims, years = [[0], [0], [1], [1]], [1, 5, 4, 8], np.array([10, 20, 5, 15])
    >>> model = PoissonRegressor(alpha=0).fit(X, claims, offset=np.log(years))
    >>> result = summary(model, X, claims, offset=np.log(years))
    >>> result.mean_ratio.round(2), result.std_error.round(2)
    (array([0.2, 3. ]), array([0.41, 0.5 ]))
    """

    def __init__(self, study: Study, y: Array, family: Family, dispersion: float | None) -> None:
        self._reader, self._family = study.reader, family
        model, weights, each = study.model, study.weights, study.each_weight()
        slopes = model.coef_.astype(float)
        predictors = _linear_predictors(study, slopes)
        with np.errstate(over="ignore"):
            self.fitted_values = family.mean(predictors)
        terms = np.where(weights > 0, family.terms(y, predictors), 0)
        if not (np.isfinite(terms).all() and terms[3].any()):
            refuse_other_data(model)
        halves, derivatives, curvatures, information = terms
        problem = LeastSquaresProblem.of(
            study.X, y, weights * information, centred=model.fit_intercept
        )
        coordinates = self._coordinates = Coordinates.of_least_squares(problem)

        self.df_model, self.df_residual = (
            coordinates.axes.shape[1],
            study.n_samples - coordinates.size,
        )
        spare = self.df_residual if self.df_residual > 0 else np.nan
        self.residuals = y - self.fitted_values
        self.pearson_residuals = -derivatives * np.sqrt(
            each / np.where(information, information, 1)
        )
        self.deviance_residuals = -np.sign(derivatives) * np.sqrt(2 * each * np.maximum(halves, 0))
        self.pearson_chi2 = float(study.copies @ self.pearson_residuals**2)
        self.deviance = 2 * float(weights @ halves)
        self.dispersion = self.pearson_chi2 / spare if dispersion is None else float(dispersion)
        self._check_optimum(study, y, problem, -weights * derivatives)

        self._covariance = self.dispersion * np.eye(coordinates.size)
        if study.kind.is_robust:
            self._covariance = _sandwich(study, coordinates, derivatives, curvatures)
        self._at_origin = float(model.intercept_) + slopes @ coordinates.origin
        self._slopes = coordinates.without_aliases(slopes)
        intercept = float(model.intercept_) + (slopes - self._slopes) @ coordinates.origin
        coef = with_intercept(np.array(intercept), self._slopes, study)
        self._set_tests(
            study, coordinates, coef, self._covariance, spare if dispersion is None else None
        )
        with np.errstate(over="ignore"):
            self.mean_ratio = self._ratio(self.coef)

        law = _LAWS.get(family.power, f"Tweedie (power {family.power:g})")
        law += f" regression with {'a log' if family.is_log else 'the identity'} link"
        span = Span.of(law, y, study, coordinates, weights * information)
        self._set_comparisons(span, self.deviance, self.dispersion)
        # An exact fit has infinite statistics, and a saturated one has none.
        with np.errstate(divide="ignore", invalid="ignore"):
            self._set_whole_model(study, y, is_estimated=dispersion is None)
            self._set_influence(study, each * information)

    def _check_optimum(
        self, study: Study, y: Array, problem: LeastSquaresProblem, pulls: Array
    ) -> None:
        """Raise unless a step of Fisher's scoring is short. `pulls` are the rows' gradients."""
        model, coordinates = study.model, self._coordinates
        step = coordinates.sum(study.X, pulls)
        # Separated zeros have no information left, and yet their predictors would move by 1.
        is_zero = (y <= 0) & (study.weights > 0)
        changes = coordinates.combine(study.X, step)[is_zero]
        have_vanished = self.fitted_values[is_zero] < _VANISHED * y.max()
        if self._family.is_log and ((changes < -MAX_CHANGE) | have_vanished).any():
            refuse_separated_zeros(study, y)
        root, moments = np.sqrt(problem.total_weight), problem.design.moments
        size = abs(model.intercept_) + moments.scale(centred=False) @ np.abs(model.coef_)
        scale = 1 if self._family.is_log else problem.targets.moments.scale()[0]
        rounding = root * (8 * np.finfo(model.coef_.dtype).eps * size + _EXACT_FIT * scale)
        if np.linalg.norm(step) > MAX_STEP * np.sqrt(self.pearson_chi2 / problem.n_rows) + rounding:
            refuse_other_data(model)
        # The information on a mean at the edge of its range is so great that any step looks short.
        has_edge = self._family.power != 0 and not self._family.is_log
        if has_edge and (changes < -_PULL_AT_THE_EDGE * self.fitted_values[is_zero]).any():
            raise ValueError(
                "Some fitted means are 0, which is the edge of their range, so the usual standard "
                "errors do not hold. Use link='log'."
            )

    def _set_whole_model(self, study: Study, y: Array, is_estimated: bool) -> None:
        family, counts = self._family, study.weights > 0
        if study.model.fit_intercept:
            self.null_deviance = family.null_deviance(y, study.weights, study.offset)
        else:
            offset = np.zeros(len(y)) if study.offset is None else study.offset
            self.null_deviance = family.deviance(y, offset, study.weights)
        self.lr_statistic = np.divide(self.null_deviance - self.deviance, self.dispersion)
        self.lr_p_value = stats.chi2.sf(self.lr_statistic, self.df_model)

        dispersion = np.float64(self.dispersion)
        if family.power == 0 and is_estimated:
            dispersion = np.divide(self.deviance, self.n_samples)
        elif family.power == 1 and (is_estimated or dispersion != 1):
            dispersion *= np.nan
        each = study.each_weight()[counts]
        saturated = saturated_log_density(y[counts], family.power, dispersion / each)
        log_likelihood = study.copies[counts] @ saturated - self.deviance / (2 * dispersion)
        self._set_likelihood(log_likelihood, self._coordinates.size + is_estimated)

    def _set_influence(self, study: Study, information: Array) -> None:
        squares = [(u**2).sum(axis=1) for _, _, u in self._coordinates.blocks(study.X)]
        leverage = information * np.concatenate(squares)
        self.leverage = np.where(leverage > FULL_LEVERAGE, 1, leverage)
        slack = np.where(self.leverage < 1, 1 - self.leverage, np.nan)
        self.cooks_distance = (self.pearson_residuals / slack) ** 2 * self.leverage
        self.cooks_distance /= self.dispersion * self._coordinates.size

    def _ratio(self, values: Array) -> Array:
        return np.exp(values) if self._family.is_log else np.nan * values

    def mean_ratio_conf_int(self, level: float = 0.95) -> Array:
        """Confidence intervals for ``mean_ratio``: the exponential of ``conf_int``.

        Parameters
        ----------
        level : float, default=0.95
            The coverage.

        Returns
        -------
        ndarray of shape (n_terms, 2)
            The lower and the upper ends.
        """
        with np.errstate(over="ignore"):
            return self._ratio(self.conf_int(level))

    def mean_interval(self, X: Data, level: float = 0.95, *, offset: Data = None) -> Array:
        """A confidence interval for the mean of y at each row, from that of its linear predictor.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_features)
            Rows as the model or pipeline takes them.
        level : float, default=0.95
            The coverage.
        offset : float or array-like of shape (n_rows,), default=None
            Added to the linear predictor.

        Returns
        -------
        ndarray of shape (n_rows, 2)
            The lower and the upper ends.
        """
        scores, variance = self._coordinates.estimate(
            self._reader(X), self._slopes, self._covariance
        )
        scores += self._at_origin + (0 if offset is None else check_offset(offset, len(scores)))
        return self._family.mean(self._interval(scores, np.sqrt(variance), level))

    def _extra_columns(self) -> dict[str, Array]:
        return {"mean ratio": self.mean_ratio} if self._family.is_log else {}

    def _layout(self) -> tuple[str, list[Table], list[str]]:
        origin = "estimated" if self._estimates_dispersion else "taken as known"
        notes = [
            f"Deviance {number(self.deviance)} on {self.df_residual:.10g} degrees of freedom, "
            f"without slopes {number(self.null_deviance)}",
            f"Pearson's chi-squared {number(self.pearson_chi2)}, dispersion "
            f"{number(self.dispersion)} ({origin})",
            f"Likelihood ratio {number(self.lr_statistic)} on {self.df_model} degrees of freedom, "
            f"p {probability(self.lr_p_value)}",
        ]
        table = coefficient_table("", self.names, self._unknown, self._columns())
        title = f"{self._span.law} on {self.n_samples:.10g} observations"
        return title, [table], notes + self._closing_notes()


def _linear_predictors(study: Study, slopes: Array) -> Array:
    predictors = Design(study.X).matvec(slopes) + float(study.model.intercept_)
    return predictors if study.offset is None else predictors + study.offset


def _sandwich(
    study: Study, coordinates: Coordinates, derivatives: Array, curvatures: Array
) -> Array:
    """Its Hessian is the observed one, since the expected one assumes the model."""
    hessian, each = np.zeros((coordinates.size,) * 2), study.each_weight()
    if coordinates.size == 0:
        return hessian
    for at, _, u in coordinates.blocks(study.X):
        hessian += (u.T * (study.weights[at] * curvatures[at])) @ u
    cholesky = try_cholesky(np.triu(hessian), MIN_RCOND)
    if cholesky is None:
        raise ValueError("The deviance is flat in some direction, so there are no robust errors.")
    bread, meat = cholesky.solve(np.eye(len(hessian))), study.meat(len(hessian))
    for at, _, u in coordinates.blocks(study.X):
        hat = each[at] * curvatures[at] * ((u @ bread) * u).sum(axis=1)
        meat.add(at, u, (each[at] * derivatives[at])[:, None], hat[:, None, None])
    return bread @ meat.total(len(bread)) @ bread
