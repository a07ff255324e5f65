"""Sample types, gain, bias, linear light, rounding and saturation."""

import re

import numpy as np
import pytest

import reference
from harness import TYPES
from reference import agree, full_scale


@pytest.mark.parametrize("name", TYPES)
def test_every_type_stays_as_it_is(fftconv, backend, name):
    pixels, kernel = fftconv.noise((30, 50), TYPES[name]), fftconv.kernel((5, 8), signed=True)
    got = fftconv.convolve(pixels, kernel)
    assert got.dtype == pixels.dtype
    agree(got, reference.convolve(pixels, kernel))


@pytest.mark.parametrize("source", TYPES)
def test_every_type_becomes_every_other(fftconv, source):
    pixels, kernel = fftconv.noise((9, 70), TYPES[source]), fftconv.kernel((2, 3), signed=True)
    for name, dtype in TYPES.items():
        got = fftconv.convolve(pixels, kernel, f"--type={name}", "--rescale", "--gain=-3", "--bias=20")
        assert got.dtype == dtype
        agree(got, reference.convolve(pixels, kernel).scaled(-3 * full_scale(dtype) / full_scale(pixels.dtype), 20))


@pytest.mark.parametrize("precision", ["auto", "single"])
@pytest.mark.parametrize("name", ["u8", "i8", "u16", "i16", "u32", "i32"])
def test_integers_round_and_saturate(fftconv, name, precision):
    limits = np.iinfo(TYPES[name])
    pixels = np.tile(np.array([[-1e30, -1e10, 0.3, 0.7, 126.6, 1e10, 1e30]], "f4"), 10)
    got = fftconv.convolve(pixels, "identity", f"--type={name}", f"--precision={precision}")
    assert got.tolist() == [[limits.min, limits.min, 0, 1, 127, limits.max, limits.max] * 10]


def test_floats_saturate_rather_than_turn_into_holes(fftconv, backend):
    largest = np.finfo("f4").max
    got = fftconv.convolve(np.array([[3e38, 3e38, 0, 0, -3e38, -3e38]], "f4"), "2,2", "--mode=valid")
    assert got.tolist() == [[largest, largest, 0, -largest, -largest]]


def test_samples_are_numbers_unless_rescaled(fftconv):
    pixels = np.array([[0, 100 * 257, 65535]], "u2")
    assert fftconv.convolve(pixels, "identity", "--type=f32").tolist() == pixels.tolist()
    assert fftconv.convolve(pixels, "identity", "--type=u8", "--rescale").tolist() == [[0, 100, 255]]


def test_abs_comes_before_gain_and_bias(fftconv, backend):
    falling = np.array([[90, 80, 70, 60]], "u1")
    assert fftconv.convolve(falling, "1,0,-1", "--mode=valid", "--abs", "--gain=-2", "--bias=50").tolist() == [[10, 10]]


def test_a_files_scale_is_applied_after_nodata_is_matched(fftconv, backend):
    fits = pytest.importorskip("astropy.io.fits")
    stored, kernel = fftconv.noise((20, 30), "i2"), fftconv.kernel((3, 4))
    hdu = fits.PrimaryHDU(stored)
    hdu.header.update(BSCALE=0.01, BZERO=-273.15, BLANK=int(stored[4, 5]))
    hdu.writeto(fftconv.folder / "in.fits")
    fftconv.run("-k", fftconv.put("k.npy", kernel), "-o", "out.fits", "in.fits")
    got = fits.getdata(fftconv.folder / "out.fits")
    assert got.dtype == ">f4"
    agree(got, reference.convolve(np.where(stored == stored[4, 5], np.nan, stored * 0.01 - 273.15), kernel))


@pytest.mark.parametrize("kernel", ["box:3", "box:17", "gaussian:4", "disk:9"])
def test_flat_stays_flat(fftconv, kernel):
    pixels = np.arange(256, dtype="u1").repeat(40)[:, None].repeat(20, axis=1)
    assert np.array_equal(fftconv.convolve(pixels, kernel)[20::40], pixels[20::40])


def in_linear_light(pixels, kernel):
    white = full_scale(pixels.dtype)
    want = reference.convolve(reference.srgb_to_light(pixels / white), kernel)
    return want.mapped(lambda light: white * reference.light_to_srgb(light), slope=white)


@pytest.mark.parametrize(("source", "name"), [("u1", "u8"), ("u2", "u16"), ("u1", "f32"), ("u4", "f64")])
def test_linear_light(fftconv, backend, source, name):
    pixels, kernel = fftconv.noise((60, 80), source), fftconv.kernel((5, 4))
    pixels[20:40] //= 40
    agree(fftconv.convolve(pixels, kernel, "--linear", f"--type={name}"), in_linear_light(pixels, kernel))


def test_linear_light_keeps_every_level(fftconv):
    levels = np.arange(65536, dtype="u2").reshape(256, 256)
    assert np.array_equal(fftconv.convolve(levels, "identity", "--linear"), levels)


def test_rising_and_falling_edges_are_alike_in_linear_light(fftconv, backend):
    got = fftconv.convolve(np.array([[0, 100, 0]], "u1"), "1,-1", "--mode=valid", "--linear", "--abs")
    assert got.tolist() == [[100, 100]]


