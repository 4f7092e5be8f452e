"""Large files go in and out within a limit on memory. scripts/slow/data runs this on a release build."""

import resource
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

SUM = ">>double[] xs; double sum; for (int i; i < length(xs); i++) { sum += xs[i]; } <<length(xs), sum;"
MEGABYTE = 1_000_000


def timed(run, label, *arguments, **options):
    def seconds():
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    before = seconds()
    ended = run(*arguments, **options)
    print(f"\n{label}: {seconds() - before:.2f} s of CPU", end="")
    return ended


def save(form, values):
    """Gives the word after `@`."""
    if form == "npy":
        np.save("in.npy", np.asfortranarray(values.reshape(-1, 1000)))
        return "in.npy"
    cells = list(map(repr, values.tolist()))
    start, between, end = {
        "one a line": ("", "\n", "\n"),
        "one row": ("", ",", "\n"),
        "decimal commas": ("x;\n", ";\n", ";\n"),
        "column": ("day,x\n2024-01-02,", "\n2024-01-02,", "\n"),
        "json": ("[", ", ", "]"),
    }[form]
    text = start + between.join(cells) + end
    Path("in").write_text(text.replace(".", ",") if form == "decimal commas" else text)
    return "in:x" if form == "column" else "in"


@pytest.mark.parametrize("count", [10**6, 10**7])
@pytest.mark.parametrize("form", ["one a line", "one row", "decimal commas", "column", "json", "npy"])
def test_numbers_load_within_a_few_times_their_array(run, form, count):
    values = np.random.default_rng(3).integers(0, 10**6, count) / 16
    source = save(form, values)
    factor = 4 if form in ("json", "npy") else 2
    ended = timed(run, f"{count} numbers, {form}", SUM, f"xs=@{source}", memory=factor * values.nbytes + 100 * MEGABYTE)
    assert ended.stdout.decode().split() == [str(count), repr(float(values.sum()))]
    Path(source.removesuffix(":x")).unlink()


@pytest.mark.parametrize("name", ["out.npy", "out.png"])
def test_a_hundred_million_values_are_written_within_200_mb(run, name, monkeypatch):
    source = "for (int i := rangeLowerBound; i < rangeUpperBound; i++) { <<i % 251; }"
    timed(run, name, source, f"--range 0..1e8 --columns 10000 -o {name}", memory=200 * MEGABYTE)
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", None)
    written = np.load(name, mmap_mode="r") if name == "out.npy" else np.asarray(Image.open(name))
    assert written.shape == (10000, 10000)
    np.testing.assert_array_equal(written[-1], np.arange(10**8 - 10000, 10**8) % 251)
    Path(name).unlink()
