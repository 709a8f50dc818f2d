"""`mgnam alternatives`: from one method to a frontier of accuracy against the lowest AIR."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from mgnam.errors import InputError
from mgnam.fairness.decisions import DecisionRule, require_favorable
from mgnam.fairness.groups import MIN_GROUP_ROWS
from mgnam.files import Output, starts_with
from mgnam_bench.alternatives.frontier import judged_groups, search_dataset, under_rule
from mgnam_bench.alternatives.trials import Stage, validation_plan
from mgnam_bench.report import frontier
from mgnam_bench.report.text import slug
from mgnam_bench.run.local import LocalExecutor
from mgnam_bench.run.plan import Plan, plan_study
from mgnam_bench.store.folder import ResultFolder
from mgnam_bench.store.searches import SEARCH_FILE, Searches
from mgnam_bench.study.file import load_study

TABLE_FILE = "alternatives.csv"
PAGE_FILE = "alternatives.html"
TRIALS_FOLDER = "alternatives"
_EARLIER = {
    SEARCH_FILE: starts_with(rb'\{\s*"format": \d+,\s*"study":'),
    TABLE_FILE: starts_with(rb"dataset,candidate,accuracy,lowest_air,"),
    PAGE_FILE: starts_with(rb".*: mgnam alternatives</title>"),
}


def find_alternatives(
    study: str | Path,
    method: str,
    out: str | Path,
    *,
    datasets: Sequence[str] | None = None,
    repeats: int | None = None,
    margin: float | None = None,
    favorable: int | None = None,
    approval_rate: float | None = None,
    jobs: int | None = None,
    offline: bool = False,
    force: bool = False,
) -> Searches:
    """Search for fairer models from one method, as `mgnam alternatives` does.

    It writes `alternatives.csv`, `alternatives.html` and `alternatives.json`, and returns what
    the last holds. Trials already in `out` are reused.

    Parameters
    ----------
    study
        A study file, or the name of a built-in study.
    method
        An entry of the study, or any method's name.
    out
        The folder to write.
    datasets, repeats, approval_rate
        Each replaces the study's own setting.
    margin
        The AUC that may be given up. The default is the study's `select.margin`.
    favorable
        The prediction that a person wants, if the study does not say.
    jobs, offline, force
        As for `run_study`.
    """
    loaded = load_study(study, datasets=datasets, methods=[method], repeats=repeats)
    spec, out = loaded.method_to_fit(method), Path(out)
    if spec.column:
        raise InputError(f"{method!r} is a column of scores. A search needs a method to train.")
    margin = loaded.select.margin if margin is None else margin
    if not 0 <= margin <= 1:
        raise InputError(f"`margin` is an amount of AUC, from 0 to 1: {margin}.")
    if approval_rate is not None and not 0 < approval_rate < 1:
        raise InputError(f"`approval_rate` lies between 0 and 1: {approval_rate}.")
    files = {
        n: Output(out / n, ours, inputs=loaded.inputs, force=force) for n, ours in _EARLIER.items()
    }
    whole = plan_study(loaded, offline=offline)
    if not whole.trials:
        raise InputError(f"The method {method!r} cannot run. {whole.lock.trials[0].reason}")
    skipped = whole.lock.skipped_datasets | {
        name: why for name in whole.datasets if (why := _obstacle(_only(whole, name)))
    }
    if not (names := [name for name in whole.datasets if name not in skipped]):
        raise InputError(" ".join(f"Dataset {name!r}: {why}" for name, why in skipped.items()))
    plans = {name: _as_told(_only(whole, name), favorable, approval_rate) for name in names}

    found = {}
    failures: list[str] = []
    with closing(LocalExecutor(jobs, loaded.threads, keeps_workers=True)) as executor:
        for name, plan in plans.items():
            folder = out / TRIALS_FOLDER / slug(name)
            validation = Stage(validation_plan(plan), ResultFolder(folder / "validation"), executor)
            test = Stage(plan, ResultFolder(folder / "test"), executor)
            found[name] = search_dataset(validation, test, margin)
            failures += dict.fromkeys([*validation.failures, *test.failures])
    searches = Searches(
        study=str(study),
        method=spec.name,
        use=spec.use,
        params=spec.params,
        datasets=found,
        skipped_datasets=skipped,
        failures=failures,
    )
    page = frontier.page(searches, out)
    files[SEARCH_FILE].write(searches.model_dump_json(indent=1) + "\n")
    files[TABLE_FILE].write(frontier.csv_table(searches))
    files[PAGE_FILE].write(page)
    return searches


def _only(plan: Plan, name: str) -> Plan:
    """The part of a plan that is about one dataset."""
    records = {name: plan.lock.datasets[name]}
    lock = plan.lock.model_copy(update={"name": name, "datasets": records, "skipped_datasets": {}})
    trials = sorted(
        (t for t in plan.trials if t.entry.dataset == name), key=lambda t: t.entry.repeat
    )
    outcomes = plan.outcomes[list(plan.datasets).index(name)]
    return Plan(lock, trials, {name: plan.datasets[name]}, [outcomes])


def _obstacle(plan: Plan) -> str | None:
    [dataset] = plan.datasets.values()
    if not dataset.objective.classifies:
        return "A regression makes no decisions, and so has no AIR."
    if not dataset.references:
        return "It names no `fairness.groups`."
    if not judged_groups(plan):
        return f"No group, with its reference, has the {MIN_GROUP_ROWS} test rows that AIR needs."
    return None


def _as_told(plan: Plan, favorable: int | None, approval_rate: float | None) -> Plan:
    [(name, dataset)] = plan.datasets.items()
    side = require_favorable(dataset.favorable, favorable, f"A search on {name!r} needs")
    rule = replace(dataset.decision_rule, favorable=side)
    return under_rule(plan, DecisionRule(side, None, approval_rate) if approval_rate else rule)
