"""Naive Bayes: the summaries of the blocks merge into that of all rows, in one pass."""

from functools import partial
from typing import Any

import numpy as np
from sklearn.base import clone

from skcours._core.typing import Array
from skcours.distributed._blocks import Block, Blocks
from skcours.naive_bayes._statistics import Summary, merge_summaries


def fit_naive_bayes(model: Any, blocks: Blocks) -> None:
    """Any of the naive Bayes estimators."""
    summary, classes = blocks.reduce(partial(_summarise, clone(model)), _merge, weightless=True)
    model._fit_summary(summary and summary.over(classes))


def _summarise(model: Any, block: Block) -> tuple[Summary | None, Array]:
    """A block without weight has no summary, but its labels are classes, as in a local fit."""
    summary = model._summarise_block(block.X, block.y, block.weights)
    return summary, summary.classes if summary else np.unique(block.y)


def _merge(first: Any, second: Any) -> tuple[Summary | None, Array]:
    return merge_summaries([first[0], second[0]]), np.union1d(first[1], second[1])
