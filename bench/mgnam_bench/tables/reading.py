"""Reading a user's table: whole to train on, or in chunks to score."""

from collections.abc import Collection, Generator, Iterator
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet

from mgnam.errors import InputError
from mgnam_bench.tables import cells, files, grid
from mgnam_bench.tables.limits import require_shape
from mgnam_bench.tables.schema import TableSchema
from mgnam_bench.tables.spec import FileFormat
from mgnam_bench.tables.table import UNNAMED, Table

_TOTALS = ("total", "totals", "grand total", "sum", "total:")


@dataclass(frozen=True)
class Chunk:
    """Consecutive rows of a new table. Both frames are indexed by the file's row numbers."""

    cells: pd.DataFrame  # every column as the file has it, but with decimal points
    X: pd.DataFrame  # the features; levels that training never saw follow the known ones


def read_table(path: Path, file_format: FileFormat) -> Table:
    chunks, point_is_usual = _open(path, file_format, limited=True)
    frame = pd.concat(chunks)
    require_shape(path, *frame.shape)  # A workbook's size is known only now.
    frame = frame[[n for n in frame if not n.startswith(UNNAMED) or frame[n].notna().any()]]
    _refuse_totals(path, frame)
    decimal = file_format.decimal or cells.decimal_mark(frame, point_is_usual=point_is_usual)
    return Table(frame, path.name, decimal or ".")


def read_chunks(path: Path, schema: TableSchema) -> Generator[Chunk, None, None]:
    """A table of any length, read as the one that `schema` came from was."""
    chunks, point_is_usual = _open(path, schema.file_format, limited=False)
    decimal = schema.file_format.decimal
    for frame in chunks:
        table = Table(frame, path.name)
        names = table.find_all((feature.name for feature in schema.features), "The model")
        decimal = decimal or cells.decimal_mark(frame[names], point_is_usual=point_is_usual)
        X = {
            feature.name: feature.read(frame[name], decimal or ".")
            for name, feature in zip(names, schema.features, strict=True)
        }
        shown = frame.apply(cells.with_decimal_points) if decimal == "," else frame
        yield Chunk(shown, pd.DataFrame(X))
    levels = {cells.fold(level) for feature in schema.features for level in feature.levels or ()}
    _refuse_totals(path, frame, labels=levels)


def _open(
    path: Path, file_format: FileFormat, *, limited: bool
) -> tuple[Iterator[pd.DataFrame], bool]:
    """The file's chunks, and whether a file of its kind would write 1.234 for a fraction."""
    if not path.is_file():
        raise InputError(f"{path} is a folder." if path.is_dir() else f"{path} does not exist.")
    suffix = path.suffix.lower()
    if suffix in (".xls", ".xlsb", ".ods", ".numbers", ".json", ".jsonl"):
        raise InputError(f"{suffix} files are not read. Save {path} as CSV, xlsx or Parquet.")
    if suffix in (".parquet", ".pq"):
        return _not_empty(path, _parquet_chunks(path, limited)), True

    separator = None if suffix in (".xlsx", ".xlsm") else files.find_separator(path, file_format)
    if separator is None:
        rows = files.sheet_rows(path, file_format)
    else:
        rows = files.text_rows(path, file_format.encoding, separator)
    header_row, names, rows = grid.find_header(path, rows, file_format.header_row)
    if limited and separator:
        files.require_text_size(path, file_format.encoding, len(names))
    chunks = grid.data_chunks(path, rows, names, header_row, separator)
    return _not_empty(path, chunks), separator != ";"


def _not_empty(path: Path, chunks: Iterator[pd.DataFrame]) -> Iterator[pd.DataFrame]:
    found = False
    for chunk in filter(len, chunks):
        found = True
        yield chunk
    if not found:
        raise InputError(f"{path} has a header, but no rows of data.")


def _parquet_chunks(path: Path, limited: bool) -> Iterator[pd.DataFrame]:
    try:
        with pyarrow.parquet.ParquetFile(path) as file:
            stored = [n for n in file.schema_arrow.names if not n.startswith("__index_level_")]
            names = grid.column_names(path, stored or [""])
            require_shape(path, file.metadata.num_rows if limited else 0, len(names))
            first = 1
            for batch in file.iter_batches(
                max(1, 4 * grid.CHUNK_CELLS // len(names)), None, stored
            ):
                columns = map(_parquet_column, batch.columns)
                chunk = pa.table(dict(zip(names, columns, strict=False))).to_pandas()
                yield chunk.set_axis(pd.RangeIndex(first, first + len(chunk)))
                first += len(chunk)
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{path} cannot be read as Parquet: {str(error).strip()}") from None


def _parquet_column(column: pa.Array) -> pa.Array:
    if pa.types.is_dictionary(column.type):
        column = column.dictionary_decode()
    if pa.types.is_integer(column.type) or pa.types.is_float64(column.type):
        return column
    if pa.types.is_float16(column.type):
        return pa.array(column.to_numpy(zero_copy_only=False).astype(str)).cast(pa.float64())
    if pa.types.is_nested(column.type):
        column = pa.array([None if cell is None else str(cell) for cell in column.to_pylist()])
    text = column.cast(pa.large_string())
    # By way of its shortest text, a float32 0.1 becomes 0.1 again, and not 0.10000000149.
    if pa.types.is_floating(column.type) or pa.types.is_decimal(column.type):
        return text.cast(pa.float64())
    return grid.trimmed(text)


def _refuse_totals(path: Path, frame: pd.DataFrame, labels: Collection[str] = ()) -> None:
    """A word that other rows have too, or that is among the known `labels`, is data."""
    for name, value in frame.iloc[-1].dropna().items():
        word = cells.fold(str(value))
        if word in _TOTALS and word not in labels and (frame[name] == value).sum() == 1:
            raise InputError(
                f"The last row of {path}, row {frame.index[-1]}, says {value!r}: it holds "
                "totals, not data. Delete it."
            )
