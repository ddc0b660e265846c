"""Leave an estimator as it was when a fit fails half way."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


@contextmanager
def rollback_on_error(estimator: Any) -> Iterator[None]:
    """Restore the attributes on any error, Ctrl-C included. Replace them; do not edit in place."""
    before = dict(vars(estimator))
    try:
        yield
    except BaseException:
        vars(estimator).clear()
        vars(estimator).update(before)
        raise
