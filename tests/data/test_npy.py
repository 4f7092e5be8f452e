"""Arrays that NumPy saves read as NumPy reads them, and NumPy loads the arrays that cmmc writes."""

import io
from pathlib import Path

import numpy as np
import pytest

TYPES = {"bool": "bool", "int": "int32", "long": "int64", "float": "float32", "double": "float64"}


def through(run, kind, array):
    np.save("in.npy", array)
    run(f">>{kind}[] xs; <<xs;", "xs=@in.npy -o out.npy")
    return np.load("out.npy")


def assert_same(actual, expected):
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    np.testing.assert_array_equal(actual, expected)


@pytest.mark.parametrize("stored", ["?", "i1", "u1", "<i2", ">u2", ">i4", "<u4", "<i8", ">u8", "<f2", ">f4", ">f8"])
@pytest.mark.parametrize("kind", ["int", "double"])
def test_every_real_type_is_read(run, stored, kind):
    array = np.array([0, 1, 100, 0 if "u" in stored else -7]).astype(stored)
    assert_same(through(run, kind, array), array.astype(TYPES[kind]))


def test_every_half_precision_value_is_read_exactly(run):
    halves = np.arange(1 << 16, dtype="uint16").view("float16")
    read = through(run, "float", halves)
    assert_same(read, halves.astype("float32"))
    assert (np.signbit(read) == np.signbit(halves))[~np.isnan(halves)].all()


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("shape", [(), (1,), (5, 3), (2, 1, 3, 4), (300, 70)])
def test_every_shape_is_read_by_row(run, shape, order):
    array = np.arange(np.prod(shape), dtype="int32").reshape(shape).copy(order)
    assert_same(through(run, "int", array), array.ravel())


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
def test_every_version_is_read_from_a_pipe(run, version):
    file = io.BytesIO()
    np.lib.format.write_array(file, np.array([1.5, -2]), version)
    assert run(">>float[] xs; <<xs;", "xs=@-", stdin=file.getvalue()).stdout == b"1.5\n-2.0\n"


def test_an_integer_that_a_float_holds_becomes_one(run):
    assert through(run, "float", np.array([2**60 + 2**37])).tolist() == [2**60 + 2**37]


@pytest.mark.parametrize(
    ("kind", "array", "cause"),
    [
        ("int", np.array([[1, 2], [2**31, 4]]), "`2147483648` at [1, 0] does not fit an int"),
        ("long", np.array([2**63], "uint64"), "does not fit a long"),
        ("int", np.array([[1, 2.5], [3, 4]], order="F"), "`2.5` at [0, 1] is not a whole number"),
        ("long", np.array([np.nan]), "is not a whole number"),
        ("float", np.array([20191101], "int32"), "`20191101` at [0] is an integer that a float would round"),
        ("double", np.array([2**53 + 1]), "is an integer that a double would round"),
        ("bool", np.array([2]), "neither"),
        ("double", np.array([1j]), "complex"),
        ("double", np.array(["1"]), "not a number"),
        ("double", np.array([None]), "not a number"),
        ("double", np.zeros(1, [("a", "f8")]), "records"),
        ("double", np.zeros(1, "datetime64[s]"), "dates"),
    ],
)
def test_what_does_not_fit_is_refused(run, kind, array, cause):
    np.save("in.npy", array)
    assert cause in run(f">>{kind}[] xs; <<xs;", "xs=@in.npy", status=2).stderr


@pytest.mark.parametrize("shape", [(2_000_000_000,), (10**6, 10**6), (2**40, 2**40)])
def test_a_small_file_that_claims_a_huge_size_takes_no_memory(run, shape):
    with open("in.npy", "wb") as file:
        np.lib.format.write_array_header_2_0(file, {"descr": "<f8", "fortran_order": False, "shape": shape})
    assert "in.npy" in run(">>double[] xs;", "xs=@in.npy", status=2, memory=200 << 20).stderr


@pytest.mark.parametrize("kind", TYPES)
def test_output_keeps_its_type_and_its_extremes(run, kind):
    dtype = np.dtype(TYPES[kind])
    if dtype.kind == "f":
        values = [np.finfo(dtype).max, np.finfo(dtype).smallest_subnormal, np.nan, -np.inf, 0.1]
    else:
        values = [True, False] if kind == "bool" else [np.iinfo(dtype).min, np.iinfo(dtype).max]
    assert_same(through(run, kind, np.array(values, dtype)), np.array(values, dtype))


@pytest.mark.parametrize(
    ("source", "words", "expected"),
    [
        ("<<'a', char(255);", "", np.array([97, 255], "uint8")),
        ("<<rangeLowerBound;", "--range 0..6 --columns 3", np.arange(6, dtype="int32").reshape(2, 3)),
        ("<<rangeLowerBound, 0.5;", "--range 0..2 --columns n,x", np.array([[0, 0.5], [1, 0.5]])),
        (">>int k; <<k * rangeLowerBound;", "--each k=1,2 --range 0..4 --reduce sum", np.array([[1, 6], [2, 12]])),
        ("<<20191101, 0.5f;", "", np.array([20191101, 0.5])),
        ("<<true, char(200), -3, 9007199254740993;", "", np.array([1, 200, -3, 2**53 + 1])),
        ("<<4611686018427387904;", "--runs 4 --reduce sum", np.array([[2.0**64]])),
        ("", "", np.zeros(0)),
        ("", "--columns 3", np.zeros((0, 3))),
    ],
)
def test_columns_make_a_second_dimension(run, source, words, expected):
    assert_same(np.load(io.BytesIO(run(source, f"{words} --format npy").stdout)), expected)


def test_a_late_wider_value_widens_all_that_came_before(run):
    run("for (int i; i < 3_400_000; i++) { <<i; } <<0.5;", "-o out.npy")
    assert_same(np.load("out.npy"), np.append(np.arange(3_400_000), 0.5))


@pytest.mark.parametrize(
    ("source", "words", "integer", "table"),
    [
        ("<<0.5, 9007199254740993, 1, 2;", "--columns x,id", 2**53 + 1, "x,id\n0.5,9007199254740993\n1,2\n"),
        ("<<9223372036854775807;", "--runs 2 --reduce sum", 2**64 - 2, "18446744073709551614\n"),
    ],
)
def test_an_integer_that_would_lose_digits_is_refused_and_the_output_kept(run, source, words, integer, table):
    message = run(source, f"{words} -o out.npy", status=2).stderr
    assert f"would round the integer {integer}" in message and "out.npy.partial, as CSV" in message
    assert Path("out.npy.partial").read_text() == table
    assert not Path("out.npy").exists()
    assert run(source, f"{words} --format npy", status=2).stdout == b""


@pytest.mark.parametrize(("ending", "status", "cause"), [("assert(false);", 3, "assert"), ("", 2, "do not fill rows")])
def test_whole_rows_are_kept_when_the_array_is_not_finished(run, ending, status, cause):
    assert cause in run(f"<<1, 2, 3; {ending}", "--columns 2 -o out.npy", status).stderr
    assert np.load("out.npy.partial").tolist() == [[1, 2]]
    assert not Path("out.npy").exists()
