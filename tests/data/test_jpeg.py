"""JPEG pictures that Pillow saves give the pixels that Pillow sees."""

import io
import struct
from pathlib import Path

import numpy as np
import pytest
from PIL import ExifTags, Image, ImageOps

DESCRIBE = ">>int[] img; >>int img_width, img_height, img_channels; <<img_height, img_width, img_channels, img;"


def photo(mode="RGB", width=53, height=37):
    """Slopes, an edge and some noise."""
    y, x = np.mgrid[:height, :width]
    levels = np.stack([4 * x, 6 * y, 200 * (x > y)], axis=2) + np.random.default_rng(1).integers(
        0, 30, (height, width, 3)
    )
    return Image.fromarray(levels.clip(0, 255).astype("uint8")).convert(mode)


def saved(image, **options):
    file = io.BytesIO()
    image.save(file, "JPEG", **options)
    return file.getvalue()


def pixels(run, file):
    numbers = [int(word) for word in run(DESCRIBE, "img=@-", stdin=file).stdout.split()]
    return np.array(numbers[3:]).reshape(numbers[:3])


def assert_as_pillow_shows(run, file):
    expected = np.atleast_3d(ImageOps.exif_transpose(Image.open(io.BytesIO(file))))
    assert pixels(run, file).tolist() == expected.tolist()


@pytest.mark.parametrize("progressive", [False, True])
@pytest.mark.parametrize(("mode", "subsampling"), [("L", 0), ("RGB", 0), ("RGB", 1), ("RGB", 2)])
@pytest.mark.parametrize("size", [(53, 37), (32, 16), (18, 34), (1, 1)])
def test_every_usual_kind_is_read(run, mode, subsampling, progressive, size):
    assert_as_pillow_shows(run, saved(photo(mode, *size), subsampling=subsampling, progressive=progressive))


@pytest.mark.parametrize(
    "options", [{"restart_marker_blocks": 2}, {"keep_rgb": True}, {"quality": 100}, {"quality": 1}]
)
def test_other_settings_are_read(run, options):
    assert_as_pillow_shows(run, saved(photo(), **options))


@pytest.mark.parametrize("interval", [1, 2, 5, 7, 1000])
def test_a_progressive_picture_may_have_restarts_and_fill_bytes(run, interval):
    file = saved(photo(), progressive=True, restart_marker_blocks=interval)
    assert_as_pillow_shows(run, file)
    assert_as_pillow_shows(run, file.replace(b"\xff\xc4", b"\xff\xff\xff\xc4"))


def test_what_follows_the_picture_is_left_alone(run):
    """Phones put a film or a second picture there."""
    assert_as_pillow_shows(run, saved(photo()) + saved(photo("L")) + bytes(100))


@pytest.mark.parametrize("mode", ["L", "RGB"])
@pytest.mark.parametrize("orientation", range(10))
def test_a_photo_is_turned_upright(run, mode, orientation):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    assert_as_pillow_shows(run, saved(photo(mode), exif=exif))


def test_damaged_notes_do_not_hide_the_orientation(run):
    entries = struct.pack("<HHII", 0x10F, 2, 99, 9999) + struct.pack("<HHII", 0x112, 3, 1, 6)
    exif = b"Exif\0\0II*\0" + struct.pack("<IH", 8, 2) + entries + bytes(4)
    assert pixels(run, saved(photo(), exif=exif)).shape == (53, 37, 3)
    assert pixels(run, saved(photo(), exif=b"Exif\0\0nonsense")).shape == (37, 53, 3)


@pytest.mark.parametrize("kind", ["JPEG", "PNG"])
def test_a_range_can_use_the_size_that_the_program_does_not_read(run, kind):
    photo().save("in", kind)
    for size, count in [("img_height", 37), ("img_width-1", 52), ("img_length", 37 * 53 * 3), ("length(img,2)", 3)]:
        words = f"img=@in --range '0..{size}' --reduce count"
        assert int(run(">>float[] img; <<rangeLowerBound;", words).stdout) == count


def test_cmyk_is_refused(run):
    assert "is in CMYK" in run(DESCRIBE, "img=@-", status=2, stdin=saved(photo("CMYK"))).stderr


@pytest.mark.parametrize("options", [{}, {"progressive": True}, {"restart_marker_blocks": 2}])
def test_a_picture_that_is_cut_short_or_has_a_hole_is_refused(run, options):
    whole = saved(photo(), **options)
    for length in [*range(3, len(whole) - 3, 41), whole.rindex(b"\xff\xda"), len(whole) - 4]:
        assert "cut short" in run(DESCRIBE, "img=@-", status=2, stdin=whole[:length]).stderr, length
    scan = whole.rindex(b"\xff\xda")
    for length in [scan + 20, (scan + len(whole)) // 2, len(whole) - 12]:
        assert "the picture is" in run(DESCRIBE, "img=@-", status=2, stdin=whole[:length] + b"\xff\xd9").stderr


@pytest.mark.parametrize("marker", [b"\xff\xc0", b"\xff\xc2"])
@pytest.mark.parametrize(("side", "cause"), [(11_000, "cut short"), (65_535, "the limit"), (0, "JPEG")])
def test_a_small_file_that_claims_a_huge_size_takes_no_memory(run, marker, side, cause):
    whole = saved(photo(), progressive=marker == b"\xff\xc2")
    at = whole.index(marker) + 5
    Path("in.jpg").write_bytes(whole[:at] + struct.pack(">HH", side, side or 53) + whole[at + 4 :])
    assert cause in run(DESCRIBE, "img=@in.jpg", status=2, memory=100 << 20).stderr
