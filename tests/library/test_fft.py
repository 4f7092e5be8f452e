"""Fourier transforms against NumPy's."""

import numpy as np
import pytest

LENGTHS = np.array([*range(1, 80), 127, 128, 129, 31 * 31, 1000, 1024, 2 * 1009, 2048, 2310, 10007])
DATA = np.random.default_rng(1).normal(size=2 * LENGTHS.max())
START = """import complex; import fft; >>long[] lengths; >>double[] data;
    int n := int(lengths[rangeLowerBound]);
    Complex[n] zs;
    double[n] xs;
    for (int i := 0; i < n; i++) { zs[i] := Complex(data[2 * i], data[2 * i + 1]); xs[i] := data[i]; }"""


@pytest.mark.parametrize(
    ("statements", "expected"),
    [
        ("fft(zs); <<zs;", lambda zs, _: np.fft.fft(zs)),
        ("ifft(zs); <<zs;", lambda zs, _: np.fft.ifft(zs)),
        ("rfft(zs, xs); <<zs;", lambda _, xs: np.fft.rfft(xs)),
        ("irfft(xs, zs, n); <<xs;", lambda zs, _: np.fft.irfft(zs, len(zs))),
        ("irfft(xs, zs, 3 * n); <<xs;", lambda zs, _: np.fft.irfft(zs, 3 * len(zs))),
    ],
)
def test_every_length_gives_what_numpy_gives(run, statements, expected):
    output = run(START + statements, f"--range 0..{len(LENGTHS)}", lengths=LENGTHS, data=DATA)
    for n in LENGTHS:
        truth = expected(DATA.view(complex)[:n], DATA[:n]).view(float)
        result, output = np.split(output, [len(truth)])
        assert np.linalg.norm(result - truth) < 2e-15 * np.linalg.norm(truth), n
    assert len(output) == 0


@pytest.mark.parametrize("n", [2**16, 3**10, 65537])
def test_the_steps_grow_as_n_log_n(run, n):
    source = f"import complex; import fft; Complex[{n}] zs; zs[0].re := 1; fft(zs); <<zs[1].re;"
    assert run(source, f"--max-steps {n * 16 * 500}") == pytest.approx(1)


@pytest.mark.parametrize("call", ["fft(zs)", "ifft(zs)", "rfft(zs, xs)", "irfft(xs, zs, -1)"])
def test_no_values_trap(trap, call):
    assert "at least one value" in trap(f"import complex; import fft; Complex[] zs; double[] xs; {call};")
