"""The tables of a model's document. None names a level so rare that it may be a person."""

from collections.abc import Iterable, Iterator

from mgnam.constraints import KINDS, Constraints
from mgnam.export.bands import plain_number
from mgnam.fairness.groups import FOUR_FIFTHS
from mgnam.monitor.accuracy import metric_name
from mgnam.monitor.baseline import Baseline
from mgnam.monitor.rows import LEAST_ROWS
from mgnam.monitor.validation import Segment, Validation
from mgnam.phrases import counted, listed
from mgnam.schema.columns import ColumnSchema
from mgnam.schema.text import quoted
from mgnam_bench.model_folder.findings import cutoff_sentence
from mgnam_bench.model_folder.manifest import Manifest
from mgnam_bench.report.layout import Row, Table
from mgnam_bench.report.sources import gap_table, proxy_table
from mgnam_bench.report.text import NO_VALUE, number, percent, plain, significant
from mgnam_bench.store.certificates import CertificateRecord

WEAKEST_SEGMENTS = 5
_HELD_OUT = {
    "random": "drawn at random, with a row's copies kept together",
    "time": "the latest",
    "group": "whole groups",
    "fixed": "those of the study's test file",
}


def every_table(manifest: Manifest, favorable: int | None) -> dict[str, Table]:
    """By name, those that the folder has the figures for."""
    found = {"features": _features(manifest), "constraints": _constraints(manifest)}
    if baseline := manifest.baseline:
        found["accuracy"] = _accuracy(manifest, baseline)
        found["fairness"] = _fairness(manifest, baseline, favorable)
        found["gap_shares"] = gap_table(manifest.gap_shares, "the training rows")
        found["proxies"] = proxy_table(manifest.predictability)
    if baseline and (figures := manifest.validation):
        source = "From the held-out rows." if baseline.held_out else "From the training rows."
        found["terms"] = _terms(manifest, figures)
        found["cutoffs"] = _cutoffs(manifest, figures, favorable, source)
        found["grades"] = _grades(manifest, figures, source)
        found["weakest"] = _weakest(manifest, figures, source)
        found["segments"] = _segments(manifest, "Every feature", figures.segments)
    return {name: own for name, own in found.items() if own.rows}


def _features(manifest: Manifest) -> Table:
    rows = (_feature(manifest, feature) for feature in manifest.table.features)
    header, weight = ["Feature", "Values", "Codes", "Typical", "Missing"], manifest.table.weight
    source = "From the training rows. Typical is the median, or the commonest level."
    weighted = f"Rows are weighted by {weight.name}." if weight else ""
    return Table.of("Features", header, "lll", rows, source, weighted)


def _feature(manifest: Manifest, feature: ColumnSchema) -> Row:
    name, typical = feature.name, manifest.typical[feature.name]
    spread = manifest.baseline.features[name] if manifest.baseline else None
    values = NO_VALUE
    if feature.levels is not None:
        common = spread.common_levels if spread else []
        values = counted(len(feature.levels), "level")
        values += f", the commonest being {quoted(common[:4])}" if common else ""
        typical = typical if typical in common else None
    elif feature.ordered:
        values = ", ".join(f"{level} = {rank}" for rank, level in enumerate(feature.ordered))
        typical = None if typical is None else feature.ordered[int(typical)]
    elif spread and spread.quantiles:
        values = f"{plain(spread.quantiles[0])} to {plain(spread.quantiles[-1])}"
    codes = {
        "special": [plain_number(code) for code in feature.special_values],
        "missing": [str(code) for code in feature.missing_values],
    }
    return (
        f"{feature.label} ({name})" if feature.label else name,
        values,
        "; ".join(f"{kind}: {', '.join(own)}" for kind, own in codes.items() if own),
        plain(typical) if isinstance(typical, float) else typical or NO_VALUE,
        percent(spread.counts[-1] / manifest.rows) if spread else NO_VALUE,
    )


def _constraints(manifest: Manifest) -> Table:
    return Table.of(
        "Constraints",
        ["Kind", "Constraint", "Proof", "Checks", "Violations"],
        "lllrr",
        _constraint_rows(manifest),
        "The checks are an audit: a search over a grid and over the training rows.",
        "Finding no violation is not a proof.",
    )


