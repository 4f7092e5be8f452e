"""The workloads on the CPU engines and their peers, as CPU time over C; and their checksums on all our engines."""

import re
from statistics import geometric_mean

from . import peers, report
from .measure import Command, Failure, check_number, compare, run
from .setting import Setting
from .workloads import Workload

OURS = ("jit", "interp")
INTERPRETERS = ("interp", "wasmi")
KERNELS = ("gpu", "gpu-interp")
MEAN_TARGETS = {"jit": 1.2, "interp": 7}
WORST_TARGETS = {"jit": 2.5}


def available(setting: Setting) -> list[str]:
    engines = [engine for engine in OURS if setting.wants(engine)]
    for peer in filter(setting.wants, peers.PEERS):
        reason = peers.why_missing(peer, setting)
        if reason is None:
            engines.append(peer)
        elif setting.engines is None:
            report.note(f"{peer} is left out: {reason}")
        else:
            raise Failure(f"{peer} cannot run: {reason}")
    return engines


def size_for(engine: str, setting: Setting) -> str:
    return setting.size or ("small" if engine in INTERPRETERS else "full")


def command(engine: str, workload: Workload, setting: Setting) -> Command | None:
    size = workload.sizes[size_for(engine, setting)]
    if engine in OURS:
        return setting.cmmc_run(workload.source("cmm"), engine, "--threads", "1", *size.cmmc)
    return peers.command(engine, workload, size.argument, setting)


def ratios_of(workload: Workload, engines: list[str], setting: Setting) -> dict[str, float]:
    twin = setting.build_c(workload.source("c"))
    ratios = {}
    for name, size in workload.sizes.items():
        commands = {it: command(it, workload, setting) for it in engines if size_for(it, setting) == name}
        runnable = {engine: words for engine, words in commands.items() if words}
        if not runnable:
            continue
        base, *runs = compare([[twin, str(size.argument)], *runnable.values()], setting.repeats)
        check_number(f"{workload.name} in C", base.output, size.checksum, workload.tolerance)
        for engine, result in zip(runnable, runs, strict=True):
            tolerance = (workload.lua_tolerance or 0) if engine == "luajit" else workload.tolerance
            check_number(f"{workload.name} on {engine}", result.output, size.checksum, tolerance)
            ratios[engine] = peers.cpu_time(engine, result) / base.cpu
    return ratios


def speed(setting: Setting) -> None:
    engines = available(setting)
    workloads = [workload for workload in setting.workloads if workload.group in ("core", "more")]
    if not engines or not workloads:
        return
    report.table("CPU time over C", ["workload", *engines])
    columns: dict[str, dict[str, float]] = {engine: {} for engine in engines}
    for workload in workloads:
        ratios = ratios_of(workload, engines, setting)
        for engine, ratio in ratios.items():
            columns[engine][workload.name] = ratio
        report.row(workload.name, *(report.figure(ratios[it]) if it in ratios else "no twin" for it in engines))

    core = {workload.name for workload in workloads if workload.group == "core"}
    every = {workload.name for workload in workloads}
    groups = {"the core workloads": core, "the others": every - core} if core and core != every else {}
    for title, names in (groups | {"all": every}).items():
        cells = [[ratio for name, ratio in column.items() if name in names] for column in columns.values()]
        means = (f"**{report.figure(geometric_mean(cell))}**" if cell else "" for cell in cells)
        report.row(f"**geometric mean of {title}**", *means)
    for title, targets, summary in (("the mean of all", MEAN_TARGETS, geometric_mean), ("each", WORST_TARGETS, max)):
        verdicts = [
            report.at_most(summary(columns[it].values()), targets[it]) if it in targets else "" for it in engines
        ]
        if any(verdicts):
            report.row(f"target for {title}", *verdicts)
    if versions := sorted({peers.version(engine) for engine in engines if engine in peers.PEERS}):
        print(f"\nPeers: {', '.join(versions)}.")


def checksums(setting: Setting) -> None:
    """Times nothing. A lone microtask would take a device minutes, so the kernels get the workloads with a split."""
    engines = list(filter(setting.wants, (*OURS, "auto", *KERNELS)))
    report.table("Checksums", ["workload", "checksum", "steps", "engines that give both"])
    for workload in setting.workloads:
        size = workload.sizes[setting.size or "small"]
        twin = run([setting.build_c(workload.source("c")), *size.twin_arguments()])
        check_number(f"{workload.name} in C", twin.output, size.checksum, workload.tolerance)
        results = {}
        for engine in (it for it in engines if workload.kind == "split" or it not in KERNELS):
            result = run(setting.cmmc_run(workload.source("cmm"), engine, "--stats", *size.cmmc_arguments()))
            if "warning" in result.messages:
                raise Failure(f"{workload.name} on {engine}: {result.messages}")
            check_number(f"{workload.name} on {engine}", result.output, size.checksum, workload.tolerance)
            steps = re.search(r"^steps: (.*)", result.messages, re.MULTILINE)
            if steps is None:
                raise Failure(f"{workload.name} on {engine} shows no steps: {result.messages}")
            results[engine] = (result.output, steps[1])
        if len(set(results.values())) > 1:
            raise Failure(f"the engines differ on the checksum or steps of {workload.name}: {results}")
        if results:
            report.row(workload.name, *next(iter(results.values())), ", ".join(results))
