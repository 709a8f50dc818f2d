"""Fitting a candidate that `mgnam alternatives` tried."""

from dataclasses import replace

from mgnam.errors import InputError
from mgnam.fairness.decisions import DecisionRule, settle_favorable
from mgnam.phrases import listed
from mgnam_bench.datasets.dataset import Dataset
from mgnam_bench.store.searches import Searches
from mgnam_bench.study.file import MethodSpec


def as_candidate(dataset: Dataset, spec: MethodSpec, searches: Searches, name: str) -> Dataset:
    """The dataset as the candidate trains on it, and at the approval rate of its search."""
    if (spec.use, spec.params) != (searches.use, searches.params):
        raise InputError(f"The study's {spec.name!r} has changed since the search. Search again.")
    if (search := searches.datasets.get(dataset.name)) is None:
        raise InputError(f"The search was on {listed(searches.datasets)}, not {dataset.name!r}.")
    variant = search.candidate(name).variant
    favorable = settle_favorable(dataset.favorable, search.favorable)
    note = (
        f"This model is one of {len(search.candidates)} that a search for fairer ones tried: "
        f"{searches.method}, {variant}."
    )
    if variant.steering:
        note += " Steering used those groups in training. The model reads none when it scores."
    rule = DecisionRule(favorable, approval_rate=search.approval_rate)
    return variant.of(replace(dataset, decision_rule=rule, notes=(*dataset.notes, note)))
