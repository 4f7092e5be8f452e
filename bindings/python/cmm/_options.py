"""The keywords of `Program.run`, and how each is spelt for the command line's own readers."""

import builtins
import os
from collections.abc import Sequence
from numbers import Real
from typing import Any, SupportsFloat, TypedDict

from ._errors import InputError

Number = SupportsFloat | str
Path = str | os.PathLike[str]


class Options(TypedDict, total=False):
    range: builtins.range | tuple[float, float] | str | None
    runs: Number | None
    grain: Number | None
    inclusive_upper: bool | None
    seed: Number | None
    common_random: bool | None
    columns: Number | Sequence[str] | None
    reduce: str | Sequence[str] | None
    overall: bool | None
    rounds: Number | None
    feed: str | None
    only: Number | None
    max_steps: Number | None
    max_memory: Number | None
    max_output: Number | None
    timeout: Number | None
    engine: str | None
    threads: Number | None
    device: Number | None
    checkpoint: Path | None
    pause_after: Number | None
    server: str | None
    creds: Path | None
    tls_ca: Path | None
    no_local: bool | None
    zone: str | None
    replicas: Number | None
    min_speed: Number | None
    snapshot_every: Number | None


NAMES = Options.__optional_keys__


def _spelt(name: str, value: Any) -> str:
    if type(value) is str or type(value) is int:
        return str(value)
    if isinstance(value, os.PathLike):
        return os.fsdecode(value)
    if name == "range":
        return _range(value)
    if name in ("columns", "reduce") and not isinstance(value, str | Real):
        words = [str(word) for word in value] if hasattr(value, "__iter__") else [str(value)]
        # The result has no names, so where they could not be told apart their number does as well.
        is_plain = name == "reduce" or (all(word.isidentifier() for word in words) and len(set(words)) == len(words))
        return ",".join(words) if is_plain else str(len(words))
    if name in ("checkpoint", "creds", "tls_ca", "server", "zone", "feed") and not isinstance(value, str):
        raise InputError(f"`{name}` must be a text, not {type(value).__name__}")
    return str(value)


def all_spelt(options: Options) -> dict[str, str]:
    texts = {name: _spelt(name, value) for name, value in options.items() if value is not None or name not in NAMES}
    # Python writes 1e6 with a point, which would ask for decimal pieces.
    if "grain" in texts and "." not in texts.get("range", "").replace("..", ""):
        texts["grain"] = texts["grain"].removesuffix(".0")
    return texts


def _range(value: Any) -> str:
    if isinstance(value, range):
        if value.step != 1:
            raise InputError(f"`range` cannot be {value}: its step must be 1. `grain` sets the size of a piece")
        return f"{value.start}..{max(value.start, value.stop)}"
    if isinstance(value, tuple | list) and len(value) == 2:
        return f"{value[0]}..{value[1]}"
    return str(value)


def varied(value: Any) -> Any:
    """A range of `each` is passed on as a text, so that a long one takes no memory."""
    if isinstance(value, range) and value:
        return f"{value[0]}..={value[-1]}:{value.step}"
    return value
