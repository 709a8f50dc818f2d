"""SQL that reads a table's cell as `mgnam.schema` does, or else stops the query."""

import math
from collections.abc import Mapping

from mgnam.export import formula as f
from mgnam.export import spellings
from mgnam.export.dialects import ROW, Dialect
from mgnam.export.steps import Steps
from mgnam.schema.text import TRUTH

MARK = 31  # a control character, with which runs of spaces are collapsed


class CellReader:
    def __init__(self, dialect: Dialect, steps: Steps) -> None:
        self.dialect, self.steps = dialect, steps
        self.cells: dict[str, str] = {}  # by feature, the column that has it as it is stored

    def read(self, node: f.Input, place: int) -> str:
        """The name of a column with the node's value. `place` numbers it."""
        # Qualified, since SQLite takes a quoted name that matches no column for text.
        cell = self.steps.add(f"c{place}", f"{ROW}.{self.dialect.identifier(node.feature)}")
        self.cells[node.feature] = cell
        if isinstance(node, f.Number):
            return self.steps.add(f"x{place}", self._number(node, cell, place))
        return self.steps.add(f"x{place}", self._position(node, cell, place))

    def _number(self, node: f.Number, cell: str, place: int) -> str:
        dialect = self.dialect
        word = self.steps.add(f"w{place}", f"LOWER(TRIM(CAST({cell} AS TEXT)))")
        is_number, number = dialect.is_number(cell, word), dialect.as_number(cell, word)
        finite_codes = filter(math.isfinite, node.missing_codes)
        codes = "".join(f"WHEN {number} = {dialect.number(c)} THEN NULL " for c in finite_codes)
        words = dict.fromkeys(node.missing_words, "NULL") | TRUTH
        stop = dialect.stop(f"column {node.feature} is not a number: ", word)
        within = f"WHEN ABS({number}) <= {dialect.number(node.largest)} THEN {number}"
        return (
            f"CASE WHEN {is_number} THEN CASE {codes}{within} ELSE {stop} END\n"
            f" WHEN {_is_nan(word)} THEN NULL"
            f" ELSE CASE COALESCE({word}, '') {self._whens(words)} ELSE {stop} END END"
        )

    def _position(self, node: f.Category, cell: str, place: int) -> str:
        dialect, known = self.dialect, node.known
        text = f"CAST({cell} AS TEXT)"
        tidied = self._tidied(f"COALESCE({text}, '')")
        key = self.steps.add(f"w{place}", f"LOWER({tidied})")
        is_number, number = dialect.is_number(cell, key), dialect.as_number(cell, key)
        whens = []
        if any(position is None for position in known.numbers.values()):
            lost = (dialect.number(float(n)) for n, own in known.numbers.items() if own is None)
            stop = dialect.stop(f"column {node.feature} must be text, as levels share ", key)
            is_lost = f"CASE WHEN {is_number} THEN {number} IN ({', '.join(lost)}) END"
            whens.append(f"WHEN {dialect.is_stored_number(cell)} AND {is_lost} THEN {stop}")
        if known.numbers:
            is_nan = f"{dialect.is_stored_number(cell)} AND {_is_nan(key)}"
            whens.append(f"WHEN {is_nan} THEN {node.missing}")
        for spelling, position in spellings.exact_texts(known).items():
            whens.append(f"WHEN {text} = {dialect.string(spelling)} THEN {node.value(position)}")
        if cased := spellings.cased_names(known):
            tidied = self.steps.add(f"t{place}", tidied)
            whens += [
                f"WHEN {tidied} = {dialect.string(name)} THEN {at}" for name, at in cased.items()
            ]
        return self._by_key(node, whens, key, is_number, number)

    def _by_key(
        self, node: f.Category, whens: list[str], key: str, is_number: str, number: str
    ) -> str:
        """The whole CASE, which starts with `whens`."""
        dialect, known = self.dialect, node.known
        numbers = spellings.level_numbers(known)
        keys = {word: numbers[n] for word, n in TRUTH.items() if n in numbers}  # type: ignore[index]
        for own, position in (keys | spellings.level_keys(known)).items():
            test = f"{key} = {dialect.string(own)}"
            if not own.isascii():  # which an engine may or may not have lowered
                test = dialect.matches(key, spellings.cases_of(own))
            whens.append(f"WHEN {test} THEN {node.value(position)}")
        if numbers:
            cases = (
                f"\n  WHEN {dialect.number(float(n))} THEN {node.value(position)}"
                for n, position in numbers.items()
            )
            by_number = f"CASE {number}{''.join(cases)} ELSE {node.unseen} END"
            whens.append(f"WHEN {is_number} THEN {by_number}")
        stop = dialect.stop(f"column {node.feature} has characters that SQL cannot match: ", key)
        whens.append(f"WHEN {dialect.holds_any(key, spellings.EXOTIC)} THEN {stop}")
        return "CASE\n " + "\n ".join(whens) + f"\n ELSE {node.unseen} END"

    def _tidied(self, text: str) -> str:
        """`spellings.key_of`, but for letter case."""
        char, string = self.dialect.char, self.dialect.string
        for old, new in spellings.REPLACEMENTS.items():
            text = f"REPLACE({text}, {char}({ord(old)}), {string(new)})"
        mark = f"{char}({MARK})"
        for old, new in (("' '", f"' ' || {mark}"), (f"{mark} || ' '", "''"), (mark, "''")):
            text = f"REPLACE({text}, {old}, {new})"
        return f"TRIM({text})"

    def _whens(self, results: Mapping[str, object]) -> str:
        return " ".join(f"WHEN {self.dialect.string(w)} THEN {y}" for w, y in results.items())


def _is_nan(word: str) -> str:
    """DuckDB's 0 / 0 prints with a sign, and its planner can rule out a comparison with '-nan'."""
    return f"LTRIM({word}, '-') = 'nan'"
