"""From a table's cells and a study's settings to a dataset."""

from dataclasses import replace

import numpy as np
import pandas as pd

from mgnam.errors import InputError, did_you_mean
from mgnam_bench.tables import cells
from mgnam_bench.tables.dataset import Dataset, SplitKind
from mgnam_bench.tables.dates import time_ranks
from mgnam_bench.tables.limits import MAX_LEVELS, require_within
from mgnam_bench.tables.roles import Roles, assign_roles
from mgnam_bench.tables.schema import ColumnSchema, TableSchema
from mgnam_bench.tables.spec import Cell, DatasetSpec
from mgnam_bench.tables.table import Table


def prepare_dataset(
    name: str, table: Table, spec: DatasetSpec, test_table: Table | None = None
) -> Dataset:
    roles = assign_roles(table, spec)
    in_test = np.zeros(len(table.cells), dtype=np.int64)
    if test_table is not None:
        table = _with_test_rows(table, test_table, roles)
        in_test = np.append(in_test, np.ones(len(test_table.cells), dtype=np.int64))

    y, positive = read_target(table, roles.target, spec, roles.missing[roles.target])
    warnings = roles.warnings
    if not (labelled := ~np.isnan(y)).all():
        warnings = [
            *warnings,
            f"{(~labelled).sum():,} of {len(y):,} rows have no {roles.target!r} and are left out, "
            f"the first being row {table.cells.index[~labelled][0]}.",
        ]
        table, y, in_test = (
            replace(table, cells=table.cells[labelled]),
            y[labelled],
            in_test[labelled],
        )

    X = pd.DataFrame({name: _feature(table, name, roles) for name in roles.features}, copy=False)
    groups = {name: _labels(table, name, roles) for name in roles.references}
    split_kind, split_values = _split(table, roles, spec, in_test)
    return Dataset(
        name=name,
        task=spec.task,
        X=X.reset_index(drop=True),
        y=y,
        constraints=roles.constraints.bounded_by(X),
        target=roles.target,
        positive=positive,
        weights=None if roles.weight is None else _weights(table, roles.weight, roles),
        groups=pd.DataFrame({name: labels.astype("str").array for name, labels in groups.items()}),
        references={
            name: _level(groups[name], value, "The reference group")
            for name, value in roles.references.items()
        },
        favorable=spec.fairness.favorable,
        threshold=spec.fairness.threshold,
        split_kind=split_kind,
        split_values=split_values,
        warnings=tuple(warnings),
        schema=_schema(X, spec, roles),
    )


def read_target(
    table: Table, name: str, spec: DatasetSpec, missing: list[Cell]
) -> tuple[np.ndarray, str | None]:
    """The target as numbers, NaN where it is unknown, and the label that is coded as 1."""
    column = table.cells[name]
    if column.isna().all():
        raise InputError(f"The target {name!r} has no values.")
    if spec.task == "regression":
        if spec.positive is not None:
            raise InputError("A regression has no `positive` label. Remove it, or change `task`.")
        return cells.to_numbers(column, table.decimal, missing).to_numpy(), None

    numeric = cells.holds_numbers(column, table.decimal, missing)
    if (distinct := column.nunique()) > MAX_LEVELS:
        raise InputError(
            f"The target {name!r} has {distinct:,} values, and a classifier takes two. "
            'For an amount, set `task = "regression"`.'
        )
    labels = cells.to_labels(column, table.decimal, missing)
    if numeric or len(labels.cat.categories) > 2:
        labels = cells.to_labels(column, table.decimal, [*missing, *cells.NOT_AVAILABLE])
    _require_two_classes(labels, numeric)
    wanted = _usual_positive(labels) if spec.positive is None else spec.positive
    positive = _level(labels, wanted, "The `positive` label")
    return np.where(labels.isna(), np.nan, labels == positive), positive


def _require_two_classes(labels: pd.Series, numeric: bool) -> None:
    counts = labels.value_counts()
    if len(counts) < 2:
        raise InputError(
            f"The target {labels.name!r} has only one class, {cells.quoted(counts.index) or 'none'}"
            ". A classifier needs rows of two."
        )
    if len(counts) > 2:
        third = labels[labels == counts.index[2]]
        remedy = ' For an amount, set `task = "regression"`.' if numeric else ""
        raise InputError(
            f"The target {labels.name!r} has {len(counts):,} values, and a classifier takes two: "
            f"beside {cells.quoted(counts.index[:2])} there is {cells.example(third)}. Correct "
            f"it, or list it in `missing_values` to leave such rows out.{remedy}"
        )


