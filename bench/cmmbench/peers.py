"""Finds the other engines that are installed, and makes their commands."""

import importlib.metadata
import importlib.util
import shutil
import sys
from functools import cache
from pathlib import Path

from .folders import PROGRAMS, WORKLOADS
from .measure import Command, Failure, Run, run
from .setting import C_OPTIONS, Setting
from .workloads import Workload

WASMTIME = ("wasmtime", "wasmtime-fuel")
PEERS = (*WASMTIME, "wasmi", "luajit")


@cache
def build_wasm(source: Path, scratch: Path, vectors: bool) -> Path:
    module = scratch / f"{source.stem}{'-simd' if vectors else ''}.wasm"
    run(["clang", "--target=wasm32-wasi", *C_OPTIONS, *(["-msimd128"] if vectors else []), source, "-o", module, "-lm"])
    return module


def why_missing(peer: str, setting: Setting) -> str | None:
    if peer in WASMTIME and importlib.util.find_spec("wasmtime") is None:
        return f"{sys.executable} lacks the package wasmtime"
    if peer not in WASMTIME and shutil.which(peer) is None:
        return "it is not on the PATH"
    if peer != "luajit":
        try:
            build_wasm(WORKLOADS / "fib.c", setting.scratch, vectors=peer in WASMTIME)
        except Failure as failure:
            return f"clang does not build for wasm32-wasi: {failure}"
    return None


def version(peer: str) -> str:
    if peer in WASMTIME:
        return f"Wasmtime {importlib.metadata.version('wasmtime')}"
    return " ".join(run([peer, "-v" if peer == "luajit" else "--version"]).output.split()[:2])


def command(peer: str, workload: Workload, argument: int, setting: Setting) -> Command | None:
    """None if the workload has no twin for this peer."""
    if peer == "luajit":
        return None if workload.lua_tolerance is None else [peer, workload.source("lua"), str(argument)]
    module = build_wasm(workload.source("c"), setting.scratch, vectors=peer in WASMTIME)
    if peer == "wasmi":
        return [peer, module, str(argument)]
    fuel = ["fuel"] if peer == "wasmtime-fuel" else []
    return [sys.executable, PROGRAMS / "wasmtime_twin.py", module, str(argument), *fuel]


def cpu_time(engine: str, result: Run) -> float:
    """Wasmtime is not charged for starting Python, nor for compiling the C library."""
    return float(result.messages) if engine in WASMTIME else result.cpu
