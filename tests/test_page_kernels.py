"""Kernels that depend on the image: on its pixel size, its channels, its planes or its beam."""

import json

import numpy as np
import pytest
import tifffile
from scipy.ndimage import convolve, gaussian_filter

from samples import put_geotiff


def put_calibrated(fftconv, name, pixels, microns, axes="YX"):
    """As ImageJ saves it. `microns` is the width and the height of a pixel."""
    resolution = [1 / side for side in microns]
    metadata = {"unit": "micron", "axes": axes}
    tifffile.imwrite(fftconv.folder / name, pixels, imagej=True, resolution=resolution, metadata=metadata)
    return name


def put_stack(fftconv, name, planes):
    tifffile.imwrite(fftconv.folder / name, np.asarray(planes), photometric="minisblack")
    return name


def read_all(fftconv, name):
    return tifffile.imread(fftconv.folder / name)


def assert_close(got, want):
    np.testing.assert_allclose(got, want, rtol=1e-4, atol=1e-6)


def test_each_input_converts_lengths_by_its_own_pixels(fftconv, backend):
    pixels, sizes = fftconv.noise((40, 50)), [(0.1, 0.1), (0.2, 0.1), (0.1, 0.1), (0.25, 0.5), (0.2, 0.1)]
    names = [put_calibrated(fftconv, f"{n}.tif", pixels, size) for n, size in enumerate(sizes)]
    fftconv.run("-k", "gaussian:300nm", "--threads=1", "-o", "{name}.npy", *names)
    for n, (width, height) in enumerate(sizes):
        assert_close(fftconv.get(f"{n}.npy"), gaussian_filter(pixels, (0.3 / height, 0.3 / width), mode="nearest"))


def test_a_length_without_a_scale_fails_only_that_file(fftconv):
    scan = fftconv.put("scan.tif", fftconv.noise((9, 9)), resolution=(300, 300))
    done = fftconv.run("-k", "disk:60m", "-o", "{name}.npy", "-q", scan, put_geotiff(fftconv, "dem.tif"), status=1)
    assert done.stderr.startswith("fftconv: scan.tif: ") and sorted(fftconv.files()) == ["dem.npy", "dem.tif", scan]


def test_an_error_plane_without_a_wcs_has_the_pixels_of_its_image(fftconv):
    fits = pytest.importorskip("astropy.io.fits")
    science, error = fftconv.noise((2, 20, 30))
    header = fits.Header({"CTYPE1": "RA---TAN", "CTYPE2": "DEC--TAN", "CDELT1": -1 / 7200, "CDELT2": 1 / 7200})
    hdus = [fits.PrimaryHDU(), fits.ImageHDU(science, header, "SCI"), fits.ImageHDU(error, name="ERR")]
    fits.HDUList(hdus).writeto(fftconv.folder / "in.fits")
    fftconv.run("-k", "gaussian:1arcsec", "-k", "gaussian:2", "--hdu=all", "-o", "{kernel}.fits", "in.fits")
    assert_close(*(fits.getdata(fftconv.folder / f"{n}.fits", "ERR") for n in (1, 2)))


def test_a_kernel_in_units_is_shown_for_the_first_input(fftconv):
    done = fftconv.run("-k", "box:150m,90m", "--explain", "--plot-kernel=plot.png", put_geotiff(fftconv, "dem.tif"))
    [kernel], [plan] = json.loads(done.stdout).values()
    assert (kernel["width"], kernel["height"], kernel["depth"]) == (5, 3, 1)
    assert [plan["input"][key] for key in ("pixel_size", "pixel_unit", "nodata")] == [[30, 30], "m", -9999]
    assert fftconv.get("plot.png").std() > 0
    stdin = fftconv.files()["dem.tif"]
    fftconv.refuse("-k", "disk:1km", "--plot-kernel=no.png", "-o", "no.tif", stdin=stdin, naming="input file")


