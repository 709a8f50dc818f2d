"""The tables and sentences about all of a study's datasets together."""

import math
from collections.abc import Iterator

import pandas as pd

from mgnam.phrases import counted, listed
from mgnam_bench.decisions.ranking import Ranking
from mgnam_bench.report import cells, text
from mgnam_bench.report.layout import Cell, Mark, Row, Table
from mgnam_bench.report.section import Section
from mgnam_bench.report.text import METRIC_LABELS, number
from mgnam_bench.statistics.intervals import Estimate, Sample
from mgnam_bench.statistics.results import Results

# Of their files. Each leaderboard is a CSV file too.
EVERYONE, KEEPERS = "leaderboard", "leaderboard-constrained"
BY_LOSS = "leaderboard-loss"
BY_DATASET, PRICES = "methods-by-datasets", "price-of-monotonicity"
TRANSPARENCY = "measured-transparency"
MAX_NAMES = 4


def overall_tables(sections: list[Section], ranking: Ranking | None) -> dict[str, Table]:
    """Those that apply, by name."""
    found = leaderboards(ranking) if ranking else []
    if len(scored := [section for section in sections if section.scored]) > 1:
        found.append(by_dataset(scored, ranking))
    if ranking and ranking.prices:
        found.append(prices(ranking))
    if ranking and "turns" in ranking.transparency:
        found.append(transparency(ranking))
    return {table.name: table for table in found}


def leaderboards(ranking: Ranking) -> list[Table]:
    notes = [
        "Each dataset is one game between every two methods, won by the higher mean AUC, R2 or D2. "
        "A lead of 400 Elo means odds of ten to one. Brackets hold 95% intervals from resampling "
        "the datasets. Ranks within Nemenyi's critical difference cannot be told apart. "
        "Fit time is a geometric mean."
    ]
    if ranking.everyone["missing_trials"].any():
        notes.append(
            "* marks failed or skipped trials, which count against their method. 'If run' is the "
            "Elo without the games that were lost for want of any result."
        )
    tables = [_leaderboard(EVERYONE, "All methods", ranking.everyone, ranking.entrant, notes)]
    if ranking.keepers is not None:
        note = "No violation was found in any of their fits. They are rated among themselves."
        title = "Methods that keep every constraint"
        tables.append(_leaderboard(KEEPERS, title, ranking.keepers, ranking.entrant, [note]))
    if ranking.by_loss is not None:
        note = "Games are won by the lower log loss or deviance, which also reward calibration."
        title = "All methods, by loss"
        tables.append(_leaderboard(BY_LOSS, title, ranking.by_loss, ranking.entrant, [note]))
    return tables


def _leaderboard(
    name: str, title: str, board: pd.DataFrame, entrant: str | None, notes: list[str]
) -> Table:
    has_holes = board["missing_trials"].any()
    rows: list[Row] = []
    for row in board.itertuples():
        is_best = row.mean_rank == board["mean_rank"].min()
        mark: Mark = "best" if is_best else "" if row.behind_best else "tie"
        signs = ["*"] * bool(row.missing_trials) + ["(entrant)"] * (row.method == entrant)
        rows.append(
            [
                Cell(row.method, " ".join(signs), "alert" if row.method == entrant else ""),
                Cell(f"{row.elo:.0f}", f"[{row.elo_low:.0f}, {row.elo_high:.0f}]"),
                Cell(number(row.mean_rank, 1), mark=mark),
                _percent(row.win_rate),
                text.seconds(row.fit_seconds),
                *([number(row.elo_where_run, 0).replace(",", "")] if has_holes else []),
            ]
        )
    header = ["Method", "Elo", "Rank", "Wins", "Fit s", *(["If run"] if has_holes else [])]
    return Table.of(title, header, "ll", rows, *notes, name=name)