@pytest.mark.parametrize("dtype", ["i2", "f4"])
def test_linear_leaves_other_types_alone(fftconv, dtype):
    pixels = fftconv.noise((9, 9), dtype)
    assert np.array_equal(fftconv.convolve(pixels, "box:3", "--linear"), fftconv.convolve(pixels, "box:3"))


def test_float_light_becomes_srgb_in_unsigned_integers(fftconv, backend):
    got = fftconv.convolve(np.array([[0, 0.5, 1, 7]], "f4"), "identity", "--linear", "--type=u8", "--rescale")
    assert got.tolist() == [[0, 188, 255, 255]]


def test_white_is_the_files_own(fftconv, backend):
    ten_bits = b"P5 2 1 1023\n\0\0\3\xff"
    assert fftconv.run("-k", "identity", "--type=u8", "--rescale", stdin=ten_bits).stdout[-2:] == b"\0\xff"
    half_light = fftconv.run("-k", "box:2,1", "--mode=valid", "--linear", stdin=ten_bits).stdout[-2:]
    assert int.from_bytes(half_light, "big") == 752


def test_a_channel_without_a_kernel_follows_only_the_range(fftconv, backend):
    pixels, kernel = fftconv.noise((20, 30, 3), "u1"), fftconv.kernel((3, 4))
    flags = ["--type=u16", "--rescale", "--gain=0.5", "--bias=9", f"--mask={fftconv.put('m.png', pixels[..., 0] % 2)}"]
    got = fftconv.convolve(pixels, f"c1={fftconv.put('k.npy', kernel)}", *flags, "--missing=zero")
    agree(got[..., 1], reference.convolve(pixels[..., 1] * (1 - pixels[..., 0] % 2), kernel).scaled(257 / 2, 9))
    assert np.array_equal(got[..., ::2], pixels[..., ::2].astype(int) * 257)


def warning(fftconv, pixels, kernel, *flags, suffix=".tif"):
    return fftconv.run(*fftconv.prepare(pixels, kernel, suffix), *flags).stderr


@pytest.mark.parametrize(
    ("dtype", "kernel", "flags", "cure"),
    [
        ("u1", "1,1,1", [], "--normalize"),
        ("u1", "0.5,-0.5", ["--type=u8"], "--abs"),
        ("u1", "0.5,-0.5", ["--type=u8"], "--bias=128"),
        ("u1", "sobel-x", ["--abs"], "--normalize=abs"),
        ("u1", "sobel-x", ["--bias=100"], "--normalize=abs"),
        ("u2", "box:3", ["--type=u8"], "--rescale"),
        ("i2", "box:3", ["--type=i8"], "--rescale"),
        ("u1", "box:3", ["--gain=3"], "--gain=1"),
        ("u1", "1,1,1", [], "--type=f32"),
    ],
)
def test_the_saturation_warning_names_a_cure_that_works(fftconv, dtype, kernel, flags, cure):
    pixels = fftconv.noise((40, 50), dtype)
    assert cure.removesuffix("=128").removesuffix("=1").replace("=f32", " f32") in warning(
        fftconv, pixels, kernel, *flags
    )
    assert warning(fftconv, pixels, kernel, *flags, cure) == ""


def test_floats_are_not_advised_for_a_pgm(fftconv):
    message = warning(fftconv, np.full((9, 9), 200, "u1"), "box:3", "--gain=2", suffix=".pgm")
    assert "saturated" in message and "--type" not in message


@pytest.mark.parametrize("flag", ["--bias=-100", "--gain=-1"])
def test_results_pushed_below_zero_need_more_bias(fftconv, flag):
    assert "a larger --bias" in warning(fftconv, fftconv.noise((40, 50), "u1"), "box:3", flag)


def test_the_warning_looks_at_every_plane_of_the_kernel(fftconv):
    kernel = np.array([[-1.0, 3, -1]])[..., None] * [1, 4, 4]
    assert "--normalize" in warning(fftconv, fftconv.noise((40, 50, 3), "u1"), fftconv.put("k.npy", kernel))


def test_a_gain_that_overflows_saturates(fftconv):
    got = fftconv.convolve(np.array([[0, 0.5]], "f4"), "identity", "--gain=1e308", "--rescale", "--type=u32")
    assert got.tolist() == [[0, 2**32 - 1]]


def test_floats_are_no_cure_for_png(fftconv):
    message = warning(fftconv, np.full((9, 9), 200, "u1"), "1,1,1", suffix=".png")
    assert "--normalize" in message and "f32" not in message


def test_the_warning_gives_the_share_from_one_percent_on(fftconv, backend):
    pixels = np.zeros((10, 100), "u1")
    pixels[0, :10] = 200
    assert warning(fftconv, pixels, "2,0", "--origin=0,0") == ""
    pixels[1, :15] = 200
    assert re.search(r" 2\.5% ", warning(fftconv, pixels, "2,0", "--origin=0,0"))


def test_a_sharpeners_overshoot_earns_no_warning(fftconv):
    assert warning(fftconv, fftconv.noise((40, 50), "u1"), "sharpen") == ""


@pytest.mark.parametrize("dtype", ["u1", "u2", "f4", "f8"])
def test_many_bands_stay_apart(fftconv, dtype):
    pixels = fftconv.noise((5, 600, 37), dtype)
    assert np.array_equal(fftconv.convolve(pixels, "identity", "--axes=yxc", suffix=".npy"), pixels)
