"""Where the benchmark's files are."""

from pathlib import Path

BENCH = Path(__file__).resolve().parent.parent
PROGRAMS = BENCH / "programs"
WORKLOADS = BENCH / "workloads"
# The C programs and input arrays stay here between runs, so that their commands can be repeated under a profiler.
KEPT = BENCH.parent / "target/bench"
