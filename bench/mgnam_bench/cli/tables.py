"""Commands that prepare a study of a user's own table."""

import typer

app = typer.Typer()
