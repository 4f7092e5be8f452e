"""Finds the other engines that are installed, and makes their commands."""

import os
import shutil
from functools import cache
from pathlib import Path

from .measure import Command, Failure, run
from .setting import C_OPTIONS, Setting, Workload

PEERS = ("wasmtime", "wasmtime-fuel", "wasmi", "luajit")
FUEL = ["-W", f"fuel={2**62}"]


def executable(peer: str) -> str | None:
    names = {"wasmtime-fuel": ["wasmtime"], "wasmi": ["wasmi", "wasmi_cli"]}.get(peer, [peer])
    return next(filter(None, map(shutil.which, names)), None)


@cache
def build_wasm(source: Path, scratch: Path) -> Path:
    module = scratch / f"{source.stem}.wasm"
    run([os.environ.get("WASI_CC", "clang"), "--target=wasm32-wasi", *C_OPTIONS, source, "-o", module, "-lm"])
    return module


def why_missing(peer: str, setting: Setting) -> str | None:
    if executable(peer) is None:
        return "it is not on the PATH"
    if peer != "luajit":
        try:
            build_wasm(setting.workloads[0].source("c"), setting.scratch)
        except Failure as failure:
            return f"clang, or the compiler that WASI_CC names, does not build for wasm32-wasi: {failure}"
    return None


def version(peer: str) -> str:
    output = run([executable(peer) or peer, "-v" if peer == "luajit" else "--version"]).output
    return " ".join(output.split()[:2])


def command(peer: str, workload: Workload, argument: int, setting: Setting) -> Command | None:
    """None if the workload has no twin for this peer."""
    program = executable(peer) or peer
    if peer == "luajit":
        return None if workload.lua_tolerance is None else [program, workload.source("lua"), str(argument)]
    module = build_wasm(workload.source("c"), setting.scratch)
    if peer == "wasmi":
        return [program, module, str(argument)]
    # Compiled beforehand, or Wasmtime would be charged for compiling the C library.
    options = FUEL if peer == "wasmtime-fuel" else []
    compiled = module.with_suffix(f".{peer}.cwasm")
    run([program, "compile", *options, module, "-o", compiled])
    return [program, "run", *options, "--allow-precompiled", compiled, str(argument)]
