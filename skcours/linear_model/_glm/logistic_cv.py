"""Logistic regression with its penalty chosen by cross-validation."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.metrics import get_scorer, get_scorer_names
from sklearn.model_selection import check_cv
from sklearn.utils.metadata_routing import UNUSED, MetadataRouter, process_routing

from skcours._core.cv.driver import Outcome, Path, cross_validate
from skcours._core.cv.folds import Fold, weighty_folds
from skcours._core.cv.routing import cv_router, route_fit_metadata, routing_enabled
from skcours._core.cv.rule import CV_RULE, choose_candidate, mean_and_standard_error
from skcours._core.cv.scoring import metadata_of_rows, weighted_score
from skcours._core.design.matrix import Design
from skcours._core.design.used_columns import UsedColumns
from skcours._core.estimator.parameters import (
    ARRAY_LIKE,
    BOOLEAN,
    CALLABLE,
    CV,
    FRACTION,
    Integer,
    OneOf,
    Rules,
    check_parameters,
)
from skcours._core.estimator.public import public
from skcours._core.estimator.rollback import all_or_nothing
from skcours._core.estimator.validation import check_matrix
from skcours._core.estimator.versions import PROBABILITY_METRICS, is_transitional
from skcours._core.optimize.risk import LocalRisk
from skcours._core.runtime import machine
from skcours._core.runtime.progress import Progress
from skcours._core.runtime.warning import warn
from skcours._core.typing import Array, Data, Matrix
from skcours.linear_model._glm.logistic import LogisticRegression
from skcours.linear_model._glm.logistic_base import (
    NAMED_RATIOS,
    LogisticModel,
    Problem,
)
from skcours.linear_model._glm.logistic_driver import LogisticSolver, Totals, warn_unless_converged
from skcours.linear_model._glm.logistic_path import PATH_RULES, check_Cs
from skcours.linear_model._glm.settings import Settings, solver_name

_OF_THE_REFIT = ("kkt_violation_", "separated_", "objective_curve_", "log_likelihood_curve_")


def _inverse(strengths: Any) -> Any:
    """C for alpha, or alpha for C. Without a penalty one is 0, and the other infinite."""
    with np.errstate(divide="ignore"):
        return np.reciprocal(strengths)


class _PathScorer(NamedTuple):
    """Follows the grid of C on a fold, and scores each fit. It pickles, to run on a cluster."""

    #: As given, for the scorer; and its used columns as laid out for the solver.
    X: Matrix
    columns: UsedColumns
    design: Design
    classes: Array
    codes: Array
    #: They include those of the classes.
    weights: Array
    fit_intercept: bool
    Cs: Array
    #: For each l1_ratio. Candidates run through the `Cs` for one after another.
    settings: list[Settings]
    #: A name or a callable.
    scoring: Any
    score_params: dict[str, Any]

    def follow(self, fold: Fold, candidates: Sequence[int]) -> list[Outcome]:
        rows, positions = np.divmod(candidates, len(self.Cs))
        weights, used = fold.training_weights(self.weights), self.columns.take(self.X)
        totals = Totals.of_rows(used, self.codes, weights, len(self.classes))
        design, codes = self.design, self.codes
        if design.is_sparse:  # a copy of the training rows is small, and spares every pass the rest
            kept = np.flatnonzero(weights)
            design, codes, weights = design.take_rows(kept), codes[kept], weights[kept]
        risk = totals.risk(design, codes, weights, self.fit_intercept)
        solutions = LogisticSolver(risk, totals).follow(self.Cs[positions], self.settings[rows[0]])

        # Named scorers see class codes, so that the second of two classes is the positive one. Nor
        # can they tell that the empty columns are missing.
        X, columns, classes = self.X, self.columns, self.classes
        if not callable(self.scoring):
            X, columns, classes = used, UsedColumns(None, used.shape[1]), np.arange(len(classes))
        X, y = X[fold.test], classes[self.codes[fold.test]]
        params = metadata_of_rows(self.score_params, fold.test, len(self.codes))
        model, outcomes = LogisticRegression(), []
        model.classes_, model.n_features_in_ = classes, X.shape[1]
        for solution in solutions:
            model._keep_parameters(solution.parameters, columns, np.float64)
            outcomes.append(Outcome(self.score(model, X, y, params), solution))
        return outcomes

    def score(self, model: Any, X: Matrix, y: Array, params: dict[str, Any]) -> float:
        if self.scoring == "accuracy":  # the scorer's checks would take longer than a small fit
            return np.average(model.predict(X) == y, weights=params.get("sample_weight"))
        # These must be told of the classes that a fold's held-out rows lack.
        if isinstance(self.scoring, str) and self.scoring in PROBABILITY_METRICS:
            metric = PROBABILITY_METRICS[self.scoring]
            value = metric(y, model.predict_proba(X), labels=model.classes_, **params)
            return -value if self.scoring.startswith("neg_") else value
        return weighted_score(get_scorer(self.scoring), model, X, y, params)


@public
class LogisticRegressionCV(LogisticModel):
    """:class:`LogisticRegression`, with `C` and `l1_ratio` chosen by cross-validation.

    Parameters
    ----------
    Cs : int or array-like, default=10
        The grid of C, or the size of a geometric one from 1e-4 to 1e4.
    alphas : int or array-like, optional
        The grid as values of 1 / C, or its size, as scikit-learn states it from 1.10. Giving it
        also brings that version's conventions: the attributes have their newer shapes, and
        `class_weight` counts in the held-out scores too.
    l1_ratios : array-like, optional
        The shares of the L1 penalty to try; by default only 0.
    cv : int, splitter or iterable, default=None
        The folds; 5 stratified ones by default. A fold with no weight on one side is left out.
    scoring : str or callable, optional
        What to maximise on the held-out rows, and what `score` returns; accuracy by default.
    n_jobs : int, default=None
        Used when joblib has been given a cluster. Otherwise the folds run on threads.
    refit : bool, default=True
        Whether to fit the chosen penalty on all rows. If not, each fold's best model is taken,
        and they are averaged.
    use_legacy_attributes : bool, optional
        Whether the attributes have their older shapes, given in brackets below. By default they
        do, unless `alphas` is given.
    cv_rule : {"best", "one_se"}, default="best"
        Take the highest mean score, or the smallest C whose mean score is within one standard
        error of that highest, at the same `l1_ratio`. With ``refit=False``, "one_se" averages the
        folds' models at that C.
    penalty, fit_intercept, class_weight, penalty_weights, standardize : optional
        As in :class:`LogisticRegression`.
    tol, max_iter, verbose, multi_class : optional
        As in :class:`LogisticRegression`.
    solver, dual, intercept_scaling, random_state : optional
        Accepted for compatibility.

    Attributes
    ----------
    C_, alpha_, l1_ratio_ : float
        The chosen penalty. (Arrays that repeat it for each row of ``coef_``.)
    Cs_, alphas_, l1_ratios_ : ndarray
        The grids. The last is ``[None]`` if neither `l1_ratios` nor `alphas` was given.
    scores_ : ndarray of shape (n_folds, n_l1_ratios, n_Cs)
        The held-out scores. (A dict from class to an array of shape (n_folds, n_Cs, n_l1_ratios).
        Here and below, that last axis exists only if `l1_ratios` was given.)
    coefs_paths_ : ndarray of shape (n_folds, n_l1_ratios, n_Cs, len(coef_), n_parameters)
        Each fold's slopes, followed by the intercept if it is fitted. (A dict from class to an
        array of shape (n_folds, n_Cs, n_l1_ratios, n_parameters).)
    n_iter_ : ndarray of shape (n_folds, n_l1_ratios, n_Cs)
        The steps of each fit. (Of shape (1, n_folds, n_Cs, n_l1_ratios).)
    classes_, coef_, intercept_, solver_
        As in :class:`LogisticRegression`.
    kkt_violation_, separated_, objective_curve_, log_likelihood_curve_
        Those of the fit on all rows, if `refit`.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from skcours.linear_model import LogisticRegressionCV
    >>> X, y = load_iris(return_X_y=True)
    >>> search = LogisticRegressionCV(Cs=[0.01, 1, 100], use_legacy_attributes=False).fit(X, y)
    >>> search.C_, search.scores_.shape
    (100.0, (5, 1, 3))
    """

    __metadata_request__score = {"sample_weight": UNUSED}
    _rules: Rules = {
        **PATH_RULES,
        "Cs": [*PATH_RULES["Cs"], OneOf("deprecated")],
        "alphas": [Integer(1), ARRAY_LIKE, None],
        "l1_ratios": [ARRAY_LIKE, OneOf("warn"), None],
        "penalty": [OneOf("l1", "l2", "elasticnet", "deprecated")],
        "cv": CV,
        "scoring": [OneOf(*get_scorer_names(), "warn"), CALLABLE, None],
        "refit": [BOOLEAN],
        "use_legacy_attributes": [BOOLEAN, OneOf("warn", "deprecated")],
        "cv_rule": CV_RULE,
    }

    def __init__(
        self,
        *,
        Cs: Data = 10,
        alphas: Data = None,
        l1_ratios: Data = "warn",
        fit_intercept: bool = True,
        cv: Any = None,
        dual: bool = False,
        penalty: str = "deprecated",
        scoring: Any = "warn",
        solver: str = "lbfgs",
        tol: float = 1e-4,
        max_iter: int = 100,
        class_weight: Any = None,
        n_jobs: int | None = None,
        verbose: int = 0,
        refit: bool = True,
        intercept_scaling: float = 1.0,
        random_state: Any = None,
        use_legacy_attributes: bool | str = "warn",
        multi_class: str = "deprecated",
        penalty_weights: Data = None,
        standardize: bool = False,
        cv_rule: str = "best",
    ) -> None:
        self.Cs, self.alphas, self.l1_ratios, self.penalty = Cs, alphas, l1_ratios, penalty
        self.cv, self.scoring, self.cv_rule, self.refit = cv, scoring, cv_rule, refit
        self.fit_intercept, self.class_weight = fit_intercept, class_weight
        self.penalty_weights, self.standardize = penalty_weights, standardize
        self.tol, self.max_iter, self.n_jobs, self.verbose = tol, max_iter, n_jobs, verbose
        self.use_legacy_attributes = use_legacy_attributes
        self.solver, self.dual, self.multi_class = solver, dual, multi_class
        self.intercept_scaling, self.random_state = intercept_scaling, random_state

    @all_or_nothing
    def fit(self, X: Data, y: Data, sample_weight: Data = None, **params: Any) -> Self:
        """Choose the penalty by its held-out score, then fit on all rows.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The training rows.
        y : array-like of shape (n_samples,)
            Their labels.
        sample_weight : float or array-like of shape (n_samples,), optional
            How many times each row counts, in the fits and in the held-out scores.
        **params
            Metadata for the splitter and the scorer, if metadata routing is enabled.

        Returns
        -------
        self
            The fitted model.
        """
        check_parameters(self)
        is_by_alpha, ratios = self._check_grid(), self._check_ratios()
        X, codes, weights = self._check_rows(X, y, sample_weight)
        self._check_multi_class()
        self.solver_ = solver_name(self.solver, max(ratios) > 0, X.shape)
        scored_weights = None if sample_weight is None else weights
        weights = self._with_class_weights(codes, weights)
        if self.alphas is not None and self.class_weight is not None:
            scored_weights = weights
        split_params, score_params = route_fit_metadata(self, scored_weights, params)
        cv = check_cv(self.cv, codes, classifier=True)
        folds = weighty_folds(cv.split(X, self.classes_[codes], **split_params), weights)
        shape = (len(folds), len(ratios), len(self.Cs_))
        candidates, n_fits = np.arange(shape[1] * shape[2]).reshape(shape[1:]), int(np.prod(shape))
        problem = Problem.of_rows(
            X, codes, weights, len(self.classes_), self.fit_intercept,
            has_l1=max(ratios) > 0, n_models=n_fits,
        )  # fmt: skip
        columns, risk = problem.columns, problem.solver.risk
        assert isinstance(risk, LocalRisk)
        settings = [Settings.of(self, ratio, columns) for ratio in ratios]
        scorer = _PathScorer(
            X, columns, risk.design, self.classes_, codes, weights,
            self.fit_intercept, self.Cs_, settings, self._scoring(), score_params,
        )  # fmt: skip
        # A fit is some ten evaluations, each with calls to NumPy that threads cannot share.
        cost = 10 * n_fits * max(risk.evaluation_cost - 50 * machine.CALL_COST, 1)
        paths = [Path(row.tolist(), scorer.follow) for row in candidates]
        with Progress(type(self).__name__, self.verbose) as progress:
            outcomes = cross_validate(
                paths, folds, candidates.size, cost=cost, n_jobs=self.n_jobs, progress=progress
            )

        solutions = [fit for of_fold in zip(*outcomes.details, strict=True) for fit in of_fold]
        scores = outcomes.scores.T.reshape(shape)
        fits = np.reshape([fit.parameters for fit in solutions], (*shape, -1, risk.shape[1]))
        n_iter = np.array([len(fit.objectives) for fit in solutions], np.int32).reshape(shape)
        dtype = problem.faithful_dtype(fits)

        rows, positions = self._choose(scores)
        average = fits[np.arange(len(folds)), rows, positions].mean(axis=0)
        C, alpha = self.Cs_[positions].mean(), self.alphas_[positions].mean()
        C, alpha = (_inverse(alpha), alpha) if is_by_alpha else (C, _inverse(C))
        ratio = float(np.array(ratios)[rows].mean())
        if self.refit:
            solutions.append(problem.solver.solve(C, settings[rows[0]], average))
            self._keep_solution(solutions[-1], problem)
        else:
            self._keep_parameters(average, columns, dtype)
            for name in _OF_THE_REFIT:
                self.__dict__.pop(name, None)
        warn_unless_converged(solutions, settings[0])
        if columns.indices is not None:  # the intercepts follow, as one more column
            columns = UsedColumns(np.append(columns.indices, X.shape[1]), X.shape[1] + 1)
        fits = columns.expand(fits, dtype)
        fits = fits if self.fit_intercept else fits[..., :-1]
        self._keep_search(float(C), float(alpha), ratio, scores, fits, n_iter)
        return self

    def _check_grid(self) -> bool:
        """Set `Cs_` and `alphas_`, and say whether the second is the one that was given."""
        Cs = 10 if is_transitional(self.Cs) else self.Cs
        has_Cs, has_alphas = (np.ndim(each) > 0 or each != 10 for each in (Cs, self.alphas))
        if self.alphas is None or (has_Cs and not has_alphas):
            self.Cs_ = check_Cs(Cs)
            self.alphas_ = _inverse(self.Cs_)
            return False
        if has_Cs:
            raise ValueError("You must set either 'alphas' or 'Cs', but not both.")
        if np.ndim(self.alphas) == 0:
            self.alphas_ = np.logspace(4, -4, self.alphas)
        else:
            self.alphas_ = check_matrix(self.alphas, "alphas", ensure_2d=False, copy=True)
        if self.alphas_.ndim != 1 or self.alphas_.min() < 0:
            raise ValueError(f"alphas must be a list of numbers from 0 up; got {self.alphas!r}.")
        self.Cs_ = _inverse(self.alphas_)
        return True

    def _check_ratios(self) -> list[float]:
        """Set `l1_ratios_`, and return the ratios to fit, once `penalty` has had its say."""
        given = None if isinstance(self.l1_ratios, str) else self.l1_ratios
        unset = None if self.alphas is None else NAMED_RATIOS.get(self.penalty, 0.0)
        self.l1_ratios_ = np.array([unset] if given is None else given)
        if self.penalty in NAMED_RATIOS:
            if given is not None:
                warn(
                    "The l1_ratios parameter is only used when penalty is 'elasticnet' or left "
                    f"out. Got (penalty={self.penalty})"
                )
            return [NAMED_RATIOS[self.penalty]] * len(self.l1_ratios_)
        if given is None and self.penalty != "elasticnet":
            return [0.0]
        if given is None or len(given) == 0 or not all(map(FRACTION.accepts, given)):
            raise ValueError(
                "l1_ratios must be an array-like of numbers between 0 and 1; "
                f"got (l1_ratios={given!r})"
            )
        return [float(ratio) for ratio in given]

    def _choose(self, scores: Array) -> tuple[Array, Array]:
        """The positions of the l1_ratio and the C: one pair, or without a refit, one per fold."""
        n_folds, n_ratios, _ = scores.shape
        # Among equal scores the first C wins, and then the first ratio.
        losses = np.where(np.isnan(scores), np.inf, -scores).transpose(2, 1, 0)
        if not self.refit and self.cv_rule == "best":
            return np.divmod(losses.reshape(-1, n_folds).argmin(axis=0), n_ratios)[::-1]
        means, standard_errors = mean_and_standard_error(losses)
        row = np.round(means, 14).argmin() % n_ratios
        means, standard_errors = np.round(means[:, row], 14), standard_errors[:, row]
        column = choose_candidate(means, standard_errors, -self.Cs_, self.cv_rule)
        return np.array([row]), np.array([column])

    def _keep_search(
        self, C: float, alpha: float, ratio: float, scores: Array, paths: Array, n_iter: Array
    ) -> None:
        self.C_: Any = C
        self.alpha_: Any = alpha
        self.l1_ratio_: Any = ratio
        self.scores_: Any = scores
        self.coefs_paths_: Any = paths
        self.n_iter_ = n_iter
        asked = self.use_legacy_attributes
        if not (self.alphas is None if is_transitional(asked) else asked):
            return
        has_ratios = self.l1_ratios_[0] is not None

        def legacy(values: Array) -> Array:
            return values.swapaxes(1, 2) if has_ratios else values[:, 0]

        keys = self.classes_[-len(self.coef_) :].tolist()
        self.C_, self.alpha_ = np.full(len(keys), C), np.full(len(keys), alpha)
        self.l1_ratio_ = np.full(len(keys), ratio if has_ratios or not self.refit else None)
        self.scores_ = {key: legacy(scores) for key in keys}
        self.coefs_paths_ = {key: legacy(paths[..., k, :]) for k, key in enumerate(keys)}
        self.n_iter_ = legacy(n_iter)[None]

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "C_" in state:
            state = {"alpha_": 1 / state["C_"], "alphas_": 1 / state["Cs_"]} | state
        super().__setstate__(state)

    def _scoring(self) -> Any:
        return "accuracy" if self.scoring in (None, "warn") else self.scoring

    def score(self, X: Data, y: Data, sample_weight: Data = None, **score_params: Any) -> float:
        """Score the model by its `scoring`.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows to classify.
        y : array-like of shape (n_samples,)
            Their true labels.
        sample_weight : array-like of shape (n_samples,), optional
            How many times each row counts.
        **score_params
            Metadata for the scorer, if metadata routing is enabled.

        Returns
        -------
        float
            The score; higher is better.
        """
        params = {} if sample_weight is None else {"sample_weight": sample_weight}
        if routing_enabled(self, "score", score_params):
            params = process_routing(self, "score", **params, **score_params).scorer.score
        return get_scorer(self._scoring())(self, X, y, **params)

    def get_metadata_routing(self) -> MetadataRouter:
        """Say where the metadata given to `fit` and `score` go.

        Returns
        -------
        MetadataRouter
            It routes them to the splitter and the scorer.
        """
        return cv_router(self, self.cv, get_scorer(self._scoring()), scored_in=("fit", "score"))
