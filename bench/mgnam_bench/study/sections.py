"""Reading a TOML file into checked settings, with messages that name the key at fault."""

import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from mgnam.errors import InputError, did_you_mean

MAX_DEPTH = 20  # of lists and tables within each other


class Section(BaseModel):
    """A table of the study file, in which an unknown key is an error."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _suggest_for_unknown_keys(cls, table: Any) -> Any:
        for key in table if isinstance(table, dict) else ():
            if key not in cls.model_fields:
                known = f" The keys here are {', '.join(cls.model_fields)}."
                raise ValueError(
                    f"Unknown key {key!r}.{did_you_mean(key, cls.model_fields) or known}"
                )
        return table

    @classmethod
    def checked(cls, table: dict[str, Any], source: object) -> Self:
        """`table` as settings. An error names `source` and the first key at fault."""
        try:
            return cls.model_validate(table)
        except ValidationError as error:
            raise InputError(f"{source}: {_first_problem(error, table)}") from None


def read_toml(path: Path, kind: str) -> dict[str, Any]:
    too_deep = InputError(f"{path} nests lists or tables deeper than the limit of {MAX_DEPTH}.")
    try:
        table = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except ValueError as error:
        raise InputError(f"{path} is not {kind} (TOML, in UTF-8): {error}.") from None
    except RecursionError:
        raise too_deep from None
    if _deeper_than(MAX_DEPTH, table):
        raise too_deep
    return table


def _deeper_than(depth: int, value: object) -> bool:
    if not isinstance(value, dict | list):
        return False
    entries = value.values() if isinstance(value, dict) else value
    return depth == 0 or any(_deeper_than(depth - 1, entry) for entry in entries)


def _first_problem(error: ValidationError, table: dict[str, Any]) -> str:
    """One message. A value that may take several types fails once for each, so join those."""
    problems = [(_key_path(problem["loc"], table), problem) for problem in error.errors()]
    where, first = problems[0]
    if first["type"] == "missing":
        return f"`{'.'.join(map(str, first['loc']))}` is missing."
    if first["type"] == "value_error":
        return f"{f'in `{where}`: ' if where else ''}{first['ctx']['error']}"
    wanted = dict.fromkeys(
        problem["msg"].removeprefix("Input ") for key, problem in problems if key == where
    )
    return f"`{where}` is {first['input']!r}: {', or '.join(wanted)}."


def _key_path(location: Sequence[str | int], table: Any) -> str:
    """The keys of `location` that stand in the file; pydantic adds the names of types to them."""
    path = ""
    for step in location:
        if isinstance(table, dict) and step in table:
            path, table = f"{path}.{step}", table[step]
        elif isinstance(table, list) and isinstance(step, int) and step < len(table):
            path, table = f"{path}[{step}]", table[step]
    return path.removeprefix(".")
