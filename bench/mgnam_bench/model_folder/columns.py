"""Columns of a file or a frame, read as those of a model's training table were."""

from typing import Any

import numpy as np
import pandas as pd

from mgnam.errors import InputError
from mgnam.schema.features import UNSEEN, Feature
from mgnam.schema.frames import as_pandas
from mgnam_bench.files.cells import example, fold, is_text, label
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


def with_format(schema: TableSchema, stated: FileFormat) -> TableSchema:
    file_format = schema.file_format.model_copy(update=stated.model_dump(exclude_unset=True))
    return schema.model_copy(update={"file_format": file_format})


def _plain_table(table: Table, schema: TableSchema) -> Table:
    folded = table.cells.columns.map(fold)
    plain = {}
    for feature in schema.features:
        name = table.find(feature.name, "The model")
        if (folded == fold(name)).sum() > 1:
            raise InputError(f"Two columns are called {name!r}, letter case aside.")
        plain[feature.name] = _plain(table.cells[name].reset_index(drop=True), feature)
    return Table(pd.DataFrame(plain), table.source)


def _plain(column: pd.Series, feature: ColumnSchema) -> pd.Series:
    if isinstance(column.dtype, pd.CategoricalDtype):
        column = column.astype(object).infer_objects()
    if column.dtype.kind == "f" and column.dtype.itemsize < 8:
        from mgnam.sums import restore_decimals  # brings scikit-learn, which is slow to import

        column = pd.Series(restore_decimals(column), name=column.name)
    if is_text(column):
        return column.astype("str").str.strip().replace("", None)
    return column if feature.levels is None else _as_levels(column, feature.name, feature.levels)


def _as_levels(column: pd.Series, name: str, levels: list[str]) -> pd.Series:
    """pandas reads the codes 007 and 1.50 as numbers. Give them their own spelling again."""
    known = Feature(name, 0, 0, 0, whole=True, levels=tuple(levels))
    rows, values = pd.factorize(column)
    found = ((value, known.position(value)) for value in values.tolist())
    spelled = [label(value) if at == UNSEEN else levels[at] for value, at in found]
    return pd.Series(np.array([*spelled, None], object)[rows], name=column.name, dtype="str")
