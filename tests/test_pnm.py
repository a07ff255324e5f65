"""PBM, PGM, PPM, PAM and PFM."""

import subprocess

import numpy as np
import pytest

from harness import need
from reference import agree_all


def raw(pixels, maxval=255):
    height, width = pixels.shape[:2]
    header = f"P{3 + pixels.ndim}\n{width} {height}\n{maxval}\n"
    return header.encode() + pixels.astype(">u2" if maxval > 255 else "u1").tobytes()


def pam(pixels, tuple_type, maxval=255):
    height, width, depth = pixels.shape
    header = f"P7\nWIDTH {width}\nHEIGHT {height}\nDEPTH {depth}\nMAXVAL {maxval}\nTUPLTYPE {tuple_type}\nENDHDR\n"
    return header.encode() + pixels.astype(">u2" if maxval > 255 else "u1").tobytes()


def identity(fftconv, content, *flags):
    return fftconv.run("-k", "identity", *flags, stdin=content).stdout


def decoded(fftconv, content, *flags):
    (fftconv.folder / "in.pnm").write_bytes(content)
    fftconv.run("-k", "identity", *flags, "-o", "out.npy", "in.pnm")
    return fftconv.get("out.npy")


@pytest.mark.parametrize(
    ("suffix", "channels", "dtype"),
    [
        (".pgm", (), "u1"),
        (".pgm", (), "u2"),
        (".ppm", (3,), "u1"),
        (".ppm", (3,), "u2"),
        (".pfm", (), "f4"),
        (".pfm", (3,), "f4"),
    ],
)
def test_agrees_with_opencv(fftconv, suffix, channels, dtype):
    pixels, kernel = fftconv.noise((41, 67, *channels), dtype), fftconv.kernel((4, 7))
    agree_all(fftconv.convolve(pixels, kernel, suffix=suffix), pixels, kernel)


@pytest.mark.parametrize(
    "content",
    [
        b"P5 3 2 255 \n\x01\x02\x03#\xff",
        b"P5\n# two\n#comments\n3\t2 # more\n255\n\n\x01\x02\x03#\xff",
        b"P5\r\n3 2\r\n255\r\n\n\x01\x02\x03#\xff",
        b"P5\n3 2\n255\r\n\x01\x02\x03#\xff\n\n",
        b"P2\n3 2\n255\n10 1 2\n3 35 255",
        b"P2\r\n3 2\r\n255\r\n010  1 2 # a row\r\n3 35\r\n255\r\n\r\n",
        b"P7\n# made by hand\nHEIGHT 2\nWIDTH 3\nMAXVAL 255\nDEPTH 1\nENDHDR\n\n\x01\x02\x03#\xff",
    ],
)
def test_every_spelling_gives_the_same_samples(fftconv, content):
    assert decoded(fftconv, content).tolist() == [[10, 1, 2], [3, 35, 255]]


def test_bitmaps_become_grey(fftconv):
    black = fftconv.noise((9, 21)) > 0.5
    packed = b"P4 21 9\n" + np.packbits(black, axis=1).tobytes()
    plain = b"P1 21 9\n" + b"\n".join(bytes(row + ord("0")) for row in black.astype("u1"))
    for content in packed, plain:
        assert (decoded(fftconv, content) == 255 * ~black).all()
        assert (decoded(fftconv, content, "--region=10x3+5+4") == 255 * ~black[4:7, 5:15]).all()


def test_small_maxval_is_stretched(fftconv):
    pixels = np.arange(16).reshape(2, 8)
    assert (decoded(fftconv, raw(pixels, 15)) == 17 * pixels).all()


def test_deep_maxval_is_kept_and_results_saturate_at_it(fftconv):
    pixels = fftconv.rng.integers(0, 4096, (5, 6))
    assert (decoded(fftconv, raw(pixels, 4095), "--gain=4") == 4 * pixels).all()
    assert identity(fftconv, raw(pixels, 4095)) == raw(pixels, 4095)
    done = fftconv.run("-k", "identity", "--gain=4", stdin=raw(pixels, 4095))
    assert done.stdout == raw(np.minimum(4 * pixels, 4095), 4095) and "saturated" in done.stderr
    assert identity(fftconv, raw(pixels, 4095), "--output-nodata=65535") == raw(pixels, 65535)


def test_a_sharpened_deep_picture_does_not_turn_dark(fftconv):
    done = fftconv.run("--kernel=-1,3,-1", stdin=raw(np.array([[500, 500, 1000, 1000]]), 1023))
    assert (done.stdout, done.stderr) == (raw(np.array([[500, 0, 1023, 1000]]), 1023), "")


@pytest.mark.parametrize(
    ("tuple_type", "depth"), [("GRAYSCALE", 1), ("GRAYSCALE_ALPHA", 2), ("RGB_ALPHA", 4), ("CMYK", 4), ("BANDS", 6)]
)
def test_pam_keeps_its_tuple_type(fftconv, tuple_type, depth):
    content = pam(fftconv.noise((5, 6, depth), "u1") | 1, tuple_type)
    assert identity(fftconv, content) == content


