"""Sends a job's work to an executor, in errands of a fraction of a second that each end with a snapshot."""

import hashlib
import os
import threading
from collections.abc import Iterator
from concurrent.futures import Executor, Future
from contextlib import contextmanager, suppress
from queue import SimpleQueue

from . import _native

MOST_AT_ONCE = 10_000
ATTEMPTS = 3
"""An errand that fails so often ends the run with its exception."""
SMALL_JOB = 64 << 10
"""A job of up to so many bytes goes with every errand, and a larger one only to a worker that lacks it."""
JOBS_KEPT = 4

_jobs: dict[str, _native.Errands] = {}
"""In a worker: the jobs that it has been sent, the newest last."""


def cmm_errand(key: str, job: bytes | None, engine: str, errand: bytes, attempt: str) -> bytes | None:
    """Runs in a worker. The result is None if that needs the job.

    Each call has an `attempt` of its own, as Dask answers a repeated call with the first one's outcome.
    """
    errands = _jobs.get(key)
    if errands is None:
        if job is None:
            return None
        errands = _jobs.setdefault(key, _native.Errands(job, engine))
        for old in list(_jobs)[:-JOBS_KEPT]:
            _jobs.pop(old, None)
    return errands.run(errand)


def courier(threads: str | None) -> _native.Courier:
    with suppress(ValueError, OverflowError):
        # What is no number of threads is refused with the job's other options.
        count = min(max(int(float(threads or "")), 1), MOST_AT_ONCE)
        return _native.Courier(count, count)
    return _native.Courier(2 * (os.cpu_count() or 1), MOST_AT_ONCE)


class _Dispatcher:
    """Only its own thread submits: a future's callback may run where the executor holds a lock."""

    def __init__(self, executor: Executor, courier: _native.Courier, job: _native.Job, engine: str) -> None:
        self.executor, self.courier, self.job, self.engine = executor, courier, job, engine
        self.bytes = bytes(job)
        self.key = engine + hashlib.sha256(self.bytes).hexdigest()
        self.out: dict[Future[bytes | None], tuple[int, bytes, int]] = {}
        """Each errand's number and bytes, and how often it has failed."""
        self.events: SimpleQueue[Future[bytes | None] | list[tuple[int, bytes]]] = SimpleQueue()

    def fetch(self) -> None:
        try:
            while errands := self.courier.errands():
                self.events.put(errands)
        except BaseException as error:
            self.job.stop(error)
        self.events.put([])

    def dispatch(self) -> None:
        try:
            while (event := self.events.get()) != []:
                if isinstance(event, list):
                    for number, errand in event:
                        self.submit(number, errand, failures=0, with_job=len(self.bytes) <= SMALL_JOB)
                else:
                    self.conclude(event)
        except BaseException as error:
            self.job.stop(error)
        for future in self.out:
            future.cancel()

    def submit(self, number: int, errand: bytes, failures: int, with_job: bool) -> None:
        job, attempt = self.bytes if with_job else None, os.urandom(8).hex()
        future = self.executor.submit(cmm_errand, self.key, job, self.engine, errand, attempt)
        self.out[future] = number, errand, failures
        future.add_done_callback(self.events.put)

    def conclude(self, future: Future[bytes | None]) -> None:
        number, errand, failures = self.out.pop(future)
        try:
            answer = future.result()
        except Exception:
            answer, failures = None, failures + 1
            if failures == ATTEMPTS:
                raise
        if answer is None:
            self.submit(number, errand, failures, with_job=True)
        else:
            self.courier.answer(number, answer)


@contextmanager
def serving(executor: Executor, courier: _native.Courier, job: _native.Job, engine: str) -> Iterator[None]:
    dispatcher = _Dispatcher(executor, courier, job, engine)
    threads = [threading.Thread(target=work, daemon=True) for work in (dispatcher.fetch, dispatcher.dispatch)]
    try:
        for thread in threads:
            thread.start()
        yield
    finally:
        courier.close()
        # An executor's `submit` may hang, which must not keep a stopped run from ending.
        for thread in filter(threading.Thread.is_alive, threads):
            thread.join(timeout=1)
        _jobs.pop(dispatcher.key, None)
