"""Running a user's `file.py:name` from its text, so that it also runs where the file is absent."""

import hashlib
import importlib.util
import linecache
import sys
import traceback
from pathlib import Path, PurePath
from types import ModuleType
from typing import Any

from mgnam.errors import InputError, did_you_mean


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


def run_source(reference: str, source: str) -> Any:
    """The object that `reference` names. Each distinct source runs once in a process."""
    file, name = _split(reference)
    module_name = f"mgnam_user_{hashlib.sha256(source.encode()).hexdigest()[:16]}"
    module = sys.modules.get(module_name) or _execute(module_name, file, source)
    if not hasattr(module, name):
        raise InputError(f"{file} defines no {name!r}.{did_you_mean(name, vars(module))}")
    return getattr(module, name)


def _split(reference: str) -> tuple[str, str]:
    if reference.endswith((".py", ":")):
        raise InputError(f"Say what to use from the file, as in {reference.rstrip(':')}:NAME.")
    file, _, name = reference.rpartition(":")
    return file, name


def _execute(module_name: str, file: str, source: str) -> ModuleType:
    # Dataclasses and pickle look a class's module up by name; tracebacks look up its lines.
    module = sys.modules[module_name] = ModuleType(module_name)
    module.__file__ = file
    linecache.cache[file] = (len(source), None, source.splitlines(keepends=True), file)
    try:
        exec(compile(source, file, "exec"), vars(module))
    except (Exception, SystemExit) as error:
        del sys.modules[module_name]
        raise InputError(describe_failure(error, file)) from None
    return module


def describe_failure(error: BaseException, file: str) -> str:
    """One line on an error that a user's file raised, with the place in that file."""
    frames = traceback.extract_tb(error.__traceback__)
    lines = [frame.lineno for frame in frames if frame.filename == file]
    where = f"{file}, line {lines[-1]}," if lines else file
    message = f"{where} raised {type(error).__name__}: {error}"
    if isinstance(error, ImportError):
        message += (
            f". {PurePath(file).name} runs alone, from its text: it can import installed packages, "
            "but not the files beside it."
        )
    return message
