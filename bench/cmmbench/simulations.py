"""Whole simulations: two samples beside their Numba twins, and what statistics and tallies cost."""

import sys

from . import report
from .folders import BENCH, PROGRAMS, WORKLOADS
from .measure import Command, Run, check_number, compare, run
from .setting import Setting

SAMPLES = BENCH.parent / "samples"


def first_result(result: Run) -> str:
    """That of the first output that is no tally."""
    tables = (table.splitlines() for table in result.output.split("\n\n"))
    return next(lines[1].split()[0] for lines in tables if len(lines) == 2)


def row(title: str, ours: float, other: float, target: float) -> None:
    ratio = ours / other
    report.row(title, *map(report.seconds, (ours, other)), report.figure(ratio), report.at_most(ratio, target))


def memory_row(title: str, result: Run, target: int) -> None:
    megabytes = float(result.messages.splitlines()[-1]) / 1e6
    report.row(title, f"{report.figure(megabytes)} MB", "", "", report.at_most(megabytes, target))


def simulations(setting: Setting) -> None:
    def job(sample: str, runs: int, reduce: str) -> Command:
        return [setting.cmmc, "run", SAMPLES / f"{sample}.cmm", "--runs", str(runs), "--reduce", reduce, "--threads=1"]

    report.table("Simulations, in CPU time on one thread", ["what", "ours", "the other", "ratio", "target"])
    for sample, runs in (("basket", 30_000_000), ("slab", 5_000_000)):
        twin: Command = [sys.executable, PROGRAMS / "numba_warm.py", WORKLOADS / f"samples/{sample}.py", str(runs)]
        rounds = [(run(job(sample, runs, "mean+stderr")), run(twin)) for _ in range(setting.repeats)]
        for ours, theirs in rounds:
            check_number(f"{sample}.cmm", first_result(ours), float(theirs.output), 1e-4)
        numba = min(float(theirs.messages.splitlines()[-1]) for _, theirs in rounds)
        row(f"`{sample}.cmm`, over Numba", min(ours.cpu for ours, _ in rounds), numba, 0.5)

    both, mean = compare([job("basket", 30_000_000, reduce) for reduce in ("mean+stderr", "mean")], setting.repeats)
    check_number("the mean beside its error", first_result(both), float(first_result(mean)))
    row("`basket.cmm` with `mean+stderr`, over `mean`", both.cpu, mean.cpu, 1.3)

    peak = setting.build_c(PROGRAMS / "peak.c")
    commands = [[peak, *job("losses", 10**9, reduce)] for reduce in ("quantile:0.99", "mean")]
    quantile, mean = compare(commands, setting.repeats)
    check_number("the quantile", first_result(quantile), 0.105587, 1e-3)
    row("a quantile of a billion rows of `losses.cmm`, over their mean", quantile.cpu, mean.cpu, 2.2)
    memory_row("its peak memory", quantile, 200)

    dose: Command = [PROGRAMS / "dose.cmm", "--runs", "1e8", "--threads", "2", "-o", setting.scratch / "dose.npy"]
    memory_row(
        "the peak memory of a full tally of 2,048 by 1,024, on two threads",
        run([peak, setting.cmmc, "run", *dose]),
        400,
    )

    product: Command = [setting.cmmc, "run", PROGRAMS / "axes.cmm", "--threads", "1"]
    axes, flat = compare([[*product, f"isFlat={flag}"] for flag in ("false", "true")], setting.repeats)
    check_number("the arrays with axes", axes.output, float(flat.output))
    row("a product of matrices and a stencil with `a[i, j]`, over `a[i * n + j]`", axes.cpu, flat.cpu, 1.05)
