"""Commands that fit, score with and audit one model."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from mgnam_bench.cli import options
from mgnam_bench.cli.options import option, reads_a_table, say

if TYPE_CHECKING:
    from mgnam_bench.study.spec import FileFormat

app = typer.Typer()


@app.command()
def fit(
    study: options.StudyArgument,
    method: options.Method,
    out: Annotated[Path, option("The model folder to write.", "MODEL_DIR")],
    dataset: options.Dataset = None,
    alternatives: Annotated[
        Path | None, option("A search, whose candidate --method names.", "DIR")
    ] = None,
    offline: options.Offline = False,
    force: options.Force = False,
) -> None:
    """Fit one method on all rows, audit it, and save the model."""
    from mgnam_bench.model_folder.findings import fit_lines
    from mgnam_bench.model_folder.fit import fit_model

    saved = fit_model(
        study, method, out, dataset=dataset, alternatives=alternatives, offline=offline, force=force
    )
    say(fit_lines(saved.manifest, out))


@app.command()
@reads_a_table
def predict(
    folder: options.FolderArgument,
    file: options.FileArgument,
    reasons: Annotated[int, option("Each row's main adverse reasons.", "N")] = 0,
    favorable: options.Favorable = None,
    cutoff: Annotated[
        float | None, option("Give reasons only to rows declined at this prediction.", "P")
    ] = None,
    out: Annotated[
        Path | None, option("The CSV to write [default: standard output]", "FILE")
    ] = None,
    force: options.Force = False,
    trust: options.Trust = False,
    accept_change: options.AcceptChange = None,
    *,
    file_format: "FileFormat",
) -> None:
    """Score a table. It is read as the training table was, unless an option says otherwise."""
    from mgnam.phrases import counted, printable
    from mgnam_bench.model_folder.predict import predict_file

    rows = predict_file(
        folder,
        file,
        out,
        reasons=reasons,
        favorable=favorable,
        cutoff=cutoff,
        force=force,
        trust=trust,
        accept_changes=accept_change or (),
        file_format=file_format,
    )
    if out is not None:
        print(printable(f"Wrote {counted(rows, 'row')} to {out}."), file=sys.stderr)


@app.command()
def audit(
    model: Annotated[
        str, typer.Argument(help="A saved model, a booster's file, or file.py:function.")
    ],
    study: options.StudyArgument,
    dataset: options.Dataset = None,
    trust: options.Trust = False,
    offline: options.Offline = False,
    require_proof: Annotated[
        bool, typer.Option("--require-proof", help="Exit 1 unless every constraint is proved.")
    ] = False,
    time_limit: Annotated[float, typer.Option(min=0, help="Seconds for the proof.")] = 60,
) -> None:
    """Check any model against a study's constraints, and prove it where that can be done.

    Exits 1 if it finds a violation.
    """
    from mgnam_bench.model_folder.audit import audit_model
    from mgnam_bench.model_folder.findings import audit_lines, proof_lines

    found = audit_model(
        model, study, dataset=dataset, trust=trust, offline=offline, time_limit=time_limit
    )
    say(audit_lines(found.table, found.counterexamples, found.rows_affected))
    say(proof_lines(found.certificate, found.counterexamples))
    status = found.certificate.status
    if found.violations or status == "refuted" or (require_proof and status != "proved"):
        raise typer.Exit(options.FAILED)
