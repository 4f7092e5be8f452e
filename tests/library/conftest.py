"""Runs a program on arrays, in a scratch folder. CMMC names a binary other than the debug build."""

import os
import shlex
import subprocess
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).resolve().parents[2]
CMMC = Path(os.environ.get("CMMC", ROOT / "target/debug/cmmc")).resolve()


@pytest.fixture
def cmmc(tmp_path):
    """Runs a source with these words and input arrays, and gives the finished process."""

    def cmmc(source, words="", **inputs):
        (tmp_path / "p.cmm").write_text(source)
        for name, values in inputs.items():
            np.save(tmp_path / f"{name}.npy", values)
        command = [CMMC, "run", "p.cmm", *shlex.split(words), *(f"{name}=@{name}.npy" for name in inputs)]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=1200)

    return cmmc


@pytest.fixture
def run(cmmc, tmp_path):
    """Gives the output of a program that must succeed, as a flat array."""

    def run(source, words="", **inputs):
        ended = cmmc(source, f"{words} -o out.npy", **inputs)
        assert ended.returncode == 0 and "warning" not in ended.stderr, ended.stderr
        return np.load(tmp_path / "out.npy").ravel()

    return run


@pytest.fixture
def trap(cmmc):
    """Gives the message of a program that must trap."""

    def trap(source, words=""):
        ended = cmmc(source, words)
        assert ended.returncode == 3, ended.stderr
        return ended.stderr

    return trap
