"""Every operation, on every engine, against NumPy."""

import os
import sqlite3
from functools import partial

import duckdb
import numpy as np
import pandas as pd
import pytest

from mgnam.errors import InputError
from mgnam.export import digits, engines
from mgnam.export import formula as f
from mgnam.export.dialects import DIALECTS, SQLite
from mgnam.export.onnx import to_onnx
from mgnam.export.python import to_function
from mgnam.export.sql import to_sql
from mgnam.schema.levels import Levels

NUMBER, TEXT = 'a "b"; -- {x} %s', "v0"
LEVELS = ("it's", "Ünï", "a\\", "1", "*/")
X_NODE, TEXT_NODE = f.Number(NUMBER, ("", "n/a")), f.Category(TEXT, Levels(TEXT, LEVELS, ("?",)))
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
WAVE = tuple(2 + np.sin(range(100)))
PLACE, GRID = f.Clip(FILLED, 0, 2), f.Grid((0.5, -7, 3, 0), 3)
FLOOR = f.Call(PLACE, "floor")
SHARE = f.Sum(((1, PLACE), (-1, FLOOR)))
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
    "long line": (f.BrokenLine(FILLED, EDGES[::30], WAVE), np.interp(x, EDGES[::30], WAVE)),
    "flat runs": (
        f.BrokenLine(FILLED, (0, 1, 2, 99, 260), (1, 1, 1, 2, 2)),
        np.interp(x, (2, 99), (1, 2)),
    ),
    "one knot": (f.BrokenLine(FILLED, (0,), (2,)), np.full(len(X), 2)),
    "blend": (
        f.Blend(SHARE, f.Pick(FLOOR, GRID, 0), f.Pick(FLOOR, GRID, 1)),
        np.interp(x, (0, 1, 2), (0.5, -7, 3)),
    ),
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


ENGINES = ["onnx", "sqlite", pytest.param("duckdb", marks=pytest.mark.slow), "postgres"]


def outputs(engine, formula, rows):
    if engine == "onnx":
        return engines.run_onnx(to_onnx(formula), rows)
    if engine == "postgres" and "MGNAM_TEST_POSTGRES" not in os.environ:
        pytest.skip("set MGNAM_TEST_POSTGRES to the address of a PostgreSQL server")
    runs = {
        "sqlite": engines.run_sqlite,
        "duckdb": engines.run_duckdb,
        "postgres": partial(engines.run_postgres, os.environ.get("MGNAM_TEST_POSTGRES")),
    }
    return runs[engine](to_sql(formula, DIALECTS[engine](), engines.TABLE, "a */ b /* c"), rows)


def run(engine, node, rows=X, inputs=(X_NODE, TEXT_NODE)):
    formula = f.Formula(inputs, node)
    if engine == "python":
        pairs = zip(VALUES.tolist(), POSITIONS.tolist(), strict=True)
        return list(map(to_function(formula), pairs))
    return outputs(engine, formula, rows)["prediction"].to_numpy(float)


def refuses(engine, node, rows, inputs=(X_NODE, TEXT_NODE)):
    try:
        found = run(engine, node, rows, inputs)
    except InputError:
        return engine != "onnx"
    return engine == "onnx" and np.isnan(found).all()


@pytest.mark.parametrize("engine", ["python", *ENGINES])
def test_each_operation_gives_numpys_result(engine, monkeypatch):
    monkeypatch.setattr(digits, "PRECISION", 0)
    for name, (node, expected) in CASES.items():
        np.testing.assert_allclose(run(engine, node), expected, rtol=1e-13, err_msg=name)


def test_fitted_values_are_shortened_and_thresholds_are_not():
    third = 1 / 3
    line = f.BrokenLine(FILLED, (0, third, third + 1e-12, 2), (third, 1, 4, 4))
    node = f.Sum(((third, line), (1, f.Lookup(f.Cell(FILLED, (third / 7,)), (0, third)))), third)
    sql = to_sql(f.Formula((X_NODE,), node), DIALECTS["duckdb"](), "t")
    assert "0.33333333333e0 * CASE" in sql
    assert repr(third / 7) in sql
    rows = X[:4].assign(**{NUMBER: [third / 7, 0.2, third, third + 1e-12]})
    np.testing.assert_allclose(
        run("sqlite", node, rows),
        [to_function(f.Formula((X_NODE,), node))([value]) for value in rows[NUMBER]],
        rtol=1e-9,
    )


