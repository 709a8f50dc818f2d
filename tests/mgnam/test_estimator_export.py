"""Exports straight from an estimator: reasons in SQL, offsets, grades, cards and rating tables."""

import re
import sqlite3
from dataclasses import replace
from pathlib import Path

import duckdb
import numpy as np
import onnxruntime
import openpyxl
import pandas as pd
import pytest

from mgnam import Constraints, InputError, MGNAMClassifier, MGNAMRegressor, audit
from mgnam.estimators.exporting import CardMaker, exportable
from mgnam.explain.reason_rules import Cause, ReasonRules
from mgnam.explain.reasons import reason_frame
from mgnam.explain.scorer import Scorer
from mgnam.export import check, engines, made_up
from mgnam.export import formula as f
from mgnam.export.dialects import DIALECTS
from mgnam.export.lowering import input_of, to_formula
from mgnam.export.onnx import to_onnx
from mgnam.export.python import to_function
from mgnam.export.sql import to_sql
from mgnam.export.sql_reasons import ReasonWriter
from mgnam.model import axes
from mgnam.model.fitted import FittedModel
from mgnam.model.surfaces import KnotAxis, SurfaceTerm
from mgnam.model.tables import ShapeTerm
from mgnam.schema.columns import ColumnSchema
from mgnam.schema.features import Feature
from mgnam.schema.reading import read

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
RUNS = {"sqlite": engines.run_sqlite, "duckdb": engines.run_duckdb}