def by_dataset(sections: list[Section], ranking: Ranking | None) -> Table:
    def cell(section: Section, method: str) -> Cell:
        standing = next((s for s in section.scored if s.method == method), None)
        if not standing:
            return Cell(mark="faint")
        mean = cells.mean(section, standing, section.metrics.accuracy)
        return Cell(mean.text, cells.method(standing).detail, mean.mark)

    listed_methods = [standing.method for section in sections for standing in section.standings]
    methods = dict.fromkeys([*(ranking.everyone["method"] if ranking else ()), *listed_methods])
    rows = [[Cell(method), *(cell(section, method) for section in sections)] for method in methods]
    labels = [METRIC_LABELS[section.metrics.accuracy] for section in sections]
    usual, *others = sorted(dict.fromkeys(labels), key=labels.count, reverse=True)
    named = {
        o: [s.name for s, label in zip(sections, labels, strict=True) if label == o] for o in others
    }
    exceptions = "".join(f"; {label} for {listed(names)}" for label, names in named.items())
    notes = [f"Mean test {usual}{exceptions}. Verdicts are by paired tests, at 5% over all pairs."]
    header = ["Method", *(section.name for section in sections)]
    return Table.of("Methods by datasets", header, "l", rows, *notes, name=BY_DATASET)


def prices(ranking: Ranking) -> Table:
    rows = [
        [Cell(p.family), *(cells.with_interval(s, 4) for s in (p.monotone, p.pairwise, p.both))]
        for p in ranking.prices
    ]
    header = ["Family", "Free to monotone", "Monotone to pairwise", "Free to pairwise"]
    note = (
        "The mean AUC, R2 or D2 lost, with a 95% t interval over datasets; below zero, the "
        "constraints helped. The middle step counts only the datasets that declare pairs."
    )
    return Table(PRICES, "The price of monotonicity", header, "llll", rows, [note])


def transparency(ranking: Ranking) -> Table:
    shown = {
        "turns": ("Turns", lambda value: number(value, 1)),
        "interaction_share": ("Interaction share", _percent),
        "instability": ("Instability", _percent),
        "parameters": ("Size", lambda value: number(value, 0)),
    }
    measures = ranking.transparency
    rows = [
        [Cell(method), Cell(f"{elo:.0f}"), *(Cell(shown[name][1](row[name])) for name in measures)]
        for (method, row), elo in zip(measures.iterrows(), ranking.everyone["elo"], strict=True)
    ]
    header = ["Method", "Elo", *(shown[name][0] for name in measures)]
    note = (
        "Lower is more readable. Turns are the reversals in a model's curves, the interaction "
        "share is what main effects leave unexplained, and instability is how often a refit "
        "changes a risky row's first reason. Each is a mean over the datasets, on the first "
        "repeat. Size is the median count of weights, values or leaves."
    )
    align = "l".ljust(len(header), "r")
    return Table(TRANSPARENCY, "Measured transparency", header, align, rows, [note])


def win_rates(ranking: Ranking) -> Table:
    rates = ranking.win_rates
    rows = [
        [
            Cell(method, f"({place})"),
            *(
                Cell(mark="faint") if rival == method else Cell(f"{100 * rate:.0f}")
                for rival, rate in row.items()
            ),
        ]
        for place, (method, row) in enumerate(rates.iterrows(), start=1)
    ]
    header = ["Method", *(f"({place + 1})" for place in range(len(rates)))]
    note = "The percentage of datasets on which the row's method beats the column's."
    return Table.of("Win rates", header, "l", rows, note)


def story(results: Results, ranking: Ranking) -> list[str]:
    """What a reader would want said first, a paragraph at a time."""
    parts = [tell(ranking) for tell in (_entrant, _leader, _keepers, _price)]
    parts.append(_holes(results, ranking))
    return [paragraph for part in parts if (paragraph := " ".join(part))]


def _leader(ranking: Ranking) -> Iterator[str]:
    board, size = ranking.everyone, counted(len(ranking.accuracy), "dataset")
    first, *rest = board.itertuples()
    if not rest:
        yield f"Only {first.method} ran on these {size}, so there is nothing to rank it against."
        return
    leaders = board.loc[board["mean_rank"] == first.mean_rank, "method"]
    verb = "share first place among" if len(leaders) > 1 else "ranks first of"
    yield (
        f"Over {size}, {_some(list(leaders))} {verb} {counted(len(board), 'method')}, winning "
        f"{_percent(first.win_rate)} of the head-to-head comparisons."
    )
    rest = rest[len(leaders) - 1 :]
    if close := [row.method for row in rest if not row.behind_best]:
        rivals = "each of the others" if len(close) == len(rest) > 1 else _some(close)
        yield f"The lead over {rivals} could be chance."
    elif rest:
        yield "The lead over every other method is more than chance would give."


