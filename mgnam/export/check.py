"""Running an export against its model, before it is written."""

import re
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from mgnam.errors import InputError
from mgnam.explain.reason_rules import DECIMALS, ReasonRules
from mgnam.explain.reasons import reason_frame
from mgnam.explain.scorer import Scorer, describe_frame
from mgnam.export.engines import ONNX_RUNTIME, Engine
from mgnam.export.exportable import Exportable
from mgnam.export.formula import Formula
from mgnam.export.made_up import made_up_rows, typed_by_an_import
from mgnam.model.grades import grade
from mgnam.phrases import counted
from mgnam.schema.numbers import as_cells
from mgnam.verify.audit.auditing import AuditResult, audit

AUDITED_ROWS, AUDIT_BUDGET = 100, 500
FEW_ROWS = 200  # of each kind, for the checks that need the engine once more
NEAREST_TO_CERTAIN = 1e-7  # any nearer, and a probability no longer shows its log-odds


def check_predictions(
    model: Exportable, formula: Formula, engine: Engine, name: str, tolerance: float
) -> list[str]:
    """Raises unless the predictions agree, and the export keeps what the model keeps.

    `tolerance` is a share of the prediction, or of a typical one if that is larger.
    """
    usual, odd = made_up_rows(model, formula)
    probes: list[pd.DataFrame] = []

    def probed(X: pd.DataFrame) -> np.ndarray:
        probes.append(X.copy())
        return model.predict(X)

    def compared(rows: pd.DataFrame) -> tuple[np.ndarray, float]:
        with warnings.catch_warnings(action="ignore"):  # about rows that are odd on purpose
            expected = model.predict(rows)
        outputs = engine(rows)
        found = outputs["prediction"].to_numpy(float)
        sizes = np.maximum(np.abs(expected), np.abs(expected[: len(usual)]).mean())
        gaps = np.abs(found - expected) / np.where(sizes, sizes, 1)
        _require(gaps <= tolerance, rows, name, found, expected)
        if len(model.grades):
            grades = grade(found, model.grades)
            is_at_cut = np.isclose(found[:, None], model.grades, rtol=1e-14, atol=0).any(axis=1)
            _require((outputs["grade"] == grades) | is_at_cut, rows, name, outputs["grade"], grades)
        return found, gaps.max()

    with warnings.catch_warnings(action="ignore"):
        own = _audit(model, probed, usual)
    # An engine may take seconds to start, so the audit's rows go through it with the others.
    found, worst = compared(rows := pd.concat([usual, odd, *probes], ignore_index=True))
    # A graph takes a category only as text.
    if name != ONNX_RUNTIME and (typed := typed_by_an_import(model, usual[:FEW_ROWS])) is not None:
        compared(typed)
    ends = np.cumsum([len(usual) + len(odd), *map(len, probes)])
    answers = list(zip(probes, np.split(found, ends)[1:-1], strict=True))

    def export(X: pd.DataFrame) -> np.ndarray:
        known = next((predictions for probe, predictions in answers if probe.equals(X)), None)
        return engine(X)["prediction"].to_numpy(float) if known is None else known

    return [
        f"Ran on {name} for {counted(len(rows), 'made-up row')}. Predictions differ from the "
        f"model's by at most {worst:.1g} of their size.",
        _verdict(own, _audit(model, export, usual), name),
    ]


def check_reasons(
    model: Exportable, formula: Formula, engine: Engine, name: str, rules: ReasonRules, count: int
) -> str:
    rows = pd.concat([X[:FEW_ROWS] for X in made_up_rows(model, formula)], ignore_index=True)
    X = pd.DataFrame(
        {column.name: column.read(as_cells(rows[column.name])) for column in model.columns}
    )
    features, columns = describe_frame(X)
    scorer = Scorer.of_function(model.score, features).with_typical(model.typical)
    with warnings.catch_warnings(action="ignore"):
        predictions = None if rules.cutoff is None else model.predict(rows)
        expected = reason_frame(scorer, columns, rows, rules, count, predictions)
    found = engine(rows)
    for column, own in expected.items():
        if column.endswith("_effect"):
            effects, rounding = found[column].to_numpy(float), 2 * 10.0**-DECIMALS
            agrees = np.isclose(effects, own, rtol=1e-9, atol=rounding, equal_nan=True)
        else:
            agrees = _rounded(found[column]) == _rounded(own)
        _require(agrees, rows, name, found[column], own)
    return f"Its reasons are the model's in {counted(len(rows), 'row')}."


def _rounded(texts: pd.Series) -> pd.Series:
    """With numbers to fewer digits, since engines print the last of 15 differently."""
    number = re.compile(r"[0-9]+(\.[0-9]+)?(e[-+]?[0-9]+)?")
    return (
        texts.astype(object)
        .fillna("")
        .str.replace(number, lambda found: f"{float(found[0]):.9g}", regex=True)
    )


def _require(agrees: Any, rows: pd.DataFrame, name: str, found: Any, expected: Any) -> None:
    for at in np.flatnonzero(~agrees):
        raise InputError(
            f"On {name} the export gives {found[at]} and the model {expected[at]}, "
            f"for {rows.iloc[at].to_dict()}. Nothing was written."
        )


def _audit(
    model: Exportable, predict: Callable[[pd.DataFrame], np.ndarray], X: pd.DataFrame
) -> AuditResult:
    loss = model.loss

    def score(rows: pd.DataFrame) -> np.ndarray:
        return loss.score(
            np.minimum(predict(rows), 1 - NEAREST_TO_CERTAIN if loss.classifies else np.inf)
        )

    codes = {c.name: (*c.special_values, *c.missing_numbers) for c in model.columns if not c.levels}
    ranked = (c for c in model.columns if c.levels and c.name in model.constraints.signs)
    X = X.assign(**{c.name: X[c.name].cat.set_categories(c.levels, ordered=True) for c in ranked})
    limits = {"rows": X[:AUDITED_ROWS], "budget": AUDIT_BUDGET}
    return audit(score, X, model.constraints, special_values=codes, **limits)


def _verdict(own: AuditResult, exported: AuditResult, name: str) -> str:
    broken = exported.table[(exported.table["violations"] > 0) & (own.table["violations"] == 0)]
    for line in broken.itertuples():
        raise InputError(
            f"On {name} the export breaks the {line.kind} constraint on {line.feature!r} by "
            f"{line.worst_gap:.3g}, which the model keeps. Nothing was written."
        )
    if not (checks := exported.table["checks"].sum()):
        return "There was no constraint to audit."
    found = counted(exported.violations, "violation") if exported.violations else "no violation"
    shared = " The model itself breaks these constraints." if exported.violations else ""
    return f"An audit of the export found {found} in {counted(checks, 'check')}.{shared}"