@pytest.fixture(autouse=True)
def _scratch_and_a_short_check(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(made_up, "ROWS", 100)
    monkeypatch.setattr(check, "AUDITED_ROWS", 10)
    monkeypatch.setattr(check, "AUDIT_BUDGET", 50)


def in_sqlite(file, rows):
    rows.to_sql("t", database := sqlite3.connect(":memory:"), index=False)
    return pd.read_sql(Path(file).read_text("utf-8"), database)


@pytest.fixture(scope="module")
def by_hand():
    """A model in which either of a and b is enough, beside a table on three axes, and its rows."""
    random = np.random.default_rng(0)
    a, b, c = axes.Number("a", (98.0,)), axes.Number("b"), axes.Number("c")
    total = axes.Total((axes.Addend(b, 1, 0.0), axes.Addend(c, -1, 1.0)))
    features = (
        Feature("a", 0, 0, 3, True, special=(98.0,)),
        Feature("b", 0, 0, 3, True),
        Feature("c", 1, 0, 3, False),
        Feature("k", 0, 0, 1, True, ("it's", "=A1")),
    )
    either = KnotAxis(a, ("a",), (0, 1), (0, 1)), KnotAxis(b, ("b",), (0, 1), (0,))
    three = (
        KnotAxis(axes.Category("k", 2), ("k",), (), (0, 0, 0, 1)),
        KnotAxis(total, ("b", "c"), (-2, -1.5, 7), ()),
        KnotAxis(c, ("c",), (0, 0.5, 2), (3,)),
    )
    terms = (
        SurfaceTerm(("a", "b"), either, (0, 2, 2, 2)),
        SurfaceTerm(("k", "b", "c"), three, tuple(random.normal(0, 0.004, 24))),
        ShapeTerm(("c",), c, (0, 1, 3), (-1, 0, 1 / 3), (0.25,)),
    )
    model = FittedModel(features, terms, -1.0, (0, 0, 0), "log", 0, False)
    X = pd.DataFrame(
        {
            "a": random.choice([0, 0.5, 1, 3, 98, np.nan], 300),
            "b": random.choice([0, 0.25, 1, 9, np.nan], 300),
            "c": random.choice([-1, 0, 0.3, 1, 1, 2.5, np.nan], 300),
            "k": random.choice(["it's", "=A1", "new", None], 300),
        }
    )
    inputs = [input_of(ColumnSchema.of(feature), 1e100) for feature in features]
    return model, to_formula(model, inputs, "logit"), X


def test_a_surface_is_interpolated_alike_everywhere(by_hand):
    model, formula, X = by_hand
    expected = model.loss.mean(model.score(read(X, model.features)))
    for name, run in RUNS.items():
        found = run(to_sql(formula, DIALECTS[name](), engines.TABLE), X)
        np.testing.assert_allclose(found["prediction"], expected, rtol=1e-9)
    np.testing.assert_allclose(engines.run_onnx(to_onnx(formula), X)["prediction"], expected, 1e-13)
    kind = formula.inputs[-1]
    assert isinstance(kind, f.Category)
    rows = X.assign(k=[kind.value(at) for at in kind.known.positions(X["k"])]).to_numpy().tolist()
    np.testing.assert_allclose(list(map(to_function(formula), rows)), expected, rtol=1e-13)


PLAIN = ReasonRules.plain(list("abck"), 0, "logit", {})
WORDED = ReasonRules(
    sign=1,
    least_effect=0.01,
    causes=(Cause(("a", "c"), "Late'); DROP --", "R1"), Cause(("b",), "=B"), Cause(("k",), "Kind")),
    shows_values=True,
    value_words={"a": {98.0: "no file", "missing": "not given"}, "k": {"=A1": "odd"}},
    cutoff=0.3,
)


@pytest.mark.parametrize("engine", RUNS)
@pytest.mark.parametrize("rules", [PLAIN, replace(PLAIN, sign=-1, least_effect=1e-4), WORDED])
def test_sql_gives_the_same_reasons(by_hand, engine, rules):
    model, formula, X = by_hand
    columns, typical = read(X, model.features), {"a": 0, "b": 0, "c": 1, "k": "it's"}
    predictions = model.loss.mean(model.score(columns))
    expected = reason_frame(Scorer.of_model(model), columns, X, rules, 5, predictions)
    assert rules.sign < 0 or expected["reason_1"].str.contains(" + ", regex=False).any()
    sql = ReasonWriter(formula, DIALECTS[engine](), typical, rules).select(engines.TABLE, 5)
    found = RUNS[engine](sql, X).drop(columns="prediction")
    pd.testing.assert_frame_equal(found.astype(expected.dtypes), expected, atol=1e-12)


@pytest.fixture(scope="module")
def policies():
    random, rows = np.random.default_rng(0), 6000
    X = pd.DataFrame(
        {
            "age": random.integers(0, 8, rows) * 10 + 18,
            "claims_before": random.poisson(0.7, rows).clip(max=3),
            "area": random.choice(["town", "=city", "missing"], rows, p=[0.5, 0.3, 0.2]),
            "size": pd.Categorical.from_codes(random.integers(3, size=rows), list("SML"), True),
        }
    )
    risk = 0.3 * X["claims_before"] - X["age"] / 60 + 0.2 * X["size"].cat.codes
    risk += (X["area"] == "=city") * (0.3 + 1.2 * (X["age"] < 30))
    years = random.uniform(0.5, 2, rows)
    return X, random.poisson(years * np.exp(risk)), years


RISING = Constraints(increasing=["claims_before", "size"], decreasing=["age"])


def rate_model(policies, **settings):
    X, y, years = policies
    model = MGNAMRegressor(RISING, structure="adaptive", loss="poisson", random_state=0, **settings)
    return model.fit(X, y, exposure=years)


def multiplied_out(table, X):
    """Each row's rate, from the written table alone."""

    def holds(name, band, low, high):
        if band == "missing":
            return X[name].isna()
        if band == "any other":
            return X[name] == "moon"
        if name in ("area", "size"):
            bands = band.replace('the level "missing"', "missing").lstrip("'").split(", ")
            return X[name].isin(bands)
        return ~(X[name] < low) & ~(X[name] >= high) & X[name].notna()

    rates = np.full(len(X), table["relativity"][0])
    for name, rows in table[1:].groupby("characteristic"):
        first, *second = name.split(" \N{MULTIPLICATION SIGN} ")
        matches = np.zeros(len(X))
        for row in rows.to_dict("records"):
            found = holds(first, row["band_1" if second else "band"], row["from"], row["below"])
            if second:
                found &= holds(second[0], row["band_2"], row["from_2"], row["below_2"])
            rates[found] *= row["relativity"]
            matches += found
        assert (matches == 1).all()
    return rates


@pytest.mark.slow
def test_a_rating_table_multiplies_out_to_the_rate_and_keeps_the_constraints(policies):
    (X, y, years), model = policies, rate_model(policies, max_order=2)
    said = model.export("rates.csv", to="rating", rows=policies)
    table = pd.read_csv("rates.csv")
    assert "proved" in said[2]
    assert table["band_2"].notna().any()
    errors = np.abs(multiplied_out(table, X) / model.predict(X) - 1)
    assert errors.max() < 0.01
    for unknown in (X[:50].assign(age=np.nan), X[:50].assign(area="moon")):
        np.testing.assert_allclose(multiplied_out(table, unknown), model.predict(unknown), 0.03)
    numbers = Constraints(increasing=["claims_before"], decreasing=["age"])
    assert not audit(lambda X: multiplied_out(table, X), X[:30], numbers, budget=30).violations
    for _, rows in table[1:].groupby("characteristic"):
        assert rows["relativity"][rows["exposure"].idxmax()] == 1
        assert rows[["exposure", "claims"]].sum().tolist() == pytest.approx([years.sum(), y.sum()])

    for _ in range(2):
        model.export("rates.xlsx", to="rating", rows=policies)
    book = openpyxl.load_workbook("rates.xlsx")
    assert {cell.data_type for sheet in book for row in sheet for cell in row} == {"s", "n"}
    assert "=city" in {cell.value for row in book["Pair 1"] for cell in row}


@pytest.mark.slow
def test_an_additive_rating_table_is_exact_and_has_a_glms_intervals(policies):
    import statsmodels.formula.api as smf
    from statsmodels.genmod.families import Poisson

    X, _, years = policies
    y = np.random.default_rng(1).poisson(years * np.exp(0.4 * X["claims_before"] - X["age"] / 60))
    model = rate_model((X, y, years), max_order=1)
    edges = {"age": list(range(28, 89, 10)), "claims_before": [1, 2, 3]}
    model.export("rates.csv", to="rating", rows=(X, y, years), edges=edges)
    table = pd.read_csv("rates.csv")
    np.testing.assert_allclose(multiplied_out(table, X), model.predict(X), rtol=1e-5)
    glm = smf.glm("y ~ C(claims_before) + C(age)", X.assign(y=y), family=Poisson(), exposure=years)
    own = table[table["characteristic"] == "claims_before"][1:4]
    errors = np.log(own["high"] / own["low"]) / 2 / 1.96
    np.testing.assert_allclose(errors, glm.fit().bse[1:4], rtol=0.05)


@pytest.fixture(scope="module")
def loans():
    random = np.random.default_rng(0)
    X = pd.DataFrame(
        {"late": random.poisson(1, 2000), "income": random.lognormal(3, 1, 2000).round()}
    )
    X["known"] = random.normal(0, 0.5, 2000).round(2)
    risk = X["late"] - np.log1p(X["income"]) + X["known"] + 2 + random.logistic(size=2000)
    y = np.where(risk > 0, "bad", "good")
    model = MGNAMClassifier(Constraints(["late"], ["income"]), positive="bad", max_iter=10)
    return model.fit(X[["late", "income"]], y, offset=X["known"]), X, y


@pytest.mark.slow
def test_an_offset_and_grades_reach_sql_and_onnx(loans):
    (model, X, _), cuts = loans, [0.2, 0.5]
    expected = model.predict_proba(X[["late", "income"]], offset=X["known"])[:, 0]
    with pytest.raises(InputError, match="offset='"):
        model.export("q.sql", to="sql", dialect="sqlite", table="t")
    options = {"offset": "known", "grades": cuts}
    model.export("q.sql", to="sql", dialect="sqlite", table="t", reasons=2, favorable=0, **options)
    scored = in_sqlite("q.sql", X)
    np.testing.assert_allclose(scored["prediction"], expected)
    assert scored["grade"].tolist() == (1 + np.digitize(expected, cuts)).tolist()
    reasons = model.reasons(X, 2, favorable=0)
    pd.testing.assert_frame_equal(scored[list(reasons)].astype(reasons.dtypes), reasons)

    model.export("q.sql", to="sql", dialect="duckdb", table="X", **options)
    database = duckdb.connect()
    database.register("X", X.assign(known=np.nan))
    with pytest.raises(duckdb.Error, match="the offset known is missing"):
        database.execute(Path("q.sql").read_text("utf-8")).fetchall()

    model.export("m.onnx", to="onnx", **options)
    feed = {name: X[[name]].to_numpy(float) for name in X}
    predictions, grades = onnxruntime.InferenceSession("m.onnx").run(None, feed)
    np.testing.assert_allclose(predictions[:, 0], expected)
    assert grades[:, 0].tolist() == scored["grade"].tolist()


@pytest.mark.slow
def test_a_scorecard_takes_the_users_edges_and_least_share(loans):
    model, X, y = loans
    options = {"offset": "known", "favorable": 0, "rows": (X[:1500], y[:1500]), "grades": [0.5]}
    said = model.export(
        "card.csv",
        to="scorecard",
        held_out=(X[1500:], y[1500:]),
        edges={"income": [10, 50, 1e6]},
        min_share=0.2,
        **options,
    )
    card = pd.read_csv("card.csv").query("band != 'missing'").groupby("characteristic")
    assert card.get_group("income")["from"].tolist()[1:] == [10, 50, 1e6]
    assert card.get_group("income")["points"].is_monotonic_increasing
    assert card.get_group("late")["count"].min() >= 300
    assert "on 500 held-out rows" in said[3]
    assert "Add -28.8539 times known" in said[1]
    assert "As the total falls, it becomes 2 at 487.1" in said[1]
    for bad, message in (
        ({"edges": {"income": [5, 1]}}, "must rise"),
        ({"edges": {"incme": [5]}}, "Did you mean 'income'"),
        ({"min_share": 5}, "min_share"),
        ({"rows": None}, "keeps none"),
        ({"favorable": None}, "Points need"),
        ({"grades": [0.5, 0.1]}, "must rise"),
        ({"to": "rating"}, "log link"),
        ({"dialekt": "sqlite"}, "Did you mean 'dialect'"),
    ):
        with pytest.raises(InputError, match=message):
            model.export("other.csv", **{"to": "scorecard"} | options | bad)
    assert not Path("other.csv").exists()


@pytest.mark.parametrize("dialect", RUNS)
def test_forty_long_curves_take_under_100_kb_and_each_has_its_name(dialect):
    random, names = np.random.default_rng(0), [f"feature {at}" for at in range(40)]
    features = tuple(Feature(name, 0, -3, 3, False) for name in names)
    knots = tuple(np.linspace(-3, 3, 64).round(3))
    terms = tuple(
        ShapeTerm((name,), axes.Number(name), knots, tuple(random.normal(size=64)), (0.0,))
        for name in names
    )
    model = FittedModel(features, terms, 0.0, (0,) * 40, "squared", 0, False)
    inputs = [input_of(ColumnSchema.of(feature), 1e100) for feature in features]
    sql = to_sql(to_formula(model, inputs, "identity"), DIALECTS[dialect](), "t")
    assert len(sql) < 100_000
    assert all(f" AS term_feature_{at}" in sql for at in range(40))
    assert not re.search(r"\d{13}", sql)


@pytest.mark.slow
def test_a_card_with_more_bands_than_rows_follows_its_model_on_new_rows():
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.normal(size=(600, 40))).add_prefix("x")
    y = X.sum(axis=1) + random.normal(size=600)
    model = MGNAMRegressor(Constraints(strong=[("x0", "x1")]), structure="adaptive", max_order=1)
    model.fit(X[:200], y[:200])
    rows = {"rows": (X[:200], y[:200]), "held_out": (X[200:], y[200:])}
    card = CardMaker(model, exportable(model, None, ()), banding={}, **rows)("scorecard")
    assert card.card_accuracy > model.score(X[200:], y[200:]) - 0.1 > 0.7
