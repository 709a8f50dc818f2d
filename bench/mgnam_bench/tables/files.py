"""Opening the kinds of file that hold a table. Each yields its rows, as lists of text."""

import bz2
import csv
import gzip
import io
import lzma
import re
import warnings
import zipfile
import zlib
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import partial
from itertools import islice
from pathlib import Path
from typing import IO, Any

from mgnam.errors import InputError, did_you_mean
from mgnam_bench.tables.cells import EITHER_MARK, fold, quoted
from mgnam_bench.tables.limits import (
    MAX_BYTES,
    MAX_LINE,
    MAX_WORKBOOK_BYTES,
    require_shape,
    require_within,
)
from mgnam_bench.tables.spec import FileFormat, Mark

Rows = Iterator[list[str]]

SAMPLE_ROWS = 100
_SEPARATORS = "\t;|,"  # A tie goes to the one that is least likely to occur inside a value.
_DECOMPRESSORS: dict[str, Callable[..., Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
}
_DAMAGED = (EOFError, OSError, lzma.LZMAError, zipfile.BadZipFile, zlib.error)


def find_separator(path: Path, file_format: FileFormat) -> str:
    """The separator that cuts the most rows into the same number of fields."""
    if file_format.separator:
        return file_format.separator
    with _open_lines(path, file_format.encoding) as lines:
        sample = list(islice(lines, SAMPLE_ROWS + (file_format.header_row or 0)))

    def agreement(separator: str) -> int:
        widths: Counter[int] = Counter()
        try:
            widths.update(map(len, csv.reader(sample, delimiter=separator, skipinitialspace=True)))
        except csv.Error:
            return 0
        return max((count for width, count in widths.items() if width > 1), default=0)

    return max(_SEPARATORS, key=agreement)


def text_rows(path: Path, encoding: str, separator: str) -> Rows:
    with _open_lines(path, encoding) as lines:
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
        try:
            yield from reader
        except csv.Error:
            raise InputError(
                f"{path} has an overlong value before line {reader.line_num}. "
                "Look for a quotation mark that is never closed."
            ) from None


def require_text_size(path: Path, encoding: str, columns: int) -> None:
    """Counts line ends, which refuses a table far sooner than parsing it would."""
    size = feeds = returns = 0
    with _open_text(path, encoding) as text:
        while block := text.read(2**22):
            size += len(block)
            feeds, returns = feeds + block.count("\n"), returns + block.count("\r")
            require_within(MAX_BYTES, size, path, "bytes", "Use a sample.")
            require_shape(path, max(feeds, returns) - 1, columns)


def sheet_rows(path: Path, file_format: FileFormat) -> Rows:
    import openpyxl

    try:
        with zipfile.ZipFile(path) as archive:
            size = sum(member.file_size for member in archive.infolist())
        require_within(MAX_WORKBOOK_BYTES, size, path, "bytes unpacked", "Save it as CSV.")
        with warnings.catch_warnings(action="ignore"):  # about styles, which do not matter here
            book = openpyxl.load_workbook(path, read_only=True, data_only=True)
        with closing(book):
            sheet = _choose_sheet(path, book.worksheets, file_format.sheet)
            sheet.reset_dimensions()  # Some programs state a wrong size, which would cut rows off.
            for row in sheet.iter_rows(values_only=True):
                yield [_cell_text(value, file_format.decimal or ".") for value in row]
    except (InputError, PermissionError):
        raise
    except (*_DAMAGED, KeyError, SyntaxError, TypeError, ValueError):
        raise InputError(
            f"{path} is damaged, has a password, or is not an xlsx workbook. Save it again."
        ) from None


def _choose_sheet(path: Path, sheets: list[Any], wanted: str | None) -> Any:
    names = [sheet.title for sheet in sheets]
    if wanted is not None:
        if matches := [sheet for sheet in sheets if fold(sheet.title) == fold(wanted)]:
            return matches[0]
        hint = did_you_mean(wanted, names) or f" It has {quoted(names)}."
        raise InputError(f"{path} has no `sheet` called {wanted!r}.{hint}")
    sizes = {sheet: _size(sheet) for sheet in sheets if sheet.sheet_state == "visible"}
    # A sheet of notes, in one row or one column, is no rival to a table.
    filled = [s for s in sizes if sizes[s] > 1] or [s for s in sizes if sizes[s]]
    if len(filled) > 1:
        raise InputError(
            f"{path} has the sheets {quoted(sheet.title for sheet in filled)}. "
            "Set `sheet` to the one that holds the table."
        )
    return (filled or sheets)[0]


def _size(sheet: Any) -> int:
    """The lesser of the sheet's filled rows and its filled columns, near the top."""
    sheet.reset_dimensions()
    rows = islice(sheet.iter_rows(values_only=True), SAMPLE_ROWS)
    widths = [width for row in rows if (width := sum(value is not None for value in row))]
    return min(len(widths), max(widths, default=0))


def _cell_text(value: object, decimal: Mark) -> str:
    if not isinstance(value, float):
        return "" if value is None else str(value)
    text = repr(value)
    # A further zero keeps a stored 1.234 from ever being taken for thousands.
    return (f"{text}0" if re.fullmatch(EITHER_MARK, text) else text).replace(".", decimal)


@contextmanager
def _open_lines(path: Path, encoding: str) -> Iterator[Iterator[str]]:
    def lines(text: IO[str]) -> Iterator[str]:
        for line in iter(partial(text.readline, MAX_LINE + 1), ""):
            if len(line) > MAX_LINE:
                require_within(
                    MAX_LINE, len(line), f"A line of {path}", "characters", "Is it a table?"
                )
            yield line

    with _open_text(path, encoding) as text:
        yield lines(text)


@contextmanager
def _open_text(path: Path, encoding: str) -> Iterator[IO[str]]:
    codec = "utf-8-sig" if encoding.lower() in ("utf-8", "utf8") else encoding
    try:
        with io.TextIOWrapper(_open_bytes(path), encoding=codec, newline="") as text:
            yield text
    except UnicodeError:
        raise InputError(
            f"{path} is not text in {encoding}. Set `encoding` to the one it was saved in, such as "
            '"cp1252" (Excel\'s CSV on Windows) or "utf-16", or save it as CSV UTF-8.'
        ) from None
    except _DAMAGED as error:
        if getattr(error, "errno", None):  # The system's refusal, not the file's content.
            raise InputError(f"{path} cannot be opened: {error}.") from None
        raise InputError(f"{path} is cut short, or is not a {path.suffix} file.") from None


def _open_bytes(path: Path) -> IO[bytes]:
    suffix = path.suffix.lower()
    if suffix != ".zip":
        return _DECOMPRESSORS.get(suffix, open)(path, "rb")
    with zipfile.ZipFile(path) as archive:
        names = [n for n in archive.namelist() if not n.endswith("/") and "__MACOSX" not in n]
        if len(names) != 1:
            raise InputError(f"{path} holds {len(names)} files. Unpack the one with the table.")
        try:
            return archive.open(names[0])
        except RuntimeError:
            raise InputError(f"{path} has a password or an unusual format. Unpack it.") from None
