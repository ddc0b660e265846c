"""The algorithms of a statistical learning course as fast, certified scikit-learn estimators."""

from skcours._core.build_info import build_info

__version__ = "0.1.0.dev0"

__all__ = ["build_info"]
