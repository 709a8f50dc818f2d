"""Entering one more method in a finished study, whose own methods are not run again."""

import logging
from collections.abc import Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

import pandas as pd

from mgnam.csv_text import csv_text
from mgnam.errors import InputError, did_you_mean
from mgnam.files import write_atomically
from mgnam.phrases import listed
from mgnam_bench.report.build import OUTPUTS, RANKING_FILES, remove_outputs, write_report
from mgnam_bench.report.text import slug
from mgnam_bench.run.local import LocalExecutor, parallel_map
from mgnam_bench.run.plan import plan_study
from mgnam_bench.run.runner import complete
from mgnam_bench.statistics.certificates import CERTIFICATES_FILE
from mgnam_bench.statistics.results import Results, load_results
from mgnam_bench.statistics.scores_file import SCORES_FILE, write_scores
from mgnam_bench.store.folder import LOCK_FILE, ResultFolder
from mgnam_bench.store.records import StudyLock
from mgnam_bench.study.file import BUILT_IN_STUDIES, Study, load_study

logger = logging.getLogger(__name__)

_IN_WHEEL = Path(__file__).parents[1] / "published"
PUBLISHED = _IN_WHEEL if _IN_WHEEL.is_dir() else Path(__file__).parents[3] / "results" / "published"
OWN_RUN = "entry"  # the folder, within the joint one, that holds the new method's trials
_PROTOCOL = ("repeats", "max_rows", "test_size", "seed", "threads", "audit", "tuning")
_MUST_MATCH = {
    "fingerprint": "rows, features, target or weights",
    "loss": "loss",
    "constraints": "constraints",
    "references": "reference groups",
}
_MUST_MATCH_WITH_GROUPS = {
    "favorable": "favorable outcome",
    "threshold": "cutoff",
    "approval_rate": "approval rate",
}


def enter_method(
    use: str,
    *,
    name: str | None = None,
    params: Mapping[str, Any] | None = None,
    regime: str | None = None,
    against: Path | None = None,
    study: str | None = None,
    out: Path | None = None,
    datasets: Sequence[str] | None = None,
    jobs: int | None = None,
    offline: bool = False,
    force: bool = False,
) -> Results:
    """Run one method by the protocol of the folder `against`, and report on them all in `out`."""
    arena = "arena-tuned" if regime in ("tuned", "blended") else "arena"
    theirs = load_results(against or PUBLISHED / arena)
    name = name or use.rpartition(":")[2]
    if name in theirs.lock.methods:
        raise InputError(f"{theirs.path} already has a method {name!r}. Choose another `--name`.")
    entry = {"name": name, "use": use, "params": dict(params or {}), "regime": regime}
    settings = _settings(theirs, study, datasets, entry)
    joint = ResultFolder(out or Path("results", f"{theirs.lock.name}-{slug(name.lower())}"))
    own = ResultFolder(joint.path / OWN_RUN)
    if joint.has_trials:  # they, and not the joint scores, would be reported
        raise InputError(f"{joint.path} holds other results. Choose another folder with `--out`.")
    inputs = [theirs.path / LOCK_FILE, *settings.inputs]
    outputs = [*OUTPUTS, *RANKING_FILES]
    for folder in (joint, own):
        folder.require_replaceable(outputs, inputs, is_own=own.is_from_a_run, force=force)

    with closing(LocalExecutor(jobs, settings.threads)) as executor:
        plan = plan_study(settings, offline=offline, strict=True, methods_in=Path.cwd())
        _require_same_splits(theirs, plan.lock)
        logger.info(f"The data and the splits are those of {theirs.path}.")
        with joint.claimed(), own.claimed() as previous:
            complete(plan, own, previous, executor)
            ours = write_report(own.path, figures=False)
            remove_outputs(joint.path, theirs.lock.datasets)
            _join(theirs, ours, joint)
            with parallel_map(jobs) as mapper:
                return write_report(joint.path, figures=settings.figures, mapper=mapper)


def _settings(
    theirs: Results, study: str | None, datasets: Sequence[str] | None, method: dict[str, Any]
) -> Study:
    """The study says where the data are. All that shapes a score comes from the lock."""
    lock = theirs.lock
    if study is None and lock.name not in BUILT_IN_STUDIES:
        raise InputError(f"{lock.name!r} is not a built-in study. Name its file with `--study`.")
    for name in datasets or ():
        if name not in lock.datasets:
            hint = did_you_mean(name, lock.datasets) or f" They have {listed(lock.datasets)}."
            raise InputError(f"The results have no dataset {name!r}.{hint}")
    loaded = load_study(study or lock.name, datasets=datasets or list(lock.datasets))
    protocol = {key: getattr(lock, key) for key in _PROTOCOL} | {
        "proof": lock.proof or loaded.proof
    }
    # Instability takes a second fit, which is made only with the explanations.
    own = {
        "methods": [method],
        "stress": [],
        "explain": "instability" in set(theirs.scores["metric"]),
    }
    checked = Study.checked(protocol | own | {"datasets": loaded.datasets}, "The entry")
    return loaded.model_copy(update={key: getattr(checked, key) for key in protocol | own})


def _require_same_splits(theirs: Results, planned: StudyLock) -> None:
    for name, record in planned.datasets.items():
        was, now = (r.model_dump(mode="json") for r in (theirs.lock.datasets[name], record))
        must_match = _MUST_MATCH | (_MUST_MATCH_WITH_GROUPS if record.decides_on_groups else {})
        differing = [words for key, words in must_match.items() if was[key] != now[key]]
        if [s["fingerprint"] for s in was["splits"]] != [s["fingerprint"] for s in now["splits"]]:
            differing.append("splits")
        if differing:
            raise InputError(
                f"Here {name!r} differs from that of {theirs.path} in its {differing[0]}, so the "
                "scores would not compare. Use the same data and the same release of mgnam, or "
                "leave it out with `--datasets`."
            )


def _join(theirs: Results, ours: Results, joint: ResultFolder) -> None:
    """Write both as one folder without trials, as a published one is."""
    old, new = theirs.lock, ours.lock
    warnings = [*old.warnings, *new.warnings]
    if old.machine != new.machine:
        warnings.append(f"{listed(new.methods)} ran on another machine, so times do not compare.")
    trials = [trial for trial in old.trials if trial.dataset in new.datasets] + new.trials
    changes = {
        "datasets": {name: old.datasets[name] for name in new.datasets},
        "methods": old.methods | new.methods,
        "trials": trials,
        "warnings": warnings,
        "entrant": next(iter(new.methods)),
    }
    scores = pd.concat([theirs.scores, ours.scores])
    joint.write_lock(old.model_copy(update=changes))
    write_scores(scores[scores["dataset"].isin(list(new.datasets))], joint.path / SCORES_FILE)
    proofs = pd.concat([theirs.certificates, ours.certificates])
    shared = proofs[proofs["dataset"].isin(list(new.datasets))]
    write_atomically(joint.path / CERTIFICATES_FILE, csv_text(shared))
