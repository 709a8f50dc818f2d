"""Run the published studies, copy what is kept of them, and rewrite the pages' tables."""

import logging
import shutil
import sys
from pathlib import Path

import pandas as pd

from mgnam_bench import Results, run_study
from mgnam_bench.store.folder import LOCK_FILE, ResultFolder
from publish.pages import PAGES, PUBLISHED, ROOT, refreshed

REPEATS = 10
FIGURES = {
    "paper": ["tradeoff", "differences", "shapes", "marginal-rates"],
    "workflow": ["tradeoff", "importance", "ridges*", "projections*"],
    "full": ["tradeoff"],
}
# One folder for all three, so that the trials which they share are run once.
WORK = ROOT / "results" / "publishing"


def publish(study: str) -> None:
    results = run_study(study, WORK, repeats=REPEATS, strict=True)
    if not results.failures.empty:
        sys.exit(f"Trials of {study} failed, so it was not published:\n{results.failures}")
    folder = PUBLISHED / study
    shutil.rmtree(folder, ignore_errors=True)
    (folder / "figures").mkdir(parents=True)
    figures = [file for kind in FIGURES[study] for file in WORK.glob(f"figures/*-{kind}.svg")]
    for file in (WORK / "scores.csv", WORK / "summary.md", WORK / LOCK_FILE, *figures):
        shutil.copy(file, folder / file.relative_to(WORK))
    if study == "paper":
        _write_explanations(results, "groves", folder)
    if study == "workflow":
        _write_explanations(results, "importance", folder)


def _write_explanations(results: Results, name: str, folder: Path) -> None:
    frames = {
        (entry.dataset, entry.method): explanations[name]
        for entry in results.lock.trials
        if name in (explanations := ResultFolder(WORK).read_explanations(entry))
    }
    table = pd.concat(frames, names=["dataset", "method"]).reset_index(["dataset", "method"])
    if name == "groves":
        levels = [" ".join(f"{level:g}" for level in cell) for cell in table["levels"]]
        table = table.assign(levels=levels).drop(columns="features")
    table.to_csv(folder / f"{name}.csv", index=False, float_format="%.4f")


if __name__ == "__main__":
    logging.basicConfig(format="%(message)s")
    logging.getLogger("mgnam_bench").setLevel(logging.INFO)
    for study in FIGURES:
        publish(study)
    for page in PAGES:
        page.write_text(refreshed(page), encoding="utf-8")
