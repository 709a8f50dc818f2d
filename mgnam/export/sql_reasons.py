"""The reasons of `explain.reasons`, as further columns of the SELECT."""

from collections.abc import Sequence
from typing import NamedTuple

from mgnam.explain.reason_rules import JOINER, MISSING, Cause, ReasonRules
from mgnam.explain.scorer import TypicalRow
from mgnam.export import formula as f
from mgnam.export.counterfactuals import Counterfactuals
from mgnam.export.dialects import Dialect
from mgnam.export.sql import Writer
from mgnam.export.steps import Step


class _Words(NamedTuple):
    """A cause's part in each text column of a reason, as SQL."""

    text: str
    feature: str
    value: str
    code: str


class ReasonWriter:
    """Causes are numbered from 1, in the order of the rules."""

    def __init__(
        self, formula: f.Formula, dialect: Dialect, typical: TypicalRow, rules: ReasonRules
    ) -> None:
        self.dialect, self.rules = dialect, rules
        self.inputs = {node.feature: node for node in formula.inputs}
        self.causes = [cause.features for cause in rules.causes]
        sets = dict.fromkeys([*self.causes, *((name,) for names in self.causes for name in names)])
        scores = Counterfactuals(formula, typical, rules)
        excess = {names: scores.excess(names) for names in sets}
        alone = {names: scores.alone(names) for names in sets}
        joint = scores.joint({names: alone[names] for names in self.causes})
        nodes = [*excess.values(), *alone.values(), joint, formula.prediction, *formula.inputs]
        self.writer = Writer(formula, dialect, nodes)
        sql, self.add = self.writer.sql, self.writer.steps.add
        self.excess = {names: sql[node] for names, node in excess.items()}
        self.alone = {names: sql[node] for names, node in alone.items()}
        self.joint, self.prediction = sql[joint], sql[formula.prediction]

    def select(self, table: str, count: int, about: str = "") -> str:
        """The table's rows, each with its `prediction` and `count` reasons."""
        words = [self._words(cause) for cause in self.rules.causes]
        suffixes = {"": "text", "_feature": "feature", "_value": "value", "_code": "code"}
        outputs: Step = dict(self.writer.outputs)
        ranked, is_masked = self._ranked(count)
        for rank, (cause, effect) in enumerate(ranked, start=1):
            parts = {
                suffix: _chosen(cause, [getattr(own, part) for own in words])
                for suffix, part in suffixes.items()
                if part != "code" or self.rules.has_codes
            }
            if rank == 1:
                parts[""] = f"CASE WHEN {is_masked} THEN {self._joined(words)} ELSE {parts['']} END"
            parts = {"": parts[""], "_effect": effect} | parts
            outputs |= {f"reason_{rank}{suffix}": sql for suffix, sql in parts.items()}
        return self.writer.select(table, outputs, about)

    def _ranked(self, count: int) -> tuple[list[tuple[str, str]], str]:
        """Each reason's cause and effect, and the test for a row whose causes mask each other."""
        add, rules, number = self.add, self.rules, self.dialect.number
        counts = f"> {number(rules.least_effect)}"
        if rules.cutoff is not None:
            declined = ">=" if rules.sign > 0 else "<"
            counts += f" AND {self.prediction} {declined} {number(rules.cutoff)}"
        effects, ranked = [self.excess[names] for names in self.causes], []
        for rank in range(1, min(count, len(effects)) + 1):
            largest, first = self._largest(f"rank {rank}", effects)
            cause = add(f"cause {rank}", f"CASE WHEN {largest} {counts} THEN {first} END")
            ranked.append((cause, f"CASE WHEN {cause} IS NOT NULL THEN {largest} END"))
            effects = [
                add(f"e{rank} {at}", f"CASE {cause} WHEN {at} THEN 0 ELSE {effect} END")
                for at, effect in enumerate(effects, start=1)
            ]
        cause, effect = ranked[0]
        is_masked = add("is masked", f"{cause} IS NULL AND {self.joint} {counts}")
        _, leading = self._largest("alone", [self.alone[names] for names in self.causes])
        ranked[0] = (
            add("cause", f"CASE WHEN {is_masked} THEN {leading} ELSE {cause} END"),
            f"CASE WHEN {is_masked} THEN {self.joint} ELSE {effect} END",
        )
        nothing = ("CAST(NULL AS INTEGER)", "CAST(NULL AS FLOAT8)")
        return ranked + [nothing] * (count - len(ranked)), is_masked

    def _largest(self, name: str, numbers: Sequence[str]) -> tuple[str, str]:
        """The largest number, and the place of the first that is as large."""
        largest = self.add(f"{name} largest", self.dialect.largest(numbers))
        whens = (f"WHEN {number} THEN {at}" for at, number in enumerate(numbers, start=1))
        return largest, f"CASE {largest} {' '.join(whens)} END"

    def _joined(self, words: Sequence[_Words]) -> str:
        joiner = self.dialect.string(JOINER)
        parts = (
            f"CASE WHEN {self.alone[names]} > 0 THEN {joiner} || {own.text} ELSE '' END"
            for names, own in zip(self.causes, words, strict=True)
        )
        return f"SUBSTR({' || '.join(parts)}, {len(JOINER) + 1})"

    def _words(self, cause: Cause) -> _Words:
        string, names = self.dialect.string, cause.features
        always = self.rules.shows_values and cause.code is None
        wording, texts, values = string(cause.wording), [], []
        for name in names:
            worded = self._worded(self.inputs[name])
            value = self._value(self.inputs[name])
            values.append(self.add("value", f"COALESCE({worded}, {value})" if worded else value))
            if always:
                texts.append(f"{wording} || ': ' || {values[-1]}")
            else:
                texts.append(f"{wording} || COALESCE(': ' || {worded}, '')" if worded else wording)
        code = "CAST(NULL AS TEXT)" if cause.code is None else string(cause.code)
        if len(names) == 1:
            return _Words(texts[0], string(names[0]), values[0], code)
        largest, by_excess = self._largest("member", [self.excess[name,] for name in names])
        _, by_alone = self._largest("member", [self.alone[name,] for name in names])
        leading = self.add(
            "member", f"CASE WHEN {largest} > 0 THEN {by_excess} ELSE {by_alone} END"
        )
        members = (texts, list(map(string, names)), values)
        text, feature, value = (self.add("words", _chosen(leading, own)) for own in members)
        return _Words(text, feature, value, code)

    def _value(self, node: f.Input) -> str:
        x, string = self.writer.sql[node], self.dialect.string
        if isinstance(node, f.Number):
            return (
                f"CASE WHEN {x} IS NULL THEN {string(MISSING)} ELSE {self.dialect.as_text(x)} END"
            )
        unseen = f"TRIM(CAST({self.writer.reader.cells[node.feature]} AS TEXT))"
        return _chosen(f"{x} + 1", [*map(string, node.known.names), unseen, string(MISSING)])

    def _worded(self, node: f.Input) -> str | None:
        """The study's own words for the value, which are NULL where it has none."""
        x, whens = self.writer.sql[node], []
        for value, text in self.rules.value_words.get(node.feature, {}).items():
            if isinstance(node, f.Category):
                names = node.known.names
                test = f"= {names.index(value) if value in names else node.missing}"
            else:
                test = "IS NULL" if isinstance(value, str) else f"= {self.dialect.number(value)}"
            whens.append(f"WHEN {x} {test} THEN {self.dialect.string(text)}")
        return f"CASE {' '.join(whens)} END" if whens else None


def _chosen(place: str, options: Sequence[str]) -> str:
    whens = (f"WHEN {at} THEN {option}" for at, option in enumerate(options, start=1))
    return f"CASE {place} {' '.join(whens)} END"
