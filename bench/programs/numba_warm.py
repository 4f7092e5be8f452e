"""Runs a workload's Numba twin: `numba_warm.py TWIN SIZE [ARRAY.npy]...`.

It prints the checksum, and ends standard error with the CPU seconds of the call, which is compiled beforehand.
"""

import importlib
import runpy
import sys
import time
from pathlib import Path

sys.dont_write_bytecode = True
sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "workloads"))

# Imported by name, so that checking types does not depend on whether these are installed.
numba, numpy = map(importlib.import_module, ("numba", "numpy"))

twin, size, *files = sys.argv[1:]
checksum = runpy.run_path(twin)["checksum"]
arguments = (int(size), *map(numpy.load, files))
checksum.compile(tuple(map(numba.typeof, arguments)))
start = time.process_time()
result = checksum(*arguments)
print(time.process_time() - start, file=sys.stderr)
print(result)
