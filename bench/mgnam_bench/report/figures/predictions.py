"""Figures of the test predictions: ROC, calibration, and fairness over the cutoff."""

from collections.abc import Iterator

from mgnam.explain.style import GREY, INK
from mgnam.fairness.groups import FOUR_FIFTHS
from mgnam_bench.report.evidence import Evidence
from mgnam_bench.report.figures.pens import Pens, draw, key
from mgnam_bench.report.figures.sheet import LINE, MARGIN, WIDTH, Drawing, Sheet
from mgnam_bench.report.section import Section

_SIDE = 2.3


def drawings(section: Section, evidence: Evidence, pens: Pens) -> Iterator[Drawing]:
    if evidence.curves:
        yield roc_and_calibration(section, evidence, pens)
        if section.judged_groups:
            yield air_over_cutoff(section, evidence, pens)


def roc_and_calibration(section: Section, evidence: Evidence, styles: Pens) -> Drawing:
    sheet, pens, curves = Sheet(), styles.among(evidence.curves), evidence.curves.items()
    sheet.legend(key(pens))
    panels = [("Mean prediction", "Mean outcome", {name: c.calibration for name, c in curves})]
    caption = "Calibration, by tenths of the test rows in order of prediction."
    if rocs := {name: c.roc for name, c in curves if c.roc}:
        panels.insert(0, ("False positive rate", "True positive rate", rocs))
        caption = f"Left: ROC curves, averaged over the splits. Right: {caption.lower()}"
    for index, (x_label, y_label, lines) in enumerate(panels):
        left, width = MARGIN + index * WIDTH / 2, WIDTH / 2 - 1
        axes = sheet.axes(left + 0.65, 0, width, _SIDE)
        draw(axes, pens, lines)
        low, high = axes.get_xlim()
        axes.plot([low, high], [low, high], color=GREY, lw=0.5, zorder=0, scalex=False)
        sheet.axis_label(left + LINE / 2, _SIDE / 2, y_label, upright=True)
        sheet.axis_label(left + 0.65 + width / 2, _SIDE + 0.33, x_label)
    sheet.top += _SIDE + 0.4
    return Drawing("roc-calibration" if rocs else "calibration", "Predictions", caption, sheet)


def air_over_cutoff(section: Section, evidence: Evidence, styles: Pens) -> Drawing:
    sheet, pens, groups = Sheet(), styles.among(evidence.curves), section.judged_groups
    sheet.legend(key(pens))
    threshold = section.record.threshold
    for group, axes in zip(groups, sheet.grid(groups, "Cutoff", "AIR", 1.4), strict=True):
        draw(axes, pens, {name: curves.air[group] for name, curves in evidence.curves.items()})
        axes.axhline(FOUR_FIFTHS, color=INK, lw=0.6, dashes=(4, 3))
        axes.set_xlim(0, 1)
        if threshold != "base-rate":
            axes.axvline(threshold, color=GREY, lw=0.5, zorder=0)
    caption = f"Adverse impact ratio at every cutoff. The dashed line is {FOUR_FIFTHS}"
    caption += "." if threshold == "base-rate" else ", and the upright line is the study's cutoff."
    return Drawing("cutoffs", "Fairness", caption, sheet)
