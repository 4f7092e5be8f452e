"""A run leaves the host's signal handlers alone."""

import subprocess
import sys

HOST = """
import os, re, signal, cmm

def dispositions():
    # Bits 32 and 33 are the C library's own, which it takes with the first thread.
    masks = re.findall(r"Sig(?:Ign|Cgt):\\s*(\\w+)", open("/proc/self/status").read())
    return [int(mask, 16) & 0x7FFFFFFF for mask in masks]

received = []
signal.signal(signal.SIGUSR1, lambda *_: received.append(1))
before = dispositions()
assert cmm.compile("<<rangeLowerBound;").run(range=range(3), engine="gpu-interp").tolist() == [0, 1, 2]
assert len(before) == 2 and dispositions() == before
for _ in range(2):
    os.kill(os.getpid(), signal.SIGUSR1)
print(len(received))
"""


def test_a_device_driver_does_not_keep_its_own_handlers():
    assert subprocess.run([sys.executable, "-c", HOST], capture_output=True, text=True, check=True).stdout == "2\n"
