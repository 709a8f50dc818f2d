"""Where SQL engines differ: how they hold a number, look one up, stop, and keep steps apart."""

import csv
import math
from collections.abc import Sequence
from decimal import Decimal
from itertools import pairwise
from typing import ClassVar

from sqlglot import exp

from mgnam.errors import InputError
from mgnam.export.formula import BrokenLine
from mgnam.export.steps import Step, Steps

ROW = "mgnam_row"  # the table's alias
LONGEST_CASE, LONGEST_LINE, CORNERS_IN_A_ROW = 16, 24, 6
LONGEST_DUCKDB_LIST = 4
MOST_ARGUMENTS = 100  # SQLite allows a function 127
BEFORE_ALL = "-1e300"


class Dialect:
    """What holds unless an engine says otherwise."""

    name: ClassVar[str]
    fence: ClassVar[str] = ""  # stops the planner from pasting a step into each of its uses
    advice: ClassVar[str] = ""
    least, greatest, char, type_of = "LEAST", "GREATEST", "CHR", "TYPEOF"

    def table(self, name: str) -> str:
        """Dots set off a schema, unless they are inside double quotes."""
        parts = next(csv.reader([name], delimiter="."), []) if name.isprintable() else []
        if not parts or not all(parts):
            raise InputError(f"{name!r} is not a table's name, as `loans` and `risk.loans` are.")
        return ".".join(map(self.identifier, parts))

    def identifier(self, name: str) -> str:
        return exp.to_identifier(name, quoted=True).sql(self.name)

    def string(self, text: str) -> str:
        return exp.Literal.string(text).sql(self.name)

    def number(self, value: float) -> str:
        """For use beside a float. A long decimal would be cast inexactly, so it has an exponent."""
        digits = _plain(value)
        return digits + "e0" * (len(digits) > 15 and "e" not in digits)

    def result(self, value: float) -> str:
        """A number that may decide a type. An exponent makes it a float where 0.1 is a decimal."""
        digits = self.number(value)
        return digits if "e" in digits or digits == "NULL" else f"{digits}e0"

    def fitted(self, value: float) -> str:
        """A `result` whose last bit does not matter."""
        return self.result(value)

    def clipped(self, x: str, low: float, high: float) -> str:
        return f"{self.least}({self.greatest}({x}, {self.number(low)}), {self.number(high)})"

    def floor(self, x: str) -> str:
        return f"FLOOR({x})"

    def largest(self, numbers: Sequence[str]) -> str:
        while len(numbers) > MOST_ARGUMENTS:
            numbers = [self.largest(numbers[:MOST_ARGUMENTS]), *numbers[MOST_ARGUMENTS:]]
        return f"{self.greatest}({', '.join(numbers)})" if len(numbers) > 1 else numbers[0]

    def is_among(self, x: str, members: Sequence[int]) -> str:
        return f"{x} IN ({', '.join(map(str, members))})"

    def line(self, x: str, line: BrokenLine, steps: Steps) -> str:
        """A short one has a row for each piece. A long one is a look-up in two lists."""
        if len(line.knots) > LONGEST_LINE:
            knots = steps.add("knots", self.array(line.knots, LONGEST_CASE))
            levels = steps.add("levels", self.array(line.values, LONGEST_CASE))
            at = steps.add("piece", self.clipped(self._reached(x, knots), 1, len(line.knots) - 1))
            share = self.clipped(f"({x} - {knots}[{at}]) / ({knots}[{at}+1] - {knots}[{at}])", 0, 1)
            return f"({levels}[{at}] + ({levels}[{at}+1] - {levels}[{at}]) * {share})"
        results = []
        for start, value, slope in line.pieces:
            distance = f"({x}{self._signed(-start)})" if start else x
            sloped = f"{self.number(value)}{self._signed(float(f'{slope:.14g}'))}*{distance}"
            results.append(sloped if slope else self.result(value))
        ends = zip(map(self.number, line.knots), results, strict=False)
        whens = "".join(f"\n WHEN {x}<{end} THEN {result}" for end, result in ends)
        return f"CASE{whens}\n ELSE {results[-1]} END"

    def _reached(self, x: str, knots: str) -> str:
        """How many of the knots are at or below x."""
        return f"WIDTH_BUCKET({x}, {knots})"

    def array(self, values: Sequence[float], width: int) -> str:
        return f"CAST(ARRAY[{_wrapped(list(map(_plain, values)), width)}] AS FLOAT8[])"

    def element(self, array: str, position: str) -> str:
        return f"({array})[CAST({position} AS INTEGER) + 1]"

    def lookup(self, position: str, values: Sequence[float]) -> str:
        return self.element(self.array(values, LONGEST_CASE), position)

    def matches(self, text: str, characters: Sequence[str]) -> str:
        """Whether the text has one of each string's characters, in turn."""
        escaped = (f"\\{c}" if c in set(r"\^$.|?*+()[]{}") else c for c in characters)
        pattern = "".join(c if len(c) == 1 or c[0] == "\\" else f"[{c}]" for c in escaped)
        return f"{text} ~ {self.string(f'^{pattern}$')}"

    def holds_any(self, text: str, ranges: str) -> str:
        return f"{text} ~ {self.string(f'^.*[{ranges}].*$')}"

    def is_stored_number(self, cell: str) -> str:
        kinds = "'^(.*int|double|float|decimal|numeric|real).*$'"
        return f"LOWER(CAST({self.type_of}({cell}) AS TEXT)) ~ {kinds}"

    def is_number(self, cell: str, word: str) -> str:
        """`word` is the cell's text, trimmed and lowered."""
        return rf"{word} ~ '^[-+]?([0-9]+[.]?[0-9]*|[.][0-9]+)(e[-+]?[0-9]+)?$'"

    def as_number(self, cell: str, word: str) -> str:
        """By way of its text, so that a float32 0.1 is 0.1."""
        return f"CAST({word} AS FLOAT8)"

    def as_text(self, number: str) -> str:
        return f"PRINTF('%.15g', {number} + 0)"

    def stop(self, message: str, detail: str) -> str:
        """An error for the row that reaches this. `detail` is an expression of that row."""
        return f"CAST({self.string(message)} || {detail} AS FLOAT8)"

    def select(self, table: str, steps: list[Step], outputs: Step) -> str:
        """The steps run in a subquery for each row, so that none of their columns shows."""
        inner = self._for_one_row(steps, _listed(outputs))
        return (
            f"{ROW}.*, mgnam_scored.*\nFROM {table} AS {ROW}, LATERAL (\n{inner}\n) AS mgnam_scored"
        )

    def _for_one_row(self, steps: list[Step], results: str) -> str:
        passes = ",\n".join(
            f"mgnam_{at} AS (SELECT{_listed(step)}{f' FROM mgnam_{at - 1}' * (at > 1)}{self.fence})"
            for at, step in enumerate(steps, start=1)
        )
        source = f"\nFROM mgnam_{len(steps)}"
        return f"WITH {passes}\nSELECT{results}{source}" if steps else f"SELECT{results}"

    def _signed(self, value: float) -> str:
        return "+" * (value >= 0) + self.number(value)


