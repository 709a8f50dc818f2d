"""Options that stand for keys of a study file."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from mgnam.errors import InputError

Spec = TypeVar("Spec", bound=BaseModel)


def with_options(spec: Spec, **options: Any) -> Spec:
    """`spec`, with each option that was given in place of the key of that name."""
    given = {key: value for key, value in options.items() if value is not None}
    if given.get("separator") == r"\t":  # A tab is hard to type.
        given["separator"] = "\t"
    try:
        return spec.model_validate(spec.model_dump(exclude_unset=True) | given)
    except ValidationError as error:
        problem = error.errors()[0]
        reason = problem["msg"].removeprefix("Value error, ").removeprefix("Input ").rstrip(".")
        raise InputError(f"{_flag(str(problem['loc'][0]))}: {reason}.") from None


@contextmanager
def naming_options(*keys: str) -> Iterator[None]:
    """Messages name a study file's keys. A command that takes these as options says so."""
    try:
        yield
    except InputError as error:
        if flags := [_flag(key) for key in keys if f"`{key}" in str(error)]:
            raise InputError(f"{error} Here, use {' or '.join(flags)}.") from None
        raise


def _flag(key: str) -> str:
    return f"--{key.replace('_', '-')}"
