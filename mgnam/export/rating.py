"""A card as a rating table: a base rate, and the relativities that multiply it."""

from dataclasses import replace

import numpy as np
import pandas as pd

from mgnam.export.card_rows import card_rows
from mgnam.export.exportable import Exportable
from mgnam.export.scorecard import Card, Characteristic, Pair

DIGITS = 7
Z_95 = 1.959964
COLUMNS = [
    *("characteristic", "band", "relativity", "low", "high", "base", "exposure", "claims", "count"),
    *("from", "below", "label", "note"),
]
PAIR_COLUMNS = ["band_1", "band_2", "from_2", "below_2"]


def rating_table(model: Exportable, card: Card) -> tuple[Card, pd.DataFrame, list[str]]:
    """The card as it is written, its table, and how to use that."""

    def base_effect(part: Characteristic | Pair) -> float:
        assert part.tally is not None
        return part.effects[part.tally.base]

    def as_written(part: Characteristic | Pair) -> dict[str, tuple[float, ...]]:
        relativities = _significant(np.exp(np.subtract(part.effects, base_effect(part))), DIGITS)
        return {"effects": tuple(np.log(relativities).tolist())}

    [rate] = _significant(np.exp([card.base + sum(map(base_effect, card.parts))]), DIGITS)
    card = replace(card.with_parts(as_written), base=float(np.log(rate)))
    table = card_rows(model, card)
    effects, reach = table["effect"], Z_95 * table["error"]
    table = table.assign(
        relativity=_significant(np.exp(effects), DIGITS),
        low=_significant(np.exp(effects - reach), 4),
        high=_significant(np.exp(effects + reach), 4),
        exposure=_significant(table["weight"], 10),
        claims=_significant(table["outcomes"], 10),
    )
    rules = [f"The product is {model.predicts}."]
    if model.offset is not None:
        rules.append(f"Multiply it by the exponential of {model.offset.name}.")
    if len(model.grades):
        cuts = ", ".join(f"{at} at {cut:g}" for at, cut in enumerate(model.grades, start=2))
        rules.append(f"The grade starts at 1. As the product rises, it becomes {cuts}.")
    return card, table[COLUMNS + PAIR_COLUMNS * bool(card.pairs)], rules


def _significant(values: np.ndarray | pd.Series, digits: int) -> list[float]:
    return [float(f"{value:.{digits}g}") for value in values]
