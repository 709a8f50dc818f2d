"""What was decided about a study's boosters, and what probing alone would have said."""

from collections.abc import Iterator

import pandas as pd

from mgnam_bench import Results
from publish.tables import markdown

BOOSTERS = ("xgboost", "lightgbm", "catboost")
UNDERSTATED = 0.9  # probing saw less than this share of the worst gap
HEADER = [
    *("method", "constraints", "decided", "refuted", "gap exact"),
    *("probing missed", "probing understated", "median s", "longest s"),
]


def proofs(results: Results) -> str:
    methods = [name for name, own in results.lock.methods.items() if own.use.startswith(BOOSTERS)]
    rows = [[f"`{name}`", *_cells(results, [name])] for name in methods]
    table = markdown(HEADER, [*rows, ["all", *_cells(results, methods)]])
    limit = results.lock.proof.time_limit if results.lock.proof else 0
    return (
        f"{table}\n\nEach constraint of each fit counts once, and a fit's proof had {limit:g} s. "
        "Of the refuted ones, probing *missed* those where it found nothing, and *understated* "
        f"those where it saw less than {UNDERSTATED:.0%} of the worst gap found. "
        "Seconds are CPU time for a fit."
    )


def _cells(results: Results, methods: list[str]) -> Iterator[str]:
    rows, scores = results.certificates, results.scores
    rows = rows[rows["method"].isin(methods)]
    refuted = rows[rows["status"] == "refuted"]
    probed: pd.Series = refuted["probed_gap"].fillna(0)
    yield f"{len(rows):,}"
    yield f"{(rows['status'] != 'unknown').mean():.1%}"
    yield f"{len(refuted):,}"
    yield f"{(refuted['gap_bound'] <= refuted['worst_gap']).sum():,}"
    yield f"{(probed == 0).sum():,}"
    yield f"{((probed > 0) & (probed < UNDERSTATED * refuted['worst_gap'])).sum():,}"
    seconds = scores["value"][
        scores["method"].isin(methods) & (scores["metric"] == "proof_seconds")
    ]
    yield from (f"{seconds.median():.2f}", f"{seconds.max():.2f}")
