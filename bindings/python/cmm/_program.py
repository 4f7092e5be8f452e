"""Compiling and running."""

from __future__ import annotations

import os
import warnings
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Unpack

from . import _native
from ._errors import InputError
from ._keywords import SUMMARY, Options
from ._options import as_texts, varied
from ._progress import Listener, Progress

if TYPE_CHECKING:
    from concurrent.futures import Executor


class Program:
    """A compiled program. Any number of threads can run it at once, and it pickles.

    `bytes(program)` is the module that `cmmc build` writes, and `Program(module)` verifies one.
    """

    __slots__ = ("_native", "__weakref__")

    def __init__(self, module: bytes | bytearray | memoryview) -> None:
        self._native = _native.Program(bytes(memoryview(module)))

    def __bytes__(self) -> bytes:
        return bytes(self._native)

    def __reduce__(self) -> tuple[type[Program], tuple[bytes]]:
        return Program, (bytes(self),)

    def __repr__(self) -> str:
        return f"<cmm.{self._native!r}>"

    def run(
        self,
        inputs: Mapping[str, object] | None = None,
        *,
        each: Mapping[str, object] | None = None,
        executor: Executor | None = None,
        progress: Progress = None,
        **options: Unpack[Options],
    ) -> Any:
        """Runs a job, and gives its output as an array with one dimension, or two with `columns`.

        A program with named outputs or tallies gives a dict of arrays, in which a single reduced value is a scalar.

        inputs: numbers, texts, lists and arrays by name. Each value must fit its input's type.
        each: lists of values by name. The job runs for every combination.
        executor: does the work, in place of this process's own threads unless `no_local` is false.
        progress: whether to show a bar after a second, or a function that takes the microtasks done and all.
            By default there is a bar in a terminal or a notebook.

        The other keywords are the options of `cmmc run`:
        """
        given = _all_plain(inputs) if inputs is not None else {}
        varying = _all_plain(each, varies=True) if each is not None else {}
        texts = as_texts(options) if options else {}
        listener = Listener(progress)
        try:
            if executor is None:
                values, columns = _native.Job(self._native, given, varying, texts, None).run(listener)
            else:
                from . import _executor

                texts.setdefault("no_local", "true")
                bridge = _executor.bridge(texts.get("threads"))
                job = _native.Job(self._native, given, varying, texts, bridge)
                with _executor.serving(executor, bridge, job, texts.get("engine", "auto")):
                    values, columns = job.run(listener)
        finally:
            listener.wipe()
        listener.complete()
        if isinstance(values, list):
            return {name: array.reshape(shape)[()] for name, array, shape in values}
        if columns is None:
            return values
        if len(values) % columns:
            raise InputError(f"the job's {len(values)} values do not fill rows of {columns}")
        return values.reshape(-1, columns)


Program.run.__doc__ = f"{Program.run.__doc__}\n{SUMMARY}"


def _all_plain(values: Mapping[str, object], varies: bool = False) -> dict[str, object]:
    if not hasattr(values, "keys"):
        raise InputError(f"`{'each' if varies else 'inputs'}` must be a dict, with the inputs' names as its keys")
    plain = dict(values)
    for name, value in plain.items():
        if not isinstance(name, str):
            raise InputError(f"the name of an input must be a text, not {name!r:.60}")
        if not (type(value) is float or (type(value) is int and value.bit_length() < 64)):
            # NumPy takes long to import, and the command `cmmc` has no use for it.
            from . import _inputs

            plain[name] = _inputs.plain(name, varied(value) if varies else value)
    return plain


def _compiled(native: _native.Program) -> Program:
    if text := native.warnings():
        warnings.warn(text.strip(), SyntaxWarning, stacklevel=3)
    program = Program.__new__(Program)
    program._native = native
    return program


def compile(source: str, *, check_numbers: bool = False) -> Program:
    """Compiles a text, which can import the standard modules but no files.

    With `check_numbers` the program traps at integer overflow, at lossy narrowing, and where it makes NaN or infinity.
    """
    return _compiled(_native.compile(source, check_numbers))


def load(path: str | os.PathLike[str], *, check_numbers: bool = False) -> Program:
    """Compiles a source file with its imports, or verifies a module that `cmmc build` has written."""
    return _compiled(_native.load(path, check_numbers))
