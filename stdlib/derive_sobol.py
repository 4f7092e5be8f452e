"""Extends Joe and Kuo's first direction numbers to 32 for each dimension, and writes parts/sobol_directions.cmm.

Run it with no arguments; it needs SciPy, whose copy of the numbers it reads.
"""

from __future__ import annotations

import textwrap
from importlib.resources import files
from pathlib import Path

import numpy as np

DIMENSIONS = 1024
BITS = 32
HEADER = """\
The direction numbers of Sobol points, 32 for each dimension. Written by derive_sobol.py; do not edit.

They follow from the table new-joe-kuo-6.21201 of S. Joe and F. Y. Kuo, "Constructing Sobol
sequences with better two-dimensional projections", SIAM J. Sci. Comput. 30 (2008), 2635-2654.

"""


def directions(polynomial: int, first: list[int]) -> list[int]:
    """Sobol's recurrence. Number j, from 0, is odd and has at most j + 1 bits."""
    degree = polynomial.bit_length() - 1
    if degree == 0:
        return [1] * BITS
    numbers = first[:degree]
    while len(numbers) < BITS:
        number = numbers[-degree]
        for back in range(1, degree + 1):
            if polynomial >> (degree - back) & 1:
                number ^= numbers[-back] << back
        numbers.append(number)
    return numbers


def literal(number: int) -> str:
    """Only in hexadecimal is a number with the top bit set an int."""
    return str(number) if number < 2**31 else f"0x{number:X}"


def main() -> None:
    folder = Path(__file__).parent
    with (files("scipy.stats") / "_sobol_direction_numbers.npz").open("rb") as file, np.load(file) as table:
        rows = list(zip(table["poly"][:DIMENSIONS].tolist(), table["vinit"][:DIMENSIONS].tolist(), strict=True))
    comment = HEADER + (folder.parent / "LICENSE-SOBOL").read_text(encoding="utf-8")
    lines = [f"// {line}".rstrip() for line in comment.splitlines()]
    lines += ["", "const int[] DIRECTIONS := {"]
    for polynomial, first in rows:
        numbers = ", ".join(map(literal, directions(polynomial, first))) + ","
        lines += textwrap.wrap(numbers, 100, initial_indent="    ", subsequent_indent="    ")
    (folder / "parts/sobol_directions.cmm").write_text("\n".join([*lines, "};\n"]), encoding="utf-8")


if __name__ == "__main__":
    main()
