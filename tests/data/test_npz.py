"""The arrays of the archives that NumPy saves read as NumPy reads them."""

import io
import struct
import zipfile
from pathlib import Path

import numpy as np
import pytest

ECHO = ">>double[] xs; <<xs;"
GRID = np.arange(6000.0).reshape(20, 300)


def values(run, source, **options):
    return [float(word) for word in run(ECHO, f"'xs=@{source}'", **options).stdout.split()]


def refusal(run, source="in.npz"):
    return run(ECHO, f"xs=@{source}", status=2, memory=100 << 20).stderr


def archive(members, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile("in.npz", "w", method) as file:
        for name, contents in members.items():
            file.writestr(name, contents)


def npy(shape, data):
    file = io.BytesIO()
    np.lib.format.write_array_header_1_0(file, {"descr": "<f8", "fortran_order": False, "shape": shape})
    return file.getvalue() + data


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_an_array_is_picked_by_name_from_a_file_or_a_pipe(run, save):
    save("in.npz", grid=np.asfortranarray(GRID), x=[1], X=[2], **{"größe: net": np.int8([3, 4])})
    assert values(run, "in.npz:grid") == values(run, "in.npz:Grid") == GRID.ravel().tolist()
    assert [values(run, f"in.npz:{name}") for name in ["x", "X", "größe: net"]] == [[1], [2], [3, 4]]
    assert values(run, "-:X", stdin=Path("in.npz").read_bytes()) == [2]
    assert "it holds the arrays `grid`, `x`, `X`, `größe: net`; name one" in refusal(run)
    assert "it has no array `y`, but `grid`, `x`" in refusal(run, "in.npz:y")


def test_the_only_array_needs_no_name(run):
    np.savez("in.npz", [5, 6])
    assert values(run, "in.npz") == [5, 6]


@pytest.mark.parametrize("file", ["in.npy", "in.npz"])
def test_an_array_keeps_its_shape(run, file):
    (np.save if file == "in.npy" else np.savez)(file, np.asfortranarray(GRID))
    words = f"xs=@{file} --range xs_rows..=xs_columns --columns 2 --reduce min,max"
    assert run(">>double[] xs; <<rangeLowerBound, rangeLowerBound;", words).stdout == b"20 300\n"


def test_what_is_no_array_of_numbers_is_refused(run):
    np.savez("in.npz", names=["a"], objects=np.array([{}]))
    assert "the array `names`: its elements have the type '<U1'" in refusal(run, "in.npz:names")
    assert "the array `objects`: its elements have the type '|O'" in refusal(run, "in.npz:objects")
    for members in [{"[Content_Types].xml": "", "xl/workbook.xml": ""}, {}]:
        archive(members)
        assert "it is a workbook or another archive" in refusal(run, "in.npz:price")
    archive({"x.npy": "1,2,3"})
    assert "header is damaged" in refusal(run)
    archive({"x.npy": npy((1,), bytes(8))}, zipfile.ZIP_BZIP2)
    assert "cannot be unpacked" in refusal(run)


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_a_damaged_archive_is_refused(run, save):
    save("in.npz", grid=GRID)
    whole = Path("in.npz").read_bytes()
    Path("in.npz").write_bytes(whole[:-30])
    assert "damaged or cut short" in refusal(run)
    middle = len(whole) // 2
    Path("in.npz").write_bytes(whole[:middle] + bytes([whole[middle] ^ 1]) + whole[middle + 1 :])
    assert "the array `grid`: it is " in refusal(run)


def test_a_member_that_claims_too_much_takes_no_memory(run):
    zeros = bytes(120 << 20)
    archive({"x.npy": npy((2**30,), zeros)})
    assert "its header claims 1073741824 elements, and it holds fewer" in refusal(run)
    archive({"x.npy": npy((2**31,), zeros)})
    assert "it holds more than 2147483647 elements" in refusal(run)
    archive({"x.npy": npy((1,), zeros)})
    assert "it holds more than its header claims" in refusal(run)

    archive({"x.npy": npy((2**28,), zeros)})
    whole = bytearray(Path("in.npz").read_bytes())
    struct.pack_into("<I", whole, whole.rindex(b"PK\x01\x02") + 24, 2**31 + 128)
    Path("in.npz").write_bytes(whole)
    assert "it claims 2147483776 bytes, and holds fewer" in refusal(run)
