from concurrent.futures import ThreadPoolExecutor

import cmm
import numpy as np
import pytest

ROWS = cmm.compile("""
>>float[,] a;
>>int k := 1;
tally long[2, 2] seen;
int i := rangeLowerBound;
seen[i % 2, 1] += k;
<<row: {a[i, 0], a[i, 1] * k}, word: "w";
""")


def test_results_come_as_a_dict_with_their_types_shapes_and_parameters():
    a = np.asfortranarray([[1, 2], [3, 4], [5, 6]])
    results = ROWS.run({"a": a}, range="0..a_rows")
    np.testing.assert_array_equal(results["row"], a.astype("float32"), strict=True)
    assert results["seen"].tolist() == [[0, 2], [0, 1]] and results["word"].tolist() == ["w"] * 3
    results = ROWS.run({"a": a}, range=range(3), each={"k": [1, 2]}, reduce={"row": ["mean", "var"]})
    assert results["k"].tolist() == [1, 2] and results["row_var"].tolist() == [[4, 4], [4, 16]]
    assert results["word.k"].tolist() == [1, 1, 1, 2, 2, 2]


def test_a_wrong_shape_and_a_wrong_index_name_the_axes():
    with pytest.raises(cmm.InputError, match="`a`"):
        ROWS.run({"a": np.zeros(4)}, range=range(2))
    with pytest.raises(cmm.Trap, match=r"axis 1, which has the length 1\n  with length\(a, 0\) = 4"):
        ROWS.run({"a": np.zeros((4, 1))}, range=range(2))


def test_an_executor_gives_the_same_bits_over_several_passes():
    program = cmm.compile("tally double t; double x := random(double); t += x; <<x: {x, -x};")
    options = {"runs": 20_000, "reduce": "quantile:0.4+std"}
    with ThreadPoolExecutor(2) as pool:
        np.testing.assert_equal(program.run(executor=pool, **options), program.run(**options))
