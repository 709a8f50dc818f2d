"""What `mgnam list` prints."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from rich import box
from rich.console import Console
from rich.table import Table

from mgnam.constraints import KINDS
from mgnam.errors import InputError
from mgnam_adapters.contract import missing_library
from mgnam_adapters.registry import Recipe, method_names
from mgnam_bench.datasets.declarations import BUILT_IN_DATASETS, declaration
from mgnam_bench.study.file import BUILT_IN_STUDIES, load_study

PIPED_WIDTH = 200  # a row to a line, for grep


def print_catalogue() -> None:
    console = Console(markup=False, highlight=False, emoji=False)
    if not console.is_terminal:
        console.width = PIPED_WIDTH
    studies = ((name, load_study(path).description) for name, path in BUILT_IN_STUDIES.items())
    datasets = ((name, declaration(name).description) for name in BUILT_IN_DATASETS)
    console.print(_table(["study", ""], studies))
    console.print(_table(["dataset", ""], datasets))
    console.print(_table(["method", *KINDS, "library"], map(_method_row, method_names())))


def _method_row(name: str) -> list[str]:
    try:
        adapter = Recipe.find(name, {}, Path()).create()
    except InputError as error:  # one broken plug-in must not hide the rest
        return [name, *("" for _ in KINDS), str(error)]
    absent = missing_library(adapter)
    claims = (str(getattr(adapter.claims, kind)) for kind in KINDS)
    return [name, *claims, f"missing: {absent.install_command}" if absent else "installed"]


def _table(headers: Sequence[str], rows: Iterable[Sequence[str]]) -> Table:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False)
    for index, header in enumerate(headers):
        table.add_column(header, no_wrap=index == 0, overflow="fold")
    for row in rows:
        table.add_row(*row)
    return table
