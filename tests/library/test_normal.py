"""Normal quantiles against arbitrary precision, and normal draws against the quantiles of their random bits."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from mpmath import mp
from scipy import special, stats

INVERSE = "import stats; >>double[] ps; for (int i := 0; i < length(ps); i++) { <<normalInv(ps[i]); }"
PRECISIONS = [("normal", 2e-11), ("normalF", 5e-7)]


def test_normal_inv_is_within_four_ulp(run):
    rng = np.random.default_rng(1)
    edges = [5e-324, 2.0**-1022, 2.0**-11, 0.25, 0.5 - 1e-15, 0.5 + 1e-15, 1 - 2.0**-11, 1 - 2.0**-52]
    tails = np.concatenate([2 ** rng.uniform(-1074, -11, 500), 2 ** rng.uniform(-16, -1, 1000)])
    ps = np.concatenate([edges, np.nextafter(edges, 1), tails, 1 - tails[tails > 1e-16], rng.random(1000)])
    with mp.workprec(120):
        for p, z in zip(ps, run(INVERSE, ps=ps), strict=True):
            error = (mp.ncdf(z) - p) / mp.npdf(z)
            assert abs(error) < 4 * np.spacing(abs(z)), p


def test_normal_inv_at_its_ends_and_beyond(run):
    ps = np.array([0, -0.0, 1, 0.5, -5e-324, 1 + 2.0**-52, -1, 2, np.inf, -np.inf, np.nan])
    np.testing.assert_array_equal(run(INVERSE, ps=ps), special.ndtri(ps))


@pytest.mark.parametrize(("draw", "precision"), PRECISIONS)
def test_a_draw_is_the_quantile_of_its_random_bits(run, draw, precision):
    # A microtask draws the same bits in either program.
    runs = "--runs 200000"
    high, low = run("<<random(int), random(int);", runs).reshape(-1, 2).T.astype(float)
    draws = run(f"import stats; <<{draw}();", runs)
    in_tail = abs(high + 0.5) > 2**31 - 2**21
    assert in_tail.sum() > 100
    tail = (2**31 - 0.5 - abs(high + 0.5) + low % 2**32 / 2**32) / 2**32
    q = (high + 0.5 + low / 2**32) / 2**31
    if draw == "normalF":
        q = (high.astype(np.float32).astype(float) + 0.5).astype(np.float32).astype(float) / 2**31
    expected = np.where(in_tail, np.copysign(special.ndtri(tail), q), np.sqrt(2) * special.erfinv(q))
    np.testing.assert_allclose(draws, expected, rtol=precision)


@pytest.mark.parametrize(("draw", "precision"), PRECISIONS)
def test_the_rarest_bits_give_the_furthest_draws(run, tmp_path, draw, precision):
    # No test can wait for such bits, so this one calls the part that gets them.
    shutil.copytree(Path(__file__).parents[2] / "stdlib/parts", tmp_path / "parts")
    beyond = np.repeat([0, 1, *(3 ** np.arange(1, 14)), 2**21 - 1], 4)
    low = np.tile([0, 2, 123456, 2**32 - 1], len(beyond) // 4)
    source = f"""import "parts/normal_draws.cmm"; >>int[] high, low;
        for (int i := 0; i < length(high); i++) {{ <<{draw.replace("normal", "drawFromTail")}(high[i], low[i]); }}"""
    expected = special.ndtri((beyond + (low // 2 + 0.5) / 2**31) / 2**32)
    assert expected.min() < -9
    for high, sign in ((beyond - 2**31, 1), (2**31 - 1 - beyond, -1)):
        draws = run(source, high=high.astype(np.int32), low=low.astype(np.int32))
        np.testing.assert_allclose(draws, sign * expected, rtol=precision)


@pytest.mark.parametrize("draw", ["normal", "normalF"])
def test_many_draws_fill_bins_out_to_five_deviations(run, draw):
    source = f"""import stats; int[42] bins;
        for (int i := 0; i < 2_000_000; i++) {{ bins[int(min(max(4 * {draw}() + 21, 0), 41))]++; }}
        <<bins;"""
    counts = run(source, "--runs 32").reshape(32, -1).sum(axis=0)
    shares = np.diff(special.ndtr([-np.inf, *np.arange(-20, 21) / 4, np.inf]))
    assert stats.chisquare(counts, shares * counts.sum()).pvalue > 1e-3