def _keepers(ranking: Ranking) -> Iterator[str]:
    if (board := ranking.keepers) is None:
        yield "No method was seen to keep every constraint on every dataset."
        return
    best, first = board.iloc[0], ranking.everyone.iloc[0]
    if len(board) == 1:
        yield f"Only {best.method} kept every constraint."
    else:
        yield f"{len(board)} methods kept every constraint, and {best.method} leads them."
    yield from _gap(ranking, best.method, first.method)
    close = board[~board["behind_best"] & (board["fit_seconds"] < best.fit_seconds / 2)]
    if len(close):
        quick = close.loc[close["fit_seconds"].idxmin()]
        times = best.fit_seconds / quick.fit_seconds
        yield (
            f"Of those that cannot be told from it, {quick.method} is the quickest: it "
            f"fits {times:.0f} times as fast."
        )


def _price(ranking: Ranking) -> Iterator[str]:
    steps = {
        "keeping single features monotone": ranking.mean_price.monotone,
        "adding the pairs": ranking.mean_price.pairwise,
    }
    for step, lost in steps.items():
        if not math.isnan(lost.low):
            doubt = ", which could be chance" if lost.low <= 0 <= lost.high else ""
            yield f"Over the families, {step} changes accuracy by {_change(lost, -1)}{doubt}."


def _change(estimate: Estimate, sign: int = 1) -> str:
    """A mean over datasets, which is never given without its interval and their number."""
    low, high = sorted([sign * estimate.low, sign * estimate.high])
    return (
        f"{number(sign * estimate.mean, 4, '+')} (95% interval {number(low, 4, '+')} to "
        f"{number(high, 4, '+')}, {counted(estimate.splits, 'dataset')})"
    )


def _gap(ranking: Ranking, method: str, leader: str) -> Iterator[str]:
    gaps = (ranking.accuracy[method] - ranking.accuracy[leader]).dropna()
    gap = Sample(dict(enumerate(gaps)), test_ratio=0).estimate()
    if method != leader and not math.isnan(gap.low):
        yield f"Its AUC, R2 or D2 less that of {leader} is {_change(gap)}."


def _entrant(ranking: Ranking) -> Iterator[str]:
    board = ranking.everyone
    for row in board[board["method"] == ranking.entrant].itertuples():
        place = 1 + (board["mean_rank"] < row.mean_rank).sum()
        yield (
            f"The entrant, {row.method}, takes place {place} of {len(board)}, with an Elo of "
            f"{row.elo:.0f} (95% interval {row.elo_low:.0f} to {row.elo_high:.0f})."
        )
        yield from _gap(ranking, row.method, board["method"].iloc[0])
        if place > 1:
            yield f"Its rank {'can' if row.behind_best else 'cannot'} be told from the leader's."
        kept = ranking.keeps_constraints(row.method)
        yield f"It {'kept' if kept else 'was not seen to keep'} every constraint."


def _holes(results: Results, ranking: Ranking) -> Iterator[str]:
    ranked = set(ranking.everyone["method"])
    lost = [t for t in results.lock.trials if t.status != "ok" and t.method in ranked]
    if lost:
        skipped = sum(trial.status == "skipped" for trial in lost)
        causes = {
            f"{'was' if skipped == 1 else 'were'} skipped": skipped,
            "failed or did not run": len(lost) - skipped,
        }
        counts = listed(f"{count} {cause}" for cause, count in causes.items() if count)
        methods = _some(list(dict.fromkeys(trial.method for trial in lost)))
        yield f"Of {len(results.lock.trials):,} trials, {counts}, which counts against {methods}."


def _some(methods: list[str]) -> str:
    if len(methods) <= MAX_NAMES:
        return listed(methods)
    return listed([*methods[: MAX_NAMES - 1], f"{len(methods) - MAX_NAMES + 1} others"])


def _percent(share: float) -> str:
    return text.NO_VALUE if math.isnan(share) else f"{share:.0%}"
