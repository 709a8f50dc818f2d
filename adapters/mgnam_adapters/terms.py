"""Finding the features of a term, from its name or from the columns that were derived from them."""

from collections.abc import Collection, Iterable, Mapping, Sequence

import numpy as np

from mgnam.explain.terms import Terms
from mgnam.model.terms import Names

JOINER = " + "


def term_named(name: str, features: Collection[str]) -> Names:
    """The features behind a name that is all we are given. A feature's own name may hold " + "."""
    pieces = name.split(JOINER)
    for cut in range(len(pieces), 0, -1):
        if (first := JOINER.join(pieces[:cut])) in features:
            rest = term_named(JOINER.join(pieces[cut:]), features) if pieces[cut:] else ()
            if all(feature in features for feature in rest):
                return (first, *rest)
    return tuple(pieces)


def in_origins(
    terms: Iterable[tuple[Names, np.ndarray]], origins: Mapping[str, Sequence[str]]
) -> Terms:
    """Terms over derived columns, restated over the features that those came from."""
    merged: Terms = {}
    first_seen: dict[frozenset[str], Names] = {}
    for columns, values in terms:
        features = tuple(dict.fromkeys(f for name in columns for f in origins.get(name, [name])))
        term = first_seen.setdefault(frozenset(features), features)
        merged[term] = merged.get(term, 0.0) + values
    return merged
