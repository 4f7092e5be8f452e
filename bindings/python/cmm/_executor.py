"""Sends a job's work to an executor, in requests of a fraction of a second that each end with a snapshot."""

import hashlib
import os
import threading
from collections.abc import Iterator
from concurrent.futures import Executor, Future
from contextlib import contextmanager, suppress
from queue import SimpleQueue

from . import _native

MAX_AT_ONCE = 10_000
ATTEMPTS = 3
"""A request that fails so often ends the run with its exception."""
SMALL_JOB = 64 << 10
"""A job of up to so many bytes goes with every request, and a larger one only to a worker that lacks it."""
JOBS_KEPT = 4

_jobs: dict[str, _native.RequestRunner] = {}
"""In a worker: the jobs that it has been sent, the newest last."""


def cmm_request(key: str, job: bytes | None, engine: str, request: bytes, attempt: str) -> bytes | None:
    """Runs in a worker. The result is None if that needs the job.

    Each call has an `attempt` of its own, as Dask answers a repeated call with the first one's outcome.
    """
    runner = _jobs.get(key)
    if runner is None:
        if job is None:
            return None
        runner = _jobs.setdefault(key, _native.RequestRunner(job, engine))
        for old in list(_jobs)[:-JOBS_KEPT]:
            _jobs.pop(old, None)
    return runner.run(request)


def bridge(threads: str | None) -> _native.ExecutorBridge:
    with suppress(ValueError, OverflowError):
        # What is no number of threads is refused with the job's other options.
        count = min(max(int(float(threads or "")), 1), MAX_AT_ONCE)
        return _native.ExecutorBridge(count, count)
    return _native.ExecutorBridge(2 * (os.cpu_count() or 1), MAX_AT_ONCE)


class _Submitter:
    """Only its own thread submits: a future's callback may run where the executor holds a lock."""

    def __init__(self, executor: Executor, bridge: _native.ExecutorBridge, job: _native.Job, engine: str) -> None:
        self.executor, self.bridge, self.job, self.engine = executor, bridge, job, engine
        self.bytes = bytes(job)
        self.key = engine + hashlib.sha256(self.bytes).hexdigest()
        self.out: dict[Future[bytes | None], tuple[int, bytes, int]] = {}
        """Each request's number and bytes, and how often it has failed."""
        self.events: SimpleQueue[Future[bytes | None] | list[tuple[int, bytes]]] = SimpleQueue()

    def fetch(self) -> None:
        try:
            while requests := self.bridge.requests():
                self.events.put(requests)
        except BaseException as error:
            self.job.stop(error)
        self.events.put([])

    def dispatch(self) -> None:
        try:
            while (event := self.events.get()) != []:
                if isinstance(event, list):
                    for number, request in event:
                        self.submit(number, request, failures=0, with_job=len(self.bytes) <= SMALL_JOB)
                else:
                    self.handle_result(event)
        except BaseException as error:
            self.job.stop(error)
        for future in self.out:
            future.cancel()

    def submit(self, number: int, request: bytes, failures: int, with_job: bool) -> None:
        job, attempt = self.bytes if with_job else None, os.urandom(8).hex()
        future = self.executor.submit(cmm_request, self.key, job, self.engine, request, attempt)
        self.out[future] = number, request, failures
        future.add_done_callback(self.events.put)

    def handle_result(self, future: Future[bytes | None]) -> None:
        number, request, failures = self.out.pop(future)
        try:
            response = future.result()
        except Exception:
            response, failures = None, failures + 1
            if failures == ATTEMPTS:
                raise
        if response is None:
            self.submit(number, request, failures, with_job=True)
        else:
            self.bridge.respond(number, response)


@contextmanager
def serving(executor: Executor, bridge: _native.ExecutorBridge, job: _native.Job, engine: str) -> Iterator[None]:
    submitter = _Submitter(executor, bridge, job, engine)
    threads = [threading.Thread(target=work, daemon=True) for work in (submitter.fetch, submitter.dispatch)]
    try:
        for thread in threads:
            thread.start()
        yield
    finally:
        bridge.close()
        # An executor's `submit` may hang, which must not keep a stopped run from ending.
        for thread in filter(threading.Thread.is_alive, threads):
            thread.join(timeout=1)
        _jobs.pop(submitter.key, None)
