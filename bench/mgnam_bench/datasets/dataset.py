"""A checked table, ready to split and train on."""

from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np
import pandas as pd

from mgnam.constraints import Constraints
from mgnam.errors import InputError
from mgnam.explain.wording import ReasonSettings
from mgnam.export.options import Banding
from mgnam.fairness.decisions import DecisionRule, Favorable
from mgnam.fairness.intersections import JOINER
from mgnam.fairness.sources import gap_shares, group_predictability
from mgnam.folds import Splitter
from mgnam.model.losses import TWEEDIE_POWER, Loss, LossName, default_loss, loss_named
from mgnam.schema.special import Codes
from mgnam_adapters.contract import Model, Task, Training
from mgnam_bench.files.schema import TableSchema

SplitKind = Literal["random", "group", "time", "fixed"]
TRACED_ROWS = 20_000
STORED_PROXIES = 20


class DatasetUnavailable(InputError):
    """A built-in dataset cannot be had. The message names the file and where to put it."""


@dataclass(frozen=True)
class Dataset:
    name: str
    task: Task
    X: pd.DataFrame  # float64 and category columns, rows numbered from 0
    y: np.ndarray  # float64; 0 or 1 for classification, and not divided by the exposure
    constraints: Constraints  # bounded by the whole table
    target: str
    positive: str | None = None  # the label coded as 1
    weights: np.ndarray | None = None
    loss: LossName = "log"  # A regression that names none has "squared".
    exposure: np.ndarray | None = None  # above 0
    offset: np.ndarray | None = None  # added to a model's score
    steering: np.ndarray | None = None  # as in `Training`
    tweedie_power: float = TWEEDIE_POWER
    special_values: Codes = field(default_factory=dict)  # `X` holds the codes as they are
    existing_scores: pd.DataFrame = field(default_factory=pd.DataFrame)  # by a method's `column`

    groups: pd.DataFrame = field(default_factory=pd.DataFrame)  # text; missing where unknown
    references: dict[str, str] = field(default_factory=dict)  # by column of `groups`
    may_use: tuple[str, ...] = ()  # those that the features are meant to hold or reveal
    decision_rule: DecisionRule = field(default_factory=DecisionRule)

    split_kind: SplitKind = "random"
    split_by: str | None = None  # the column, or "twins"
    # Per row: its group's number, its time's rank (equal times share one), or 1 in the test file.
    split_values: np.ndarray | None = None

    # For a model that is saved. A study's trials do not use them.
    grades: tuple[float, ...] = ()
    portfolio_rate: float | None = None
    balance: bool = True

    reasons: ReasonSettings = field(default_factory=ReasonSettings)
    banding: Banding = field(default_factory=Banding)  # of a scorecard or a rating table
    rationale: dict[str, str] = field(default_factory=dict)  # for constraints, by feature
    notes: tuple[str, ...] = ()  # credit and caveats that a reader of the results must see
    warnings: tuple[str, ...] = ()  # what loading left out; `check_dataset` passes them on
    schema: TableSchema = field(default_factory=TableSchema)  # to read new rows as these were

    def __post_init__(self) -> None:
        usual = default_loss(self.task)
        if loss_named(self.loss).classifies != usual.classifies:
            object.__setattr__(self, "loss", usual.name)
        if self.decision_rule.approval_rate is not None and not usual.classifies:
            raise InputError("A regression makes no decisions: remove `fairness.approval_rate`.")

    @property
    def favorable(self) -> Favorable | None:
        """1 if a person wants a high prediction, and 0 if a low one. None until it is stated."""
        return self.decision_rule.favorable

    @property
    def rates(self) -> np.ndarray:
        """The target for one unit of exposure, which is what a model predicts."""
        return self.y if self.exposure is None else self.y / self.exposure

    @property
    def rate_weights(self) -> np.ndarray | None:
        """What each of the `rates` counts for."""
        if self.exposure is None:
            return self.weights
        return self.exposure if self.weights is None else self.weights * self.exposure

    @cached_property
    def predictability(self) -> pd.DataFrame:
        """How well the features tell each group from its reference: `group`, `feature`, `auc`."""
        crossed = {JOINER.join(names) for names in self.schema.intersections}
        own = {name: value for name, value in self.references.items() if name not in crossed}
        return group_predictability(self.X, self.groups, own)

    @property
    def strongest_proxies(self) -> list[tuple[str, str | None, float]]:
        """The first rows of `predictability` for each group, to store."""
        rows = self.predictability.groupby("group", sort=False).head(1 + STORED_PROXIES)
        return [
            (group, None if pd.isna(feature) else feature, round(auc, 4))
            for group, feature, auc in rows.itertuples(index=False)
        ]

    def gap_shares(self, model: Model, rows: np.ndarray, scores: np.ndarray) -> pd.DataFrame:
        """Each term's part of the gaps in these rows' `scores`. Empty for a model with no terms."""
        taken = np.random.RandomState(0).permutation(len(rows))[:TRACED_ROWS]
        rows, scores = rows[taken], scores[taken]
        if (terms := model.contributions(self.X.iloc[rows].reset_index(drop=True))) is None:
            return pd.DataFrame()
        weights = None if self.rate_weights is None else self.rate_weights[rows]
        return gap_shares(terms, scores, self.groups.iloc[rows], self.references, weights)

    @cached_property
    def splitter(self) -> Splitter:
        """A file of test rows counts as a later time."""
        return Splitter.of(
            (column for _, column in self.X.items()),
            self.y,
            loss_named(self.loss).classifies,
            groups=self.split_values if self.split_kind == "group" else None,
            times=self.split_values if self.split_kind in ("time", "fixed") else None,
        )

    @property
    def objective(self) -> Loss:
        return loss_named(self.loss, self.tweedie_power)

    def on_existing_score(self, column: str) -> Self:
        """That score is all that is known of a model, so none of its constraints can be checked."""
        X = self.existing_scores[[column]]
        return replace(self, X=X, constraints=Constraints(), special_values={}, offset=None)

    def take(self, rows: np.ndarray) -> "Dataset":
        """Some of the rows, by position. The bounds and the levels stay those of the whole."""
        taken: dict[str, Any] = {}
        for name in (part.name for part in fields(self)):
            if isinstance(values := getattr(self, name), np.ndarray):
                taken[name] = values[rows]
            elif isinstance(values, pd.DataFrame) and len(values) == len(self.y):
                taken[name] = values.take(rows).reset_index(drop=True)
        return replace(self, **taken)

    def offset_in(self, rows: np.ndarray | slice) -> np.ndarray | None:
        return None if self.offset is None else self.offset[rows]

    def training(self, rows: np.ndarray | slice, seed: int, threads: int = 1) -> Training:
        """What a method may see of these rows."""
        weights = self.rate_weights
        blocks = None if self.split_values is None else self.split_values[rows]
        return Training(
            X=self.X.iloc[rows].reset_index(drop=True),
            y=self.rates[rows],
            constraints=self.constraints,
            task=self.task,
            weights=None if weights is None else weights[rows],
            seed=seed,
            threads=threads,
            loss=self.loss,
            tweedie_power=self.tweedie_power,
            offset=self.offset_in(rows),
            steering=None if self.steering is None else self.steering[rows],
            flagged_share=self.decision_rule.flagged_share(float(self.y[rows].mean())),
            special_values=self.special_values,
            groups=blocks if self.split_kind == "group" else None,
            times=blocks if self.split_kind == "time" else None,
        )
