"""Commands that run a study and report on it."""

import typer

app = typer.Typer()
