"""Runs samples with the command in their first comment, and checks them against published values and SciPy."""

import csv
import re
import shlex
import subprocess
from xml.etree import ElementTree

import numpy as np
import pytest
from conftest import CMMC, ROOT
from PIL import Image
from scipy import integrate, ndimage, stats


@pytest.fixture
def run_as_documented(tmp_path):
    """Gives standard output. `changes` are pairs of words in the command and what replaces them."""
    (tmp_path / "samples").symlink_to(ROOT / "samples")

    def run_as_documented(name, *changes):
        source = (ROOT / "samples" / name).read_text().replace("\\\n//", "")
        command = " ".join(re.search(r"^//\s+cmmc (.*)", source, re.MULTILINE)[1].split())
        for old, new in changes:
            assert old in command
            command = command.replace(old, new)
        ended = subprocess.run([CMMC, *shlex.split(command)], cwd=tmp_path, capture_output=True, text=True)
        assert ended.returncode == 0 and "error" not in ended.stderr, ended.stderr
        return ended.stdout

    return run_as_documented


def columns(text):
    """The columns of all tables, by name."""
    tables = [[line.split() for line in table.splitlines()] for table in text.split("\n\n")]
    return {name: np.array(cells, float) for table in tables for name, *cells in zip(*table, strict=True)}


def labels(path):
    return {text.text.strip() for text in ElementTree.parse(path).iter("{http://www.w3.org/2000/svg}text")}


def prices():
    with (ROOT / "samples/data/prices.csv").open() as file:
        return list(zip(*list(csv.reader(file))[1:], strict=True))


def test_the_basket_has_the_published_price_and_the_greeks_of_finite_differences(run_as_documented):
    found = columns(run_as_documented("basket.cmm"))
    assert abs(found["price_mean"] - 28.007) < 4 * found["price_stderr"] < 0.2
    points = stats.norm.ppf(stats.qmc.Sobol(4, rng=1).random(2**18))
    motion = points @ np.linalg.cholesky(0.5 + 0.5 * np.eye(4)).T * np.sqrt(5)

    def price(spots, volatilities):
        return np.maximum((spots * np.exp(volatilities * motion - 2.5 * volatilities**2)).mean(1) - 100, 0).mean()

    step = 1e-3 * np.eye(4)[0]
    delta = (price(100 + step, 0.4) - price(100 - step, 0.4)) / 2e-3
    vega = (price(100, 0.4 + step) - price(100, 0.4 - step)) / 2e-3
    for name, exact in (("delta", delta), ("vega", vega)):
        assert np.all(abs(found[f"{name}_mean"] - exact) < 4.5 * found[f"{name}_stderr"])
        assert np.all(found[f"{name}_stderr"] < 0.01 * exact)


def test_the_losses_have_vasiceks_quantile(run_as_documented, tmp_path):
    # As many as need a second pass, but few enough for a build without optimisation.
    found = columns(run_as_documented("losses.cmm", ("1e8", "1e7")))
    exact = stats.norm.cdf((stats.norm.ppf(0.02) + np.sqrt(0.15) * stats.norm.ppf(0.99)) / np.sqrt(0.85))
    assert found["loss_quantile_0.99"] == pytest.approx(exact, rel=5e-3)
    assert found["loss_mean"] == pytest.approx(0.02, rel=2e-3)
    assert {"loss", "count"} <= labels(tmp_path / "losses.svg")


def test_the_slab_agrees_with_van_de_hulst_and_loses_no_light(run_as_documented, tmp_path):
    found = columns(run_as_documented("slab.cmm"))
    for name, published in (("reflectance", 0.09739), ("transmittance", 0.66096)):
        assert abs(found[f"{name}_mean"] - published) < 4 * found[f"{name}_stderr"] < 2e-3
    assert "row of dose" in labels(tmp_path / "dose.svg")

    run_as_documented("slab.cmm", ("1e6", "1e5 reach=1"), ("dose.svg", "dose.npz"))
    found = np.load(tmp_path / "dose.npz")
    volumes = np.pi * (2 * np.arange(100) + 1) * 0.01**2 * 0.02 / 50
    absorbed = (found["dose"] * volumes).sum() / 1e5
    assert absorbed + found["reflectance_mean"] + found["transmittance_mean"] == pytest.approx(1, abs=1e-5)


def test_the_resonance_is_scipys(run_as_documented, tmp_path):
    assert run_as_documented("resonance.cmm") == ""
    assert {"frequency", "amplitude", "damping=0.4"} <= labels(tmp_path / "resonance.svg")
    found = columns(run_as_documented("resonance.cmm", ("-o resonance.svg", "")))
    for damping, frequency, amplitude in list(zip(*found.values(), strict=True))[::25]:

        def spring(t, y, damping=damping, frequency=frequency):
            return y[1], np.cos(frequency * t) - damping * y[1] - y[0] - 0.02 * y[0] ** 3

        times = np.linspace(150 - 2 * np.pi / frequency, 150, 401)[1:]
        solution = integrate.solve_ivp(spring, (0, 150), (0, 0), "DOP853", times, rtol=1e-9, atol=1e-11)
        assert amplitude == pytest.approx(abs(solution.y[0]).max(), rel=1e-5)


def test_the_chains_have_the_moments_of_the_exact_posterior(run_as_documented, tmp_path):
    run_as_documented("chains.cmm")
    found, xs = np.load(tmp_path / "chains.npz"), np.array(prices()[2], float)
    mean, _, deviation = stats.mvsdist(xs)
    assert found["chain"].tolist() == [1, 2, 3, 4] and found["samples"].shape == (20_000, 2)
    assert np.bincount(found["samples.chain"]).tolist() == [0] + [5000] * 4
    assert np.all((found["acceptance"] > 0.3) & (found["acceptance"] < 0.4))
    for column, (name, exact) in enumerate((("mu", mean), ("sigma", deviation))):
        assert np.all(abs(found[f"{name}_mean"] - exact.mean()) < 0.04 * exact.std())
        assert found[f"{name}_std"] == pytest.approx([exact.std()] * 4, rel=0.03)
        assert stats.kstest(found["samples"][:, column], exact.cdf).pvalue > 1e-3


def test_the_blur_is_scipys_gaussian_filter(run_as_documented, tmp_path):
    run_as_documented("blur.cmm")
    sharp = np.asarray(Image.open(ROOT / "samples/data/spheres.jpg"), float)
    exact = ndimage.gaussian_filter(sharp, (3, 3, 0), mode="nearest", truncate=3)
    assert abs(np.asarray(Image.open(tmp_path / "blurred.png")) - exact).max() < 0.501


def test_the_backtest_finds_the_pair_with_the_greatest_gain(run_as_documented):
    dates, cells, _ = prices()
    assert "" in cells
    closes = np.array([float(next(cell for cell in cells[day::-1] if cell)) for day in range(len(cells))])
    years = (np.datetime64(dates[-1]) - np.datetime64(dates[120])).astype(int) / 365.25

    def gain(fast, slow):
        short, long = (np.convolve(closes, np.ones(window) / window)[120 : len(closes) - 1] for window in (fast, slow))
        trades = np.count_nonzero(np.diff(short > long, prepend=False))
        return ((closes[121:] / closes[120:-1])[short > long].prod() * 0.999**trades) ** (1 / years) - 1

    best = max(gain(fast, slow) for fast in range(2, 20) for slow in range(20, 120, 5))
    found = {name: values.item() for name, values in columns(run_as_documented("backtest.cmm")).items()}
    assert found["gain"] == pytest.approx(best) == gain(int(found["fast"]), int(found["slow"]))
