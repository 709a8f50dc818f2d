"""A card as one row for each band, in the words that a person looks a value up by."""

import math
from collections.abc import Iterator
from itertools import product
from typing import Any

import pandas as pd

from mgnam.export.bands import plain_number
from mgnam.export.exportable import Exportable
from mgnam.export.scorecard import Card, Characteristic, Pair
from mgnam.schema.columns import ColumnSchema
from mgnam.schema.text import label

BASE = "(base)"
BY = " \N{MULTIPLICATION SIGN} "
NUMBERS = ["from", "below", "from_2", "below_2", "effect", "share", "weight", "outcomes", "error"]
OTHERS = ["characteristic", "label", "band", "band_1", "band_2", "note", "count", "base"]

Row = dict[str, Any]


def card_rows(model: Exportable, card: Card) -> pd.DataFrame:
    """A row's score is the effect of `BASE`, plus that of one band of each characteristic."""
    columns = {column.name: column for column in model.columns}
    rows: list[Row] = [{"characteristic": BASE, "band": "every row", "effect": card.base}]
    if card.parts and (tally := card.parts[0].tally):
        totals = map(sum, (tally.rows, tally.weights, tally.outcomes))
        rows[0] |= dict(zip(("count", "weight", "outcomes"), totals, strict=True))
    for part in card.parts:
        rows += _rows(part, card.members(part), columns)
    table = pd.DataFrame(rows, columns=OTHERS + NUMBERS)
    return table.astype(dict.fromkeys(NUMBERS, float) | {"count": "Int64"})


def _rows(
    part: Characteristic | Pair, members: list[Characteristic], columns: dict[str, ColumnSchema]
) -> Iterator[Row]:
    labels = {name: columns[name].label or name for member in members for name in member.terms}
    name, wording = (BY.join(m.name(words) for m in members) for words in (None, labels))
    common = {
        "characteristic": name,
        "label": wording if wording != name else None,
        "note": " ".join(_note(member, columns) for member in members if member.fills) or None,
    }
    for first, *second in product(*(_bands(member, columns) for member in members)):
        row, cell = common | first, first["cell"]
        for other in second:
            cell = cell * len(members[1].effects) + other["cell"]
            row |= {f"{key}_2": other.get(key) for key in ("band", "from", "below")}
            row |= {"band": first["band"] + BY + other["band"], "band_1": first["band"]}
        row["effect"] = part.effects[cell]
        if any("is_code" in band for band in (first, *second)):
            yield row | {"note": "A code for a missing value, and counted there."}
        else:
            yield row | _evidence(part, cell)


def _evidence(part: Characteristic | Pair, cell: int) -> Row:
    found: Row = {"share": round(part.shares[cell], 4)} if isinstance(part, Characteristic) else {}
    if tally := part.tally:
        found |= {
            "count": tally.rows[cell],
            "weight": tally.weights[cell],
            "outcomes": tally.outcomes[cell],
            "error": tally.errors[cell] if tally.errors else None,
            "base": "base" if cell == tally.base else None,
        }
    return found


def _bands(part: Characteristic, columns: dict[str, ColumnSchema]) -> Iterator[Row]:
    bands, column = part.bands, columns[part.feature]
    ends = [math.nan, *bands.edges, math.nan]
    for cell, name in enumerate(bands.names[: bands.ranges]):
        low, high = ends[cell : cell + 2]
        if column.levels is None or bands.levels is not None or part.fills:
            yield {"cell": cell, "band": name, "from": low, "below": high}
        else:  # ordered levels, which were banded by their ranks
            within = (v for rank, v in enumerate(column.levels) if not (rank < low or rank >= high))
            yield {"cell": cell, "band": ", ".join(within)}
    if part.fills:  # a sum is never missing
        return
    for cell, name in enumerate(bands.names[bands.ranges :], start=bands.ranges):
        yield {"cell": cell, "band": name}
    for code in dict.fromkeys(map(label, column.missing_values)):
        if code and code not in bands.names:
            yield {"cell": len(bands.names) - 1, "band": code, "is_code": True}


def _note(part: Characteristic, columns: dict[str, ColumnSchema]) -> str:
    own = [columns[name] for name in part.terms]
    codes = [
        f"{column.name} {' or '.join(map(label, listed))}"
        for column in own
        if (listed := [*column.missing_values, *column.special_values])
    ]
    fills = ", ".join(f"{name} as {plain_number(fill)}" for name, fill in part.fills.items())
    ranks = (f"Count {c.name} by rank, from 0: {', '.join(c.levels)}. " for c in own if c.levels)
    where = f"missing or a code ({'; '.join(codes)})" if codes else "missing"
    return f"{''.join(ranks)}Where {where}, count {fills}."
