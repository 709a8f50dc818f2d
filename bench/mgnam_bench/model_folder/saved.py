"""A fitted method in use: scoring frames and single rows, and giving reasons."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from mgnam.errors import InputError
from mgnam.explain.reason_rules import require_count
from mgnam.export.options import Options
from mgnam.importers.wrappers import Wrapper
from mgnam_adapters.contract import Model
from mgnam_bench.files.reading import Chunk
from mgnam_bench.files.table import Table
from mgnam_bench.model_folder.cautions import Cautions
from mgnam_bench.model_folder.columns import chunk_scores, read_frame
from mgnam_bench.model_folder.export import exportable, stored_card
from mgnam_bench.model_folder.manifest import Manifest
from mgnam_bench.model_folder.one_row import QuickScorer
from mgnam_bench.model_folder.reasons import reason_columns

if TYPE_CHECKING:
    from mgnam.monitor.difference import Difference


@dataclass(frozen=True)
class SavedModel(Wrapper):
    """A fitted method, with all that its folder says about it.

    Attributes
    ----------
    manifest
        The content of `manifest.json`.
    model
        The method's own model, which takes features that have been read already.
    files
        Where the model is stored. No output may replace these.
    accepted
        The features that `accept_changes` named.
    """

    manifest: Manifest
    model: Model
    files: tuple[Path, ...] = ()
    accepted: tuple[str, ...] = ()

    def score(self, X: Any) -> np.ndarray:
        """Scores before the link: log-odds, a prediction, or the log of a mean.

        Parameters
        ----------
        X
            A pandas or Polars frame. Columns are found by name, and missing-value codes apply.
            If the study had an `offset`, that column is needed too, and is added.
        """
        return chunk_scores(self.manifest, self.model, self._read(X))

    def predict(self, X: Any) -> np.ndarray:
        """The probability of the positive label, or a regression's mean for a unit of exposure.

        Parameters
        ----------
        X
            As for `score`.
        """
        return self.link(chunk_scores(self.manifest, self.model, self._read(X)))

    def predict_one(self, row: Mapping[str, Any]) -> float:
        """What `predict` gives for one row, and for most methods in microseconds.

        Parameters
        ----------
        row
            A value for each feature, by name. None is a missing value. Other keys are ignored.
        """
        if (prediction := self._quick(row)) is not None:
            return prediction
        return float(self.predict(_one_row(row))[0])

    def reasons(
        self, X: Any, count: int = 4, *, favorable: int | None = None, cutoff: float | None = None
    ) -> pd.DataFrame:
        """The columns that `mgnam predict --reasons` adds, with the index of `X`.

        Parameters
        ----------
        X
            As for `score`, or one row as for `predict_one`.
        count
            The most reasons for each row.
        favorable
            Needed if the study did not say: 0 if a person wants a low prediction, 1 if a high one.
        cutoff
            A prediction. Only the rows that are declined there get reasons.
        """
        require_count(count, "`count`")
        X = _one_row(X) if isinstance(X, Mapping) else X
        rules = self.manifest.reason_rules(favorable, cutoff)
        found = reason_columns(self.manifest, self.model, self._read(X), rules, count)
        return found.set_axis(X.index) if isinstance(X, pd.DataFrame) else found

    def document(
        self, out: str | Path, *, favorable: int | None = None, force: bool = False
    ) -> None:
        """Write the page of `mgnam document`.

        Parameters
        ----------
        out
            The HTML file.
        favorable
            As for `reasons`. Without a direction, the page leaves out AIR and approval rates.
        force
            Whether to replace a file that is not an earlier document.
        """
        from mgnam_bench.model_folder.document import write_document

        write_document(self, Path(out), favorable, force=force)

    def monitor(
        self, later: Any, *, out: str | Path | None = None, force: bool = False, **options: Any
    ) -> pd.DataFrame:
        """The checks of `mgnam monitor`, a row for each. A `breach` marks one that failed.

        Parameters
        ----------
        later
            A frame, or a file's path: the features, and any outcomes, groups and dates.
        out, force
            A CSV file for the same frame, and whether it may replace any file.
        **options
            Those of the command, such as ``time="opened"`` or ``max_psi=0.1``.
        """
        from mgnam_bench.model_folder.monitor import MonitorSettings, monitor

        return monitor(self, later, MonitorSettings.checked(options, "monitor"), out, force=force)

    def export(self, out: str | Path, to: str, **options: Any) -> list[str]:
        """Write the model for use elsewhere, once that has been checked against the model.

        Parameters
        ----------
        out
            The file to write.
        to
            "sql", "onnx", "scorecard" or "rating".
        **options
            Those of `mgnam export`: `dialect`, `table`, `server`, `reasons`, `cutoff`,
            `favorable`, `base_score`, `base_odds`, `pdo` and `force`.

        Returns
        -------
        What the checks found, in sentences.
        """
        from mgnam.export.writing import write_export  # brings sqlglot, which is slow to import

        model = exportable(self.manifest, self.model, self.files)
        return write_export(
            model, out, Options.of(to, **options), partial(stored_card, self.manifest)
        )

    def diff(self, old: "SavedModel | str", rows: Any, **options: Any) -> "Difference":
        """What changes from an older model to this one, as `mgnam diff` shows it.

        Parameters
        ----------
        old
            A saved model, or the name of a column of `rows` that holds an existing score.
        rows
            A frame, or a file's path: the features of both, and any outcomes and groups.
        **options
            Those of the command, such as ``approval_rate=0.8``.
        """
        from mgnam_bench.model_folder.diff import DiffSettings, diff

        return diff(old, self, rows, DiffSettings.checked(options, "diff"))

    def features(self, X: Any) -> pd.DataFrame:
        """The features as the method's own model takes them, which is what `certify` proves on.

        Parameters
        ----------
        X
            As for `score`.
        """
        return self._read(X).X

    def accept_changes(self, *features: str) -> "SavedModel":
        """The same model, scoring these features even in another unit or with other levels.

        Parameters
        ----------
        features
            Those whose change is meant. Their values are taken as they stand, with 12% as 0.12.
        """
        names = [feature.name for feature in self.manifest.table.features]
        known = Table(pd.DataFrame(columns=names), "the model")
        named = known.find_all(features, "The accepted change")
        return replace(self, accepted=(*self.accepted, *named))

    def link(self, scores: np.ndarray) -> np.ndarray:
        """Predictions from scores.

        Parameters
        ----------
        scores
            As `score` gives them.
        """
        return self.manifest.objective.mean(np.asarray(scores))

    def inner_model(self) -> Model:
        """The method's own model, which proofs and exports read."""
        return self.model

    def inner_rows(self, X: pd.DataFrame) -> pd.DataFrame:
        """The rows `X`, as that model takes them."""
        return self.features(X)

    def __getstate__(self) -> dict[str, Any]:
        # Compiled code has no pickle.
        return {"manifest": self.manifest, "model": self.model, "accepted": self.accepted}

    @cached_property
    def _quick(self) -> QuickScorer:
        return QuickScorer(self.manifest, self.model)

    def _read(self, X: Any) -> Chunk:
        chunk = read_frame(X, self.manifest.table)
        cautions = Cautions(self.manifest, from_file=False)
        cautions.add(chunk)
        cautions.refuse_changes(self.accepted)
        for message in cautions.messages:
            warnings.warn(message, stacklevel=3)
        return chunk


def _one_row(row: Mapping[str, Any]) -> pd.DataFrame:
    if isinstance(row, pd.DataFrame) or not hasattr(row, "items"):
        raise InputError(
            f"One row is a dict of values by feature name, not a {type(row).__name__}. "
            "For a table, use `predict`."
        )
    return pd.DataFrame({name: [value] for name, value in row.items()})
