"""Commands that take a user's own table to a deployed model."""

import typer

app = typer.Typer()
