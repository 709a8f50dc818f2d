"""Markdown tables, each made from a published result folder."""

from collections.abc import Iterable, Mapping, Sequence
from statistics import fmean

import pandas as pd

from mgnam.constraints import KINDS
from mgnam_bench import Results
from mgnam_bench.statistics.standings import Standing, Violations, standings
from publish import papers

EMPHASIS = {"best": "**", "tie": "*"}


def headline(results: Results) -> str:
    """For each method, its AUC and its share of violated strong checks on each dataset."""
    datasets = list(results.lock.datasets)
    header = ["method", *(f"{name} AUC" for name in datasets)]
    header += [f"{name} strong violations" for name in datasets]
    rows = (
        [f"`{method}`", *map(_accuracy, row), *(_share(s.violations["strong"]) for s in row)]
        for method, row in _by_method(results).items()
    )
    return markdown(header, rows)


def violations(results: Results) -> str:
    """The largest share of violated grid checks on any dataset."""

    def worst(row: list[Standing]) -> Iterable[str]:
        for kind in KINDS:
            checked = (s.violations[kind] for s in row if s.violations[kind].checks)
            worst = max(checked, key=lambda found: (found.share, found.found), default=None)
            yield _share(worst) if worst else "not checked"

    rows = ([f"`{method}`", *worst(row)] for method, row in _by_method(results).items())
    return markdown(["method", *KINDS], rows)


def groves_accuracy(results: Results) -> str:
    rows = (
        [
            dataset,
            method,
            *_beside(auc, results.values(dataset, method, "auc")),
            *_beside(error, results.values(dataset, method, "error")),
        ]
        for dataset, methods in papers.GROVES_ACCURACY.items()
        for method, (auc, error) in methods.items()
    )
    return markdown(["dataset", "model", *_headers("AUC"), *_headers("error")], rows)


def splits_with_violations(results: Results) -> str:
    def count(dataset: str, method: str, kind: str) -> int:
        return sum(n > 0 for n in results.values(dataset, method, f"{kind}_violations").values())

    rows = (
        [
            dataset,
            method,
            *(
                f"{count(dataset, method, k)} of {len(results.lock.datasets[dataset].splits)}"
                for k in KINDS
            ),
        ]
        for dataset in papers.GROVES_ACCURACY
        for method in ("nam", "mnam", "mgnam")
    )
    return markdown(["dataset", "model", *KINDS], rows)


def gmsc_functions(results: Results) -> str:
    return _functions(results, "gmsc", papers.LATE_PAYMENTS, papers.GMSC_FUNCTIONS)


def compas_functions(results: Results) -> str:
    return _functions(results, "compas", papers.OFFENCES, papers.COMPAS_FUNCTIONS)


def workflow_accuracy(results: Results) -> str:
    rows = (
        [dataset, method, *_beside(auc, results.values(dataset, method, "auc"))]
        for dataset, methods in papers.WORKFLOW_AUC.items()
        for method, auc in methods.items()
    )
    return markdown(["dataset", "model", *_headers("AUC")], rows)


def workflow_fairness(results: Results) -> str:
    rows = (
        [
            f"{dataset}, {group}",
            method,
            *_beside(air, results.values(dataset, method, "air", group)),
            *_beside(fpr_ratio, results.values(dataset, method, "fpr_ratio", group)),
        ]
        for (dataset, group), methods in papers.WORKFLOW_FAIRNESS.items()
        for method, (air, fpr_ratio) in methods.items()
    )
    return markdown(["group", "model", *_headers("AIR"), *_headers("FPR ratio")], rows)


def hmda_importance(results: Results) -> str:
    table = pd.read_csv(results.path / "importance.csv").query("dataset == 'hmda'")
    ranked = table.sort_values("importance", ascending=False).groupby("method")["feature"]
    rows = ([m, ", ".join(ranked.get_group(m).head(5))] for m in ("xgboost-monotone", "xnn"))
    return markdown(["model", "our five most important features"], rows)


def _functions(
    results: Results,
    dataset: str,
    cells: Sequence[tuple[int, ...]],
    published: Mapping[str, Sequence[float]],
) -> str:
    groves = pd.read_csv(results.path / "groves.csv", index_col=["dataset", "method", "levels"])
    scores = groves["score"].to_dict()

    def ours(method: str, cell: Iterable[int]) -> float:
        return scores[dataset, method, " ".join(map(str, cell))]

    rows = []
    for method, values in published.items():
        origin = ours(method, [0] * len(cells[0]))
        rows.append([f"{method}, paper", *(f"{value:.2f}" for value in values)])
        rows.append([f"{method}, ours", *(f"{ours(method, c) - origin:.2f}" for c in cells)])
    return markdown(["", *(",".join(map(str, cell)) for cell in cells)], rows)


def _headers(metric: str) -> list[str]:
    return [f"published {metric}", "ours", "published is"]


def _beside(published: float, by_repeat: Mapping[int, float]) -> list[str]:
    values = by_repeat.values()
    low, high = min(values), max(values)
    place = "below" if published < low else "above" if published > high else "within"
    return [f"{published:.3f}", f"{fmean(values):.3f} ({low:.3f} to {high:.3f})", place]


def _by_method(results: Results) -> dict[str, list[Standing]]:
    columns = [standings(results, dataset) for dataset in results.lock.datasets]
    return {row[0].method: list(row) for row in zip(*columns, strict=True)}


def _accuracy(standing: Standing) -> str:
    if not standing.splits:
        return "skipped"
    emphasis = EMPHASIS.get(standing.verdict, "")
    return f"{emphasis}{standing.estimates['auc'].mean:.3f}{emphasis}"


def _share(found: Violations) -> str:
    if not found.checked:
        return "not checked"
    if found.found and not found.probed:
        return "refuted"
    return "0" if not found.found else "<1%" if found.share < 0.01 else f"{found.share:.0%}"


def markdown(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)