def test_a_psf_of_another_pixel_size(fftconv):
    psf = put_calibrated(fftconv, "psf.tif", fftconv.kernel((9, 9)).astype("f4"), (0.1, 0.1))
    names = [put_calibrated(fftconv, f"{n}.tif", fftconv.noise((20, 20)), (0.3, 0.3)) for n in range(3)]
    warnings = fftconv.run("-k", psf, "-o", "{name}.npy", *names).stderr.splitlines()
    assert len(warnings) == 1 and "--kernel-zoom auto" in warnings[0]
    assert fftconv.run("-k", psf, "--kernel-zoom=auto", "-o", "{name}.npy", *names).stderr == ""
    binned = fftconv.get(psf).reshape(3, 3, 3, 3).sum((1, 3))
    assert_close(fftconv.get("2.npy"), convolve(fftconv.get("2.tif"), binned, mode="nearest"))


def test_a_kernel_for_each_colour(fftconv, backend):
    pixels, kernel = fftconv.noise((30, 40, 3)), fftconv.kernel((4, 7))
    got = fftconv.convolve(pixels, "c2=gaussian:3", "-k", "c0=" + fftconv.put("k.tif", kernel))
    assert_close(got[..., 0], convolve(pixels[..., 0], kernel, mode="nearest"))
    assert np.array_equal(got[..., 1], pixels[..., 1])
    assert_close(got[..., 2], gaussian_filter(pixels[..., 2], 3, mode="nearest"))


def test_the_channels_of_a_hyperstack_keep_one_type(fftconv, backend):
    stack = fftconv.noise((2, 2, 3, 20, 30), "u2")
    put_calibrated(fftconv, "in.tif", stack, (0.1, 0.1), "TZCYX")
    fftconv.run("-k", "c0=gaussian:0.2um", "-k", "c2=1,0,-1", "-o", "out.tif", "in.tif")
    got, want = read_all(fftconv, "out.tif"), stack.astype(float)
    want[:, :, 0] = gaussian_filter(want[:, :, 0], (0, 0, 2, 2), mode="nearest")
    want[:, :, 2] = convolve(want[:, :, 2], [[[[1, 0, -1]]]], mode="nearest")
    assert got.dtype == "f4"
    np.testing.assert_allclose(got, want, atol=1)


def test_the_channels_of_a_hyperstack_keep_one_size(fftconv):
    stack = fftconv.noise((2, 20, 30))
    put_calibrated(fftconv, "in.tif", stack, (1, 1), "CYX")
    fftconv.run("-k", "c1=box:5,3", "--mode=valid", "-o", "out.tif", "in.tif")
    want = [stack[0], convolve(stack[1], np.ones((3, 5)) / 15)]
    assert_close(read_all(fftconv, "out.tif"), np.array(want)[:, 1:-1, 2:-2])


def test_channels_with_depth_without_it_and_with_no_kernel(fftconv):
    stack = fftconv.noise((5, 3, 20, 30))
    put_calibrated(fftconv, "in.tif", stack, (1, 1), "ZCYX")
    fftconv.run("-k", "c0=gaussian:2,z=1", "-k", "c2=gaussian:1", "-o", "out.tif", "in.tif")
    sigmas = [(1, 2, 2), 0, (0, 1, 1)]
    want = [gaussian_filter(stack[:, c], sigma, mode="nearest") for c, sigma in enumerate(sigmas)]
    assert_close(read_all(fftconv, "out.tif"), np.stack(want, 1))


@pytest.mark.parametrize("suffix", [".tif", ".png"])
def test_a_channel_without_a_kernel_is_not_deconvolved(fftconv, suffix):
    pixels = fftconv.noise((20, 30, 3), "u1")
    got = fftconv.convolve(pixels, "c1=gaussian:1", "--deconvolve=rl:3", suffix=suffix)
    assert np.array_equal(got[..., ::2], pixels[..., ::2])
    alone = fftconv.convolve(pixels[..., 1], "gaussian:1", "--deconvolve=rl:3", suffix=suffix)
    np.testing.assert_allclose(got[..., 1] * 1.0, alone, atol=1)


