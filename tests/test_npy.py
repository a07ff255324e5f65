"""NumPy's .npy files."""

import io
import itertools

import numpy as np
import pytest
from scipy import ndimage

from reference import agree_all


def identity(fftconv, pixels, *flags):
    return fftconv.convolve(pixels, "identity", *flags, suffix=".npy")


@pytest.mark.parametrize("dtype", ["u1", "i1", "u2", "i2", "u4", "i4", "f4", "f8"])
def test_types_in_both_byte_orders(fftconv, dtype):
    pixels, kernel = fftconv.noise((23, 37), dtype), fftconv.kernel((4, 5))
    for order in "<>":
        result = fftconv.convolve(pixels.astype(order + dtype), kernel, suffix=".npy")
        assert result.dtype == dtype
        agree_all(result, pixels, kernel)


@pytest.mark.parametrize("shape", [(300, 41), (7, 90, 3), (140, 6, 5), (1, 9, 2), (9, 8, 1)])
@pytest.mark.parametrize("order", "CF")
def test_shapes_in_both_orders(fftconv, shape, order):
    pixels = fftconv.noise(shape, "u2")
    result = identity(fftconv, np.asarray(pixels, order=order))
    assert np.array_equal(result, pixels) and result.flags.c_contiguous
    assert np.array_equal(identity(fftconv, np.asarray(pixels, order=order), "--region=3x1+2+0"), pixels[:1, 2:5])


LENGTHS = {"t": 2, "z": 3, "c": 5, "y": 7, "x": 6}
ORDERS = [
    "xy",
    *map("".join, itertools.permutations("zyx")),
    "cyx",
    "ycx",
    "xyc",
    "zcyx",
    "yxcz",
    "yxzc",
    "ztxyc",
    "cytxz",
]


@pytest.mark.parametrize("axes", ORDERS)
def test_axes_in_any_order_are_kept(fftconv, axes):
    array, kernel = fftconv.noise([LENGTHS[axis] for axis in axes]), fftconv.kernel((3, 5))
    spread = np.einsum(f"tzcyx->{axes}", kernel[None, None, None])
    flags = ["-k", fftconv.put("k.npy", kernel), f"--axes={axes}"]
    expected = ndimage.convolve(array, spread, mode="nearest")
    fftconv.run(*flags, "-o", "out.npy", fftconv.put("in.npy", array))
    np.testing.assert_allclose(fftconv.get("out.npy"), expected, 1e-5)
    fftconv.put("in.npy", np.asfortranarray(array))
    piped = fftconv.run(*flags, "--region=4x2+1+3", stdin=fftconv.files()["in.npy"]).stdout
    window = tuple({"y": slice(3, 5), "x": slice(1, 5)}.get(axis, slice(None)) for axis in axes)
    np.testing.assert_allclose(np.load(io.BytesIO(piped)), expected[window], 1e-5)


@pytest.mark.parametrize("shape", [(700, 600, 2), (30, 20, 700), (1, 9, 4), (9, 1, 4)])
def test_interleaved_pages_of_many_tiles(fftconv, shape):
    array = fftconv.noise(shape, "f8")
    assert np.array_equal(identity(fftconv, array, "--axes=yxz"), array)


def test_pages_pass_between_formats(fftconv):
    stack = fftconv.noise((5, 8, 9), "u2")
    fftconv.run("-k", "identity", "--axes=yxz", "-o", "out.tif", fftconv.put("in.npy", np.moveaxis(stack, 0, 2).copy()))
    assert np.array_equal(np.load(io.BytesIO(fftconv.run("-k", "identity", "-f", "npy", "out.tif").stdout)), stack)
    fftconv.refuse("-k", "identity", "-o", "out.npy", stdin=b"P5 1 1 255 aP5 2 1 255 bc", naming="differ in size")
    fftconv.refuse("-k", "identity", "--axes=tzyx", "-o", "out.npy", "in.npy", naming="has 3 axes")


@pytest.mark.parametrize("axes", ["zyx", "zxy"])
def test_one_plane_masks_a_whole_stack(fftconv, axes):
    mask = fftconv.noise((6, 7)) > 0.5
    result = identity(fftconv, fftconv.noise((3, 6, 7)), f"--axes={axes}", "--mask", fftconv.put("mask.npy", mask))
    assert np.array_equal(np.isnan(result), [mask] * 3)


@pytest.mark.parametrize("dtype", ["i8", ">u8"])
def test_one_axis_of_64_bit_integers(fftconv, dtype):
    result = fftconv.convolve(np.array([0, 3 * 2**40, 0, 0], dtype), "1,2,1", "--method=direct", suffix=".npy")
    assert result.dtype == "f8" and result.tolist() == [3 * 2**40, 6 * 2**40, 3 * 2**40, 0]