def _usual_positive(labels: pd.Series) -> str:
    levels = [cells.fold(level) for level in labels.cat.categories]
    if levels in (["0", "1"], ["false", "true"]):
        return levels[1]
    raise InputError(
        f"The target {labels.name!r} holds {cells.quoted(labels.cat.categories)}. "
        "Set `positive` to the one whose probability is to be predicted."
    )


def _level(labels: pd.Series, wanted: Cell, subject: str) -> str:
    levels = {cells.fold(level): level for level in labels.cat.categories}
    text = cells.label(wanted)
    if (found := levels.get(cells.fold(text))) is not None:
        return found
    hint = did_you_mean(text, levels.values()) or f" It holds {cells.quoted(levels.values())}."
    raise InputError(f"{subject} {text!r} does not occur in column {labels.name!r}.{hint}")


def _feature(table: Table, name: str, roles: Roles) -> pd.Series:
    column, missing = table.cells[name], roles.missing[name]
    if name not in roles.categorical and cells.holds_numbers(column, table.decimal, missing):
        return cells.to_numbers(column, table.decimal, missing)
    return _labels(table, name, roles)


def _labels(table: Table, name: str, roles: Roles) -> pd.Series:
    column = table.cells[name]
    require_within(
        MAX_LEVELS,
        column.nunique(),
        f"Column {name!r}, with values such as {cells.quoted(column.dropna().head(1))},",
        "categories",
        "List it in `drop` if it is an id, a date or free text; otherwise merge its rare values.",
    )
    return cells.to_labels(column, table.decimal, roles.missing[name])


def _weights(table: Table, name: str, roles: Roles) -> np.ndarray:
    weights = cells.to_numbers(table.cells[name], table.decimal, roles.missing[name])
    if len(bad := weights[~(weights >= 0)]):
        problem = "is missing" if bad.isna().iloc[0] else "is negative"
        raise InputError(f"The weight {name!r} {problem} in row {bad.index[0]}. Use 0 or more.")
    return weights.to_numpy()


def _split(
    table: Table, roles: Roles, spec: DatasetSpec, in_test: np.ndarray
) -> tuple[SplitKind, np.ndarray | None]:
    if roles.split is None:
        return ("random", None) if spec.test_path is None else ("fixed", in_test)
    column = table.cells[roles.split]
    labels = cells.to_labels(column, table.decimal, roles.missing[roles.split])
    if len(unknown := labels[labels.isna()]):
        raise InputError(
            f"Rows are split by {roles.split!r}, which is missing in {len(unknown):,} of them, "
            f"the first being row {unknown.index[0]}. Fill it in, or delete those rows."
        )
    if spec.split_by_time is not None:
        return "time", time_ranks(column, table.decimal, spec.date_order)
    return "group", pd.factorize(labels)[0]


def _with_test_rows(table: Table, test: Table, roles: Roles) -> Table:
    """Both files as one table, so that a column has one type and one set of levels."""
    joined = {}
    for name in roles.columns:
        parts = [(table, table.cells[name]), (test, test.cells[test.find(name, "The study")])]
        columns = [column for _, column in parts]
        if table.decimal != test.decimal or len({cells.is_text(c) for c in columns}) > 1:
            columns = [_with_decimal_point(part, column) for part, column in parts]
        joined[name] = pd.concat(columns, ignore_index=True)
    rows = [f"{row} of {part.source}" for part in (table, test) for row in part.cells.index]
    decimal = table.decimal if table.decimal == test.decimal else "."
    return Table(pd.DataFrame(joined).set_axis(rows), table.source, decimal)


def _with_decimal_point(table: Table, column: pd.Series) -> pd.Series:
    if cells.is_text(column) and table.decimal == ".":
        return column
    numbers, _ = cells.parse_numbers(column, table.decimal)
    text = column.astype("str")
    return text.mask(numbers.notna() & text.str.contains("[.,]"), numbers.astype("str"))


def _schema(X: pd.DataFrame, spec: DatasetSpec, roles: Roles) -> TableSchema:
    features = [
        ColumnSchema(
            name=name,
            levels=list(column.cat.categories) if column.dtype == "category" else None,
            missing_values=roles.missing[name],
        )
        for name, column in X.items()
    ]
    return TableSchema(file_format=spec.file_format, features=features)
