"""Runs a WASI module on Wasmtime: MODULE ARGUMENT [fuel]. Standard error gets the CPU seconds of the run alone."""

import sys
import time

import wasmtime  # type: ignore[import-not-found, unused-ignore]

module, argument, *fuel = sys.argv[1:]
config = wasmtime.Config()
config.consume_fuel = bool(fuel)
engine = wasmtime.Engine(config)
store = wasmtime.Store(engine)
if fuel:
    store.set_fuel(2**62)
wasi = wasmtime.WasiConfig()
wasi.argv = [module, argument]
wasi.inherit_stdout()
store.set_wasi(wasi)
linker = wasmtime.Linker(engine)
linker.define_wasi()
entry = linker.instantiate(store, wasmtime.Module.from_file(engine, module)).exports(store)["_start"]
assert isinstance(entry, wasmtime.Func)
start = time.process_time()
entry(store)
print(time.process_time() - start, file=sys.stderr)
