"""Roots against closed forms, and their cost against SciPy's."""

import numpy as np
import pytest
from scipy.optimize import brentq

# The function, the bracket and the root.
ROOTS = [
    ("x * x - 2", "0, 2", np.sqrt(2)),
    ("cos(x)", "3, 0", np.pi / 2),
    ("x - 1", "1, 2", 1),
    ("x - 2", "1, 2", 2),
    ("log(x) - 1", "0, 10", np.e),
    ("pow(x - 1, 9)", "0, 3.3", 1),
    ("cbrt(x - 0.3)", "-5, 1", 0.3),
    ("x < 0.3 ? -1 : 1", "0, 1", 0.3),
    ("(x - 1) * exp(-x * x)", "-10, 11", 1),
    ("1e-200 * (x * x - 2)", "0, 2", np.sqrt(2)),
    ("atan(x - 3)", "-1.7e308, 1.7e308", 3),
    ("x * x * x + x", "-1, 2", 0),
]


@pytest.mark.parametrize("tolerance", [0, 1e-4])
def test_roots_are_within_the_tolerance(run, tolerance):
    source = "import roots;"
    for number, (function, bracket, _) in enumerate(ROOTS):
        source += f"procedure double f{number}(double x) {{ return {function}; }}"
        source += f"<<findRoot(f{number}, {bracket}, {tolerance});"
    expected = [root for *_, root in ROOTS]
    assert run(source, "--engine interp") == pytest.approx(expected, rel=5e-16, abs=max(tolerance, 1e-307))


def test_keplers_equation_takes_as_few_calls_as_in_scipy(run):
    source = """import roots; int calls;
        procedure double f(double x) { calls++; return x - 0.9 * sin(x) - 0.03 * rangeLowerBound; }
        <<findRoot(f, 0, 4, 1e-12), calls;"""
    roots, calls = run(source, "--range 1..101").reshape(-1, 2).T
    theirs = [
        brentq(lambda x, k: x - 0.9 * np.sin(x) - 0.03 * k, 0, 4, (k,), 1e-12, full_output=True)[1]
        for k in range(1, 101)
    ]
    assert roots == pytest.approx([found.root for found in theirs], abs=2e-12)
    assert calls.sum() < 1.05 * sum(found.function_calls for found in theirs)


@pytest.mark.parametrize(
    ("function", "arguments", "message"),
    [
        ("x * x - 1", "-2, 2, 0", "same sign"),
        ("1e-200", "0, 1, 0", "same sign"),
        ("tan(x)", "1, 2, 0.01", "pole"),
        ("1 / x", "-1, 1, 0", "pole"),
        ("log(x)", "-1, 2, 0", "NaN at an end"),
        ("x * sqrt(x * x - 1)", "-2, 2, 0", "NaN inside"),
        ("x", "-1, 1.0 / 0.0, 0", "finite"),
        ("x", "-1, 1, -1", "tolerance"),
    ],
)
def test_a_bracket_without_a_root_traps(trap, function, arguments, message):
    source = f"import roots; procedure double f(double x) {{ return {function}; }} <<findRoot(f, {arguments});"
    assert message in trap(source, "--engine interp").splitlines()[0]
