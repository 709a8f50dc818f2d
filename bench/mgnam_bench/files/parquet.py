"""A Parquet file's rows, with no digit lost."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet

from mgnam.errors import InputError
from mgnam.schema.numbers import to_float64
from mgnam_bench.files import grid
from mgnam_bench.files.limits import require_shape

SUFFIXES = (".parquet", ".pq")


def chunks(path: Path, limited: bool) -> Iterator[pd.DataFrame]:
    try:
        with pyarrow.parquet.ParquetFile(path) as file:
            stored = [n for n in file.schema_arrow.names if not n.startswith("__index_level_")]
            names = grid.column_names(path, stored or [""])
            require_shape(path, file.metadata.num_rows if limited else 0, len(names))
            first = 1
            for batch in file.iter_batches(
                max(1, 4 * grid.CHUNK_CELLS // len(names)), None, stored
            ):
                columns = map(_column, batch.columns)
                table = pa.table(dict(zip(names, columns, strict=False)))
                chunk = table.to_pandas(types_mapper=_exact_type)
                yield chunk.set_axis(pd.RangeIndex(first, first + len(chunk)))
                first += len(chunk)
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{path} cannot be read as Parquet: {str(error).strip()}") from None


def with_plain_numbers(chunk: pd.DataFrame) -> pd.DataFrame:
    """Fixed-point columns as floats, or as digits where they are whole, as ids are."""
    chunk = chunk.copy(deep=False)
    for name, text in _decimals(chunk):
        is_whole = chunk[name].dtype.pyarrow_dtype.scale == 0
        chunk[name] = (text if is_whole else text.cast(pa.float64())).to_pandas().array
    return chunk


def with_exact_decimals(shown: pd.DataFrame, chunk: pd.DataFrame) -> pd.DataFrame:
    """`shown`, with the fixed-point columns of `chunk` written out in full."""
    shown = shown.copy(deep=False)
    for name, text in _decimals(chunk):
        shown[name] = text.to_pandas().array
    return shown


def _decimals(chunk: pd.DataFrame) -> Iterator[tuple[str, pa.Array]]:
    for name, dtype in chunk.dtypes.items():
        if isinstance(dtype, pd.ArrowDtype):
            yield name, pa.array(chunk[name]).cast(pa.large_string())


def _exact_type(stored: pa.DataType) -> object:
    """By default, whole numbers with a gap would become floats, which cuts long ids short."""
    if pa.types.is_integer(stored):
        return pd.UInt64Dtype() if pa.types.is_uint64(stored) else pd.Int64Dtype()
    return pd.ArrowDtype(stored) if pa.types.is_decimal(stored) else None


def _column(column: pa.Array) -> pa.Array:
    if pa.types.is_dictionary(column.type):
        column = column.dictionary_decode()
    kind = column.type
    if pa.types.is_integer(kind) or pa.types.is_float64(kind) or pa.types.is_decimal(kind):
        return column
    if pa.types.is_floating(kind):
        return pa.array(to_float64(column.to_numpy(zero_copy_only=False)))
    if kind != pa.uuid():
        with suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):
            return column.cast(pa.large_string())
    cells = [cell.hex() if isinstance(cell, bytes) else cell for cell in column.to_pylist()]
    return pa.array([None if cell is None else str(cell) for cell in cells], pa.large_string())
