"""From a fitted model and its training rows to all that its folder says about it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from threadpoolctl import threadpool_limits

from mgnam.constraints import KINDS
from mgnam.model.calibration import balancing_shift, shift_to
from mgnam.verify.audit.auditing import audit
from mgnam_adapters.contract import Adapter, Model, Training
from mgnam_adapters.methods.networks import NetworkModel
from mgnam_adapters.shared.scores import finite_scores
from mgnam_adapters.wrappers.shifted import Shift, Shifted
from mgnam_bench.datasets.dataset import Dataset
from mgnam_bench.model_folder import terms
from mgnam_bench.model_folder.baseline import refit, with_figures
from mgnam_bench.model_folder.doubts import without_cells
from mgnam_bench.model_folder.manifest import Manifest
from mgnam_bench.model_folder.saved import SavedModel
from mgnam_bench.spinner import working
from mgnam_bench.store import provenance
from mgnam_bench.store.findings import findings, storable
from mgnam_bench.store.proving import Proof, put_to_proof
from mgnam_bench.study.file import MethodSpec, Study

LEAST_SHIFT = 1e-9  # a smaller one is rounding


@dataclass(frozen=True)
class Fitted:
    model: Model
    adapter: Adapter  # which fits it again, for the held-out figures
    method: MethodSpec
    tuned: dict[str, Any] = field(default_factory=dict)


def record(
    fitted: Fitted, dataset: Dataset, study: Study, doubts: Callable[[], list[str]]
) -> SavedModel:
    """Audit, prove, calibrate and measure a model. `doubts` lists the warnings so far."""
    model, adapter = fitted.model, fitted.adapter
    training = dataset.training(slice(None), study.seed, study.threads)
    with working("Auditing and proving") as step, threadpool_limits(study.threads):
        found = audit(
            model.score,
            dataset.X,
            dataset.constraints,
            seed=study.seed,
            special_values=dataset.special_values,
            **study.audit.model_dump(),
        )
        limits = study.proof.time_limit, study.audit.tolerance
        proof = put_to_proof(model, dataset, found.counterexamples, *limits)
        # A constant changes no difference between two scores, so the audit and proof stand.
        model = _balanced(model, training, dataset)
        shift = _portfolio_shift(model, training, dataset)
        model = _shifted(model, shift)
        manifest = Manifest(
            fitted=datetime.now(UTC).isoformat(timespec="seconds"),
            method=fitted.method.name,
            use=fitted.method.use,
            params=storable(fitted.method.params | fitted.tuned),
            tuned=storable(fitted.tuned),
            seed=study.seed,
            certificate=_worth_keeping(proof),
            doubts=without_cells(doubts(), dataset),
            typical=terms.typical_of(model, training),
            portfolio_shift=shift,
            **_about_method(adapter),
            **_about_dataset(dataset),
            **findings(found),
        )

        def fit_again(rows: Training) -> Model:
            return _shifted(_balanced(adapter.fit(rows), rows, dataset), shift)

        step("Fitting again, without the held-out rows")
        refits = refit(fit_again, dataset, training)
        step("Measuring")
        is_additive = adapter.transparency != "opaque"
        manifest = with_figures(manifest, model, dataset, refits, is_additive=is_additive)
    return SavedModel(manifest, model)


def _balanced(model: Model, training: Training, dataset: Dataset) -> Model:
    if not dataset.balance or training.objective.link != "log":
        return model
    scores = finite_scores(model, training.X, training.offset)
    return _shifted(
        model, balancing_shift(training.objective, scores, training.y, training.weights)
    )


def _shifted(model: Model, by: float) -> Model:
    if abs(by) < LEAST_SHIFT:
        return model
    return model.shifted(by) if isinstance(model, NetworkModel) else Shifted(Shift(by), model)


def _portfolio_shift(model: Model, training: Training, dataset: Dataset) -> float:
    if dataset.portfolio_rate is None:
        return 0
    scores = finite_scores(model, training.X, training.offset)
    return shift_to(training.objective, scores, dataset.portfolio_rate, training.weights)


def _worth_keeping(proof: Proof) -> dict[str, Any] | None:
    if proof.certificate and (proof.is_claimed or proof.certificate.decides):
        return proof.certificate.model_dump(mode="json", exclude_unset=True)
    return None


def _about_method(adapter: Adapter) -> dict[str, Any]:
    own = (library.distribution for library in adapter.libraries)
    return {
        "libraries": provenance.versions({*provenance.COMMON_LIBRARIES, *own}),
        "defaults": storable(dict(adapter.defaults)),
        "claims": {kind: str(getattr(adapter.claims, kind)) for kind in KINDS},
        "guarantees": {kind: adapter.claims.guarantee(kind) for kind in KINDS},
    }


def _about_dataset(dataset: Dataset) -> dict[str, Any]:
    return {
        "dataset": dataset.name,
        "fingerprint": provenance.fingerprint(dataset),
        "rows": len(dataset.y),
        "task": dataset.task,
        "target": dataset.target,
        "positive": dataset.positive,
        "loss": dataset.loss,
        "tweedie_power": dataset.tweedie_power,
        "favorable": dataset.favorable or 0,
        "favorable_stated": dataset.favorable is not None,
        "notes": dataset.notes,
        "grades": dataset.grades,
        "portfolio_rate": dataset.portfolio_rate,
        "reasons": dataset.reasons,
        "rationale": dataset.rationale,
        "table": dataset.schema,
        "had_missing": [name for name, column in dataset.X.items() if column.hasnans],
        "constraints": dataset.constraints.to_dict(),
    }
