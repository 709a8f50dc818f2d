"""A trial's fitted model as one file, from which a later prover can work without a new fit."""

import io
import tempfile
import traceback
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from mgnam_adapters.contract import Adapter, Model, Unsupported

MODEL_FILE = "model.zip"
PICKLE = b"\x80"  # how one starts


def has_form(model: Model) -> bool:
    """Whether it offers a prover anything to read."""
    kind = type(model)
    return kind.plain is not Model.plain or kind.inner_model is not Model.inner_model


def packed(model: Model) -> dict[str, bytes]:
    """No file if it cannot be saved, or only as a pickle: a result folder holds no code."""
    with tempfile.TemporaryDirectory(prefix="mgnam-") as folder:
        try:
            model.save(Path(folder))
        except Unsupported:
            return {}
        except Exception:  # the scores stand without it
            traceback.print_exc()
            return {}
        files = filter(Path.is_file, sorted(Path(folder).rglob("*")))
        contents = {file.relative_to(folder).as_posix(): file.read_bytes() for file in files}
    return {} if _holds_a_pickle(contents) else {MODEL_FILE: _zipped(contents)}


@contextmanager
def unpacked(adapter: Adapter, archive: bytes) -> Iterator[Model]:
    with zipfile.ZipFile(io.BytesIO(archive)) as stored:
        if _holds_a_pickle({name: stored.read(name) for name in stored.namelist()}):
            raise Unsupported("The stored model is a pickle.")
        with tempfile.TemporaryDirectory(prefix="mgnam-") as folder:
            stored.extractall(folder)
            yield adapter.load(Path(folder))


def _holds_a_pickle(contents: dict[str, bytes]) -> bool:
    return any(
        name.endswith((".pkl", ".pickle")) or own.startswith(PICKLE)
        for name, own in contents.items()
    )


def _zipped(contents: dict[str, bytes]) -> bytes:
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as stored:
        for name, content in contents.items():  # undated, so that equal models give equal bytes
            stored.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED, compresslevel=1)
    return archive.getvalue()
