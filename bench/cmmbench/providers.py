"""What it costs to run on providers in place of threads."""

import json
import time
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack

from . import report
from .daemons import Daemon, Network, network
from .folders import PROGRAMS
from .measure import Command, Failure, Run, best, check_number, run
from .setting import Setting

JOB_SECONDS = 20
KILL_EVERY = 5


def even_job(setting: Setting, microtasks: int, turns: int) -> Command:
    inputs = [f"turns={turns}", "--range", f"0..{microtasks}", "--reduce", "sum"]
    return [setting.cmmc, "run", PROGRAMS / "even.cmm", *inputs]


def on_two(net: Network, job: Command, kill_every: float | None) -> Run:
    """Runs a job on two providers, which are killed in turn and replaced."""
    with ExitStack() as stack, ThreadPoolExecutor() as pool:
        alive = [stack.enter_context(net.provider()).await_ready() for _ in range(2)]
        result = pool.submit(run, [*job, *net.server, "--no-local", "--timeout", "10m"])
        while not wait([result], kill_every).done:
            alive.pop(0).process.kill()
            alive.append(stack.enter_context(net.provider()))
        return result.result()


def pair(net: Network, turns: int) -> None:
    columns = ["job", "`--threads 2`", "two providers", "target", f"one killed every {KILL_EVERY} s", "target"]
    report.table("Two providers of one thread over two threads, by wall time", columns)
    for title, microtasks in (("10,000 microtasks", 10_000), ("two long microtasks", 2)):
        job = even_job(net.setting, microtasks, turns // microtasks)
        rounds = [
            (run([*job, "--threads", "2"]), on_two(net, job, None), on_two(net, job, KILL_EVERY))
            for _ in range(net.setting.repeats)
        ]
        for result in (result for runs in rounds for result in runs):
            check_number("the job on providers", result.output, int(rounds[0][0].output))
        local, calm, killed = (best(runs).wall for runs in zip(*rounds, strict=True))
        cells = [
            (report.figure(wall / local), report.at_most(wall / local, most))
            for wall, most in ((calm, 1.1), (killed, 1.25))
        ]
        report.row(title, report.seconds(local), *cells[0], *cells[1])


def hundred(net: Network, turns: int) -> None:
    job = even_job(net.setting, 100_000, turns // 100_000)
    with ExitStack() as stack:
        providers = [stack.enter_context(net.provider()).await_ready() for _ in range(100)]
        before = net.effort()
        result = run([*job, *net.server, "--no-local", "--stats", "--timeout", "10m"])
        messages, server_cpu = (after - first for after, first in zip(net.effort(), before, strict=True))
        share = result.cpu / (result.cpu + sum(provider.stop() for provider in providers))
    local = run([*job, "--threads", "2"])
    check_number("the job on 100 providers", result.output, int(local.output))
    used = [line for line in result.messages.splitlines() if line.startswith("provider") and ": 0 " not in line]
    report.table(
        "100 providers", ["with work", "wall time over `--threads 2`", "the consumer's share of CPU time", "target"]
    )
    report.row(str(len(used)), *map(report.figure, (result.wall / local.wall, share)), report.at_most(share, 0.1))
    columns = ["a second and provider", "the consumer's CPU time for each", "the server's"]
    report.table("Their messages", columns)
    report.row(
        report.figure(messages / result.wall / 100),
        *(report.seconds(cpu / messages) for cpu in (result.cpu, server_cpu)),
    )


def requests(net: Network) -> None:
    setting = net.setting
    client = setting.build_c(PROGRAMS / "requests.c")
    module = run([setting.cmmc, "submit", PROGRAMS / "trivial.cmm", *net.server]).output
    request = json.dumps({"id": module, "range": "0..10", "reduce": "sum"})

    def median(subject: str, expected: str) -> float:
        seconds, reply = run([client, net.port, subject, request, "3000"]).output.split(" ", 1)
        if not reply.startswith(expected):
            raise Failure(f"the reply on {subject} is {reply}")
        return float(seconds)

    with Daemon([client, net.port], setting.scratch).await_ready(), net.provider().await_ready():
        rounds = [(median("echo", request), median("cmm.invoke", '{"output":[45]')) for _ in range(2 * setting.repeats)]
    bare, ours = map(min, zip(*rounds, strict=True))
    report.table("A warm request, by median wall time", ["bare NATS", "`cmm.invoke`", "ratio", "target"])
    report.row(*map(report.seconds, (bare, ours)), report.figure(ours / bare), report.at_most(ours / bare, 5))


def idle(net: Network) -> None:
    with net.provider().await_ready() as provider:
        run([*even_job(net.setting, 100, 1000), *net.server, "--no-local"])
        time.sleep(1)
        megabytes = provider.resident_bytes() / 1e6
    report.table("An idle provider, after a job", ["resident MB", "target"])
    report.row(report.figure(megabytes), report.at_most(megabytes, 20))


def providers(setting: Setting) -> None:
    trial = 10**9
    turns = int(trial * JOB_SECONDS / run([*even_job(setting, 1000, trial // 1000), "--threads", "2"]).wall)
    with network(setting) as net:
        requests(net)
        idle(net)
        pair(net, turns)
        hundred(net, turns)
