"""Two rows that a model ranks the wrong way round."""

from dataclasses import dataclass
from typing import Any, Literal

from mgnam.constraints import Kind

Probe = Literal["grid", "rows"]


@dataclass(frozen=True)
class Counterexample:
    """The row `higher` must score at least as much as the row `lower`, and scores `gap` less.

    Both rows hold every feature, so ``pd.DataFrame([lower, higher])`` can be scored again; a
    model that needs pandas categories needs those columns converted back first.

    Attributes
    ----------
    kind, feature, over
        The constraint that is broken. `over` is the lesser feature of a pair, and otherwise None.
    probe
        "rows" if a real row took the step, and otherwise "grid".
    gap
        `lower_score` less `higher_score`.
    lower, higher
        The two rows, by feature.
    lower_score, higher_score
        Their scores, before the link.
    """

    kind: Kind
    feature: str
    over: str | None
    probe: Probe
    gap: float
    lower: dict[str, Any]
    higher: dict[str, Any]
    lower_score: float
    higher_score: float

    def __str__(self) -> str:
        return (
            f"A case with {self._describe(self.higher)} scores {self.gap:.3g} lower than "
            f"the same case with {self._describe(self.lower)}."
        )

    def _describe(self, row: dict[str, Any]) -> str:
        names = [self.feature] if self.over is None else [self.feature, self.over]
        return " and ".join(f"{name} = {_shown(row[name])}" for name in names)


def _shown(value: Any) -> str:
    return f"{value:.10g}" if isinstance(value, float) else str(value)
