"""Sums, quantiles and the order of a sample, against Python's and NumPy's."""

import math

import numpy as np
import pytest

RNG = np.random.default_rng(1)
N = 20_000
SAMPLES = {
    "normal": RNG.normal(size=N),
    "ascending": np.arange(N) / 7,
    "organ pipe": abs(np.arange(N) - N / 2),
    "ties": RNG.integers(-2, 3, N) * 0.1,
    "equal": np.full(N, 0.3),
    "every size": RNG.choice([-1, 1], N) * 2 ** RNG.uniform(-1074, 1022, N),
    # Whatever the buckets, nearly all of these share one until the last round.
    "nested": np.concatenate([2 ** np.arange(63), np.zeros(N, int)]).view(float),
}
SHARES = np.array([0, 1e-5, 0.01, 0.25, 1 / 3, 0.5, 0.9, 0.999, 1 - 2.0**-53, 1])


@pytest.mark.parametrize("name", SAMPLES)
def test_quantiles_have_numpys_bits_in_linear_steps(run, name):
    source = "import stats; >>double[] xs, ps; <<quantile(xs, ps[rangeLowerBound]);"
    # Sorting would take 600 steps a value.
    steps = (550 if name == "nested" else 250) * N
    result = run(source, f"--range 0..{len(SHARES)} --max-steps {steps}", xs=SAMPLES[name], ps=SHARES)
    np.testing.assert_array_equal(result, np.quantile(SAMPLES[name], SHARES))


def test_quantiles_of_every_short_length(run):
    source = """import stats; >>double[] xs, ps;
        resize(xs, rangeLowerBound);
        for (int i := 0; i < length(ps); i++) { <<quantile(xs, ps[i]); }
        <<median(xs);"""
    xs = SAMPLES["normal"][:100].round(1)
    expected = [np.quantile(xs[:n], [*SHARES, 0.5]) for n in range(1, 100)]
    np.testing.assert_array_equal(run(source, "--range 1..100", xs=xs, ps=SHARES), np.ravel(expected))


def test_a_sum_survives_cancellation(run):
    large = 1e9 * SAMPLES["normal"]
    xs = np.random.default_rng(2).permutation(np.concatenate([large, -large, SAMPLES["ties"]]))
    assert xs.sum() != pytest.approx(math.fsum(xs), rel=1e-10)
    assert run("import stats; >>double[] xs; <<sum(xs);", xs=xs) == pytest.approx(math.fsum(xs), rel=1e-15, abs=0)


@pytest.mark.parametrize(
    ("suffix", "element", "dtype"),
    [("", "double", np.float64), ("F", "float", np.float32), ("I", "int", np.int32), ("L", "long", np.int64)],
)
def test_argsort_is_numpys_stable_one(run, suffix, element, dtype):
    source = f"""import sort; >>{element}[] xs; int[3] order;
        resize(xs, rangeLowerBound);
        argsort{suffix}(order, xs);
        <<order;"""
    floating = np.issubdtype(dtype, np.floating)
    extremes = [-0.0, np.nan, np.inf, -np.inf] if floating else [np.iinfo(dtype).min, np.iinfo(dtype).max]
    xs = np.random.default_rng(3).choice(np.array([*range(-5, 6), *extremes], dtype), 150)
    expected = np.concatenate([np.argsort(xs[:n], kind="stable") for n in range(150)])
    np.testing.assert_array_equal(run(source, "--range 0..150", xs=xs), expected)
