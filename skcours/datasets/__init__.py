"""The course's generators and small tables."""

from skcours.datasets._generators import (
    make_blurred_signal,
    make_correlated_groups,
    make_cosine,
    make_plane,
    make_rings,
    make_uniform_ball,
)
from skcours.datasets._tables import load_five_vertex_graph, load_logic_gate

__all__ = [
    "load_five_vertex_graph",
    "load_logic_gate",
    "make_blurred_signal",
    "make_correlated_groups",
    "make_cosine",
    "make_plane",
    "make_rings",
    "make_uniform_ball",
]
