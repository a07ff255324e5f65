"""NaN, infinities, nodata, masks and `renormalize`."""

import numpy as np
import pytest

import reference
from reference import ALL_RULES, Geometry, agree, agree_all

WAYS = ["keep", "interpolate", "fill", "propagate", "propagate:0.1", "skip", "zero"]


def nodata_tag(text):
    return {"extratags": [(42113, "s", 0, text)]}


@pytest.mark.parametrize("how", WAYS)
@pytest.mark.parametrize("signed", [False, True])
@pytest.mark.parametrize("share", [0.001, 0.3])
def test_holes(fftconv, backend, how, signed, share):
    pixels = fftconv.noise((90, 130), fftconv.pick("f4", "f4", "f8")) + 1
    pixels[fftconv.rng.random(pixels.shape) < share] = fftconv.pick(np.nan, np.inf, -np.inf)
    pixels[5:40, 10:45] = np.nan
    kernel = fftconv.kernel(fftconv.size(3, 14), signed)
    kernel[0, 1:] = 0
    geometry = fftconv.geometry(pixels.shape, kernel.shape, ALL_RULES)
    got = fftconv.convolve(pixels, kernel, *geometry.flags(), f"--missing={how}", "--tile=32x32")
    agree_all(got, pixels, kernel, geometry, missing=how)


@pytest.mark.parametrize(
    ("how", "row"),
    [
        ("keep", [3, 4.5, np.nan, np.nan, np.nan, 9]),
        ("interpolate", [3, 4.5, 6, np.nan, 9, 9]),
        ("propagate", [3, np.nan, np.nan, np.nan, np.nan, np.nan]),
        ("fill", [3, 6, 6, np.nan, 9, 9]),
        ("propagate:0.4", [3, 4.5, np.nan, np.nan, np.nan, 9]),
        ("skip", [3, 3, np.nan, np.nan, np.nan, 6]),
        ("zero", [3, 3, 2, 0, 3, 6]),
    ],
)
def test_each_way_by_hand(fftconv, how, row):
    pixels = np.array([[0, 3, 6, np.nan, np.nan, np.nan, 9, 9]], "f4")
    np.testing.assert_allclose(fftconv.convolve(pixels, "box:3,1", "-m", "valid", f"--missing={how}"), [row], 1e-6)


def test_slopes_beside_holes_are_not_guessed(fftconv, backend):
    ramp = np.array([[0, 10, 20, np.nan, 40, 50, 60]], "f4")
    np.testing.assert_allclose(fftconv.convolve(ramp, "1,0,-1", "--mode=valid"), [[20, np.nan, 20, np.nan, 20]], 1e-5)


def test_a_few_holes_do_not_blank_a_wide_high_pass(fftconv, backend):
    pixels = fftconv.noise((200, 200))
    pixels[[20, 100, 150], [30, 100, 60]] = np.nan
    assert np.array_equal(np.isnan(fftconv.convolve(pixels, "dog:0,20")), np.isnan(pixels))


@pytest.mark.parametrize("method", ["fft", "direct"])
def test_exactly_the_share_is_not_too_much(fftconv, method):
    pixels, kernel = fftconv.noise((60, 70)) + 1, np.full((4, 5), 0.05)
    pixels[fftconv.rng.random(pixels.shape) < 0.1] = np.nan
    holes_met = reference.convolve(np.isnan(pixels), np.ones(kernel.shape)).value
    got = fftconv.convolve(pixels, kernel, "--missing=propagate:0.1", f"--method={method}")
    assert np.array_equal(np.isnan(got), holes_met > 2)


@pytest.mark.parametrize("dtype", ["i4", "f4", "f8"])
def test_fill_leaves_every_other_sample_as_it_was(fftconv, backend, dtype):
    pixels = fftconv.noise((70, 90), dtype)
    pixels[5:9, 7:12] = -1
    got = fftconv.convolve(pixels, "gaussian:2", "--missing=fill", "--nodata=-1", "--tile=32x32")
    assert np.array_equal(got == pixels, pixels != -1)


def test_flat_stays_flat_under_any_kernel(fftconv, backend):
    pixels, kernel = np.full((40, 50), 7, "f4"), fftconv.kernel((9, 8), signed=True)
    pixels[fftconv.rng.random(pixels.shape) < 0.3] = np.nan
    got = fftconv.convolve(pixels, kernel, "--missing=interpolate", "--boundary=renormalize")
    np.testing.assert_allclose(got, 7 * kernel.sum(), atol=1e-4)


@pytest.mark.parametrize("dtype", ["u1", "f8"])
def test_renormalize(fftconv, backend, dtype):
    pixels, kernel = fftconv.noise((40, 50), dtype), fftconv.kernel((9, 12))
    geometry = Geometry("full", "renormalize")
    agree_all(fftconv.convolve(pixels, kernel, *geometry.flags()), pixels, kernel, geometry)


