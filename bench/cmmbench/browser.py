"""What it costs to run in a browser. All runs in a network namespace that has only loopback."""

import re
import tempfile
from contextlib import ExitStack
from pathlib import Path
from statistics import geometric_mean

from . import report
from .daemons import Daemon, system_program
from .folders import BENCH
from .links import HOLD, inside
from .measure import Command, check_number, compare, run
from .setting import Setting
from .workloads import GROUPS, Workload

WEB = BENCH.parent / "cluster/web"
MEMBER = "127.0.0.1:4711"


def table(group: str, workloads: list[Workload], setting: Setting, isolated: Command, swarm: Command) -> None:
    report.table(f"One Worker in Chromium over the scalar JIT, by wall time: {group}", ["workload", "JIT", "Chromium"])
    ratios = []
    for workload in workloads:
        size = workload.sizes[setting.size or "full"]
        job: Command = [setting.cmmc, "run", workload.source("cmm"), *size.cmmc_arguments()]
        scalar: Command = ["env", "CMM_VECTOR_BITS=0", *job, "--engine", "jit", "--threads", "1"]
        jit, ours = compare([scalar, [*isolated, *job, *swarm, "--no-local", "--timeout", "5m"]], setting.repeats)
        check_number(f"{workload.name} in Chromium", ours.output, size.checksum, workload.tolerance)
        ratios.append(ours.wall / jit.wall)
        report.row(workload.name, report.seconds(jit.wall), report.figure(ratios[-1]))
    mean = geometric_mean(ratios)
    report.row("**geometric mean**", "", f"**{report.figure(mean)}** ({report.at_most(mean, 1.5)})")


def browser(setting: Setting) -> None:
    run(["npm", "ci", "--prefix", WEB, "--no-audit", "--no-fund"])
    key = Path(tempfile.mkdtemp(dir=setting.scratch), "office.key")
    run([setting.cmmc, "swarm", "new", key])
    with ExitStack() as stack:
        holder = stack.enter_context(Daemon(["unshare", "--map-root-user", "--net", *HOLD], setting.scratch))
        isolated = inside(holder.await_ready())
        run([*isolated, system_program("ip"), "link", "set", "lo", "up"])
        visitor: Command = [*isolated, "env", f"CMMC={setting.cmmc}", "node", WEB / "test/visitor.js"]

        slowest = max(map(float, run(visitor).output.split()))
        report.table("From the button to work on a job", ["the slowest of five new browsers", "target"])
        report.row(report.seconds(slowest), report.at_most(slowest, 1))

        serving: Command = [*isolated, setting.cmmc, "gateway", "--swarm", key, "--listen", MEMBER]
        gateway = stack.enter_context(Daemon(serving, setting.scratch)).await_ready()
        [link] = re.findall(r"to help, open: (\S+)", gateway.log.read_text())
        tab = stack.enter_context(Daemon([*visitor, link], setting.scratch)).await_ready()
        # Only then does it end its browser.
        stack.callback(tab.stop)
        for group in GROUPS:
            if workloads := [it for it in setting.workloads if it.group == group]:
                table(group, workloads, setting, isolated, ["--swarm", key, "--peer", MEMBER])
