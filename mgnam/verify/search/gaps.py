"""What a search for the worst gap is asked, and what it answers."""

import math
from dataclasses import dataclass

from mgnam.verify.search.space import Point


@dataclass(frozen=True)
class Goal:
    floor: float  # only a gap above this is of interest
    deadline: float  # by time.monotonic
    enough: float = math.inf  # the search may stop at a gap above this
    shortest_steps: bool = False  # it may keep to them, which is quicker and decides as well


@dataclass(frozen=True)
class Gap:
    """The worst gap is at least `found`, at these `points`, and at most `bound`."""

    found: float = 0.0
    bound: float = math.inf
    points: tuple[Point, Point] | None = None  # the lower row and the higher
    parts: int = 0  # of the space, examined
    final: bool = False  # more time would find no more
