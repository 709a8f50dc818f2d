"""Commands that decide from finished runs."""

import typer

app = typer.Typer()
