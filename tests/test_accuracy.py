"""Tries to break the table of docs/accuracy.md, and checks that ordinary data stays in single precision."""

import numpy as np
import pytest

import imagefiles
import reference
from harness import ROOT
from reference import Geometry, agree, agree_all

FFT = "--method=fft"
SHAPE = (100, 150)


def gaussian(sigma, radius):
    line = np.exp(-0.5 * (np.arange(-radius, radius + 1) / sigma) ** 2)
    return np.outer(line, line) / line.sum() ** 2


def scattered(fftconv, pixels, values):
    pixels.flat[fftconv.rng.choice(pixels.size, len(values), replace=False)] = values
    return pixels


def hard_patterns(fftconv):
    y, x = np.indices(SHAPE)
    noise, normal = fftconv.noise(SHAPE, "f8"), fftconv.rng.standard_normal(SHAPE)
    return {
        "sixty decades": 10 ** (60 * noise - 30),
        "slope of decades": (1 + noise) * 10 ** (x / 12 - 6),
        "stars on a sky": scattered(fftconv, 1 + noise, [1e9, 1e6, 6e4]),
        "stars on noise": scattered(fftconv, normal.copy(), [1e7, -1e3]),
        "crowded stars": np.where(noise < 0.02, 1e5, 1 + noise),
        "quiet corner": normal * np.where((x < 60) & (y < 50), 1e-5, 1),
        "dark corner": (1 + noise) * np.where((x < 60) & (y < 50), 1e-5, 1),
        "chequers": (-1.0) ** (x + y) * np.where(x < 75, 1e4, 1),
        "square waves": np.sign(np.sin(0.7 * x + 1.3 * y)) + 1 + 1e-4,
    }


@pytest.mark.parametrize("signed", [False, True])
def test_hard_patterns_by_fft(fftconv, backend, signed):
    for pattern in hard_patterns(fftconv).values():
        pixels, kernel = pattern.astype("f4"), fftconv.kernel(fftconv.size(2, 16), signed)
        agree_all(fftconv.convolve(pixels, kernel, FFT, *fftconv.pick([], ["--tile=64x64"])), pixels, kernel)


@pytest.mark.parametrize("method", ["fft", "direct", "separable"])
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_hard_patterns_with_holes(fftconv, method, dtype):
    kernel = np.outer(fftconv.kernel(9, signed=dtype == "f4"), fftconv.kernel(11))
    for pattern in hard_patterns(fftconv).values():
        pixels = np.where(fftconv.patches(SHAPE), np.nan, pattern).astype(dtype)
        got = fftconv.convolve(pixels, kernel, f"--method={method}", "--missing=interpolate")
        agree_all(got, pixels, kernel, missing="interpolate")


@pytest.mark.parametrize("method", ["fft", "direct"])
@pytest.mark.parametrize(
    ("dtype", "sample", "weight", "gain"),
    [
        ("f4", 1e-30, 1, 1),
        ("f4", 1e37, 1, 1),
        ("f4", 1e-42, 1, 1e20),
        ("f4", 1e20, 1e-44, 1),
        ("f4", 1e23, 1e-42, 1),
        ("f4", 1e20, 1e20, 1e-15),
        ("f4", 1e-20, 1e-20, 1e20),
        ("f4", 1e-15, 1, 1e45),
        ("f8", 1e307, 1, 1),
        ("f8", 1e-307, 1e-1, 1e300),
        ("f8", 1e-316, 1e20, 1e280),
    ],
)
def test_the_ends_of_the_range(fftconv, method, dtype, sample, weight, gain):
    pixels, kernel = (sample * (1 + fftconv.noise(SHAPE, "f8"))).astype(dtype), weight * fftconv.kernel((7, 6))
    got = fftconv.convolve(pixels, kernel, f"--method={method}", f"--gain={gain}")
    agree_all(got, pixels.astype(float) * gain, kernel)


