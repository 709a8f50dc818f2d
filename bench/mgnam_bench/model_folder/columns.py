"""Columns of a file or a frame, read as those of a model's training table were."""

from typing import Any

import numpy as np
import pandas as pd

from mgnam.errors import InputError
from mgnam.schema.frames import as_pandas
from mgnam.schema.numbers import as_cells
from mgnam.schema.text import example, fold
from mgnam_bench.files.schema import ColumnSchema, TableSchema
from mgnam_bench.files.table import Table
from mgnam_bench.study.spec import FileFormat


def frame_table(X: Any, schema: TableSchema) -> Table:
    """A frame's features as numbers or text, numbered from 0, as the reader of files gives them."""
    X = as_pandas(X)
    if not isinstance(X, pd.DataFrame):
        raise InputError(
            f"A model takes a data frame with named columns, not a {type(X).__name__}. "
            "For one row as a dict, use `predict_one`."
        )
    return _plain_table(Table(X.rename(columns=str), "the table"), schema)


def as_in_training(table: Table, schema: TableSchema) -> pd.DataFrame:
    """The schema's features, in its order and with its types."""
    return read_features(_plain_table(table, schema), schema)


def read_features(table: Table, schema: TableSchema) -> pd.DataFrame:
    """Of a `frame_table`."""
    return pd.DataFrame({f.name: f.read(table.cells[f.name], ".") for f in schema.features})


def optional(table: Table, column: ColumnSchema | None) -> pd.Series | None:
    """The cells of a column that the study may have had, and that this table may have."""
    names = {fold(name): name for name in table.cells}
    if column is None or (name := names.get(fold(column.name))) is None:
        return None
    table.require_values([name])
    return table.cells[name]


def read_amounts(table: Table, column: ColumnSchema | None) -> np.ndarray | None:
    """Weights or exposures, where there are any."""
    if column is None or (cells := optional(table, column)) is None:
        return None
    amounts = column.read(cells, ".")
    if (negative := amounts < 0).any():
        raise InputError(f"Column {column.name!r} has {example(cells[negative])}. Use 0 or more.")
    return amounts.to_numpy()


def with_format(schema: TableSchema, stated: FileFormat | None) -> TableSchema:
    if stated is None:
        return schema
    file_format = schema.file_format.model_copy(update=stated.model_dump(exclude_unset=True))
    return schema.model_copy(update={"file_format": file_format})


def _plain_table(table: Table, schema: TableSchema) -> Table:
    folded = table.cells.columns.map(fold)
    plain = {}
    for feature in schema.features:
        name = table.find(feature.name, "The model")
        if (folded == fold(name)).sum() > 1:
            raise InputError(f"Two columns are called {name!r}, letter case aside.")
        plain[feature.name] = as_cells(table.cells[name].reset_index(drop=True))
    return Table(pd.DataFrame(plain), table.source)