class SQLite(Dialect):
    name = "sqlite"
    fence = " LIMIT -1 OFFSET 0"
    least, greatest, char = "MIN", "MAX", "CHAR"

    def number(self, value: float) -> str:
        """Some versions misread a decimal that lies almost halfway between two floats."""
        if math.isnan(value) or not value:
            return _plain(value)
        is_clear = abs(Decimal(_plain(value)) - Decimal(value)) < 0.49 * math.ulp(value)
        return _plain(value) if is_clear else f"{value:.17g}"

    def result(self, value: float) -> str:
        return self.fitted(value) if float(value).is_integer() else self.number(value)

    def fitted(self, value: float) -> str:
        return "NULL" if math.isnan(value) else repr(float(value))

    def floor(self, x: str) -> str:
        return f"CAST({x} AS INTEGER)"

    def line(self, x: str, line: BrokenLine, steps: Steps) -> str:
        """As a table, since the time to prepare constants in an expression grows as their square.

        Beside MAX, the other columns are those of the row that holds the maximum.
        """
        has_step = any(math.isclose(*ends, rel_tol=1e-6) for ends in pairwise(line.knots))
        knots = [BEFORE_ALL, *map(self.number if has_step else _plain, line.knots)]
        levels = map(_plain, (line.values[0], *line.values))
        corners = [f"({knot},{level})" for knot, level in zip(knots, levels, strict=True)]
        return (
            f"(WITH corner(x, y) AS (VALUES\n {_wrapped(corners, CORNERS_IN_A_ROW)}),\n"
            " piece AS MATERIALIZED (SELECT x, y, 1.0 * (LEAD(y) OVER w - y) / (LEAD(x) OVER w - x)"
            " AS slope FROM corner WINDOW w AS (ORDER BY x))\n"
            f" SELECT y + IFNULL(slope, 0) * ({x} - MAX(x)) FROM piece WHERE x <= {x})"
        )

    def array(self, values: Sequence[float], width: int) -> str:
        return f"'[{_wrapped(list(map(_plain, values)), width)}]'"

    def element(self, array: str, position: str) -> str:
        return f"({array} ->> CAST({position} AS INTEGER))"

    def lookup(self, position: str, values: Sequence[float], first: int = 0) -> str:
        """It tries a CASE's branches in turn. So long ones are nested."""
        if len(values) <= LONGEST_CASE:
            whens = (f"WHEN {at} THEN {self.fitted(v)}" for at, v in enumerate(values, first))
            return f"CASE {position} {' '.join(whens)} END"
        size = max(LONGEST_CASE, math.ceil(len(values) / LONGEST_CASE))
        blocks = (
            f"\n WHEN {position} < {first + start + size} "
            f"THEN {self.lookup(position, values[start : start + size], first + start)}"
            for start in range(0, len(values), size)
        )
        return f"CASE{''.join(blocks)} END"

    def matches(self, text: str, characters: Sequence[str]) -> str:
        pattern = "".join(f"[{c}]" if len(c) > 1 or c in "*?[" else c for c in characters)
        return f"{text} GLOB {self.string(pattern)}"

    def holds_any(self, text: str, ranges: str) -> str:
        return f"{text} GLOB {self.string(f'*[{ranges}]*')}"

    def is_stored_number(self, cell: str) -> str:
        return f"TYPEOF({cell}) IN ('integer', 'real')"

    def is_number(self, cell: str, word: str) -> str:
        """Its CAST takes any word for 0, but a comparison converts only a whole number's text."""
        return f"CAST({word} AS NUMERIC) = {word}"

    def as_number(self, cell: str, word: str) -> str:
        """Its text of a float has only 15 digits."""
        return f"CAST(IIF(TYPEOF({cell}) = 'real', {cell}, {word}) AS REAL)"

    def stop(self, message: str, detail: str) -> str:
        """A bad JSON path is the one error that can be worded."""
        return f"JSON_EXTRACT('0', {self.string(message)} || {detail})"

    def select(self, table: str, steps: list[Step], outputs: Step) -> str:
        """A subquery gives one value, so several travel as JSON."""
        # In a view, a column of the table would hide an output of its name. So that is an error.
        names, zeros = ", ".join(outputs), ", ".join(f"0 AS {name}" for name in outputs)
        unless_hidden = (
            f"\nWHERE NOT EXISTS (SELECT {names} FROM {table}, (SELECT {zeros}) LIMIT 0)"
        )
        if len(outputs) == 1:
            inner = self._for_one_row(steps, f" {''.join(outputs.values())}") + unless_hidden
            return f"{ROW}.*, (\n{inner}\n) AS {names}\nFROM {table} AS {ROW}"
        values = list(outputs.values())
        blocks = (values[at : at + MOST_ARGUMENTS] for at in range(0, len(values), MOST_ARGUMENTS))
        packed = ", ".join("JSON_ARRAY(\n" + ",\n".join(block) + ")" for block in blocks)
        inner = self._for_one_row(steps, f" JSON_ARRAY(JSON_ARRAY({packed}))") + unless_hidden
        unpacked = {
            name: "mgnam_scored.value ->> '$[{}][{}]'".format(*divmod(at, MOST_ARGUMENTS))
            for at, name in enumerate(outputs)
        }
        source = f"{table} AS {ROW}, JSON_EACH((\n{inner}\n)) AS mgnam_scored"
        return f"{ROW}.*,{_listed(unpacked)}\nFROM {source}"


