"""The one error that means "fix your input", and help with wording it."""

from collections.abc import Callable, Iterable, Mapping
from difflib import get_close_matches
from typing import TYPE_CHECKING, Any, TypeVar

if TYPE_CHECKING:
    from pydantic import BaseModel

Settings = TypeVar("Settings", bound="BaseModel")


class InputError(ValueError):
    """Input that cannot be used. The message names the cause and, where it can, the remedy."""


def did_you_mean(name: str, known: Iterable[object]) -> str:
    """A sentence suggesting the known name closest to `name`, led by a space; or nothing."""
    by_folded = {str(candidate).casefold(): candidate for candidate in known}
    closest = get_close_matches(name.casefold(), by_folded, n=1)
    return f" Did you mean {by_folded[closest[0]]!r}?" if closest else ""


def validated(
    kind: type[Settings], given: Mapping[str, Any], spell: Callable[[str], str]
) -> Settings:
    """`given` as settings. An error names the first key at fault, as `spell` writes it."""
    from pydantic import ValidationError

    try:
        return kind.model_validate(given)
    except ValidationError as error:
        problem = error.errors()[0]
        reason = problem["msg"].removeprefix("Value error, ").removeprefix("Input ").rstrip(".")
        raise InputError(f"{spell('.'.join(map(str, problem['loc'])))}: {reason}.") from None