RESTRICTIONS = {
    "shape": "The effect of {feature} has the shape: {stated}.",
    "cap": "{feature} adds from {stated} to the score.",
    "forbid": "There is no interaction of {stated}.",
}


def _constraint_rows(manifest: Manifest) -> Iterator[Row]:
    """Each that was declared, audited or proved, with what became of it."""
    stated = Constraints(**manifest.constraints)
    certificate = manifest.proof or CertificateRecord()
    proofs = {
        (f.kind, f.feature, f.over): f.status for f in certificate.findings if f.kind in KINDS
    }
    audited = [(line.kind, line.feature, line.over) for line in manifest.audit]
    for key in dict.fromkeys([*audited, *proofs]):
        kind, feature, over = key
        lines = [line for line, own in zip(manifest.audit, audited, strict=True) if own == key]
        checks, reason = sum(line.checks for line in lines), ""
        if over is None:
            low, high = stated.bounds[feature]
            way = "falls" if stated.signs[feature] > 0 else "rises"
            rule = f"The score never {way} as {feature} rises, from {plain(low)} to {plain(high)}"
            reason = manifest.rationale.get(feature, "")
        else:
            where = "where the two are equal" if kind == "weak" else "wherever they stand"
            rule = f"A step in {feature} counts at least as much as one in {over}, {where}"
        found = f"{sum(line.violations for line in lines):,}" if checks else "not checked"
        # A proof of the whole order lists only the constraints from which the rest follow.
        proof = proofs.get(key, "implied" if certificate.status == "proved" else NO_VALUE)
        yield kind, f"{rule}. {reason}".strip(), proof, f"{checks:,}", found
    for own in (own for own in certificate.findings if own.kind not in KINDS):
        rule = RESTRICTIONS[own.kind].format(feature=own.feature, stated=own.stated)
        yield own.kind, rule, own.status, NO_VALUE, NO_VALUE


def _accuracy(manifest: Manifest, baseline: Baseline) -> Table:
    loss = manifest.objective
    ranking = {"logit": {"Gini": "gini", "KS": "ks"}, "log": {"Lorenz Gini": "gini"}}
    shown = ranking.get(loss.link, {})
    measured = {"Held-out rows": baseline.held_out, "Training rows": baseline.training}
    rows = [
        (
            name,
            f"{found.rows:,}",
            f"{number(found.value)} ± {number(1.96 * found.error)}",
            *(number(getattr(found, key)) for key in shown.values()),
            plain(found.predicted, 4),
            plain(found.observed, 4),
        )
        for name, found in measured.items()
        if found is not None
    ]
    header = ["Measured on", "Rows", f"{metric_name(loss)}, with 95% interval", *shown]
    held_out = "No rows could be held out."
    if baseline.held_out:
        held_out = (
            "For the held-out figures, the same method was fitted again without those rows, which "
            f"were {_HELD_OUT[baseline.split]}."
        )
    return Table.of(
        "Accuracy",
        [*header, "Mean prediction", "Mean outcome"],
        "l",
        rows,
        "The training rows are those that the model learned from, so they flatter it.",
        held_out,
        "Its settings were tuned on all rows." if manifest.tuned and baseline.held_out else "",
    )


def _fairness(manifest: Manifest, baseline: Baseline, favorable: int | None) -> Table:
    gaps = manifest.disparities(favorable)
    header = ["Group", "Reference", "Rows", "SMD"]
    rows = [
        [f"{g.column}: {g.group}", g.reference, f"{g.group_rows:,}", number(g.smd)] for g in gaps
    ]
    notes = [
        "From the training rows. SMD is the group's mean prediction less the reference's, in "
        "standard deviations."
    ]
    if any(found.verdict for found in gaps):
        header += ["AIR, with 95% interval", "Verdict", "Against the highest"]
        for row, found in zip(rows, gaps, strict=True):
            air = f"{number(found.air)} ({number(found.air_low)} to {number(found.air_high)})"
            row += [air, found.verdict, number(found.four_fifths_ratio)]
        notes += [
            "AIR, the adverse impact ratio, is the group's rate of favorable decisions over the "
            "reference's.",
            cutoff_sentence(baseline, favorable),
            f"A group is flagged where AIR is under {FOUR_FIFTHS} and the difference is "
            "significant. The last column is the ratio of the four-fifths rule, against the group "
            "with the highest rate.",
        ]
    return Table.of("Fairness", header, "llrrrlr", rows, *notes)


