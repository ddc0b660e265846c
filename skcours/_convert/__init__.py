"""Turn fitted models into scikit-learn's, and back.

This is the one package that imports the classes we replace, and touches their private state. A
file for each family holds its `Bridge`s; `walk` finds the parts of a model, and `translate` takes
each across its bridge.
"""

from typing import Any

from skcours._core.estimator.public import public


@public
def to_sklearn(fitted: Any) -> Any:
    """Return the equal fitted scikit-learn model, whose pickle does not need skcours.

    Each of our estimators becomes its namesake in the installed scikit-learn, wherever it is: in
    pipelines, column transformers, ensembles, calibrators and searches. Nothing is trained again,
    and `fitted` is left as it is. Attributes that only we have are left behind.

    Parameters
    ----------
    fitted : estimator
        A fitted estimator of ours, or any that holds some.

    Returns
    -------
    estimator
        The copy, which gives the same answers to rounding. scikit-learn's trees round X to
        float32, so an unseen value that close to a threshold may go to the other side.

    Raises
    ------
    ValueError
        With the reason, if a part has no equal: a class or a kernel that scikit-learn lacks, a
        threshold that float32 cannot hold, or answers whose digits scikit-learn would lose.

    Warns
    -----
    UserWarning
        If a parameter that only shapes the fit, such as `standardize`, is left behind. The copy
        predicts the same, but would be another model if it were fitted again.

    See Also
    --------
    from_sklearn : The reverse.

    Examples
    --------
    >>> import skcours
    >>> from skcours.svm import SVC
    >>> model = skcours.to_sklearn(SVC().fit([[0], [1], [3], [4]], ["a", "a", "b", "b"]))
    >>> type(model).__module__.split(".")[0], model.predict([[0.5], [5]]).tolist()
    ('sklearn', ['a', 'b'])
    """
    from skcours._convert.walk import exported  # here, so that `import skcours` stays quick

    return exported(fitted)


@public
def from_sklearn(fitted: Any) -> Any:
    """Return the equal fitted model of ours, so that one already trained predicts at our speed.

    Each estimator that has a namesake here becomes it, also in pipelines, column transformers,
    ensembles, calibrators and searches. The other parts are copied, as are subclasses, which may
    behave differently. Nothing is trained again, and `fitted` is left as it is. So the attributes
    that describe a fit of ours, such as its certificate, are absent.

    Parameters
    ----------
    fitted : estimator
        A fitted estimator of the installed scikit-learn, or any that holds some.

    Returns
    -------
    estimator
        The copy, which gives the same answers to rounding.

    Raises
    ------
    ValueError
        With the reason, if a namesake would give other answers.

    See Also
    --------
    to_sklearn : The reverse.
    accelerate : Swap the parts of a model that is yet to be fitted.

    Examples
    --------
    >>> import skcours
    >>> from sklearn.svm import SVC
    >>> model = skcours.from_sklearn(SVC().fit([[0], [1], [3], [4]], ["a", "a", "b", "b"]))
    >>> type(model), model.predict([[0.5], [5]]).tolist()
    (<class 'skcours.svm.SVC'>, ['a', 'b'])
    """
    from skcours._convert.walk import adopted

    return adopted(fitted)
