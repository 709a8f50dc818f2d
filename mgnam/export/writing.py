"""Writing a model as SQL, ONNX, a scorecard or a rating table, once that has been checked."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from mgnam.errors import InputError, did_you_mean
from mgnam.export import engines
from mgnam.export.card_files import card_file, is_card_file
from mgnam.export.check import check_predictions, check_reasons
from mgnam.export.dialects import DIALECTS, Dialect, SQLite
from mgnam.export.exportable import Exportable
from mgnam.export.formula import Formula
from mgnam.export.options import Options, Target
from mgnam.export.scorecard import Scorecard
from mgnam.export.sql import to_sql
from mgnam.export.sql_reasons import ReasonWriter
from mgnam.files import Output, Recognizer, starts_with
from mgnam.importers.columns import NoPlainForm
from mgnam.importers.forms import Plain
from mgnam.schema.text import fold

TOLERANCE, FLOAT32_TOLERANCE = 1e-6, 1e-5
EARLIER_OUTPUTS: dict[Target, Recognizer] = {
    "sql": starts_with(rb"SELECT /\* The model: "),
    "onnx": starts_with(rb"\x08.\x12\x05mgnam"),  # its version, and then its producer
    "scorecard": partial(is_card_file, "scorecard"),
    "rating": partial(is_card_file, "rating"),
}


def write_export(
    model: Exportable, path: str | Path, options: Options, card_for: Callable[[Target], Scorecard]
) -> list[str]:
    """What the checks found, in sentences. `card_for` gives the model's banded form."""
    out = Output(path, EARLIER_OUTPUTS[options.to], inputs=model.files, force=options.force)
    content: str | bytes
    if options.to == "sql":
        content, found = _sql(model, options)
    elif options.to == "onnx":
        content, found = _onnx(model)
    else:
        content, found = card_file(model, options, out.path.suffix.lower(), card_for)
    out.write(content)
    return found


def _sql(model: Exportable, options: Options) -> tuple[str, list[str]]:
    if (name := fold(options.dialect).replace("postgresql", "postgres")) not in DIALECTS:
        hint = did_you_mean(name, DIALECTS)
        raise InputError(f"SQL needs --dialect, which is one of {', '.join(DIALECTS)}.{hint}")
    if options.table is None:
        raise InputError("SQL needs --table, the name of the table that holds the features.")
    if options.server is not None and name != "postgres":
        raise InputError(
            "--server is for --dialect postgres. The other engines run in this process."
        )
    if options.cutoff is not None and not options.reasons:
        raise InputError("--cutoff limits the reasons to declined rows, so it needs --reasons.")
    formula, tolerance = _formula(model)
    written = DIALECTS[name]()
    tried = SQLite() if name == "postgres" and options.server is None else written
    run = engines.run_duckdb if name == "duckdb" else engines.run_sqlite
    if options.server is not None:
        run = partial(engines.run_postgres, options.server)

    rules = model.reason_rules(options.favorable, options.cutoff) if options.reasons else None

    def statement(dialect: Dialect, table: str) -> str:
        if rules is None:
            return to_sql(formula, dialect, table, model.about())
        writer = ReasonWriter(formula, dialect, model.typical, rules)
        return writer.select(table, options.reasons, model.about())

    sql, engine = statement(written, options.table), partial(run, statement(tried, engines.TABLE))
    found = check_predictions(model, formula, engine, tried.name, tolerance)
    if rules is not None:
        found.append(check_reasons(model, formula, engine, tried.name, rules, options.reasons))
    if tried is not written:
        found.append(
            "It was NOT run on PostgreSQL, but in SQLite's dialect. To do so, pass --server."
        )
    return sql, found


def _onnx(model: Exportable) -> tuple[bytes, list[str]]:
    formula, tolerance = _formula(model)
    engines.library("onnx")
    from mgnam.export.onnx import to_onnx

    graph = to_onnx(formula, {"description": model.about()})
    engine = partial(engines.run_onnx, graph)
    return graph, check_predictions(model, formula, engine, engines.ONNX_RUNTIME, tolerance)


def _formula(model: Exportable) -> tuple[Formula, float]:
    try:
        formula = model.formula(form := model.form())
    except NoPlainForm as error:
        raise InputError(
            f"{model.name!r} cannot be exported. {error} The MGNAMs, the linear models and "
            "the XGBoost and LightGBM methods can."
        ) from None
    for name in formula.outputs.keys() & {fold(node.feature) for node in formula.inputs}:
        raise InputError(f"A feature is called {name!r}, as an output is. Rename it, and refit.")
    return formula, FLOAT32_TOLERANCE if isinstance(form, Plain) and form.float32 else TOLERANCE
