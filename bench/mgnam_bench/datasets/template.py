"""A first study file for a user's table. What only the user can decide is left as a comment."""

import json
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from mgnam.errors import InputError
from mgnam_bench.datasets import association, suspicions
from mgnam_bench.datasets.target import read_target
from mgnam_bench.files import cells
from mgnam_bench.files.limits import MAX_LEVELS
from mgnam_bench.files.table import UNNAMED, Table
from mgnam_bench.study.spec import DatasetSpec

_MOST_LABELS = 10  # A numeric target with more values is taken for an amount.
_MOST_SUGGESTIONS = 8
_GROUP_WORDS = {"sex", "gender", "race", "ethnicity", "ethnic", "religion", "nationality"}
_GROUP_WORDS |= {"marital", "disability", "age"}


@dataclass(frozen=True)
class _Survey:
    """A table's columns, by what they seem to hold."""

    numbers: dict[str, pd.Series]
    labels: dict[str, pd.Series]
    too_varied: list[str]  # text that cannot be a category

    @cached_property
    def ids(self) -> list[str]:
        columns = self.numbers | self.labels
        return [name for name, column in columns.items() if suspicions.looks_like_id(column)]


def settle_target(table: Table, spec: DatasetSpec) -> DatasetSpec:
    """`spec` with the target's own spelling, and a task and a positive label that fit it."""
    target = table.find(spec.target or "", "--target")
    column, missing = table.cells[target], list(spec.missing_values)
    spec = spec.model_copy(update={"target": target})
    if "task" not in spec.model_fields_set and spec.positive is None:
        is_amount = column.nunique() > _MOST_LABELS
        if is_amount and cells.holds_numbers(column, table.decimal, missing):
            spec = spec.model_copy(update={"task": "regression"})
    if spec.task == "classification" and spec.positive is None:
        labels = cells.to_labels(column, table.decimal, [*missing, *cells.NOT_AVAILABLE])
        commonest = labels.value_counts().index[:2]
        if len(commonest) and {*map(cells.fold, commonest)} not in ({"0", "1"}, {"false", "true"}):
            spec = spec.model_copy(update={"positive": commonest[-1]})
    return spec


def study_text(name: str, table: Table, spec: DatasetSpec, methods: Sequence[str]) -> str:
    """`spec` comes from `settle_target`."""
    assert spec.target is not None
    y, classes = read_target(table, spec.target, spec, list(spec.missing_values))
    positive = None if classes is None else classes[1]
    known = ~np.isnan(y)
    survey = _survey(replace(table, cells=table.cells[known].drop(columns=spec.target)), spec)
    groups = _likely_groups(survey)
    outcome = _toml(spec.target)
    if positive is not None:
        outcome = f"the chance that {outcome} is {_toml(positive)}"
    lines = [
        f"# A study of {_toml(table.source)}: {len(y):,} rows.",
        "# Lines that start with # are suggestions. Remove the # from those that you agree with.",
        "",
        "repeats = 10",
        "test_size = 0.25",
        "seed = 0",
        "methods = [  # `mgnam list` shows them all",
        *(f"  {_toml(method)}," for method in methods),
        "]",
        "",
        f"[datasets.{name}]",
        *_reading_lines(spec, positive),
        *(_loss_lines(y[known], survey) if positive is None else []),
        *_column_lines(survey, spec),
        "",
        f"[datasets.{name}.constraints]",
        *_constraint_lines(survey, y[known], outcome, excluded={*groups, *survey.ids}),
        "",
        *_fairness_lines(name, groups, positive),
        "[select]",
        "margin = 0.005  # AUC (or R2) worth giving up for a stronger guarantee or a simpler model",
        *([] if positive is None else ["# min_air = 0.8", "# max_fpr_ratio = 1.25"]),
    ]
    return "\n".join(lines) + "\n"


def dataset_name(file_name: str) -> str:
    """A name that needs no quoting, in TOML or in a shell."""
    return re.sub(r"[^a-z0-9]+", "_", file_name.split(".")[0].lower()).strip("_") or "data"


def _survey(table: Table, spec: DatasetSpec) -> _Survey:
    survey, missing = _Survey({}, {}, []), list(spec.missing_values)
    for name, column in table.cells.items():
        if name.startswith(UNNAMED) or column.isna().all():
            continue
        if cells.holds_numbers(column, table.decimal, missing):
            numbers = cells.parse_numbers(column, table.decimal, missing)[0]
            survey.numbers[name] = numbers.where(np.isfinite(numbers))
        elif column.nunique() > MAX_LEVELS:
            survey.too_varied.append(name)
        else:
            survey.labels[name] = cells.to_labels(column, table.decimal, missing)
    if not survey.numbers and not survey.labels:
        raise InputError(f"{table.source} has no column beside the target that could be a feature.")
    return survey


