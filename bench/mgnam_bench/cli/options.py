"""What several commands share: options, and the way from options to a study file's keys."""

import inspect
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

import typer

from mgnam.errors import InputError, validated
from mgnam.phrases import printable

if TYPE_CHECKING:
    from pydantic import BaseModel

Settings = TypeVar("Settings", bound="BaseModel")

FAILED = 1  # the exit status of a trial, a gate, an audit or a limit


def option(text: str, metavar: str | None = None) -> Any:
    return typer.Option(help=text, metavar=metavar)


def _names(listed: str) -> list[str]:
    return list(dict.fromkeys(filter(None, map(str.strip, listed.split(",")))))


def names_option(text: str) -> Any:
    """The command gets a list. It is typed `Any`, as Typer takes a `list` for a repeated option."""
    return typer.Option(help=text, metavar="A,B", parser=_names)


StudyArgument = Annotated[str, typer.Argument(help="A study file, or a built-in study.")]
ResultsArgument = Annotated[Path, typer.Argument(metavar="DIR", help="A result folder.")]
FolderArgument = Annotated[Path, typer.Argument(metavar="MODEL_DIR", help="From `mgnam fit`.")]
FileArgument = Annotated[Path, typer.Argument(help="A CSV, TSV, xlsx or Parquet file.")]
Method = Annotated[str, option("An entry of the study, or any method.", "NAME")]
Dataset = Annotated[str | None, option("Needed where the study has several.", "NAME")]
Datasets = Annotated[Any, names_option("Replaces the study's datasets.")]
Repeats = Annotated[int | None, option("How many splits.", "N")]
Jobs = Annotated[int | None, option("Worker processes [default: one for each core]", "N")]
Offline = Annotated[bool, typer.Option("--offline", help="Download nothing.")]
Force = Annotated[
    bool, typer.Option("--force", help="Let --out replace what this command did not write.")
]
Trust = Annotated[
    bool, typer.Option("--trust", help="Run the code in a model folder that you did not fit here.")
]
Favorable = Annotated[
    int | None,
    typer.Option(
        metavar="0|1", min=0, max=1, help="The prediction that a person wants, if not on record."
    ),
]
AcceptChange = Annotated[
    list[str] | None, option("Score it although its unit or levels have changed.", "COLUMN")
]
_FILE_OPTIONS = {
    "encoding": Annotated[str | None, option("Such as cp1252.")],
    "separator": Annotated[str | None, option("The character between fields.")],
    "decimal": Annotated[str | None, option("The decimal mark: . or ,")],
    "sheet": Annotated[str | None, option("The workbook's sheet.")],
    "header_row": Annotated[int | None, option("The row of names, from 1; 0 if there is none.")],
}


def reads_a_table(command: Callable[..., None]) -> Callable[..., None]:
    """Adds the options that say how a file was saved. The command gets them as `file_format`."""

    @wraps(command)
    def with_format(**arguments: Any) -> None:
        from mgnam_bench.study.spec import FileFormat

        stated = {name: arguments.pop(name) for name in _FILE_OPTIONS}
        if stated["separator"] == r"\t":  # A tab is hard to type.
            stated["separator"] = "\t"
        file_format = with_options(FileFormat(), stated)
        with naming_options(*_FILE_OPTIONS):
            command(**arguments, file_format=file_format)

    parameters = [
        p for p in inspect.signature(command).parameters.values() if p.name != "file_format"
    ]
    parameters += [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=kind)
        for name, kind in _FILE_OPTIONS.items()
    ]
    with_format.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    with_format.__annotations__ = {p.name: p.annotation for p in parameters}
    return with_format


def with_options(settings: Settings, options: Mapping[str, Any]) -> Settings:
    """`settings`, with each option that was given in place of its key of the same name."""
    keys = type(settings).model_fields
    given = {key: options[key] for key in keys if options.get(key) not in (None, ())}
    return validated(type(settings), settings.model_dump(exclude_unset=True) | given, _flag)


@contextmanager
def naming_options(*keys: str) -> Iterator[None]:
    """Messages name a study file's keys. A command that takes these as options says so."""
    try:
        yield
    except InputError as error:
        if flags := [_flag(key) for key in keys if f"`{key}" in str(error)]:
            raise InputError(f"{error} Here, use {' or '.join(flags)}.") from None
        raise


def say(lines: Iterable[str]) -> None:
    """Print lines that may hold a user's text, which must not steer the terminal."""
    print(*map(printable, lines), sep="\n")


def _flag(key: str) -> str:
    return f"--{key.partition('.')[0].replace('_', '-')}"