class DuckDB(Dialect):
    name = "duckdb"

    def is_among(self, x: str, members: Sequence[int]) -> str:
        """It plans each long list as a join, so there a digit says whether a level belongs."""
        if len(members) <= LONGEST_DUCKDB_LIST:
            return super().is_among(x, members)
        digits = "".join("01"[at in members] for at in range(max(members) + 1))
        return f"SUBSTRING('{digits}', CAST({x} AS INTEGER) + 1, 1) = '1'"

    def array(self, values: Sequence[float], width: int) -> str:
        """From text: a list of numbers would first take the decimal type that fits them all."""
        return f"CAST('[{_wrapped(list(map(_plain, values)), width)}]' AS FLOAT8[])"

    def _reached(self, x: str, knots: str) -> str:
        return f"LEN([knot FOR knot IN {knots} IF knot <= {x}])"

    def stop(self, message: str, detail: str) -> str:
        return f"ERROR({self.string(message)} || {detail})"

    def select(self, table: str, steps: list[Step], outputs: Step) -> str:
        """A subquery for each row would become a join, and reorder the rows. So they ride along.

        STRUCT_INSERT refuses a table whose own column would hide an output.
        """
        source = f"{table} AS {ROW}"
        for step in steps:
            source = f"(SELECT{_listed({ROW: ROW} | step)}\nFROM {source})"
        added = "".join(f",\n{name} := {sql}" for name, sql in outputs.items())
        return f"UNNEST(STRUCT_INSERT({ROW}{added}))\nFROM {source}"


class Postgres(Dialect):
    name = "postgres"
    fence = " OFFSET 0"
    advice = "Run SET jit = off first: compiling this takes far longer than running it."
    type_of = "PG_TYPEOF"

    def result(self, value: float) -> str:
        """Its literals are all decimals, which would be converted anew for each row."""
        return f"({self.number(value)})::FLOAT8"

    def as_text(self, number: str) -> str:
        return f"CAST(CAST({number} AS NUMERIC) AS TEXT)"


DIALECTS = {dialect.name: dialect for dialect in (SQLite, DuckDB, Postgres)}


def _listed(step: Step) -> str:
    """Each new column starts a line."""
    return ",".join(
        f" {name}" if sql == name else f"\n{sql} AS {name}" for name, sql in step.items()
    )


def _plain(value: float) -> str:
    return "NULL" if math.isnan(value) else repr(float(value)).removesuffix(".0")


def _wrapped(items: Sequence[str], width: int) -> str:
    return ",\n ".join(",".join(items[at : at + width]) for at in range(0, len(items), width))
