"""The column to predict, and the loss that it is fitted with."""

import numpy as np
import pandas as pd

from mgnam.errors import InputError
from mgnam.model.losses import Loss, default_loss, loss_named
from mgnam.schema.columns import ColumnSchema
from mgnam.schema.levels import to_labels
from mgnam.schema.numbers import NOT_AVAILABLE, holds_numbers, to_numbers
from mgnam.schema.text import Cell, example, fold, quoted
from mgnam_bench.files import cells
from mgnam_bench.files.limits import MAX_LEVELS
from mgnam_bench.files.table import Table, refuse_rows
from mgnam_bench.study.spec import DatasetSpec


def loss_of(spec: DatasetSpec) -> Loss:
    usual = default_loss(spec.task)
    loss = loss_named(spec.loss or usual.name, spec.tweedie_power)
    if loss.classifies != usual.classifies:
        raise InputError(f"The {loss.name} `loss` is not for a {spec.task}. Change it, or `task`.")
    if loss.classifies and spec.exposure is not None:
        raise InputError('`exposure` is for counts and amounts. Set a `loss`, such as "poisson".')
    return loss


def read_target(
    table: Table, name: str, spec: DatasetSpec, missing: list[Cell]
) -> tuple[np.ndarray, list[str] | None]:
    """The target as numbers, NaN where it is unknown, and any labels that 0 and 1 stand for."""
    table.require_values([name])
    column = table.cells[name]
    if column.isna().all():
        raise InputError(f"The target {name!r} has no values.")
    if not (loss := loss_of(spec)).classifies:
        if spec.positive is not None:
            raise InputError("A regression has no `positive` label. Remove it, or change `task`.")
        amounts = to_numbers(column, table.decimal, missing)
        _require_valid(amounts.dropna(), loss)
        return amounts.to_numpy(), None

    numeric = holds_numbers(column, table.decimal, missing)
    if (distinct := column.nunique()) > MAX_LEVELS:
        raise InputError(
            f"The target {name!r} has {distinct:,} values, and a classifier takes two. "
            'For an amount, set `task = "regression"`.'
        )
    labels = to_labels(column, table.decimal, missing)
    if numeric or len(labels.cat.categories) > 2:
        labels = to_labels(column, table.decimal, [*missing, *NOT_AVAILABLE])
    _require_two_classes(labels, numeric)
    wanted = _usual_positive(labels) if spec.positive is None else spec.positive
    positive = cells.find_level(labels, wanted, "The `positive` label")
    (negative,) = labels.cat.categories.drop(positive)
    return np.where(labels.isna(), np.nan, labels == positive), [negative, positive]


def read_offset(table: Table, column: ColumnSchema | None, loss: Loss) -> np.ndarray | None:
    """The known part of each row's score, if there is a column for it. No row may lack it."""
    if column is None:
        return None
    name = table.find(column.name, "The `offset`")
    table.require_values([name])
    values = column.read(table.cells[name], table.decimal)
    refuse_rows(values.isna(), f"The offset {name!r} is missing", "Use 0 for none.")
    loss.check_offset(values.to_numpy(), f"The offset {name!r}")
    return values.to_numpy()


def _require_valid(amounts: pd.Series, loss: Loss) -> None:
    if len(invalid := amounts[~loss.accepts(amounts.to_numpy())]):
        raise InputError(
            f"The target {amounts.name!r} must be {loss.targets} for the {loss.name} loss, but is "
            f"{invalid.iloc[0]:g} in row {invalid.index[0]} ({len(invalid):,} in all). "
            "Correct or remove such rows, or choose another `loss`."
        )


def _require_two_classes(labels: pd.Series, numeric: bool) -> None:
    counts = labels.value_counts()
    if len(counts) < 2:
        raise InputError(
            f"The target {labels.name!r} has only one class, {quoted(counts.index) or 'none'}"
            ". A classifier needs rows of two."
        )
    if len(counts) > 2:
        third = labels[labels == counts.index[2]]
        remedy = ' For an amount, set `task = "regression"`.' if numeric else ""
        raise InputError(
            f"The target {labels.name!r} has {len(counts):,} values, and a classifier takes two: "
            f"beside {quoted(counts.index[:2])} there is {example(third)}. Correct "
            f"it, or list it in `missing_values` to leave such rows out.{remedy}"
        )


def _usual_positive(labels: pd.Series) -> str:
    levels = [fold(level) for level in labels.cat.categories]
    if levels in (["0", "1"], ["false", "true"]):
        return levels[1]
    raise InputError(
        f"The target {labels.name!r} holds {quoted(labels.cat.categories)}. "
        "Set `positive` to the one whose probability is to be predicted."
    )
