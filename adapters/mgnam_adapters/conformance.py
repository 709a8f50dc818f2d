"""`check_adapter`: does a method keep the contract, and its own claims?"""

import tempfile
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mgnam.constraints import KINDS, Constraints
from mgnam.model.losses import loss_named
from mgnam.verify.audit.auditing import audit
from mgnam_adapters.contract import Adapter, Model, Task, Training, Unsupported
from mgnam_adapters.methods.estimator import EstimatorAdapter
from mgnam_adapters.registry import Recipe
from mgnam_adapters.wrappers.prepared import Prepared

ROWS = 400
SIGNAL = "signal [x<1], y:z"  # some libraries reject these characters in a name
CONSTRAINTS = Constraints(
    decreasing=["income"], weak=[("this_year", "last_year")], strong=[("major", "minor")]
)


def check_adapter(method: Adapter | type[Adapter] | str, **params: Any) -> dict[str, str]:
    """Fit a method on small tables whose labels oppose their constraints, and check the models.

    Parameters
    ----------
    method
        An adapter, its class, a method's name, or ``"file.py:Class"``.
    params
        The method's parameters, unless it is already an instance.

    Returns
    -------
    What the method declined by raising `Unsupported`, with the reason for each.

    Raises
    ------
    AssertionError
        At the first broken rule, saying which.
    """
    if isinstance(method, str):
        adapter = Recipe.find(method, params).create()
    else:
        adapter = method(**params) if isinstance(method, type) else method
    if not isinstance(adapter, Prepared):
        adapter = Prepared(adapter, type(adapter).__name__)
    declined: dict[str, str] = {}
    fits = [_fit_hardest(adapter, task, declined) for task in ("classification", "regression")]
    _require(any(fits), f"It fits nothing: {declined}")
    for fit in filter(None, fits):
        for rule in RULES:
            rule(fit)
        try:
            _survives_saving(fit)
        except Unsupported as reason:
            declined["saving"] = str(reason)
    _repeats_itself(next(filter(None, fits)))
    log_linked = [name for name in adapter.losses if loss_named(name).link == "log"]
    # A plain estimator has no say in how it meets a link or a code.
    has_own_way = log_linked or adapter.inner.takes_special_values
    if fits[1] and has_own_way and not isinstance(adapter.inner, EstimatorAdapter):
        try:
            _fits_amounts_with_codes(adapter, next(iter(log_linked), "squared"))
        except Unsupported as reason:
            declined["amounts with special values"] = str(reason)
    return declined


@dataclass(frozen=True)
class Fit:
    adapter: Adapter
    training: Training
    model: Model

    @property
    def X(self) -> pd.DataFrame:
        return self.training.X

    def agrees(self, scores: np.ndarray, rows: slice = slice(None)) -> bool:
        return np.allclose(scores, self.model.score(self.X)[rows], rtol=1e-6, atol=1e-6)


def _fit_hardest(adapter: Adapter, task: Task, declined: dict[str, str]) -> Fit | None:
    """Try weights, missing values and categories at once; only after a refusal, one by one."""
    with suppress(Unsupported):
        return _fit(adapter, task, list(HARDSHIPS))
    try:
        fit = _fit(adapter, task, [])
    except Unsupported as reason:
        declined[task] = str(reason)
        return None
    taken: list[str] = []
    for hardship in HARDSHIPS:
        try:
            fit = _fit(adapter, task, [*taken, hardship])
            taken.append(hardship)
        except Unsupported as reason:
            declined[hardship] = str(reason)
    return fit


def _fit(adapter: Adapter, task: Task, hardships: list[str]) -> Fit:
    training = _plain_training(task)
    for hardship in hardships:
        training = HARDSHIPS[hardship](training)
    given = replace(training, X=training.X.copy(), y=training.y.copy())
    model = adapter.fit(given)
    untouched = given.X.equals(training.X) and np.array_equal(given.y, training.y)
    _require(untouched, "`fit` changed the training rows, which other methods share.")
    return Fit(adapter, training, model)


def _plain_training(task: Task) -> Training:
    random = np.random.default_rng(0)
    counts = ["major", "minor", "this_year", "last_year"]
    X = pd.DataFrame(random.integers(0, 4, (ROWS, len(counts))), columns=counts, dtype=float)
    X["income"], X[SIGNAL] = random.uniform(0, 5, ROWS).round(1), random.normal(size=ROWS)
    opposed = X["minor"] - X["major"] + X["last_year"] - X["this_year"] + X["income"]
    y = (3 * X[SIGNAL] + 0.6 * (opposed - 2.5)).to_numpy() + random.logistic(0, 0.5, ROWS)
    y = (y > 0).astype(float) if task == "classification" else y
    return Training(X, y, CONSTRAINTS.bounded_by(X), task)


def _with_weights(training: Training) -> Training:
    """Most rows get the opposite label and almost no weight, so ignoring weights learns nothing."""
    misleading = np.arange(ROWS) % 5 < 3
    opposite = 1 - training.y if training.task == "classification" else -training.y
    y, weights = np.where(misleading, opposite, training.y), np.where(misleading, 0.001, 2.5)
    return replace(training, y=y, weights=weights)


