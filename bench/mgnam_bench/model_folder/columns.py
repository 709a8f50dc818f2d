"""Columns of a file or a frame, read as those of a model's training table were."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from mgnam.errors import InputError
from mgnam.schema.columns import ColumnSchema
from mgnam.schema.frames import as_pandas
from mgnam.schema.numbers import as_cells
from mgnam.schema.text import fold
from mgnam_adapters.contract import Model
from mgnam_adapters.shared.scores import finite_scores
from mgnam_bench.datasets.target import read_offset
from mgnam_bench.files.reading import Chunk
from mgnam_bench.files.schema import TableSchema
from mgnam_bench.files.table import Table, refuse_rows
from mgnam_bench.model_folder.manifest import Manifest
from mgnam_bench.study.spec import FileFormat

SOURCE = "the table"


def read_frame(frame: Any, schema: TableSchema, also: Iterable[ColumnSchema] = ()) -> Chunk:
    """As the reader of files would give it: the features, and those of `also` that it has."""
    frame = as_pandas(frame)
    if not isinstance(frame, pd.DataFrame):
        raise InputError(
            f"A model takes a data frame with named columns, not a {type(frame).__name__}. "
            "For one row as a dict, use `predict_one`."
        )
    given = Table(frame.rename(columns=str), SOURCE)
    folded = given.cells.columns.map(fold)
    others = (column for column in (schema.offset, *also) if column and fold(column.name) in folded)
    cells = {}
    for column in {fold(column.name): column for column in (*others, *schema.features)}.values():
        name = given.find(column.name, "The model")
        if (folded == fold(name)).sum() > 1:
            raise InputError(f"Two columns are called {name!r}, letter case aside.")
        cells[column.name] = as_cells(given.cells[name].reset_index(drop=True))
    X = pd.DataFrame(
        {feature.name: feature.read(cells[feature.name]) for feature in schema.features}
    )
    return Chunk(Table(pd.DataFrame(cells), SOURCE), X)


def chunk_scores(manifest: Manifest, model: Model, chunk: Chunk) -> np.ndarray:
    offset = read_offset(chunk.table, manifest.table.offset, manifest.objective)
    return finite_scores(model, chunk.X.reset_index(drop=True), offset)


def read_amounts(table: Table, column: ColumnSchema | None) -> pd.Series | None:
    """Weights or exposures, where there are any."""
    if column is None or (cells := table.optional(column.name)) is None:
        return None
    amounts = column.read(cells)
    refuse_rows(amounts < 0, f"Column {column.name!r} is negative", "Use 0 or more.")
    return amounts


def with_format(schema: TableSchema, stated: FileFormat | None) -> TableSchema:
    if stated is None:
        return schema
    file_format = schema.file_format.model_copy(update=stated.model_dump(exclude_unset=True))
    return schema.model_copy(update={"file_format": file_format})