@pytest.mark.parametrize("channels", [1, 3])
def test_halves_are_rounded_to_even_and_saturate(fftconv, channels):
    halves = np.arange(0x7C00, dtype="u2").view("f2").astype("f4")
    ties = (halves[:-1] + halves[1:]) / 2
    floats = np.concatenate([halves, -ties, np.nextafter(ties, 0), np.nextafter(ties, 1e9), [7e4, -3e38, np.nan]])
    pixels = np.resize(floats.astype("f4"), (256, 500, channels))
    result = identity(fftconv, pixels, "--type=f16", "--method=direct", "--precision=single")
    assert result.dtype == "f2"
    assert np.array_equal(result, pixels.clip(-65504, 65504).astype("f2"), equal_nan=True)


def test_only_holes_become_a_half_precision_nodata(fftconv):
    pixels = np.float32([[np.nan, -1024.1, -1023.9, 5]])
    assert identity(fftconv, pixels, "--type=f16", "--output-nodata=-1024").tolist() == [[-1024, -1025, -1023.5, 5]]
    fftconv.refuse("-k", "identity", "--type=f16", "--output-nodata=-9999", "-o", "out.npy", "in.npy", naming="f16")


def test_every_half_float_widens_exactly(fftconv):
    halves = np.arange(65536, dtype="u2").view("f2").reshape(256, 256)
    expected = np.where(np.isfinite(halves), halves, np.nan).astype("f4")
    np.testing.assert_allclose(identity(fftconv, halves.astype(">f2"), "--method=direct"), expected, rtol=1e-6)


def test_a_fourth_channel_is_convolved_plainly_and_is_alpha_in_a_png(fftconv):
    pixels, kernel = fftconv.noise((20, 30, 4), "u1"), fftconv.kernel((3, 5))
    fftconv.run("-k", fftconv.put("k.npy", kernel), "-o", "out.png", fftconv.put("in.npy", pixels))
    agree_all(fftconv.get("out.png"), pixels, kernel)


def test_true_is_white(fftconv):
    mask = fftconv.noise((9, 11)) > 0.5
    assert np.array_equal(identity(fftconv, mask), 255 * mask)


@pytest.mark.parametrize("version", [1, 2, 3])
def test_header_versions(fftconv, version):
    pixels = fftconv.noise((5, 6), "u1")
    with (fftconv.folder / "in.npy").open("wb") as file:
        np.lib.format.write_array(file, pixels, (version, 0))
    fftconv.run("-k", "identity", "-o", "out.npy", "in.npy")
    assert np.array_equal(fftconv.get("out.npy"), pixels)


def with_header(dictionary):
    return b"\x93NUMPY\1\0" + len(dictionary).to_bytes(2, "little") + dictionary.encode() + bytes(range(6))


def test_headers_of_other_writers(fftconv):
    content = with_header('{"shape":(2L,3L,),"fortran_order" : False,"descr":"<u1"}\n')
    fftconv.run("-k", "identity", "-o", "out.npy", stdin=content)
    assert fftconv.get("out.npy").tolist() == [[0, 1, 2], [3, 4, 5]]


@pytest.mark.parametrize(
    ("array", "cause"),
    [
        (np.zeros((3, 3), "c8"), "complex"),
        (np.zeros((3, 3), "U2"), "non-numeric"),
        (np.zeros((3, 3), "O"), "non-numeric"),
        (np.zeros((3, 3), "f4,f4"), "structured"),
        (np.zeros(()), "0 axes"),
        (np.zeros((9, 40, 50)), "--axes"),
        (np.zeros((2, 2, 2, 2)), "--axes"),
        (np.zeros((0, 3)), "empty"),
    ],
)
def test_unsupported_arrays_are_refused(fftconv, array, cause):
    assert cause in fftconv.refuse("-k", "box:3", "-o", "out.npy", fftconv.put("in.npy", array), naming="in.npy")


@pytest.mark.parametrize(
    ("dictionary", "cause"),
    [
        ("{'descr': '|u1', 'fortran_order': False, 'shape': (3, 3)}", "truncated"),
        ("{'descr': '|u1', 'fortran_order': False, 'shape': (2, -3)}", "corrupt"),
        ("{'descr': '|u1', 'fortran_order': False, 'shape': (2, 3", "corrupt"),
        ("{'descr': '|u1', 'shape': (2, 3)}", "corrupt"),
        ("{'fortran_order': False, 'shape': (2, 3), 'descr': '", "corrupt"),
    ],
)
def test_bad_headers_are_refused(fftconv, dictionary, cause):
    (fftconv.folder / "in.npy").write_bytes(with_header(dictionary))
    fftconv.refuse("-k", "box:3", "-o", "out.npy", "in.npy", naming=cause)
