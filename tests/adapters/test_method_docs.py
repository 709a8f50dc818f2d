import json
import re
from pathlib import Path

import pandas as pd
import pytest

from mgnam.constraints import KINDS
from mgnam_adapters.registry import BUILT_IN_METHODS, Recipe

DOCS = Path(__file__).parents[2] / "docs"


def table_row(heading, names):
    """The cells of the first row, under a heading of methods.md, that has one of the names."""
    section = (DOCS / "methods.md").read_text().partition(f"## {heading}")[2]
    rows = [line.strip("| ").split(" | ") for line in section.splitlines() if line[:1] == "|"]
    return next(row for row in rows if any(f"`{name}`" in row[0] for name in names))


def shown(value):
    return f"{value:g}" if isinstance(value, float) else json.dumps(value)


@pytest.mark.parametrize("name", BUILT_IN_METHODS)
def test_the_page_states_each_methods_claims_defaults_and_search_space(name):
    adapter, family = Recipe.find(name).create(), name.split("-")[0]
    assert table_row("Claims", [name])[2:] == [getattr(adapter.claims, kind) for kind in KINDS]
    rows = [name] if name in ("lattice-ensemble", "mgnam-adaptive") else [family, f"{family}-"]
    _, defaults, space = table_row("Parameters and tuning", rows)
    for parameter, value in adapter.defaults.items():
        assert f"`{parameter}` {shown(value)}" in defaults
    searched = (f"`{k}` {', '.join(map(shown, v))}" for k, v in adapter.search_space.items())
    assert space == "; ".join(searched)


@pytest.mark.slow
def test_the_example_of_adding_a_method_runs_from_an_empty_folder(
    cli, tmp_path, monkeypatch, without_workers
):
    page = (DOCS / "adding-a-method.md").read_text()
    monkeypatch.chdir(tmp_path)
    for name, content in re.findall(r"^# file: (\S+)\n(.*?)^```", page, re.DOTALL | re.MULTILINE):
        Path(name).write_text(content)
    with without_workers():
        done = cli(*re.search(r"^mgnam (run .*)", page, re.MULTILINE)[1].split(), "--jobs", 1)
    assert done.returncode == 0, done.stdout + done.stderr

    scores = pd.read_csv("out/scores.csv").pivot_table("value", "method", "metric")
    assert list(scores.index) == ["forest", "histogram", "histogram-pairwise"]
    assert (scores["auc"] > 0.7).all()
    assert (scores["individual_violations"] > 0).tolist() == [True, False, False]
    assert (scores["strong_violations"] > 0).tolist() == [True, True, False]
