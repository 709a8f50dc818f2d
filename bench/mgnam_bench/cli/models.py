"""Commands that fit, score with and audit one model."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from mgnam_bench.cli.decisions import FavorableOption

app = typer.Typer()

VIOLATION_FOUND = 1

StudyArgument = Annotated[str, typer.Argument(help="A study file, or a built-in study.")]
DatasetOption = Annotated[
    str | None, typer.Option(metavar="NAME", help="Needed where the study has several.")
]
OfflineOption = Annotated[bool, typer.Option("--offline", help="Download nothing.")]
TrustOption = Annotated[
    bool,
    typer.Option("--trust", help="Run the code in a model folder that you did not fit here."),
]
ForceOption = Annotated[
    bool, typer.Option("--force", help="Let --out replace what this command did not write.")
]
FolderArgument = Annotated[Path, typer.Argument(metavar="MODEL_DIR", help="From `mgnam fit`.")]
FileArgument = Annotated[Path, typer.Argument(help="A CSV, TSV, xlsx or Parquet file.")]
Encoding = Annotated[str | None, typer.Option(help="Such as cp1252.")]
Separator = Annotated[str | None, typer.Option(help="The character between fields.")]
Decimal = Annotated[str | None, typer.Option(help="The decimal mark: . or ,")]
Sheet = Annotated[str | None, typer.Option(help="The workbook's sheet.")]
HeaderRow = Annotated[int | None, typer.Option(help="The row of names, from 1.")]


@app.command()
def fit(
    study: StudyArgument,
    method: Annotated[
        str, typer.Option(metavar="NAME", help="An entry of the study, or any method.")
    ],
    out: Annotated[Path, typer.Option(metavar="MODEL_DIR", help="The model folder to write.")],
    dataset: DatasetOption = None,
    alternatives: Annotated[
        Path | None, typer.Option(metavar="DIR", help="A search, whose candidate --method names.")
    ] = None,
    offline: OfflineOption = False,
    force: ForceOption = False,
) -> None:
    """Fit one method on all rows, audit it, and save the model."""
    from mgnam_bench.model_folder.findings import fit_lines
    from mgnam_bench.model_folder.fit import fit_model

    saved = fit_model(
        study, method, out, dataset=dataset, alternatives=alternatives, offline=offline, force=force
    )
    print(*fit_lines(saved.manifest, out), sep="\n")


@app.command()
def predict(
    folder: FolderArgument,
    file: FileArgument,
    reasons: Annotated[int, typer.Option(metavar="N", help="Each row's main adverse reasons.")] = 0,
    favorable: FavorableOption = None,
    cutoff: Annotated[
        float | None,
        typer.Option(metavar="P", help="Give reasons only to rows declined at this prediction."),
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="The CSV to write [default: standard output]"),
    ] = None,
    force: ForceOption = False,
    trust: TrustOption = False,
    accept_change: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMN", help="Score it although its unit or levels have changed."),
    ] = None,
    encoding: Encoding = None,
    separator: Separator = None,
    decimal: Decimal = None,
    sheet: Sheet = None,
    header_row: HeaderRow = None,
) -> None:
    """Score a table. It is read as the training table was, unless an option says otherwise."""
    from mgnam_bench.cli.options import naming_options, with_options
    from mgnam_bench.model_folder.predict import predict_file
    from mgnam_bench.report.text import counted, printable
    from mgnam_bench.study.spec import FileFormat

    stated = with_options(
        FileFormat(),
        encoding=encoding,
        separator=separator,
        decimal=decimal,
        sheet=sheet,
        header_row=header_row,
    )
    with naming_options(*FileFormat.model_fields):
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
            file_format=stated,
        )
    if out is not None:
        print(printable(f"Wrote {counted(rows, 'row')} to {out}."), file=sys.stderr)


@app.command()
def audit(
    model: Annotated[
        str,
        typer.Argument(help="A saved model, a booster's file, or file.py:function."),
    ],
    study: StudyArgument,
    dataset: DatasetOption = None,
    trust: TrustOption = False,
    offline: OfflineOption = False,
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
    print(*audit_lines(found.table, found.counterexamples, found.rows_affected), sep="\n")
    print(*proof_lines(found.certificate, found.counterexamples), sep="\n")
    status = found.certificate.status
    if found.violations or status == "refuted" or (require_proof and status != "proved"):
        raise typer.Exit(VIOLATION_FOUND)
