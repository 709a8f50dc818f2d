"""The one error that means "fix your input", and help with wording it."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """Input that cannot be used. The message names the cause and, where it can, the remedy."""


def did_you_mean(name: str, known: Iterable[object]) -> str:
    """A sentence suggesting the known name closest to `name`, led by a space; or nothing."""
    by_folded = {str(candidate).casefold(): candidate for candidate in known}
    closest = get_close_matches(name.casefold(), by_folded, n=1)
    return f" Did you mean {by_folded[closest[0]]!r}?" if closest else ""
