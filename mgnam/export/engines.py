"""Running an export on the engine that it is for. Each takes a frame, and gives the new columns."""

import importlib
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from types import ModuleType
from typing import Any

import numpy as np
import pandas as pd

from mgnam.errors import InputError
from mgnam.export.dialects import Dialect, Postgres, SQLite

Engine = Callable[[pd.DataFrame], pd.DataFrame]

TABLE = "mgnam_check"  # which the statement must select from
ORDER = "mgnam_order"
ONNX_RUNTIME, ONNX_ROWS = "onnxruntime", 10_000


def library(name: str) -> ModuleType:
    try:
        return importlib.import_module(name)
    except ImportError:
        raise InputError(f'This export needs {name}: pip install ".[export]"') from None


def run_sqlite(sql: str, X: pd.DataFrame) -> pd.DataFrame:
    engine = f"SQLite {sqlite3.sqlite_version}"
    with _refusal(engine, sqlite3.Error), closing(sqlite3.connect(":memory:")) as database:
        return _run(database, SQLite(), "?", sql, X)


def run_postgres(server: str, sql: str, X: pd.DataFrame) -> pd.DataFrame:
    """On a temporary table, in a transaction that is never committed."""
    psycopg = library("psycopg")
    with (
        _refusal("PostgreSQL", psycopg.Error),
        closing(psycopg.connect(server, connect_timeout=10)) as database,
    ):
        database.execute("SET LOCAL jit = off")
        return _run(database, Postgres(), "%s", sql, X)


def run_duckdb(sql: str, X: pd.DataFrame) -> pd.DataFrame:
    duckdb = library("duckdb")
    with _refusal(f"DuckDB {duckdb.__version__}", duckdb.Error), duckdb.connect() as database:
        database.register(TABLE, _plain(X))
        return _frame(database.execute(sql)).iloc[:, X.shape[1] :]


def run_onnx(model: bytes, X: pd.DataFrame) -> pd.DataFrame:
    runtime = library(ONNX_RUNTIME)
    columns = {
        name: column.to_numpy() if column.dtype.kind == "f" else column.fillna("").to_numpy(object)
        for name, column in _plain(X).items()
    }
    with _refusal(f"onnxruntime {runtime.__version__}", Exception):  # its errors share no base
        session = runtime.InferenceSession(model, providers=["CPUExecutionProvider"])
        feeds = (
            {name: column[start : start + ONNX_ROWS, None] for name, column in columns.items()}
            for start in range(0, len(X), ONNX_ROWS)
        )
        results = np.concatenate([np.hstack(session.run(None, feed)) for feed in feeds])
        return pd.DataFrame(results, columns=[output.name for output in session.get_outputs()])


def _run(database: Any, dialect: Dialect, slot: str, sql: str, X: pd.DataFrame) -> pd.DataFrame:
    """Rows are numbered, since a table need not give them back in the order of insertion."""
    X = _plain(X)
    X.insert(0, ORDER, np.arange(len(X), dtype=float))
    kinds = ("FLOAT8" if dtype.kind == "f" else "TEXT" for dtype in X.dtypes)
    columns = ", ".join(f"{dialect.identifier(n)} {kind}" for n, kind in zip(X, kinds, strict=True))
    cursor = database.cursor()
    cursor.execute(f"CREATE TEMPORARY TABLE {TABLE} ({columns})")
    rows = X.astype(object).where(X.notna(), None).to_numpy().tolist()
    cursor.executemany(f"INSERT INTO {TABLE} VALUES ({', '.join([slot] * X.shape[1])})", rows)
    return _frame(cursor.execute(sql)).sort_values(ORDER, ignore_index=True).iloc[:, X.shape[1] :]


def _plain(X: pd.DataFrame) -> pd.DataFrame:
    return X.astype({name: float if X[name].dtype.kind in "biuf" else "str" for name in X})


def _frame(cursor: Any) -> pd.DataFrame:
    return pd.DataFrame(cursor.fetchall(), columns=[column[0] for column in cursor.description])


@contextmanager
def _refusal(engine: str, kind: type[Exception]) -> Iterator[None]:
    try:
        yield
    except kind as error:
        reason = str(error).strip().partition("\n")[0][:300]
        raise InputError(f"{engine} could not run the export: {reason}") from None
