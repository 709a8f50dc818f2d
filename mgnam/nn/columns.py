"""Constraints name features, and a tensor only numbers them."""

from collections import Counter
from collections.abc import Sequence

from mgnam.constraints import Constraints
from mgnam.errors import InputError, did_you_mean


def positions(features: Sequence[str], constraints: Constraints) -> dict[str, int]:
    """Each feature's column, once the names are known to cover the constraints."""
    if isinstance(features, str | int):
        raise InputError(f"`features` takes the name of each column, in order, not {features!r}.")
    columns = {name: at for at, name in enumerate(features)}
    if len(columns) < len(features):
        raise InputError(f"Two features are called {Counter(features).most_common(1)[0][0]!r}.")
    for name in (*constraints.signs, *constraints.bounds):
        if name not in columns:
            hint = did_you_mean(name, columns)
            raise InputError(f"A constraint names {name!r}, which is not in `features`.{hint}")
    return columns
