"""Runs cmmc on a program in a scratch folder. CMMC names a binary other than the debug build."""

import os
import shlex
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
CMMC = Path(os.environ.get("CMMC", ROOT / "target/debug/cmmc")).resolve()


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Runs a source with these words, asserts the status, and gives the finished process."""
    monkeypatch.chdir(tmp_path)

    def run(source, words="", status=0, stdin=b"", memory=None):
        Path("p.cmm").write_text(source)
        command = [str(CMMC), "run", "p.cmm", *shlex.split(words)]
        if memory is not None:
            command = ["sh", "-c", f'ulimit -d {memory >> 10} && exec "$@"', "sh", *command, "--threads", "1"]
        ended = subprocess.run(command, input=stdin, capture_output=True, timeout=1200)
        ended.stderr = ended.stderr.decode()
        assert ended.returncode == status, ended.stderr
        return ended

    return run
