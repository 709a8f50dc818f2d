import re
from itertools import combinations
from xml.etree import ElementTree

import matplotlib
import pytest
from matplotlib.backends.backend_agg import RendererAgg

from mgnam.explain.style import tick
from mgnam_bench.report.evidence import Evidence, gather
from mgnam_bench.report.figures import leaderboard
from mgnam_bench.report.figures.gallery import drawings, pictures
from mgnam_bench.report.figures.pens import Pens
from mgnam_bench.report.figures.sheet import house_style
from mgnam_bench.report.section import ranking_of, sections
from mgnam_bench.report.text import slug

KINDS = (
    "tradeoff",
    "differences",
    "fairness",
    "roc-calibration",
    "cutoffs",
    "marginal-rates",
    "grove-1",
    "importance",
    "shapes",
    "dependence",
)


class TextRecorder(RendererAgg):
    """Notes every piece of text that is really drawn."""

    def __init__(self, figure):
        super().__init__(*figure.bbox.size, figure.dpi)
        self.texts = []

    def draw_text(self, *arguments, mtext, **_):
        self.texts.append(mtext)


def layout_faults(figure):
    renderer = TextRecorder(figure)
    figure.draw(renderer)
    boxes = [(text, text.get_window_extent(renderer).padded(-2)) for text in renderer.texts]
    assert boxes
    inside = figure.bbox.contains
    clipped = [text for text, box in boxes if not (inside(*box.min) and inside(*box.max))]
    # Slanted neighbours are parallel, so only their upright boxes overlap.
    overlapping = [
        (one, other)
        for (one, box), (other, other_box) in combinations(boxes, 2)
        if box.overlaps(other_box) and not (one.get_rotation() % 90 and other.get_rotation() % 90)
    ]
    return clipped + overlapping


def test_no_label_is_clipped_or_overlaps_another(crowded):
    (section,) = sections(crowded)
    with house_style():
        for drawing in drawings(
            section, gather(crowded, section), Pens([section], crowded.lock.methods)
        ):
            drawing.sheet.figure.set_dpi(288)  # coarser letters are hinted wider
            assert not layout_faults(drawing.sheet.finish()), drawing.name


@pytest.mark.slow
def test_nor_is_any_in_the_leaderboards_figures(arena):
    pens = Pens(sections(arena), arena.lock.methods)
    with house_style():
        drawn = list(leaderboard.drawings(ranking_of(arena), pens))
        assert [drawing.name for drawing in drawn] == ["ranks", "time"]
        for drawing in drawn:
            drawing.sheet.figure.set_dpi(288)
            assert not layout_faults(drawing.sheet.finish()), drawing.name


def test_every_figure_is_written_twice_under_a_safe_name(crowded, hostile_names):
    (dataset,) = map(slug, crowded.lock.datasets)
    kinds = [*KINDS, *(f"{k}-{slug(hostile_names[0])}" for k in ("ridges", "projections"))]
    files = {file.name for file in (crowded.path / "figures").iterdir()}
    assert files == {f"{dataset}-{kind}.{end}" for kind in kinds for end in ("pdf", "svg")}
    assert all(re.fullmatch(r"[a-z0-9][a-z0-9_-]*\.(pdf|svg)", name) for name in files)


def test_names_stay_text_and_the_background_is_white(crowded, hostile_names):
    svg = next(crowded.path.glob("figures/*-tradeoff.svg")).read_text(encoding="utf-8")
    texts = {element.text for element in ElementTree.fromstring(svg).iterfind(".//{*}text")}
    assert set(hostile_names[:4]) <= texts
    assert "fill: #ffffff" in svg


def test_a_figure_is_the_same_whenever_and_under_any_matplotlibrc(crowded, monkeypatch):
    monkeypatch.setenv("SOURCE_DATE_EPOCH", "0")
    (section,) = sections(crowded)
    with matplotlib.rc_context({"font.size": 30, "text.usetex": True}):
        again = pictures(section, Evidence(), Pens([section], crowded.lock.methods))
    assert len(again) == 3
    for picture in again:
        assert picture.svg == (crowded.path / "figures" / f"{picture.name}.svg").read_bytes()
        assert picture.pdf == (crowded.path / "figures" / f"{picture.name}.pdf").read_bytes()
        assert b"/Type3" not in picture.pdf


@pytest.mark.parametrize(
    ("value", "label"),
    [
        (0.1 + 0.2, "0.3"),
        (-0.0, "0"),
        (2015, "2015"),
        (25_000, "25k"),
        (-1.5e6, "\N{MINUS SIGN}1.5M"),
    ],
)
def test_ticks_are_short(value, label):
    assert tick(value) == label
