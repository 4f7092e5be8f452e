"""Brings inputs into the few forms that the native part takes. That checks each value against its input's type."""

import math
from collections.abc import Iterable, Iterator, Mapping, Set
from decimal import Decimal
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._errors import InputError

MOST_ELEMENTS = 2**31 - 1
MOST_DEPTH = 64
WIDEST = 2**127


def plain(name: str, value: Any) -> object:
    """A number, bytes, a list of numbers, or a flat array in the machine's byte order."""
    if isinstance(value, str):
        return value.encode(errors="surrogateescape")
    if isinstance(value, bytes | bytearray):
        return bytes(value)
    if hasattr(value, "__array__") or isinstance(value, memoryview):
        return _array(name, value)
    if _is_list(value):
        if isinstance(value, range) and value[MOST_ELEMENTS:]:
            raise InputError(f"the input `{name}` has more than {MOST_ELEMENTS} elements")
        return list(_flat(name, value, 0))
    return _number(name, value)


def _is_list(value: object) -> bool:
    # The order of a set is not the same from one run to the next.
    return isinstance(value, Iterable) and not isinstance(value, str | bytes | Mapping | Set)


def _array(name: str, value: Any) -> object:
    if isinstance(value, np.ndarray) and hasattr(value, "mask") and np.any(value.mask):
        raise InputError(f"the input `{name}` has masked values")
    array: NDArray[Any] = np.asarray(value)
    kind, size = array.dtype.kind, array.dtype.itemsize
    if kind not in "biufO" and not (kind in "SU" and array.ndim == 0):
        raise InputError(f"the input `{name}` has the dtype {array.dtype}, but only real numbers can be given")
    if array.ndim == 0:
        return _number(name, array[()]) if kind not in "SU" else plain(name, array.item())
    if array.size > MOST_ELEMENTS:
        raise InputError(f"the input `{name}` has more than {MOST_ELEMENTS} elements")
    if kind == "O" or size > 8:
        return list(_flat(name, array.flat, 0))
    dtype = {("b", 1): "u1", ("f", 2): "f4"}.get((kind, size), f"{kind}{size}")
    return np.require(array, dtype, ["C_CONTIGUOUS", "ALIGNED"]).reshape(-1)


def _flat(name: str, values: Iterable[Any], depth: int) -> Iterator[int | float]:
    if depth > MOST_DEPTH:
        raise InputError(f"the input `{name}` has lists in lists more than {MOST_DEPTH} deep")
    for value in values:
        if type(value) is float or (type(value) is int and -WIDEST <= value < WIDEST):
            yield value
        elif hasattr(value, "__array__") and not isinstance(value, np.generic):
            array = _array(name, value)
            yield from _flat(name, array.tolist() if isinstance(array, np.ndarray) else [array], depth + 1)
        elif _is_list(value):
            yield from _flat(name, value, depth + 1)
        else:
            yield _number(name, value)


def _number(name: str, value: Any) -> int | float:
    if isinstance(value, float | np.float32 | np.float16):
        return float(value)
    if not isinstance(value, Real | Decimal | np.bool_) or isinstance(value, np.timedelta64):
        raise InputError(f"the input `{name}` holds {value!r:.60}, which is not a real number")
    exact: Any = value
    try:
        nearest = float(exact)
    except OverflowError:
        nearest = math.inf
    if math.isinf(nearest) and (isinstance(exact, Integral) or exact != nearest):
        raise InputError(f"the input `{name}` holds a number that is too large for any type")
    if isinstance(exact, Integral):
        whole = int(exact)
        if -WIDEST <= whole < WIDEST:
            return whole
        if whole != nearest:
            raise InputError(f"the input `{name}` holds an integer that any type would round: give it as a float")
    # Other whole numbers keep all their digits too if an integer type may take them, and zero keeps its sign.
    elif 0 < abs(nearest) <= 2**63 and int(exact) == exact:
        return int(exact)
    return nearest
