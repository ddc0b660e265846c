"""The Python blocks of each page of the manual run, one after another."""

import re
from pathlib import Path

import matplotlib
import pytest
from matplotlib import pyplot

BLOCK = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)
# Its blocks need a cluster.
NOT_RUN = {"distributed"}
SCRIPTS = {
    page.stem: "\n".join(blocks)
    for page in sorted(Path(__file__).parents[1].glob("doc/*.md"))
    if page.stem not in NOT_RUN and (blocks := BLOCK.findall(page.read_text(encoding="utf-8")))
}


@pytest.mark.parametrize("page", SCRIPTS)
def test_page_runs_without_a_warning(page, monkeypatch):
    matplotlib.use("agg")
    monkeypatch.setattr(pyplot, "show", lambda: pyplot.close("all"))
    exec(compile(SCRIPTS[page], f"{page}.md", "exec"), {"__name__": "__main__"})
