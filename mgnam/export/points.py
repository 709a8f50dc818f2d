"""A card in points, as a table for a person or a spreadsheet."""

import math

import numpy as np
import pandas as pd

from mgnam.export.card_rows import card_rows
from mgnam.export.exportable import Exportable
from mgnam.export.options import USUAL_PDO, Options
from mgnam.export.scorecard import Card
from mgnam.model.losses import Loss

REGRESSION_DIGITS = 3  # of the largest effect
COLUMNS = ["characteristic", "label", "band", "from", "below", "points", "share", "note", "count"]


def point_step(scale: Options, loss: Loss, card: Card) -> float:
    """The score that the last digit of the points stands for."""
    return 10.0 ** -_decimals(scale, loss, card) / _factor(scale, loss)


def points_table(
    model: Exportable, card: Card, scale: Options, favorable: int
) -> tuple[Card, pd.DataFrame, list[str]]:
    """The card as it is written, its table, and how to use that."""
    loss, decimals = model.loss, _decimals(scale, model.loss, card)
    factor, anchor = _factor(scale, loss), 0.0
    card = card.rounded(point_step(scale, loss, card))
    if loss.classifies:
        anchor = scale.base_score - factor * math.log(scale.base_odds)
        factor *= 1 if favorable else -1
    table = card_rows(model, card)
    points = (factor * table["effect"] + np.where(table.index == 0, anchor, 0)).round(
        decimals
    ) + 0.0
    table["points"] = points.astype(int) if loss.classifies and not decimals else points
    mean = table["outcomes"] / table["weight"]
    if loss.classifies:
        table["bad_rate"] = (1 - mean if favorable else mean).round(4)
        side = "on" if favorable else "against"
        rules = [
            f"A total of {scale.base_score:g} means odds of {scale.base_odds:g} to 1 {side} "
            f"{model.outcome}. Each {scale.pdo:g} more points double them."
        ]
    else:
        table["mean"] = mean.map("{:.6g}".format).astype(float)
        total = "The total" if loss.link == "identity" else "The exponential of the total"
        rules = [f"{total} is the predicted {model.outcome}."]
    if model.offset is not None:
        rules.append(f"Add {factor:.6g} times {model.offset.name} to the total.")
    if len(model.grades):
        ends = anchor + factor * loss.score(np.array(model.grades))
        starts = ", ".join(
            f"{at} at {end:.{max(decimals, 0) + 1}f}" for at, end in enumerate(ends, 2)
        )
        way = "rises" if factor > 0 else "falls"
        rules.append(f"The grade starts at 1. As the total {way}, it becomes {starts}.")
    return card, table[[*COLUMNS, "bad_rate" if loss.classifies else "mean"]], rules


def _decimals(scale: Options, loss: Loss, card: Card) -> int:
    """Whole points, unless they would be coarser than on the usual scale."""
    if loss.classifies:
        return max(0, math.ceil(math.log10(USUAL_PDO / scale.pdo)))
    largest = max((max(map(abs, c.effects)) for c in card.characteristics), default=1)
    return REGRESSION_DIGITS - math.floor(math.log10(largest))


def _factor(scale: Options, loss: Loss) -> float:
    """The size in points of one unit of score. A regression's points are its score."""
    return scale.pdo / math.log(2) if loss.classifies else 1
