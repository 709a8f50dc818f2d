"""Writing a saved model as SQL, ONNX or a scorecard. Each returns what it found, in sentences."""

from functools import partial
from pathlib import Path

from mgnam.constraints import KINDS, Constraints
from mgnam.csv_text import csv_text
from mgnam.errors import InputError, did_you_mean
from mgnam.export import engines
from mgnam.export.dialects import DIALECTS, SQLite
from mgnam.export.formula import Formula
from mgnam.export.scorecard import Card
from mgnam.export.sql import to_sql
from mgnam.files import write_atomically
from mgnam.importers.columns import NoPlainForm
from mgnam.monitor.accuracy import metric_name
from mgnam_bench.files.cells import fold
from mgnam_bench.model_folder.formulas import form_of, formula_of
from mgnam_bench.model_folder.manifest import Manifest
from mgnam_bench.model_folder.outputs import require_other_than_data
from mgnam_bench.model_folder.points import BASE, Scale, points_table, workbook
from mgnam_bench.model_folder.rehearsal import made_up_rows, rehearse
from mgnam_bench.model_folder.saved import SavedModel
from mgnam_bench.report.text import counted, listed

TOLERANCE, FLOAT32_TOLERANCE = 1e-6, 1e-5


def export_sql(
    saved: SavedModel, out: Path, dialect: str | None, table: str | None, server: str | None = None
) -> list[str]:
    if (name := fold(dialect or "").replace("postgresql", "postgres")) not in DIALECTS:
        hint = did_you_mean(name, DIALECTS)
        raise InputError(f"SQL needs --dialect, which is one of {', '.join(DIALECTS)}.{hint}")
    if table is None:
        raise InputError("SQL needs --table, the name of the table that holds the features.")
    if server is not None and name != "postgres":
        raise InputError(
            "--server is for --dialect postgres. The other engines run in this process."
        )
    require_other_than_data(out)
    formula, tolerance = _formula(saved)
    written = DIALECTS[name]()
    sql = to_sql(formula, written, table, _about(saved.manifest))
    if server is not None:
        tried, run = written, partial(engines.run_postgres, server)
    else:
        tried = SQLite() if name == "postgres" else written
        run = partial(engines.run_duckdb if name == "duckdb" else engines.run_sqlite)
    engine = partial(run, to_sql(formula, tried, engines.TABLE))
    lines = rehearse(saved, formula, engine, tried.name, tolerance)
    if tried is not written:
        lines.append(
            "It was NOT run on PostgreSQL, but in SQLite's dialect. To do so, pass --server."
        )
    write_atomically(out, sql)
    return lines


def export_onnx(saved: SavedModel, out: Path) -> list[str]:
    require_other_than_data(out)
    formula, tolerance = _formula(saved)
    engines.library("onnx")
    from mgnam.export.onnx import to_onnx

    model = to_onnx(formula, {"description": _about(saved.manifest)})
    lines = rehearse(saved, formula, partial(engines.run_onnx, model), "onnxruntime", tolerance)
    write_atomically(out, model)
    return lines


def export_scorecard(saved: SavedModel, out: Path, scale: Scale) -> list[str]:
    manifest, loss = saved.manifest, saved.manifest.objective
    manifest.require_baseline()
    if (stored := manifest.scorecard) is None:
        raise InputError(
            f"{manifest.method!r} is not an additive model, so it has no scorecard. Fit one of the "
            "MGNAMs or a linear model, or export this one with --to sql."
        )
    if (suffix := out.suffix.lower()) not in (".csv", ".xlsx"):
        raise InputError("A scorecard is written as CSV or a workbook. End --out in .csv or .xlsx.")
    if scale.model_fields_set and not loss.classifies:
        raise InputError("A regression has no odds to scale: its points are its score.")
    require_other_than_data(out, own_column="characteristic")
    card = stored.card.rounded(scale.step(loss, stored.card))
    table = points_table(manifest, card, scale)
    metric, cost = metric_name(loss), stored.model_accuracy - stored.card_accuracy
    lines = [
        _about(manifest, "The scorecard's model"),
        f"Add the row {BASE} and one row of each characteristic. {scale.rule(manifest)}",
        _certified(manifest, card),
        f"Banding costs {cost:z.4f} of {metric}: {stored.card_accuracy:.4f} for the card and "
        f"{stored.model_accuracy:.4f} for the model, on {counted(stored.rows, 'training row')}. "
        "That includes the loss of any interaction, which a card cannot show.",
    ]
    write_atomically(out, workbook(table, lines) if suffix == ".xlsx" else csv_text(table))
    return lines


def _certified(manifest: Manifest, card: Card) -> str:
    from mgnam import certify

    if not (constraints := Constraints(**manifest.constraints)).signs:
        return "There are no constraints to prove."
    plain = card.plain()
    certificate = certify(
        plain, constraints, made_up_rows(manifest, formula_of(manifest, plain))[0]
    )
    if certificate.status != "proved":
        raise InputError(f"The scorecard is not proved, so nothing was written. {certificate}")
    kept = listed(kind for kind in KINDS if any(f.kind == kind for f in certificate.findings))
    return f"Certificate: proved. The card's {kept} constraints hold, in the points as written."


def _formula(saved: SavedModel) -> tuple[Formula, float]:
    manifest = saved.manifest
    if "prediction" in map(fold, manifest.typical):
        raise InputError(
            "A feature is called 'prediction', as the output is. Rename it, and refit."
        )
    try:
        form = form_of(saved.model)
        formula = formula_of(manifest, form)
    except NoPlainForm as error:
        raise InputError(
            f"{manifest.method!r} cannot be exported. {error} The MGNAMs, the linear models and "
            "the XGBoost and LightGBM methods can."
        ) from None
    return formula, FLOAT32_TOLERANCE if getattr(form, "float32", False) else TOLERANCE


def _about(manifest: Manifest, subject: str = "The model") -> str:
    return (
        f"{subject}: {manifest.method}, fitted on {manifest.dataset} at {manifest.fitted}, "
        f"for {manifest.predicts}."
    )
