"""What a job costs beside its computing: threads, set-up, microtasks, starting, and writing the output."""

import importlib.util
import itertools
import struct
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from . import report
from .folders import PROGRAMS
from .measure import Command, Failure, best, check_number, compare, run
from .setting import Setting


def threads(setting: Setting) -> None:
    report.table("Two threads over one, by wall time", ["10,000 microtasks", "1 thread", "2", "speed-up", "target"])
    cases = {
        "all alike": ["light=100_000", "heavy=100_000"],
        "a neighbouring hundredth holds 90% of the work": ["light=10_000", "heavy=9_000_000"],
    }
    for title, inputs in cases.items():
        job = setting.cmmc_run(PROGRAMS / "skewed.cmm", "jit", *inputs, "--range", "0..10000", "--reduce", "sum")
        one, two = compare([[*job, "--threads", count] for count in "12"], setting.repeats)
        check_number("the job on two threads", two.output, int(one.output))
        gain = one.wall / two.wall
        report.row(title, *map(report.seconds, (one.wall, two.wall)), report.figure(gain), report.at_least(gain, 1.9))


def set_up(setting: Setting) -> None:
    split = ["--range", "0..1000000", "--reduce", "sum", "--threads", "1"]
    # A build that repeats the set-up in every microtask would take hours.
    limit = ["--timeout", "20s"]
    twin = setting.build_c(PROGRAMS / "lookup.c")
    report.table("A million look-ups in a table of a million, in CPU time", ["program", "C", "ours", "ratio", "target"])
    for title, source in (
        ("builds its table first", "lookup.cmm"),
        ("reads its range first", "lookup_range_first.cmm"),
    ):
        job: Command = [setting.cmmc, "run", PROGRAMS / source, *split, *limit]
        theirs, ours = compare([[twin], job], 3 * setting.repeats)
        check_number(source, ours.output, float(theirs.output), 1e-9)
        ratio = ours.cpu / theirs.cpu
        cells = (report.seconds(theirs.cpu), report.seconds(ours.cpu), report.figure(ratio))
        report.row(title, *cells, report.at_most(ratio, 1.5))


def pool_task_time() -> float:
    tasks = 50_000
    with ThreadPoolExecutor() as pool:
        start = time.process_time()
        total = sum(pool.map(int, range(tasks)))
        elapsed = time.process_time() - start
    check_number("the thread pool", str(total), tasks * (tasks - 1) // 2)
    return elapsed / tasks


def microtask(setting: Setting) -> None:
    count = 200_000_000
    split = ["--range", f"0..{count}", "--grain", "1", "--reduce", "sum", "--threads", "1"]
    [result] = compare([setting.cmmc_run(PROGRAMS / "trivial.cmm", "jit", *split)], setting.repeats)
    check_number("trivial.cmm", result.output, count * (count - 1) // 2)
    ours, theirs = result.cpu / count, min(pool_task_time() for _ in range(setting.repeats))
    ratio = theirs / ours
    report.table("A trivial microtask, in CPU time", ["ours", "`ThreadPoolExecutor`", "times cheaper", "target"])
    report.row(report.seconds(ours), report.seconds(theirs), report.figure(ratio), report.at_least(ratio, 2000))


def cold_start(setting: Setting) -> None:
    [ours] = compare([[setting.cmmc, "run", PROGRAMS / "first.cmm"]], 5 * setting.repeats)
    cells = ["not installed", "", "at least 50: not measured"]
    if importlib.util.find_spec("numba"):
        [theirs] = compare([[sys.executable, PROGRAMS / "numba_twin.py"]], setting.repeats)
        check_number("first.cmm", ours.output, float(theirs.output), 1e-9)
        ratio = theirs.wall / ours.wall
        cells = [report.seconds(theirs.wall), report.figure(ratio), report.at_least(ratio, 50)]
    report.table("From source to first result, by wall time", ["ours", "Numba", "times sooner", "target"])
    report.row(report.seconds(ours.wall), *cells)


def check_same_numbers(ours: Path, theirs: Path, kind: str) -> None:
    """The two write floating values with different digits, so a sample of their lines is compared by value."""
    code = "f" if kind == "float" else "d"
    with ours.open() as our_lines, theirs.open() as their_lines:
        pairs = itertools.zip_longest(our_lines, their_lines, fillvalue="nan")
        for our, their in itertools.islice(pairs, 999, None, 1000):
            if struct.pack(code, float(our)) != struct.pack(code, float(their)):
                raise Failure(f"writing.cmm writes {our.strip()} where printf writes {their.strip()}")


def writing(setting: Setting) -> None:
    count = 10_000_000
    twin = setting.build_c(PROGRAMS / "writing.c")
    our_file, their_file = setting.scratch / "ours.txt", setting.scratch / "theirs.txt"
    report.table("Writing ten million numbers, in CPU time", ["type", "`printf`", "ours", "ratio", "target"])
    for number, kind in enumerate(("int", "float", "double")):
        job = setting.cmmc_run(PROGRAMS / "writing.cmm", "jit", f"kind={number}", f"count={count}")
        rounds = [
            (run(job, our_file), run([twin, str(number), str(count)], their_file)) for _ in range(setting.repeats)
        ]
        ours, theirs = (best(runs).cpu for runs in zip(*rounds, strict=True))
        check_same_numbers(our_file, their_file, kind)
        ratio = ours / theirs
        report.row(f"`{kind}`", *map(report.seconds, (theirs, ours)), report.figure(ratio), report.at_most(ratio, 1))
