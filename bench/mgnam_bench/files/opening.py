"""Opening a text file, plain or compressed, and saying why one cannot be read."""

import bz2
import csv
import gzip
import io
import lzma
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO, Any

from mgnam.errors import InputError
from mgnam_bench.files.limits import (
    MAX_BYTES,
    MAX_LINE,
    require_shape,
    require_within,
)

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


def require_text_size(path: Path, encoding: str, columns: int) -> None:
    """Counts line ends, which refuses a table far sooner than parsing it would."""
    size = feeds = returns = 0
    with open_text(path, encoding) as text:
        while block := text.read(2**22):
            size += len(block)
            feeds, returns = feeds + block.count("\n"), returns + block.count("\r")
            require_within(MAX_BYTES, size, path, "bytes", "Use a sample.")
            require_shape(path, max(feeds, returns) - 1, columns)


def lines_of(path: Path, text: IO[str]) -> Iterator[str]:
    for line in iter(partial(text.readline, MAX_LINE + 1), ""):
        if len(line) > MAX_LINE:
            require_within(MAX_LINE, len(line), f"A line of {path}", "characters", "Is it a table?")
        yield line


def overlong(path: Path) -> InputError:
    return InputError(
        f"{path} has an overlong value. Look for a quotation mark that is never closed."
    )


@contextmanager
def open_text(path: Path, encoding: str) -> Iterator[IO[str]]:
    codec = "utf-8-sig" if encoding.lower() in ("utf-8", "utf8") else encoding
    try:
        with io.TextIOWrapper(_open_bytes(path), encoding=codec, newline="") as text:
            yield text
    except csv.Error:
        raise overlong(path) from None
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
