"""Pictures that Pillow saves give the pixels that Pillow sees, and Pillow opens the pictures that cmmc writes."""

import struct
import zlib
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

COPY = ">>float[] img; >>int img_width, img_height; <<img;"
DESCRIBE = ">>int[] img; >>int img_width, img_height, img_channels; <<img_height, img_width, img_channels, img;"
DEEP_COPY = ">>int[] img; >>int img_width, img_height, img_max; <<img;"
LEVELS = [[5, 200], [900, 65535]]
ECHO = ">>double[] xs; <<xs;"


def noise(channels):
    return np.random.default_rng(1).integers(0, 256, (5, 7, channels), dtype="uint8")


def picture(channels):
    return Image.fromarray(noise(channels).squeeze())


def pixels(run):
    numbers = [int(word) for word in run(DESCRIBE, "img=@in.png").stdout.split()]
    return np.array(numbers[3:]).reshape(numbers[:3])


def opened(name="out.png"):
    with Image.open(name) as image:
        return image.mode, np.asarray(image).tolist()


def write_png(width, height, depth, rows, interlaced=0, colour=0):
    def chunk(kind, body):
        return struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))

    header = chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, depth, colour, 0, 0, interlaced))
    Path("in.png").write_bytes(
        b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", zlib.compress(rows)) + chunk(b"IEND", b"")
    )


@pytest.mark.parametrize("channels", [1, 2, 3, 4])
def test_pixels_come_by_row_with_channels_interleaved(run, channels):
    picture(channels).save("in.png")
    np.testing.assert_array_equal(pixels(run), noise(channels))


@pytest.mark.parametrize(
    ("stored", "options", "seen"), [("1", {}, "L"), ("P", {}, "RGB"), ("P", {"transparency": 0}, "RGBA")]
)
def test_bits_and_palettes_become_levels(run, stored, options, seen):
    picture(3).convert(stored).save("in.png", **options)
    with Image.open("in.png") as image:
        np.testing.assert_array_equal(pixels(run).squeeze(), np.asarray(image.convert(seen)))


def save_deep(levels=LEVELS):
    Image.fromarray(np.array(levels, "uint16")).save("in.png")


@pytest.mark.parametrize("kind", ["int", "long", "float", "double"])
def test_a_program_that_reads_the_highest_level_gets_the_levels_as_stored(run, kind):
    def numbers():
        source = f">>{kind}[] img; >>{kind} img_max; <<img_max, img;"
        return [float(word) for word in run(source, "img=@in.png").stdout.split()]

    save_deep()
    assert numbers() == [65535, 5, 200, 900, 65535]
    Image.fromarray(np.array([[5, 200]], "uint8")).save("in.png")
    assert numbers() == [255, 5, 200]


@pytest.mark.parametrize(("kind", "dtype"), [("float", "float32"), ("double", "float64")])
def test_any_other_floating_array_gets_every_level_as_a_fraction(run, kind, dtype):
    levels = np.arange(1 << 16)
    save_deep(levels.reshape(256, 256))
    run(f">>{kind}[] img; <<img;", "img=@in.png -o out.npy")
    np.testing.assert_array_equal(np.load("out.npy"), levels.astype(dtype) / 257)


def test_any_other_integer_array_takes_only_levels_that_need_no_fraction(run):
    save_deep([[0, 257 * 100, 65535]])
    assert pixels(run).ravel().tolist() == [0, 100, 255]
    assert run(">>long x; <<x;", "--each x=@in.png").stdout == b"0\n100\n255\n"
    save_deep()
    message = run(DESCRIBE, "img=@in.png", status=2).stderr
    assert "its level 5 is no whole number" in message and "`>>int img_max;`" in message
    assert "its level 5" in run(">>long x; <<x;", "--each x=@in.png", status=2).stderr


@pytest.mark.parametrize("options", ["", "--columns 2", "--channels 1", "--checkpoint c"])
def test_a_picture_that_takes_the_size_of_the_input_takes_its_depth(run, options):
    save_deep()
    assert run(DEEP_COPY, f"img=@in.png -o out.png {options}").stderr == ""
    assert opened()[1] == LEVELS


@pytest.mark.parametrize(("colour", "channels"), [(4, 2), (2, 3), (6, 4)])
def test_sixteen_bits_of_colour_and_opacity_go_in_and_out(run, colour, channels):
    levels = np.arange(2 * channels) * 9001 + 1
    write_png(2, 1, 16, b"\0" + levels.astype(">u2").tobytes(), colour=colour)
    run(DEEP_COPY, "img=@in.png -o out.png")
    # Pillow keeps only the high bytes of such pictures.
    assert opened() == opened("in.png")
    assert run(DEEP_COPY, "img=@out.png").stdout.split() == [b"%d" % level for level in levels]


def test_white_and_the_cut_off_follow_the_depth(run):
    save_deep()
    reads = ">>int[] img; >>float img_width, img_height, img_max;"
    run(f"{reads} <<true, false, false, true;", "img=@in.png -o out.png")
    assert opened()[1] == [[65535, 0], [0, 65535]]
    assert "1 values lie outside 0 to 65535" in run(f"{reads} <<1, 256, 3, 70000;", "img=@in.png -o out.png").stderr
    assert opened()[1] == [[1, 256], [3, 65535]]


def test_any_other_picture_has_eight_bits(run):
    save_deep()
    run(COPY, "img=@in.png -o out.png")
    assert opened() == ("L", [[0, 1], [4, 255]])
    run(DEEP_COPY, "img=@in.png -o out.png --colormap grey")
    assert opened() == ("RGB", [[[0] * 3, [0] * 3], [[3] * 3, [255] * 3]])
    run(DEEP_COPY.replace("<<img", "<<7"), "img=@in.png -o out.png --columns 1")
    assert opened() == ("L", [[7]])


