"""Writing files safely: what an output may replace, and never leaving a part of one."""

import os
import re
import shutil
import signal
import tempfile
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from mgnam.errors import InputError

Recognizer = Callable[[Path], bool]

HEAD_BYTES = 1 << 20


def starts_with(pattern: bytes) -> Recognizer:
    """Knows an earlier output by a regular expression that its first bytes match."""

    def matches(path: Path) -> bool:
        with path.open("rb") as file:
            return re.match(pattern, file.read(HEAD_BYTES), re.DOTALL) is not None

    return matches


class Output:
    """A file that a user named for a result. Make it before the work, as it may refuse at once.

    It replaces an empty file, or one that `is_earlier` knows as the same job's earlier output.
    `force` lets it replace any other, but never one of `inputs`, which are files or folders.
    A device or a pipe is written to.
    """

    def __init__(
        self,
        path: str | Path,
        is_earlier: Recognizer | None = None,
        *,
        inputs: Iterable[str | Path] = (),
        force: bool = False,
    ) -> None:
        self.path, self.is_earlier = Path(path), is_earlier
        self.inputs, self.force = [Path(name) for name in inputs], force
        self.check()

    def check(self) -> None:
        path = self.path
        if path.is_dir():
            raise InputError(f"{path} is a folder. Name a file with --out.")
        existing_parent(path)
        require_other_than(path, self.inputs)
        if self.force or not path.is_file() or not path.stat().st_size:
            return
        if self.is_earlier is None or not self.is_earlier(path):
            raise InputError(
                f"{path} holds something other than an earlier output of this kind. "
                "Name another file with --out, or replace it with --force."
            )

    def write(self, content: str | bytes) -> None:
        with self._opened() as file:
            file.write(content.encode() if isinstance(content, str) else content)

    @contextmanager
    def stream(self) -> Iterator[IO[bytes]]:
        """For a long output. It collects in a file with no name, of which a kill leaves nothing."""
        beside = None if self._is_device() else existing_parent(self.path)
        with tempfile.TemporaryFile(dir=beside) as collected:
            yield collected
            collected.seek(0)
            with self._opened() as file:
                shutil.copyfileobj(collected, file)

    def _is_device(self) -> bool:
        return self.path.exists() and not self.path.is_file()

    @contextmanager
    def _opened(self) -> Iterator[IO[bytes]]:
        self.check()  # a file may have come while the work was done
        if self._is_device():
            with self.path.open("wb") as device:
                yield device
            return
        with replacing(self.path) as aside, aside.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())


def require_other_than(out: Path, inputs: Iterable[Path]) -> None:
    """Refuse an `out` that is one of `inputs`, under any name, or that lies inside one."""
    places = [place for place in (out.resolve(), *out.resolve().parents) if place.exists()]
    for source in inputs:
        if source.exists() and any(place.samefile(source) for place in places):
            raise InputError(
                f"{out} would replace the input {source}. Name another place with --out."
            )


def existing_parent(out: Path) -> Path:
    """The nearest folder above `out` that exists. Work done there leaves no folder behind."""
    parent = next(parent for parent in out.resolve().parents if parent.exists())
    if not parent.is_dir():
        raise InputError(f"{out} cannot be written: {parent} is a file, not a folder.")
    return parent


def write_atomically(path: Path, content: str | bytes) -> None:
    """For a file whose name is ours. Text is written as UTF-8, with its line ends as they are."""
    with replacing(path) as aside:
        aside.write_bytes(content.encode() if isinstance(content, str) else content)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A path to write to, which takes the place of `path` if the block ends without an error.

    Missing folders are made. A link stays a link, and what it points to is replaced.
    """
    path = path.resolve()
    aside = existing_parent(path) / f".{os.urandom(8).hex()}.partial"
    with exiting_on_termination():
        try:
            if path.exists():
                aside.touch(0o600)  # private until it has the permissions of what it replaces
            yield aside
            copy_permissions(path, aside)
            path.parent.mkdir(parents=True, exist_ok=True)
            aside.replace(path)
        finally:
            aside.unlink(missing_ok=True)


@contextmanager
def replacing_folder(folder: Path, own: Iterable[str]) -> Iterator[Path]:
    """As `replacing`, for a folder. Of what it holds, only the names in `own` are replaced."""
    folder, own = folder.resolve(), list(own)
    beside = folder if folder.is_dir() else existing_parent(folder)
    with (
        exiting_on_termination(),
        tempfile.TemporaryDirectory(dir=beside, prefix=".mgnam-") as aside,
    ):
        new, old = Path(aside, "new"), Path(aside, "old")
        new.mkdir()
        old.mkdir()
        yield new
        if not folder.exists():
            folder.parent.mkdir(parents=True, exist_ok=True)
            new.rename(folder)
            return
        for entry in new.rglob("*"):
            copy_permissions(folder / entry.relative_to(new), entry)
        moves = [(folder / name, old / name) for name in own if (folder / name).exists()]
        moves += [(new / name, folder / name) for name in own if (new / name).exists()]
        _move_all_or_none(moves)


def _move_all_or_none(moves: list[tuple[Path, Path]]) -> None:
    try:
        for source, target in moves:
            source.rename(target)
    except BaseException:
        for source, target in reversed(moves):
            if target.exists() and not source.exists():
                target.rename(source)
        raise


def copy_permissions(old: Path, new: Path) -> None:
    """The mode, the access list and, as far as this user may give them, the group and owner."""
    if not old.exists():
        return
    status = old.stat()
    if os.name == "posix":
        with suppress(PermissionError):
            os.chown(new, -1, status.st_gid)
            os.chown(new, status.st_uid, -1)
    with suppress(PermissionError):  # a file system that has none
        shutil.copystat(old, new)
        os.utime(new)


@contextmanager
def exiting_on_termination() -> Iterator[None]:
    """Make SIGTERM unwind the block, so that its temporary files are removed.

    A handler that the program has set is left to do its own job.
    """

    def unwind(number: int, _: object) -> None:
        raise SystemExit(128 + number)

    is_main = threading.current_thread() is threading.main_thread()
    if not is_main or signal.getsignal(signal.SIGTERM) != signal.SIG_DFL:
        yield
        return
    signal.signal(signal.SIGTERM, unwind)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
