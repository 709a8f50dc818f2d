"""Every figure of a report."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain

from mgnam_bench.decisions.ranking import Ranking
from mgnam_bench.report.evidence import Evidence
from mgnam_bench.report.figures import (
    explanations,
    groves,
    leaderboard,
    predictions,
    scores,
    stress,
    transparency,
)
from mgnam_bench.report.figures.pens import Pens
from mgnam_bench.report.figures.sheet import Drawing, house_style
from mgnam_bench.report.overall import EVERYONE
from mgnam_bench.report.section import Section
from mgnam_bench.report.text import slug
from mgnam_bench.statistics.results import Results
from mgnam_bench.statistics.stress import stress_gains


@dataclass(frozen=True)
class Picture:
    name: str  # of its files
    topic: str
    caption: str
    svg: bytes
    pdf: bytes


def pictures(section: Section, evidence: Evidence, pens: Pens) -> list[Picture]:
    return _saved(slug(section.name), drawings(section, evidence, pens))


def leaderboard_pictures(ranking: Ranking, pens: Pens) -> list[Picture]:
    undrawn = chain(leaderboard.drawings(ranking, pens), transparency.over_datasets(ranking, pens))
    return _saved(EVERYONE, undrawn)


def stress_pictures(results: Results, pens: Pens) -> list[Picture]:
    return _saved("constraints", stress.drawings(stress_gains(results), pens))


def drawings(section: Section, evidence: Evidence, pens: Pens) -> Iterator[Drawing]:
    yield from scores.drawings(section, pens)
    yield from transparency.drawings(section, pens)
    yield from predictions.drawings(section, evidence, pens)
    yield from groves.drawings(section, evidence, pens)
    yield from explanations.drawings(section, evidence, pens)


def _saved(prefix: str, undrawn: Iterable[Drawing]) -> list[Picture]:
    with house_style():
        return [
            Picture(f"{prefix}-{d.name}", d.topic, d.caption, *d.sheet.svg_and_pdf())
            for d in undrawn
        ]
