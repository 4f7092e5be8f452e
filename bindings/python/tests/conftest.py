import re
import shutil
import subprocess
import sys
import time

import pytest

# Past so many seconds something counts as hung. It is no measure of speed.
PATIENCE = 1200


def wait_for(what, poll):
    deadline = time.monotonic() + PATIENCE
    while not (result := poll()):
        assert time.monotonic() < deadline, f"waited in vain for {what}"
        time.sleep(0.01)
    return result


@pytest.fixture
def start(tmp_path):
    """Starts processes, which are killed after the test. Each has its standard error in the file `log`."""
    started = []

    def start(*command):
        log = tmp_path / f"{len(started)}.log"
        with log.open("w") as errors:
            process = subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, stderr=errors, text=True)
        process.log = log
        started.append(process)
        return process

    yield start
    for process in started:
        process.kill()
        process.wait()
        process.stdout.close()


@pytest.fixture
def cmmc(tmp_path):
    """The command, as pip writes it."""
    script = tmp_path / "cmmc"
    script.write_text("from cmm._command import main\nmain()\n")
    return sys.executable, script


@pytest.fixture
def server(start):
    process = start(shutil.which("nats-server") or "/usr/sbin/nats-server", "-a", "127.0.0.1", "-p", "-1")
    ready = r"client connections on (127\.0\.0\.1:\d+).*Server is ready"
    return wait_for("the server", lambda: re.search(ready, process.log.read_text(), re.DOTALL))[1]
