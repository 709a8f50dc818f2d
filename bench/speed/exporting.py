"""The SQL of an adaptive model: its size, and what SQLite takes to prepare and to run it."""

import sqlite3
import tempfile
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

from mgnam import MGNAMRegressor

from .common import CHECK_ONLY, Benchmark, Work, cpu_ratio, cpu_seconds, saved_model

ROWS = 300 if CHECK_ONLY else 5_000
PAIRS = 10


@cache
def fitted(features: int, pairs: int) -> tuple[MGNAMRegressor, pd.DataFrame]:
    """Every feature has a curve of its own, and the first ones interact with their neighbours."""
    random = np.random.default_rng(0)
    values = random.normal(size=(ROWS, features))
    y = np.sin(2 * values + np.arange(features)).sum(axis=1) + random.normal(0, 0.3, ROWS)
    y += (values[:, :pairs] * values[:, 1 : pairs + 1]).sum(axis=1)
    X = pd.DataFrame(values).add_prefix("feature_")
    model = MGNAMRegressor(structure="adaptive", max_order=2 if pairs else 1, random_state=0)
    return model.fit(X, y), X


@cache
def exported(features: int, pairs: int = 0, dialect: str = "sqlite") -> str:
    with tempfile.TemporaryDirectory() as home:
        file = Path(home, "score.sql")
        fitted(features, pairs)[0].export(file, to="sql", dialect=dialect, table="rows")
        return file.read_text("utf-8")


def querying(features: int, pairs: int = 0, rows: int = 0) -> Work:
    """Without rows, all the time goes to preparing the statement."""
    database, sql = sqlite3.connect(":memory:", cached_statements=0), exported(features, pairs)
    fitted(features, pairs)[1][:rows].to_sql("rows", database, index=False)
    return lambda: database.execute(sql).fetchall()


class SqlSize(Benchmark):
    param_names = ("dialect",)
    params = (["sqlite", "duckdb"],)
    unit = "kB"

    def track_40_additive_features(self, dialect: str) -> float:
        return len(exported(4 if CHECK_ONLY else 40, 0, dialect).encode()) / 1000

    def track_12_features_and_10_pairs(self, dialect: str) -> float:
        return len(exported(12, PAIRS, dialect).encode()) / 1000


class SqlOfACreditModel(Benchmark):
    param_names = ("dataset",)
    params = (["heloc", "taiwan"],)
    unit = "kB"

    def setup(self, dataset: str) -> None:
        self.model = saved_model("mgnam-adaptive", dataset)

    def track_size(self, dataset: str) -> float:
        with tempfile.TemporaryDirectory() as home:
            self.model.export(file := Path(home, "score.sql"), "sql", dialect="sqlite", table="t")
            return file.stat().st_size / 1000


class SqliteTime(Benchmark):
    def track_preparing_200_features_against_10(self) -> float:
        return cpu_ratio(querying(20 if CHECK_ONLY else 200), querying(10), rounds=5, calls=3)

    def track_microseconds_a_row(self) -> float:
        """With 12 features and 10 pairs."""
        return 1e6 * cpu_seconds(querying(12, PAIRS, ROWS), 3) / ROWS

    track_preparing_200_features_against_10.unit = "ratio"
    track_microseconds_a_row.unit = "microseconds"
