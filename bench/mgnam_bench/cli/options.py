"""Options that stand for keys of a study file."""

from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from mgnam.errors import InputError

Spec = TypeVar("Spec", bound=BaseModel)


def with_options(spec: Spec, **options: Any) -> Spec:
    """`spec`, with each option that was given in place of the key of that name."""
    given = {key: value for key, value in options.items() if value is not None}
    try:
        return spec.model_validate(spec.model_dump(exclude_unset=True) | given)
    except ValidationError as error:
        problem = error.errors()[0]
        reason = problem["msg"].removeprefix("Value error, ").removeprefix("Input ").rstrip(".")
        raise InputError(f"{flag(str(problem['loc'][0]))}: {reason}.") from None


def flag(key: str) -> str:
    return f"--{key.replace('_', '-')}"
