"""Reading and writing a result folder: JSON, Parquet and text, so opening it runs no code."""

import io
import json
import shutil
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
from pydantic import ValidationError

from mgnam.errors import InputError
from mgnam_bench.store.files import sha256, write_atomically
from mgnam_bench.store.records import FORMAT, DatasetRecord, StudyLock, TrialEntry, TrialRecord

LOCK_FILE = "study.lock.json"
PREDICTIONS = "predictions"
GROUP_PREFIX = "group:"


@dataclass(frozen=True)
class ResultFolder:
    path: Path

    def read_lock(self) -> StudyLock:
        file = self.path / LOCK_FILE
        if not file.is_file():
            raise InputError(f"{self.path} is not a result folder: it has no {LOCK_FILE}.")
        try:
            stored = json.loads(file.read_bytes())
            if (version := stored["format"]) <= FORMAT:
                return StudyLock.model_validate(stored)
        except (ValueError, KeyError, TypeError):
            raise InputError(f"{file} is damaged. Run the study again to rewrite it.") from None
        raise InputError(
            f"{file} has format {version}, and this release reads up to {FORMAT}. Upgrade mgnam."
        )

    def write_lock(self, lock: StudyLock) -> None:
        write_atomically(self.path / LOCK_FILE, lock.model_dump_json(indent=1) + "\n")

    @property
    def has_trials(self) -> bool:
        """False for a folder that was published with its scores alone."""
        return (self.path / "trials").is_dir()

    def trial_path(self, entry: TrialEntry) -> Path:
        return self.path / "trials" / entry.folder

    def read_trial(self, entry: TrialEntry) -> TrialRecord | None:
        """The trial's record, or None if it is absent or any of its files is damaged."""
        folder = self.trial_path(entry)
        try:
            record = TrialRecord.model_validate_json((folder / "trial.json").read_bytes())
            digests = {name: sha256((folder / name).read_bytes()) for name in record.files}
        except (OSError, ValidationError):
            return None
        return record if record.key == entry.key and digests == record.files else None

    def write_trial(
        self, entry: TrialEntry, record: TrialRecord, files: Mapping[str, bytes]
    ) -> None:
        record = record.model_copy(update={"files": {n: sha256(b) for n, b in files.items()}})
        aside, folder = self.path / ".partial", self.trial_path(entry)
        shutil.rmtree(aside, ignore_errors=True)
        aside.mkdir()
        for name, content in files.items():
            (aside / name).write_bytes(content)
        (aside / "trial.json").write_bytes(record.model_dump_json(indent=1).encode())
        shutil.rmtree(folder, ignore_errors=True)
        folder.parent.mkdir(exist_ok=True)
        aside.rename(folder)

    def read_predictions(self, entry: TrialEntry) -> pd.DataFrame:
        """The test rows: `row`, a position in the dataset, and `score`, before the link."""
        return pd.read_parquet(self.trial_path(entry) / f"{PREDICTIONS}.parquet")

    def read_explanations(self, entry: TrialEntry) -> dict[str, pd.DataFrame]:
        """The frames that explain the model, by name. Only repeat 0 has them."""
        files = sorted(self.trial_path(entry).glob("*.parquet"))
        return {file.stem: pd.read_parquet(file) for file in files if file.stem != PREDICTIONS}

    def write_outcomes(self, outcomes: pd.DataFrame) -> str:
        """Store what scoring needs of a dataset, under a name made from its content."""
        content = parquet_bytes(outcomes)
        name = f"{sha256(content)[:16]}.parquet"
        write_atomically(self.path / "outcomes" / name, content)
        return name

    def read_outcomes(self, dataset: DatasetRecord) -> pd.DataFrame:
        """For every row of the dataset: `y`, `weight` if it has any, and `group:COLUMN`s."""
        file = self.path / "outcomes" / dataset.outcomes
        content = file.read_bytes() if file.is_file() else b""
        if not sha256(content).startswith(file.stem):
            raise InputError(f"{file} is missing or damaged. Run the study again to rewrite it.")
        return pd.read_parquet(io.BytesIO(content))


def parquet_bytes(frame: pd.DataFrame) -> bytes:
    return frame.to_parquet(index=False, compression="zstd")
