"""Statistics, tallies and arrays by name, against NumPy and exact arithmetic."""

import math
import statistics
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image

ECHO = ">>double[] xs; <<x: xs[rangeLowerBound];"


@pytest.fixture
def arrays(cmmc, tmp_path):
    def arrays(source, words="", **inputs):
        ended = cmmc(source, f"{words} -o out.npz", **inputs)
        assert ended.returncode == 0, ended.stderr
        return dict(np.load(tmp_path / "out.npz"))

    return arrays


@pytest.mark.parametrize("kind", ["far from zero", "wide", "ties", "tiny", "huge"])
@pytest.mark.parametrize("lanes", ["auto", "always"])
def test_statistics_are_exact(arrays, kind, lanes, monkeypatch):
    monkeypatch.setenv("CMM_LANES", lanes)
    rng = np.random.default_rng(1)
    xs = {
        "far from zero": 1e9 + rng.normal(size=3001),
        "wide": rng.normal(size=3001) * 10.0 ** rng.integers(-30, 30, 3001),
        "ties": rng.integers(-2, 5, 3001).astype(float),
        "tiny": 1e-150 * rng.normal(size=3001),
        "huge": 1e150 * rng.normal(size=3001),
    }[kind]
    shares = [0, 0.001, 0.3337, 0.5, 0.99, 1]
    quantiles = "+".join(f"quantile:{share}" for share in shares)
    found = arrays(ECHO, f"--range 0..3001 --engine jit --reduce sum+var+std+stderr+hist:-1..3:8+{quantiles}", xs=xs)
    assert found["x_sum"] == math.fsum(xs)
    assert (found["x_var"], found["x_std"]) == (statistics.variance(xs.tolist()), statistics.stdev(xs.tolist()))
    assert found["x_stderr"] == pytest.approx(found["x_std"] / math.sqrt(3001), rel=1e-15, abs=0)
    assert [found[f"x_quantile_{share}"] for share in shares] == np.quantile(xs, shares).tolist()
    assert found["x_hist"].tolist() == np.histogram(xs[xs < 3], found["x_edges"])[0].tolist()
    assert (found["x_below"], found["x_above"]) == ((xs < -1).sum(), (xs >= 3).sum())


def test_quantiles_of_arrays_stay_exact_over_several_passes(arrays):
    rng = np.random.default_rng(2)
    close = np.where(rng.random(30_000) < 0.9, 1 + rng.integers(0, 50_000, 30_000) * 2.0**-52, -1e300)
    xs = np.stack([rng.standard_cauchy(30_000), close, rng.integers(0, 2, 30_000)], axis=1)
    source = ">>double[,] xs; int i := rangeLowerBound; <<x: {xs[i, 0], xs[i, 1], xs[i, 2]};"
    found = arrays(source, "--range 0..xs_rows --reduce quantile:0.25+quantile:0.777", xs=xs)
    for share in (0.25, 0.777):
        assert found[f"x_quantile_{share}"].tolist() == np.quantile(xs, share, axis=0).tolist()


def test_a_tally_has_the_exact_sum_of_each_cell_for_each_combination(arrays):
    xs = np.random.default_rng(3).normal(size=6000) * np.tile([1e20, 1, 1e-20, 1e-5, 1e300], 1200)
    source = ">>double[] xs; >>int k; tally double[2, 4] t; int i := rangeLowerBound; t[i % 2, i % 3] += k * xs[i];"
    found = arrays(source, "--range 0..6000 --each k=1,-2", xs=xs)
    cell = np.arange(6000) % 2 * 4 + np.arange(6000) % 3
    sums = np.array([math.fsum(xs[cell == number]) for number in range(8)]).reshape(2, 4)
    assert found["k"].tolist() == [1, -2] and np.array_equal(found["t"], [sums, -2 * sums])


def test_each_name_keeps_its_type_and_shape(arrays):
    source = """>>float[,,] a; struct P { long n; bool b; }
        <<a: a, p: P(shl(1L, 60) + 1, true), c: 'x', text: "é"; <<text: "more"; if (false) { <<never: 1; }"""
    cube = np.arange(24, dtype=np.float32).reshape(2, 3, 4)
    found = arrays(source, a=np.asfortranarray(cube))
    expected = {"a": [cube], "p_n": [2**60 + 1], "p_b": [True], "c": np.uint8([120]), "text": ["é", "more"]}
    for name, values in {**expected, "never": np.int32([])}.items():
        np.testing.assert_array_equal(found.pop(name), np.array(values), strict=True)
    assert not found


def test_columns_without_names_go_into_an_archive_too(arrays):
    source = ">>int k := 1; <<rangeLowerBound, 0.5 * k;"
    assert arrays(source, "--range 0..2 --columns 2")["value"].tolist() == [[0, 0.5], [1, 0.5]]
    found = arrays(source, "--range 0..4 --each k=1,2 --columns i,x --reduce i=hist:1..3:2+max,x=sum")
    assert {name: values.tolist() for name, values in found.items()} == {
        "k": [1, 2],
        "i_hist": [[1, 1], [1, 1]],
        "i_edges": [1, 2, 3],
        "i_below": [1, 1],
        "i_above": [1, 1],
        "i_max": [3, 3],
        "x_sum": [2, 4],
    }


def test_a_tally_goes_straight_into_a_picture(cmmc, tmp_path):
    ended = cmmc("tally int[2, 5] t; t[1, 3] += 1000; <<x: 2;", "--runs 3 --reduce sum -o t.png")
    pixels = np.asarray(Image.open(tmp_path / "t.png"))
    assert (ended.stdout, pixels.shape) == ("x_sum\n6\n", (2, 5, 3))
    assert np.argwhere((pixels != pixels[0, 0]).any(2)).tolist() == [[1, 3]]
    cmmc(">>int k; tally int[4, 3] t; t[1, 2] += k;", "--each k=1,2 -o t.png")
    pixels = np.asarray(Image.open(tmp_path / "t.png"))
    assert np.argwhere((pixels != pixels[0, 0]).any(2)).tolist() == [[1, 2], [5, 2]]


def test_a_histograms_edges_are_the_decimals_that_they_look_like(arrays):
    found = arrays("<<x: 0.003;", "--reduce hist:0..0.15:150")
    assert found["x_edges"].tolist() == [bin / 1000 for bin in range(151)] and found["x_hist"][3] == 1


@pytest.mark.parametrize("values", [[0, 0], [np.nan, np.inf], [-1.7e308, 1.7e308], [5e-324, 1e-323], [1, 1 + 2e-16]])
def test_any_values_make_a_plot(cmmc, tmp_path, values):
    source = ">>double[] xs; tally double[2, 2] t; int i := rangeLowerBound; t[i, 0] += xs[i]; <<x: xs[i];"
    ended = cmmc(source, "--range 0..2 -o out.svg", xs=np.array(values, float))
    assert ended.returncode == 0, ended.stderr
    assert len(list(ElementTree.parse(tmp_path / "out.svg").iter("{http://www.w3.org/2000/svg}image"))) == 2
