"""A frame in memory, read as a model's training table was."""

import pandas as pd

from mgnam_bench.tables import cells
from mgnam_bench.tables.schema import TableSchema
from mgnam_bench.tables.table import Table


def as_in_training(table: Table, schema: TableSchema) -> pd.DataFrame:
    """The schema's features, in its order and with its types."""
    features = {}
    for feature in schema.features:
        column = _plain(table.cells[table.find(feature.name, "The model")])
        if feature.levels is None:
            features[feature.name] = cells.to_numbers(column, ".", feature.missing_values)
        else:
            missing, known = feature.missing_values, feature.levels
            features[feature.name] = cells.to_labels(column, ".", missing, known)
    return pd.DataFrame(features)


def _plain(column: pd.Series) -> pd.Series:
    """Numbers or text, numbered from 0, as the reader of files gives them."""
    column = column.reset_index(drop=True)
    if column.dtype.kind == "f" and column.dtype.itemsize < 8:
        from mgnam.sums import restore_decimals  # brings scikit-learn, which is slow to import

        return pd.Series(restore_decimals(column), name=column.name)
    return column if column.dtype.kind in "biuf" else column.astype("str")
