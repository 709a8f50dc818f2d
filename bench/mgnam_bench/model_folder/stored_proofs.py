"""A folder of release 0.1 may state a proof of pairs that its rounding does not bear out."""

import numpy as np
import pandas as pd

from mgnam.importers.columns import sum_columns
from mgnam.sums.plan import SumPlan
from mgnam.verify.plain import rounding
from mgnam_adapters.contract import Model
from mgnam_adapters.methods.networks import NetworkModel
from mgnam_adapters.wrappers.derived import DerivedModel
from mgnam_bench.model_folder.manifest import Manifest


def with_sound_proof(manifest: Manifest, model: Model) -> Manifest:
    proof = manifest.proof
    if not proof or not any(found.over and found.status == "proved" for found in proof.findings):
        return manifest
    current = model.certificate if isinstance(model, NetworkModel) else None
    if current and current["status"] != proof.status:
        return manifest.model_copy(update={"certificate": current})  # proved again as it loaded
    if not _rounds_coarsely(model, manifest):
        return manifest
    for found in (found for found in proof.findings if found.over and found.status == "proved"):
        found.status, found.worst_gap, found.gap_bound = "unknown", None, None
    proof.status = "refuted" if proof.status == "refuted" else "unknown"
    proof.everywhere, proof.notes = False, [*proof.notes, rounding.NOTE]
    return manifest.model_copy(update={"certificate": proof.model_dump(mode="json")})


def _rounds_coarsely(model: Model, manifest: Manifest) -> bool:
    while isinstance(model, DerivedModel) and not isinstance(model.plan, SumPlan):
        model = model.inner
    if not isinstance(model, DerivedModel) or all(
        own.digits or own.decimals is None for own in model.plan.sums
    ):
        return False
    columns = sum_columns(model.plan).values()
    return bool(rounding.inexact_sums(columns, _like_training(model.plan, manifest), True))


def _like_training(plan: SumPlan, manifest: Manifest) -> pd.DataFrame:
    """The stored percentiles of the summed features in random order, or else their medians."""
    spreads, rng = manifest.baseline.features if manifest.baseline else {}, np.random.default_rng(0)
    known = {n: (n in spreads and spreads[n].quantiles) or [fill] for n, fill in plan.fills.items()}
    return pd.DataFrame({name: rng.choice(values, 1000) for name, values in known.items()})
