"""One summand of a model, as plain data: what it reads and the shape of its network."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mgnam.model.inputs import Input, Missing
from mgnam.model.schema import Columns


@dataclass(frozen=True)
class Term:
    features: tuple[str, ...]  # terms with the same features are shown as one
    inputs: tuple[Input, ...]
    hidden: tuple[int, ...]  # the width of each hidden layer; a linear term has none
    added: bool = False  # an interaction, beside the terms that its features already have

    @property
    def name(self) -> str:
        return " + ".join(self.features)

    @property
    def form(self) -> tuple[object, ...]:
        """What stays the same when the term is laid out again on other rows."""
        return tuple((read.kind, read.feature) for read in self.inputs), self.hidden, self.added

    @cached_property
    def positions(self) -> dict[str, int]:
        """Where each feature's value stands among the inputs."""
        numbered = enumerate(self.inputs)
        return {read.feature: at for at, read in numbered if not isinstance(read, Missing)}

    def encode(self, columns: Columns) -> np.ndarray:
        """The network's inputs, one row each."""
        return np.stack([read(columns[read.feature]) for read in self.inputs])
