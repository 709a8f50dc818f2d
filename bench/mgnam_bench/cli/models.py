"""Commands that fit, score with and audit one model."""

import typer

app = typer.Typer()