def test_maxval_is_white(fftconv):
    image = b"P5 2 1 1023\n\0\0\3\xff"
    assert fftconv.run("-k", "identity", "--type=u8", "--rescale", stdin=image).stdout.endswith(b"255\n\0\xff")
    assert fftconv.run("-k", "identity", "--type=u16", "--rescale", stdin=image).stdout.endswith(b"65535\n\0\0\xff\xff")
    assert fftconv.run("-k", "box:2,1", "--mode=valid", "--linear", stdin=image).stdout.endswith(b"1023\n\2\xf0")


def test_premultiplied_colour_is_divided_by_alpha(fftconv):
    source = fftconv.put("in.tif", np.uint8([[[10, 20, 51, 51]]]), extrasamples=["assocalpha"])
    assert fftconv.run("-k", "identity", "-f", "pnm", source).stdout.endswith(bytes([50, 100, 255, 51]))


def test_alpha_at_maxval_is_opaque(fftconv):
    source = pam(np.array([[[700, 1023]]]), "GRAYSCALE_ALPHA", 1023)
    assert decoded(fftconv, source).tolist() == [[[700, 65535]]]
    assert identity(fftconv, source).split() == source.split()
    assert identity(fftconv, source, "--gain=2") == pam(np.array([[[1023, 1023]]]), "GRAYSCALE_ALPHA", 1023)


@pytest.mark.parametrize("ending", [b"\n", b" \n", b"    \n", b" "])
def test_a_padded_pfm_header(fftconv, ending):
    pixels = np.array([[0.1, 2, -3, 4e9, 5]], "f4")
    assert np.array_equal(decoded(fftconv, b"Pf\n5 1\n-1" + ending + pixels.astype("<f4").tobytes()), pixels)


def test_netpbm_reads_what_we_write(fftconv):
    need("pamfile")
    content = identity(fftconv, pam(fftconv.noise((5, 6, 4), "u2") >> 6, "RGB_ALPHA", 1023) + raw(np.eye(4), 1000))
    assert (
        subprocess.run(["pamfile", "-count"], input=content, capture_output=True, check=True).stdout.split()[1] == b"2"
    )


def test_big_endian_pfm_with_a_scale(fftconv):
    pixels = fftconv.noise((4, 5))
    assert np.allclose(decoded(fftconv, b"Pf\n5 4\n2.5\n" + (2.5 * pixels[::-1]).astype(">f4").tobytes()), pixels)


def test_images_in_a_row_are_pages(fftconv):
    content = raw(fftconv.noise((7, 9), "u1")) + raw(fftconv.noise((4, 3, 3), "u2"), 65535)
    assert identity(fftconv, content + b"\n") == content


def test_comments_are_kept(fftconv):
    content = b"P5\n# exposure 1/60\n# f/8\n1 1\n255\nx"
    assert identity(fftconv, content) == content


def test_the_suffix_picks_the_kind(fftconv):
    grey = fftconv.noise((4, 5), "u1")
    for name, magic in ("a.pnm", b"P5"), ("a.PPM", b"P6"), ("a.pam", b"P7"):
        identity(fftconv, raw(grey), "-o", name)
        assert fftconv.files()[name].startswith(magic)
    assert fftconv.files()["a.PPM"] == raw(np.dstack([grey] * 3))


@pytest.mark.parametrize(
    ("name", "shape", "dtype", "cure"),
    [
        ("a.pgm", (4, 4, 3), "u1", ".ppm"),
        ("a.ppm", (6, 4, 5), "u1", ".pam"),
        ("a.pbm", (4, 4), "u1", ".pgm"),
        ("a.pgm", (4, 4), "f4", ".pfm"),
        ("a.pfm", (4, 4), "u1", "--type f32"),
        ("a.pfm", (4, 4, 2), "f4", "TIFF"),
        ("a.pnm", (4, 4), "i2", "--type"),
    ],
)
def test_what_a_kind_cannot_hold_is_refused(fftconv, name, shape, dtype, cure):
    fftconv.refuse("-k", "box:3", "-o", name, fftconv.put("in.npy", fftconv.noise(shape, dtype)), naming=cure)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"P5 3", "truncated"),
        (b"P5 3 2 255\n12345", "truncated"),
        (b"P2 3 2 255\n1 2 3 4 5    ", "truncated"),
        (b"P5 1 1 255\nxP5 1 1 255\n", "truncated"),
        (b"P5 -3 2 255\n123456", "width"),
        (b"P5 0 2 255\n", "empty"),
        (b"P5 1 1 0\nx", "maxval"),
        (b"P5 1 1 65536\nxx", "maxval"),
        (b"P5 1 1 15\nx", "maxval"),
        (b"P2 2 1 255\n1 256", "0 to 255"),
        (b"P2 2 1 255\n1 2.5", "0 to 255"),
        (b"P7\nWIDTH 1\nHEIGHT 1\nCOLOURS 3\nENDHDR\nx", "COLOURS"),
        (b"Pf 1 1 0\nxxxx", "scale"),
    ],
)
def test_bad_input_is_refused(fftconv, content, cause):
    (fftconv.folder / "in.pnm").write_bytes(content)
    assert cause in fftconv.refuse("-k", "box:3", "-o", "out.pnm", "in.pnm", naming="in.pnm")