SPELLED = Levels(
    TEXT,
    ("Self employed", "Zürich", "Straße", "007", "1.5", "TRUE", "a", "A", "[x]*", "Éire.", "-2"),
    missing=("?", -1),
    spellings={"Self\u2003employed": "Self employed", "İ": "a"},
)
TEXTS = [
    *(" self \t EMPLOYED\n", "Self\xa0employed", "\ufeffself employed", "Self\u2003employed", "İ"),
    *("ZÜRICH", "züRICH", "Zu\u0308rich", "Zurich", "STRASSE", "straße ", "éIRE.", "éIREx"),
    *("7", "7.00", "+07", "70", "1.50", "1.500000", "1", "1.0", "true", "false", "-2.0", "2"),
    *("a", "A", " a", "[X]*", "x", "Köln", "?", " ? ", "-1.0", "", " ", None),
]


@pytest.mark.parametrize("engine", ENGINES)
def test_a_level_is_found_as_the_schema_finds_it(engine):
    node = f.Category(TEXT, SPELLED)
    for cells in (TEXTS, [7, 1.5, 1, 0, -1, -2, 70, np.nan])[: 1 if engine == "onnx" else 2]:
        found = run(engine, node, pd.DataFrame({TEXT: cells}), (node,))
        expected = [node.value(SPELLED.position(cell)) for cell in cells]
        assert dict(zip(cells, found, strict=True)) == dict(zip(cells, expected, strict=True))


@pytest.mark.parametrize("engine", ENGINES)
def test_what_an_engine_cannot_read_gets_no_score(engine):
    for value in (np.inf, -np.inf, 1e101):
        assert refuses(engine, FILLED, X[:1].assign(**{NUMBER: value}))
    assert refuses(engine, TEXT_NODE, X[:1].assign(**{TEXT: "\uff49t's"}))
    guarded = f.Guard(FILLED, (FILLED, f.Sum(((-1, FILLED),), 2)), "x is between 0 and 2")
    assert refuses(engine, guarded, X[:1].assign(**{NUMBER: 1}))
    assert not refuses(engine, guarded, X[:2].assign(**{NUMBER: [-1, 3]}))
    coded = f.Number(NUMBER, ("", "inf"), (1e200, np.inf))
    rows = X[:2].assign(**{NUMBER: [1e200, np.inf]})
    if engine != "postgres":  # which spells it Infinity
        assert run(engine, f.Switch(coded, 5), rows, (coded, TEXT_NODE)).tolist() == [5, 5]
    if engine != "onnx":
        twins = f.Category(TEXT, Levels(TEXT, ("1.5", "1.50")))
        assert refuses(engine, twins, pd.DataFrame({TEXT: [1.5]}), (twins,))
        assert run(engine, twins, pd.DataFrame({TEXT: ["1.50", "1.5"]}), (twins,)).tolist() == [
            1,
            0,
        ]


@pytest.mark.slow
def test_duckdb_reads_its_own_types_and_keeps_the_order_of_rows():
    level = f.Category("v", Levels("v", ("36", "0.1", "true")))
    number = f.Number("v")
    database = duckdb.connect()
    for value, position, amount in (
        ("36::DECIMAL(6, 2)", 0, 36),
        ("0.1::FLOAT", 1, 0.1),
        ("TRUE", 2, 1),
        ("'-nan'::DOUBLE", 4, -5),
    ):
        database.execute(f"CREATE OR REPLACE TABLE t AS SELECT {value} AS v")
        for x, node, expected in ((level, level, position), (number, f.Switch(number, -5), amount)):
            sql = to_sql(f.Formula((x,), node), DIALECTS["duckdb"](), "t")
            assert database.execute(sql).fetchone()[-1] == expected
    database.execute("CREATE OR REPLACE TABLE t AS SELECT range AS v FROM range(300000)")
    assert database.execute(sql).df()["prediction"].is_monotonic_increasing


@pytest.mark.parametrize("engine", ENGINES[1:3])
@pytest.mark.parametrize("name", ["Prediction", "grade"])
def test_a_column_that_would_hide_an_output_stops_the_query(engine, name):
    formula = f.Formula((X_NODE,), FILLED, grade=f.Cell(FILLED, (1.0,)))
    assert list(outputs(engine, formula, X)) == ["prediction", "grade"]
    with pytest.raises(InputError, match=f"(?i){name}"):
        outputs(engine, formula, X.assign(**{name: 0.5}))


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


def test_no_onnx_branch_has_a_leaf_and_a_branch_of_one_number():
    """onnxruntime 1.23 takes such a root for a leaf."""
    onnx = pytest.importorskip("onnx")
    x = f.Number("x")
    stump = f.Branch(x, 2.0, True, 1.0, 2.0)
    trees = f.Branch(x, 1.0, True, 3.0, stump), f.Branch(x, 0.0, True, 4.0, 5.0)
    graph = onnx.load_from_string(to_onnx(f.Formula((x,), f.Forest(trees)))).graph
    [ensemble] = (node for node in graph.node if node.op_type == "TreeEnsemble")
    lists = {own.name: np.array(own.ints) for own in ensemble.attribute}
    assert (lists["nodes_truenodeids"] != lists["nodes_falsenodeids"]).all()
