"""From a table's cells and a study's settings to a dataset."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from mgnam.constraints import Constraints
from mgnam.errors import InputError
from mgnam.model.grades import check_cuts
from mgnam.schema.levels import UNSEEN, Levels, to_labels
from mgnam.schema.numbers import holds_numbers, to_numbers, unit
from mgnam.schema.special import Codes, codes_by_feature, without_codes
from mgnam.schema.text import example, fold, is_text, label, quoted
from mgnam_bench.datasets.dataset import Dataset, SplitKind
from mgnam_bench.datasets.existing_scores import read_existing_score
from mgnam_bench.datasets.groups import band_names, read_groups
from mgnam_bench.datasets.identifiers import require_no_units
from mgnam_bench.datasets.roles import Roles, assign_roles
from mgnam_bench.datasets.target import loss_of, read_offset, read_target
from mgnam_bench.datasets.twins import found_twins, twin_groups
from mgnam_bench.files import cells
from mgnam_bench.files.dates import time_ranks
from mgnam_bench.files.limits import MAX_LEVELS, require_within
from mgnam_bench.files.schema import ColumnSchema, TableSchema
from mgnam_bench.files.table import Table, refuse_rows
from mgnam_bench.study.spec import DatasetSpec


def prepare_dataset(
    name: str,
    table: Table,
    spec: DatasetSpec,
    test_table: Table | None = None,
    scores: Sequence[str] = (),
) -> Dataset:
    roles = assign_roles(table, spec, scores)
    table.require_values(roles.columns)
    warnings = [*table.warnings, *roles.warnings]
    in_test = np.zeros(len(table.cells), dtype=np.int64)
    if test_table is not None:
        table = _with_test_rows(table, test_table, roles)
        in_test = np.append(in_test, np.ones(len(test_table.cells), dtype=np.int64))

    y, classes = read_target(table, roles.target, spec, roles.missing[roles.target])
    if not (labelled := ~np.isnan(y)).all():
        warnings.append(
            f"{(~labelled).sum():,} of {len(y):,} rows have no {roles.target!r} and are left out, "
            f"the first being row {table.cells.index[~labelled][0]}."
        )
        table = replace(table, cells=table.cells[labelled])
        y, in_test = y[labelled], in_test[labelled]

    X = pd.DataFrame({name: _feature(table, name, roles) for name in roles.features}, copy=False)
    special = _special_values(X, spec, roles)
    warnings += _about_codes(table, X, spec, roles)
    schema = _schema(table, X, special, classes, spec, roles)
    groups, references = read_groups(table, schema, roles.references)
    split_kind, split_values = _split(table, roles, spec, None if test_table is None else in_test)
    loss = loss_of(spec)
    decides = loss.classifies and spec.fairness.decision_rule.states_cutoff
    spec.reasons.check(schema.features, decides)
    _check_calibration(spec, roles)
    existing = {
        key: read_existing_score(table, own, [*roles.missing[own], *roles.special[own]], loss)
        for key, own in roles.scores.items()
    }
    dataset = Dataset(
        name=name,
        task=spec.task,
        X=X.reset_index(drop=True),
        y=y,
        constraints=_bounded(roles, without_codes(X, special)),
        target=roles.target,
        positive=None if classes is None else classes[1],
        weights=_multiplier(table, schema.weight, "weight", allow_zero=True),
        loss=loss.name,
        exposure=_multiplier(table, schema.exposure, "exposure", allow_zero=False),
        offset=read_offset(table, schema.offset, loss),
        tweedie_power=spec.tweedie_power,
        special_values=special,
        existing_scores=pd.DataFrame(existing),
        groups=groups,
        references=references,
        may_use=tuple(table.find_all(spec.fairness.may_use, "`fairness.may_use`")),
        decision_rule=spec.fairness.decision_rule,
        split_kind=split_kind,
        split_by=roles.split,
        split_values=split_values,
        grades=tuple(spec.grades),
        portfolio_rate=spec.portfolio_rate,
        balance=spec.balance,
        reasons=spec.reasons,
        banding=spec.scorecard,
        rationale=roles.rationale,
        notes=tuple(spec.notes),
        warnings=tuple(warnings),
        schema=schema,
    )
    return _with_twins_together(dataset, spec.split_by_twins)


def _with_twins_together(dataset: Dataset, stated: bool | None) -> Dataset:
    """Unless the study says either way, a split that would be random goes by any twins."""
    if stated is False or dataset.split_kind != "random":
        return dataset
    groups = twin_groups(dataset.X) if stated else found_twins(dataset.X, dataset.rates)
    if groups is None:
        return dataset
    warning = (
        "Many rows have a near copy with much the same target, so each set of such twins stays on "
        "one side of a split. If a column says which belong together, name it in `split_by_group`."
    )
    warnings = dataset.warnings if stated else (*dataset.warnings, warning)
    return replace(
        dataset, split_kind="group", split_by="twins", split_values=groups, warnings=warnings
    )


def _check_calibration(spec: DatasetSpec, roles: Roles) -> None:
    check_cuts(spec.grades, loss_of(spec))
    if spec.grades and "grade" in map(fold, roles.columns):
        raise InputError("`grades` adds a column 'grade', and the study uses one. Rename that.")
    if spec.portfolio_rate is not None:
        loss_of(spec).link.require_mean(spec.portfolio_rate, "`portfolio_rate`")


def _bounded(roles: Roles, X: pd.DataFrame) -> Constraints:
    """Constraints hold over all `ordered` levels, even one that no row has."""
    stated = roles.constraints
    for name in (name for name in stated.signs if X[name].dtype == "category"):
        raise InputError(
            f"A constraint names {name!r}, which holds categories. List its levels in `ordered`, "
            "least first, or remove the constraint."
        )
    ranks = {n: (0, len(levels) - 1) for n, levels in roles.ordered.items() if n in stated.signs}
    return stated.with_bounds(ranks | stated.bounds).bounded_by(X)


def _feature(table: Table, name: str, roles: Roles) -> pd.Series:
    column, missing = table.cells[name], roles.missing[name]
    if levels := roles.ordered.get(name):
        schema = ColumnSchema(name=name, ordered=levels, missing_values=missing)
        return schema.read(column, table.decimal)
    if name not in roles.categorical and holds_numbers(column, table.decimal, missing):
        return to_numbers(column, table.decimal, missing, roles.special[name])
    if name not in roles.categorical:
        require_no_units(column)
    return _labels(table, name, roles)


def _labels(table: Table, name: str, roles: Roles) -> pd.Series:
    column = table.cells[name]
    require_within(
        MAX_LEVELS,
        column.nunique(),
        f"Column {name!r}, with values such as {quoted(column.dropna().head(1))},",
        "categories",
        "List it in `drop` if it is an id, a date or free text; otherwise merge its rare values.",
    )
    return to_labels(column, table.decimal, roles.missing[name])


def _special_values(X: pd.DataFrame, spec: DatasetSpec, roles: Roles) -> Codes:
    stated = spec.special_values
    # A rank is no amount, so none can be a code.
    X = X.assign(**{name: X[name].astype("category") for name in roles.ordered})
    codes = codes_by_feature(
        stated if isinstance(stated, list) else {name: roles.special[name] for name in X}, X
    )
    for name, own in codes.items():
        if both := set(map(label, own)) & set(map(label, roles.missing[name])):
            raise InputError(
                f"Column {name!r} has {min(both)} in both `missing_values` and `special_values`. "
                "Keep it in one."
            )
    return codes


def _about_codes(table: Table, X: pd.DataFrame, spec: DatasetSpec, roles: Roles) -> Iterator[str]:
    """What shows only in a column's cells and settings, and no longer in its numbers."""
    for name in X.select_dtypes("float64").columns.drop(list(roles.ordered)):
        column, codes = table.cells[name], roles.special[name]
        if is_text(column) and (padded := column.str.fullmatch("0[0-9]+")).any():
            yield (
                f"Column {name!r} has {example(column[padded])}, written like a code, yet is "
                "read as an amount. If its order means nothing, list it in `categorical`."
            )
        if codes and isinstance(spec.special_values, dict) and not X[name].isin(codes).any():
            yield f"Column {name!r} holds none of its `special_values`, so their risk is unknown."


