"""Where SQL engines differ: how they read a column, hold a number, and are kept from inlining."""

import csv
import math
from collections.abc import Sequence
from typing import ClassVar

import sqlglot
from sqlglot import exp

from mgnam.errors import InputError

ROW = "mgnam_row"  # the table's alias
LONGEST_CASE = 16
LONGEST_DUCKDB_LIST = 4

Step = dict[str, str]  # the columns that one pass adds, each with its expression


class Dialect:
    """What holds unless an engine says otherwise. sqlglot quotes, and spells types and calls."""

    name: ClassVar[str]
    fence: ClassVar[str] = ""  # stops the planner from pasting a step into each of its uses
    advice: ClassVar[str] = ""

    def __init__(self) -> None:
        self._to_text = self._template("LOWER(TRIM(CAST(x AS TEXT)))")
        self._to_float = self._template("CAST(x AS DOUBLE)")
        self._clipped = self._template("LEAST(GREATEST(x, low), high)", "low", "high")

    def table(self, name: str) -> str:
        """Dots set off a schema, unless they are inside double quotes."""
        parts = next(csv.reader([name], delimiter="."), []) if name.isprintable() else []
        if not parts or not all(parts):
            raise InputError(f"{name!r} is not a table's name, as `loans` and `risk.loans` are.")
        return ".".join(map(self.identifier, parts))

    def identifier(self, name: str) -> str:
        return exp.to_identifier(name, quoted=True).sql(self.name)

    def column(self, name: str) -> str:
        """Qualified, since SQLite takes a quoted name that matches no column for text."""
        return f"{ROW}.{self.identifier(name)}"

    def string(self, text: str) -> str:
        return exp.Literal.string(text).sql(self.name)

    def number(self, value: float) -> str:
        """With an exponent, which makes it a float where 0.1 would be a decimal."""
        if math.isnan(value):
            return "NULL"
        digits = repr(float(value)).removesuffix(".0")
        return digits if "e" in digits else f"{digits}e0"

    def result(self, value: float) -> str:
        """A number that decides the type of a CASE."""
        return self.number(value)

    def folded(self, x: str) -> str:
        return self._to_text.format(x=x)

    def clipped(self, x: str, low: float, high: float) -> str:
        return self._clipped.format(x=x, low=self.number(low), high=self.number(high))

    def read_number(self, feature: str, words: dict[str, float]) -> str:
        """By way of its text, so that a float32 0.1 is 0.1. Any other word stops the query."""
        column = self.column(feature)
        number = self._to_float.format(x=self.folded(column))
        return f"CASE {self.folded(column)} {self._whens(words)} ELSE {number} END"

    def is_among(self, x: str, members: Sequence[int]) -> str:
        return f"{x} IN ({', '.join(map(str, members))})"

    def lookup(self, position: str, values: Sequence[float]) -> str:
        listed = ", ".join(map(self.number, values))
        return f"(CAST(ARRAY[{listed}] AS FLOAT8[]))[CAST({position} AS INTEGER) + 1]"

    def select(self, table: str, steps: list[Step], output: str) -> str:
        """The steps run in a subquery for each row, so that none of their columns shows."""
        passes = ",\n".join(
            f"mgnam_{at} AS (SELECT{_listed(step)}{f' FROM mgnam_{at - 1}' * (at > 1)}{self.fence})"
            for at, step in enumerate(steps, start=1)
        )
        inner = f"WITH {passes}\nSELECT {output}\nFROM mgnam_{len(steps)}" if steps else output
        return f"{ROW}.*, (\n{inner}\n) AS prediction\nFROM {table} AS {ROW}"

    def _whens(self, words: dict[str, float]) -> str:
        return " ".join(f"WHEN {self.string(w)} THEN {self.number(v)}" for w, v in words.items())

    def _template(self, sql: str, *others: str) -> str:
        slots = {name: exp.var(f"{{{name}}}") for name in ("x", *others)}
        tree = sqlglot.parse_one(sql, read="mysql")  # whose LEAST, like SQLite's, keeps a NULL
        for call in tree.find_all(exp.Least, exp.Greatest):
            call.set("ignore_nulls", self.name != "sqlite")
        filled = tree.transform(lambda n: slots[n.name] if isinstance(n, exp.Column) else n)
        return filled.sql(self.name)


class SQLite(Dialect):
    name = "sqlite"
    fence = " LIMIT -1 OFFSET 0"

    def number(self, value: float) -> str:
        """All 17 digits, since some versions read a shorter number one bit off."""
        digits = f"{value:.17g}"
        return "NULL" if math.isnan(value) else digits + "e0" * ("e" not in digits)

    def read_number(self, feature: str, words: dict[str, float]) -> str:
        """Its CAST takes any word for 0. A bad JSON path is the one error that can be worded."""
        column, complaint = self.column(feature), self.string(f"{feature} is not a number: ")
        stop = f"JSON_EXTRACT('0', {self.string('column ')} || {complaint} || {column})"
        word = f"CASE {self.folded(column)} {self._whens(words)} ELSE {stop} END"
        number = f"WHEN CAST({column} AS NUMERIC) = {column} THEN CAST({column} AS REAL)"
        return f"CASE {number} WHEN {column} IS NOT NULL THEN {word} END"

    def lookup(self, position: str, values: Sequence[float], first: int = 0) -> str:
        """It has no arrays, and tries a CASE's branches in turn. So long ones are nested."""
        if len(values) <= LONGEST_CASE:
            whens = (f"WHEN {at} THEN {self.number(v)}" for at, v in enumerate(values, first))
            return f"CASE {position} {' '.join(whens)} END"
        size = max(LONGEST_CASE, math.ceil(len(values) / LONGEST_CASE))
        blocks = (
            f"WHEN {position} < {first + start + size} "
            f"THEN {self.lookup(position, values[start : start + size], first + start)}"
            for start in range(0, len(values), size)
        )
        return f"CASE {' '.join(blocks)} END"


class DuckDB(Dialect):
    name = "duckdb"

    def is_among(self, x: str, members: Sequence[int]) -> str:
        """It plans each long list as a join, so there a digit says whether a level belongs."""
        if len(members) <= LONGEST_DUCKDB_LIST:
            return super().is_among(x, members)
        digits = "".join("01"[at in members] for at in range(max(members) + 1))
        return f"SUBSTRING('{digits}', CAST({x} AS INTEGER) + 1, 1) = '1'"

    def select(self, table: str, steps: list[Step], output: str) -> str:
        """A subquery for each row would become a join, and reorder the rows. So they ride along."""
        source = f"{table} AS {ROW}"
        for step in steps:
            source = f"(SELECT{_listed({ROW: ROW} | step)} FROM {source})"
        return f"{ROW}.*,\n{output} AS prediction\nFROM {source}"


class Postgres(Dialect):
    name = "postgres"
    fence = " OFFSET 0"
    advice = "Run SET jit = off first: compiling this takes far longer than running it."

    def result(self, value: float) -> str:
        """Its literals are all decimals, which would be converted anew for each row."""
        return f"({self.number(value)})::FLOAT8"


DIALECTS = {dialect.name: dialect for dialect in (SQLite, DuckDB, Postgres)}


def _listed(step: Step) -> str:
    return ",".join(f"\n  {sql}" + f" AS {name}" * (sql != name) for name, sql in step.items())
