"""Solutions of differential equations against closed forms and SciPy's."""

import numpy as np
import pytest
from scipy.integrate import solve_ivp

# A driven pendulum. Its slopes are added up, which needs them to start at zero.
PENDULUM = """import ode; double[] y := {1, 0}; double[,] states; int calls;
    procedure void f(double t, double[] y, double[] slope) {
        slope[0] += y[1]; slope[1] += cos(t) - 0.1 * y[1] - sin(y[0]); calls++;
    }"""


def pendulum(t, y):
    return [y[1], np.cos(t) - 0.1 * y[1] - np.sin(y[0])]


def solution(times):
    return solve_ivp(pendulum, times[[0, -1]], [1, 0], "DOP853", times, rtol=1e-13, atol=1e-14).y.T


def test_rk4_is_of_the_fourth_order_and_its_two_forms_agree(run):
    source = """int steps := 64 * rangeLowerBound; double[] z := y; rk4Steps(f, y, 1, 5, steps);
        for (int i := 0; i < steps; i++) { rk4(f, z, 1 + i * 4.0 / steps, 4.0 / steps); } <<y, z;"""
    together, singly = run(PENDULUM + source, "--range 1..3").reshape(2, 2, 2).transpose(1, 0, 2)
    assert np.array_equal(together, singly)
    coarse, fine = np.linalg.norm(together - solution(np.array([1, 5]))[1], axis=1)
    assert coarse < 1e-6 and coarse / fine == pytest.approx(16, rel=0.05)


@pytest.mark.parametrize("end", [6, -4])
def test_rk45_and_its_samples_follow_the_tolerance_at_scipys_cost(run, end):
    times = np.linspace(1, end, 101)
    source = f""">>double[] times; double tolerance := pow(10.0, -3 * rangeLowerBound); double[] z := y;
        rk45(f, y, 1, {end}, tolerance, tolerance); <<calls, y;
        calls := 0; rk45Sample(f, states, z, times, tolerance, tolerance); <<calls, z, states;"""
    output = run(PENDULUM + source, "--range 2..5", times=times).reshape(3, -1)
    for row, tolerance in zip(output, [1e-6, 1e-9, 1e-12], strict=True):
        states = row[6:].reshape(-1, 2)
        assert np.array_equal(row[:3], row[3:6]) and np.array_equal(states[[0, -1]], [[1, 0], row[1:3]])
        assert np.abs(states - solution(times)).max() < 20 * tolerance
        assert row[0] < 1.3 * solve_ivp(pendulum, [1, end], [1, 0], rtol=tolerance, atol=tolerance).nfev


def system(slope):
    return f"""import ode; double[] y := {{1}}; double[,] states;
        procedure void f(double t, double[] y, double[] slope) {{ {slope}; }}"""


@pytest.mark.parametrize(
    ("slope", "call", "expected"),
    [
        ("slope[0] := 0", "rk45(f, y, 0, 1e300, 1e-9, 1e-9)", [1]),
        ("slope[0] := -y[0]", "rk45(f, y, 2, 2, 1e-9, 1e-9)", [1]),
        ("slope[0] := -y[0]", "rk45(f, y, 1e12, 1e12 + 1, 1e-9, 1e-9)", [np.exp(-1)]),
        ("slope[0] := cos(t)", "y[0] := 0; rk45(f, y, 0, 1, 1e-9, 1e-300)", [np.sin(1)]),
        ("slope[0] := t < 0.3 ? 0 : 1", "rk45(f, y, 0, 1, 1e-10, 1e-10)", [1.7]),
        ("slope[0] := -50 * sqrt(y[0]) * sqrt(y[0])", "rk45(f, y, 0, 2, 1e-3, 1e-6)", [0]),
        ("slope[0] := 1", "rk45Sample(f, states, y, {0, 0, 1, 1, 2, 2}, 1e-9, 1e-9); <<states", [1, 1, 2, 2, 3, 3, 3]),
        ("slope[0] := 1", "rk45Sample(f, states, y, {5}, 1e-9, 1e-9); <<states", [1, 1]),
        ("slope := {1, 2}", "y := {1, 3}; rk45Sample(f, states, y, y, 1e-9, 1e-9); <<states", [1, 3, 3, 7, 3, 7]),
    ],
)
def test_awkward_problems_are_solved(run, slope, call, expected):
    assert run(f"{system(slope)} {call}; <<y;", "--engine interp") == pytest.approx(expected, abs=1e-7)


@pytest.mark.parametrize(
    ("slope", "call", "message"),
    [
        ("slope[0] := y[0] * y[0]", "rk45(f, y, 0, 2, 1e-6, 1e-6)", "step size underflows"),
        ("slope[0] := sqrt(1 - t)", "rk45(f, y, 0, 2, 1e-6, 1e-6)", "NaN"),
        ("slope[0] := y[0] > 1000001 ? 0.0 / 0.0 : 1", "y[0] := 1e6; rk45(f, y, 0, 2, 1e-6, 1e-6)", "NaN"),
        ("slope[0] := log(-y[0])", "rk45(f, y, 0, 2, 1e-6, 1e-6)", "at the start"),
        ("slope := {1, 2}", "rk4(f, y, 0, 1)", "length"),
        ("slope[0] := 1", "rk4Steps(f, y, 0, 1, 0)", "positive"),
        ("slope[0] := 1", "rk45(f, y, 0, 1.0 / 0.0, 1e-6, 1e-6)", "finite"),
        ("slope[0] := 1", "rk45(f, y, 0, 1, 0, 1e-6)", "rtol"),
        ("slope[0] := 1", "rk45(f, y, 0, 1, 1e-6, 0)", "atol"),
        ("slope[0] := 1", "rk45Sample(f, states, y, {0, 2, 1}, 1e-6, 1e-6)", "order"),
        ("slope[0] := 1", "rk45Sample(f, states, y, {}, 1e-6, 1e-6)", "the start"),
    ],
)
def test_what_has_no_answer_traps(trap, slope, call, message):
    assert message in trap(f"{system(slope)} {call};", "--engine interp").splitlines()[0]
