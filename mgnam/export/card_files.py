"""A scorecard or a rating table as CSV or a workbook, once it is proved as written."""

import io
import math
import re
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandas as pd

from mgnam.constraints import KINDS
from mgnam.csv_text import csv_text
from mgnam.errors import InputError
from mgnam.export.card_fitting import with_ranks
from mgnam.export.card_rows import BASE
from mgnam.export.exportable import Exportable
from mgnam.export.made_up import made_up_rows
from mgnam.export.options import ONLY_FOR, Options, Target
from mgnam.export.points import points_table
from mgnam.export.rating import rating_table
from mgnam.export.scorecard import Card, Scorecard
from mgnam.fairness.decisions import require_favorable
from mgnam.files import starts_with
from mgnam.model.metrics import metrics_of
from mgnam.phrases import counted, listed, printable

NOUNS = {"scorecard": "scorecard", "rating": "rating table"}
HEADERS = {
    "scorecard": rb"characteristic,label,band,from,below,points,share,note",
    "rating": rb"characteristic,band,relativity,low,high,base,",
}
WIDEST_COLUMN = 120


def card_file(
    model: Exportable, options: Options, suffix: str, card_for: Callable[[Target], Scorecard]
) -> tuple[str | bytes, list[str]]:
    """The file's content, and what its reader should know."""
    loss, noun = model.loss, NOUNS[options.to]
    if suffix not in (".csv", ".xlsx"):
        raise InputError(f"A {noun} is written as CSV or a workbook. End --out in .csv or .xlsx.")
    if options.to == "rating" and loss.link != "log":
        raise InputError(
            "A rating table multiplies, so it needs a log link: the loss poisson, gamma or "
            "tweedie. Export this model with --to scorecard."
        )
    if options.model_fields_set & {*ONLY_FOR["scorecard"]} and not loss.classifies:
        raise InputError("A regression has no odds to scale: its points are its score.")
    made = card_for(options.to)
    if options.to == "rating":
        card, table, rules = rating_table(model, made.card)
        use = f"Multiply the row {BASE} by one row of each characteristic."
    else:
        favorable = loss.classifies and require_favorable(
            model.favorable, options.favorable, "Points need"
        )
        card, table, rules = points_table(model, made.card, options, favorable)
        use = f"Add the row {BASE} and one row of each characteristic."
    about = [
        model.about(f"The {noun}'s model"),
        " ".join([use, *rules]),
        _certified(model, card, noun),
        _cost(model, made, options.to),
    ]
    return _workbook(options.to, table, about) if suffix == ".xlsx" else csv_text(table), about


def is_card_file(kind: str, path: Path) -> bool:
    """A workbook to which someone has added a sheet is theirs."""
    if not zipfile.is_zipfile(path):
        return starts_with(HEADERS[kind])(path)
    with zipfile.ZipFile(path) as book:
        index = book.read("xl/workbook.xml") if "xl/workbook.xml" in book.namelist() else b""
    sheets = b",".join(re.findall(rb'<sheet [^>]*?name="([^"]*)"', index)).decode()
    return re.fullmatch(rf"{kind.title()},About(,Pair \d+)*", sheets) is not None


def _certified(model: Exportable, card: Card, noun: str) -> str:
    from mgnam import certify

    if not (constraints := model.constraints).signs:
        return "There are no constraints to prove."
    rows, _ = made_up_rows(model, model.formula(Card(0, (), {}).plain()))
    certificate = certify(card.plain(), constraints, with_ranks(rows, constraints))
    if certificate.status != "proved":
        raise InputError(f"The {noun} is not proved, so nothing was written. {certificate}")
    kept = listed(kind for kind in KINDS if any(f.kind == kind for f in certificate.findings))
    return f"Certificate: proved. The {noun}'s {kept} constraints hold, in the numbers as written."


def _cost(model: Exportable, made: Scorecard, kind: str) -> str:
    metric = metrics_of(model.loss).accuracy.upper()
    rows = counted(made.rows, "held-out row" if made.held_out else "training row")
    cost = (
        f"Banding costs {made.model_accuracy - made.card_accuracy:z.4f} of {metric}: "
        f"{made.card_accuracy:.4f} for the card and {made.model_accuracy:.4f} for the model, "
        f"on {rows}."
    )
    if kind == "rating":
        return f"{cost} In the median row their rates differ by {math.expm1(made.usual_gap):.1%}."
    return f"{cost} That includes the loss of any interaction, which a scorecard cannot show."


def _workbook(kind: str, table: pd.DataFrame, about: list[str]) -> bytes:
    import openpyxl
    from openpyxl.styles import Font

    sheets = {kind.title(): _lines(table), "About": [[line] for line in about]}
    two_way = table.dropna(subset="band_2") if "band_2" in table else table[:0]
    for at, (name, rows) in enumerate(two_way.groupby("characteristic", sort=False), start=1):
        grid = rows["relativity"].to_numpy().reshape(-1, len(across := rows["band_2"].unique()))
        down = zip(rows["band_1"][:: len(across)], grid.tolist(), strict=True)
        sheets[f"Pair {at}"] = [[name, *across], *([band, *own] for band, own in down)]

    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, lines in sheets.items():
        sheet = book.create_sheet(title)
        for line in lines:
            sheet.append([printable(cell) if isinstance(cell, str) else cell for cell in line])
        for column in sheet.columns:
            for cell in (cell for cell in column if isinstance(cell.value, str)):
                cell.data_type = "s"  # or a level such as =A1 would be a formula
            width = max(len(str(cell.value or "")) for cell in column) + 2
            sheet.column_dimensions[column[0].column_letter].width = min(width, WIDEST_COLUMN)
        if title != "About":
            sheet.freeze_panes = "A2"
            for cell in sheet[1]:
                cell.font = Font(bold=True)
    book.save(content := io.BytesIO())
    return content.getvalue()


def _lines(table: pd.DataFrame) -> list[list[Any]]:
    return [list(table), *table.astype(object).where(table.notna(), None).to_numpy().tolist()]
