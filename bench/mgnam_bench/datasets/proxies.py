"""Features that tell a model which group a person is in. A study must say that it means them."""

import pandas as pd

from mgnam.fairness.groups import group_label
from mgnam.fairness.sources import group_predictability
from mgnam.schema.text import quoted
from mgnam_bench.datasets.dataset import Dataset

ALMOST_EXACTLY = 0.99  # AUC in telling a group from its reference, on rows held out


def group_problem(dataset: Dataset) -> str | None:
    """What lets a model know a group that is not among `fairness.may_use`, with the remedy."""
    barred = [c.name for c in dataset.schema.groups if c.name not in dataset.may_use]
    for column in (column for column in barred if column in dataset.X):
        return f"The group column {column!r} is a feature. {_remedy('it', column)}"
    for column in barred:
        found = dataset.predictability
        for value in dataset.groups[column].dropna().unique():
            own = found[found["group"] == group_label(column, value)]
            if (auc := own["auc"].max()) >= ALMOST_EXACTLY:
                alone = own["feature"][own["auc"] >= ALMOST_EXACTLY].dropna().tolist()
                names = alone or _fewest_revealing(dataset, column, value, own["feature"].dropna())
                verb, what = ("each reveal", "them") if alone else ("together reveal", "one")
                if len(names) == 1:
                    verb, what = "reveals", "it"
                return (
                    f"{quoted(names)} {verb} who is {value!r} in the group column {column!r} "
                    f"(AUC {auc:.3f}), so a model can decide by it. {_remedy(what, column)}"
                )
    return None


def _fewest_revealing(dataset: Dataset, column: str, value: str, features: pd.Series) -> list[str]:
    """Leaves out ever smaller blocks of features for as long as the rest still reveal the group."""
    reference = {column: dataset.references[column]}
    two_groups = dataset.groups[[column]].where(lambda g: g.isin([value, *reference.values()]))
    names, size = features.tolist()[::-1], len(features)  # the least telling go first
    while size > 1:
        size = (size + 1) // 2
        for block in [names[start : start + size] for start in range(0, len(names), size)]:
            if rest := [name for name in names if name not in block]:
                found = group_predictability(dataset.X[rest], two_groups, reference)
                names = rest if found["auc"].max() >= ALMOST_EXACTLY else names
    return names[::-1]


def _remedy(what: str, column: str) -> str:
    return f"List {what} in `drop`; or, if that is meant, list {column!r} in `fairness.may_use`."
