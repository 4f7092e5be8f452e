"""What a swarm costs. Its members run in network namespaces of their own."""

import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from . import report
from .daemons import Daemon, system_program
from .folders import PROGRAMS
from .links import HOLD, inside
from .measure import Command, Failure, check_number, compare, run
from .providers import JOB_SECONDS, even_job
from .setting import Setting


@dataclass(frozen=True)
class Office:
    """Two machines: the consumer's, and one for all providers."""

    setting: Setting
    stack: ExitStack
    holder: Daemon
    """Of the consumer's namespace."""
    other: Command
    swarm: Command

    @property
    def own(self) -> Command:
        return inside(self.holder)

    def start(self, command: Command) -> Daemon:
        return self.stack.enter_context(Daemon(command, self.setting.scratch)).await_ready()

    def provider(self, *options: str | Path) -> Daemon:
        return self.start([*self.other, self.setting.cmmc, "provide", "--threads", "1", *options])

    def sent_bytes(self) -> int:
        return int(Path(f"/proc/{self.holder.process.pid}/net/dev").read_text().split("line:")[1].split()[8])


@contextmanager
def office(setting: Setting) -> Iterator[Office]:
    ip, key = system_program("ip"), Path(tempfile.mkdtemp(dir=setting.scratch), "office.key")
    run([setting.cmmc, "swarm", "new", key])
    with ExitStack() as stack:
        own = stack.enter_context(Daemon(["unshare", "--map-root-user", "--net", *HOLD], setting.scratch)).await_ready()
        other = stack.enter_context(Daemon([*inside(own), "unshare", "--net", *HOLD], setting.scratch)).await_ready()
        run([*inside(own), ip, *f"link add name line type veth peer name line netns {other.process.pid}".split()])
        for number, machine in enumerate((own, other), 1):
            for words in ("link set lo up", f"address add 10.0.0.{number}/24 dev line", "link set line up"):
                run([*inside(machine), ip, *words.split()])
        yield Office(setting, stack, own, inside(other), ["--swarm", key])


def turns_per_second(setting: Setting, microtasks: int) -> float:
    """On two threads. Many microtasks run in lanes, and so are much faster than two."""
    trial = 10**10 if microtasks > 2 else 10**9
    return trial / run([*even_job(setting, microtasks, trial // microtasks), "--threads", "2"]).wall


def finding(setting: Setting) -> None:
    with office(setting) as it:
        providers = [it.provider(*it.swarm) for _ in range(5)]
        # With as many replicas, the job ends only once all have been found and have worked.
        job = [*it.own, *even_job(setting, 1, 1), *it.swarm, "--no-local", "--replicas", "5"]
        slowest = max(run(job).wall for _ in range(10))
        time.sleep(1)
        megabytes = max(provider.resident_bytes() for provider in providers) / 1e6
    columns = ["the slowest of ten trivial jobs that need all five", "target", "the largest when idle, in MB", "target"]
    report.table("Five providers in a swarm", columns)
    report.row(
        report.seconds(slowest), report.at_most(slowest, 1), report.figure(megabytes), report.at_most(megabytes, 25)
    )


def pair(setting: Setting, seconds: float) -> None:
    columns = ["job", "`--threads 2`", "two providers", "target"]
    report.table("Two providers of one thread in a swarm over two threads, by wall time", columns)
    with office(setting) as it:
        for _ in range(2):
            it.provider(*it.swarm)
        for title, microtasks in (("10,000 microtasks", 10_000), ("two long microtasks", 2)):
            turns = int(seconds * turns_per_second(setting, min(microtasks, 1000)))
            job = [*it.own, *even_job(setting, microtasks, turns // microtasks)]
            local, ours = compare([[*job, "--threads", "2"], [*job, *it.swarm, "--no-local"]], setting.repeats)
            check_number("the job in the swarm", ours.output, int(local.output))
            ratio = ours.wall / local.wall
            report.row(title, report.seconds(local.wall), report.figure(ratio), report.at_most(ratio, 1.1))


def shared_input(setting: Setting) -> None:
    values, count = setting.scratch / "values.npy", 50
    run(
        [setting.cmmc, "run", PROGRAMS / "fed.cmm", "xs=1", "turns=0", "width=2500000", "--range", "0..1", "-o", values]
    )
    job: Command = [setting.cmmc, "run", PROGRAMS / "fed.cmm", f"xs=@{values}", "turns=1", "width=1", "--range", "0..1"]
    with office(setting) as it:
        providers = [it.provider(*it.swarm) for _ in range(count)]
        before = it.sent_bytes()
        result = run([*it.own, *job, *it.swarm, "--no-local", "--replicas", str(count), "--timeout", "5m"])
        times = (it.sent_bytes() - before) / values.stat().st_size
        time.sleep(1)
        megabytes = max(provider.resident_bytes() for provider in providers) / 1e6
    if result.output != run(job).output:
        raise Failure("the job on 50 providers gives another result")
    columns = ["wall time", "the consumer sends it, times", "target", "the largest provider then, in MB", "target"]
    report.table("An input of 20 MB that all of 50 providers need", columns)
    cells = [report.figure(times), report.at_most(times, 5), report.figure(megabytes), report.at_most(megabytes, 25)]
    report.row(report.seconds(result.wall), *cells)


def hybrid(setting: Setting) -> None:
    """The four providers together may use 1.6 cores, so that they do not slow each other down."""
    columns = ["work on the near ones", "near alone", "distant alone", "both", "over the better", "target"]
    report.table("Two providers at 16% nearby, and two at 64% behind a server 80 ms away, by wall time", columns)
    with office(setting) as it:
        it.start([*it.other, system_program("nats-server"), "-js", "-sd", tempfile.mkdtemp(dir=setting.scratch)])
        it.start([*it.other, sys.executable, PROGRAMS / "relay.py", "10.0.0.2:4223", "4222", "0.04"])
        for _ in range(2):
            it.provider(*it.swarm, "--cpu-limit", "16")
            it.provider("--server", "127.0.0.1", "--cpu-limit", "64")
        server: Command = ["--server", "10.0.0.2:4223"]
        speed = turns_per_second(setting, 1000)
        for seconds in (0.01, 0.03, 0.1, 0.3, 0.6, 1, 2, 3, 10, 30):
            job = [*it.own, *even_job(setting, 1000, int(0.16 * seconds * speed / 1000)), "--no-local"]
            repeats = setting.repeats * (1 if seconds > 3 else 3)
            near, far, both = compare([[*job, *it.swarm], [*job, *server], [*job, *it.swarm, *server]], repeats)
            check_number("the job on both groups", both.output, int(near.output))
            ratio = both.wall / min(near.wall, far.wall)
            times = map(report.seconds, (seconds, near.wall, far.wall, both.wall))
            report.row(*times, report.figure(ratio), report.at_most(ratio, 1.15))


def swarm(setting: Setting) -> None:
    pair(setting, JOB_SECONDS)
    finding(setting)
    shared_input(setting)
    hybrid(setting)
