"""What a slow or distant line to a provider costs. The line joins two network namespaces."""

import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

from . import report
from .daemons import Daemon, system_program
from .folders import PROGRAMS
from .measure import Command, compare, run
from .setting import Setting

HOLD = ["sh", "-c", "echo ready >&2; exec sleep infinity"]
SERVER = ["--server", "10.0.0.1"]


def inside(holder: Daemon) -> Command:
    return ["nsenter", "--target", str(holder.process.pid), "--user", "--net", "--preserve-credentials"]


@dataclass(frozen=True)
class Line:
    setting: Setting
    near: Command
    """What runs a command beside the server."""
    far: Command

    def provider(self, threads: int, server: Command = SERVER, is_far: bool = True) -> Daemon:
        words = [self.setting.cmmc, "provide", "--threads", str(threads), *server]
        return Daemon([*(self.far if is_far else self.near), *words], self.setting.scratch).await_ready()

    def job(self, program: str, *words: str) -> Command:
        return [*self.near, self.setting.cmmc, "run", PROGRAMS / program, *words]


@contextmanager
def line(setting: Setting, megabits: int) -> Iterator[Line]:
    """Each way it carries so much, and buffers as much as a home router does."""
    ip, tc, server = map(system_program, ("ip", "tc", "nats-server"))
    with ExitStack() as stack:

        def start(*command: object) -> Daemon:
            return stack.enter_context(Daemon([str(word) for word in command], setting.scratch)).await_ready()

        near = inside(start("unshare", "--map-root-user", "--net", *HOLD))
        holder = start(*near, "unshare", "--net", *HOLD)
        run([*near, ip, *f"link add name line type veth peer name line netns {holder.process.pid}".split()])
        for number, end in enumerate((near, inside(holder)), 1):
            for words in ("link set lo up", f"address add 10.0.0.{number}/24 dev line", "link set line up"):
                run([*end, ip, *words.split()])
            run([*end, tc, *f"qdisc add dev line root tbf rate {megabits}mbit burst 16k latency 2s".split()])
        start(*near, server, "-js", "-sd", tempfile.mkdtemp(dir=setting.scratch))
        yield Line(setting, near, inside(holder))


def large_inputs(setting: Setting) -> None:
    report.table("A large input, by wall time", ["input", "line", "the line allows", "taken", "ratio", "target"])
    for megabytes, megabits in ((2, 1), (10, 4), (60, 20)):
        values = setting.scratch / "values.npy"
        shape = ["turns=0", f"width={125_000 * megabytes}", "--range", "0..1"]
        run([setting.cmmc, "run", PROGRAMS / "fed.cmm", "xs=1", *shape, "-o", values])
        with line(setting, megabits) as slow, slow.provider(1):
            words = [f"xs=@{values}", "turns=1", "width=1", "--range", "0..1", "--no-local", *SERVER]
            taken, least = run(slow.job("fed.cmm", *words)).wall, 8 * megabytes / megabits
        cells = [*map(report.seconds, (least, taken)), report.figure(taken / least), report.at_most(taken / least, 1.3)]
        report.row(f"{megabytes} MB", f"{megabits} Mbit/s", *cells)


def row_over(title: str, job: Command, reference: Command, repeats: int) -> None:
    ours, theirs = compare([job, reference], repeats)
    ratio = ours.wall / theirs.wall
    report.row(title, *map(report.seconds, (theirs.wall, ours.wall)), report.figure(ratio), report.at_most(ratio, 1.1))


def snapshots(setting: Setting) -> None:
    report.table("Snapshots, by wall time", ["job", "without snapshots", "with", "ratio", "target"])
    with line(setting, 4) as slow, slow.provider(2):
        job = slow.job("state.cmm", "turns=2500", "--range", "0..2", "--no-local", *SERVER)
        row_over("two microtasks of 16 MB, 4 Mbit/s", job, [*job, "--snapshot-every", "1h"], setting.repeats)


def rounds(setting: Setting) -> None:
    report.table("Rounds on one thread, by wall time", ["job", "alone", "with a provider", "ratio", "target"])
    relayed = ["--server", "127.0.0.1:4223"]
    for title, count, turns, width, is_distant in (
        ("a fed array of 16 MB, 20 Mbit/s", 30, 100_000, 1000, False),
        ("a fed array of 16 MB, 80 ms", 30, 100_000, 1000, True),
        ("400 short rounds, 80 ms", 400, 15_000, 1, True),
        ("16 medium rounds, 80 ms", 16, 500_000, 1, True),
        ("3 long rounds, 80 ms", 3, 4_000_000, 1, True),
    ):
        with line(setting, 20) as slow, ExitStack() as stack:
            relay = [*slow.near, sys.executable, PROGRAMS / "relay.py", "127.0.0.1:4223", "4222", "0.04"]
            stack.enter_context(Daemon(relay, setting.scratch)).await_ready()
            stack.enter_context(slow.provider(1, relayed, is_far=False) if is_distant else slow.provider(1))
            words = f"xs=1 turns={turns} width={width} --range 0..2000 --rounds {count} --feed xs --threads 1".split()
            alone = slow.job("fed.cmm", *words, "-o", str(setting.scratch / "fed.npy"))
            row_over(title, [*alone, *SERVER], alone, setting.repeats)


def links(setting: Setting) -> None:
    large_inputs(setting)
    snapshots(setting)
    rounds(setting)
