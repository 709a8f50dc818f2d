"""A term is a part of a score, identified by the features that it depends on."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import numpy as np

Term = tuple[str, ...]
Terms = dict[Term, "np.ndarray"]  # each term's value in every row

JOINER = " + "


def term_named(name: str, features: Collection[str]) -> Term:
    """The features behind a name that is all we are given. A feature's own name may hold " + "."""
    pieces = name.split(JOINER)
    for cut in range(len(pieces), 0, -1):
        if (first := JOINER.join(pieces[:cut])) in features:
            rest = term_named(JOINER.join(pieces[cut:]), features) if pieces[cut:] else ()
            if all(feature in features for feature in rest):
                return (first, *rest)
    return tuple(pieces)


def in_origins(
    terms: Iterable[tuple[Term, np.ndarray]], origins: Mapping[str, Sequence[str]]
) -> Terms:
    """Terms over derived columns, restated over the features that those came from."""
    merged: Terms = {}
    first_seen: dict[frozenset[str], Term] = {}
    for columns, values in terms:
        features = tuple(dict.fromkeys(f for name in columns for f in origins.get(name, [name])))
        term = first_seen.setdefault(frozenset(features), features)
        merged[term] = merged.get(term, 0.0) + values
    return merged
