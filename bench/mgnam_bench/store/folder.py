"""Reading and writing a result folder: JSON, Parquet and text, so opening it runs no code."""

import io
import json
import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import filelock
import pandas as pd
import pyarrow.parquet as pq
from pydantic import ValidationError

from mgnam.errors import InputError
from mgnam.fairness.decisions import Cutoffs
from mgnam.files import require_other_than, write_atomically
from mgnam_bench.store.files import sha256
from mgnam_bench.store.records import FORMAT, DatasetRecord, StudyLock, TrialEntry, TrialRecord

LOCK_FILE = "study.lock.json"
CLAIM_FILE = ".in-use"
OUTCOMES = "outcomes"
PREDICTIONS = "predictions"
STRESS = "stress"
CUTOFFS = "cutoffs"
GAP_SHARES = "gap_shares"
GROUP_PREFIX = "group:"
_SIGNS_OF_A_RUN = (f"{OUTCOMES}/{'[0-9a-f]' * 16}.parquet", "trials/*/trial.json")


class DamagedLock(InputError):
    pass


@dataclass(frozen=True)
class ResultFolder:
    path: Path

    def require_replaceable(
        self, outputs: Iterable[str], inputs: list[Path], *, is_own: bool, force: bool
    ) -> None:
        """The rule of `Output`, for a folder in which `outputs` will be replaced.

        `is_own` says whether what the folder holds came from the command that now asks.
        """
        if self.path.is_file():
            raise InputError(f"{self.path} is a file. Results need a folder.")
        taken = [name for name in (LOCK_FILE, *outputs) if (self.path / name).exists()]
        for name in taken:
            require_other_than(self.path / name, inputs)
        if taken and not (is_own or force):
            raise InputError(
                f"{self.path} is not a result folder from this command, which would replace its "
                f"{taken[-1]}. Choose another with `--out`, or pass `--force`."
            )

    @property
    def is_from_a_run(self) -> bool:
        """Not so a folder of scores alone, which no trial could give back."""
        began = (self.path / LOCK_FILE).exists() and not (self.path / "scores.csv").exists()
        return began or any(any(self.path.glob(pattern)) for pattern in _SIGNS_OF_A_RUN)

    @contextmanager
    def claimed(self) -> Iterator[StudyLock | None]:
        """Hold the folder against other runs, and give its lock file, if that is sound."""
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            claim = filelock.FileLock(self.path / CLAIM_FILE).acquire(blocking=False)
        except filelock.Timeout:
            raise InputError(
                f"Another run is already using {self.path}. Wait for it, or choose another folder."
            ) from None
        except (OSError, NotImplementedError) as error:
            raise InputError(
                f"{self.path} cannot be locked against other runs ({error}). Choose a folder on "
                "another disk with `--out`, and copy the results afterwards."
            ) from None
        with claim, _keeping_modes(self.path):
            try:
                previous = self.read_lock() if (self.path / LOCK_FILE).exists() else None
            except DamagedLock:
                previous = None
            yield previous

    def read_lock(self) -> StudyLock:
        file = self.path / LOCK_FILE
        if not file.is_file():
            raise InputError(f"{self.path} is not a result folder: it has no {LOCK_FILE}.")
        try:
            stored = json.loads(file.read_bytes())
            if (version := stored["format"]) <= FORMAT:
                return StudyLock.model_validate(stored)
        except (ValueError, KeyError, TypeError, RecursionError):
            raise DamagedLock(f"{file} is damaged. Run the study again to rewrite it.") from None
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
        try:
            for name, content in files.items():
                (aside / name).write_bytes(content)
            (aside / "trial.json").write_bytes(record.model_dump_json(indent=1).encode())
            shutil.rmtree(folder, ignore_errors=True)
            folder.parent.mkdir(exist_ok=True)
            aside.rename(folder)
        finally:
            shutil.rmtree(aside, ignore_errors=True)

    def read_predictions(self, entry: TrialEntry) -> pd.DataFrame:
        """The test rows: `row`, a position in the dataset, and `score`, before the link."""
        return _read_small(self.trial_path(entry) / f"{PREDICTIONS}.parquet")

    def read_cutoffs(self, entry: TrialEntry) -> Cutoffs:
        """What each cutoff flags among a classifier's training rows."""
        if not (file := self.trial_path(entry) / f"{CUTOFFS}.parquet").is_file():
            raise InputError(
                f"An approval rate needs the scores of the training rows, which {self.path} is "
                "too old to have. Give a threshold, or run the study again."
            )
        return Cutoffs(**{name: column.to_numpy() for name, column in _read_small(file).items()})

    def read_stress(self, entry: TrialEntry) -> pd.DataFrame:
        """A stressed method's further predictions: the `test`, and its `row` and `score`."""
        return _read_small(self.trial_path(entry) / f"{STRESS}.parquet")

    def read_explanations(self, entry: TrialEntry) -> dict[str, pd.DataFrame]:
        """The frames that explain the model, by name. Only repeat 0 has them."""
        files = sorted(self.trial_path(entry).glob("*.parquet"))
        return {
            f.stem: _read_small(f) for f in files if f.stem not in (PREDICTIONS, CUTOFFS, STRESS)
        }

    def write_outcomes(self, outcomes: pd.DataFrame) -> str:
        """Store what scoring needs of a dataset, under a name made from its content."""
        content = parquet_bytes(outcomes)
        write_atomically(self.path / OUTCOMES / outcomes_name(content), content)
        return outcomes_name(content)

    def read_outcomes(self, dataset: DatasetRecord) -> pd.DataFrame:
        """For every row of the dataset: `y`, `weight` if it has any, and `group:COLUMN`s.

        With exposure, `y` is for one unit of it, and `weight` includes it.
        """
        file = self.path / OUTCOMES / dataset.outcomes
        content = file.read_bytes() if file.is_file() else b""
        if not sha256(content).startswith(file.stem):
            raise InputError(f"{file} is missing or damaged. Run the study again to rewrite it.")
        return pd.read_parquet(io.BytesIO(content))


@contextmanager
def _keeping_modes(folder: Path) -> Iterator[None]:
    """A report is removed when it goes stale, and comes back as private as it was."""
    entries = [*folder.glob("*"), *folder.glob("tables/*"), *folder.glob("figures/*")]
    modes = {entry: entry.stat().st_mode for entry in entries if entry.exists()}
    try:
        yield
    finally:
        for entry, mode in modes.items():
            if entry.exists() and entry.stat().st_mode != mode:
                entry.chmod(mode)


def _read_small(file: Path) -> pd.DataFrame:
    """A report reads thousands, and `pd.read_parquet` spends most of its time setting up."""
    with pq.ParquetFile(file) as stored:
        return stored.read(use_threads=False).to_pandas(use_threads=False)


def parquet_bytes(frame: pd.DataFrame) -> bytes:
    return frame.to_parquet(index=False, compression="zstd")


def outcomes_name(content: bytes) -> str:
    return f"{sha256(content)[:16]}.parquet"
