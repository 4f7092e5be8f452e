"""A host outlives a job that has too little memory."""

import subprocess
import sys

import pytest

HOST = """
import resource
import sys

import cmm

program = cmm.compile('''
double[300000] a;
for (int i; i < length(a); i++) { a[i] := rangeLowerBound % 2 = 0 ? 1e-200 : 1e200; }
<<a;
''')
with open("/proc/self/statm") as statm:
    used = int(statm.read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + int(sys.argv[1]) * 2**20,) * 2)
try:
    print(program.run(range=range(4), reduce="sum", columns=300000, threads=2, engine="jit").size)
except cmm.Error as error:
    print(error)
"""


@pytest.mark.parametrize(("megabytes", "expected"), [(100, "out of memory"), (200, "out of memory"), (700, "300000\n")])
def test_a_wide_row_runs_or_is_refused_under_a_limit_on_memory(megabytes, expected):
    ended = subprocess.run([sys.executable, "-c", HOST, str(megabytes)], capture_output=True, text=True, check=True)
    assert expected in ended.stdout