def test_beyond_the_edge_no_hole_is_kept(fftconv, backend):
    got = fftconv.convolve(np.array([[np.nan, 4, 8]], "f4"), "box:3,1", "--mode=full", "--boundary=wrap")
    np.testing.assert_allclose(got, [[6, np.nan, 6, 6, 6]], 1e-6)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_holes_are_kept_under_an_origin_outside_the_kernel(fftconv, backend, dtype):
    pixels, kernel = fftconv.noise((60, 200), dtype) + 1, fftconv.kernel((3, 3))
    pixels[10, 10], pixels[12, 12] = np.nan, np.finfo(dtype).max
    got = fftconv.convolve(pixels, kernel, "--origin=90,30", "--tile=16x16", "--type=f32")
    assert np.argwhere(np.isnan(got)).tolist() == [[10, 10]]


def test_holes_are_by_channel(fftconv, backend):
    pixels, kernel = fftconv.noise((30, 40, 3)), fftconv.kernel((5, 5))
    pixels[3:9, 4:9, 0] = pixels[20, 30, 2] = np.nan
    agree_all(fftconv.convolve(pixels, kernel, "-b", "renormalize"), pixels, kernel, Geometry(boundary="renormalize"))


@pytest.mark.parametrize("how", WAYS)
def test_an_image_of_nothing_but_holes(fftconv, how):
    got = fftconv.convolve(np.full((20, 30), np.nan, "f4"), "disk:5", f"--missing={how}", "--method=fft")
    np.testing.assert_array_equal(got, 0 if how == "zero" else np.nan)


@pytest.mark.parametrize(("dtype", "text"), [("i2", "-9999"), ("f4", "-3.40282346638529e+38"), ("f4", "0.1")])
def test_the_nodata_tag(fftconv, backend, dtype, text):
    values, kernel = fftconv.rng.uniform(1, 200, (50, 70)).round(), fftconv.kernel((7, 9))
    values[fftconv.rng.random(values.shape) < 0.2] = np.nan
    mark = np.array(float(text)).astype(dtype)
    got = fftconv.convolve(np.where(np.isnan(values), mark, values).astype(dtype), kernel, **nodata_tag(text))
    agree(got, reference.convolve(values, kernel), nodata=mark)


@pytest.mark.parametrize(
    ("dtype", "text", "hole", "valid"),
    [
        ("f4", "-3.40282e+38", np.finfo("f4").min, -1e30),
        ("f4", "-3.4e+38", np.finfo("f4").min, -1e30),
        ("f8", "-1.79769e+308", np.finfo("f8").min, -1e290),
        ("f4", "-9999", -9999.003, -9999.006),
        ("f8", "-9999", -9999.003, -9999.006),
    ],
)
def test_float_nodata_is_what_gdal_masks(fftconv, backend, dtype, text, hole, valid):
    flags = ["identity", "--missing=zero", "--output-nodata=nan"]
    assert fftconv.convolve(np.array([[hole, hole]], dtype), *flags, **nodata_tag(text)).tolist() == [[0, 0]]
    got = fftconv.convolve(np.array([[valid, valid]], dtype), *flags, **nodata_tag(text))
    np.testing.assert_allclose(got, valid, 1e-6)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("nodata", [255, -9999, 0])
def test_gdal_takes_no_valid_result_for_nodata(fftconv, backend, dtype, nodata):
    near = np.array([nodata * (1 + np.arange(-6, 7) * 2.0**-23)], dtype)
    got = fftconv.convolve(near, "identity", f"--output-nodata={nodata}")
    assert (np.abs(got - nodata) > 2 * np.finfo("f4").eps * np.abs(got + nodata)).all()
    np.testing.assert_allclose(got, near, 2e-6, 1e-37)


@pytest.mark.parametrize(
    ("flags", "row"),
    [
        ([], [10, 40, 70]),
        (["--nodata=none"], [20, 40, 60]),
        (["--nodata=10"], [10, 55, 60]),
        (["--output-nodata=255"], [10, 255, 70]),
    ],
    ids=str,
)
def test_options_override_the_tag(fftconv, flags, row):
    assert fftconv.convolve(np.array([[10, 40, 70]], "u1"), "box:3,1", *flags, **nodata_tag("40")).tolist() == [row]


def test_a_type_that_cannot_hold_the_tag_marks_holes_with_nan(fftconv):
    got = fftconv.convolve(np.array([[1, -1e300, 3]]), "identity", "--type=f32", **nodata_tag("-1e300"))
    np.testing.assert_array_equal(got, [[1, np.nan, 3]])


@pytest.mark.parametrize(
    ("dtype", "pixels", "nodata", "result"),
    [("u1", [2, 7], 9, 10), ("u1", [200, 200], 255, 254), ("i2", [-3, 3], 0, 1), ("f4", [0.5, 0.5], 1, 1 + 7 * 2**-23)],
)
def test_a_valid_result_steps_off_the_nodata_value(fftconv, dtype, pixels, nodata, result):
    got = fftconv.convolve(np.array([pixels], dtype), "1,1", "--mode=valid", f"--nodata={nodata}")
    assert got.tolist() == [[result]]


def test_a_hole_that_cannot_be_written_fails_the_run(fftconv, backend):
    arguments = [*fftconv.prepare(np.array([[1, np.nan, 3]], "f4"), "box:3,1"), "--type=u8"]
    fftconv.refuse(*arguments, naming="--output-nodata")
    fftconv.refuse(*arguments, "--output-nodata=-1", naming="u8")
    fftconv.run(*arguments, "--missing=interpolate")
    assert fftconv.get("out.tif").tolist() == [[1, 2, 3]]
