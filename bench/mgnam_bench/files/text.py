"""Splitting a text file into rows and cells."""

import csv
import io
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path

import pyarrow as pa
import pyarrow.csv

from mgnam_bench.files.opening import lines_of, open_text, overlong
from mgnam_bench.study.spec import FileFormat

Rows = Iterator[list[str]]

SAMPLE_ROWS = 100
BLOCK_CHARACTERS = 4_000_000
_SEPARATORS = "\t;|,"  # A tie goes to the one that is least likely to occur inside a value.


def find_separator(path: Path, file_format: FileFormat) -> str:
    """The separator that cuts the most rows into the same number of fields."""
    if file_format.separator:
        return file_format.separator
    with open_text(path, file_format.encoding) as text:
        sample = list(islice(lines_of(path, text), SAMPLE_ROWS + (file_format.header_row or 0)))

    def agreement(separator: str) -> int:
        widths: Counter[int] = Counter()
        try:
            widths.update(map(len, csv.reader(sample, delimiter=separator, skipinitialspace=True)))
        except csv.Error:
            return 0
        return max((count for width, count in widths.items() if width > 1), default=0)

    quoted_names = bool(sample) and '" "' in sample[0]  # as R's write.table sets them apart
    return max(f"{_SEPARATORS} " if quoted_names else _SEPARATORS, key=agreement)


def holds_our_predictions(path: Path) -> bool:
    """What `predict` wrote is plain CSV in UTF-8, however the training table was saved."""
    if not path.is_file():
        return False
    with suppress(KeyError, TypeError, ValueError, StopIteration):
        with open_text(path, "utf-8") as text:
            float(next(csv.DictReader(lines_of(path, text)))["prediction"])
            while text.read(BLOCK_CHARACTERS):  # to meet any byte that is not UTF-8
                pass
        return True
    return False


def text_rows(path: Path, encoding: str, separator: str) -> Rows:
    with open_text(path, encoding) as text:
        yield from csv.reader(lines_of(path, text), delimiter=separator, skipinitialspace=True)


def text_blocks(
    path: Path, encoding: str, separator: str, header_row: int, width: int
) -> Iterator[pa.Table | Rows]:
    """The rows below the header. Arrow splits them, but for a block that it has no rule for."""
    with open_text(path, encoding) as text:
        lines = lines_of(path, text)
        for _ in islice(csv.reader(lines, delimiter=separator, skipinitialspace=True), header_row):
            pass
        # Each column costs some time in each block, so a wide table needs larger ones.
        size = BLOCK_CHARACTERS * (1 + width // 200)
        while block := text.read(size) + next(lines, ""):
            table = _split(block, separator, width)
            yield _ragged_rows(path, block, lines, separator) if table is None else table


def _split(block: str, separator: str, width: int) -> pa.Table | None:
    """None if its rows differ in length, spaces lead up to a quotation mark, or one stays open."""
    if separator == " " or not separator.isascii() or ('"' in block and ' "' in block):
        return None
    # An empty last row comes back as one only if every quotation before it was closed.
    ending = ("" if block[-1] in "\r\n" else "\n") + '""' + separator * (width - 1) + "\n"
    content, names = (block + ending).encode(), list(map(str, range(width)))
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(content),
            pyarrow.csv.ReadOptions(column_names=names, block_size=len(content), use_threads=False),
            pyarrow.csv.ParseOptions(
                delimiter=separator, newlines_in_values=True, ignore_empty_lines=False
            ),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.large_string()), check_utf8=False
            ),
        )
    except pa.ArrowInvalid:
        return None
    return None if table[-1][-1].as_py() else table[:-1]


def _ragged_rows(path: Path, block: str, later_lines: Iterator[str], separator: str) -> Rows:
    """The last of them may go on beyond the block, in a value with a line break."""
    own = io.StringIO(block, newline="")
    spaces_matter = separator == " " or '"' in block  # If not, they stay, as part of a spelling.
    lines = chain(lines_of(path, own), later_lines)
    try:
        for row in csv.reader(lines, delimiter=separator, skipinitialspace=spaces_matter):
            yield row
            if own.tell() == len(block):
                return
    except csv.Error:
        raise overlong(path) from None
