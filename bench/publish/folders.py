"""What the repository keeps of a result folder: no trials, and no row of the data."""

import shutil
from pathlib import Path

import pandas as pd

from mgnam import InputError
from mgnam_bench import Results, load_results
from mgnam_bench.report.build import has_page, write_report
from mgnam_bench.store.folder import LOCK_FILE, ResultFolder

FILES = (LOCK_FILE, "summary.md", "*.csv", "tables/leaderboard*.tex", "tables/methods-by-*.tex")
FIGURES = {
    "arena": ["leaderboard-*", "constraints-*"],
    "arena-tuned": ["leaderboard-*"],
    "paper": ["*-tradeoff", "*-shapes", "*-marginal-rates", "*-grove-*"],
    "workflow": ["*-tradeoff", "*-importance", "*-ridges*", "*-projections*"],
}
EXPLANATIONS = {"paper": "groves", "workflow": "importance"}  # the replication's tables need these


def publish(source: Path, published: Path) -> Path:
    """Failed trials are published with the rest, since they count. Unfinished studies are not."""
    results = load_results(source)
    lock, target = results.lock, published / results.lock.name
    if not results.records:
        raise InputError(f"{source} has no trials. Publish the folder that the run wrote.")
    if lock.skipped_datasets or any(trial.status == "missing" for trial in lock.trials):
        raise InputError(f"{source} lacks datasets or trials. Finish it with `mgnam run`.")
    if not has_page(source):
        write_report(source)
    shutil.rmtree(target, ignore_errors=True)
    figures = (f"figures/{kind}.svg" for kind in FIGURES.get(lock.name, ["*-tradeoff"]))
    for file in [file for pattern in (*FILES, *figures) for file in source.glob(pattern)]:
        (copy := target / file.relative_to(source)).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(file, copy)
    if name := EXPLANATIONS.get(lock.name):
        table = _explanations(results, name)
        table.to_csv(target / f"{name}.csv", index=False, float_format="%.4f")
    return target


def _explanations(results: Results, name: str) -> pd.DataFrame:
    frames = {
        (entry.dataset, entry.method): explanations[name]
        for entry in results.lock.trials
        if name in (explanations := ResultFolder(results.path).read_explanations(entry))
    }
    table = pd.concat(frames, names=["dataset", "method"]).reset_index(["dataset", "method"])
    if name == "groves":
        levels = [" ".join(f"{level:g}" for level in cell) for cell in table["levels"]]
        table = table.assign(levels=levels).drop(columns="features")
    return table
