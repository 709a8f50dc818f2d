"""The fairness measures of a study, for anyone's predictions."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from mgnam.errors import InputError, did_you_mean
from mgnam.fairness import decisions
from mgnam.fairness.decisions import Threshold
from mgnam.fairness.groups import FAIRNESS_METRICS, GroupedRows, air_verdict, rate_parts
from mgnam.schema.frames import aligned

# For each ratio: who is counted, and among whom.
_RATE_WORDS = {
    "air": ("favorable predictions", "weight"),
    "fpr_ratio": ("false positives", "negatives"),
    "fnr_ratio": ("false negatives", "positives"),
}


def disparities(
    y: ArrayLike,
    probability: ArrayLike,
    group: ArrayLike,
    reference: Any,
    threshold: Threshold | None = None,
    favorable: int | None = None,
    *,
    approval_rate: float | None = None,
    weights: ArrayLike | None = None,
) -> pd.DataFrame:
    """Compare each group's predictions with the reference group's.

    Parameters
    ----------
    y, probability, group
        For each row, by position: its label (0 or 1), the predicted probability of 1, and its
        group. Rows whose group is missing are left out, and counted in ``unknown_rows``.
        Lists, arrays, and pandas or Polars series all serve. pandas series whose indexes
        contradict each other are refused.
    reference
        The value of `group` that the others are compared with.
    threshold
        A row is predicted 1 at or above this probability. The default, ``"base-rate"``, predicts 1
        for as many rows as have the label 1.
    favorable
        The predicted class that a person wants, 0 or 1. It must be given.
    approval_rate
        The share of these rows that get the favorable class. It replaces `threshold`.
    weights
        Each row's weight. Intervals and tests then use each group's effective size.

    Returns
    -------
    A row for each other group, indexed by its value: ``air``, ``fpr_ratio``, ``fnr_ratio``,
    ``marginal_effect`` and ``smd``; each ratio's 95% interval (``air_low``, ``air_high`` and so
    on); ``air_p_value``; ``group_rows``, ``reference_rows`` and ``unknown_rows``; the ``verdict``
    on AIR; and a ``note`` that gives the reason for each NaN. ``four_fifths_ratio`` sets the
    group's favorable rate against that of the ``highest_group``, with ``four_fifths_p_value`` and
    ``four_fifths_verdict``; ``reference_four_fifths_ratio`` does so for the reference. The
    ``cutoff`` and the ``approval_rate`` of all rows stand beside them.

    Examples
    --------
    >>> y, sex = [0, 1, 0, 1], ["f", "f", "m", "m"]
    >>> disparities(y, [0.1, 0.9, 0.1, 0.2], sex, "m", 0.5, favorable=0)[["air", "verdict"]]
       air           verdict
    f  0.5  too few to judge
    """
    y, probability, group, weights = aligned(
        y=y, probability=probability, group=group, weights=weights
    )
    if np.ndim(group) != 1:
        raise InputError(f"`group` needs one value for each row, and has shape {np.shape(group)}.")
    codes, values = pd.factorize(pd.Series(group), sort=True)
    labels, scores, row_weights = _checked(y, probability, weights, len(codes))
    favorable = decisions.require_favorable(None, favorable, "AIR needs")
    rule = decisions.DecisionRule(favorable, threshold, approval_rate)
    names = list(values)
    if reference not in names:
        hint = did_you_mean(str(reference), names) or f" The groups include {names[:10]}."
        raise InputError(f"No row has the reference group {reference!r}.{hint}")
    groups = GroupedRows(codes, len(names), names.index(reference), row_weights)
    cutoff = rule.cutoff(scores, labels, row_weights)
    cells = groups.confusion(labels, scores >= cutoff)
    gaps = groups.decision_gaps(cells, favorable) | groups.score_gaps(scores)
    table = pd.DataFrame(gaps, index=names)
    table = table[[*FAIRNESS_METRICS, *table.columns.drop(list(FAIRNESS_METRICS))]]
    table["verdict"] = groups.verdicts(gaps)
    table["highest_group"] = pd.Series(
        [names[groups.highest(cells, favorable)]] * len(names), names
    )
    table["four_fifths_verdict"] = list(
        map(air_verdict, table["four_fifths_ratio"], table["four_fifths_p_value"], groups.rows)
    )
    table["cutoff"] = cutoff
    table["approval_rate"] = decisions.approval_rate(scores, cutoff, favorable, row_weights)
    table["note"] = [
        _why_undefined(own, cells[groups.reference], favorable, smd)
        for own, smd in zip(cells, table["smd"], strict=True)
    ]
    return table.iloc[np.arange(len(names)) != groups.reference]


def group_gaps(
    predictions: np.ndarray,
    groups: pd.DataFrame,
    references: Mapping[str, str],
    weights: np.ndarray,
    cutoff: float | None,
    favorable: int | None,
) -> pd.DataFrame:
    """What needs no outcome: a row for each group of each column of `groups`, but its reference.

    Each has `column`, `group`, `reference`, `group_rows` and `smd`. With both `cutoff` and
    `favorable` it has `air`, `air_low`, `air_high`, `verdict` and `four_fifths_ratio` too.
    A column in which no row has the reference group is left out.
    """
    found = []
    for column, reference in references.items():
        codes, values = pd.factorize(groups[column].to_numpy(), sort=True)
        if reference not in (names := list(values)):
            continue
        grouped = GroupedRows(codes, len(names), names.index(reference), weights)
        if not grouped.rows[grouped.reference]:
            continue
        table = pd.DataFrame({"column": column, "group": names, "reference": reference})
        table = table.assign(group_rows=grouped.rows, smd=grouped.score_gaps(predictions)["smd"])
        if cutoff is not None and favorable is not None:
            cells = grouped.confusion(np.zeros(len(predictions)), predictions >= cutoff)
            gaps = grouped.decision_gaps(cells, favorable)
            table = table.assign(
                **{name: gaps[name] for name in ("air", "air_low", "air_high")},
                verdict=grouped.verdicts(gaps),
                four_fifths_ratio=gaps["four_fifths_ratio"],
            )
        found.append(table.drop(grouped.reference))
    return pd.concat(found, ignore_index=True) if found else pd.DataFrame()


def _why_undefined(own: np.ndarray, reference: np.ndarray, favorable: int, smd: float) -> str:
    reasons = []
    ours, theirs = rate_parts(own, favorable), rate_parts(reference, favorable)
    for name, (counted, among) in _RATE_WORDS.items():
        if not ours[name][1]:
            reasons.append(f"{name}: the group has no {among}")
        elif not theirs[name][0]:
            reasons.append(f"{name}: the reference has no {counted if theirs[name][1] else among}")
    if np.isnan(smd) and own.any() and reference.any():
        reasons.append("smd: every score is the same")
    return "; ".join(reasons)


def _checked(
    y: ArrayLike, probability: ArrayLike, weights: ArrayLike | None, rows: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    labels = _numbers("y", y, rows)
    scores = _numbers("probability", probability, rows)
    row_weights = np.ones(rows) if weights is None else _numbers("weights", weights, rows)
    if not np.isin(labels, (0, 1)).all():
        raise InputError("`y` must hold only 0 and 1.")
    if ((scores < 0) | (scores > 1)).any():
        raise InputError("`probability` must lie between 0 and 1. Log-odds need a sigmoid first.")
    if (row_weights < 0).any():
        raise InputError("`weights` must not be negative.")
    return labels, scores, row_weights


def _numbers(name: str, values: ArrayLike, rows: int) -> np.ndarray:
    try:
        numbers = np.asarray(values, dtype=float)
    except (TypeError, ValueError):
        raise InputError(f"`{name}` must hold numbers.") from None
    if numbers.shape != (rows,):
        raise InputError(
            f"`{name}` needs one number for each of the {rows} rows of `group`, "
            f"and has shape {numbers.shape}."
        )
    if not np.isfinite(numbers).all():
        raise InputError(f"`{name}` holds a missing or infinite value.")
    return numbers
