import gc
import multiprocessing
import os
import signal
import weakref
from concurrent.futures import Executor, Future, ProcessPoolExecutor, ThreadPoolExecutor

import cmm
import numpy as np
import pytest
from distributed import Client, LocalCluster

# The values differ so much in size that a sum in any other order would round differently.
WILD = """
>>int turns := 1;
double x;
for (int i; i < turns; i++) { x := x * 0.5 + random(double); }
<<(x - 1) * pow(10.0, random(30));
"""


class Inline(Executor):
    """Runs each call at once, and fails those whose numbers it is given."""

    def __init__(self, failing=()):
        self.failing, self.sizes = failing, []

    def submit(self, function, /, *arguments):
        future = Future()
        self.sizes.append(sum(len(argument or "") for argument in arguments))
        if len(self.sizes) in self.failing:
            future.set_exception(ConnectionError("lost"))
        else:
            future.set_result(function(*arguments))
        return future


def assert_same(program, executor, **keywords):
    there, here = program.run(executor=executor, **keywords), program.run(**keywords)
    assert (there.dtype, there.shape, there.tobytes()) == (here.dtype, here.shape, here.tobytes())


def processes():
    return ProcessPoolExecutor(2, multiprocessing.get_context("spawn"))


@pytest.mark.parametrize("make", [Inline, ThreadPoolExecutor, processes])
def test_an_executor_gives_the_same_bits(make):
    program = cmm.compile(WILD)
    with make() as executor:
        assert_same(program, executor, runs=200_000)
        assert_same(program, executor, runs=200_000, reduce="sum", engine="interp")
        assert_same(program, executor, runs=999, each={"turns": [1, 2, 3]}, reduce="mean", columns=1, threads=1)
        assert_same(program, executor, runs=0, reduce="sum")
        assert_same(program, executor, inputs={"turns": 10**7})
        rod = cmm.compile(">>double[] xs; <<xs[(rangeLowerBound + 1) % 4] + random(double);")
        assert_same(rod, executor, inputs={"xs": [1, 2, 3, 4]}, range=range(4), rounds=5, feed="xs")
        with pytest.raises(cmm.Trap) as trap:
            cmm.compile("<<1 / (rangeLowerBound % 500 - 499);").run(range=range(9999), executor=executor)
        assert trap.value.microtask == 499


def test_a_large_input_goes_to_a_worker_once():
    executor = Inline()
    program = cmm.compile(">>double[] xs; <<xs[rangeLowerBound];")
    assert_same(program, executor, inputs={"xs": np.arange(1e5)}, range=range(10**5), threads=1.0)
    assert len(executor.sizes) > 3 and sum(size > 8e5 for size in executor.sizes) == 1


def test_a_failed_call_is_repeated_but_not_for_ever():
    program = cmm.compile(WILD)
    assert_same(program, Inline(failing={2, 3}), runs=9999, threads=1)
    with pytest.raises(ConnectionError):
        program.run(runs=9999, executor=Inline(failing=range(2, 10**6)))
    with ThreadPoolExecutor() as closed:
        pass
    with pytest.raises(RuntimeError, match="shutdown"):
        program.run(runs=9, executor=closed)
    with pytest.raises(ValueError, match="uses CPUs"):
        program.run(runs=9, executor=closed, engine="gpu")


def test_a_run_that_fails_leaves_nothing_behind():
    def fail():
        program = cmm.compile(WILD)
        try:
            program.run(runs=9, executor=Inline(failing=range(10**6)))
        except ConnectionError:
            return weakref.ref(program)

    program = fail()
    gc.collect()
    assert program() is None


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_workers_forked_in_mid_run_do_not_keep_its_checkpoint(tmp_path):
    with ProcessPoolExecutor(2, multiprocessing.get_context("fork")) as pool:
        program, job = cmm.compile(WILD), {"runs": 9999, "reduce": "sum"}
        with pytest.raises(cmm.Paused):
            program.run(**job, checkpoint=tmp_path / "c", executor=pool, pause_after=9999)
        assert program.run(**job, checkpoint=tmp_path / "c", executor=pool) == program.run(**job)


def fail_once():
    from cmm import _native

    runner, failures = _native.RequestRunner, [MemoryError()]

    def make(job, engine):
        if failures:
            raise failures.pop()
        return runner(job, engine)

    _native.RequestRunner = make


def test_a_dask_cluster_loses_a_worker_in_mid_job():
    program, job = cmm.compile(WILD), {"inputs": {"turns": 10**4}, "runs": 10**4, "reduce": "sum"}
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(**options) as cluster, Client(cluster) as client:
        client.run(fail_once)
        workers, killed_at = client.run(os.getpid), []

        def kill_a_busy_worker(done, total):
            busy = [address for address, tasks in client.processing().items() if tasks]
            if done > 0 and busy and not killed_at:
                os.kill(workers[busy[0]], signal.SIGKILL)
                killed_at.append(done)

        # On the interpreter the job lasts for many reports of its progress.
        result = program.run(**job, engine="interp", executor=client.get_executor(), progress=kill_a_busy_worker)
    assert killed_at[0] < job["runs"] and result.tobytes() == program.run(**job).tobytes()


def test_the_own_threads_can_work_beside_an_executor():
    program = cmm.compile("long sum; for (int i; i < 20000; i++) { sum += i ^ rangeLowerBound; } <<sum;")
    with ThreadPoolExecutor(1) as executor:
        both = program.run(range=range(3000), executor=executor, no_local=False)
    assert both.tolist() == program.run(range=range(3000)).tolist()
