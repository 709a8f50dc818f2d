"""Groups that are crossed from several columns, such as men under 25."""

from collections.abc import Mapping, Sequence

import pandas as pd

JOINER = " & "


def crossed_groups(groups: pd.DataFrame, intersections: Sequence[Sequence[str]]) -> pd.DataFrame:
    """`groups` with a column for each intersection, missing wherever one of its parts is.

    An intersection is left out if `groups` lacks one of its columns.
    """
    crossed = {}
    for columns in intersections:
        if all(name in groups for name in columns):
            first, *others = (groups[name].astype("str") for name in columns)
            crossed[JOINER.join(columns)] = first.str.cat(others, sep=JOINER)
    return pd.concat([groups, pd.DataFrame(crossed)], axis=1) if crossed else groups


def crossed_references(
    references: Mapping[str, str], intersections: Sequence[Sequence[str]]
) -> dict[str, str]:
    """An intersection's reference is the rows that are in the reference of each of its columns."""
    return dict(references) | {
        JOINER.join(columns): JOINER.join(references[name] for name in columns)
        for columns in intersections
    }
