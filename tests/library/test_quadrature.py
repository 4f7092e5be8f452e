"""Integrals against closed forms and mpmath's."""

import mpmath as mp
import numpy as np
import pytest

START = "import math; import quadrature;"

# The integrand, the ends and the integral. No integrand changes its sign.
INTEGRALS = [
    ("exp(x)", "0, 1", mp.e - 1),
    ("exp(x)", "1, 0", 1 - mp.e),
    ("1 / x", "0, 0", 0),
    ("sin(x) / x", "-1, 1", 2 * mp.si(1)),
    ("1 + cos(200 * x)", "0, 3", 3 + mp.sin(600) / 200),
    ("1 / (1e-6 + x * x)", "-1, 2", 1000 * (mp.atan(1000) + mp.atan(2000))),
    ("1 / sqrt(1 - x * x)", "-1, 1", mp.pi),
    ("log(x) * log(1 - x)", "0, 1", 2 - mp.pi**2 / 6),
    ("pow(x, -0.9)", "0, 1", 10),
    ("exp(-x * x)", "-INFINITY, INFINITY", mp.sqrt(mp.pi)),
    ("exp(-(x - 40) * (x - 40))", "-INFINITY, INFINITY", mp.sqrt(mp.pi)),
    ("exp(-x * x)", "20, INFINITY", mp.sqrt(mp.pi) * mp.erfc(20) / 2),
    ("exp(-x) / sqrt(x)", "0, INFINITY", mp.sqrt(mp.pi)),
    ("1 / (1 + x * x)", "-INFINITY, 1", 3 * mp.pi / 4),
    ("pow(x, -1.25)", "1, INFINITY", 4),
    ("1 / (x * x)", "1e12, INFINITY", 1e-12),
]


@pytest.mark.parametrize("tolerance", [1e-3, 1e-11])
def test_integrals_are_within_the_tolerance(run, tolerance):
    source = START
    for number, (integrand, ends, _) in enumerate(INTEGRALS):
        source += f"procedure double f{number}(double x) {{ return {integrand}; }}"
        source += f"<<integrate(f{number}, {ends}, {tolerance});"
    expected = [float(truth) for *_, truth in INTEGRALS]
    assert run(source, "--engine interp") == pytest.approx(expected, rel=tolerance, abs=0)


@pytest.mark.parametrize(
    ("integrand", "integral"),
    [
        ("max(x - at, 0)", lambda at: (1 - at) ** 2 / 2),
        ("x < at ? 1 : 2", lambda at: 2 - at),
        ("sqrt(abs(x - at))", lambda at: (at**1.5 + (1 - at) ** 1.5) / 1.5),
    ],
)
def test_a_kink_a_jump_or_a_cusp_is_found_wherever_it_lies(run, integrand, integral):
    places = np.append(np.random.default_rng(1).uniform(0.001, 0.999, size=2000), 0.5)
    source = f""">>double[] places; double at := places[rangeLowerBound];
        procedure double f(double x) {{ return {integrand}; }} <<integrate(f, 0, 1, 1e-9);"""
    output = run(START + source, f"--range 0..{len(places)}", places=places)
    assert output == pytest.approx(integral(places), rel=1e-9, abs=0)


def test_integrals_nest_and_may_be_zero(run):
    source = """procedure double slice(double x) {
            procedure double f(double y) { return exp(x * y); }
            return integrate(f, 0, 1, 1e-13);
        }
        <<integrate(slice, 0, 1, 1e-13), integrate(sin, 0, 2 * PI, 1e-13);"""
    assert run(START + source) == pytest.approx([float(mp.ei(1) - mp.euler), 0], abs=1e-14)


@pytest.mark.parametrize(
    ("integrand", "arguments", "message"),
    [
        ("1 / x", "0, 1, 1e-3", "diverge"),
        ("1 / x", "1, INFINITY, 1e-3", "diverge"),
        ("1 / x", "-1, 1, 1e-3", "diverge"),
        ("1 / (x - 0.3)", "0, 1, 1e-3", "diverge"),
        ("x / (1 + x * x)", "-INFINITY, INFINITY, 1e-3", "diverge"),
        ("sin(x) / x", "0, INFINITY, 1e-6", "too slowly"),
        ("sin(1e6 * x)", "0, 1, 1e-6", "oscillate"),
        ("pow(1 - x, -0.9)", "0, 1, 1e-6", "singularity"),
        ("sqrt(x)", "-1, 1, 1e-6", "NaN"),
        ("x", "0, NAN, 1e-6", "ends"),
        ("x", "0, 1, 0", "tolerance"),
    ],
)
def test_what_cannot_be_integrated_traps(trap, integrand, arguments, message):
    source = f"{START} procedure double f(double x) {{ return {integrand}; }} <<integrate(f, {arguments});"
    assert message in trap(source, "--engine interp").splitlines()[0]
