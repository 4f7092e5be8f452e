"""One measurement of cmm inside Python, or of its rival: `embedded.py WHAT WHO [THREADS]` prints seconds and a result.

Packages are imported by name, so that checking types does not depend on what is installed.
"""

import sys
import time
from collections.abc import Callable
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

HERE = Path(__file__).parent
SIZE = 1000


def mandelbrot(who: str, threads: int) -> Callable[[], Any]:
    if who == "cmm":
        program = import_module("cmm").load(HERE.parent / "workloads/mandelbrot.cmm")
        return lambda: program.run(inputs={"size": SIZE}, range=range(SIZE * SIZE), threads=threads).sum()
    numba, np = import_module("numba"), import_module("numpy")
    numba.set_num_threads(threads)
    # Without it, each thread would get one half of the rows, however unequal their work.
    numba.set_parallel_chunksize(SIZE)
    f32, loop = np.float32, numba.prange

    def picture(size: int) -> Any:
        counts = np.empty(size * size, np.int32)
        for pixel in loop(size * size):
            c_re = f32(pixel % size) / f32(size) * f32(2.5) - f32(2)
            c_im = f32(pixel // size) / f32(size) * f32(2.5) - f32(1.25)
            re, im, count = f32(0), f32(0), 0
            while count < 500:
                re, im = re * re - im * im + c_re, re * im + im * re + c_im
                if np.sqrt(re * re + im * im) > f32(2):
                    break
                count += 1
            counts[pixel] = count
        return counts

    compiled = numba.njit(parallel=threads > 1)(picture)
    return lambda: compiled(SIZE).sum()


def trivial(who: str) -> Callable[[], Any]:
    """Ten thousand calls."""
    numbers = range(10_000)
    if who == "cmm":
        program = import_module("cmm").compile(">>int n; <<n + 1;")
        return lambda: int(sum(program.run(inputs={"n": n}).item() for n in numbers))
    pool = import_module("concurrent.futures").ThreadPoolExecutor()
    if who == "map":
        return lambda: sum(pool.map(lambda n: n + 1, numbers))
    return lambda: sum(pool.submit(lambda n: n + 1, n).result() for n in numbers)


def first(who: str) -> float:
    if who == "cmm":
        return float(import_module("cmm").load(HERE / "first.cmm").run()[0])
    math = import_module("math")

    def total(count: int) -> float:
        result = 0.0
        for i in range(1, count + 1):
            result += math.log(i) * math.sin(i)
        return result

    return float(import_module("numba").njit(total)(1000))


def main(what: str, who: str, threads: str = "1") -> None:
    work: Callable[[], Any]
    if what == "first":
        work, repeats = partial(first, who), 1
    else:
        work, repeats = mandelbrot(who, int(threads)) if what == "mandelbrot" else trivial(who), 3
        work()
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - start)
    print(min(times), result)


main(*sys.argv[1:])
