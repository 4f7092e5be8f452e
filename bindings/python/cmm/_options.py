"""Turns the values of `Program.run`'s keywords into the texts that the table of options reads."""

import os
from collections.abc import Iterable, Mapping
from typing import Any, SupportsFloat

from ._errors import InputError
from ._keywords import LISTS, TEXTS, Options

NAMES = Options.__optional_keys__


def _as_text(name: str, value: Any) -> str:
    if type(value) is str or type(value) is int:
        return str(value)
    if isinstance(value, os.PathLike):
        return os.fsdecode(value)
    if name == "range":
        return _range(value)
    if name == "columns" and not isinstance(value, str):
        return _columns(value)
    if name == "reduce" and isinstance(value, Mapping):
        return ",".join(f"{output}={own if isinstance(own, str) else '+'.join(own)}" for output, own in value.items())
    if name in LISTS and isinstance(value, Iterable) and not isinstance(value, str):
        return ",".join(str(word) for word in value)
    if name in TEXTS and not isinstance(value, str):
        raise InputError(f"`{name}` must be a text, not {type(value).__name__}")
    return str(value)


def as_texts(options: Options) -> dict[str, str]:
    texts = {name: _as_text(name, value) for name, value in options.items() if value is not None or name not in NAMES}
    # Python writes 1e6 with a point, which would ask for decimal pieces.
    if "grain" in texts and "." not in texts.get("range", "").replace("..", ""):
        texts["grain"] = texts["grain"].removesuffix(".0")
    return texts


def _columns(value: Any) -> str:
    is_list = isinstance(value, Iterable) and getattr(value, "ndim", 1) > 0
    if not is_list and isinstance(value, SupportsFloat) and str(value)[-1:].isdigit():
        return str(value)
    names = list(value) if is_list else [value]
    if not all(isinstance(name, str) for name in names):
        raise InputError(
            f"`columns` cannot be {value!r:.60}: expected one number, which is the width of a row, "
            "or names that are texts"
        )
    # The result has no names, so stand-ins do as well for those that a list between commas could not carry.
    if not all(name.isidentifier() for name in names) or len(set(names)) < len(names):
        names = [f"column{number}" for number in range(1, len(names) + 1)]
    return ",".join(names) or "0"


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