def _with_missing_values(training: Training) -> Training:
    X = training.X.copy()
    for offset, name in enumerate(["major", "last_year", "income", SIGNAL]):
        X.loc[offset::17, name] = np.nan
    return replace(training, X=X)


def _with_categories(training: Training) -> Training:
    levels = ["north", "south", "NA", None if training.X.isna().any(axis=None) else "east"]
    region = pd.Categorical(np.random.default_rng(1).choice(np.array(levels), ROWS))
    return replace(training, X=training.X.assign(region=region))


HARDSHIPS: dict[str, Callable[[Training], Training]] = {
    "weights": _with_weights,
    "missing values": _with_missing_values,
    "categories": _with_categories,
}


def _scores_every_row(fit: Fit) -> None:
    X = fit.X.copy()
    scores = fit.model.score(X)
    is_vector = isinstance(scores, np.ndarray) and scores.shape == (len(X),)
    _require(is_vector and scores.dtype == np.float64, "`score` must give one float64 per row.")
    _require(np.isfinite(scores).all(), "`score` gave a value that is not finite.")
    _require(X.equals(fit.X), "`score` changed its input.")
    for rows in (slice(None, None, -3), slice(7, 8)):
        alike = fit.agrees(fit.model.score(X.iloc[rows]), rows)
        _require(alike, "A row's score depends on the rows that it is scored with.")


def _learns(fit: Fit) -> None:
    correlation = fit.X[SIGNAL].corr(pd.Series(fit.model.score(fit.X)), method="spearman")
    hint = "" if fit.training.weights is None else " It must use the weights, or decline them."
    _require(correlation > 0.5, f"It did not learn a plain signal.{hint}")


def _matches_levels_by_name(fit: Fit) -> None:
    if "region" not in fit.X:
        return
    region = fit.X["region"].cat
    renumbered = fit.X.assign(region=region.reorder_categories(region.categories[::-1]))
    _require(fit.agrees(fit.model.score(renumbered)), "It matches levels by number, not by name.")
    unseen = fit.X.assign(region=pd.Categorical(["elsewhere"] * ROWS))
    _require(np.isfinite(fit.model.score(unseen)).all(), "An unseen level has no finite score.")


def _keeps_its_claims(fit: Fit) -> None:
    claims = fit.adapter.claims
    promised = [kind for kind in KINDS if claims.guarantee(kind) in ("proved", "everywhere")]
    if not promised:
        return
    found = audit(fit.model.score, fit.X, fit.training.constraints, contexts=8, budget=2_000)
    for example in found.counterexamples:
        broken = example.kind in promised
        _require(not broken, f"It claims {example.kind} monotonicity, and breaks it. {example}")


def _contributions_add_up(fit: Fit) -> None:
    parts = fit.model.contributions(fit.X)
    if parts is None:
        return
    scores = fit.model.score(fit.X)
    adds_up = np.ptp(scores - parts.to_numpy().sum(axis=1)) <= 1e-4 * max(1, np.ptp(scores))
    _require(adds_up, "`contributions` must add up to the score, less a constant.")
    unknown = {name for term in fit.model.terms(fit.X) or () for name in term} - set(fit.X)
    _require(not unknown, f"`contributions` must name features, not {unknown}.")


RULES = (
    _scores_every_row,
    _learns,
    _matches_levels_by_name,
    _keeps_its_claims,
    _contributions_add_up,
)


def _survives_saving(fit: Fit) -> None:
    with tempfile.TemporaryDirectory() as folder:
        fit.model.save(Path(folder))
        loaded = fit.adapter.load(Path(folder))
    _require(fit.agrees(loaded.score(fit.X)), "A saved and loaded model scores differently.")
    _contributions_add_up(replace(fit, model=loaded))


def _repeats_itself(fit: Fit) -> None:
    again = fit.adapter.fit(fit.training).score(fit.X)
    same = np.array_equal(again, fit.model.score(fit.X))
    _require(same, "Two fits with one `training.seed` differ.")


def _fits_amounts_with_codes(adapter: Adapter, loss: str) -> None:
    """Two neighbouring codes share a count: one marks the greatest amounts, one the least."""
    plain = _plain_training("regression")
    high, low = (np.arange(ROWS) % 6 == remainder for remainder in (0, 1))
    X = plain.X.assign(minor=plain.X["minor"].mask(high, -9).mask(low, -8))
    y = 50 * np.exp(plain.y / 10 + high - low)
    training = replace(plain, X=X, y=y, loss=loss, special_values={"minor": (-9, -8)})
    fit = Fit(adapter, training, adapter.fit(training))
    means = loss_named(loss).mean(fit.model.score(X))
    is_calibrated = loss == "squared" or abs(means.mean() / y.mean() - 1) < 0.1
    _require(is_calibrated, f"With the {loss} loss, `score` must be before the link.")
    are_apart = means[high].mean() > 1.5 * means[low].mean()
    _require(are_apart, "Each special value must keep a risk of its own.")
    _contributions_add_up(fit)
    with suppress(Unsupported):
        _survives_saving(fit)


def _require(holds: Any, problem: str) -> None:
    if not holds:
        raise AssertionError(problem)
