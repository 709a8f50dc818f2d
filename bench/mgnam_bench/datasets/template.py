"""A first study file for a user's table. What only the user can decide is left as a comment."""

import json
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from mgnam.errors import InputError
from mgnam.schema.levels import to_labels
from mgnam.schema.numbers import NOT_AVAILABLE, holds_numbers, parse_numbers, to_numbers
from mgnam.schema.special import without_codes
from mgnam.schema.text import fold, quoted
from mgnam_bench.datasets import association, suspicions, twins
from mgnam_bench.datasets.identifiers import identifies_rows
from mgnam_bench.datasets.protected import Suggestion, suggest_groups
from mgnam_bench.datasets.target import read_target
from mgnam_bench.files import cells
from mgnam_bench.files.limits import MAX_LEVELS
from mgnam_bench.files.table import UNNAMED, Table
from mgnam_bench.study.spec import DatasetSpec

_MOST_LABELS = 10  # A numeric target with more values is taken for an amount.
_MOST_SUGGESTIONS = 8


@dataclass(frozen=True)
class _Survey:
    """A table's columns, by what they seem to hold."""

    numbers: dict[str, pd.Series]
    labels: dict[str, pd.Series]
    unusable: list[str]  # ids, names, dates, and text too varied to be a category

    @cached_property
    def codes(self) -> dict[str, list[int]]:
        found = {name: suspicions.special_codes(column) for name, column in self.numbers.items()}
        return {name: codes for name, codes in found.items() if codes}


@dataclass(frozen=True)
class Draft:
    text: str
    remarks: list[str]  # what its reader must not overlook


def draft_study(name: str, table: Table, spec: DatasetSpec, methods: Sequence[str]) -> Draft:
    spec = _with_task(table, spec)
    assert spec.target is not None
    suggested = _suggested_positive(table, spec)
    tentative = spec if suggested is None else spec.model_copy(update={"positive": suggested})
    y, classes = read_target(table, spec.target, tentative, list(spec.missing_values))
    positive = None if classes is None else classes[1]
    known = ~np.isnan(y)
    others = table.cells[known].drop(columns=[spec.target, spec.exposure], errors="ignore")
    survey = _survey(replace(table, cells=others), spec)
    if spec.exposure is not None:  # Trends are those of the rate.
        exposure = to_numbers(table.cells[spec.exposure], table.decimal, list(spec.missing_values))
        y = y / exposure.where(exposure > 0, 1.0).to_numpy()
    groups = suggest_groups(survey.numbers | survey.labels, survey.codes)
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
        *_reading_lines(spec),
        *_positive_lines(spec, classes, is_suggestion=suggested is not None),
        *(_loss_lines(y[known], survey, spec) if positive is None else []),
        *_column_lines(survey, spec),
        *_split_lines(survey, y[known]),
        "",
        f"[datasets.{name}.constraints]",
        *_constraint_lines(survey, y[known], outcome, excluded=groups.columns),
        "",
        *_fairness_lines(name, groups, positive),
        "[select]",
        "margin = 0.005  # AUC (or R2) worth giving up for a stronger guarantee or a simpler model",
        *([] if positive is None else ["# min_air = 0.8", "# max_fpr_ratio = 1.25"]),
    ]
    return Draft("\n".join(lines) + "\n", list(_remarks(survey, groups.columns)))


def dataset_name(file_name: str) -> str:
    """A name that needs no quoting, in TOML or in a shell."""
    return re.sub(r"[^a-z0-9]+", "_", file_name.split(".")[0].lower()).strip("_") or "data"


