"""Reads the options and runs the sections."""

import argparse
import os
import platform
import re
import tempfile
from collections.abc import Callable, Collection
from pathlib import Path

from . import (
    baseline,
    browser,
    calls,
    embedding,
    engines,
    growth,
    kernels,
    links,
    overheads,
    peers,
    providers,
    report,
    simulations,
    simulator,
    swarm,
    targets,
)
from .folders import BENCH
from .measure import Failure, run
from .setting import Setting
from .workloads import GROUPS, KINDS, Workload, read_workloads

SECTIONS: dict[str, Callable[[Setting], None]] = {
    "targets": targets.targets,
    "simulations": simulations.simulations,
    "set-up": overheads.set_up,
    "pieces": baseline.pieces,
    "costs": baseline.costs,
    "speed": engines.speed,
    "kernels": kernels.kernels,
    "threads": overheads.threads,
    "microtask": overheads.microtask,
    "start": overheads.cold_start,
    "growth": growth.growth,
    "writing": overheads.writing,
    "providers": providers.providers,
    "links": links.links,
    "swarm": swarm.swarm,
    "browser": browser.browser,
    "embedding": embedding.embedding,
    "calls": calls.calls,
    "simulator": simulator.simulator,
    "checksums": engines.checksums,
}
ENGINES = (*engines.OURS, "auto", *engines.KERNELS, *peers.PEERS)


def add_list(parser: argparse.ArgumentParser, name: str, choices: Collection[str]) -> None:
    def names(text: str) -> list[str]:
        for word in text.split(","):
            if word not in choices:
                raise argparse.ArgumentTypeError(f"{word!r} is none of {', '.join(choices)}")
        return text.split(",")

    parser.add_argument(f"-{name[0]}", f"--{name}", type=names, metavar="A,B", help=f"some of {', '.join(choices)}")


def machine(cmmc: Path) -> str:
    cpuinfo = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", cpuinfo.read_text()) if cpuinfo.exists() else None
    versions = (run([program, "--version"]).output.splitlines()[0] for program in (cmmc, "gcc"))
    return f"{model[1] if model else platform.machine()}, {os.cpu_count()} cores; {'; '.join(versions)}."


def parser_for(workloads: list[Workload]) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description="Measures cmmc against its speed targets, and prints Markdown tables.")
    parser.add_argument(
        "cmmc", nargs="?", type=Path, default=BENCH.parent / "target/release/cmmc", help="a release build"
    )
    add_list(parser, "sections", SECTIONS)
    add_list(parser, "engines", ENGINES)
    add_list(parser, "workloads", [workload.name for workload in workloads])
    add_list(parser, "groups", GROUPS)
    parser.add_argument("-k", "--kind", choices=KINDS, help="only split jobs, or only lone microtasks")
    add_list(parser, "variants", targets.VARIANTS)
    parser.add_argument("--baseline", type=Path, metavar="OLD_CMMC", help="an earlier release build to compare with")
    parser.add_argument("--show", action="store_true", help="print the commands of the section targets, and time none")
    parser.add_argument("--size", choices=["full", "small"], help="for all engines (default: small for interpreters)")
    parser.add_argument(
        "-r", "--repeats", type=int, default=2, metavar="N", help="take the best of N runs (default: 2)"
    )
    parser.add_argument("--device", type=int, default=0, metavar="N", help="the OpenCL device (default: 0)")
    parser.add_argument("--kernel-scale", type=float, default=1, metavar="X", help="X times the work for the kernels")
    return parser


def chosen_sections(options: argparse.Namespace) -> list[str]:
    if options.sections:
        return list(options.sections)
    if options.engines:
        return ["speed", "kernels"]
    if options.workloads or options.groups or options.kind or options.variants:
        return ["targets"]
    return [section for section in SECTIONS if section != "checksums"]


def chosen_workloads(workloads: list[Workload], options: argparse.Namespace) -> list[Workload]:
    # Someone who is tuning must not see the held-out figures by accident.
    narrowed = options.sections or options.kind or options.variants or options.show
    hides_held_out = narrowed and not options.workloads and "targets" in chosen_sections(options)
    groups = options.groups or [group for group in GROUPS if group != "held-out" or not hides_held_out]
    return [
        workload
        for workload in workloads
        if workload.group in groups
        and options.kind in (None, workload.kind)
        and (options.workloads is None or workload.name in options.workloads)
    ]


def main() -> int:
    workloads = read_workloads()
    parser = parser_for(workloads)
    options = parser.parse_args()
    if options.repeats < 1 or not options.kernel_scale > 0:
        parser.error("--repeats and --kernel-scale must be positive")
    workloads = chosen_workloads(workloads, options)
    if not workloads:
        parser.error("no workload fits all of --workloads, --groups and --kind")

    failed = False
    with tempfile.TemporaryDirectory(prefix="cmm-bench-") as scratch:
        setting = Setting(
            cmmc=options.cmmc.resolve(),
            baseline=options.baseline and options.baseline.resolve(),
            scratch=Path(scratch),
            workloads=workloads,
            engines=options.engines,
            variants=options.variants,
            size=options.size,
            repeats=options.repeats,
            device=options.device,
            kernel_scale=options.kernel_scale,
        )
        try:
            if options.show:
                targets.show(setting)
                return 0
            print(machine(setting.cmmc))
        except Failure as failure:
            parser.error(str(failure))
        for section in chosen_sections(options):
            try:
                SECTIONS[section](setting)
            except Failure as failure:
                report.note(f"error in the section {section}: {failure}")
                failed = True
    return int(failed)
