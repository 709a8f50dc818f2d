"""`report.html`: one file, with no script and nothing to fetch."""

import base64
import json
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from mgnam.constraints import Constraints
from mgnam.phrases import counted, listed, printable
from mgnam.verify.counterexample import Counterexample
from mgnam_bench.report import overall, tables, text
from mgnam_bench.report.evidence import Evidence
from mgnam_bench.report.figures.gallery import Picture
from mgnam_bench.report.findings import findings
from mgnam_bench.report.grove_tables import GroveTable, grove_tables
from mgnam_bench.report.layout import Table
from mgnam_bench.report.section import Section, problems, ranking_of, warnings
from mgnam_bench.report.sources import gap_table, proxy_table
from mgnam_bench.statistics.results import Results
from mgnam_bench.store.folder import GAP_SHARES

_OPEN_GROVE_CELLS = 400
_OPEN_GROVES = 12


@dataclass(frozen=True)
class Chapter:
    """All that the page says about one dataset."""

    section: Section
    evidence: Evidence
    pictures: list[Picture]
    tolerance: float

    @property
    def constraints(self) -> Constraints:
        return Constraints(**self.section.record.constraints)

    @property
    def counterexamples(self) -> Iterator[tuple[str, int, Counterexample]]:
        """Each method's worst over all repeats, with the repeat that it came from."""
        for method, records in self.evidence.records.items():
            found = [(r.repeat, example) for r in records for example in r.counterexamples]
            found += [(r.repeat, e) for r in records for e in r.certified_counterexamples]
            if found:
                repeat, worst = max(found, key=lambda pair: pair[1].gap)
                yield method, repeat, Counterexample(**worst.model_dump())

    @property
    def certificates(self) -> dict[str, list[str]]:
        """The methods that have proofs, by what came of them."""
        methods = defaultdict(list)
        for method, records in self.evidence.records.items():
            proofs = (record.certificate for record in records if record.certificate)
            statuses = Counter(proof.status for proof in proofs)
            if statuses:
                outcomes = listed(f"{status} in {n}" for status, n in sorted(statuses.items()))
                methods[f"{outcomes} of {counted(len(records), 'fit')}"].append(method)
        return methods

    @property
    def groves(self) -> tuple[list[GroveTable], list[GroveTable]]:
        """The tables to show and those to fold away, each with the best method first.

        Where there are many cells, the best without violations stands beside the best two with.
        """
        frames = self.evidence.frames("groves")
        found = [
            table
            for method in (standing.method for standing in self.section.ranked)
            if method in frames
            for table in grove_tables(method, frames[method], self.constraints, self.tolerance)
        ]
        if sum(table.cells for table in found) <= _OPEN_GROVE_CELLS and len(found) <= _OPEN_GROVES:
            return found, []
        violating = list(dict.fromkeys(table.method for table in found if table.violating))
        clean = [table.method for table in found if table.method not in violating]
        shown = {*clean[:1], *violating[:2]}
        return [t for t in found if t.method in shown], [t for t in found if t.method not in shown]

    @property
    def proxies(self) -> Table:
        return proxy_table(self.section.record.predictability)

    @property
    def gap_shares(self) -> dict[str, Table]:
        """For each method with terms, the best first."""
        frames, columns = self.evidence.frames(GAP_SHARES), ["group", "term", "gap"]
        return {
            method: gap_table(frames[method][columns].to_numpy(), "the first test set")
            for method in (standing.method for standing in self.section.ranked)
            if method in frames
        }

    @property
    def tuned(self) -> dict[str, list[tuple[str, int]]]:
        """By method: each set of values that tuning chose, and how often."""
        return {
            method: Counter(_settings(r.tuned) for r in records if r.tuned).most_common()
            for method, records in self.evidence.records.items()
            if any(record.tuned for record in records)
        }


def templates() -> Environment:
    environment = Environment(
        loader=PackageLoader("mgnam_bench.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=_printable,
    )
    environment.filters |= {
        "base64": lambda content: base64.b64encode(content).decode(),
        "counted": counted,
        "findings": findings,
        "listed": listed,
        "sentence": text.sentence,
        "settings": _settings,
        "tables": tables.by_topic,
    }
    return environment


def page(results: Results, opening: list[Picture], chapters: list[Chapter]) -> str:
    ranking = ranking_of(results)
    return (
        templates()
        .get_template("report.html")
        .render(
            lock=results.lock,
            repeats=text.repeats([len(d.splits) for d in results.lock.datasets.values()]),
            story=overall.story(results, ranking) if ranking else [],
            overall=overall.overall_tables([chapter.section for chapter in chapters], ranking),
            win_rates=overall.win_rates(ranking) if ranking else None,
            opening=opening,
            chapters=chapters,
            problems=problems(results),
            warnings=warnings(results),
            settings=_method_settings(results),
            has_trials=bool(results.records),
        )
    )


def _method_settings(results: Results) -> dict[str, dict[str, object]]:
    """With the defaults that a stored trial knows of, and without what tuning chose."""
    settings = {name: dict(method.params) for name, method in results.lock.methods.items()}
    for entry in results.lock.trials:
        if record := results.records.get(entry.folder):
            fixed = {key: value for key, value in record.params.items() if key not in record.tuned}
            settings[entry.method] = fixed | settings[entry.method]
    return settings


def _settings(values: dict[str, object]) -> str:
    return ", ".join(
        f"{key} = {json.dumps(value, ensure_ascii=False)}" for key, value in values.items()
    )


def _printable(value: object) -> object:
    """Markup is a macro's finished output. Any other text may be a user's."""
    return printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value
