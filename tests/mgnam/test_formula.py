"""Every operation, on every engine, against NumPy."""

import os
import sqlite3
from functools import partial

import numpy as np
import pandas as pd
import pytest

from mgnam.errors import InputError
from mgnam.export import engines
from mgnam.export import formula as f
from mgnam.export.dialects import DIALECTS, SQLite
from mgnam.export.onnx import to_onnx
from mgnam.export.python import to_function
from mgnam.export.sql import to_sql

NUMBER, TEXT = 'a "b"; -- {x} %s', "v0"
LEVELS = ("it's", "Ünï", "a\\", "1", "*/")
X_NODE, TEXT_NODE = f.Number(NUMBER, ("n/a",)), f.Category(TEXT, LEVELS, ("?",))
FILLED = f.Switch(X_NODE, 0.5)
VALUES = np.array([np.nan, -1e30, -2.5, 0, 0.1, 0.125, 0.3, 0.1 + 0.2, 0.375, 1, 98, 250, 1e30])
X = pd.DataFrame({NUMBER: VALUES, TEXT: [*LEVELS, "moon", "?", None, "IT'S", "1.0", *LEVELS[:3]]})
POSITIONS = np.array([0, 1, 2, 3, 4, 5, 6, 6, 0, 3, 0, 1, 2])
x = np.nan_to_num(VALUES, nan=0.5)


def comb(depth):
    """A tree as deep as it has leaves. Row x reaches the leaf ceil(x), between 0 and `depth`."""
    tree = 0.0
    for level in range(depth):
        tree = f.Branch(X_NODE, float(level), True, tree, level + 1.0)
    return tree


EDGES = tuple(np.linspace(-3, 300, 3000))
CASES = {
    "constant": (f.Sum((), 0.1), np.full(len(X), 0.1)),
    "switch": (
        f.Switch(X_NODE, 7, {98: 8}, f.Sum(((2, FILLED),), -1)),
        np.select([np.isnan(VALUES), x == 98], [7, 8], 2 * x - 1),
    ),
    "code as missing": (
        f.Switch(f.Switch(X_NODE, cases={98: np.nan}), 0.5),
        np.where(x == 98, 0.5, x),
    ),
    "sigmoid": (f.Call(FILLED, "sigmoid"), 1 / (1 + np.exp(-x.clip(-100, 100)))),
    "exp": (f.Call(FILLED, "exp"), np.exp(x.clip(-700, 700))),
    "round": (f.Round(f.Clip(FILLED, -9, 999), 2), x.clip(-9, 999).round(2)),
    "round to hundreds": (f.Round(f.Clip(FILLED, -9, 999), -2), x.clip(-9, 999).round(-2)),
    "line": (f.BrokenLine(FILLED, (0, 0.3, 2), (1, 4, 3)), np.interp(x, (0, 0.3, 2), (1, 4, 3))),
    "one knot": (f.BrokenLine(FILLED, (0,), (2,)), np.full(len(X), 2)),
    "cell": (f.Cell(FILLED, (0.1, 0.1 + 0.2)), np.searchsorted((0.1, 0.1 + 0.2), x, "right")),
    "cell below": (f.Cell(FILLED, (0, 0.3), True), np.searchsorted((0, 0.3), x)),
    "long table": (
        f.Lookup(f.Cell(FILLED, EDGES), tuple(np.arange(3001) / 7)),
        np.searchsorted(EDGES, x, "right") / 7,
    ),
    "long sum": (f.Sum(((1.0, TEXT_NODE),) * 1200), 1200 * POSITIONS),
    "long set": (
        f.Forest((f.Branch(TEXT_NODE, frozenset({0, 1, 3, 4, 5}), False, 1.0, 0.0),)),
        np.isin(POSITIONS, (0, 1, 3, 4, 5)),
    ),
    "deep tree": (f.Forest((comb(120),)), np.ceil(np.nan_to_num(VALUES)).clip(0, 120)),
    "forest": (
        f.Forest(
            (
                f.Branch(
                    X_NODE, 0.3, False, 1.0, f.Branch(TEXT_NODE, frozenset({0, 3}), False, 2, 4)
                ),
                f.Branch(
                    f.Lookup(TEXT_NODE, (0, 1, 2, 3, 4, np.nan, np.nan)), frozenset({1}), True, 8, 0
                ),
            )
        ),
        np.select([VALUES <= 0.3, np.isin(POSITIONS, (0, 3))], [1, 2], 4)
        + 8 * np.isin(POSITIONS, (1, 5, 6)),
    ),
}


def run(engine, node):
    formula = f.Formula((X_NODE, TEXT_NODE), node)
    if engine == "python":
        return list(
            map(to_function(formula), zip(VALUES.tolist(), POSITIONS.tolist(), strict=True))
        )
    if engine == "onnx":
        return engines.run_onnx(to_onnx(formula), X)
    if engine == "postgres" and "MGNAM_TEST_POSTGRES" not in os.environ:
        pytest.skip("set MGNAM_TEST_POSTGRES to the address of a PostgreSQL server")
    runs = {
        "sqlite": engines.run_sqlite,
        "duckdb": engines.run_duckdb,
        "postgres": partial(engines.run_postgres, os.environ.get("MGNAM_TEST_POSTGRES")),
    }
    return runs[engine](to_sql(formula, DIALECTS[engine](), engines.TABLE, "a */ b /* c"), X)


@pytest.mark.parametrize(
    "engine",
    ["python", "onnx", "sqlite", pytest.param("duckdb", marks=pytest.mark.slow), "postgres"],
)
def test_each_operation_gives_numpys_result(engine):
    for name, (node, expected) in CASES.items():
        np.testing.assert_allclose(run(engine, node), expected, rtol=1e-13, err_msg=name)


def test_sqlite_reads_numbers_stored_as_text_and_stops_at_a_word():
    sql = to_sql(f.Formula((X_NODE,), FILLED), SQLite(), 'main."a.b"')
    database = sqlite3.connect(":memory:")
    database.execute(f'CREATE TABLE "a.b" (id, {SQLite().identifier(NUMBER)} TEXT)')
    database.executemany('INSERT INTO "a.b" VALUES (?, ?)', enumerate(["2.5", "", " N/A", "TRUE"]))
    rows = [(row[0], row[2]) for row in database.execute(sql)]
    assert rows == [(0, 2.5), (1, 0.5), (2, 0.5), (3, 1)]
    database.execute("""INSERT INTO "a.b" VALUES (4, '12%')""")
    with pytest.raises(sqlite3.Error, match="is not a number: 12%"):
        database.execute(sql).fetchall()


def test_sqlite_does_not_take_an_absent_column_for_text():
    sql = to_sql(f.Formula((TEXT_NODE,), TEXT_NODE), SQLite(), engines.TABLE)
    with pytest.raises(InputError, match="no such column"):
        engines.run_sqlite(sql, X[[NUMBER]])
