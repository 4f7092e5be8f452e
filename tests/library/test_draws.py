"""Gamma, beta, Poisson and binomial draws against SciPy's distributions. The seeds are fixed."""

import numpy as np
import pytest
from scipy import special, stats

DRAWS = 100_000
LEVEL = 1e-4
SHARES = np.array([1e-4, 1e-3, *np.linspace(0.01, 0.99, 50), 1 - 1e-3, 1 - 1e-4])


@pytest.fixture
def sample(run):
    """Gives a row of draws for each tuple of arguments."""

    def sample(name, cases, draws=DRAWS):
        inputs = {f"a{i}": np.array(column) for i, column in enumerate(zip(*cases, strict=True))}
        reads = "".join(f">>{'long' if a.dtype.kind == 'i' else 'double'}[] {key};" for key, a in inputs.items())
        call = f"{name}({', '.join(f'{key}[rangeLowerBound]' for key in inputs)})"
        source = f"import stats; {reads} for (int i := 0; i < {draws}; i++) {{ <<{call}; }}"
        return zip(cases, run(source, f"--range 0..{len(cases)}", **inputs).reshape(len(cases), -1), strict=True)

    return sample


def assert_fits(draws, edges, cdf, case):
    """Pearson's test, on bins that each end with an edge."""
    edges = np.unique(edges)
    edges = edges[(cdf(edges) > 5e-5) & (cdf(edges) < 1 - 5e-5)]
    counts = np.bincount(np.searchsorted(edges, draws), minlength=len(edges) + 1)
    assert not np.isnan(draws).any(), case
    assert stats.chisquare(counts, np.diff([0, *cdf(edges), 1]) * len(draws)).pvalue > LEVEL, case


def assert_normal(deviations, case):
    """Where a distribution is too large for SciPy, it is normal to within what a sample can tell."""
    assert_fits(deviations, special.ndtri(SHARES), special.ndtr, case)


def test_gamma(sample):
    cases = [(shape, 1.0) for shape in (1e-3, 0.02, 0.5, 0.999, 1, 1.5, 4, 100, 1e5)] + [(0.3, 1e200), (7, 1e-200)]
    for (shape, scale), draws in sample("gamma", cases):
        exact = stats.gamma(shape, scale=scale)
        assert draws.min() >= 0
        assert_fits(draws, np.maximum(exact.ppf(SHARES), 1e-300), exact.cdf, (shape, scale))


def test_gamma_of_huge_and_tiny_shapes(sample):
    for (shape, _), draws in sample("gamma", [(1e10, 1.0), (1e17, 1.0), (1e24, 1.0)]):
        assert_normal((draws - shape) / np.sqrt(shape), shape)
    for (shape, _), draws in sample("gamma", [(5e-324, 1.0), (1e-30, 1.0), (1e40, 1.0), (1.7e308, 1.0)], 1000):
        assert (draws == (shape if shape > 1 else 0)).all()


def test_beta(sample):
    cases = [(1.0, 1.0), (0.5, 0.5), (2, 5), (0.3, 4), (4, 0.3), (0.01, 0.03), (1e-3, 1e-3), (1e4, 3e4), (2, 1e12)]
    for case, draws in sample("beta", cases):
        exact = stats.beta(*case)
        assert draws.min() >= 0 and draws.max() <= 1
        assert_fits(draws, np.clip(exact.ppf(SHARES), 1e-300, 1 - 1e-12), exact.cdf, case)


def test_beta_of_huge_and_tiny_shapes(sample):
    for (a, b), draws in sample("beta", [(1e-30, 3e-30), (1.5e-323, 5e-324)], 20_000):
        assert np.isin(draws, [0, 1]).all()
        assert stats.binomtest(int(draws.sum()), len(draws), a / (a + b)).pvalue > LEVEL
    for (a, b), draws in sample("beta", [(1.7e308, 1.7e308), (1e-300, 1e300), (1e300, 1e-300)], 1000):
        assert (draws == (0.5 if a == b else a > b)).all()


def test_poisson(sample):
    for (mean,), draws in sample("poisson", [(mean,) for mean in (1e-3, 0.7, 9.99, 10, 14.3, 47.5, 1000.25, 1e6)]):
        exact = stats.poisson(mean)
        assert draws.min() >= 0
        assert_fits(draws, exact.ppf(SHARES), exact.cdf, mean)


def test_binomial(sample):
    cases = [(1, 0.3), (5, 0.5), (19, 0.5), (20, 0.5), (23, 0.55), (100, 0.97), (100, 0.11), (1000, 0.7)]
    cases += [(2**31, 0.25), (2**31, 1e-9), (2**40, 1e-11), (2**40, 1 - 2.0**-38)]
    for (n, p), draws in sample("binomial", cases):
        exact = stats.binom(n, p)
        assert draws.min() >= 0 and draws.max() <= n
        assert_fits(draws, np.round(exact.mean() + exact.std() * special.ndtri(SHARES)), exact.cdf, (n, p))


def test_huge_counts_keep_their_spread_and_their_last_digits(sample):
    counts = [(mean, mean, draws) for (mean,), draws in sample("poisson", [(1e9,), (1e15,), (9e18,)])]
    for (n, p), draws in sample("binomial", [(2**53 + 1, 0.3), (2**63 - 1, 0.5), (2**63 - 1, 0.875)]):
        counts.append((n * p, n * p * (1 - p), draws))
    for mean, variance, draws in counts:
        assert_normal((draws - int(mean)) / np.sqrt(variance), mean)
        assert stats.chisquare(np.bincount(draws % 16, minlength=16)).pvalue > LEVEL, mean


def test_certain_counts(run):
    calls = "poisson(0), poisson(5e-324), binomial(0, 0.4), binomial(7, 0), binomial(7, 1), binomial(shl(1L, 62), 1)"
    assert run(f"import stats; <<{calls};").tolist() == [0, 0, 0, 0, 7, 2**62]


def test_the_steps_do_not_grow_with_the_parameters(run):
    calls = "gamma(x, 1), beta(x, x), double(poisson(x)), double(binomial(long(x), 0.3))"
    source = f"import stats; >>double x; for (int i := 0; i < 1000; i++) {{ <<{calls}; }}"
    assert len(run(source, "--each x=1e-9,9,30,1e3,1e9,1e18 --max-steps 12000000")) == 6 * 4000


@pytest.mark.parametrize(
    ("call", "message"),
    [
        *((f"gamma({shape}, 1)", "shape must be positive and finite") for shape in ("0", "NAN", "INFINITY")),
        *((f"gamma(1, {scale})", "scale must be positive and finite") for scale in ("-1", "INFINITY")),
        *((f"beta({both})", "a and b must be positive and finite") for both in ("0, 1", "1, NAN", "1, INFINITY")),
        *((f"poisson({mean})", "mean must be from 0 to 9e18") for mean in ("-1", "NAN", "1e19")),
        *((f"binomial(5, {p})", "p must be from 0 to 1") for p in ("-0.1", "1.1", "NAN")),
        ("binomial(-1, 0.5)", "n must not be negative"),
    ],
)
def test_invalid_parameters_trap(trap, call, message):
    assert message in trap(f"import math; import stats; <<{call};")
