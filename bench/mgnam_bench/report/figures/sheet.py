"""A figure as wide as a journal's page, filled from the top down and measured in inches.

A layout engine would draw every figure twice, so labels are measured and placed directly.
"""

import contextlib
import io
import math
import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, get_font_names
from matplotlib.lines import Line2D
from matplotlib.patheffects import Normal
from matplotlib.text import Text
from matplotlib.textpath import text_to_path
from matplotlib.ticker import FuncFormatter, MaxNLocator
from matplotlib.transforms import Affine2D

from mgnam.explain.style import GREY, INK, tick
from mgnam.phrases import printable
from mgnam_bench.report.figures.svg import compact

WIDTH = 7.0
MARGIN = 0.1
LINE = 0.19  # the height of a line of text, and of a method's row
LONGEST_NAME = 2.2
FONT_SIZE = 8
_NARROW_TITLE = 1.27  # fits over each of four panels

# For scripts that matplotlib's own font lacks. Those that are installed are used.
_WIDER_FONTS = (
    "Noto Sans CJK SC",
    "Noto Sans CJK JP",
    "Droid Sans Fallback",
    "Arial Unicode MS",
    "Microsoft YaHei",
    "Malgun Gothic",
)
_STYLE = {
    "font.size": FONT_SIZE,
    "text.color": INK,
    "text.parse_math": False,  # a "$" in a name is a dollar
    "axes.edgecolor": GREY,
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "lines.linewidth": 1.2,
    "lines.markersize": 4,
    **{f"{axis}tick.color": GREY for axis in "xy"},
    **{f"{axis}tick.labelsize": FONT_SIZE - 1 for axis in "xy"},
    **{f"{axis}tick.major.size": 2.5 for axis in "xy"},
    **{f"{axis}tick.major.width": 0.6 for axis in "xy"},
    "path.simplify_threshold": 0.3,
    "svg.fonttype": "none",
    "svg.hashsalt": "mgnam",
}

Pen = Mapping[str, Any]  # the keywords of a line


@dataclass(frozen=True)
class Drawing:
    name: str  # of its files, after the dataset's
    topic: str  # the part of the page that shows it
    caption: str
    sheet: "Sheet"


@contextlib.contextmanager
def house_style() -> Iterator[None]:
    """Draw and save inside this, so that no matplotlibrc changes the figures."""
    fonts = ["DejaVu Sans", *(name for name in _WIDER_FONTS if name in get_font_names())]
    style = _STYLE | {"font.family": [*fonts, "sans-serif"]}
    with matplotlib.style.context(["default", style]), warnings.catch_warnings():
        # An SVG keeps its text, which the viewer's own fonts draw.
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        yield