def _reading_lines(spec: DatasetSpec, positive: str | None) -> Iterator[str]:
    assert spec.path is not None
    yield f"path = {_toml(spec.path.as_posix())}"
    for key, value in spec.file_format.model_dump(exclude_defaults=True).items():
        yield f"{key} = {_toml(value)}"
    yield f"target = {_toml(spec.target)}"
    yield f'task = "{spec.task}"'
    if spec.positive is not None:
        yield f"positive = {_toml(positive)}  # the label whose probability is predicted"


def _loss_lines(y: np.ndarray, survey: _Survey) -> Iterator[str]:
    if y.min() >= 0:
        loss = "gamma" if y.min() > 0 else "tweedie" if (y % 1).any() else "poisson"
        yield f'# loss = "{loss}"  # for counts and amounts: poisson, gamma or tweedie'
        for name in [n for n in survey.numbers if {"expo", "exposure"} & set(cells.words(n))][:1]:
            yield f"# exposure = {_toml(name)}  # the target is a total over this much time"


def _column_lines(survey: _Survey, spec: DatasetSpec) -> Iterator[str]:
    yield f"# Read as numbers: {_toml(list(survey.numbers))}"
    yield f"# Read as categories: {_toml(list(survey.labels))}"
    if survey.too_varied:
        also = f"; these look like ids too: {_toml(survey.ids)}" if survey.ids else ""
        yield f"drop = {_toml(survey.too_varied)}  # too varied to be categories{also}"
    else:
        yield f"# drop = {_toml(survey.ids)}  # ids, and all that is not known when deciding"
    yield "# categorical = []  # numbers that stand for categories"
    if spec.missing_values:
        yield f"missing_values = {_toml(spec.missing_values)}"
    else:
        yield "# missing_values = []  # codes and words that mean unknown"
    codes = {name: suspicions.special_codes(column) for name, column in survey.numbers.items()}
    found = {name: values for name, values in codes.items() if values}
    yield f"# special_values = {_toml(found or [])}  # codes that each keep a risk of their own"
    yield "# Splits are random, unless you set split_by_group, split_by_time or test_path."


def _constraint_lines(
    survey: _Survey, y: np.ndarray, outcome: str, excluded: Collection[str]
) -> Iterator[str]:
    rows = association.sample_rows(len(y))
    names = [name for name in survey.numbers if name not in excluded]
    trends = {name: association.trend(survey.numbers[name].iloc[rows], y[rows]) for name in names}
    clearest = sorted(trends, key=lambda name: -abs(trends[name]))[:_MOST_SUGGESTIONS]
    yield f"# What must hold of {outcome}. The data lean as below,"
    yield "# but declare only what you know to be right."
    yield f"# increasing = {_toml([name for name in clearest if trends[name] > 0])}"
    yield f"# decreasing = {_toml([name for name in clearest if trends[name] < 0])}"
    yield '# Chains of features in one unit, most important first, as [["late_90", "late_30"]].'
    yield "# strong = []  # a step in the first always counts at least as much"
    yield "# weak = []  # it does so where the two are equal"


def _likely_groups(survey: _Survey) -> dict[str, str]:
    """Columns named like a protected trait, each with its commonest value."""
    groups = {}
    for name, column in (survey.numbers | survey.labels).items():
        if _GROUP_WORDS & set(cells.words(name)) and 2 <= column.nunique() <= 12:
            groups[name] = cells.label(column.value_counts().index.tolist()[0])
    return groups


def _fairness_lines(name: str, groups: dict[str, str], positive: str | None) -> list[str]:
    wanted = "a high prediction" if positive is None else f"the prediction {_toml(positive)}"
    threshold = "# approval_rate = 0.8  # or `threshold`, a probability; else the base rate sets it"
    return [
        f"[datasets.{name}.fairness]",
        f"# favorable = 0  # 1 if a person wants {wanted}, and 0 if not",
        *([] if positive is None else [threshold]),
        "# Each column's reference group; the commonest is suggested. These stop being features.",
        f"# groups = {_toml(groups)}",
        "# bands = {}  # cuts a column of numbers into groups, as { age = [25, 62] }",
        "",
    ]


def _toml(value: object) -> str:
    """A value on one line, so that users' text can end neither a string nor a comment."""
    if isinstance(value, dict):
        entries = ", ".join(f"{_toml(key)} = {_toml(entry)}" for key, entry in value.items())
        return f"{{ {entries} }}" if entries else "{}"
    return json.dumps(value, ensure_ascii=False).replace("\x7f", r"\u007f")
