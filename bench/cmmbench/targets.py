"""The workloads with default settings and at each vector width, as CPU time over C, beside clang and Numba."""

import importlib.util
import shlex
import shutil
import sys
from statistics import geometric_mean

from . import report
from .folders import PROGRAMS
from .measure import Command, Failure, check_number, run
from .setting import Setting
from .workloads import GROUPS, KINDS, Workload

VECTOR_BITS = ("0", "128", "256")
VARIANTS = ("default", *VECTOR_BITS, "baseline", "clang", "numba")
MEAN_TARGETS = {
    ("core", "split"): {"default": 0.33, "128": 0.45},
    ("tuning", "split"): {"default": 0.45},
    ("held-out", "split"): {"default": 0.45},
    ("tuning", "lone"): {"default": 1.2},
    ("held-out", "lone"): {"default": 1.2},
}
WORST_TARGETS = {
    ("tuning", "split"): {"default": 1.2},
    ("held-out", "split"): {"default": 1.2},
    ("tuning", "lone"): {"default": 1.8},
    ("held-out", "lone"): {"default": 1.8},
}
MAX_OVER_SCALAR = 1.1
OVER_SCALAR = "default over 0 bits"


def why_missing(variant: str, setting: Setting) -> str | None:
    if variant == "baseline" and setting.baseline is None:
        return "--baseline is not given"
    if variant == "clang" and shutil.which("clang") is None:
        return "it is not on the PATH"
    if variant == "numba" and importlib.util.find_spec("numba") is None:
        return f"{sys.executable} lacks the package numba"
    return None


def available(setting: Setting) -> list[str]:
    variants = []
    for variant in setting.variants or VARIANTS:
        reason = why_missing(variant, setting)
        if reason is None:
            variants.append(variant)
        elif setting.variants is None:
            report.note(f"{variant} is left out: {reason}")
        else:
            raise Failure(f"{variant} cannot run: {reason}")
    return variants


def commands_of(workload: Workload, variants: list[str], setting: Setting) -> dict[str, Command]:
    """The command of the C twin, as "gcc", and of each variant that the workload has."""
    size = workload.sizes[setting.size or "full"]
    job: Command = ["run", workload.source("cmm"), *size.cmmc_arguments(), "--threads", "1"]
    commands: dict[str, Command] = {}
    for variant in ("gcc", *variants):
        if variant in ("gcc", "clang"):
            commands[variant] = [setting.build_c(workload.source("c"), variant), *size.twin_arguments()]
        elif variant == "default":
            commands[variant] = [setting.cmmc, *job]
        elif variant in VECTOR_BITS:
            commands[variant] = ["env", f"CMM_VECTOR_BITS={variant}", setting.cmmc, *job]
        elif variant == "baseline" and setting.baseline:
            commands[variant] = [setting.baseline, *job]
        elif variant == "numba" and workload.source("py").exists():
            runner = PROGRAMS / "numba_warm.py"
            commands[variant] = [sys.executable, runner, workload.source("py"), *size.twin_arguments()]
    return commands


def cpu_times(workload: Workload, variants: list[str], setting: Setting) -> dict[str, float]:
    """The least seconds of each. They take turns, so that a slow spell hits all of them."""
    checksum = workload.sizes[setting.size or "full"].checksum
    commands = commands_of(workload, variants, setting)
    times: dict[str, list[float]] = {variant: [] for variant in commands}
    for _ in range(setting.repeats):
        for variant, command in commands.items():
            result = run(command)
            check_number(f"{workload.name} with {variant}", result.output, checksum, workload.tolerance)
            times[variant].append(float(result.messages.splitlines()[-1]) if variant == "numba" else result.cpu)
    return {variant: min(seconds) for variant, seconds in times.items()}


def table(group: str, kind: str, workloads: list[Workload], variants: list[str], setting: Setting) -> None:
    variants = [it for it in variants if it != "numba" or any(each.source("py").exists() for each in workloads)]
    names = [*variants, OVER_SCALAR] if {"default", "0"} <= set(variants) else variants
    titles = [f"{name} bits" if name in VECTOR_BITS else name for name in names]
    report.table(f"CPU time over `gcc -O2`: {group}, {kind}", ["workload", "C", *titles])
    columns: dict[str, list[float]] = {name: [] for name in names}
    for workload in workloads:
        times = cpu_times(workload, variants, setting)
        ratios = {variant: times[variant] / times["gcc"] for variant in variants if variant in times}
        if OVER_SCALAR in names:
            ratios[OVER_SCALAR] = times["default"] / times["0"]
        for name, ratio in ratios.items():
            columns[name].append(ratio)
        cells = (report.figure(ratios[name]) if name in ratios else "no twin" for name in names)
        report.row(workload.name, report.seconds(times["gcc"]), *cells)

    for title, summary, targets in (
        ("geometric mean", geometric_mean, MEAN_TARGETS.get((group, kind), {})),
        ("worst", max, WORST_TARGETS.get((group, kind), {}) | {OVER_SCALAR: MAX_OVER_SCALAR}),
    ):
        figures = {name: summary(column) for name, column in columns.items()}
        verdicts = {name: f" ({report.at_most(figures[name], targets[name])})" for name in names if name in targets}
        report.row(f"**{title}**", "", *(f"**{report.figure(figures[it])}**{verdicts.get(it, '')}" for it in names))


def targets(setting: Setting) -> None:
    variants = available(setting)
    for group in GROUPS:
        for kind in KINDS:
            if workloads := [it for it in setting.workloads if (it.group, it.kind) == (group, kind)]:
                table(group, kind, workloads, variants, setting)


def show(setting: Setting) -> None:
    """Prints the commands that `targets` would time, once their programs and inputs are there."""
    variants = available(setting)
    for workload in setting.workloads:
        print(f"# {workload.name} gives {workload.sizes[setting.size or 'full'].checksum}")
        for command in commands_of(workload, variants, setting).values():
            print(shlex.join(map(str, command)))
