"""Tables for a paper. Each file needs only the booktabs package."""

import math
import re
import unicodedata
from collections.abc import Iterable

import numpy as np

from mgnam.phrases import printable
from mgnam_bench.report.layout import Cell, Table

MAX_COLUMNS = 10
_EMPHASIS = {"best": r"\textbf", "tie": r"\underline"}
_NEGATIVE = re.compile(r"-(?=\d)")
_SYMBOLS = {char: f"\\{char}" for char in "%_&$#{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r'\texttt{"}',
    "`": r"\`{}",
    "±": r"$\pm$",
    # At the start of a row, the command before would take these as its own argument.
    "[": "{[}",
    "*": "{*}",
}
# What pdflatex can set in its default font encoding: these letters, and these accents on a to z.
_LETTERS = "ßæÆøØœŒłŁ\u0131"
_ACCENTS = dict(
    zip(
        "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327",
        "`'^~=u.\"rHvc",
        strict=True,
    )
)


def latex_table(subject: str, table: Table) -> str:
    return (
        "\n".join([*_comments(subject, table), *_tabular(table, range(1, len(table.header)))])
        + "\n"
    )


def wide_latex_table(subject: str, table: Table) -> str:
    """In small type, and cut into blocks of columns that each fit across a page."""
    columns = np.arange(1, len(table.header))
    blocks = np.array_split(columns, math.ceil(len(columns) / MAX_COLUMNS))
    body = "\n\\par\\medskip\n".join("\n".join(_tabular(table, block)) for block in blocks)
    small = r"{\scriptsize\setlength{\tabcolsep}{3pt}"
    return "\n".join([*_comments(subject, table), small, body, r"\par}"]) + "\n"


def _comments(subject: str, table: Table) -> list[str]:
    legend = (
        ["Bold is the best mean; underlined are those that cannot be told from it."]
        if table.has("best")
        else []
    )
    caption = " ".join([f"{subject}: {table.title}.", *legend, *table.notes])
    return [r"% Needs \usepackage{booktabs}. A caption to start from:", f"% {escape(caption)}"]


def _tabular(table: Table, figures: Iterable[int]) -> list[str]:
    """The names, and these columns of figures."""
    columns = [0, *figures]
    return [
        rf"\begin{{tabular}}{{{''.join(table.align[at] for at in columns)}}}",
        r"\toprule",
        " & ".join(escape(table.header[at]) for at in columns) + r" \\",
        r"\midrule",
        *(_row([row[at] for at in columns]) for row in table.rows),
        r"\bottomrule",
        r"\end{tabular}",
    ]


def escape(text: str) -> str:
    escaped = "".join(map(_character, unicodedata.normalize("NFC", printable(text))))
    return escaped.replace("--", "-{}-")


def _character(char: str) -> str:
    if char in _SYMBOLS or char.isascii() or char in _LETTERS:
        return _SYMBOLS.get(char, char)
    letter, *accents = list(unicodedata.normalize("NFD", char))
    if letter.isascii() and letter.isalpha() and len(accents) == 1 and accents[0] in _ACCENTS:
        return f"\\{_ACCENTS[accents[0]]}{{{letter}}}"
    # XeLaTeX and LuaLaTeX take any character. pdflatex would stop, so it gets the code point.
    return rf"{{\ifdefined\Umathcode {char}\else[U+{ord(char):04X}]\fi}}"


def _row(row: list[Cell]) -> str:
    name, *figures = row
    # Outside the names, a hyphen before a digit is a minus sign.
    cells = (_NEGATIVE.sub("$-$", _cell(cell)) for cell in figures)
    return " & ".join([_cell(name), *cells]) + r" \\"


def _cell(cell: Cell) -> str:
    text = escape(cell.text)
    if cell.mark in _EMPHASIS:
        text = f"{_EMPHASIS[cell.mark]}{{{text}}}"
    return rf"{text} {{\scriptsize {escape(cell.detail)}}}" if cell.detail else text
