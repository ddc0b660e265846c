"""Fit the docstrings, which are written for a terminal, to the API pages."""

import re

from docutils import nodes
from sphinx.transforms import SphinxTransform

# What every estimator or named tuple has, and is documented elsewhere.
PLUMBING = re.compile(r"[gs]et_params|set_output|set_\w+_request|get_metadata_routing|count|index")


def skip_plumbing(app, what, name, member, skip, options):
    """Also skip fields and fitted attributes: the class's own docstring lists them."""
    is_field = not callable(member) and not isinstance(member, classmethod)
    return True if what == "class" and (PLUMBING.fullmatch(name) or is_field) else None


def point_to_scikit_learn(app, what, name, item, options, lines):
    if what == "method" and getattr(item, "__module__", "").startswith("sklearn"):
        lines[:] = [f"Inherited from scikit-learn: ``{item.__qualname__}``."]


class FittedNames(SphinxTransform):
    """reST takes a bare `coef_` for a link to "coef". Show it as the name that it is."""

    default_priority = 800  # before links without a target are reported

    def apply(self):
        for node in list(self.document.findall(nodes.reference)):
            if "refname" in node and node["refname"] not in self.document.nameids:
                self.document.refnames.pop(node["refname"], None)
                node.replace_self(nodes.Text(f"{node.astext()}_"))


def setup(app):
    app.connect("autodoc-skip-member", skip_plumbing)
    app.connect("autodoc-process-docstring", point_to_scikit_learn, priority=400)
    app.add_transform(FittedNames)
    return {"parallel_read_safe": True}
