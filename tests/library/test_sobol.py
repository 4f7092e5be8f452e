"""Sobol points against SciPy's, and what scrambling must keep and gain."""

import numpy as np
import pytest
from scipy import stats
from scipy.stats import qmc

POINTS = """import sobol; >>long[] points;
    for (int i := 0; i < length(points); i++) {
        for (int d := 0; d < SOBOL_DIMENSIONS; d++) { <<sobol(points[i], d); }
    }"""


def scrambled(run, keys, points, dimensions):
    source = f"""import sobol;
        for (int point := 0; point < {points}; point++) {{
            for (int d := 0; d < {dimensions}; d++) {{ <<sobolScrambled(point, d, rangeLowerBound); }}
        }}"""
    return run(source, f"--range 0..{keys}").reshape(keys, points, dimensions)


def test_the_first_points_are_scipys(run):
    expected = qmc.Sobol(1024, scramble=False).random(256)
    np.testing.assert_array_equal(run(POINTS, points=np.arange(256)), expected.ravel())


def test_every_direction_number_is_scipys(run):
    # Point 2^(j + 1) - 1 is direction number j. SciPy would walk there point by point, so its table is read.
    expected = qmc.Sobol(1024, scramble=False, bits=32)._sv.T / 2**32
    np.testing.assert_array_equal(run(POINTS, points=2 ** np.arange(1, 33) - 1), expected.ravel())


def test_a_later_point_is_scipys(run):
    expected = qmc.Sobol(1024, scramble=False).fast_forward(98765).random(1)
    np.testing.assert_array_equal(run(POINTS, points=np.array([98765])), expected.ravel())


def test_scrambled_points_stay_one_to_a_box(run):
    for points in scrambled(run, 4, 1024, 8):
        for column in points.T:
            assert len(np.unique(np.floor(1024 * column))) == 1024
        for width in 2 ** np.arange(11):
            assert len(np.unique(np.floor(points[:, :2] * [width, 1024 // width]), axis=0)) == 1024


def test_over_keys_a_scrambled_point_is_uniform_and_never_at_an_end(run):
    points = scrambled(run, 20_000, 2, 2)
    # An odd multiple of 2^-53 below 1 is neither 0 nor 1.
    assert (points * 2**53 % 2 == 1).all() and points.min() > 0 and points.max() < 1
    for first, second in [*points.transpose(1, 2, 0), (points[1:, 0, 0], points[:-1, 0, 0])]:
        counts = np.histogram2d(first, second, bins=16, range=[[0, 1], [0, 1]])[0]
        assert stats.chisquare(counts.ravel()).pvalue > 1e-4


def test_scrambling_integrates_a_smooth_function_better_than_a_shift_could(run):
    # Random points would be off by 0.01, and digitally shifted ones by 1e-4.
    errors = np.exp(scrambled(run, 50, 4096, 2).sum(axis=2) - 2 * np.log(np.e - 1)).mean(axis=1) - 1
    assert errors.std() < 2e-5
    assert stats.ttest_1samp(errors, 0).pvalue > 1e-3


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("sobol(-1, 0)", "number must be from 0 to 4294967295"),
        ("sobolScrambled(4294967296, 0, 1)", "number must be from 0 to 4294967295"),
        ("sobol(0, -1)", "dimension must be from 0 to 1023"),
        ("sobol(0, SOBOL_DIMENSIONS)", "dimension must be from 0 to 1023"),
    ],
)
def test_what_the_table_lacks_traps(trap, call, message):
    assert message in trap(f"import sobol; <<{call};")
