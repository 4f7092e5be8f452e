"""The command `cmmc`."""

import os
import signal
import sys

from . import _native


def main() -> None:
    # Python's own handler would never get its turn.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    _native.command_line(sys.executable, [os.path.abspath(sys.argv[0]), *sys.argv[1:]])