def _terms(manifest: Manifest, figures: Validation) -> Table:
    labels, total = manifest.labels, sum(term.importance for term in figures.terms)
    used = [term for term in figures.terms if term.importance > 1e-12 * total]
    rows = [
        (
            " + ".join(labels.get(name, name) for name in term.features),
            significant(term.importance),
            percent(term.importance / total),
            percent(term.movement / term.importance),
            f"{term.refits} of {figures.refits}" if figures.refits else NO_VALUE,
        )
        for term in used
    ]
    unused = len(figures.terms) - len(used)
    return Table.of(
        "Importance and stability",
        ["Term", "Importance", "Share", "Moves by", "Kept in refits"],
        "lrrrr",
        rows,
        "Importance is a term's mean distance from its own mean, over training rows.",
        "It moves by its mean distance from the same term, fitted again without the held-out "
        "rows, as a share of its importance. Near 100%, its shape is chance.",
        f"Left out, as flat: {counted(unused, 'term')}." if unused else "",
    )


def _cutoffs(manifest: Manifest, figures: Validation, favorable: int | None, source: str) -> Table:
    """Without a direction there is no approval, and the sides are called below and above."""
    own = manifest.require_baseline().threshold
    rows = []
    for line in figures.cutoffs:
        shares = line.share_below, line.rate_below, line.rate_above
        if favorable:
            shares = 1 - line.share_below, 1 - line.rate_above, 1 - line.rate_below
        cutoff = f"{line.cutoff:.4g}" + (" (the model's)" if line.cutoff == own else "")
        rows.append((cutoff, *map(percent, shares)))
    positive = f"{manifest.target} is {manifest.positive}"
    if favorable is None:
        header = ["Cutoff", "Rows below", "Rate below", "Rate at or above"]
        meaning = f"A rate is the share of rows in which {positive}."
    else:
        header = ["Cutoff", "Approval rate", "Bad rate of the approved", "Bad rate of the declined"]
        meaning = f"A row is bad {'unless' if favorable else 'if'} {positive}."
    return Table.of("By cutoff", header, "lrrr", rows, source, meaning)


def _grades(manifest: Manifest, figures: Validation, source: str) -> Table:
    ends = [NO_VALUE, *map(plain, manifest.grades), NO_VALUE]
    rows = [
        (g.band, ends[int(g.band) - 1], ends[int(g.band)], *_outcome(g)) for g in figures.grades
    ]
    header = ["Grade", "From", "Below", "Rows", "Expected", "Actual", "Actual / expected", "z"]
    return Table.of("By grade", header, "lrrrrrrr", rows, source)


def _weakest(manifest: Manifest, figures: Validation, source: str) -> Table:
    beyond = [found for found in figures.weakest if abs(found.z) > figures.critical_z]
    names = listed(f"{s.feature} ({s.band})" for s in beyond[:WEAKEST_SEGMENTS]) if beyond else ""
    return _segments(
        manifest,
        "The weakest segments",
        figures.weakest[:WEAKEST_SEGMENTS],
        source,
        f"z is the gap in standard errors. Among {counted(len(figures.weakest), 'segment')} of "
        f"{LEAST_ROWS} rows or more, chance explains up to {figures.critical_z:.1f}.",
        f"Beyond that: {len(beyond)}, led by {names}." if beyond else "None is beyond that.",
    )


def _segments(manifest: Manifest, title: str, segments: Iterable[Segment], *notes: str) -> Table:
    labels = manifest.labels
    rows = [(labels.get(s.feature, s.feature), s.band, *_outcome(s)) for s in segments]
    header = ["Feature", "Segment", "Rows", "Expected", "Actual", "Actual / expected", "z"]
    return Table.of(title, header, "llrrrrr", rows, *notes)


def _outcome(found: Segment) -> Row:
    ratio = number(found.actual / found.expected, 2) if found.expected > 0 else NO_VALUE
    z = number(found.z, 1, "+") if found.rows >= LEAST_ROWS else NO_VALUE
    return f"{found.rows:,}", significant(found.expected), significant(found.actual), ratio, z
