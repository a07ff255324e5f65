"""NumPy's .npy files."""

import numpy as np
import pytest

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
        (np.zeros((3, 3), "i8"), "64-bit integer"),
        (np.zeros((3, 3), "c8"), "complex"),
        (np.zeros((3, 3), "U2"), "non-numeric"),
        (np.zeros((3, 3), "O"), "non-numeric"),
        (np.zeros((3, 3), "f4,f4"), "structured"),
        (np.zeros(3), "1-dimensional"),
        (np.zeros((2, 2, 2, 2)), "4-dimensional"),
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