@pytest.mark.parametrize(
    ("sample", "fill", "weight", "gain"),
    [(1, 1e42, 1e-20, 1), (1, 1e23, 1e20, 1e-10), (1e-43, 1, 1e23, 1), (1e-21, 1, 1e-21, 1e20)],
)
def test_one_end_of_the_range_beside_ordinary_samples(fftconv, sample, fill, weight, gain):
    clean, kernel = sample * (1 + fftconv.noise(SHAPE, "f8")), weight * fftconv.kernel((7, 6))
    pixels = clean.copy()
    pixels[:, :5] = fill
    got = fftconv.convolve(pixels, kernel, "--method=direct", "--type=f32", f"--gain={gain}")
    agree_all(got, pixels * gain, kernel)
    agree(got, reference.convolve(clean * gain, kernel), where=np.arange(SHAPE[1]) > 10)


@pytest.mark.parametrize("side", [16, 17, 48, 64, 100, 167, 256, 359, 512, 719, 1024])
def test_16_bit_results_at_every_tile_size(fftconv, side):
    """The worst data for a transform, with exact results 0.126 short of where rounding turns."""
    pixels = fftconv.rng.choice([-30_000, 30_000], (max(side, 200), max(2 * side, 200))).astype("i2")
    for gain in (1, 0.8):
        got = fftconv.convolve(
            pixels,
            "1e-12,0;0,1",
            FFT,
            f"--tile={side}x{side}",
            f"--gain={gain}",
            f"--bias={fftconv.pick(-0.374, 0.374)}",
        )
        assert np.array_equal(got, np.rint(pixels * gain))


@pytest.mark.parametrize("method", ["fft", "direct", "separable"])
def test_large_integers_are_exact(fftconv, method):
    pixels = fftconv.noise(SHAPE, "u2")
    kernel = np.outer(fftconv.rng.integers(-9, 10, 11), fftconv.rng.integers(-9, 10, 13))
    got = fftconv.convolve(pixels, kernel, "--type=i32", f"--method={method}")
    assert np.array_equal(got, reference.convolve(pixels, kernel).value)


def test_a_large_bias_is_added_exactly(fftconv, backend):
    pixels = fftconv.noise((20, 30), "u1")
    assert np.array_equal(fftconv.convolve(pixels, "1", "--type=i32", "--bias=1e9"), pixels + np.full((1, 1), 10**9))


def test_a_large_gain_magnifies_no_error(fftconv, backend):
    pixels, kernel = fftconv.noise(SHAPE, "u1"), fftconv.kernel((9, 11))
    agree_all(fftconv.convolve(pixels, kernel, FFT, "--type=i32", "--gain=4000"), pixels * 4000.0, kernel)


@pytest.mark.parametrize("lack", ["holes", "edge"])
def test_a_flat_tile_that_lacks_samples_is_not_taken_for_a_whole_one(fftconv, backend, lack):
    pixels, kernel = np.full(SHAPE, 5, "f4"), fftconv.kernel((9, 11))
    pixels[40:44, 50:60] = np.nan if lack == "holes" else 5
    geometry = Geometry(boundary="renormalize" if lack == "edge" else "replicate")
    agree_all(fftconv.convolve(pixels, kernel, FFT, *geometry.flags()), pixels, kernel, geometry)


def test_a_flat_tile_has_no_round_off(fftconv):
    pixels = np.full(SHAPE, 0.1)
    assert np.ptp(fftconv.convolve(pixels, fftconv.kernel((9, 11)), FFT, "--tile=67x59", "--backend=cpu")) == 0


def test_a_kernel_of_zeros_needs_no_data(fftconv):
    assert not fftconv.convolve(np.array([[1, np.nan, 2]]), "0,0;0,0", "--missing=interpolate").any()


def test_a_direct_sum_does_not_overflow_on_its_way(fftconv):
    pixels, kernel = 1.5 + fftconv.noise(SHAPE, "f8") / 10, np.array([[-0.9, -0.8, 1, 1.1]])
    agree_all(fftconv.convolve(pixels * 1e308, kernel, "--method=direct") / 1e308, pixels, kernel)


def test_long_direct_sums_do_not_drift(fftconv):
    pixels = np.arange(65535, 60000, -50, dtype="u2").repeat(2)[:, None].repeat(30, axis=1)
    agree_all(fftconv.convolve(pixels, "box:45", "--method=direct"), pixels, np.ones((45, 45)) / 45**2)