def test_an_interlaced_picture_comes_in_order(run):
    write_png(2, 2, 8, bytes([0, 10, 0, 20, 0, 30, 40]), interlaced=1)
    assert pixels(run).squeeze().tolist() == opened("in.png")[1] == [[10, 20], [30, 40]]


def test_a_char_array_takes_the_file_and_a_given_width_stands(run):
    picture(1).save("in.png")
    size = Path("in.png").stat().st_size
    assert run(">>char[] img; <<length(img);", "img=@in.png").stdout == b"%d\n" % size
    assert run(">>int[] img; >>long img_width; <<img_width;", "img_width=3 img=@in.png").stdout == b"3\n"


@pytest.mark.parametrize(("side", "cause"), [(11_000, "cut short"), (100_000, "the limit"), (2**31 - 1, "the limit")])
def test_a_small_file_that_claims_a_huge_size_takes_no_memory(run, side, cause):
    write_png(side, side, 8, bytes(100))
    assert cause in run(DESCRIBE, "img=@in.png", status=2, memory=100 << 20).stderr


def test_a_damaged_or_foreign_picture_is_refused(run):
    picture(3).save("in.png")
    whole = Path("in.png").read_bytes()
    for kind in ["GIF", "TIFF", "WebP", "BMP"]:
        picture(3).save("other", kind)
        assert f"it is a {kind} picture" in run(DESCRIBE, "img=@other", status=2).stderr
    assert "cut short" in run(DESCRIBE, "img=@-", status=2, stdin=whole[:80]).stderr
    assert "damaged" in run(DESCRIBE, "img=@-", status=2, stdin=whole[:80] + b"?" + whole[81:]).stderr


@pytest.mark.parametrize("channels", [1, 2, 3, 4])
@pytest.mark.parametrize("options", ["", "--columns 7", "--columns 7 --channels {}"])
def test_a_picture_comes_out_as_it_went_in(run, channels, options):
    picture(channels).save("in.png")
    assert run(COPY, f"img=@in.png -o out.png {options.format(channels)}").stderr == ""
    assert opened() == opened("in.png")


@pytest.mark.parametrize("options", ["--colormap viridis", "--columns 7 --colormap viridis", "--channels 2"])
def test_a_palette_that_changes_the_height_is_told(run, options):
    picture(4).save("in.png")
    assert "outputs 4 values for each" in run(COPY, f"img=@in.png -o out.png {options}").stderr


@pytest.mark.parametrize(("options", "width"), [("--columns 7 --channels 1", 7), ("--columns 21", 21)])
def test_one_channel_or_another_width_gives_grey(run, options, width):
    picture(3).save("in.png")
    assert run(COPY, f"img=@in.png -o out.png {options}").stderr == ""
    assert opened() == ("L", noise(3).reshape(-1, width).tolist())


def test_a_sweep_is_a_heat_map_but_its_parameters_are_never_pixels(run):
    source, sweep = ">>int a, b; <<10 * a + b;", "--each a=1,2 --each b=0..3 -o out.png"
    for columns in ["", "--columns 1"]:
        assert "for a heat map" in run(source, f"{sweep} --reduce mean {columns}", status=2).stderr
    run(source, f"{sweep} --columns 3")
    assert opened() == ("L", [[10, 11, 12], [20, 21, 22]])


def test_a_picture_of_many_batches_is_whole(run):
    run("for (int i; i < 3 * 500 * 300; i++) { <<i % 251; }", "--columns 500 --channels 3 -o out.png")
    assert opened() == ("RGB", (np.arange(3 * 500 * 300) % 251).reshape(300, 500, 3).tolist())


def test_grey_levels_are_rounded_and_cut_off_with_a_warning(run):
    assert "2 values lie outside" in run(ECHO, "xs=-3,0.4,127.5,255.4,1e9,NaN --columns 3 -o out.png").stderr
    assert opened() == ("L", [[0, 0, 128], [255, 255, 0]])
    assert "the picture is black" in run(ECHO, "xs=0,0.5,1 --columns 3 -o out.png").stderr
    run("<<true, false;", "--columns 2 -o out.png")
    assert opened() == ("L", [[255, 0]])


@pytest.mark.parametrize("values", ["-5,0,5", "-1.7e308,0,1.7e308", "0,5e-324,1e-323"])
def test_a_colormap_spans_the_finite_values(run, values):
    run(ECHO, f"xs={values},-inf,inf,NaN --columns 3 --colormap viridis -o out.png")
    low, middle, high = [68, 1, 84], [32, 145, 140], [253, 231, 37]
    assert opened() == ("RGB", [[low, middle, high], [low, high, [0, 0, 0]]])


def test_the_colormaps_differ_and_one_value_takes_the_lowest_colour(run):
    names = ["viridis", "magma", "inferno", "plasma", "cividis", "turbo", "bluered", "grey"]
    scales = {}
    for name in names:
        run(ECHO, f"xs=1,2,3 --columns 3 --colormap {name} -o out.png")
        scales[name] = opened()[1][0]
    assert len(set(map(str, scales.values()))) == len(names)
    assert scales["grey"] == [[0] * 3, [128] * 3, [255] * 3]
    assert [np.argmax(colour) for colour in scales["bluered"][::2]] == [2, 0]
    run(ECHO, "xs=7 --columns 1 --colormap viridis -o out.png")
    assert opened()[1] == [scales["viridis"][:1]]


def test_whole_rows_are_kept_after_a_trap(run):
    run("<<1, 2, 3; assert(false);", "--columns 2 -o out.png", status=3)
    assert opened("out.png.partial") == ("L", [[1, 2]])
    assert not Path("out.png").exists()