def _with_task(table: Table, spec: DatasetSpec) -> DatasetSpec:
    """`spec` with the target's own spelling, and a task that fits it."""
    target = table.find(spec.target or "", "--target")
    column, settled = table.cells[target], {"target": target}
    if "task" not in spec.model_fields_set and spec.positive is None:
        is_varied = column.nunique() > _MOST_LABELS
        if is_varied and holds_numbers(column, table.decimal, list(spec.missing_values)):
            settled["task"] = "regression"
    if spec.exposure is not None:
        settled["exposure"] = table.find(spec.exposure, "--exposure")
        if spec.loss is None:
            raise InputError('An exposure needs a `loss`: "poisson", "gamma" or "tweedie".')
        if settled["exposure"] == target:
            raise InputError(f"The target {target!r} cannot also be the `exposure`.")
    return spec.model_copy(update=settled)


def _suggested_positive(table: Table, spec: DatasetSpec) -> str | None:
    """The rarer label, where neither the user nor the labels themselves say which is positive."""
    if spec.task != "classification" or spec.positive is not None:
        return None
    absent = [*spec.missing_values, *NOT_AVAILABLE]
    labels = to_labels(table.cells[spec.target], table.decimal, absent)
    commonest = labels.value_counts().index[:2]
    if commonest.empty or {*map(fold, commonest)} in ({"0", "1"}, {"false", "true"}):
        return None
    return str(commonest[-1])


def _remarks(survey: _Survey, protected: list[str]) -> Iterator[str]:
    if survey.unusable:
        yield (
            f"`drop` lists {quoted(survey.unusable)}: ids, names, dates and free text are no "
            "features."
        )
    if survey.codes:
        found = suspicions.described_codes(pd.DataFrame(survey.numbers), survey.codes)
        yield (
            f"`special_values` lists what stands apart from the rest of its column: {found}. "
            "Remove any that is an amount and not a code."
        )
    if protected:
        yield (
            f"Protected traits, by their names: {quoted(protected)}. They are features until you "
            "accept the suggested `groups` and `bands`, or list them in `drop`."
        )


def _survey(table: Table, spec: DatasetSpec) -> _Survey:
    survey, missing = _Survey({}, {}, []), list(spec.missing_values)
    for name, column in table.cells.items():
        if name.startswith(UNNAMED) or column.isna().all():
            continue
        if identifies_rows(table, name, missing):
            survey.unusable.append(name)
        elif holds_numbers(column, table.decimal, missing):
            numbers = parse_numbers(column, table.decimal, missing)[0]
            survey.numbers[name] = numbers.where(np.isfinite(numbers))
        elif column.nunique() > MAX_LEVELS:
            survey.unusable.append(name)
        else:
            survey.labels[name] = to_labels(column, table.decimal, missing)
    if not survey.numbers and not survey.labels:
        raise InputError(f"{table.source} has no column beside the target that could be a feature.")
    return survey


def _reading_lines(spec: DatasetSpec) -> Iterator[str]:
    assert spec.path is not None
    yield f"path = {_toml(spec.path.as_posix())}"
    for key, value in spec.file_format.model_dump(exclude_defaults=True).items():
        yield f"{key} = {_toml(value)}"
    yield f"target = {_toml(spec.target)}"
    yield f'task = "{spec.task}"'


def _positive_lines(
    spec: DatasetSpec, classes: list[str] | None, *, is_suggestion: bool
) -> Iterator[str]:
    if classes and is_suggestion:
        other, positive = map(_toml, classes)
        yield f"# Required: the label whose probability is predicted, {positive} or {other}."
        yield f"# positive = {positive}"
    elif classes and spec.positive is not None:
        yield f"positive = {_toml(classes[1])}  # the label whose probability is predicted"


def _loss_lines(y: np.ndarray, survey: _Survey, spec: DatasetSpec) -> Iterator[str]:
    if spec.loss is not None:
        yield f'loss = "{spec.loss}"'
    elif y.min() >= 0:
        loss = "gamma" if y.min() > 0 else "tweedie" if (y % 1).any() else "poisson"
        yield f'# loss = "{loss}"  # for counts and amounts: poisson, gamma or tweedie'
    meaning = "# the target is a total over this much time"
    likely = [name for name in survey.numbers if {"expo", "exposure"} & set(cells.words(name))]
    if spec.exposure is not None:
        yield f"exposure = {_toml(spec.exposure)}  {meaning}"
    elif likely and y.min() >= 0:
        yield f"# exposure = {_toml(likely[0])}  {meaning}"


