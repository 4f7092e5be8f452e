"""How the simulator's cost grows with the fleet, and how well it foretells real runs."""

import json
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

from . import report
from .daemons import Network, network
from .folders import WORKLOADS
from .measure import Command, compare, run
from .setting import Setting

JOB_SECONDS = 6
KILLED_AFTER = 2


def simulation(setting: Setting, name: str, scenario: str) -> Command:
    path = setting.scratch / f"{name}.toml"
    path.write_text(scenario)
    return [setting.cmmc, "sim", path, "--json"]


def growth(setting: Setting) -> None:
    scenario = """seeds = 1
providers = [{{ count = {count}, cores = 1, speed = 1e9, leaves_every = "10m" }}]
jobs = [{{ microtasks = {count}00, steps = {{ distribution = "exponential", mean = 3e8 }}, replicas = {replicas} }}]
"""
    columns = ["replicas", "1,000", "10,000", "ratio", "target"]
    report.table("Simulating 100 microtasks for each provider, in CPU time", columns)
    for replicas in (1, 2):
        texts = {count: scenario.format(count=count, replicas=replicas) for count in (1000, 10_000)}
        commands = [simulation(setting, str(count), text) for count, text in texts.items()]
        small, large = compare(commands, 2 * setting.repeats)
        ratio = large.cpu / small.cpu
        times = map(report.seconds, (small.cpu, large.cpu))
        report.row(str(replicas), *times, report.figure(ratio), report.at_most(ratio, 15))


def real_time(net: Network, job: Command, limit: int, is_killed: bool) -> float:
    with ExitStack() as stack, ThreadPoolExecutor() as pool:
        _, second = (stack.enter_context(net.provider(percent)).await_ready() for percent in (100, limit))
        result = pool.submit(run, [*job, *net.server, "--no-local", "--timeout", "10m"])
        if is_killed:
            time.sleep(KILLED_AFTER)
            second.process.kill()
        return result.result().wall


def foresight(setting: Setting) -> None:
    def picture(size: int) -> Command:
        split = [f"size={size}", "--range", f"0..{size * size}", "--reduce", "sum"]
        return [setting.cmmc, "run", WORKLOADS / "mandelbrot.cmm", *split]

    job = picture(int(1000 * (JOB_SECONDS / run([*picture(1000), "--threads", "2"]).wall) ** 0.5))
    run([*job, "--threads", "2", "--trace", setting.scratch / "trace.json"])
    report.table("Two providers, foretold from a local run's trace", ["case", "real", "simulated", "error", "target"])
    with network(setting) as net:
        for title, limit, is_killed in (
            ("equal", 100, False),
            ("one with `--cpu-limit 30`", 30, False),
            (f"one killed after {KILLED_AFTER} s", 100, True),
        ):
            leaves = f"[{{ leaves = {KILLED_AFTER} }}]" if is_killed else "[]"
            second = f"{{ count = 1, cores = 1, cpu_limit = {limit}, trace = {leaves} }}"
            scenario = f'providers = [{{ count = 1, cores = 1 }}, {second}]\njobs = [{{ trace = "trace.json" }}]\n'
            foretold = json.loads(run(simulation(setting, "replay", scenario)).output)["completion_s"]
            real = min(real_time(net, job, limit, is_killed) for _ in range(setting.repeats))
            error = abs(foretold / real - 1)
            report.row(title, *map(report.seconds, (real, foretold)), report.figure(error), report.at_most(error, 0.15))


def simulator(setting: Setting) -> None:
    growth(setting)
    foresight(setting)
