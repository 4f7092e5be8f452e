"""The keywords of `Program.run`. `tests/end_to_end/options.rs` writes this file from the table of options."""

import builtins
import os
from collections.abc import Sequence
from typing import SupportsFloat, TypedDict

Value = SupportsFloat | str | builtins.range | tuple[float, float] | Sequence[str]


class Options(TypedDict, total=False):
    range: Value | None
    runs: Value | None
    grain: Value | None
    inclusive_upper: bool | None
    seed: Value | None
    common_random: bool | None
    rounds: Value | None
    feed: str | None
    columns: Value | None
    reduce: str | Sequence[str] | None
    overall: bool | None
    max_steps: Value | None
    max_memory: Value | None
    max_output: Value | None
    only: Value | None
    engine: Value | None
    threads: Value | None
    device: Value | None
    timeout: Value | None
    checkpoint: str | os.PathLike[str] | None
    pause_after: Value | None
    server: str | None
    creds: str | os.PathLike[str] | None
    tls_ca: str | os.PathLike[str] | None
    swarm: str | os.PathLike[str] | None
    peer: str | Sequence[str] | None
    no_local: bool | None
    zone: str | None
    any_zone: bool | None
    replicas: Value | None
    min_speed: Value | None
    keep_data: Value | None
    snapshot_every: Value | None


LISTS = [
    "reduce",
    "peer",
]
TEXTS = [
    "feed",
    "checkpoint",
    "server",
    "creds",
    "tls_ca",
    "swarm",
    "zone",
]
SUMMARY = """\
        - Split: range, runs, grain, inclusive_upper, seed, common_random
        - Iteration: rounds, feed
        - Output: columns, reduce, overall
        - Limits for each microtask: max_steps, max_memory, max_output
        - Finding mistakes: only
        - Execution: engine, threads, device, timeout, checkpoint, pause_after
        - Many machines: server, creds, tls_ca, swarm, peer, no_local, zone, any_zone,
          replicas, min_speed, keep_data, snapshot_every
"""