class Sheet:
    def __init__(self) -> None:
        self.figure = Figure(figsize=(WIDTH, 1), dpi=72)
        self.top = MARGIN  # how far down it is filled
        self._boxes: dict[Axes, tuple[float, float, float, float]] = {}
        # From inches, measured from the top left corner, whatever the final height is.
        self._inches = Affine2D()

    def text(self, x: float, y: float, text: str, **style: Any) -> None:
        """Centred on `y`, which is measured from the filled part's end."""
        style.setdefault("va", "center_baseline")
        self.figure.text(x, self.top + y, text, transform=self._inches, **style)

    def axis_label(self, x: float, y: float, text: str, *, upright: bool = False) -> None:
        self.text(x, y, text, rotation=90 * upright, ha="center", va="center", color=GREY)

    def line(self, xs: Sequence[float], y: float | Sequence[float], **pen: Any) -> None:
        ys = self.top + np.broadcast_to(y, len(xs))
        self.figure.add_artist(Line2D(xs, ys, transform=self._inches, **pen))

    def width_of(self, axes: Axes) -> float:
        return self._boxes[axes][2]

    def axes(self, left: float, y: float, width: float, height: float) -> Axes:
        axes = self.figure.add_axes((0, 0, 1, 1))
        self._boxes[axes] = left, self.top + y, width, height
        axes.set_title("", y=1)  # a fixed place spares matplotlib a search at each drawing
        for axis, length in ((axes.xaxis, width / 0.45), (axes.yaxis, height / 0.25)):
            axis.set_major_locator(MaxNLocator(min(max(int(length), 3), 7), steps=[1, 2, 5, 10]))
            axis.set_major_formatter(FuncFormatter(tick))
            axis.set_label_coords(0, 0)
        return axes

    def legend(self, pens: Mapping[str, Pen]) -> None:
        x = MARGIN
        for name, pen in pens.items():
            label = fitted(name, 2 * LONGEST_NAME)
            if x + 0.35 + text_width(label) > WIDTH - MARGIN:
                x, self.top = MARGIN, self.top + LINE
            self.line([x, x + 0.14, x + 0.28], LINE / 2, markevery=[1], **pen)
            self.text(x + 0.35, LINE / 2, label)
            x += 0.55 + text_width(label)
        self.top += LINE + MARGIN

    def grid(
        self,
        titles: Sequence[str],
        x_label: str,
        y_label: str,
        height: float = 1.1,
        *,
        foot: float = 0.33,
        gap: float = 0.52,
        most: int = 4,
    ) -> list[Axes]:
        """A panel for each title, at `most` so many across, with the two labels shared.

        `foot` is the room under a panel, and `gap` that to its left.
        """
        if max(map(text_width, map(printable, titles))) > _NARROW_TITLE:
            most = min(most, 3)
        rows = math.ceil(len(titles) / most)
        across = math.ceil(len(titles) / rows)
        left, pitch = MARGIN + LINE, LINE + height + foot
        cell = min((WIDTH - left - max(2 * MARGIN, gap - 0.6)) / across, 4.2)
        panels = []
        for index, title in enumerate(titles):
            x, y = left + gap + cell * (index % across), pitch * (index // across)
            self.text(x, y + LINE / 2, fitted(title, cell - 0.35))
            panels.append(self.axes(x, y + LINE + 0.03, cell - gap, height))
        middle = rows * pitch / 2 - 0.05
        self.axis_label(MARGIN + LINE / 2, middle, y_label, upright=True)
        self.top += rows * pitch
        if x_label:
            self.axis_label(left + (gap + across * cell) / 2, 0.03, x_label)
            self.top += LINE / 2
        return panels

    def rows(self, names: Sequence[str]) -> float:
        """Write a name for each row of the axes to come, and return where those may start."""
        labels = [fitted(name, LONGEST_NAME) for name in names]
        right = MARGIN + max(map(text_width, labels))
        for row, label in enumerate(labels):
            self.text(right, (row + 0.5) * LINE, label, ha="right")
        return right + MARGIN

    def row_axes(self, left: float, width: float, rows: int) -> Axes:
        """Axes whose y counts the rows, from the top."""
        axes = self.axes(left, 0, width, rows * LINE)
        axes.set(ylim=(rows - 0.5, -0.5))
        axes.yaxis.set_visible(False)
        axes.spines["left"].set_visible(False)
        across = axes.get_yaxis_transform()
        axes.hlines(range(rows), 0, 1, transform=across, color="#e8eaed", lw=0.5, zorder=0)
        return axes

    def finish(self) -> Figure:
        height = self.top + MARGIN
        self.figure.set_size_inches(WIDTH, height)
        dpi = self.figure.dpi
        self._inches.clear().scale(dpi, -dpi).translate(0, dpi * height)
        for axes, (left, top, width, tall) in self._boxes.items():
            axes.set_position(
                (left / WIDTH, 1 - (top + tall) / height, width / WIDTH, tall / height)
            )
        return self.figure

    def svg_and_pdf(self) -> tuple[bytes, bytes]:
        """Neither holds a date, so the same drawing gives the same bytes."""
        figure, svg, pdf = self.finish(), io.BytesIO(), io.BytesIO()
        figure.savefig(svg, format="svg", metadata={"Date": None})
        # Letters become outlines. Publishers refuse matplotlib's Type 3 fonts, and embedding
        # TrueType takes longer than all of the drawing.
        for text in figure.findobj(Text):
            text.set_path_effects([Normal()])
        figure.savefig(pdf, format="pdf", metadata={"CreationDate": None})
        return compact(svg.getvalue()), pdf.getvalue()


@cache
def text_width(text: str) -> float:
    font = FontProperties(size=FONT_SIZE)
    return text_to_path.get_text_width_height_descent(text, font, ismath=False)[0] / 72


def fitted(name: str, width: float) -> str:
    """The name, less as much of its middle as it takes to fit."""
    whole = shown = printable(name)
    keep = min(len(whole), 100)
    while text_width(shown) > width and keep > 2:
        keep = min(keep - 1, int(keep * width / text_width(shown)) + 1)
        shown = f"{whole[: (keep + 1) // 2]}\N{HORIZONTAL ELLIPSIS}{whole[-(keep // 2) :]}"
    return shown
