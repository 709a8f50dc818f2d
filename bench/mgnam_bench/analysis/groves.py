"""Which cells of a table of scores, over a group of linked features, break the constraints."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise

from mgnam.constraints import Constraints, Kind

Levels = tuple[float, ...]


def violations(
    scores: Mapping[Levels, float],
    features: Sequence[str],
    constraints: Constraints,
    tolerance: float,
) -> list[tuple[Kind, Levels]]:
    """Each failed check, with the cell that scores too low. The checks are the grid probe's.

    The levels of all the features are multiples of one step.
    """
    levels = [sorted(set(values)) for values in zip(*scores, strict=True)]
    step = min((b - a for values in levels for a, b in pairwise(values)), default=1)
    cells = {tuple(float(round(level / step)) for level in cell): cell for cell in scores}
    score = {steps: scores[cell] for steps, cell in cells.items()}
    return [
        (kind, cells[higher])
        for start in score
        for kind, lower, higher in _checks(start, score, list(features), constraints)
        if lower in score and higher in score and score[lower] - score[higher] > tolerance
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
