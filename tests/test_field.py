"""Files as people in several fields bring them, and options that meet in their work."""

import numpy as np
import pytest
import tifffile

import exrfiles
from harness import HAS_EXR
from tifffiles import tool


def put_hyperstack(fftconv, name, stack, axes):
    """`stack` is TZCYX, and is stored in the order of `axes`."""
    stored = stack.transpose(["TZCYX".index(axis) for axis in axes])
    tifffile.imwrite(fftconv.folder / name, stored, photometric="minisblack", metadata={"axes": axes})
    return name


@pytest.mark.parametrize("axes", ["TZCYX", "TCZYX", "CZTYX", "ZYX"])
@pytest.mark.parametrize("kernel", ["box:3", "gaussian:1,z=1"])
def test_a_mask_follows_the_planes_of_a_hyperstack(fftconv, axes, kernel):
    stack = fftconv.noise((2, 5, 3, 8, 9))
    flags = np.uint8(fftconv.noise(stack.shape if len(axes) == 5 else (1, 5, 1, 8, 9)) < 0.1)
    if axes == "ZYX":
        tifffile.imwrite(fftconv.folder / "m.tif", flags.squeeze())
    else:
        put_hyperstack(fftconv, "m.tif", flags, axes)
    fftconv.run("-k", kernel, "--mask=m.tif", "-o", "out.tif", put_hyperstack(fftconv, "in.ome.tif", stack, "TZCYX"))
    assert (np.isnan(tifffile.imread(fftconv.folder / "out.tif")) == flags).all()


@pytest.fixture
def fits():
    return pytest.importorskip("astropy.io.fits")


@pytest.mark.parametrize("picks", [["--hdu=all"], []], ids=["all", "default"])
def test_the_weights_and_the_mask_of_a_frame_stay_as_they_are(fftconv, fits, picks):
    planes = {"WHT": fftconv.noise((8, 9)) + 1, "MASK": np.int32(fftconv.noise((8, 9)) < 0.2), "SCI": np.ones((8, 9))}
    hdus = [fits.ImageHDU(plane, name=name) for name, plane in planes.items()]
    fits.HDUList([fits.PrimaryHDU(), *hdus]).writeto(fftconv.folder / "in.fits")
    fftconv.run("-k", "1,1", *picks, "--weight=[WHT]", "--mask=[MASK]", "-o", "out.fits", "in.fits")
    for name, plane in (planes | {"SCI": np.where(planes["MASK"], np.nan, 2)}).items():
        np.testing.assert_allclose(fits.getdata(fftconv.folder / "out.fits", name), plane)


@pytest.mark.parametrize("mask", ["[DQ,1]", "[2]", "in.fits[2]"])
def test_a_mask_that_is_singled_out_serves_any_extver(fftconv, fits, mask):
    flags = np.uint8(fftconv.noise((8, 9)) < 0.2)
    hdus = [fits.PrimaryHDU(), fits.ImageHDU(np.ones((8, 9)), name="SCI", ver=2), fits.ImageHDU(flags, name="DQ")]
    fits.HDUList(hdus).writeto(fftconv.folder / "in.fits")
    fftconv.run("-k", "box:3", "--mask", mask, "-o", "out.fits", "in.fits[SCI]")
    assert (np.isnan(fits.getdata(fftconv.folder / "out.fits", 1)) == flags).all()


@pytest.mark.skipif(not HAS_EXR, reason="fftconv was built without OpenEXR")
def test_later_openexr_frames_of_a_pipe_are_not_dropped(fftconv):
    name = exrfiles.write(fftconv.folder / "in.exr", {"Y": fftconv.noise((8, 9))})
    fftconv.refuse("-k", "box:3", "-o", "out.exr", stdin=fftconv.files()[name] * 2, naming="follow one another")


def test_a_tiff_has_no_hdus(fftconv):
    fftconv.refuse(*fftconv.prepare(fftconv.noise((8, 9)), "box:3"), "--hdu=3", naming="FITS")


def test_a_nodata_tag_with_a_decimal_comma(fftconv):
    pixels, tag = np.array([[5, -9999, 5]], "f4"), [(42113, "s", 0, "-9999,0", True)]
    assert fftconv.convolve(pixels, "1,1,1", extratags=tag).tolist() == [[15, -9999, 15]]
    assert fftconv.convolve(pixels, "1,1,1", "--nodata=none", extratags=tag).tolist() == [[-9989] * 3]


def test_z_is_not_guessed_among_unnamed_axes(fftconv):
    tifffile.imwrite(fftconv.folder / "in.tif", fftconv.noise((5, 2, 8, 9)), photometric="minisblack")
    fftconv.refuse("-k", "gaussian:1,z=1", "-o", "out.tif", "in.tif", naming="--axes")


@pytest.mark.parametrize("system", ["EPSG:6339+5703", "EPSG:2193+7839"])
def test_a_lidar_map_counts_metres(fftconv, system):
    """GDAL names no unit beside a compound CRS."""
    name = fftconv.put("raw.tif", fftconv.noise((8, 9)))
    tool(fftconv, "gdal_translate", "-a_srs", system, "-a_ullr", 0, 80, 90, 0, name, "in.tif")
    assert fftconv.plan("-k", "disk:20m", "in.tif")["input"]["pixel_size"] == [10, 10]