def _multiplier(
    table: Table, column: ColumnSchema | None, role: str, *, allow_zero: bool
) -> np.ndarray | None:
    if column is None:
        return None
    values = column.read(table.cells[column.name], table.decimal)
    remedy = "Use 0 or more." if allow_zero else "Correct or remove rows where it is not above 0."
    faults = {
        "missing": values.isna(),
        "negative": values < 0,
        "zero": (values == 0) & (not allow_zero),
    }
    for fault, is_bad in faults.items():
        refuse_rows(is_bad, f"The {role} {column.name!r} is {fault}", remedy)
    return values.to_numpy()


def _split(
    table: Table, roles: Roles, spec: DatasetSpec, in_test: np.ndarray | None
) -> tuple[SplitKind, np.ndarray | None]:
    if roles.split is None:
        return ("random", None) if in_test is None else ("fixed", in_test)
    column = table.cells[roles.split]
    labels = to_labels(column, table.decimal, roles.missing[roles.split])
    problem = f"Rows are split by {roles.split!r}, which is missing"
    refuse_rows(labels.isna(), problem, "Fill it in, or delete those rows.")
    if spec.split_by_time is not None:
        return "time", time_ranks(column, table.decimal, spec.date_order)
    return "group", pd.factorize(labels)[0]


def _with_test_rows(table: Table, test: Table, roles: Roles) -> Table:
    """Both files as one table, so that a column has one type and one set of levels."""
    test.require_values(test.find_all(roles.columns, "The study"))
    joined = {}
    for name in roles.columns:
        parts = [(table, table.cells[name]), (test, test.cells[test.find(name, "The study")])]
        columns = [column for _, column in parts]
        if table.decimal != test.decimal or len({is_text(c) for c in columns}) > 1:
            columns = [_with_decimal_point(part, column) for part, column in parts]
        joined[name] = pd.concat(columns, ignore_index=True)
    rows = [f"{row} of {part.source}" for part in (table, test) for row in part.cells.index]
    decimal = table.decimal if table.decimal == test.decimal else "."
    return Table(pd.DataFrame(joined).set_axis(rows), table.source, decimal, (), table.untrimmed)


