"""What the user asks of an adaptive fit, checked against the table and the constraints."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from mgnam.constraints import Constraints
from mgnam.errors import InputError
from mgnam.model.restrictions import Restrictions, Shape
from mgnam.model.terms import Names
from mgnam.training.adaptive.scales import CURVATURE_SHAPES
from mgnam.training.rows import Rows


@dataclass(frozen=True)
class AdaptiveSettings:
    max_order: int
    max_interactions: int
    max_iter: int
    groves: Sequence[Names]
    threads: int
    restrictions: Restrictions


def checked_restrictions(
    shapes: Mapping[str, Shape] | None,
    caps: Mapping[str, Sequence[float]] | None,
    forbid: Sequence[str | Sequence[str]] | None,
    groves: Sequence[Names],
    rows: Rows,
    constraints: Constraints,
) -> Restrictions:
    """The estimator's settings as restrictions that a model can meet."""
    entries = [[entry] if isinstance(entry, str) else entry for entry in forbid or ()]
    restrictions = Restrictions(
        shapes=dict(shapes or {}),
        caps={name: (float(low), float(high)) for name, (low, high) in (caps or {}).items()},
        forbid=tuple(tuple(dict.fromkeys(entry)) for entry in entries),
    )
    rows.require([*restrictions.shapes, *restrictions.caps])
    rows.require(name for entry in restrictions.forbid for name in entry)
    groups = {name: g.features for g in constraints.groups if g.pairs for name in g.features}
    for setting, names in (("shapes", restrictions.shapes), ("caps", restrictions.caps)):
        for name in names:
            if name in groups:
                raise InputError(
                    f"`{setting}` names {name!r}, which is in a pair, and so has no effect apart "
                    f"from its group's. Remove it from `{setting}` or from the pair."
                )
    for feature in rows.features:
        if feature.is_category and feature.name in restrictions.shapes:
            raise InputError(
                f"`shapes` names {feature.name!r}, whose values have no order. Give it numbers."
            )
    for entry in restrictions.forbid:
        if len(entry) > 1 and set(entry) <= set(groups.get(entry[0], ())):
            raise InputError(
                f"`forbid` names {list(entry)}, which pairs join in one term. "
                "Remove the entry or the pairs."
            )
    for grove in groves:
        _check_grove(grove, restrictions, groups)
    return restrictions


def _check_grove(grove: Names, restrictions: Restrictions, groups: Mapping[str, Names]) -> None:
    if restrictions.forbids({member for name in grove for member in groups.get(name, (name,))}):
        raise InputError(f"`groves` asks for {list(grove)}, which `forbid` rules out. Remove one.")
    for name in grove:
        if name in restrictions.caps or restrictions.shapes.get(name) in CURVATURE_SHAPES:
            raise InputError(
                f"`groves` names {name!r}, but a feature that is capped, convex, concave or linear "
                "takes part in no interaction. Remove it from the grove."
            )