def test_dark_pixels_beside_bright_ones_in_linear_light(fftconv, backend):
    pixels = fftconv.rng.choice([0, 700, 65535, 65535], (250, 500)).astype("u2")
    got = fftconv.convolve(pixels, "1e-12,0;0,1", FFT, "--linear", "--gain=0.5", "--bias=0.37")
    assert np.array_equal(got[pixels < 65535], pixels[pixels < 65535] // 2)


@pytest.mark.parametrize("name", ["f32", "u16", "i32"])
def test_gaussian_tails_over_a_hole(fftconv, backend, name):
    pixels, kernel = fftconv.rng.uniform(1, 2, SHAPE) * {"f32": 1, "u16": 3e4, "i32": 1e9}[name], gaussian(2.5, 14)
    pixels[20:80, 30:120] = np.nan
    got = fftconv.convolve(pixels, kernel, FFT, "--missing=interpolate", f"--type={name}", "--output-nodata=0")
    agree(got, reference.convolve(pixels, kernel, missing="interpolate"), nodata=0)


def test_a_pixel_that_meets_too_little_data_for_double_precision(fftconv, backend):
    pixels, kernel = 1e12 + 1000 * fftconv.noise(SHAPE, "f8"), gaussian(2.5, 14)
    pixels[20:80, 30:120] = np.nan
    flags = ["--missing=interpolate", "--type=i32", "--bias=-1e12", "--output-nodata=-1"]
    want = reference.convolve(pixels - 1e12, kernel, missing="interpolate")
    agree(fftconv.convolve(pixels, kernel, FFT, *flags), want, nodata=-1)


@pytest.mark.parametrize(("dtype", "level"), [("f4", 1000), ("u2", 60000), ("u1", 200)])
@pytest.mark.parametrize("lack", ["hole", "edge", "alpha"])
def test_a_nearly_separable_kernel_where_little_is_in_reach(fftconv, dtype, level, lack):
    """The misfit of a float32 Gaussian's factors, 1e-7, must not be divided by a cover of 1e-6."""
    inside = np.hypot(*np.mgrid[-50:50, -50:50]) < 30
    pixels, flags = np.full(inside.shape, level, dtype), ["--mode=full", "--boundary=renormalize", "--output-nodata=0"]
    if lack == "hole":
        pixels[inside], flags = 0, ["--nodata=0", "--missing=interpolate"]
    if lack == "alpha":
        pixels, flags = np.dstack([pixels, ~inside * reference.full_scale(dtype)]).astype(dtype), []
    kernel = fftconv.put("k.npy", gaussian(3, 18).astype("f4"))
    extra = {"extrasamples": ["unassalpha"]} if lack == "alpha" else {}
    got = reference.planes(fftconv.convolve(pixels, kernel, *flags, "--method=separable", **extra))[0]
    np.testing.assert_allclose(got[got > 0], level, 1e-5 if dtype == "f4" else 0)
    assert (got > 0).mean() > 0.7


@pytest.mark.parametrize("rank", [1, 2])
def test_large_integers_along_a_coast(fftconv, backend, rank):
    y, x = np.indices(SHAPE)
    pixels = np.where((x < 60 + 30 * np.sin(y / 9)) | (x > 145), fftconv.noise(SHAPE, "u4") | 1, 0).astype("u4")
    kernel = gaussian(3, 14) if rank == 1 else (gaussian(3, 14) + gaussian(2, 14)) / 2
    got = fftconv.convolve(pixels, kernel, FFT, "--nodata=0", "--missing=interpolate", "--tile=64x128")
    agree(got, reference.convolve(np.where(pixels, pixels, np.nan), kernel, missing="interpolate"), nodata=0)


@pytest.mark.parametrize("dtype", ["u2", "f4"])
def test_lone_holes_and_islands_stay_in_single_precision(fftconv, dtype):
    pixels, kernel = fftconv.rng.uniform(40000, 60000, (200, 400)).round(), fftconv.kernel((9, 9))
    pixels[30, 300] = pixels[120:170, 20:80] = np.nan
    pixels[140, 50] = pixels[150, 30:33] = 41000
    stats = fftconv.stats(np.nan_to_num(pixels).astype(dtype), kernel, FFT, "--nodata=0", "--tile=128x64", "-j1")
    agree(fftconv.get("out.tif"), reference.convolve(pixels, kernel), nodata=0)
    assert stats["double_tiles"] == 0


def test_forced_single_precision_does_not_fill_a_hole_with_noise(fftconv, backend):
    pixels = fftconv.noise((500, 500)) + 1
    pixels[20:480, 20:480] = np.nan
    flags = ["--missing=interpolate", "--precision=single", "--tile=499x499"]
    assert np.isnan(fftconv.convolve(pixels, "1e-3,0;0,1", FFT, *flags)[25:475, 25:475]).all()


def test_the_faint_rim_of_a_cutout_keeps_its_colour(fftconv, backend):
    pixels, kernel = fftconv.noise((*SHAPE, 4), "u1"), gaussian(2.5, 14)
    pixels[..., 3] = 0
    pixels[40:60, 50:90, 3] = 255
    got = fftconv.convolve(pixels, kernel, FFT, suffix=".png")
    agree_all(got[..., :3], pixels[..., :3], kernel, alpha=pixels[..., 3] / 255)


def test_holes_are_counted_exactly_under_a_huge_kernel(fftconv):
    pixels = np.ones((1, 3_000_000), "f4")
    pixels[0, :1_600_000] = np.nan
    got = fftconv.convolve(pixels, "box:1500001,1", FFT, "--missing=propagate", "--mode=valid")
    assert np.isnan(got).all()
    got = fftconv.convolve(pixels, "box:1500001,1", FFT, "--missing=propagate")
    assert np.array_equal(np.isnan(got[0]), np.arange(pixels.size) < 1_600_000 + 750_000)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_zeros_stay_zero_and_nothing_turns_negative(fftconv, backend, dtype):
    pixels, kernel = scattered(fftconv, np.zeros(SHAPE, dtype), 1000 * fftconv.rng.random(5)), gaussian(1, 10)
    got, want = fftconv.convolve(pixels, kernel, FFT), reference.convolve(pixels, kernel)
    agree(got, want)
    assert got.min() == 0 and not got[want.scale == 0].any()


@pytest.mark.parametrize(
    ("dtype", "fills"),
    [("f4", [-3.4e38]), ("f4", [1e20, 9.97e36]), ("f8", [2.1e10]), ("f8", [-1.7e308, 1e200, 1e100, 1e50, 1e20])],
    ids=str,
)
def test_fill_values_stay_where_they_reach(fftconv, backend, dtype, fills):
    clean, kernel = fftconv.noise(SHAPE, dtype) + 1, fftconv.kernel((9, 11))
    pixels = clean.copy()
    pixels[30:60, 40:80] = fftconv.rng.choice(fills, (30, 40))
    reached = reference.convolve(pixels != clean, kernel).value > 0
    got = fftconv.convolve(pixels, kernel, FFT)
    agree(got, reference.convolve(clean, kernel), where=~reached)
    agree(got, reference.convolve(pixels, kernel), where=reached)


@pytest.mark.parametrize(("base", "decades"), [(0, (3, 19)), (1e9, (9, 18))])
def test_huge_samples_do_not_disturb_an_integer_result(fftconv, backend, base, decades):
    """No gap sets them apart from the rest."""
    pixels, kernel = base + 1000 * fftconv.noise(SHAPE, "f8"), fftconv.kernel((9, 11))
    pixels[30:60, 40:80] = 10 ** fftconv.rng.uniform(*decades, (30, 40))
    agree_all(fftconv.convolve(pixels, kernel, FFT, "--type=u16", f"--bias={-base}"), pixels - base, kernel)


def test_a_constant_edge_far_above_the_samples(fftconv, backend):
    pixels, kernel = fftconv.noise(SHAPE, "u1"), fftconv.kernel((9, 11))
    geometry = Geometry(boundary="constant:1e9")
    agree_all(fftconv.convolve(pixels, kernel, FFT, *geometry.flags()), pixels, kernel, geometry)


def test_a_kernel_nearly_of_rank_one_is_not_rounded_to_it(fftconv):
    pixels = fftconv.noise(SHAPE, "f8")
    kernel = gaussian(2, 6) * (1 + 1e-7 * fftconv.rng.standard_normal((13, 13)))
    agree_all(fftconv.convolve(pixels, kernel), pixels, kernel)


def ordinary_images(fftconv):
    shape, photo = (300, 400), imagefiles.read(ROOT / "images/night.png")
    return {
        "photograph": photo,
        "16-bit": fftconv.noise(shape, "u2"),
        "float sky": fftconv.rng.normal(100, 10, shape).astype("f4"),
        "sparse stars": scattered(fftconv, fftconv.noise(shape) + 1, [1e9, 1e6, 6e4, 1e3]),
        "zero-mean noise": fftconv.rng.standard_normal(shape).astype("f4"),
        "scattered holes": np.where(fftconv.noise(shape) < 0.05, np.nan, fftconv.noise(shape) + 1),
    }


@pytest.mark.parametrize(
    "kind", ["photograph", "16-bit", "float sky", "sparse stars", "zero-mean noise", "scattered holes"]
)
def test_ordinary_data_stays_in_single_precision(fftconv, kind):
    stats = fftconv.stats(ordinary_images(fftconv)[kind], "disk:12", FFT, "--backend=cpu")
    assert stats["tiles"] > 0 and stats["double_tiles"] == 0


def test_edges_of_a_float_image_stay_in_single_precision(fftconv):
    stats = fftconv.stats(fftconv.noise(SHAPE) + 1e-3, "log:3", FFT, "--backend=cpu")
    assert stats["tiles"] > 0 and stats["double_tiles"] == 0


def borderline_jobs(fftconv, risky):
    """Samples, kernel and options. `risky` changes the one thing that takes each past a bound."""

    def either(safe, unsafe):
        return unsafe if risky else safe

    def with_gap(pixels, width):
        pixels[:, 60 : 60 + width] = np.nan
        return pixels

    loud, point = fftconv.rng.choice([-30_000, 30_000], SHAPE).astype("i2"), "1e-12,0;0,1"
    bright, box = fftconv.noise(SHAPE, "u2") | 0xF000, np.ones((11, 11)) / 121
    box[0, 0] *= either(1, -1)
    fill, to_integers = [FFT, "--missing=interpolate"], ["--type=u16", "--output-nodata=65535"]
    speckled = scattered(fftconv, fftconv.noise(SHAPE) + 1, [either(2, 15)] * 50)
    striped = np.where(np.arange(SHAPE[1]) % 2, np.nan, fftconv.noise(SHAPE))
    long_row = with_gap(fftconv.noise((1, 450_000)) + 1, 10)
    return {
        "peaked kernel": (loud, either("disk:6", point), FFT, "--type=i32", "--gain=3"),
        "linear light under a negative weight": (bright, box, FFT, "--linear"),
        "long direct sum": (fftconv.noise((300, 300)), either("box:300,30", "box:300"), "--method=direct", "-mvalid"),
        "holes to count": (long_row, either("box:200001,1", "box:400001,1"), FFT, "--missing=propagate", "-mvalid"),
        "floats beside a gap": (with_gap(speckled, 10), "box:11", *fill),
        "integers beside a gap": (with_gap(fftconv.noise(SHAPE) * either(200, 2e4), 10), "box:11", *fill, *to_integers),
        "almost nothing in reach": (striped, either("0.01,1", "1e-4,1"), *fill, *to_integers),
    }


def test_single_precision_ends_where_the_manual_says(fftconv):
    """The bounds allow for worse round-off than these samples cause, so results alone would not miss them."""
    for risky in (False, True):
        for name, job in borderline_jobs(fftconv, risky).items():
            assert (fftconv.stats(*job, "--backend=cpu")["double_tiles"] > 0) == risky, name


def test_only_the_tiles_that_need_it_go_to_double(fftconv, backend):
    pixels = fftconv.noise((300, 400)) + 1
    pixels[100:140, 100:140] *= 1e-6
    stats = fftconv.stats(pixels, "disk:4", FFT, "--tile=64x64")
    assert 0 < stats["double_tiles"] <= stats["tiles"] / 4


@pytest.mark.parametrize(("precision", "share"), [("single", 0), ("double", 1)])
def test_precision_can_be_forced(fftconv, backend, precision, share):
    pixels = fftconv.noise(SHAPE, "f8" if precision == "single" else "u1")
    stats = fftconv.stats(pixels, gaussian(2, 6), FFT, f"--precision={precision}")
    assert stats["double_tiles"] == share * stats["tiles"]
    want = reference.convolve(pixels, gaussian(2, 6)).value
    np.testing.assert_allclose(fftconv.get("out.tif"), want, atol=1e-5 if precision == "single" else 0.5 + 1e-9)
