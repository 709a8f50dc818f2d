"""Putting a fitted method to the proof, for a trial's record or a model's folder."""

import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from mgnam.importers.wrappers import own_model
from mgnam.verify.certificate import unproved
from mgnam.verify.certify import certify
from mgnam.verify.counterexample import Counterexample
from mgnam_adapters.contract import Model
from mgnam_bench.datasets.dataset import Dataset
from mgnam_bench.store.certificates import CertificateRecord
from mgnam_bench.store.findings import storable


@dataclass(frozen=True)
class Proof:
    certificate: CertificateRecord | None  # None where nothing is constrained
    is_claimed: bool = False  # it is the method's own word, which we could not check


def put_to_proof(
    model: Model,
    dataset: Dataset,
    known: Iterable[Counterexample],
    time_limit: float,
    tolerance: float,
) -> Proof:
    """`known` are counterexamples from its audit."""
    stated = model.certificate
    if not dataset.constraints.signs or (stated and own_model(model)):
        return Proof(_record(stated) if stated else None)
    settings: dict[str, Any] = {"special_values": dataset.special_values, "known": known}
    try:
        ours = certify(
            model, dataset.constraints, dataset.X, time_limit, tolerance=tolerance, **settings
        )
    except Exception as error:  # the scores stand without a proof
        warnings.warn(f"The model could not be put to the proof: {error!r}", stacklevel=1)
        ours = unproved(dataset.constraints, str(error))
    if stated and all(finding.status == "unknown" for finding in ours.findings):
        return Proof(_record(stated), is_claimed=True)
    return Proof(_record(ours.to_dict()))


def _record(certificate: dict[str, Any]) -> CertificateRecord:
    return CertificateRecord.model_validate(_as_json(certificate))


def _as_json(data: Any) -> Any:
    """With None for a missing value in a counterexample."""
    if isinstance(data, dict):
        return {str(key): _as_json(part) for key, part in data.items()}
    if isinstance(data, list | tuple):
        return list(map(_as_json, data))
    return None if isinstance(data, float) and data != data else storable(data)
