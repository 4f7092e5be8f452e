from decimal import Decimal
from fractions import Fraction

import cmm
import numpy as np
import pytest

DTYPES = {"bool": "?", "char": "u1", "int": "i4", "long": "i8", "float": "f4", "double": "f8"}


def echo(kind, values):
    program = cmm.compile(f">>{kind}[] xs; for (int i; i < length(xs); i++) {{ <<xs[i]; }}")
    return program.run(inputs={"xs": values})


def scalar(kind, value):
    return cmm.compile(f">>{kind} x; <<x;").run(inputs={"x": value}).item()


@pytest.mark.parametrize("kind", DTYPES)
def test_arrays_of_every_real_type_and_byte_order(kind):
    for code in np.typecodes["AllInteger"] + np.typecodes["Float"] + "?O":
        for order in "<>":
            result = echo(kind, np.array([1, 0, 1], np.dtype(code).newbyteorder(order)))
            assert result.dtype == DTYPES[kind] and result.tolist() == [1, 0, 1], code


def test_arrays_of_any_layout_are_read_by_row():
    grid = np.arange(24.0).reshape(2, 3, 4)
    unaligned = np.frombuffer(b"\0" + grid.tobytes(), offset=1)
    field = np.array([(1, 2.5), (3, 4.5)], "u1,f8")["f1"]
    layouts = [grid, grid.T, np.asfortranarray(grid), grid[::-1, 1:, ::2], np.broadcast_to(grid[0, 0], (3, 4))]
    for array in [*layouts, unaligned, field, np.ma.array(grid), memoryview(grid)]:
        assert echo("double", array).tolist() == np.asarray(array).ravel().tolist()
    assert echo("int", np.empty((0, 3))).size == 0


def test_lists_keep_every_digit():
    assert echo("long", [2**53 + 1, 2.0, np.int8(3), True]).tolist() == [2**53 + 1, 2, 3, 1]
    assert echo("int", [[1, 2], (3,), np.array([[4], [5]]), range(6, 8)]).tolist() == [1, 2, 3, 4, 5, 6, 7]
    assert echo("long", np.array([2**62 + 1], np.longdouble)).tolist() == [int(np.longdouble(2**62 + 1))]
    assert echo("double", [2**200, Fraction(1, 4), Decimal("0.1"), Decimal("1e23")]).tolist() == [
        2**200,
        0.25,
        0.1,
        1e23,
    ]
    assert echo("float", [20191102, 20191101.0]).tolist() == [20191102, 20191100], "only a float is rounded"
    assert np.signbit(echo("double", [-0.0])[0]) and np.isnan(echo("float", [np.nan])[0])


class Frame:
    """Like a table of pandas, it is an array but iterates over its labels."""

    def __array__(self, dtype=None, copy=None):
        return np.array([[7, 8]])

    def __iter__(self):
        return iter([0, 1])


def test_what_is_like_an_array_is_read_as_one_also_in_a_list():
    assert echo("int", Frame()).tolist() == [7, 8] and echo("int", [Frame(), Frame()]).tolist() == [7, 8, 7, 8]


def length(values, axis):
    program = cmm.compile(">>double[] a; <<rangeLowerBound;")
    return len(program.run({"a": values}, range=f"0..length(a, {axis})"))


def test_arrays_and_nested_lists_keep_their_shape():
    cube = np.arange(24).reshape(2, 3, 4)
    nested = [cube.tolist(), list(cube), (map(tuple, plane) for plane in cube)]
    for values in [cube, np.asfortranarray(cube), cube.astype("O"), cube.astype(np.longdouble), cube > 3, *nested[:2]]:
        assert [length(values, axis) for axis in range(3)] == [2, 3, 4]
    assert [length(nested[2], 2), length(cube.T, 0), length(np.empty((0, 3)), 1), length([[], []], 0)] == [4, 4, 3, 2]
    with pytest.raises(ValueError, match="no axis 1: it holds a list of length 3"):
        length([1, np.array(2), 3], 1)


