"""Putting a fitted method to the proof, for a trial's record or a model's folder."""

import warnings
from typing import Any

from mgnam.importers.wrappers import own_model
from mgnam.verify.audit.auditing import AuditResult
from mgnam.verify.certificate import unproved
from mgnam.verify.certify import certify
from mgnam_adapters.contract import Model
from mgnam_bench.datasets.dataset import Dataset
from mgnam_bench.store.findings import storable


def certificate_of(
    model: Model, dataset: Dataset, found: AuditResult, time_limit: float, tolerance: float
) -> tuple[dict[str, Any] | None, bool]:
    """The certificate as plain data, and whether it is only the method's own word."""
    stated = model.certificate
    if not dataset.constraints.signs or (stated and own_model(model)):
        return _as_json(stated), False
    settings: dict[str, Any] = {
        "special_values": dataset.special_values,
        "known": found.counterexamples,
    }
    try:
        ours = certify(
            model, dataset.constraints, dataset.X, time_limit, tolerance=tolerance, **settings
        )
    except Exception as error:  # the scores stand without a proof
        warnings.warn(f"The model could not be put to the proof: {error!r}", stacklevel=1)
        ours = unproved(dataset.constraints, str(error))
    if stated and all(finding.status == "unknown" for finding in ours.findings):
        return _as_json(stated), True
    return _as_json(ours.to_dict()), False


def _as_json(data: Any) -> Any:
    """With None for a missing value in a counterexample."""
    if isinstance(data, dict):
        return {str(key): _as_json(part) for key, part in data.items()}
    if isinstance(data, list | tuple):
        return list(map(_as_json, data))
    return None if isinstance(data, float) and data != data else storable(data)
