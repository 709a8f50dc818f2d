"""Running trials on this machine's cores."""

import logging
import threading
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from queue import SimpleQueue

import loky

from mgnam.errors import InputError
from mgnam_bench.datasets.dataset import Dataset
from mgnam_bench.run.trial import Outcome, Trial
from mgnam_bench.run.worker import Worker, start_processes
from mgnam_bench.store.provenance import Versions, versions

logger = logging.getLogger(__name__)

MAX_DRAWING_JOBS = 8


class LocalExecutor:
    def __init__(self, jobs: int | None, threads: int, *, keeps_workers: bool = False) -> None:
        """With `keeps_workers`, many short runs share their processes, until `close`."""
        cores = loky.cpu_count()
        if jobs is not None and jobs < 1:
            raise InputError(f"`--jobs` must be at least 1, not {jobs}.")
        if threads > cores:
            raise InputError(f"`threads` is {threads}, and this machine has {cores} cores.")
        self.jobs = min(jobs or cores, cores // threads)
        self._kept = [Worker() for _ in range(self.jobs)] if keeps_workers else []
        self._threads = ThreadPoolExecutor(self.jobs)  # a process ends with the thread that made it
        if jobs and self.jobs < jobs:
            logger.warning(
                f"Using {self.jobs} workers, not {jobs}: each takes {threads} of {cores} cores."
            )

    def environments(self, distributions: Iterable[str]) -> list[Versions]:
        return [versions(distributions)]

    def run(
        self, trials: Sequence[Trial], datasets: Mapping[str, Dataset]
    ) -> Generator[Outcome, None, None]:
        backlog = _Backlog(trials)
        finished: SimpleQueue[Outcome | Exception] = SimpleQueue()
        # Workers wait for a slow disk, so that a kill loses at most two trials for each.
        unstored = threading.Semaphore(2 * self.jobs)

        def serve(worker: Worker) -> None:
            trial = None
            try:
                while unstored.acquire() and (trial := backlog.take(after=trial)):
                    finished.put(worker.run(trial, datasets[trial.entry.dataset]))
            except Exception as error:
                finished.put(error)
            finally:
                if not self._kept:
                    worker.close()

        workers = (self._kept or [Worker() for _ in range(self.jobs)])[: len(trials)]
        is_whole = False
        serving: list[Future[None]] = []
        try:
            serving += (self._threads.submit(serve, worker) for worker in workers)
            for _ in trials:
                if isinstance(outcome := finished.get(), Exception):
                    raise outcome
                yield outcome
                unstored.release()
            is_whole = True
        finally:
            backlog.clear()
            unstored.release(self.jobs)
            for worker in () if is_whole else workers:
                worker.close()
            wait(serving)

    def close(self) -> None:
        for worker in self._kept:
            worker.close()
        self._threads.shutdown()


@contextmanager
def parallel_map(jobs: int | None) -> Iterator[Callable[..., Iterable]]:
    """A `map` over this machine's cores. Its processes start with its first use."""
    if (count := min(jobs or MAX_DRAWING_JOBS, loky.cpu_count())) == 1:
        yield map
        return
    processes = start_processes(threads=1, count=count)
    try:
        yield processes.map
    finally:
        processes.shutdown(kill_workers=True)


class _Backlog:
    """Keeps a worker on its family while it can, since imports cost more than most fits."""

    def __init__(self, trials: Sequence[Trial]) -> None:
        self._waiting: dict[tuple[str, ...], deque[Trial]] = defaultdict(deque)
        for trial in trials:
            self._waiting[trial.family].append(trial)
        self._workers: Counter[tuple[str, ...]] = Counter()
        self._guard = threading.Lock()

    def take(self, after: Trial | None) -> Trial | None:
        with self._guard:
            if after and self._waiting[after.family]:
                return self._waiting[after.family].popleft()
            unfinished = [family for family, trials in self._waiting.items() if trials]
            if not unfinished:
                return None
            family = min(unfinished, key=self._workers.__getitem__)
            self._workers[family] += 1
            return self._waiting[family].popleft()

    def clear(self) -> None:
        with self._guard:
            self._waiting.clear()
