"""Both kernels over hand-written OpenCL on the same device."""

import math
import time

from . import report
from .folders import PROGRAMS
from .measure import Failure, check_number, compare, run
from .opencl import Program
from .setting import Setting
from .workloads import Workload

TARGETS = {"gpu": 1.5, "gpu-interp": 30}
NAMES = ("primes", "mandelbrot", "options")
RUNS_IN_A_PIECE = 1000


def job(name: str, size: int) -> tuple[int, list[str]]:
    """The number of microtasks, and the arguments of cmmc."""
    if name == "options":
        pieces = -(-size // RUNS_IN_A_PIECE)
        return pieces, ["--runs", str(pieces * RUNS_IN_A_PIECE), "--grain", str(RUNS_IN_A_PIECE)]
    count, inputs = (size * size, [f"size={size}"]) if name == "mandelbrot" else (size, [])
    return count, [*inputs, "--range", f"0..{count}", "--grain", "1"]


def times(program: Program, workload: Workload, engine: str, setting: Setting) -> tuple[float, float]:
    """The hand-written kernel's seconds and ours."""
    size = workload.sizes[setting.size or ("full" if engine == "gpu" else "small")].argument
    size = math.ceil(size * (setting.kernel_scale if workload.name == "options" else math.sqrt(setting.kernel_scale)))
    count, arguments = job(workload.name, size)
    whole, least = (
        setting.cmmc_run(workload.source("cmm"), engine, "--reduce", "sum", *it)
        for it in (arguments, job(workload.name, 1)[1])
    )
    launch = program.launcher(workload.name, count, size)
    # These first runs also fill the caches of built kernels.
    checksum = math.fsum(launch())
    if warning := run(least).messages:
        raise Failure(f"{workload.name} on {engine}: {warning}")

    clock = time.process_time if program.on_cpu else time.perf_counter
    theirs = ours = start_up = math.inf
    for _ in range(setting.repeats):
        start = clock()
        launch()
        theirs = min(theirs, clock() - start)
        long, short = compare([whole, least], 1)
        check_number(f"{workload.name} on {engine}", long.output, checksum, workload.tolerance)
        ours = min(ours, long.cpu if program.on_cpu else long.wall)
        start_up = min(start_up, short.cpu if program.on_cpu else short.wall)
    if ours <= start_up:
        raise Failure(f"{workload.name} is too short for this device: raise --kernel-scale")
    return theirs, ours - start_up


def kernels(setting: Setting) -> None:
    engines = list(filter(setting.wants, TARGETS))
    workloads = [workload for workload in setting.workloads if workload.name in NAMES]
    if not engines or not workloads:
        return
    program = Program((PROGRAMS / "handwritten.cl").read_text(), setting.device)
    device = f"{program.device_name}{', a CPU' if program.on_cpu else ''}"
    columns = ["engine", "workload", "hand-written", "ours", "ratio", "target"]
    report.table(f"Kernels over hand-written OpenCL, on {device}", columns)
    for engine in engines:
        for workload in workloads:
            theirs, ours = times(program, workload, engine, setting)
            ratio = ours / theirs
            cells = (report.seconds(theirs), report.seconds(ours), report.figure(ratio))
            report.row(engine, workload.name, *cells, report.at_most(ratio, TARGETS[engine]))
