"""A scorecard in points, as a table for a person or a spreadsheet."""

import io
import math
from collections.abc import Iterator
from typing import Annotated, Any

import numpy as np
import pandas as pd
from pydantic import Field

from mgnam.export.bands import plain_number
from mgnam.export.scorecard import Card, Characteristic
from mgnam.model.losses import Loss
from mgnam_bench.model_folder.manifest import Manifest
from mgnam_bench.report.text import printable
from mgnam_bench.study.sections import Section

USUAL_PDO = 20
REGRESSION_DIGITS = 3  # of the largest effect
BASE = "(base)"


class Scale(Section):
    """`base_score` points mean odds of `base_odds` to 1 on the favorable outcome.

    A regression has no odds: its points are its score.
    """

    base_score: Annotated[float, Field(ge=-1e9, le=1e9)] = 600
    base_odds: Annotated[float, Field(gt=0)] = 50
    pdo: Annotated[float, Field(ge=1e-6, le=1e9)] = USUAL_PDO

    def decimals(self, loss: Loss, card: Card) -> int:
        """Whole points, unless they would be coarser than on the usual scale."""
        if loss.classifies:
            return max(0, math.ceil(math.log10(USUAL_PDO / self.pdo)))
        largest = max((max(map(abs, c.effects)) for c in card.characteristics), default=1)
        return REGRESSION_DIGITS - math.floor(math.log10(largest))

    def factor(self, loss: Loss) -> float:
        """The size in points of one unit of score."""
        return self.pdo / math.log(2) if loss.classifies else 1

    def step(self, loss: Loss, card: Card) -> float:
        """The score that the last digit of the points stands for."""
        return 10.0 ** -self.decimals(loss, card) / self.factor(loss)

    def rule(self, manifest: Manifest) -> str:
        loss = manifest.objective
        if not loss.classifies:
            total = "The total" if loss.link == "identity" else "The exponential of the total"
            return f"{total} is the predicted {manifest.target}."
        side = "on" if manifest.favorable else "against"
        return (
            f"A total of {self.base_score:g} means odds of {self.base_odds:g} to 1 {side} "
            f"{manifest.target} = {manifest.positive}. Each {self.pdo:g} more points double them."
        )


def points_table(manifest: Manifest, card: Card, scale: Scale) -> pd.DataFrame:
    """An applicant's total is the base, plus one row of each characteristic."""
    loss = manifest.objective
    factor, offset = scale.factor(loss), 0.0
    if loss.classifies:
        offset = scale.base_score - factor * math.log(scale.base_odds)
        factor *= 1 if manifest.favorable else -1
    base = {"characteristic": BASE, "band": "every row", "points": card.base}
    rows = [base, *(row for c in card.characteristics for row in _rows(manifest, c))]
    columns = ["characteristic", "label", "band", "from", "below", "points", "share", "note"]
    table = pd.DataFrame(rows, columns=columns)
    points = factor * table["points"] + np.where(table.index == 0, offset, 0)
    decimals = scale.decimals(loss, card)
    points = points.round(decimals) + 0.0
    return table.assign(points=points.astype(int) if loss.classifies and not decimals else points)


def workbook(table: pd.DataFrame, about: list[str]) -> bytes:
    import openpyxl
    from openpyxl.styles import Font

    book = openpyxl.Workbook()
    card, notes = book.active, book.create_sheet("About")
    card.title, card.freeze_panes = "Scorecard", "A2"
    rows = [list(table), *table.astype(object).where(table.notna(), None).to_numpy().tolist()]
    for sheet, lines in ((card, rows), (notes, [[line] for line in about])):
        for line in lines:
            sheet.append([printable(cell) if isinstance(cell, str) else cell for cell in line])
        for column in sheet.columns:
            for cell in (cell for cell in column if isinstance(cell.value, str)):
                cell.data_type = "s"  # or a level such as =A1 would be a formula
            width = max(len(str(cell.value or "")) for cell in column) + 2
            sheet.column_dimensions[column[0].column_letter].width = min(width, 120)
    for cell in card[1]:
        cell.font = Font(bold=True)
    book.save(content := io.BytesIO())
    return content.getvalue()


def _rows(manifest: Manifest, part: Characteristic) -> Iterator[dict[str, Any]]:
    bands, labels = part.bands, manifest.labels
    fills = ", ".join(f"{name} as {plain_number(fill)}" for name, fill in part.fills.items())
    common = {
        "characteristic": _formula(part, {}),
        "label": _formula(part, labels) if labels.keys() & part.terms.keys() else None,
        "note": f"Where missing or a special code, count {fills}." if fills else None,
    }
    ends = [math.nan, *bands.edges, math.nan]
    for at, (band, effect) in enumerate(zip(bands.names, part.effects, strict=True)):
        if at < bands.ranges or not part.fills:  # a sum is never missing
            limits = {"from": ends[at], "below": ends[at + 1]} if at < bands.ranges else {}
            share = round(part.shares[at], 4)
            yield common | limits | {"band": band, "points": effect, "share": share}


def _formula(part: Characteristic, labels: dict[str, str]) -> str:
    """A sum of decreasing features starts with 0, since a spreadsheet would run a minus sign."""
    signed = (f"{'+' if sign > 0 else '-'} {labels.get(n, n)}" for n, sign in part.terms.items())
    return f"0 {' '.join(signed)}".removeprefix("0 + ")
