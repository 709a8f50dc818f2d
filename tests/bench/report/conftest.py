from itertools import product

import numpy as np
import pandas as pd
import pytest

from mgnam_adapters.claims import Enforcement
from mgnam_bench.report.build import write_report

HOSTILE = (
    "50% & $x_1$ #{~^}",
    '<img src="/fetched"><b>',
    "[red]*a*|`b`\\c",
    "模型 Ünï ą Ж",
    "_under\x1b[2J\nline",
    "a-very-long-name/with_a_path/to/the_model_file.py:AnEvenLongerClassName",
)
PAIR = ("<i>felonies</i> $", "mis_$demeanors$ & 5%")


@pytest.hookimpl(tryfirst=True)
def pytest_itemcollected(item):
    if "crowded" in item.fixturenames:  # its figures take seconds to draw
        item.add_marker(pytest.mark.slow)


@pytest.fixture(scope="session")
def hostile_names():
    return HOSTILE


@pytest.fixture(scope="session")
def crowded(result_folder):
    """A finished report with 20 methods, hostile names, failures and every kind of figure."""
    names = [*HOSTILE, *(f"method-{number}" for number in range(14))]
    claims = list(Enforcement)
    methods = {
        name: {
            "noise": 0.1 * index,
            "claim": claims[index % 9],
            "violations": 45 * index * (index % 2),
        }
        for index, name in enumerate(names)
    }
    for name in names[:8]:
        methods[name]["explanations"] = explanations(ridges=name == names[0])
    methods["method-5"]["status"] = {1: "failed"}
    methods["method-6"]["status"] = dict.fromkeys(range(3), "skipped")
    path = result_folder(
        methods=methods,
        datasets=("../<u>Loans</u> 100%",),
        repeats=3,
        pair=PAIR,
        groups=("<script>sex</script>", "$a$", "b & <c>", "女性"),
        skipped_datasets={"heart": "Fetch <heart.csv> and put it in MGNAM_DATA"},
        notes=("1. <em>A note</em>",),
    )
    return write_report(path)


@pytest.fixture(scope="session")
def arena(result_folder):
    """Enough datasets for a leaderboard, reported without figures."""
    methods = {
        "tree": {"violations": 300},
        "tree-monotone": {"noise": 2, "violations": 100},
        "tree-pairwise": {"noise": 12},
        "50% & <b>": {"noise": 500, "status": {1: "failed"}},
        "absent": {"status": {0: "skipped", 1: "skipped"}},
    }
    datasets = tuple(f"table{number}" for number in range(11))
    path = result_folder(methods=methods, datasets=datasets, repeats=2, rows=8000, groups=())
    return write_report(path, figures=False)


def explanations(ridges):
    x, terms = np.linspace(0, 250_000, 9), [*PAIR, "a feature whose name goes on and on and on"]
    levels = ["north", "a level with a long name", "<south>", "$east$", "west", "x", "y"]
    frames = {
        "importance": [
            {"feature": f, "importance": i + 1, "source": "model"} for i, f in enumerate(terms)
        ],
        "shapes": [{"term": t, "x": v, "label": "", "value": -v / 1e9} for t in terms for v in x]
        + [{"term": "region", "x": np.nan, "label": n, "value": i} for i, n in enumerate(levels)],
        "dependence": [
            {"feature": PAIR[0], "x": v, "curve": c, "score": c * v} for c in (-1, 0, 1) for v in x
        ],
        "groves": [
            {"group": "pair", "features": list(PAIR), "levels": [a, b], "score": a + 2 * b}
            for a, b in product([0.0, 1, 2], repeat=2)
        ],
        "marginal_rates": [
            {"feature": f, "level": v, "rows": 100 - 45 * v, "rate": (v + i) / 5}
            for i, f in enumerate(PAIR)
            for v in range(3)
        ],
    }
    if ridges:
        frames["ridges"] = [
            {"unit": u, "z": v, "value": u * v * v} for u in (0, 1) for v in (-1, 0, 1)
        ]
        frames["projections"] = [
            {"unit": u, "feature": f, "weight": u - 0.5} for u in (0, 1) for f in terms
        ]
        frames["output_weights"] = [{"unit": u, "weight": -0.5} for u in (0, 1)]
    return {name: pd.DataFrame(rows) for name, rows in frames.items()}
