"""What the pages show of a study with a leaderboard."""

from statistics import fmean, geometric_mean

from mgnam.phrases import counted
from mgnam_bench import Results
from mgnam_bench.decisions.ranking import Ranking
from mgnam_bench.report import overall
from mgnam_bench.report.markdown import escape, markdown_table
from mgnam_bench.report.section import ranking_of, sections
from mgnam_bench.report.text import METRIC_LABELS
from publish import papers
from publish.tables import markdown

FOLDER = "{folder}"  # stands for the published folder, as a page must link to it
ADAPTIVE, TIMED_AGAINST = "mgnam-adaptive", "lightgbm-pairwise"
BOOSTERS = ("lightgbm-pairwise", "xgboost-pairwise")


def setup(results: Results) -> str:
    lock, machine = results.lock, results.lock.machine
    tuning = (
        f"{lock.tuning.trials} tuning trials each" if lock.tuning.trials else "at their defaults"
    )
    return (
        f"`mgnam run {lock.name} --repeats {lock.repeats}`: "
        f"{counted(len(lock.methods), 'method')}, {tuning}, on "
        f"{counted(len(lock.datasets), 'dataset')}. It ran on {machine['cores']} "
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


def figures(results: Results) -> str:
    shown = {"ranks": "Mean ranks and their ties", "time": "Elo against fit time"}
    return "\n\n".join(
        f"![{alt}]({FOLDER}/figures/leaderboard-{n}.svg)" for n, alt in shown.items()
    )


def adaptive(results: Results) -> str:
    """By dataset: how far behind the better pairwise booster, and in what share of the time."""
    accuracy, rows, gaps, ratios = _ranking(results).accuracy, [], [], []
    for section in sections(results):
        means = accuracy.loc[section.name]
        seconds = {standing.method: standing.seconds("fit") for standing in section.standings}
        gaps.append((booster := means[list(BOOSTERS)].max()) - means[ADAPTIVE])
        ratios.append(seconds[ADAPTIVE] / seconds[TIMED_AGAINST])
        figures = (
            f"{means[ADAPTIVE]:.4f}",
            f"{booster:.4f}",
            f"{gaps[-1]:+z.4f}",
            f"{ratios[-1]:.2f}",
        )
        rows.append([section.name, METRIC_LABELS[section.metrics.accuracy], *figures])
    rows.append(["**mean**", "", "", "", f"{fmean(gaps):+z.4f}", f"{geometric_mean(ratios):.2f}"])
    header = ["dataset", "metric", f"`{ADAPTIVE}`", "better booster", "behind by", "time ratio"]
    return markdown(header, rows)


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
