"""What must not get dearer from one release to the next, over the build that `--baseline` names."""

import signal
import subprocess
import time
from collections.abc import Callable
from pathlib import Path

from . import report
from .folders import PROGRAMS
from .measure import Command, Failure, check_number, compare
from .setting import Setting

ONE_THREAD = ["--threads", "1"]
ITEMS = "100_000_000"
# Each program with its split and reduction. The grain is left to the build, so the draws may differ between the two.
PIECE_JOBS = {
    "darts.cmm": ["--runs", ITEMS, "--reduce", "sum"],
    "moments.cmm": ["--range", f"0..{ITEMS}", "--reduce", "sum"],
    "digits.cmm": ["--range", f"0..{ITEMS}", "--reduce", "sum"],
}
STATUS_PAUSED = 75


def builds(setting: Setting) -> list[Path]:
    return [setting.cmmc, setting.baseline] if setting.baseline else [setting.cmmc]


def table(title: str) -> None:
    report.table(title, ["what", "ours", "baseline", "ratio", "target"])


def row(title: str, figures: list[float], target: float, show: Callable[[float], str] = report.seconds) -> None:
    """The figures are ours and, if there is one, the baseline's."""
    if len(figures) == 1:
        report.row(title, show(figures[0]), "not given", "", f"at most {target}: not measured")
    else:
        ratio = figures[0] / figures[1]
        report.row(title, *map(show, figures), report.figure(ratio), report.at_most(ratio, target))


def pieces(setting: Setting) -> None:
    table("Jobs that loop over their piece, at 1e8 items and the default grain, in CPU time")
    for source, split in PIECE_JOBS.items():
        jobs: list[Command] = [[cmmc, "run", PROGRAMS / source, *split, *ONE_THREAD] for cmmc in builds(setting)]
        runs = compare(jobs, setting.repeats)
        for ours, theirs in zip(runs[0].output.split(), runs[-1].output.split(), strict=True):
            check_number(source, ours, float(theirs), 1e-3)
        row(f"`{source}`", [it.cpu for it in runs], 1)


def time_to_pause(cmmc: Path, checkpoint: Path) -> float:
    """The seconds from Ctrl-C until a job that is well under way has saved itself and ended."""
    checkpoint.unlink(missing_ok=True)
    job: Command = [cmmc, "run", PROGRAMS / "darts.cmm", "--runs", "1e15", "--grain", "1e9", "--reduce", "sum"]
    with subprocess.Popen([*job, *ONE_THREAD, "--checkpoint", checkpoint], stderr=subprocess.DEVNULL) as process:
        time.sleep(0.5)
        start = time.perf_counter()
        # It acts as Ctrl-C does, which stays ignored where the benchmarks run in the background.
        process.send_signal(signal.SIGTERM)
        status = process.wait()
        elapsed = time.perf_counter() - start
    if status != STATUS_PAUSED or not checkpoint.exists():
        raise Failure(f"{cmmc} did not pause on Ctrl-C: its status is {status}")
    return elapsed


def costs(setting: Setting) -> None:
    table("Fixed costs")
    count = 1_000_000_000
    peak = setting.build_c(PROGRAMS / "peak.c")
    split = ["--range", f"0..{count}", "--grain", "1", "--reduce", "sum", *ONE_THREAD]
    runs = compare([[peak, it, "run", PROGRAMS / "trivial.cmm", *split] for it in builds(setting)], setting.repeats)
    for result in runs:
        check_number("trivial.cmm", result.output, count * (count - 1) // 2)
    row("a trivial microtask under `--reduce sum`, in CPU time", [it.cpu / count for it in runs], 0.333)
    memory = [float(it.messages.splitlines()[-1]) for it in runs]
    row("the peak memory of a billion of them", memory, 1, lambda size: f"{size / 1e6:,.1f} MB")

    runs = compare([[it, "run", PROGRAMS / "first.cmm"] for it in builds(setting)], 10 * setting.repeats)
    check_number("first.cmm", runs[0].output, float(runs[-1].output), 1e-9)
    row("source to first result, by wall time", [it.wall for it in runs], 1)

    checkpoint = setting.scratch / "paused.ckpt"
    rounds = [[time_to_pause(it, checkpoint) for it in builds(setting)] for _ in range(3 * setting.repeats)]
    row("Ctrl-C to a saved checkpoint, by wall time", [min(times) for times in zip(*rounds, strict=True)], 1)
