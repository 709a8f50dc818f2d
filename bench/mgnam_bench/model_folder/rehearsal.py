"""Running an export against its model, on rows made up to find any difference between them."""

import warnings

import numpy as np
import pandas as pd

from mgnam.constraints import Constraints
from mgnam.errors import InputError
from mgnam.export.engines import Engine
from mgnam.export.formula import Formula
from mgnam.verify.audit.auditing import AuditResult, audit
from mgnam_bench.files.cells import label
from mgnam_bench.files.limits import MAX_VALUE
from mgnam_bench.files.schema import ColumnSchema
from mgnam_bench.model_folder.formulas import missing_numbers
from mgnam_bench.model_folder.manifest import Manifest
from mgnam_bench.model_folder.saved import SavedModel
from mgnam_bench.report.text import counted

ROWS = 1_000  # of each kind: usual, and odd
AUDITED_ROWS, AUDIT_BUDGET = 100, 500
UNSEEN_LEVEL = "a level that training never saw"
NEAREST_TO_CERTAIN = 1e-7  # any nearer, and a probability no longer shows its log-odds


def rehearse(
    saved: SavedModel, formula: Formula, engine: Engine, name: str, tolerance: float
) -> list[str]:
    """Raises unless the predictions agree, and the export keeps what the model keeps.

    `tolerance` is a share of the prediction, or of a typical one if that is larger.
    """
    usual, odd = made_up_rows(saved.manifest, formula)
    probes: list[pd.DataFrame] = []

    def model(X: pd.DataFrame) -> np.ndarray:
        probes.append(X.copy())
        return saved.predict(X)

    with warnings.catch_warnings(action="ignore"):  # about rows that are odd on purpose
        own = _audit(saved.manifest, model, usual)
        rows = pd.concat([usual, odd, *probes], ignore_index=True)
        expected = saved.predict(rows)
    found = engine(rows)
    gaps = np.abs(found - expected)
    sizes = np.maximum(np.abs(expected), np.abs(expected[:ROWS]).mean())
    if len(wrong := np.flatnonzero(~(gaps <= tolerance * sizes))):
        at = wrong[0]
        raise InputError(
            f"On {name} the export gives {found[at]:.10g} and the model {expected[at]:.10g}, "
            f"for {rows.iloc[at].to_dict()}. Nothing was written."
        )

    # An engine may take seconds to start, so the audit's rows went through it with the others.
    ends = np.cumsum([2 * ROWS, *map(len, probes)])
    answers = list(zip(probes, np.split(found, ends)[1:-1], strict=True))

    def export(X: pd.DataFrame) -> np.ndarray:
        known = next((predictions for probe, predictions in answers if probe.equals(X)), None)
        return engine(X) if known is None else known

    worst = (gaps / np.where(sizes, sizes, 1)).max()
    return [
        f"Ran on {name} for {counted(len(rows), 'made-up row')}. Predictions differ from the "
        f"model's by at most {worst:.1g} of their size.",
        _verdict(own, _audit(saved.manifest, export, usual), name),
    ]


def _audit(manifest: Manifest, predict: Engine, X: pd.DataFrame) -> AuditResult:
    loss = manifest.objective

    def score(rows: pd.DataFrame) -> np.ndarray:
        return loss.score(
            np.minimum(predict(rows), 1 - NEAREST_TO_CERTAIN if loss.classifies else np.inf)
        )

    constraints = Constraints(**manifest.constraints)
    return audit(
        score,
        X,
        constraints,
        rows=X[:AUDITED_ROWS],
        budget=AUDIT_BUDGET,
        special_values=manifest.codes,
    )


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


def made_up_rows(manifest: Manifest, formula: Formula) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Rows of values that training saw, and rows in which a fifth of the values are odd."""
    random, breaks = np.random.default_rng(0), formula.breaks
    usual, odd = {}, {}
    for feature in manifest.table.features:
        name = feature.name
        common, *rare = _values(manifest, feature, breaks[name])
        usual[name] = random.choice(common, ROWS)
        kinds = [random.choice(values, ROWS) for values in (common, *rare) if len(values)]
        kind = np.where(random.random(ROWS) < 0.2, random.integers(len(kinds), size=ROWS), 0)
        odd[name] = np.choose(kind, kinds)
    categories = {f.name: "category" for f in manifest.table.features if f.levels is not None}
    return pd.DataFrame(usual).astype(categories), pd.DataFrame(odd).astype(categories)


def _values(manifest: Manifest, feature: ColumnSchema, breaks: list[float]) -> list[np.ndarray]:
    """The usual values, then each kind of odd one."""
    name = feature.name
    if feature.levels is not None:
        absent: list[str | None] = [None, *map(label, feature.missing_values)]
        return [np.array(v, object) for v in (feature.levels or absent, [UNSEEN_LEVEL], absent)]
    at = np.array([value for value in breaks if abs(value) < MAX_VALUE])
    quantiles = manifest.baseline.features[name].quantiles if manifest.baseline else at
    ends = manifest.constraints["bounds"].get(name, ())
    seen = np.array([*quantiles, *ends, manifest.typical[name] or 0], float)
    codes = [*feature.special_values, *missing_numbers(feature)]
    far = (seen.min() - np.ptp(seen) - 1, seen.max() + np.ptp(seen) + 1)
    unknown = [*feature.special_values, *[np.nan] * (name in manifest.had_missing)]
    return [
        np.append(seen[~np.isin(seen, codes)], unknown * (1 + len(seen) // 30) or seen[-1]),
        np.concatenate([at, np.nextafter(at[at != 0], np.inf), np.nextafter(at[at != 0], -np.inf)]),
        np.clip(far, -MAX_VALUE, MAX_VALUE),
        np.array([np.nan, *codes]),
    ]
