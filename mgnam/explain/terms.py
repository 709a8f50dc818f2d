"""A term is a part of a score, identified by the features that it depends on."""

from collections.abc import Sequence

import numpy as np

from mgnam.constraints import Constraints
from mgnam.model.terms import Names

Terms = dict[Names, np.ndarray]  # each term's value in every row


def term_names(terms: Sequence[Names]) -> list[str]:
    """A distinct name for each set of features, although a feature may be called "a + b"."""
    taken, names = {term[0] for term in terms if len(term) == 1}, []
    for term in terms:
        name = " + ".join(term)
        while len(term) > 1 and name in taken:
            name = f"({name})"
        taken.add(name)
        names.append(name)
    return names


def linked_sets(features: Sequence[str], constraints: Constraints) -> list[Names]:
    """The features, with those that pairs link taken together."""
    group_of = {name: group.features for group in constraints.groups for name in group.features}
    return list(dict.fromkeys(group_of.get(name, (name,)) for name in features))


def importance(terms: Terms) -> dict[Names, float]:
    """How far each term lies from its mean, on average over the rows. The largest comes first."""
    sizes = {term: float(np.abs(values - values.mean()).mean()) for term, values in terms.items()}
    return dict(sorted(sizes.items(), key=lambda item: -item[1]))
