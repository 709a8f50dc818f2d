"""On messy tables, every way to score a row agrees or refuses, and no rows contradict a proof.

MGNAM_TEST_TABLES sets how many tables are drawn. Each is made from its number alone.
"""

import os
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

from mgnam import Constraints, InputError, audit
from mgnam.export import engines
from mgnam.export.dialects import DuckDB, SQLite
from mgnam.export.formula import Input, ordered
from mgnam.export.onnx import to_onnx
from mgnam.export.sql import to_sql
from mgnam_bench import fit_model, load_model
from mgnam_bench.model_folder import fit, record
from mgnam_bench.model_folder.export import exportable

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore")]

ROWS, SCORED = 150, 30
NO_AUDIT = audit(np.ravel, [[0]], Constraints())
METHODS = [
    'use = "mgnam-adaptive"',
    'use = "logistic-pairwise"',
    'use = "lightgbm-pairwise", params = { n_estimators = 8, min_child_samples = 3 }',
    'use = "mgnam", params = { max_iter = 4 }',
    'use = "mgnam-adaptive"',
    'use = "xgboost-pairwise", params = { n_estimators = 8 }',
]
# Each level's spellings: the first two may be in training, and the others come only later.
LEVELS = [
    [
        ["Self  employed", "self employed", "SELF\xa0EMPLOYED", " Self employed\t"],
        ["re\u0301tired", "Rétired", "RÉTIRED"],
        ["it's", "IT'S", "It's "],
        ["missing", "Missing", "MISSING"],
    ],
    [
        ["3.00", "3.00", "3", "03"],
        ["1.50", "1.50", "1.5"],
        ["007", "007", "7.0"],
        ["-2", "-2", "-2.0"],
    ],
    [["TRUE", "True", "1", "true"], ["FALSE", "false", "0", "0.0"]],
]
STUDY = """
methods = [{{ name = "m", {method} }}]
[datasets.t]
path = "t.csv"
target = "y"
loss = "{loss}"
decimal = "."
features = ["a", "b", "c", "kind"]
categorical = ["kind"]
missing_values = {{ c = [-999], kind = ["?"] }}
special_values = {{ a = [{code}] }}
[datasets.t.constraints]
increasing = {increasing}
decreasing = {decreasing}
strong = [["a", "b"]]
"""


class Messy:
    """Numbers are whole counts of a decimal unit, so that equal steps are equal on paper."""

    def __init__(self, seed):
        self.random = random = np.random.default_rng(seed)
        self.method, self.levels = (
            METHODS[seed % len(METHODS)],
            LEVELS[random.integers(len(LEVELS))],
        )
        self.loss = random.choice(["log", "log", "squared", "poisson"])
        self.signs = dict(zip("abc", random.choice([1, -1], 3).tolist(), strict=True))
        pair, other = random.choice([-12, -4, -2, -1, -1, 0, 0, 3, 15], 2).tolist()
        self.exponents = {"a": pair, "b": pair, "c": other}
        self.start = int(random.choice([0, 0, -20, 10_000]))
        self.code = float(random.choice([-99.9, 987654]))
        self.is_float32 = random.random() < 0.3

    def counts(self, rows):
        draw = self.random.integers
        return pd.DataFrame({name: self.start + draw(0, 40, rows) for name in "abc"})

    def numbers(self, counts):
        def scaled(name):
            return [float(Decimal(n).scaleb(self.exponents[name])) for n in counts[name].tolist()]

        return pd.DataFrame({name: scaled(name) for name in counts})

    def table(self, counts, spellings):
        random, X = self.random, self.numbers(counts)
        level = random.integers(len(self.levels), size=len(X))
        X["kind"] = [str(random.choice(self.levels[at][:spellings])) for at in level]
        for name, odd in (("a", self.code), ("b", np.nan), ("c", -999), ("kind", "?")):
            X.loc[random.random(len(X)) < 0.06, name] = odd
        return X, level

    def fitted(self, folder):
        random, counts = self.random, self.counts(ROWS)
        X, level = self.table(counts, 2)
        a, b, c = (self.signs[name] * (counts[name] - self.start - 20) / 12 for name in "abc")
        risk = a / 2 + b + np.maximum(a, 0) * np.maximum(c, 0) + level % 2 - 1  # b beats a
        if random.random() < 0.3:
            X.loc[0, random.choice(["a", "c"])] *= 1e6
        X["y"] = {
            "log": (2 * risk + random.logistic(size=ROWS) > 0).astype(int),
            "squared": (risk + random.normal(0, 0.3, ROWS)) * 10.0 ** random.integers(-2, 6),
            "poisson": random.poisson(np.exp(risk / 2)),
        }[self.loss]
        X.to_csv(folder / "t.csv", index=False)
        rising = [name for name, sign in self.signs.items() if sign > 0]
        study = STUDY.format(
            method=self.method,
            loss=self.loss,
            code=self.code,
            increasing=rising,
            decreasing=[name for name in self.signs if name not in rising],
        )
        (folder / "s.toml").write_text(study)
        fit_model(folder / "s.toml", "m", folder / "model")
        return load_model(folder / "model").accept_changes("a", "b", "c", "kind")

    def stepped(self):
        """Rows, the same with a step in b, and the same with that step in a and with one in c."""
        counts, step = self.counts(SCORED), self.random.integers(1, 9, SCORED)
        moved = (counts.assign(**{n: counts[n] + self.signs[n] * step}) for n in "bac")
        kinds = [self.levels[at % len(self.levels)][0] for at in range(SCORED)]
        return [self.numbers(own).assign(kind=kinds) for own in (counts, *moved)]


