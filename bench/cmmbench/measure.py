"""Runs a command and takes its times and memory."""

import os
import shlex
import subprocess
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

Command = Sequence[str | Path]


class Failure(Exception):
    """A command failed or gave a wrong result, so its time means nothing."""


@dataclass(frozen=True)
class Run:
    output: str
    messages: str
    wall: float
    cpu: float
    """User and system seconds of all threads."""


def run(command: Command, output_file: Path | None = None) -> Run:
    """Runs the command to its end. Its standard output is returned unless it goes to `output_file`."""
    words = [str(word) for word in command]
    with (
        output_file.open("w+b") if output_file else tempfile.TemporaryFile() as output,
        tempfile.TemporaryFile() as errors,
    ):
        start = time.perf_counter()
        try:
            process = subprocess.Popen(words, stdin=subprocess.DEVNULL, stdout=output, stderr=errors)
        except OSError as error:
            raise Failure(f"cannot run {words[0]}: {error.strerror}") from error
        _, status, usage = os.wait4(process.pid, 0)
        wall = time.perf_counter() - start
        process.returncode = os.waitstatus_to_exitcode(status)
        errors.seek(0)
        messages = errors.read().decode(errors="replace").strip()
        if process.returncode != 0:
            raise Failure(f"{shlex.join(words)} ended with status {process.returncode}\n{messages}")
        output.seek(0)
        text = "" if output_file else output.read().decode(errors="replace").strip()
    return Run(text, messages, wall, usage.ru_utime + usage.ru_stime)


def best(runs: Sequence[Run]) -> Run:
    """The least of each figure: whatever else a machine does can only add to them."""
    quickest = min(runs, key=lambda it: it.cpu)
    return replace(quickest, wall=min(it.wall for it in runs))


def compare(commands: Sequence[Command], repeats: int) -> list[Run]:
    """The best run of each command. They take turns, so that a slow spell hits all of them."""
    rounds = [[run(command) for command in commands] for _ in range(repeats)]
    return [best(runs) for runs in zip(*rounds, strict=True)]


def check_number(what: str, output: str, expected: float, tolerance: float = 0) -> None:
    """Fails unless the output is one number within a relative tolerance of the expected one."""
    try:
        found: float = int(output) if output.lstrip("-").isdigit() else float(output)
    except ValueError:
        raise Failure(f"{what} gives {output[:80]!r} instead of {expected}") from None
    if not abs(found - expected) <= tolerance * abs(expected):
        raise Failure(f"{what} gives {found} instead of {expected}")
