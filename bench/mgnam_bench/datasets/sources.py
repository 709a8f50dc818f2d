"""Finding a published table: in the data folder, then the user's cache, then at its copies.

Every copy reduces to the same columns and values, which a fingerprint checks.
"""

import contextlib
import gzip
import hashlib
import lzma
import os
import warnings
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from mgnam.files import write_atomically
from mgnam_bench.datasets import downloads
from mgnam_bench.datasets.dataset import DatasetUnavailable
from mgnam_bench.study.spec import Copy, PublishedFile, Source

_UNUSABLE = (
    OSError,
    ValueError,
    KeyError,
    EOFError,
    NotImplementedError,
    zipfile.BadZipFile,
    zlib.error,
    lzma.LZMAError,
    pa.ArrowException,
)


def find(source: Source, file: PublishedFile, *, offline: bool) -> pd.DataFrame:
    """The kept columns of one of the source's files, under their published names."""
    page = source.page or next((copy.url for copy in reversed(file.copies) if copy.url), None)
    origin = f" from {page}" if page else ""
    folder = os.environ.get("MGNAM_DATA")
    if folder and (path := Path(folder).expanduser() / file.name).is_file():
        try:
            return _read(path, source, file)
        except _UNUSABLE as error:
            raise DatasetUnavailable(
                f"{path} {_fault(error)}. Replace it with {file.name}{origin}, "
                "or remove it so that it is downloaded."
            ) from None
    if cached := _cache_file(file):
        with contextlib.suppress(*_UNUSABLE):
            return _verified(pd.read_parquet(cached), source, file)

    failures = ["downloads are off"] if offline else []
    for copy in () if offline else file.copies:
        try:
            return _download(source, file, copy)
        except _UNUSABLE as error:
            failures.append(f"{downloads.place(copy)} {_fault(error)}")
    where = f"{folder} (MGNAM_DATA)" if folder else "a folder, and set MGNAM_DATA to that folder"
    raise DatasetUnavailable(
        f"{file.name} is not on this machine ({'; '.join(failures) or 'it has no `copies`'}). "
        f"Fetch it{origin} and put it in {where}."
    )


def fingerprint(table: pd.DataFrame) -> str:
    """A digest of the values alone, which no file format or library version changes."""
    digest = hashlib.sha256()
    for _, column in table.items():
        if column.dtype.kind == "f":  # Zero and NaN each have several bit patterns.
            digest.update((column.fillna(np.inf) + 0.0).to_numpy("<f8").tobytes())
        else:
            digest.update("\0".join(column.tolist()).encode())
    return digest.hexdigest()


def _fault(error: Exception) -> str:
    if type(error) is OSError:
        return str(error)
    return "lacks one of the `columns`" if isinstance(error, KeyError) else "is damaged"


def _download(source: Source, file: PublishedFile, copy: Copy) -> pd.DataFrame:
    """Only the reduced table is kept, and only once its fingerprint has matched."""
    with TemporaryDirectory() as scratch:
        table = _read(downloads.fetch(copy, file.name, Path(scratch)), source, file, copy)
    if cached := _cache_file(file):
        with contextlib.suppress(OSError):  # A cache that cannot be written only costs time.
            cached.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(cached, table.to_parquet())
    return table


def _cache_file(file: PublishedFile) -> Path | None:
    import pooch

    if file.fingerprint is None:
        return None
    return Path(pooch.os_cache("mgnam"), f"{Path(file.name).stem}-{file.fingerprint[:12]}.parquet")


def _read(
    path: Path, source: Source, file: PublishedFile, copy: Copy | None = None
) -> pd.DataFrame:
    member = (copy and copy.member) or file.member
    parts = [_parse(*found, source, copy) for found in _contents(path, member)]
    return _verified(pd.concat(parts, ignore_index=True), source, file)


def _contents(path: Path, member: str | None) -> Iterator[tuple[str, bytes]]:
    if path.suffix not in (".zip", ".whl"):
        yield path.name, path.read_bytes()
        return
    with zipfile.ZipFile(path) as archive:
        names = [n for n in archive.namelist() if "__MACOSX" not in n]
        if not (names := [n for n in names if PurePosixPath(n).match(member or "*.csv")]):
            raise OSError(f"holds no {member or 'CSV file'}")
        yield from ((name, archive.read(name)) for name in sorted(names))


def _parse(name: str, content: bytes, source: Source, copy: Copy | None) -> pd.DataFrame:
    if name.endswith((".pq", ".parquet")):
        return pd.read_parquet(pa.BufferReader(content))
    if name.endswith((".rda", ".RData")):
        import rdata

        with warnings.catch_warnings(action="ignore"):  # about a file that then fails to parse
            (table,) = rdata.conversion.convert(rdata.parser.parse_data(content)).values()
        return table
    prefix = "" if source.header else "f"  # Arrow numbers the columns f0, f1 and so on.
    table = pyarrow.csv.read_csv(
        pa.BufferReader(gzip.decompress(content) if name.endswith(".gz") else content),
        pyarrow.csv.ReadOptions(
            skip_rows=copy.skip_rows if copy else 0, autogenerate_column_names=not source.header
        ),
        pyarrow.csv.ParseOptions(delimiter=copy.separator if copy else ","),
        pyarrow.csv.ConvertOptions(
            include_columns=[prefix + column for column in source.columns or ()],
            column_types={prefix + column: pa.string() for column in source.texts},
        ),
    )
    return table.to_pandas().rename(columns=lambda column: column.removeprefix(prefix))


def _verified(raw: pd.DataFrame, source: Source, file: PublishedFile) -> pd.DataFrame:
    names = source.columns or raw.columns
    table = pd.DataFrame({name: _canonical(raw[name], name in source.texts) for name in names})
    if file.fingerprint not in (None, fingerprint(table)):
        raise OSError("gives another table than the published one")
    return table


def _canonical(column: pd.Series, is_text: bool) -> pd.Series:
    if not is_text:
        with contextlib.suppress(ValueError, TypeError):
            # Parsers disagree in the last bit, so round well below the data's own precision.
            return column.astype("float64").round(9)
    return column.astype("str").fillna("")
