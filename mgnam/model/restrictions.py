"""The modeller's say in an adaptive model, beyond monotonicity."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Literal, get_args

Shape = Literal["valley", "peak", "convex", "concave", "linear"]
SHAPES: tuple[Shape, ...] = get_args(Shape)


@dataclass(frozen=True)
class Restrictions:
    """Each holds for the whole model, whatever the other features are.

    A valley never rises before some amount, and never falls after it; a peak is the reverse.
    Convex, concave and linear hold over the feature's training range, beyond which it is flat.
    A cap bounds the feature's contribution, which has a mean of zero over the training rows.
    """

    shapes: dict[str, Shape] = field(default_factory=dict)
    caps: dict[str, tuple[float, float]] = field(default_factory=dict)
    forbid: tuple[tuple[str, ...], ...] = ()  # no interaction reads all the features of one entry

    def __bool__(self) -> bool:
        return bool(self.shapes or self.caps or self.forbid)

    def __hash__(self) -> int:
        return hash((*sorted(self.shapes.items()), *sorted(self.caps.items()), self.forbid))

    def forbids(self, features: Collection[str]) -> bool:
        """Whether an interaction of these features is ruled out."""
        return any(all(name in features for name in entry) for entry in self.forbid)