@pytest.mark.parametrize(
    "values, place",
    [
        ([[1, 2], [3], [4, 5]], "item [1] has the shape (1,), and those before it (2,)"),
        ([1, [2]], "item [1] has the shape (1,), and those before it ()"),
        ([[[1], [2]], [[3], 4]], "item [1, 1] has the shape (), and those before it (1,)"),
        (np.array([[1, 2], [3]], "O"), "item [1] has the shape (1,)"),
    ],
)
def test_ragged_lists_have_no_axes(values, place):
    with pytest.raises(ValueError, match="rows of different lengths") as raised:
        length(values, 0)
    assert place in str(raised.value)


def test_logarithmic_steps_are_those_of_numpy():
    program = cmm.compile(">>double x; <<x;")
    for text, expected in [
        ("0.3..=7e5:log37", np.geomspace(0.3, 7e5, 37)),
        ("-5..-1e-4:log10", np.geomspace(-5, -1e-4, 10, endpoint=False)),
    ]:
        np.testing.assert_allclose(program.run(each={"x": text}), expected, rtol=1e-14)
    nearest = [float(Decimal(3) * (Decimal(1000) / 3) ** (Decimal(k) / 499)) for k in range(500)]
    assert program.run(each={"x": "3..=1000:log500"}).tolist() == nearest


def test_scalars_and_texts():
    for value in [3, 3.0, np.uint64(3), np.float16(3), np.array(3), Decimal(3)]:
        assert scalar("int", value) == 3
    assert [scalar("bool", np.True_), scalar("char", "A"), scalar("double", 2**64)] == [True, 65, 2.0**64]
    program = cmm.compile(">>char[] t; <<t; <<length(t);")
    assert program.run({"t": "né"}).tolist() == program.run({"t": np.str_("né")}).tolist() == ["né", 3]
    [odd, _] = program.run({"t": b"\xff"})
    assert program.run({"t": odd}).tolist() == [odd, 1]


def endless_list():
    values = []
    values.append(values)
    return values


@pytest.mark.parametrize(
    "kind, values, cause",
    [
        ("int", [1, 2.5], "2.5, which is element 1"),
        ("int", np.array([2**31]), "2147483648"),
        ("long", np.array([2**63], "u8"), "9223372036854775808"),
        ("long", [2**200], "cannot hold 1.6"),
        ("long", [Decimal(-(2**63) - 1)], "cannot hold -9223372036854775809"),
        ("float", [20191101], "cannot hold 20191101"),
        ("float", np.array([20191101], "i4"), "cannot hold 20191101"),
        ("double", np.array([2**53 + 1]), "cannot hold 9007199254740993"),
        ("double", [10**40], "any type would round"),
        ("int", np.array([np.nan]), "NaN"),
        ("char", np.array([-1], "i1"), "-1"),
        ("bool", [2], "cannot hold 2"),
        ("float", np.array([1e39]), "1e39"),
        ("double", [10**400], "too large"),
        ("double", np.array([1j]), "complex128"),
        ("double", np.array(["2026"], "M8[Y]"), "datetime64"),
        ("double", np.array(["1"]), "<U1"),
        ("double", np.ma.array([1, 2], mask=[0, 1]), "masked"),
        ("double", [1, None], "None"),
        ("double", ["1"], "'1'"),
        ("double", {1, 2}, "not a real number"),
        ("double", "1,2", "a text"),
        ("double", 1.0, "not a list"),
        ("double", range(2**40), "more than 2147483647 elements"),
        ("double", np.broadcast_to(0, 2**40), "more than 2147483647 elements"),
        ("double", endless_list(), "deep"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_inputs_raise_value_error(kind, values, cause):
    with pytest.raises(ValueError, match="`xs`") as raised:
        echo(kind, values)
    assert cause in str(raised.value)


@pytest.mark.parametrize(
    "keywords, cause",
    [
        ({}, "`n` .int. is missing$"),
        ({"inputs": {"m": 1}}, "the nearest is `n`"),
        ({"inputs": {"n": [1]}}, "not one number"),
        ({"inputs": [1]}, "must be a dict"),
        ({"inputs": {1: 1}}, "must be a text"),
        ({"inputs": {"n": 1}, "each": {"n": [1]}}, "more than once"),
        ({"each": {"n": 1}}, "not a list"),
        ({"each": {"n": [0.5]}}, "cannot hold 0.5"),
    ],
)
def test_inputs_must_match_the_program(keywords, cause):
    with pytest.raises(ValueError, match=cause):
        cmm.compile(">>int n; <<n;").run(**keywords)
