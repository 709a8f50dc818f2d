"""Running trials on a Dask cluster, which shares no files with this machine."""

import logging
import multiprocessing
import pickle
import threading
import time
import uuid
import warnings
from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from queue import Empty, SimpleQueue

from distributed import Client, Future

from mgnam.errors import InputError
from mgnam_bench.datasets.dataset import Dataset
from mgnam_bench.run.trial import Outcome, Trial
from mgnam_bench.run.worker import Worker
from mgnam_bench.store.provenance import Versions, versions

logger = logging.getLogger(__name__)

CONNECT_SECONDS = 10
POLL_SECONDS = 0.5
_DASK_LOGGER = logging.getLogger("distributed.client")

# On a Dask worker: for each of its threads, the run that it serves and the process that it uses.
_workers: dict[int, tuple[str, Worker]] = {}


class ClusterExecutor:
    def __init__(self, address: str, wait: float) -> None:
        """`wait` is how many seconds the cluster may be without a worker."""
        if not wait >= 0:
            raise InputError(f"`--wait` is a number of seconds, 0 or more, not {wait:g}.")
        self._address, self._wait = address, wait
        self._run = uuid.uuid4().hex
        try:
            self._client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(f"No Dask scheduler answers at {address}: {error}") from None
        _DASK_LOGGER.addFilter(_has_no_traceback)

    def environments(self, distributions: Iterable[str]) -> list[Versions]:
        try:
            with self._watching():
                self._require_a_worker()
                return list(self._client.run(versions, list(distributions)).values())
        except ImportError as error:
            raise InputError(f"Install mgnam on every worker of the cluster: {error}.") from None

    def run(
        self, trials: Sequence[Trial], datasets: Mapping[str, Dataset]
    ) -> Generator[Outcome, None, None]:
        with self._watching():
            pending = self._submit(trials, datasets)
            for future in self._as_completed(list(pending)):
                trial = pending.pop(future)
                try:
                    outcome = future.result()
                except Exception as error:
                    if self._client.status != "running" or future.cancelled():
                        raise ConnectionError from error
                    reason = f"The cluster reports {error!r}."
                    outcome = Outcome(trial.record("failed", reason=reason))
                future.release()
                yield outcome

    def close(self) -> None:
        try:
            with suppress(InputError), self._watching():
                if self._client.status == "running":
                    self._client.cancel(list(self._client.futures))
                    self._client.run(_end_run, self._run, on_error="ignore")
        finally:
            self._client.close()
            _DASK_LOGGER.removeFilter(_has_no_traceback)

    def _as_completed(self, futures: list[Future]) -> Iterator[Future]:
        """Dask's own waits for ever once the last worker has gone."""
        done: SimpleQueue[Future] = SimpleQueue()
        for future in futures:
            future.add_done_callback(done.put)
        remaining = len(futures)
        while remaining:
            try:
                future = done.get(timeout=POLL_SECONDS)
            except Empty:
                self._require_a_worker()
            else:
                remaining -= 1
                yield future

    def _require_a_worker(self) -> None:
        if self._client.nthreads():
            return
        logger.warning(f"Waiting up to {self._wait:g} s for a worker to join {self._address}.")
        deadline = time.monotonic() + self._wait
        while not self._client.nthreads():
            if time.monotonic() >= deadline:
                raise InputError(
                    f"The cluster at {self._address} has had no worker for {self._wait:g} s. Start "
                    "one with `dask worker`, or allow longer with `--wait`. Finished trials are "
                    "stored: the same command runs the rest."
                )
            time.sleep(POLL_SECONDS)

    def _submit(
        self, trials: Sequence[Trial], datasets: Mapping[str, Dataset]
    ) -> dict[Future, Trial]:
        with warnings.catch_warnings():
            # As a task, a table is sent once and stays with the scheduler. Scattered, as Dask's
            # warning advises, it would be lost with the workers that hold it.
            warnings.filterwarnings("ignore", "Sending large graph")
            tables = {
                name: self._client.submit(pickle.loads, pickle.dumps(datasets[name]), pure=False)
                for name in {trial.entry.dataset for trial in trials}
            }
        return {
            self._client.submit(
                _run, self._run, trial, tables[trial.entry.dataset], pure=False, priority=-rank
            ): trial
            for rank, trial in enumerate(sorted(trials, key=lambda trial: trial.family))
        }

    @contextmanager
    def _watching(self) -> Iterator[None]:
        """Dask raises errors of many types when its scheduler goes."""
        try:
            yield
        except Exception as error:
            if self._client.status == "running" and not isinstance(error, OSError):
                raise
            raise InputError(
                f"Lost the scheduler at {self._address}. Finished trials are stored: "
                "the same command runs the rest."
            ) from None


def _has_no_traceback(record: logging.LogRecord) -> bool:
    """Dask logs the traceback of each reconnection that fails. `_watching` says it in a line."""
    return not record.exc_info


def _run(run: str, trial: Trial, dataset: Dataset) -> Outcome:
    """Run in a child of the Dask worker, so that faults are handled as on one machine."""
    # A daemon may have no children, lest they be orphaned. Ours end with their parent.
    multiprocessing.current_process().daemon = False
    thread = threading.get_ident()
    served, worker = _workers.get(thread, ("", Worker()))
    if served != run:
        worker.close()
        _workers[thread] = run, (worker := Worker())
    return worker.run(trial, dataset)


def _end_run(run: str) -> None:
    for served, worker in list(_workers.values()):
        if served == run:
            worker.close()
