"""Which cells of a table of scores, over a group of counts, break the constraints."""

from collections.abc import Iterator, Mapping, Sequence

from mgnam.constraints import Constraints, Kind

Levels = tuple[float, ...]


def violations(
    scores: Mapping[Levels, float],
    features: Sequence[str],
    constraints: Constraints,
    tolerance: float,
) -> list[tuple[Kind, Levels]]:
    """Each failed check, with the cell that scores too low. The checks are the grid probe's."""
    return [
        (kind, higher)
        for start in scores
        for kind, lower, higher in _checks(start, scores, list(features), constraints)
        if lower in scores and higher in scores and scores[lower] - scores[higher] > tolerance
    ]


def _checks(
    start: Levels, cells: Mapping[Levels, float], features: list[str], constraints: Constraints
) -> Iterator[tuple[Kind, Levels, Levels]]:
    signs = constraints.signs

    def step(feature: str, size: int = 1) -> Levels:
        at = features.index(feature)
        return (*start[:at], start[at] + size * signs[feature], *start[at + 1 :])

    for feature in features:
        yield "individual", start, step(feature)
    for over, under in constraints.strong + constraints.weak:
        if over not in features:
            continue
        if (over, under) in constraints.strong:
            yield "strong", step(under), step(over)
        on_diagonal = start[features.index(over)] == start[features.index(under)]
        size = 1
        while on_diagonal and signs[over] == signs[under] and step(over, size) in cells:
            yield "weak", step(under, size), step(over, size)
            size += 1