def _column_lines(survey: _Survey, spec: DatasetSpec) -> Iterator[str]:
    yield f"# Read as numbers: {_toml(list(survey.numbers))}"
    yield f"# Read as categories: {_toml(list(survey.labels))}"
    drop = f"drop = {_toml(survey.unusable)}  # ids, and all that is not known when deciding"
    yield drop if survey.unusable else f"# {drop}"
    yield "# categorical = []  # numbers that stand for categories"
    yield '# ordered = {}  # categories that constraints may name, as { size = ["small", "large"] }'
    if spec.missing_values:
        yield f"missing_values = {_toml(spec.missing_values)}"
    else:
        yield "# missing_values = []  # codes and words that mean unknown"
    special = f"special_values = {_toml(survey.codes or [])}  # codes, each with a risk of its own"
    yield special if survey.codes else f"# {special}"


def _split_lines(survey: _Survey, y: np.ndarray) -> Iterator[str]:
    columns = survey.numbers | survey.labels
    X = pd.DataFrame({name: columns[name] for name in columns if name not in survey.unusable})
    if len(X) <= twins.MOST_ROWS and (share := twins.share_of_twins(X, y)):
        yield f"split_by_twins = true  # about {share:.0%} of the rows have a near copy"
        yield "# Or else set split_by_group, split_by_time or test_path."
    else:
        yield "# Splits are random, unless you set split_by_group, split_by_time or test_path."


def _constraint_lines(
    survey: _Survey, y: np.ndarray, outcome: str, excluded: Collection[str]
) -> Iterator[str]:
    rows = association.sample_rows(len(y))
    names = [name for name in survey.numbers if name not in excluded]
    ordinary = without_codes(pd.DataFrame(survey.numbers).iloc[rows], survey.codes)
    trends = {name: association.trend(ordinary[name], y[rows]) for name in names}
    clearest = sorted(trends, key=lambda name: -abs(trends[name]))[:_MOST_SUGGESTIONS]
    yield f"# What must hold of {outcome}. The data lean as below,"
    yield "# but declare only what you know to be right."
    yield f"# increasing = {_toml([name for name in clearest if trends[name] > 0])}"
    yield f"# decreasing = {_toml([name for name in clearest if trends[name] < 0])}"
    yield '# Chains of features in one unit, most important first, as [["late_90", "late_30"]].'
    yield "# strong = []  # a step in the first always counts at least as much"
    yield "# weak = []  # it does so where the two are equal"


def _fairness_lines(name: str, groups: Suggestion, positive: str | None) -> Iterator[str]:
    wanted = "a high prediction" if positive is None else f"the prediction {_toml(positive)}"
    yield f"[datasets.{name}.fairness]"
    yield f"# favorable = 0  # 1 if a person wants {wanted}, and 0 if not"
    if positive is not None:
        yield "# approval_rate = 0.8  # or `threshold`, a probability; else the base rate sets it"
    yield "# Each column's reference group; the commonest is suggested. These stop being features."
    yield f"# groups = {_toml(groups.references)}"
    yield f"# bands = {_toml(groups.bands)}  # cuts numbers into groups, as {{ age = [25, 62] }}"
    if len(groups.columns) > 1:
        yield f"# intersections = {_toml([groups.columns[:2]])}  # crossed groups"
    yield ""


def _toml(value: object) -> str:
    """A value on one line, so that users' text can end neither a string nor a comment."""
    if isinstance(value, dict):
        entries = ", ".join(f"{_toml(key)} = {_toml(entry)}" for key, entry in value.items())
        return f"{{ {entries} }}" if entries else "{}"
    return json.dumps(value, ensure_ascii=False).replace("\x7f", r"\u007f")
