"""Opening a text file that holds a table, plain or compressed, for its rows."""

import bz2
import csv
import gzip
import io
import lzma
import zipfile
import zlib
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from itertools import islice
from pathlib import Path
from typing import IO, Any

from mgnam.errors import InputError
from mgnam_bench.files.limits import (
    MAX_BYTES,
    MAX_LINE,
    require_shape,
    require_within,
)
from mgnam_bench.study.spec import FileFormat

Rows = Iterator[list[str]]

SAMPLE_ROWS = 100
_SEPARATORS = "\t;|,"  # A tie goes to the one that is least likely to occur inside a value.
_DECOMPRESSORS: dict[str, Callable[..., Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
}
_SIGNATURES = {
    b"PK\3\4": "a workbook (.xlsx) or an archive (.zip)",
    b"PAR1": "Parquet (.parquet)",
    b"\x1f\x8b": "compressed data (.gz)",
}
_FOREIGN = {
    "a spreadsheet": ".xls .xlsb .ods .numbers",
    "a statistics package's": ".dta .sav .zsav .por .sas7bdat .xpt .rds .rda .rdata .mat",
    "a data": ".json .jsonl .ndjson .xml .arff .feather .arrow .orc .avro .h5 .hdf5 .npy .npz .pkl",
    "a database": ".db .sqlite .duckdb .mdb .accdb .dbf",
    "a document": ".pdf .doc .docx .htm .html",
    "an archive": ".7z .rar .tar .tgz .zst",
}
DAMAGED = (EOFError, OSError, lzma.LZMAError, zipfile.BadZipFile, zlib.error)


def refuse_foreign(path: Path) -> None:
    packed = path.suffix.lower() in (*_DECOMPRESSORS, ".zip")
    suffix = (Path(path.stem) if packed else path).suffix.lower()
    for kind, suffixes in _FOREIGN.items():
        if suffix in suffixes.split():
            raise InputError(
                f"{suffix} is {kind} format that is not read. Save {path} as CSV, xlsx or Parquet."
            )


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

    quoted_names = bool(sample) and '" "' in sample[0]  # as R's write.table sets them apart
    return max(_SEPARATORS + " " * quoted_names, key=agreement)


def holds_our_predictions(path: Path) -> bool:
    """What `predict` wrote is plain CSV in UTF-8, however the training table was saved."""
    if not path.is_file():
        return False
    with suppress(InputError, csv.Error, KeyError, TypeError, ValueError, StopIteration):
        with _open_lines(path, "utf-8") as lines:
            float(next(csv.DictReader(lines))["prediction"])
        with _open_text(path, "utf-8") as text:
            while text.read(2**22):
                pass
        return True
    return False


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
        _refuse_binary(path)
        raise InputError(
            f"{path} is not text in {encoding}. Set `encoding` to the one it was saved in, such as "
            '"cp1252" (Excel\'s CSV on Windows) or "utf-16", or save it as CSV UTF-8.'
        ) from None
    except DAMAGED as error:
        if getattr(error, "errno", None):  # The system's refusal, not the file's content.
            raise InputError(f"{path} cannot be opened: {error}.") from None
        raise InputError(f"{path} is cut short, or is not a {path.suffix} file.") from None


def _refuse_binary(path: Path) -> None:
    """No `encoding` would help with these."""
    with _open_bytes(path) as file:
        start = file.read(4_096)
    for signature, kind in _SIGNATURES.items():
        if start.startswith(signature):
            raise InputError(f"{path} holds {kind}. Give it that ending, or save it as CSV.")
    # Only UTF-16 and UTF-32 have zero bytes in text, and they open with a byte order mark.
    if b"\0\0" in start and not start.lstrip(b"\0").startswith((b"\xff\xfe", b"\xfe\xff")):
        raise InputError(f"{path} is not a text file. Save it as CSV, xlsx or Parquet.")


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
