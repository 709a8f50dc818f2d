"""Running a user's `file.py:name` from its text, so that it also runs where the file is absent."""

import hashlib
import importlib.util
import linecache
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from typing import Any

from mgnam.errors import InputError, did_you_mean

ALONE = (
    ". A method's file runs alone, from its text: it can import installed packages, "
    "but not the files beside it."
)


def is_file_reference(reference: str) -> bool:
    return reference.endswith(".py") or reference.rpartition(":")[0].endswith(".py")


def read_source(reference: str, folder: Path) -> str:
    file, _ = _split(reference)
    path = folder / Path(file).expanduser()
    if not path.is_file():
        raise InputError(f"{reference} names a file that does not exist: {path}.")
    try:
        return importlib.util.decode_source(path.read_bytes())
    except (SyntaxError, UnicodeDecodeError) as error:
        raise InputError(f"{path} is not Python source in UTF-8: {error}.") from None


def run_source(reference: str, source: str, *, alone: bool = True) -> Any:
    """The object that `reference` names. Each distinct source runs once in a process.

    `alone` says that the file's folder is not on the import path.
    """
    file, name = _split(reference)
    module_name = f"mgnam_user_{hashlib.sha256(source.encode()).hexdigest()[:16]}"
    module = sys.modules.get(module_name) or _execute(module_name, file, source, alone)
    if not hasattr(module, name):
        raise InputError(f"{file} defines no {name!r}.{did_you_mean(name, vars(module))}")
    return getattr(module, name)


@contextmanager
def users_errors(reference: str) -> Iterator[None]:
    """Turn what a user's file raises into one message. Other methods' errors pass through."""
    try:
        yield
    except (InputError, OSError):
        raise
    except (Exception, SystemExit) as error:
        if not is_file_reference(reference):
            raise
        raise InputError(_describe(error, _split(reference)[0])) from None


def _split(reference: str) -> tuple[str, str]:
    if reference.endswith((".py", ":")):
        raise InputError(f"Say what to use from the file, as in {reference.rstrip(':')}:NAME.")
    file, _, name = reference.rpartition(":")
    return file, name


def _execute(module_name: str, file: str, source: str, alone: bool) -> ModuleType:
    # Dataclasses and pickle look a class's module up by name; tracebacks look up its lines.
    module = sys.modules[module_name] = ModuleType(module_name)
    module.__file__ = file
    linecache.cache[file] = (len(source), None, source.splitlines(keepends=True), file)
    try:
        exec(compile(source, file, "exec"), vars(module))
    except (Exception, SystemExit) as error:
        del sys.modules[module_name]
        hint = ALONE if alone and isinstance(error, ImportError) else ""
        raise InputError(_describe(error, file) + hint) from None
    return module


def _describe(error: BaseException, file: str) -> str:
    frames = traceback.extract_tb(error.__traceback__)
    lines = [frame.lineno for frame in frames if frame.filename == file]
    where = f"{file}, line {lines[-1]}," if lines else file
    return f"{where} raised {type(error).__name__}: {error}"
