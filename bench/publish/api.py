"""`docs/python-api.md`, from the docstrings: ``python -m publish.api`` rewrites it."""

import importlib
import inspect
import pkgutil
import re
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum
from functools import cached_property
from pathlib import Path
from typing import Any

PAGE = Path(__file__).parents[2] / "docs" / "python-api.md"
# By package, the types that its functions return but that nobody needs to import.
PACKAGES = {
    "mgnam": ["mgnam.verify.certificate:Finding"],
    "mgnam.nn": [],
    "mgnam_bench": ["mgnam_bench.model_folder.saved:SavedModel"],
    "mgnam_adapters": [],
}
OPENING = """\
<!-- Made from the docstrings by `make api`. Edit those, not this page. -->
# Python API

These names are public, and keep working in later releases. Import them from the package that heads
their section: the modules below it may move. Definitions, equations and tables that are cited by
number are those of the [groves paper](glossary.md)."""

_HEADING = re.compile(r"^(\w[\w ]*)\n-{3,}\n", re.MULTILINE)
_ENTRY = re.compile(r"^(\S.*)\n?((?: +.*\n?)*)", re.MULTILINE)
_TABLES = {"Parameters": "parameter", "Attributes": "attribute", "Raises": "raises"}


@dataclass(frozen=True)
class Entry:
    """A public class, function, method or property."""

    name: str
    target: Any
    is_property: bool = False

    @cached_property
    def sections(self) -> dict[str, str]:
        """The parts of its numpydoc docstring, by heading. The opening one has the heading ""."""
        parts = ["", *_HEADING.split(inspect.cleandoc(self.target.__doc__ or ""))]
        return dict(zip(parts[::2], map(str.strip, parts[1::2]), strict=True))

    @cached_property
    def parameters(self) -> list[inspect.Parameter] | None:
        """None for what users do not call."""
        is_class = inspect.isclass(self.target)
        if self.is_property or (is_class and issubclass(self.target, Enum | BaseException)):
            return None
        found = inspect.signature(self.target).parameters.values()
        return [p.replace(annotation=p.empty) for p in found if p.name not in ("self", "cls")]

    @property
    def undocumented(self) -> list[str]:
        """Parameters with no row in a table. A method may name one in its text instead."""
        tables = (_rows(self.sections.get(heading, "")) for heading in _TABLES)
        named = {
            name.lstrip("*") for rows in tables for names, text in rows if text for name in names
        }
        if "." in self.name:
            named |= set(re.findall(r"`(\w+)`", self.sections[""]))
        return [p.name for p in self.parameters or [] if p.name not in named]

    @property
    def call(self) -> str:
        if self.parameters is None:
            return self.name
        return f"{self.name}{inspect.Signature(self.parameters)}"

    @property
    def members(self) -> Iterator["Entry"]:
        """A class's own methods and properties, without the hooks of other libraries."""
        if not inspect.isclass(self.target):
            return
        for name, member in inspect.getmembers_static(self.target):
            getter = getattr(member, "fget", None) or getattr(member, "func", None)
            function = getter or inspect.unwrap(getattr(member, "__func__", member))
            if name.startswith("_") or not inspect.isfunction(function):
                continue
            is_hook = not function.__doc__ and any(
                hasattr(base, name) for base in self.target.__mro__ if not _is_ours(base)
            )
            if _is_ours(function) and not is_hook:
                yield Entry(f"{self.name}.{name}", function, is_property=bool(getter))


def entries(package: str) -> list[Entry]:
    """In the order of the source, which keeps related names together."""
    module = importlib.import_module(package)
    targets = [getattr(module, name) for name in module.__all__]
    targets += map(pkgutil.resolve_name, PACKAGES[package])

    def place(target: Any) -> tuple[str, int]:
        source = inspect.getsource(importlib.import_module(target.__module__))
        return target.__module__, source.index(
            f"{'class' if inspect.isclass(target) else 'def'} {target.__name__}"
        )

    return [Entry(target.__name__, target) for target in sorted(targets, key=place)]


def page() -> str:
    by_package = {package: entries(package) for package in PACKAGES}
    index = [
        f"| `{package}` | {', '.join(_link(entry.name) for entry in found)} |"
        for package, found in by_package.items()
    ]
    blocks = [OPENING, "\n".join(["| package | names |", "|---|---|", *index])]
    shown: dict[Any, str] = {}
    for package, found in by_package.items():
        blocks.append(f"## `{package}`")
        for entry in found:
            blocks.append(f"### `{entry.name}`")
            if entry.name not in importlib.import_module(package).__all__:
                blocks.append("Returned to you, and not imported.")
            elif entry.parameters is not None:
                call = textwrap.fill(entry.call, 96, subsequent_indent="    ")
                blocks.append(f"```text\n{call}\n```")
            blocks += [*_body(entry), *_members(entry, shown)]
    return "\n\n".join(filter(None, blocks)) + "\n"


def _members(entry: Entry, shown: dict[Any, str]) -> Iterator[str]:
    """An inherited method is described once, under the first class that has it."""
    shared: dict[str, list[str]] = {}
    for member in entry.members:
        if (owner := shown.setdefault(member.target, entry.name)) != entry.name:
            shared.setdefault(owner, []).append(f"`{member.target.__name__}`")
            continue
        opening, *rest = _body(member)
        yield from (f"**`{member.call.partition('.')[2]}`**: {opening}", *rest)
    for owner, names in shared.items():
        yield f"As for {_link(owner)}: {', '.join(names)}."


def _body(entry: Entry) -> Iterator[str]:
    for heading, text in entry.sections.items():
        if heading == "Examples":
            example = re.sub(r" *# doctest:.*", "", text)
            yield f"```pycon\n{example}\n```"
        elif heading in _TABLES:
            _, *remarks = text.split("\n\n", maxsplit=1)
            rows = (f"| `{'`, `'.join(names)}` | {_cell(words)} |" for names, words in _rows(text))
            yield "\n".join([f"| {_TABLES[heading]} | |", "|---|---|", *rows])
            yield from remarks
        else:
            text = re.sub(r"^(\w+)\n +", r"`\1`. ", text).replace("``", "`")
            yield f"{heading}: {text}" if heading else text


def _rows(section: str) -> list[tuple[list[str], str]]:
    """Each entry's names and words. A blank line ends the table."""
    rows = []
    for head, text in _ENTRY.findall(section.partition("\n\n")[0]):
        names, _, kind = head.partition(" : ")
        rows.append((names.split(", "), f"{kind}. {text}" if kind else text))
    return rows


def _cell(text: str) -> str:
    return " ".join(text.split()).replace("``", "`").replace("|", r"\|")


def _link(name: str) -> str:
    return f"[`{name}`](#{name.lower()})"


def _is_ours(target: Any) -> bool:
    return target.__module__.startswith("mgnam")


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
