"""Threads, signals, forks and progress."""

import multiprocessing
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import cmm
import numpy as np
import pytest
from conftest import PATIENCE, wait_for

ENDLESS = "while (true) {}"
SUM = ">>int k; long s; for (int i; i < 100000; i++) { s += i % k; } <<s + rangeLowerBound;"


class Enough(Exception):
    pass


def test_other_threads_go_on_during_a_run():
    has_run = threading.Event()

    def listen(done, total):
        if has_run.is_set():
            raise Enough

    # Without a timer, the other thread can only run while the interpreter is unlocked.
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)
    try:
        threading.Timer(0.1, has_run.set).start()
        with pytest.raises(Enough):
            cmm.compile(ENDLESS).run(progress=listen, timeout=PATIENCE)
    finally:
        sys.setswitchinterval(interval)


def test_threads_share_a_program():
    program = cmm.compile(SUM)
    with ThreadPoolExecutor(8) as pool:
        results = pool.map(lambda k: program.run({"k": k}, range=range(3)).tolist(), list(range(1, 9)) * 20)
    sums = [int((np.arange(100000) % k).sum()) for k in range(1, 9)]
    assert list(results) == [[total, total + 1, total + 2] for total in sums] * 20


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_child_runs_what_its_parent_is_running():
    programs, stop = [cmm.compile(SUM)], threading.Event()
    expected = programs[0].run({"k": 7}, range=range(50), engine="gpu-interp").tolist()

    def keep_busy():
        while not stop.is_set():
            programs[0] = cmm.compile(SUM)
            programs[0].run({"k": 7}, range=range(50))

    def in_child():
        for program in [programs[0], cmm.compile(SUM)]:
            assert program.run({"k": 7}, range=range(50)).tolist() == expected
        with pytest.raises(cmm.Error, match="forked"):
            program.run({"k": 7}, runs=1, engine="gpu-interp")

    with ThreadPoolExecutor() as pool:
        busy = pool.submit(keep_busy)
        try:
            for _ in range(10):
                child = multiprocessing.get_context("fork").Process(target=in_child, daemon=True)
                child.start()
                child.join(PATIENCE)
                assert child.exitcode == 0
        finally:
            stop.set()
        busy.result()


@pytest.mark.parametrize("keywords", ["", "checkpoint='c'", "executor=concurrent.futures.ThreadPoolExecutor()"])
def test_ctrl_c_stops_a_run(keywords, start, cmmc):
    script = f"""
import cmm, concurrent.futures, signal
signal.signal(signal.SIGINT, signal.default_int_handler)
try:
    cmm.compile({ENDLESS!r}).run(progress=True, {keywords})
except KeyboardInterrupt:
    print(cmm.compile("<<7;").run())
"""
    process = start(sys.executable, "-c", script)
    wait_for("the progress", lambda: "steps" in process.log.read_text() or process.poll() is not None)
    process.send_signal(signal.SIGINT)
    assert process.communicate(timeout=PATIENCE)[0] == "[7]\n", process.log.read_text()
    if "checkpoint" in keywords:
        assert "at source:1" in start(*cmmc, "inspect", "c").communicate()[0]


def test_a_long_run_shows_a_bar_only_where_someone_looks(capsys, monkeypatch):
    program = cmm.compile("long s; for (int i; i < 100000; i++) { s += random(9); } <<s;")

    def shown_within(seconds, is_terminal):
        monkeypatch.setattr(sys.stderr, "isatty", lambda: is_terminal)
        with pytest.raises(cmm.Timeout):
            program.run(runs=10**12, reduce="sum", threads=1, timeout=seconds)
        return capsys.readouterr().err

    # A slow machine needs longer to know the time that is left.
    seconds = 1.5
    while " left" not in (shown := shown_within(seconds, is_terminal=True)):
        seconds *= 2
        assert seconds < PATIENCE
    assert shown.endswith(" \r") and not shown_within(seconds, is_terminal=False)