def _with_decimal_point(table: Table, column: pd.Series) -> pd.Series:
    return (cells.with_decimal_points(column) if table.decimal == "," else column).astype("str")


def _spellings(table: Table, known: Levels) -> dict[str, str | None]:
    """Each text of the file that is not a level's own name, with its level."""
    cells = table.cells[known.column].dropna().unique()
    texts = {cell: cell for cell in cells if isinstance(cell, str)}
    found = {}
    for raw, trimmed in (texts | table.untrimmed.get(known.column, {})).items():
        position = known.position(trimmed, table.decimal)
        level = None if position < 0 else known.names[position]
        if position != UNSEEN and raw != level:
            found[raw] = level
    return found


def _schema(
    table: Table,
    X: pd.DataFrame,
    special: Codes,
    classes: list[str] | None,
    spec: DatasetSpec,
    roles: Roles,
) -> TableSchema:
    def column(name: str, levels: list[str] | None = None, **rest: Any) -> ColumnSchema:
        return ColumnSchema(
            name=name,
            levels=levels,
            missing_values=roles.missing[name],
            unit=unit(table.cells[name]) if levels is None and name not in roles.ordered else None,
            label=roles.labels.get(name),
            **rest,
        )

    def feature(name: str) -> ColumnSchema:
        if ordered := roles.ordered.get(name):
            known = Levels(name, ordered, roles.missing[name])
            return column(name, ordered=ordered, spellings=_spellings(table, known))
        if X[name].dtype != "category":
            return column(name, special_values=special.get(name, []))
        known = Levels.learn(table.cells[name], roles.missing[name], table.decimal)
        return column(name, list(known.names), spellings=_spellings(table, known))

    def group(name: str) -> ColumnSchema:
        if (cuts := roles.bands.get(name)) is None:
            return column(name, list(_labels(table, name, roles).cat.categories))
        values = column(name).read(table.cells[name], table.decimal)
        return column(
            name, band_names(cuts, values), bands=cuts, special_values=roles.special[name]
        )

    return TableSchema(
        file_format=spec.file_format,
        features=list(map(feature, X)),
        target=column(roles.target, classes),
        weight=column(roles.weight) if roles.weight else None,
        exposure=column(roles.exposure) if roles.exposure else None,
        offset=column(roles.offset) if roles.offset else None,
        time=column(roles.split) if roles.split and spec.split_by_time else None,
        date_order=spec.date_order,
        groups=list(map(group, roles.references)),
        intersections=[
            table.find_all(names, "`fairness.intersections`")
            for names in spec.fairness.intersections
        ],
    )
