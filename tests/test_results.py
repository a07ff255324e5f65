"""The type, the scale and the mark for holes that a result gets when no option says."""

import numpy as np
import pytest
from scipy.ndimage import laplace

from tifffiles import GDAL_ITEMS, GDAL_NODATA, first_page, text_tag, tool

LANDSAT_SCALE = text_tag(
    GDAL_ITEMS,
    '<GDALMetadata><Item name="SCALE" sample="0" role="scale">2.75e-5</Item>'
    '<Item name="OFFSET" sample="0" role="offset">-0.2</Item></GDALMetadata>',
)


def land_with_a_lake(mark, dtype):
    pixels = np.full((30, 40), 100, dtype)
    pixels[10:20, 15:30] = mark
    return pixels


def valid_for_gdal(fftconv, name):
    tool(fftconv, "gdal_translate", "-b", "mask", name, "valid.tif")
    return fftconv.get("valid.tif") > 0


@pytest.mark.parametrize(
    ("dtype", "line", "result"),
    [
        ("u2", "-k log:2 -o out.tif", "f32"),
        ("u1", "-k sobel-x -o out.npy", "f32"),
        ("u1", "-k sobel-x -o out.pfm", "f32"),
        ("i4", "-k laplacian -o out.fits", "f64"),
        ("u2", "-k box:3 --combine=divide -o out.tif", "f32"),
        ("u2", "-k box:3 --as=variance -o out.tif", "f32"),
        ("u2", "-k box:3 -o out.tif", "u16"),
        ("u2", "-k sharpen -o out.tif", "u16"),
        ("u2", "-k log:2 -o out.png", "u16"),
        ("u1", "-k log:2 --format=pnm", "u8"),
        ("u2", "-k log:2 --abs -o out.tif", "u16"),
        ("u2", "-k log:2 --bias=0 -o out.tif", "u16"),
        ("u2", "-k log:2 --type=i16 -o out.tif", "i16"),
    ],
)
def test_default_type(fftconv, dtype, line, result):
    assert fftconv.plan(*line.split(), fftconv.put("in.tif", fftconv.noise((9, 9), dtype)))["output"]["type"] == result


def test_a_signed_result_is_not_clipped(fftconv):
    pixels = fftconv.noise((30, 40), "u2")
    np.testing.assert_allclose(fftconv.convolve(pixels, "laplacian"), laplace(pixels * 1.0, mode="nearest"), atol=0.1)


def test_the_stored_type_keeps_the_scale(fftconv):
    counts = fftconv.rng.integers(8000, 30000, (9, 9), "u2")
    assert np.array_equal(fftconv.convolve(counts, "identity", "--type=u16", extratags=[LANDSAT_SCALE]), counts)
    plan = fftconv.plan("-k", "identity", "out.tif")
    assert (plan["input"]["scale"], plan["input"]["offset"], plan["output"]["type"]) == ([2.75e-5], [-0.2], "f32")
    assert "cannot record" in fftconv.run("-k", "identity", "--type=u16", "-o", "out.png", "in.tif").stderr
    assert np.array_equal(fftconv.get("out.png"), counts)


@pytest.mark.parametrize("output", ["out.npy", "out.pfm"])
def test_holes_are_nan_where_nodata_cannot_be_recorded(fftconv, output):
    source = fftconv.put("in.tif", land_with_a_lake(-9999, "f4"), extratags=[text_tag(GDAL_NODATA, "-9999")])
    fftconv.run("-k", "box:5", "-o", output, source)
    np.testing.assert_allclose(fftconv.get(output), land_with_a_lake(np.nan, "f4"), rtol=1e-5)


def test_integer_holes_need_a_mark_that_the_user_knows(fftconv):
    pixels = land_with_a_lake(-9999, "i2")
    source = fftconv.put("in.tif", pixels, extratags=[text_tag(GDAL_NODATA, "-9999")])
    fftconv.refuse("-k", "box:5", "-o", "out.npy", source, naming="--output-nodata")
    for option in ("--nodata", "--output-nodata"):
        fftconv.run("-k", "box:5", option, "-9999", "-o", "out.npy", source)
        assert np.array_equal(fftconv.get("out.npy"), pixels)


@pytest.mark.parametrize("line", ["sobel-x", "sobel-x --type=i16", "sobel-x --abs", "box:3 --combine=subtract -t i32"])
def test_flat_ground_has_no_slope_under_a_nodata_of_0(fftconv, line):
    got = fftconv.convolve(land_with_a_lake(0, "u1"), *line.split(), extratags=[text_tag(GDAL_NODATA, "0")])
    valid = valid_for_gdal(fftconv, "out.tif")
    assert valid[22:].all() and not valid[10:20, 15:30].any() and (got[valid] == 0).all()


def test_a_nodata_that_a_half_cannot_hold_becomes_nan(fftconv):
    got = fftconv.convolve(
        land_with_a_lake(-9999, "f4"), "box:3", "-t", "f16", extratags=[text_tag(GDAL_NODATA, "-9999")]
    )
    np.testing.assert_array_equal(got, land_with_a_lake(np.nan, "f2"))
    assert first_page(fftconv.folder / "out.tif").tags[GDAL_NODATA].value == "nan"


@pytest.mark.parametrize("planar", [True, False])
def test_a_fourth_band_that_may_be_data(fftconv, planar):
    stack = fftconv.noise((16, 16, 4)) * 4000
    layout = {"planarconfig": "separate"} if planar else {}
    source = fftconv.put("in.tif", np.moveaxis(stack, 2, 0) if planar else stack, photometric="rgb", **layout)
    fftconv.refuse("-k", "box:3", "-o", "out.tif", source, naming="--alpha plain")
    fftconv.run("-k", "identity", "--alpha=plain", "-o", "out.tif", source)
    assert np.array_equal(fftconv.get("out.tif"), stack)
    fftconv.run("-k", "identity", "--alpha=weighted", "-o", "out.tif", source)


def test_the_saturation_warning_is_about_the_page_that_saturated(fftconv):
    fftconv.put("in.tif", np.full((10, 10), 9, "u1"))
    fftconv.put("in.tif", np.full((10, 30), 60000, "u2"), append=True)
    assert "75% of the samples saturated as u16" in fftconv.run("-k", "1,1", "-o", "out.tif", "in.tif").stderr
