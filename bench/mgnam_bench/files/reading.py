"""Reading a user's table: whole to train on, or in chunks to score."""

from collections import defaultdict
from collections.abc import Collection, Generator, Iterator
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
import pyarrow as pa

from mgnam.errors import InputError
from mgnam.schema.numbers import holds_numbers
from mgnam.schema.text import Mark, fold, quoted, to_arrow
from mgnam_bench.files import cells, grid, opening, parquet, text, workbooks
from mgnam_bench.files.limits import MAX_LEVELS, require_shape
from mgnam_bench.files.schema import TableSchema
from mgnam_bench.files.table import UNNAMED, Table
from mgnam_bench.study.spec import FileFormat

Chunks = Iterator[tuple[pd.DataFrame, pd.DataFrame]]  # each as the file has it, and cleaned

_MOST_SPELLINGS = 2 * MAX_LEVELS
OUR_FORMAT = FileFormat(separator=",", decimal=".", header_row=1)
_TOTALS = ("total", "totals", "grand total", "sum", "total:")


@dataclass(frozen=True)
class Chunk:
    """Consecutive rows of a new table. Both are indexed by the file's row numbers."""

    table: Table  # every column as the file has it, but with decimal points
    X: pd.DataFrame  # the features; levels that training never saw follow the known ones

    def cells_of(self, feature: str) -> pd.Series:
        return self.table.cells[self.table.find(feature, "The model")]


def read_table(path: Path, file_format: FileFormat) -> Table:
    chunks, point_is_usual = _open(path, file_format, limited=True)
    parts = []
    untrimmed: dict[str, dict[str, str]] = defaultdict(dict)
    for raw, chunk in chunks:
        parts.append(parquet.with_plain_numbers(chunk))
        for name in chunk.select_dtypes("str"):
            if len(untrimmed[name]) < _MOST_SPELLINGS:
                untrimmed[name] |= _respellings(raw[name], chunk[name])
    frame = pd.concat(parts)
    require_shape(path, *frame.shape)  # A workbook's size is known only now.
    frame = frame[[n for n in frame if not n.startswith(UNNAMED) or frame[n].notna().any()]]
    _refuse_totals(path, frame)
    decimal = file_format.decimal or cells.decimal_mark(frame, point_is_usual=point_is_usual)
    names_are_sure = file_format.header_row is not None or path.suffix.lower() in parquet.SUFFIXES
    doubts = () if names_are_sure else tuple(_header_doubts(path, frame, decimal or "."))
    return Table(frame, path.name, decimal or ".", doubts, dict(untrimmed))


def read_chunks(path: Path, schema: TableSchema) -> Generator[Chunk, None, None]:
    """A table of any length, read as the one that `schema` came from was."""
    file_format = OUR_FORMAT if text.holds_our_predictions(path) else schema.file_format
    chunks, point_is_usual = _open(path, file_format, limited=False)
    decimal, used = file_format.decimal, {fold(c.name) for c in (*schema.features, *schema.roles)}

    def with_points(column: pd.Series) -> pd.Series:
        return cells.with_decimal_points(column, is_used=fold(column.name) in used)

    for _, stored in chunks:
        frame = parquet.with_plain_numbers(stored)
        table = Table(frame, path.name)
        names = table.find_all((feature.name for feature in schema.features), "The model")
        table.require_values(names)
        decimal = decimal or cells.decimal_mark(frame[names], point_is_usual=point_is_usual)
        X = {
            feature.name: feature.read(frame[name], decimal or ".")
            for name, feature in zip(names, schema.features, strict=True)
        }
        shown = frame.apply(with_points) if decimal == "," else frame
        shown = parquet.with_exact_decimals(shown, stored)
        yield Chunk(Table(shown, path.name), pd.DataFrame(X, copy=False))
    levels = {fold(level) for feature in schema.features for level in feature.levels or ()}
    _refuse_totals(path, frame, labels=levels)


def _open(path: Path, file_format: FileFormat, *, limited: bool) -> tuple[Chunks, bool]:
    """The file's chunks, and whether a file of its kind would write 1.234 for a fraction."""
    if not path.is_file():
        raise InputError(f"{path} is a folder." if path.is_dir() else f"{path} does not exist.")
    suffix, encoding = path.suffix.lower(), file_format.encoding
    opening.refuse_foreign(path)
    if suffix in parquet.SUFFIXES:
        return _cleaned(path, parquet.chunks(path, limited), is_csv=False), True

    blocks: Iterator[pa.Table | text.Rows]
    separator = None if suffix in (".xlsx", ".xlsm") else text.find_separator(path, file_format)
    if separator is None:
        rows = workbooks.sheet_rows(path, file_format)
        header_row, names, rows = grid.find_header(path, rows, file_format.header_row, None)
        blocks = grid.in_blocks(rows, len(names))
    else:
        rows = text.text_rows(path, encoding, separator)
        header_row, names, _ = grid.find_header(path, rows, file_format.header_row, separator)
        if limited:
            opening.require_text_size(path, encoding, len(names))
        blocks = text.text_blocks(path, encoding, separator, header_row, len(names))
    chunks = grid.data_chunks(path, blocks, names, header_row, separator)
    return _cleaned(path, chunks, is_csv=separator is not None), separator != ";"


def _cleaned(path: Path, chunks: Iterator[pd.DataFrame], *, is_csv: bool) -> Chunks:
    """A row of Parquet is a row, even with nothing in it. Elsewhere blank rows are passed over."""
    found = False
    for raw in chunks:
        chunk = grid.cleaned(raw, is_csv=is_csv)
        may_be_blank = all(column.hasnans for _, column in chunk.items())
        if may_be_blank and path.suffix.lower() not in parquet.SUFFIXES:
            chunk = chunk.dropna(how="all")
            raw = raw.loc[chunk.index]
        if len(chunk):
            found = True
            yield raw, chunk
    if not found:
        raise InputError(f"{path} has a header, but no rows of data.")


def _respellings(raw: pd.Series, clean: pd.Series) -> dict[str, str]:
    """The cells that cleaning has changed, each with what it left."""
    if to_arrow(raw).fill_null("").equals(to_arrow(clean).fill_null("")):
        return {}
    changed = raw[(raw != clean) & (raw > "")].drop_duplicates().head(_MOST_SPELLINGS)
    return dict(zip(changed, clean[changed.index].fillna(""), strict=True))


def _header_doubts(path: Path, frame: pd.DataFrame, decimal: Mark) -> Iterator[str]:
    """A first row that has a number wherever the others have one may be data."""
    numbers = list(filter(cells.is_number, frame.columns))
    others = [name for name in frame.columns.difference(numbers) if not name.startswith(UNNAMED)]
    if not numbers or any(holds_numbers(frame[name], decimal) for name in others):
        return
    doubt = f"{path.name} seems to have no header: it starts {quoted(frame.columns)}."
    if any(frame[name].eq(name).any() for name in others):
        raise InputError(f"{doubt} {grid.NO_HEADER}")
    yield f"{doubt} {grid.NO_HEADER} If those are names, set `header_row` to their row."


def _refuse_totals(path: Path, frame: pd.DataFrame, labels: Collection[str] = ()) -> None:
    """A word that other rows have too, or that is among the known `labels`, is data."""
    for name, value in frame.iloc[-1].dropna().items():
        word = fold(str(value))
        if word in _TOTALS and word not in labels and (frame[name] == value).sum() == 1:
            raise InputError(
                f"The last row of {path}, row {frame.index[-1]}, says {value!r}: it holds "
                "totals, not data. Delete it."
            )
