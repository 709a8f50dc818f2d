"""A saved model as `mgnam.export` takes it."""

from functools import partial
from math import nan
from pathlib import Path

from mgnam.constraints import Constraints
from mgnam.errors import InputError
from mgnam.export.exportable import Exportable
from mgnam.export.options import Target
from mgnam.export.scorecard import Scorecard
from mgnam.importers.forms import Plain
from mgnam.model.fitted import FittedModel
from mgnam.schema.numbers import MAX_VALUE
from mgnam_adapters.contract import Model
from mgnam_adapters.methods.networks import NetworkModel
from mgnam_adapters.shared.scores import finite_scores
from mgnam_bench.model_folder.columns import read_frame
from mgnam_bench.model_folder.manifest import Manifest

_GAPS = (nan,) * 4  # beside 101 percentiles, so that a few made-up rows lack the value


def form_of(model: Model) -> FittedModel | Plain:
    return model.estimator.model_ if isinstance(model, NetworkModel) else model.plain()


def exportable(manifest: Manifest, model: Model, files: tuple[Path, ...] = ()) -> Exportable:
    table, spreads = manifest.table, manifest.baseline.features if manifest.baseline else {}
    ordered = {column.name: column.ordered for column in table.features if column.ordered}
    typical = dict(manifest.typical)
    for name, levels in ordered.items():
        rank = typical[name]
        typical[name] = None if rank is None else levels[int(rank)]
    return Exportable(
        name=manifest.method,
        fitted=f"on {manifest.dataset} at {manifest.fitted}",
        predicts=manifest.predicts,
        outcome=manifest.target + ("" if manifest.positive is None else f" = {manifest.positive}"),
        form=partial(form_of, model),
        score=lambda X: finite_scores(model, read_frame(X, table).X),
        loss=manifest.objective,
        constraints=Constraints(**manifest.constraints),
        columns=[
            c.model_copy(update={"levels": ordered.get(c.name, c.levels)}) for c in table.features
        ],
        largest=MAX_VALUE,
        typical=typical,
        seen={
            name: [*spread.quantiles, *(_GAPS if name in manifest.had_missing else ())]
            for name, spread in spreads.items()
        },
        reason_rules=manifest.reason_rules,
        favorable=manifest.stated_favorable,
        offset=table.offset,
        grades=manifest.grades,
        files=files,
    )


def stored_card(manifest: Manifest, kind: Target) -> Scorecard:
    manifest.require_baseline()
    if manifest.scorecard is None:
        raise InputError(
            f"{manifest.method!r} is not an additive model, so it has no bands. Fit one of the "
            "MGNAMs or a linear model, or export this one with --to sql."
        )
    if kind == "scorecard":
        return manifest.scorecard
    if manifest.rating is None:
        raise InputError(
            "This model was saved by an earlier release, which made no rating table. Fit it again "
            f"from its study: mgnam fit STUDY --method {manifest.method} --out NEW_FOLDER."
        )
    return manifest.rating