def test_a_psf_with_the_channels_of_the_hyperstack(fftconv):
    stack, kernels = fftconv.noise((3, 2, 20, 30)), np.float32([fftconv.kernel((5, 5)) for _ in range(2)])
    put_calibrated(fftconv, "psf.tif", kernels, (1, 1), "CYX")
    fftconv.run("-k", "psf.tif", "-o", "out.tif", put_calibrated(fftconv, "in.tif", stack, (1, 1), "ZCYX"))
    want = [[convolve(*pair, mode="nearest") for pair in zip(channels, kernels)] for channels in stack]
    assert_close(read_all(fftconv, "out.tif"), want)


@pytest.mark.parametrize("layout", ["pages", "bands", "slices"])
def test_a_kernel_for_each_plane(fftconv, layout, backend):
    planes, kernels = fftconv.noise((5, 20, 30)), [fftconv.kernel((5, 6)) for _ in range(5)]
    want = np.array([convolve(*pair, mode="nearest") for pair in zip(planes, kernels)])
    if layout == "pages":
        put_stack(fftconv, "in.tif", planes)
    elif layout == "bands":
        want = np.dstack(want)
        fftconv.put("in.tif", np.dstack(planes))
    else:
        want = np.stack([want, 2 * want], 1)
        put_calibrated(fftconv, "in.tif", np.stack([planes, 2 * planes], 1), (1, 1), "ZCYX")
    fftconv.run("-k", put_stack(fftconv, "k.tif", kernels) + "[each]", "-o", "out.tif", "in.tif")
    assert_close(read_all(fftconv, "out.tif"), want)


@pytest.mark.parametrize(
    ("line", "naming"),
    [
        ("-k c3=box:3", "no colour channel 3"),
        ("-k c4=box:3", "no colour channel 4"),
        ("-k c99999999999999999999=box:3", "that many channels"),
        ("-k c0=", "empty"),
        ("-k c0=box:3 -k c0=box:5", "has a kernel already"),
        ("-k c0=box:3 -k box:5", "do not mix"),
        ("-k c0=colour.png", "colour.png has 3"),
        ("-k c0=box:3 -k c1=colour.png -o colour.png", "is a kernel file"),
        ("-k pair.tif[each]", "pair.tif[each] has 2"),
        ("-k pair.tif --mode=full", "--mode same"),
    ],
)
def test_refusals(fftconv, line, naming):
    fftconv.put("colour.png", fftconv.noise((3, 3, 3), "u1"))
    put_stack(fftconv, "pair.tif", fftconv.noise((2, 3, 3), "u1"))
    fftconv.refuse("-o", "out.png", fftconv.put("in.png", fftconv.noise((9, 9, 4), "u1")), *line.split(), naming=naming)


@pytest.mark.parametrize(
    ("line", "beam", "warns"),
    [
        ("gaussian:fwhm=3", 5, False),
        ("disk:3", 4, True),
        ("identity", 4, False),
        ("gaussian:3 --combine=subtract", 4, False),
    ],
)
def test_only_a_gaussian_blur_gives_a_new_beam(fftconv, line, beam, warns):
    fits = pytest.importorskip("astropy.io.fits")
    cards = {"BUNIT": "Jy/beam", "BMAJ": 4e-3, "BMIN": 4e-3, "CDELT1": -1e-3, "CDELT2": 1e-3}
    header = fits.Header(cards | {"CTYPE1": "RA---SIN", "CTYPE2": "DEC--SIN"})
    fits.writeto(fftconv.folder / "in.fits", fftconv.noise((20, 20)), header)
    assert ("BMAJ" in fftconv.run("-k", *line.split(), "-o", "out.fits", "in.fits").stderr) == warns
    assert fits.getval(fftconv.folder / "out.fits", "BMAJ") == pytest.approx(beam * 1e-3)
