"""The candidates as a tree, in which those that begin with the same steps share them."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from sklearn.utils import get_tags

from skcours._core.cv.path import PathMixin
from skcours.model_selection._search.chain import Chain, Step


@dataclass
class Node:
    """One step with one setting of its parameters, and all that follows it."""

    step: Step
    candidates: list[int] = field(default_factory=list)
    branches: list["Branch"] = field(default_factory=list)
    #: At a last step, that of the candidates' chain.
    skeleton: Any = None


@dataclass
class Branch:
    """Nodes that take the same rows, and differ only in parameters that their estimator sweeps."""

    nodes: list[Node] = field(default_factory=list)
    #: Whether it is a first step that takes a kernel or distances, whose columns are split too.
    is_pairwise: bool = False

    @property
    def step(self) -> Step:
        """Any of its steps, for what they have in common."""
        return self.nodes[0].step

    @cached_property
    def candidates(self) -> list[int]:
        return [candidate for node in self.nodes for candidate in node.candidates]

    def walk(self) -> Iterator[Step]:
        """A step of this branch, and one of each branch that follows."""
        yield self.step
        for node in self.nodes:
            for branch in node.branches:
                yield from branch.walk()


def is_ours(estimator: Any) -> bool:
    """Whether it keeps the contract of skcours, which a user's subclass need not."""
    return type(estimator).__module__.startswith("skcours.")


def is_scalar(value: Any) -> bool:
    """Whether it cannot be changed, and is known by its value."""
    return value is None or isinstance(value, (bool, int, float, str, np.generic))


def path_of(step: Step) -> dict[str, Any]:
    """The step's values of the parameters that its estimator sweeps."""
    template = step.template
    sweeps = isinstance(template, PathMixin) and is_ours(template)
    names = template._path_parameters if sweeps and not hasattr(template, "_skl_callbacks") else ()
    return {name: step.parameters.get(name, getattr(template, name)) for name in sorted(names)}


def plan(chains: Sequence[Chain]) -> list[Branch]:
    """The branches of the first steps."""
    roots: list[Branch] = []
    key_of = _Keys()
    branches: dict[Hashable, Branch] = {}
    nodes: dict[Hashable, Node] = {}
    for candidate, chain in enumerate(chains):
        siblings, parent = roots, None
        for step in chain.steps:
            swept = path_of(step)
            fixed = {
                name: key_of(value)
                for name, value in step.parameters.items()
                if name not in swept and not key_of.is_held(step.template, name, value)
            }
            # A scorer may read a pipeline's steps by name, so a leaf has one skeleton.
            place = [each.name for each in chain.steps] if step.is_last else None
            setting = key_of(step.template), frozenset(fixed.items())
            family = (parent, setting, key_of([step.keywords, place]))
            if family not in branches:
                siblings.append(branches.setdefault(family, Branch()))
            member = (family, key_of(swept))
            if member not in nodes:
                nodes[member] = Node(step, skeleton=chain.skeleton if step.is_last else None)
                branches[family].nodes.append(nodes[member])
            node = nodes[member]
            node.candidates.append(candidate)
            siblings, parent = node.branches, id(node)
    for root in roots:
        first = root.step.make()
        root.is_pairwise = (
            hasattr(first, "__sklearn_tags__") and get_tags(first).input_tags.pairwise
        )
    return roots


class _Keys:
    """Equal keys for values that are surely alike. An array or a function is only like itself."""

    def __init__(self) -> None:
        self._numbers: dict[Any, int] = {}
        self._estimators: dict[int, int] = {}

    def __call__(self, value: Any) -> Any:
        if is_scalar(value):
            return type(value), value
        if type(value) in {list, tuple}:
            return type(value), *map(self, value)
        if type(value) is dict:
            return dict, *((name, self(item)) for name, item in value.items())
        if not hasattr(value, "get_params") or isinstance(value, type):
            return id(value)
        if id(value) not in self._estimators:
            # Its attributes, rather than its parameters, include the choice of `set_output`.
            content = (type(value), self(getattr(value, "__dict__", None) or id(value)))
            self._estimators[id(value)] = self._numbers.setdefault(content, len(self._numbers))
        return "estimator", self._estimators[id(value)]

    def is_held(self, estimator: Any, name: str, value: Any) -> bool:
        """Whether setting this parameter would change nothing."""
        held = getattr(estimator, "__dict__", {})
        return name in held and self(held[name]) == self(value)
