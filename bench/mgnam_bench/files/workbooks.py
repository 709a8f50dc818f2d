"""The rows of an xlsx workbook's sheet, as text."""

import re
import warnings
import zipfile
from collections import defaultdict
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import iterparse

from mgnam.errors import InputError, did_you_mean
from mgnam.schema.text import Mark, fold, quoted
from mgnam_bench.files.cells import EITHER_MARK
from mgnam_bench.files.limits import MAX_WORKBOOK_BYTES, require_shape, require_within
from mgnam_bench.files.opening import DAMAGED
from mgnam_bench.files.table import MERGED, UNCALCULATED
from mgnam_bench.files.text import SAMPLE_ROWS, Rows
from mgnam_bench.study.spec import FileFormat

Span = tuple[int, int, int, int]  # left, top, right and bottom, from 1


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
            rows = (
                [_cell_text(value, file_format.decimal or ".") for value in row]
                for row in sheet.iter_rows(values_only=True)
            )
            yield from _completed(rows, *_gaps(path, sheet))
    except (InputError, PermissionError):
        raise
    except (*DAMAGED, KeyError, SyntaxError, TypeError, ValueError):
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


def _gaps(path: Path, sheet: Any) -> tuple[list[Span], dict[int, list[int]]]:
    """The merged ranges, and by row the columns of formulas that were never calculated.

    When openpyxl streams a sheet, it gives both as empty cells.
    """
    from openpyxl.utils import coordinate_to_tuple, range_boundaries

    merged, formulas = [], {}
    with zipfile.ZipFile(path) as archive, archive.open(sheet._worksheet_path) as content:
        for _, element in iterparse(content):
            if element.tag.endswith("}mergeCell"):
                merged.append(range_boundaries(element.attrib["ref"]))
            elif element.tag.endswith("}row"):
                for cell in element.iterfind("{*}c/{*}f/..[@r]"):
                    # A formula may well come to an empty text, which has the type "str".
                    formulas[cell.get("r")] = cell.findtext("{*}v") or cell.get("t") == "str"
                element.clear()
        # XlsxWriter stores 0 for every formula, and asks for a calculation on opening.
        pending = set(formulas.values()) == {"0"} and any(
            b'fullCalcOnLoad="1"' in archive.read(name)
            for name in archive.namelist()
            if name.endswith("workbook.xml")
        )
    uncalculated = defaultdict(list)
    for row, column in (coordinate_to_tuple(at) for at in formulas if pending or not formulas[at]):
        uncalculated[row].append(column)
    return merged, uncalculated


def _completed(rows: Rows, merged: list[Span], uncalculated: dict[int, list[int]]) -> Rows:
    """A value merged downwards holds for each of its rows. Other gaps are marked."""
    starting = defaultdict(list)
    for span in merged:
        starting[span[1]].append(span)
    current: list[tuple[Span, str]] = []
    for number, row in enumerate(rows, 1):
        for column in uncalculated.get(number, ()):
            _put(row, column, UNCALCULATED)
        current = [(span, value) for span, value in current if span[3] >= number]
        current += [(s, "".join(row[s[0] - 1 : s[0]])) for s in starting.get(number, ())]
        # A blank row stays blank, and a title merged across the table stays one cell.
        filled = sum(map(bool, row))
        for (left, top, right, _), value in current:
            filled_beside = filled - 1 if top == number else filled
            if value and filled_beside > 0:
                require_shape("A merged range", 0, right)
                _put(row, left, value)
                for column in range(left + 1, right + 1):
                    _put(row, column, MERGED)
        yield row


def _put(row: list[str], column: int, text: str) -> None:
    row += [""] * (column - len(row))
    row[column - 1] = text


def _cell_text(value: object, decimal: Mark) -> str:
    if not isinstance(value, float):
        return "" if value is None else str(value)
    text = repr(value)
    # A further zero keeps a stored 1.234 from ever being taken for thousands.
    return (f"{text}0" if re.fullmatch(EITHER_MARK, text) else text).replace(".", decimal)
