"""Reads the options and runs the sections."""

import argparse
import os
import platform
import re
import tempfile
from collections.abc import Callable, Collection
from pathlib import Path

from . import embedding, engines, growth, kernels, overheads, peers, providers, report, simulator
from .measure import Failure, run
from .setting import BENCH, Setting, read_workloads

SECTIONS: dict[str, Callable[[Setting], None]] = {
    "speed": engines.speed,
    "kernels": kernels.kernels,
    "threads": overheads.threads,
    "microtask": overheads.microtask,
    "start": overheads.cold_start,
    "growth": growth.growth,
    "writing": overheads.writing,
    "providers": providers.providers,
    "embedding": embedding.embedding,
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


def main() -> int:
    workloads = read_workloads()
    parser = argparse.ArgumentParser(description="Measures cmmc against its speed targets, and prints Markdown tables.")
    parser.add_argument(
        "cmmc", nargs="?", type=Path, default=BENCH.parent / "target/release/cmmc", help="a release build"
    )
    add_list(parser, "sections", SECTIONS)
    add_list(parser, "engines", ENGINES)
    add_list(parser, "workloads", [workload.name for workload in workloads])
    parser.add_argument("--size", choices=["full", "small"], help="for all engines (default: small for interpreters)")
    parser.add_argument(
        "-r", "--repeats", type=int, default=2, metavar="N", help="take the best of N runs (default: 2)"
    )
    parser.add_argument("--device", type=int, default=0, metavar="N", help="the OpenCL device (default: 0)")
    parser.add_argument("--kernel-scale", type=float, default=1, metavar="X", help="X times the work for the kernels")
    options = parser.parse_args()
    if options.repeats < 1 or not options.kernel_scale > 0:
        parser.error("--repeats and --kernel-scale must be positive")
    filtered = options.engines or options.workloads
    sections = options.sections or (["speed", "kernels"] if filtered else [it for it in SECTIONS if it != "checksums"])

    failed = False
    with tempfile.TemporaryDirectory(prefix="cmm-bench-") as scratch:
        setting = Setting(
            cmmc=options.cmmc.resolve(),
            scratch=Path(scratch),
            workloads=[it for it in workloads if options.workloads is None or it.name in options.workloads],
            engines=options.engines,
            size=options.size,
            repeats=options.repeats,
            device=options.device,
            kernel_scale=options.kernel_scale,
        )
        try:
            print(machine(setting.cmmc))
        except Failure as failure:
            parser.error(str(failure))
        for section in sections:
            try:
                SECTIONS[section](setting)
            except Failure as failure:
                report.note(f"error in the section {section}: {failure}")
                failed = True
    return int(failed)
