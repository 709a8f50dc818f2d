"""A process that runs trials, so that a crash or a hang costs one trial and no more."""

import contextlib
import faulthandler
import os
import re
import sys
import tempfile
import threading
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any

import loky
from loky.process_executor import BrokenProcessPool, ShutdownExecutorError

from mgnam.errors import InputError
from mgnam_bench.datasets.dataset import Dataset
from mgnam_bench.run.lifeline import end_with
from mgnam_bench.run.trial import Outcome, Trial, run_trial, warm_up

LOG_FILE = "log.txt"
LOG_BYTES = 100_000  # of its end
WARM_UP_SECONDS = 600  # imports are not charged to the time limit
IDLE_SECONDS = 60  # ends a process on a cluster whose client has gone
THREAD_VARIABLES = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
    "NUMBA_NUM_THREADS",
    "LOKY_MAX_CPU_COUNT",
)


class TrialFailed(Exception):
    """Carries a reason out of the process, since a method's own error may not unpickle."""


class Worker:
    """Serves one family of trials at a time, and replaces its process when that dies or hangs."""

    def __init__(self) -> None:
        self._executor: loky.ProcessPoolExecutor | None = None
        self._family: tuple[str, ...] | None = None
        self._warm: set[str] = set()
        self._closed = False
        self._guard = threading.RLock()  # another thread may close it

    def run(self, trial: Trial, dataset: Dataset) -> Outcome:
        if trial.family != self._family:
            self._stop()
            self._family = trial.family
        # Not a NamedTemporaryFile, which Windows lets no other process open.
        with tempfile.TemporaryDirectory(prefix="mgnam-", ignore_cleanup_errors=True) as folder:
            (log := Path(folder, LOG_FILE)).touch()
            try:
                if trial.entry.method not in self._warm:
                    self._call(trial.threads, log, WARM_UP_SECONDS, warm_up, trial.recipe)
                    self._warm.add(trial.entry.method)
                outcome = self._call(
                    trial.threads, log, trial.time_limit, run_trial, trial, dataset
                )
            except TrialFailed as failure:
                outcome = Outcome(trial.record("failed", reason=str(failure)))
            with log.open("rb") as file:
                file.seek(max(0, log.stat().st_size - LOG_BYTES))
                text = file.read()
        if outcome.record.status == "failed":
            text += f"\n{outcome.record.reason}\n".encode()
        return Outcome(outcome.record, outcome.files | ({LOG_FILE: text} if text else {}))

    def close(self) -> None:
        with self._guard:
            self._closed = True
            self._stop()

    def _call(self, threads: int, log: Path, seconds: float, *call: Any) -> Any:
        try:
            with self._guard:
                if self._closed:
                    raise TrialFailed("The run was stopped.")
                self._executor = self._executor or start_processes(threads)
                future = self._executor.submit(_logged, log, seconds, *call)
            return future.result(timeout=seconds + 1)  # a moment to log where it hangs
        except TimeoutError:
            reason = f"It ran past the time limit of {seconds:g} s."
        except (BrokenProcessPool, ShutdownExecutorError) as error:
            cause = re.search(r"\{(\w+\(-?\d+\))", str(error))
            reason = f"Its process died{f': {cause[1]}' if cause else ''}."
        self._stop()
        raise TrialFailed(reason)

    def _stop(self) -> None:
        with self._guard:
            if self._executor:
                self._executor.shutdown(kill_workers=True)
            self._executor = None
            self._warm.clear()


def start_processes(threads: int, count: int = 1) -> loky.ProcessPoolExecutor:
    environment = dict.fromkeys(THREAD_VARIABLES, str(threads))
    # Otherwise loky takes a large table for a leak, and restarts the process.
    environment["LOKY_MAX_MEMORY_LEAK_SIZE"] = "1e15"
    return loky.ProcessPoolExecutor(
        max_workers=count,
        timeout=IDLE_SECONDS,
        initializer=end_with,
        initargs=(os.getpid(),),
        env=environment,
    )


def _logged(log: Path, seconds: float, function: Callable[..., Any], *arguments: Any) -> Any:
    """Send all output to the log, native libraries' and a crash's stack included."""
    _send_output_to(log)
    # New streams, as the last method may have closed its own. A crash loses no finished line.
    sys.stdout, sys.stderr = map(_stream, (1, 2))
    faulthandler.enable(2)
    faulthandler.dump_traceback_later(seconds, file=2)
    try:
        return function(*arguments)
    except BaseException as error:
        with contextlib.suppress(OSError):  # a full disk loses the log, not the reason
            traceback.print_exc(file=_stream(2))
        kind = "" if isinstance(error, InputError) else f"{type(error).__name__}: "
        reason = f"{kind}{error}".strip().removesuffix(":")[:1000]
        raise TrialFailed(reason.encode(errors="backslashreplace").decode()) from None
    finally:
        faulthandler.cancel_dump_traceback_later()
        with contextlib.suppress(OSError, ValueError):
            sys.stdout.flush()
            sys.stderr.flush()
        _send_output_to(Path(os.devnull))  # Windows cannot delete a file that is open


def _send_output_to(path: Path) -> None:
    with path.open("ab") as file:
        os.dup2(file.fileno(), 1)
        os.dup2(file.fileno(), 2)


def _stream(descriptor: int) -> IO[str]:
    return open(
        descriptor, "w", buffering=1, encoding="utf-8", errors="backslashreplace", closefd=False
    )
