"""Every figure of a dataset."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from mgnam_bench.report.evidence import Evidence
from mgnam_bench.report.figures import explanations, predictions, scores
from mgnam_bench.report.figures.pens import Pens
from mgnam_bench.report.figures.sheet import Drawing, house_style
from mgnam_bench.report.section import Section
from mgnam_bench.report.text import slug
from mgnam_bench.store.records import MethodRecord


@dataclass(frozen=True)
class Picture:
    name: str  # of its files
    topic: str
    caption: str
    svg: bytes
    pdf: bytes


def pictures(
    section: Section, evidence: Evidence, methods: Mapping[str, MethodRecord]
) -> list[Picture]:
    with house_style():
        return [
            Picture(
                f"{slug(section.name)}-{drawing.name}",
                drawing.topic,
                drawing.caption,
                *drawing.sheet.svg_and_pdf(),
            )
            for drawing in drawings(section, evidence, methods)
        ]


def drawings(
    section: Section, evidence: Evidence, methods: Mapping[str, MethodRecord]
) -> Iterator[Drawing]:
    pens = Pens(section, methods)
    yield from scores.drawings(section)
    yield from predictions.drawings(section, evidence, pens)
    yield from explanations.drawings(section, evidence, pens)
