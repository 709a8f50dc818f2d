"""Tables of where a disparity comes from, for a study's report and a model's document."""

from collections.abc import Iterable

import pandas as pd

from mgnam.phrases import counted
from mgnam_bench.report.layout import Cell, Table
from mgnam_bench.report.text import number

MOST_GROUPS = 6
MOST_ROWS = 15


def gap_table(shares: Iterable[tuple[str, str, float]], rows: str) -> Table:
    """From each group, term and gap. `rows` says where they were measured."""
    gaps = _by_group(shares)
    gaps = gaps.loc[gaps.abs().max(axis=1).sort_values(ascending=False, kind="stable").index]
    whole, rest = gaps.sum(), gaps.iloc[MOST_ROWS:]

    def row(name: str, parts: pd.Series) -> list[Cell]:
        figures = (
            Cell(number(gap, 3, "+"), f"{gap / total:z.0%}" if total else "")
            for gap, total in zip(parts, whole, strict=True)
        )
        return [Cell(name), *figures]

    lines = [row(str(term), parts) for term, parts in gaps.iloc[:MOST_ROWS].iterrows()]
    lines += [row(counted(len(rest), "more term"), rest.sum())] if len(rest) else []
    lines += [row("The whole gap", whole)] if lines else []
    note = (
        f"The group's mean score less its reference's, before the link, on {rows}, and each term's "
        "part of it. The parts add up. A large part shows where the model carries the gap, not "
        "what causes it: other features may take it over once that one is left out."
    )
    return _table("Each term's share of the gap", "Term", gaps, lines, note)


def proxy_table(proxies: Iterable[tuple[str, str | None, float]]) -> Table:
    """From each group, feature and AUC."""
    aucs = _by_group((group, feature or "", auc) for group, feature, auc in proxies)
    order = aucs.max(axis=1).sort_values(ascending=False, kind="stable").index
    lines = [
        [Cell(name or "All features together"), *(Cell(number(auc, 2)) for auc in aucs.loc[name])]
        for name in order[: 1 + MOST_ROWS]
    ]
    note = (
        "The AUC with which a feature tells the group from its reference, on rows held out. 0.5 is "
        "chance, and 1 gives the group away. The most telling features are shown."
    )
    return _table("How well the features predict the group", "Feature", aucs, lines, note)


def _by_group(figures: Iterable[tuple[str, str, float]]) -> pd.DataFrame:
    columns: dict[str, dict[str, float]] = {}
    for group, name, value in figures:
        columns.setdefault(group, {})[name] = value
    return pd.DataFrame(columns).iloc[:, :MOST_GROUPS]


def _table(title: str, first: str, frame: pd.DataFrame, rows: list[list[Cell]], note: str) -> Table:
    return Table("", title, [first, *frame.columns], "l" + "r" * frame.shape[1], rows, [note])
