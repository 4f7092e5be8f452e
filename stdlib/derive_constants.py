"""Derives the constants of the standard library, and writes the files constants_*.cmm.

Run it with no arguments; it needs mpmath.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from mpmath import mp

Real = Any  # mpmath's numbers carry no type information.

NODES = 160
REWEIGHTINGS = 12
TWO_OVER_PI_WORDS = 19
HEADER = "// {}. Written by derive_constants.py; do not edit.\n"


@dataclass(frozen=True)
class Format:
    """A floating type of C--."""

    name: str
    bits: int
    exponent_bits: int

    def rounded(self, value: Real, spare_bits: int = 0, toward_zero: bool = False) -> Real:
        return mp.fadd(value, 0, prec=self.bits - spare_bits, rounding="d" if toward_zero else "n")

    def literal(self, value: Real) -> str:
        digits = math.ceil(self.bits * math.log10(2)) + 1
        return f"{mp.nstr(self.rounded(value), digits)}{self.name[0]}"

    def declare(self, name: str, value: Real) -> str:
        return f"const {self.name} {name} := {self.literal(value)};"


FLOAT = Format("float", 24, 8)
DOUBLE = Format("double", 53, 11)


@dataclass(frozen=True)
class Series:
    """An approximation `exact(x) = head(x) + factor(x) * P(x ** power)` on an interval, where P is to be found."""

    name: str
    formula: str
    exact: Callable[[Real], Real]
    head: Callable[[Real], Real]
    factor: Callable[[Real], Real]
    power: int
    interval: tuple[float, float]
    terms: dict[Format, int]


def odd_series(name: str, left: str, exact: Callable[[Real], Real], end: float, terms: dict[Format, int]) -> Series:
    return Series(name, f"{left} = x + x^3 P(x^2)", exact, lambda x: x, lambda x: x**3, 2, (0, end), terms)


def twice_atanh_of_half(x: Real) -> Real:
    return 2 * mp.atanh(x / 2)


SERIES = [
    Series(
        "EXP",
        "exp(x) = 1 + x + x^2 P(x)",
        mp.exp,
        lambda x: 1 + x,
        lambda x: x**2,
        1,
        (-0.3467, 0.3467),
        {FLOAT: 5, DOUBLE: 10},
    ),
    Series("LOG", "log(1 + x) = x + x^2 P(x)", mp.log1p, lambda x: x, lambda x: x**2, 1, (-0.293, 0.4143), {FLOAT: 8}),
    odd_series("LOG", "2 atanh(x / 2)", twice_atanh_of_half, 0.3432, {DOUBLE: 7}),
    Series(
        "POW",
        "2 atanh(x / 2) = x + x^3 / 12 + x^5 P(x^2)",
        twice_atanh_of_half,
        lambda x: x + x**3 / 12,
        lambda x: x**5,
        2,
        (0, 0.3432),
        {FLOAT: 3, DOUBLE: 7},
    ),
    Series(
        "CBRT",
        "cbrt(1 + x) = 1 + x P(x)",
        lambda x: mp.cbrt(1 + x),
        lambda _: 1,
        lambda x: x,
        1,
        (-0.293, 0.4143),
        {FLOAT: 4, DOUBLE: 10},
    ),
    odd_series("SINH", "sinh(x)", mp.sinh, 1, {FLOAT: 3, DOUBLE: 7}),
    odd_series("TANH", "tanh(x)", mp.tanh, 0.6875, {FLOAT: 5, DOUBLE: 12}),
    odd_series("SIN", "sin(x)", mp.sin, 0.79, {FLOAT: 3, DOUBLE: 6}),
    Series("COS", "cos(x) = 1 + x^2 P(x^2)", mp.cos, lambda _: 1, lambda x: x**2, 2, (0, 0.79), {FLOAT: 4, DOUBLE: 7}),
    Series(
        "COT", "cot(x) = 1 / x - x P(x^2)", mp.cot, lambda x: 1 / x, lambda x: -x, 2, (0, 0.79), {FLOAT: 4, DOUBLE: 9}
    ),
    odd_series("ASIN", "asin(x)", mp.asin, 0.5, {FLOAT: 5, DOUBLE: 12}),
    odd_series("ATAN", "atan(x)", mp.atan, 0.5, {FLOAT: 5, DOUBLE: 12}),
]


def scaled_erfc(q: Real) -> Real:
    x = 4 * (1 + q) / (1 - q)
    return (1 + 2 * x) * mp.exp(x * x) * mp.erfc(x)


# For the module `math`, which reads them from arrays.
MODULE_SERIES = [
    Series("ERF", "erf(x) = x + x P(x^2)", mp.erf, lambda x: x, lambda x: x, 2, (0, 1), {DOUBLE: 12}),
    Series(
        "ERFC",
        "(1 + 2 x) exp(x^2) erfc(x) = 1 + P(q), where q = (x - 4) / (x + 4) runs",
        scaled_erfc,
        lambda _: 1,
        lambda _: 1,
        1,
        (-0.778, 0.75),
        {DOUBLE: 21},
    ),
    Series(
        "LGAMMA",
        "lgamma(2 + x) = x P(x)",
        lambda x: mp.loggamma(2 + x),
        lambda _: 0,
        lambda x: x,
        1,
        (-0.5, 0.5),
        {DOUBLE: 19},
    ),
]


@dataclass(frozen=True)
class Ratio:
    """An approximation `exact(x) = head(x) + factor(x) * P(x) / Q(x)` on an interval, where Q(0) is 1."""

    procedure: str
    formula: str
    exact: Callable[[Real], Real]
    head: Callable[[Real], Real]
    factor: Callable[[Real], Real]
    interval: tuple[float, float]
    degree: int
    form: Format


@cache
def normal_centre(s: Real) -> Real:
    """z / q, where z is the normal quantile of p, q = 2 p - 1 and s = sqrt(1 - q^2)."""
    q = mp.sqrt(1 - s * s)
    return mp.sqrt(2) * mp.erfinv(q) / q


@cache
def normal_tail(r: Real) -> Real:
    """The z that a normal draw exceeds with probability p, where r = sqrt(-2 log(p))."""
    return mp.findroot(lambda z: mp.log(mp.ncdf(-z)) + r * r / 2, r)


# Where p is from 2^-11 to 1 - 2^-11.
CENTRE = (0.044, 1)


def centre_ratio(procedure: str, degree: int, form: Format) -> Ratio:
    return Ratio(procedure, "z = q R(s) for s", normal_centre, lambda _: 0, lambda _: 1, CENTRE, degree, form)


def tail_ratio(procedure: str, end: float, degree: int, form: Format) -> Ratio:
    return Ratio(procedure, "|z| = r - R(r) for r", normal_tail, lambda r: r, lambda _: -1, (3.9, end), degree, form)


# The tail of a draw ends at p = 2^-64, and that of a quantile at the least double.
NORMAL_RATIOS = [
    centre_ratio("drawCentreF", 5, FLOAT),
    tail_ratio("drawTailF", 9.5, 2, FLOAT),
    centre_ratio("drawCentre", 7, DOUBLE),
    tail_ratio("drawTail", 9.5, 4, DOUBLE),
    Ratio(
        "quantileCentre",
        "z = q sqrt(pi / 2) + q^3 R(s) for s",
        normal_centre,
        lambda _: mp.sqrt(mp.pi / 2),
        lambda s: 1 - s * s,
        CENTRE,
        10,
        DOUBLE,
    ),
    tail_ratio("quantileTail", 38.6, 9, DOUBLE),
]


def least_squares(columns: list[list[Real]], targets: list[Real], weights: list[Real]) -> list[Real]:
    weighted = [[entry * weight for entry, weight in zip(column, weights, strict=True)] for column in columns]
    gram = mp.matrix([[mp.fdot(left, right) for right in columns] for left in weighted])
    return list(mp.lu_solve(gram, mp.matrix([mp.fdot(left, targets) for left in weighted])))


def fit(series: Series, form: Format) -> tuple[list[Real], str]:
    """The coefficients of P, lowest first, and a comment with the greatest relative error at the nodes."""
    start, end = map(mp.mpf, series.interval)
    nodes = [start + (end - start) * (1 + mp.cospi(mp.mpf(2 * i + 1) / (2 * NODES))) / 2 for i in range(NODES)]
    values = [series.exact(x) for x in nodes]
    targets = [1 - series.head(x) / value for x, value in zip(nodes, values, strict=True)]
    columns = [
        [series.factor(x) * x ** (series.power * term) / value for x, value in zip(nodes, values, strict=True)]
        for term in range(series.terms[form])
    ]

    # Lawson's iteration: weighting each node by its error moves least squares toward the least maximum.
    weights = [mp.one] * NODES
    for _ in range(REWEIGHTINGS):
        solution = least_squares(columns, targets, weights)
        weights = [
            w * abs(t - mp.fdot(row, solution))
            for w, t, row in zip(weights, targets, zip(*columns, strict=True), strict=True)
        ]

    # Rounding one coefficient at a time lets the later ones make up for it.
    coefficients = []
    for term, column in enumerate(columns):
        coefficient = form.rounded(least_squares(columns[term:], targets, weights)[0])
        targets = [target - coefficient * entry for target, entry in zip(targets, column, strict=True)]
        coefficients.append(coefficient)
    error = float(mp.log(max(map(abs, targets)), 2))
    return (
        coefficients,
        f"\n// {series.formula} from {series.interval[0]} to {series.interval[1]}, within 2^{error:.1f}.",
    )


def fit_ratio(ratio: Ratio) -> tuple[list[Real], list[Real], str]:
    """The coefficients of P and Q, lowest first, and a comment with the greatest relative error at the nodes."""
    # The functions have a logarithm's pole at zero, so the nodes crowd toward it.
    start, end = map(mp.log, ratio.interval)
    nodes = [mp.exp(start + (end - start) * (1 + mp.cospi(mp.mpf(2 * i + 1) / (2 * NODES))) / 2) for i in range(NODES)]
    values = [ratio.exact(x) for x in nodes]
    targets = [1 - ratio.head(x) / value for x, value in zip(nodes, values, strict=True)]
    scales = [ratio.factor(x) / value for x, value in zip(nodes, values, strict=True)]

    # Multiplied by Q, the problem is linear. Dividing by the last Q makes its residual the true error again.
    terms = ratio.degree + 1
    columns = [[scale * x**term for x, scale in zip(nodes, scales, strict=True)] for term in range(terms)]
    columns += [[-target * x**term for x, target in zip(nodes, targets, strict=True)] for term in range(1, terms)]
    rows = list(zip(*columns, strict=True))

    def divisors(solution: list[Real]) -> list[Real]:
        return [mp.polyval([*reversed(solution[terms:]), 1], x) for x in nodes]

    def errors(solution: list[Real]) -> list[Real]:
        return [
            abs((t - mp.fdot(row, solution)) / q) for t, row, q in zip(targets, rows, divisors(solution), strict=True)
        ]

    lawson = weights = [mp.one] * NODES
    for step in range(REWEIGHTINGS):
        solution = least_squares(columns, targets, weights)
        if step >= 2:
            lawson = [weight * error for weight, error in zip(lawson, errors(solution), strict=True)]
        weights = [weight / q**2 for weight, q in zip(lawson, divisors(solution), strict=True)]

    rounded: list[Real] = []
    for term in range(len(columns)):
        rests = [target - mp.fdot(row[:term], rounded) for target, row in zip(targets, rows, strict=True)]
        rounded.append(ratio.form.rounded(least_squares(columns[term:], rests, weights)[0]))
    assert min(rounded[terms:]) > 0, f"{ratio.procedure} may have a pole: try another degree"
    error = float(mp.log(max(errors(rounded)), 2))
    comment = f"\n// {ratio.formula} from {ratio.interval[0]} to {ratio.interval[1]}, within 2^{error:.1f}."
    return rounded[:terms], [mp.one, *rounded[terms:]], comment


def array(declaration: str, elements: list[str]) -> str:
    """The last comma makes `cmmc fmt` keep the rows."""
    rows = ("    " + ", ".join(elements[row : row + 3]) for row in range(0, len(elements), 3))
    return f"const {declaration} := {{\n" + ",\n".join(rows) + ",\n};"


def floating_constants(form: Format) -> Iterator[str]:
    yield HEADER.format(f"The constants of the {form.name} functions")
    yield "// NAME is the nearest value, and NAME_REST what that lacks."
    named = {
        "LN2": mp.ln2,
        "LOG2_E": 1 / mp.ln2,
        "LOG10_E": 1 / mp.ln10,
        "TWELFTH": mp.one / 12,
        "QUARTER_PI": mp.pi / 4,
    }
    for name, value in named.items():
        yield form.declare(name, value)
        yield form.declare(f"{name}_REST", value - form.rounded(value))
    yield form.declare("TWO_OVER_PI", 2 / mp.pi)
    yield form.declare("CUBE_ROOT_OF_TWO", mp.cbrt(2))

    yield "\n// Cut short, so that the product with any exponent is exact and the rest is positive."
    for name, value in {"SHORT_LN2": mp.ln2, "SHORT_LOG10_2": mp.log10(2)}.items():
        short = form.rounded(value, spare_bits=form.exponent_bits, toward_zero=True)
        yield form.declare(name, short)
        yield form.declare(f"{name}_REST", value - short)

    yield "\n// pi / 2 in three parts, all positive so that subtracting none of each keeps the sign of a zero."
    rest = mp.pi / 2
    for index in range(3):
        part = form.rounded(rest, toward_zero=True)
        yield form.declare(f"HALF_PI{index}", part)
        rest -= part

    for series in SERIES:
        if form in series.terms:
            coefficients, comment = fit(series, form)
            yield comment
            yield from (form.declare(f"{series.name}{term}", value) for term, value in enumerate(coefficients))


def integer_constants() -> Iterator[str]:
    yield HEADER.format("The digits that reduce a huge angle")
    yield "// pi / 4, times 2^64."
    yield f"const long QUARTER_PI_BITS := 0x{int(mp.ldexp(mp.pi / 4, 64)):016X};"
    with mp.workprec(64 * (TWO_OVER_PI_WORDS + 1)):
        digits = int(mp.ldexp(2 / mp.pi, 64 * TWO_OVER_PI_WORDS))
    words = ["0L"] + [f"0x{(digits >> 64 * word) % 2**64:016X}" for word in reversed(range(TWO_OVER_PI_WORDS))]
    yield "\n// 2 / pi, 64 bits at a time; the first word stands before the point."
    yield array("long[] TWO_OVER_PI_BITS", words)


def module_constants() -> Iterator[str]:
    yield HEADER.format("The polynomials of the module `math`, lowest term first").rstrip()
    for series in MODULE_SERIES:
        coefficients, comment = fit(series, DOUBLE)
        yield comment
        yield array(f"double[] {series.name}", [DOUBLE.literal(value) for value in coefficients])


def normal_constants() -> Iterator[str]:
    yield HEADER.format("Ratios R of polynomials for normal quantiles").rstrip()
    yield "// z is the quantile of p, q = 2 p - 1, s = sqrt(1 - q^2) and r = sqrt(-2 log(min(p, 1 - p)))."
    yield "\n" + DOUBLE.declare("SQRT_HALF_PI", mp.sqrt(mp.pi / 2))
    for ratio in NORMAL_RATIOS:
        top, bottom, comment = fit_ratio(ratio)
        form = ratio.form
        yield comment
        yield f"procedure {form.name} {ratio.procedure}({form.name} x) {{"
        for name, coefficients in (("top", top), ("bottom", bottom)):
            yield f"    {form.name} {name} := {form.literal(coefficients[-1])};"
            yield from (f"    {name} := fma({name}, x, {form.literal(value)});" for value in coefficients[-2::-1])
        yield "    return top / bottom;\n}"


def main() -> None:
    mp.prec = 400
    files = {
        "functions/constants_float.cmm": floating_constants(FLOAT),
        "functions/constants_double.cmm": floating_constants(DOUBLE),
        "functions/constants_long.cmm": integer_constants(),
        "parts/constants_math.cmm": module_constants(),
        "parts/constants_normal.cmm": normal_constants(),
    }
    for name, lines in files.items():
        (Path(__file__).parent / name).write_text("\n".join(lines) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
