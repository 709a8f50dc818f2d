"""What the pages show of a study with a leaderboard."""

from statistics import fmean

import pandas as pd

from mgnam.phrases import counted
from mgnam_bench import Results
from mgnam_bench.decisions.ranking import Ranking
from mgnam_bench.report import overall
from mgnam_bench.report.markdown import escape, markdown_table
from mgnam_bench.report.section import ranking_of, sections
from mgnam_bench.statistics.intervals import Sample
from mgnam_bench.study.file import load_study
from publish import papers
from publish.tables import markdown

FOLDER = "{folder}"  # stands for the published folder, as a page must link to it
ADAPTIVE = "mgnam-adaptive"
REGIMES = {"default": "", "tuned": "-tuned", "blended": "-blended"}  # and their names' endings


def setup(results: Results) -> str:
    lock, machine = results.lock, results.lock.machine
    budget = f"with {lock.tuning.trials} candidates for each search"
    repeats = [len(record.splits) for record in lock.datasets.values()]
    fewest, most = min(repeats), max(repeats)
    splits = counted(most, "repeat") if fewest == most else f"{fewest} to {most} repeats"
    cap = f", each cut to at most {lock.max_rows:,} rows" if lock.max_rows else ""
    is_usual = lock.repeats == load_study(lock.name).repeats
    return (
        f"`mgnam run {lock.name}{'' if is_usual else f' --repeats {lock.repeats}'}`: "
        f"{counted(len(lock.methods), 'method')}, "
        f"{budget if lock.tuning.trials else 'at their defaults'}, in {splits} on "
        f"{counted(len(lock.datasets), 'dataset')}{cap}. It ran on {machine['cores']} "
        f"{machine['architecture']} cores with {machine['memory']}. "
        f"Its [summary]({FOLDER}/summary.md) has intervals, fairness and times."
    )


def story(results: Results) -> str:
    return escape(" ".join(overall.story(results, _ranking(results))))


def leaderboard(results: Results) -> str:
    return _overall(results, overall.EVERYONE)


def constrained(results: Results) -> str:
    return _overall(results, overall.KEEPERS)


def by_dataset(results: Results) -> str:
    return _overall(results, overall.BY_DATASET)


def price(results: Results) -> str:
    return _overall(results, overall.PRICES)


def by_loss(results: Results) -> str:
    return _overall(results, overall.BY_LOSS)


def transparency(results: Results) -> str:
    figure = f"![Elo against transparency]({FOLDER}/figures/leaderboard-transparency.svg)"
    return f"{_overall(results, overall.TRANSPARENCY)}\n\n{figure}"


def stress(results: Results) -> str:
    return f"![What constraints buy]({FOLDER}/figures/constraints-stress.svg)"


def figures(results: Results) -> str:
    shown = {"ranks": "Mean ranks", "time": "Elo against fit time"}
    return "\n\n".join(
        f"![{alt}]({FOLDER}/figures/leaderboard-{n}.svg)" for n, alt in shown.items()
    )


def adaptive(results: Results) -> str:
    """The adaptive model less each other method in the same regime, over the datasets."""
    accuracy, rows = _ranking(results).accuracy, []
    for rival in (name for name in accuracy if f"{name}-blended" in accuracy and name != ADAPTIVE):
        gaps = (accuracy[ADAPTIVE + end] - accuracy[rival + end] for end in REGIMES.values())
        rows.append([f"`{rival}`", *map(_gap, gaps)])
    return markdown([f"`{ADAPTIVE}` less", *REGIMES], rows)


def _gap(gaps: pd.Series) -> str:
    gap = Sample(dict(enumerate(gaps.dropna())), test_ratio=0).estimate()
    ahead = f"ahead on {(gaps > 0).sum()} of {gap.splits}"
    return f"{gap.mean:+z.4f} ({gap.low:+z.4f} to {gap.high:+z.4f}), {ahead}"


def fixed_splits(results: Results) -> str:
    def mean(dataset: str, method: str, metric: str, power: int) -> str:
        values = results.values(dataset, method, metric).values()
        return f"{fmean(value**power for value in values):.2f}" if values else "-"

    ours = (
        [
            f"`{method}`",
            mean("auto-mpg", method, "rmse", 2),
            mean("cleveland", method, "accuracy", 1),
        ]
        for method in _ranking(results).everyone["method"]
    )
    return markdown(["", "`auto-mpg` MSE", "`cleveland` accuracy"], [*papers.FIXED_SPLITS, *ours])


def _overall(results: Results, name: str) -> str:
    table = overall.overall_tables(sections(results), _ranking(results))[name]
    return f"{markdown_table(table)}\n\n{escape(' '.join(table.notes))}"


def _ranking(results: Results) -> Ranking:
    if not (ranking := ranking_of(results)):
        raise ValueError(f"{results.path} has too few datasets for a leaderboard.")
    return ranking
