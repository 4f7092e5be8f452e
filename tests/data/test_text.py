"""Tables and JSON that Python writes are read exactly, and Python reads back those that cmmc writes."""

import csv
import json
from pathlib import Path

import numpy as np
import pytest

ECHO = ">>double[] xs; <<xs;"
VALUES = np.random.default_rng(2).normal(size=(40, 3)) * np.logspace(-300, 300, 40)[:, None]


@pytest.mark.parametrize("delimiter", [" ", ",", "\t", ";"])
def test_what_savetxt_writes_reads_whole_and_by_column(run, delimiter):
    np.savetxt("in.txt", VALUES, delimiter=delimiter, header=delimiter.join("abc"))
    for source, expected in [("in.txt", VALUES.ravel()), ("in.txt:A", VALUES[:, 0]), ("in.txt:c", VALUES[:, 2])]:
        run(ECHO, f"xs=@{source} -o out.npy")
        np.testing.assert_array_equal(np.load("out.npy"), expected)


@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
@pytest.mark.parametrize(("encoding", "delimiter"), [("utf-8-sig", ","), ("cp1252", ";"), ("utf-16", "\t")])
def test_a_column_is_found_among_awkward_text(run, encoding, delimiter, quoting):
    notes = ['5" pipe', "Müller, A.; B.", "two\r\nlines", "", "# 1", "a\tb"]
    with open("in.csv", "w", encoding=encoding, newline="") as file:
        rows = [[note, "2024-01-02", number + 0.5] for number, note in enumerate(notes)]
        csv.writer(file, delimiter=delimiter, quoting=quoting).writerows([["Note", "Day", "Price"], *rows])
    assert run(ECHO, "xs=@in.csv:price").stdout.split() == [b"%d.5" % number for number in range(len(notes))]


def test_floats_survive_every_text_format(run):
    Path("in.json").write_text(json.dumps(VALUES.tolist()))
    for name in ["out.txt", "out.csv", "out.json"]:
        run(ECHO, f"xs=@in.json --columns 3 -o {name}")
    np.testing.assert_array_equal(np.loadtxt("out.txt"), VALUES)
    np.testing.assert_array_equal(np.loadtxt("out.csv", delimiter=","), VALUES)
    assert json.loads(Path("out.json").read_text()) == VALUES.tolist()


def test_json_is_strictly_valid_with_nan_and_stray_bytes(run):
    out = run('<<0.0 / 0.0, -1.0 / 0.0, "a\\xFF\\0\\"", char(200);', "--format json").stdout
    assert json.loads(out.decode(), parse_constant=pytest.fail) == ["NaN", "-inf", 'a\udcff\0"', "\udcc8"]


def test_no_text_in_a_csv_file_starts_a_formula_or_another_cell(run):
    run('<<"=1+1", "+1", "-x", "@A1", "\\t=1", "a,=1", "a\\"\\n=1", -1;', "--columns 8 -o out.csv")
    with open("out.csv", newline="") as file:
        assert list(csv.reader(file)) == [["'=1+1", "'+1", "'-x", "'@A1", "'\t=1", "a,=1", 'a"\n=1', "-1"]]