def scorers(saved, formula):
    """Each takes a frame of raw cells."""
    sqlite, duckdb = (to_sql(formula, own(), engines.TABLE) for own in (SQLite, DuckDB))
    graph = to_onnx(formula)
    found = {
        "one row": lambda X: [saved.predict_one(row) for row in X.to_dict("records")],
        "sqlite": lambda X: engines.run_sqlite(sqlite, X)["prediction"],
        "duckdb": lambda X: engines.run_duckdb(duckdb, X)["prediction"],
        "onnx": lambda X: engines.run_onnx(graph, X)["prediction"],
    }
    if estimator := getattr(saved.model, "estimator", None):

        def by_estimator(X):
            known = X.assign(c=X["c"].mask(X["c"] == -999), kind=X["kind"].mask(X["kind"] == "?"))
            return saved.link(estimator.predict_score(known))

        found["estimator"] = by_estimator
    return found


def attempt(score, X):
    try:
        return np.asarray(score(X), float)
    except InputError:
        return np.full(len(X), np.nan)


def assert_all_or_none_refuse(saved, ways, formula, row, odd):
    row = row.assign(**odd)
    is_refused = np.isnan(attempt(saved.predict, row))
    read = {node.feature for node in ordered([formula.prediction]) if isinstance(node, Input)}
    for name, score in ways.items():
        refuses = np.isnan(attempt(score, row))
        if name in ("one row", "estimator") or odd.keys() <= read or refuses:
            assert refuses == is_refused, name


def leave_out_what_bears_on_no_score(monkeypatch):
    monkeypatch.setattr(fit, "check_dataset", lambda *_: [])
    monkeypatch.setattr(record, "audit", lambda *_, **__: NO_AUDIT)
    monkeypatch.setattr(record, "refit", lambda *_: [])
    monkeypatch.setattr(record, "with_figures", lambda manifest, *_, **__: manifest)


@pytest.mark.parametrize("seed", range(int(os.environ.get("MGNAM_TEST_TABLES", "12"))))
def test_all_ways_to_score_agree_and_keep_what_is_proved(seed, tmp_path, monkeypatch):
    leave_out_what_bears_on_no_score(monkeypatch)
    messy = Messy(seed)
    saved = messy.fitted(tmp_path)
    model = exportable(saved.manifest, saved.model)
    formula = model.formula(model.form())
    ways, stepped = scorers(saved, formula), pd.concat(messy.stepped(), ignore_index=True)
    later, _ = messy.table(messy.counts(SCORED), None)
    later.loc[:1, "kind"] = ["never seen", None]
    later.loc[2:3, "c"] = [1e30, -1e-300]
    X = pd.concat([stepped, later], ignore_index=True)

    scores = saved.score(X)
    expected = saved.link(scores)
    precision = 1e-5 if "xgboost" in messy.method else 1e-8
    close = {"rtol": precision, "atol": precision * np.median(np.abs(expected))}
    for name, score in ways.items():
        rows = slice(len(stepped) - 1, len(stepped) + 5) if name == "one row" else slice(None)
        np.testing.assert_allclose(score(X[rows]), expected[rows], **close, err_msg=name)
    if messy.is_float32:
        narrow = stepped.astype(dict.fromkeys("abc", "float32"))
        for score in filter(None, (saved.predict, ways.get("estimator"))):
            np.testing.assert_allclose(score(narrow), expected[: len(stepped)], **close)

    cancelling = {"a": 1e30 * messy.signs["a"], "b": -1e30 * messy.signs["b"]}
    odd_cells = [{"a": np.inf}, cancelling, {"b": -np.inf}]
    if (turn := seed // len(METHODS) % 10) < len(odd_cells):  # it runs every engine again
        assert_all_or_none_refuse(saved, ways, formula, X[:1], odd_cells[turn])

    proof = saved.manifest.certificate
    assert proof["status"] == "proved"
    inside = (stepped["a"] != messy.code) & (stepped["c"] != -999)
    for name, (low, high) in ({} if proof["everywhere"] else proof["domain"]).items():
        inside &= stepped[name].between(low, high)
    compared = inside.to_numpy().reshape(4, SCORED).all(axis=0)
    start, by_b, by_a, by_c = scores[: len(stepped)].reshape(4, SCORED)[:, compared]
    slack = precision * np.abs(start).max(initial=1)
    for name, gaps in {"b": by_b - start, "a over b": by_a - by_b, "c": by_c - start}.items():
        assert (gaps >= -slack).all(), name
