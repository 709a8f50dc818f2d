"""Which cells of a table of scores, over a group of linked features, break the constraints."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import pairwise

from mgnam.constraints import Constraints, Kind, Requirement
from mgnam.order import Domain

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
    signs = constraints.signs
    domains = {
        name: Domain(min(steps), max(steps), signs[name], whole=True)
        for name, steps in zip(features, zip(*score, strict=True), strict=False)
    }
    groups = (group for group in constraints.groups if group.features[0] in domains)
    # A pair that is both weak and strong has the strong one's checks, which include the weak.
    required = {r.names: r for group in groups for r in group.requirements(domains)}.values()
    return [
        (kind, cells[higher])
        for start in score
        for kind, lower, higher in _checks(start, score, list(features), signs, required)
        if lower in score and higher in score and score[lower] - score[higher] > tolerance
    ]


def _checks(
    start: Levels,
    cells: Mapping[Levels, float],
    features: list[str],
    signs: Mapping[str, int],
    required: Iterable[Requirement],
) -> Iterator[tuple[Kind, Levels, Levels]]:
    def step(feature: str, size: int = 1) -> Levels:
        at = features.index(feature)
        return (*start[:at], start[at] + size * signs[feature], *start[at + 1 :])

    for kind, greater, lesser in required:
        if lesser is None:
            yield kind, start, step(greater)
            continue
        if kind == "strong":
            yield kind, step(lesser), step(greater)
        on_diagonal = start[features.index(greater)] == start[features.index(lesser)]
        size = 1
        while on_diagonal and signs[greater] == signs[lesser] and step(greater, size) in cells:
            yield "weak", step(lesser, size), step(greater, size)
            size += 1
