"""What the audit checks, and by which steps (Definitions 2.1, 2.3 and 2.5)."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from mgnam.constraints import KINDS, Group, Kind, Requirement
from mgnam.order import takes_whole_steps
from mgnam.verify.audit.axes import POINTS, Axis

# A group of up to 64 has every pair that needs a check. In a larger one, each feature has so many.
PAIRS_IN_A_GROUP, LEAST_PAIRS_OF_A_FEATURE = 4_096, 3


@dataclass(frozen=True)
class Rule:
    """One constraint: on a single feature, or on a feature and then a lesser one.

    Arrays of values have a row for each of `axes`, and a column for each check.
    """

    kind: Kind
    axes: tuple[Axis, ...]

    @property
    def requirement(self) -> Requirement:
        return Requirement(self.kind, *(axis.name for axis in self.axes))

    def take_step(self, start: np.ndarray, step: float | np.ndarray) -> tuple[np.ndarray, ...]:
        """The points that must score lower and higher."""
        lower, higher = start.copy(), start.copy()
        for row, (axis, point) in enumerate(zip(self.axes, (higher, lower), strict=False)):
            point[row] = axis.stepped(start[row], step)
        return lower, higher

    def admits(self, start: np.ndarray, step: float | np.ndarray) -> np.ndarray:
        """Where both points lie in the domain, and a weak pair starts on its diagonal."""
        admitted = start[0] == start[1] if self.kind == "weak" else np.ones(start.shape[1], bool)
        taken = []
        for axis, values in zip(self.axes, start, strict=True):
            ends = axis.stepped(values, step)
            admitted &= axis.contains(values) & axis.contains(ends)
            taken.append(np.abs(ends - values))
        # Beside a far larger value, rounding shortens a step or swallows it.
        return admitted & (taken[-1] > 0) & (taken[0] >= (1 - 1e-6) * taken[-1])

    def grid_moves(self) -> tuple[np.ndarray, np.ndarray]:
        """The starts that the grid probe takes, each with a step that it can take."""
        none = np.empty((len(self.axes) + 1, 0))
        moves = np.hstack([none, *map(self._starts, self._grid_steps())])
        moves = moves[:, self.admits(moves[:-1], moves[-1])]
        return moves[:-1], moves[-1]

    def row_step(self) -> float:
        """The one step that each real row takes: small, but enough to matter to a person."""
        bulk = min(self._room, *(axis.bulk for axis in self.axes))
        return 1.0 if self._counts or bulk <= 0 else self._rounded(bulk / 10)

    def _grid_steps(self) -> np.ndarray:
        room, bulk = self._room, min(axis.bulk for axis in self.axes)
        if room <= 0:
            return np.empty(0)
        # Small steps add up to larger ones, unless they leave the diagonal or land on a code.
        across_holes = np.arange(1.0, 2 + sum(len(axis.holes) for axis in self.axes))
        if self._counts:
            return np.arange(1, room + 1) if self.kind == "weak" else across_holes
        steps = [room / 1000, room / 100, room / 10]
        if bulk < room / 10:
            # Under a long tail, even the least of those steps would leap over most of the data.
            steps += [bulk / 100, bulk / 10]
        steps = [self._rounded(step) for step in steps if step > 0]
        if self._whole and len(across_holes) > 1:
            steps += across_holes.tolist()
        if self.kind == "weak" or any(axis.high + room / 1000 == axis.high for axis in self.axes):
            steps += [math.floor(step) if self._whole else step for step in (room / 2, room)]
        return np.unique(steps)

    def _starts(self, step: float) -> np.ndarray:
        """A column for each start: the values of the rule's features, then the step."""
        starts = [axis.starts(step) for axis in self.axes]
        if self.kind != "weak":
            return np.stack([grid.ravel() for grid in np.meshgrid(*starts, [step])])
        diagonal = np.concatenate([*starts, np.linspace(*self._diagonal, POINTS)])
        diagonal = np.unique(np.rint(diagonal) if self._whole else diagonal)
        return np.stack([diagonal, diagonal, np.full_like(diagonal, step)])

    def _rounded(self, step: float) -> float:
        """To one digit, which keeps counterexamples readable; and whole where the values are."""
        step = float(f"{step:.0e}")
        return max(step, 1.0) if self._whole else step

    @property
    def _diagonal(self) -> tuple[float, float]:
        return max(axis.low for axis in self.axes), min(axis.high for axis in self.axes)

    @property
    def _room(self) -> float:
        """The longest step."""
        low, high = self._diagonal
        return high - low if self.kind == "weak" else min(axis.room for axis in self.axes)

    @property
    def _whole(self) -> bool:
        """Whether steps are whole. Where no whole step fits, a count takes its partner's."""
        low, high = self._diagonal
        fits = self.kind != "weak" or math.floor(high) > math.ceil(low)
        divisible = all(axis.divisible for axis in self.axes)
        return (fits and takes_whole_steps(self.axes[0], self.axes[-1])) or not divisible

    @property
    def _counts(self) -> bool:
        return self._whole and any(axis.is_count for axis in self.axes)


def rules_of(group: Group, axes: Mapping[str, Axis]) -> list[Rule]:
    """A strong pair is a weak one too, unless opposite directions leave it no diagonal."""
    most = max(PAIRS_IN_A_GROUP // len(group.features), LEAST_PAIRS_OF_A_FEATURE)
    # The pairs that even the simplest model needs must not be crowded out by nearer ones.
    complete = {name: replace(axes[name], interrupted=False) for name in group.features}
    needed = dict.fromkeys(
        [
            *group.requirements(axes, most=most),
            *group.requirements(complete, additive=True, most=most),
        ]
    )
    strong = [required.names for required in needed if required.kind == "strong"]
    weak = [Requirement("weak", a, b) for a, b in strong if axes[a].sign == axes[b].sign]
    ordered = sorted(dict.fromkeys([*weak, *needed]), key=lambda r: KINDS.index(r.kind))
    return [Rule(r.kind, tuple(axes[name] for name in r.names)) for r in ordered]
