import json
import re
from pathlib import Path

import pandas as pd
import pytest

from mgnam.constraints import KINDS
from mgnam_adapters.registry import BUILT_IN_METHODS, Recipe

DOCS = Path(__file__).parents[2] / "docs"


def table_rows(page, names):
    """The cells of each row, in the first section of a page whose heading has one of the names."""
    sections = (DOCS / page).read_text().split("\n## ")
    section = next(s for name in names for s in sections if name in s.partition("\n")[0])
    lines = (line for line in section.splitlines() if line.startswith("| `"))
    return [[cell.strip() for cell in line.split("|")[1:-1]] for line in lines]


def shown(value):
    return f"{value:g}" if isinstance(value, float) else json.dumps(value)


@pytest.mark.parametrize("name", BUILT_IN_METHODS)
def test_the_page_states_each_methods_claims_defaults_and_search_space(name):
    adapter, family = Recipe.find(name).create(), name.split("-")[0]
    claims = next(row for row in table_rows("methods.md", ["Claims"]) if f"`{name}`" in row[0])
    assert claims[2:] == [getattr(adapter.claims, kind) for kind in KINDS]
    rows = table_rows("method-parameters.md", [f"`{name}`", f"`{family}`"])
    defaults, searched = ({row[0].strip("`"): row[at] for row in rows if row[at]} for at in (1, 2))
    assert {
        key: shown(value) for key, value in adapter.defaults.items()
    }.items() <= defaults.items()
    assert searched == {
        key: ", ".join(map(shown, own)) for key, own in adapter.search_space.items()
    }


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
