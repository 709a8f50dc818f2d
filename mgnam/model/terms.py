"""What every summand of a model can do, whatever it is made of."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np

from mgnam.model.axes import Quantity
from mgnam.schema.features import Columns

Names = tuple[str, ...]


class Term(ABC):
    """A function of some features.

    Each kind is a frozen dataclass of plain numbers and text, with a literal field `kind` by which
    a model file tells it apart, and is listed in `fitted.StoredTerm`.
    """

    features: Names  # identify it: terms with the same features are shown as one

    @abstractmethod
    def __call__(self, columns: Columns) -> np.ndarray:
        """Its value in each row. `columns` may hold its own features only."""

    @property
    @abstractmethod
    def size(self) -> int:
        """The number of fitted values."""

    @property
    def quantities(self) -> Sequence[Quantity]:
        """What it runs along, if it is a broken line or a table."""
        return ()

    @property
    def reads(self) -> Names:
        """A term belongs to a whole linked group, but reads only the features of its own sums."""
        names = (name for quantity in self.quantities for name in quantity.rates)
        return tuple(dict.fromkeys(names)) or self.features

    def main_effects(self) -> Sequence[Term]:
        """What an interaction holds of its features' own effects, each with a mean of zero."""
        return ()

    def knots(self, feature: str) -> Sequence[float]:
        """Rising values that follow the feature's distribution, for plots. There may be none."""
        return ()
