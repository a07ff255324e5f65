"""The files of --weight and --mask: which plane goes with which, and what is refused."""

import numpy as np
import pytest
import tifffile
from scipy.ndimage import uniform_filter

import imagefiles
from samples import put_geotiff
from tifffiles import gdalinfo


def weighted_mean(pixels, weights):
    """What box:5 makes of the last two axes."""
    weights, size = np.broadcast_to(weights, pixels.shape).astype(float), [1] * (pixels.ndim - 2) + [5, 5]
    total, cover = (uniform_filter(x, size, mode="nearest") for x in (pixels * weights, weights))
    return np.where(weights > 0, total / np.maximum(cover, 1e-9), np.nan)


def assert_close(got, want):
    np.testing.assert_allclose(got, want, rtol=1e-4)


def some_flags(fftconv, shape):
    return np.uint8(fftconv.rng.random(shape) < 0.1) * 4


def put_stack(fftconv, name, planes):
    tifffile.imwrite(fftconv.folder / name, planes, photometric="minisblack")
    return name


@pytest.mark.parametrize("name", ["m.png", "m.pgm", "m.npy", "m.tif"])
@pytest.mark.parametrize("piped", [False, True])
def test_one_mask_serves_every_page(fftconv, name, piped):
    stack, flags = fftconv.noise((3, 30, 40)), some_flags(fftconv, (30, 40))
    stdin = (fftconv.folder / fftconv.put(name, flags)).read_bytes()
    put_stack(fftconv, "in.tif", stack)
    fftconv.run("-k", "box:5", "--mask", "-" if piped else name, "-o", "out.tif", "in.tif", stdin=stdin)
    assert_close(imagefiles.read_pages(fftconv.folder / "out.tif"), weighted_mean(stack, flags == 0))


def test_a_plane_for_each_page(fftconv):
    stack, weights = fftconv.noise((2, 3, 30, 40)) + 0.1
    fftconv.run(
        "-k",
        "box:5",
        "--weight",
        put_stack(fftconv, "w.tif", weights),
        "-o",
        "out.tif",
        put_stack(fftconv, "in.tif", stack),
    )
    assert_close(imagefiles.read_pages(fftconv.folder / "out.tif"), weighted_mean(stack, weights))


@pytest.mark.parametrize("planes", [1, 3])
def test_a_plane_for_each_channel_or_for_all(fftconv, planes):
    pixels, weights = fftconv.noise((3, 30, 40)), fftconv.noise((planes, 30, 40)) + 0.1
    name = fftconv.put("w.tif", np.dstack(weights).squeeze())
    assert_close(
        fftconv.convolve(np.dstack(pixels), "box:5", "--weight", name), np.dstack(weighted_mean(pixels, weights))
    )


def test_one_mask_serves_every_frame_of_a_pipe(fftconv):
    frames, flags = fftconv.noise((4, 20, 30), "u1"), some_flags(fftconv, (20, 30))
    header = b"P5\n30 20\n255\n"
    arguments = ["-k", "box:5", "--missing=zero", "--mask", fftconv.put("m.png", flags)]
    out = fftconv.run(*arguments, stdin=b"".join(header + frame.tobytes() for frame in frames)).stdout
    got = np.frombuffer(out, "u1").reshape(4, -1)[:, -600:].reshape(frames.shape)
    np.testing.assert_allclose(
        got, uniform_filter(frames * (flags == 0.0) * 1.0, (1, 5, 5), mode="nearest"), atol=0.625
    )


def test_each_input_of_a_batch_has_its_own(fftconv):
    pixels, weights = fftconv.noise((2, 2, 30, 40)) + 0.1
    for name, image, weight in zip("ab", pixels, weights):
        fftconv.put(f"{name}.tif", image)
        fftconv.put(f"{name}_weight.tif", weight)
    fftconv.run("-k", "box:5", "--weight={dir}/{name}_weight.{ext}", "-o", "{name}.npy", "a.tif", "b.tif")
    assert_close([fftconv.get("a.npy"), fftconv.get("b.npy")], weighted_mean(pixels, weights))


def test_gdal_knows_the_holes_that_a_mask_adds(fftconv):
    flags = ["--nodata=none", "--mask", fftconv.put("m.png", some_flags(fftconv, (203, 240)))]
    fftconv.run("-k", "box:5", *flags, "-o", "out.tif", put_geotiff(fftconv, "dem.tif"))
    assert str(gdalinfo(fftconv, "out.tif")["bands"][0]["noDataValue"]).lower() == "nan"


@pytest.fixture
def fits():
    return pytest.importorskip("astropy.io.fits")


def put_chips(fftconv, fits, name, **images):
    """An HDU for each name and EXTVER, name by name, so that a mask is read in another order than it is stored."""
    hdus = [fits.ImageHDU(chip, name=key, ver=n) for key, chips in images.items() for n, chip in enumerate(chips, 1)]
    fits.HDUList([fits.PrimaryHDU(), *hdus]).writeto(fftconv.folder / name)
    return name


@pytest.mark.parametrize("shape", [(30, 40), (3, 30, 40)])
@pytest.mark.parametrize("source", ["in.fits", "in.fits.gz", "-"])
def test_a_quality_plane_goes_by_extver(fftconv, fits, shape, source):
    images, flags = fftconv.noise((2, 2, *shape)), some_flags(fftconv, (2, *shape))
    name = put_chips(fftconv, fits, "in.fits" if source == "-" else source, A=images[0], B=images[1], DQ=flags)
    stdin = (fftconv.folder / name).read_bytes()
    fftconv.run("-k", "box:5", "--hdu=all", "--mask=[DQ]", "-o", "out.fits", source, stdin=stdin)
    got = [[fits.getdata(fftconv.folder / "out.fits", key, n) for n in (1, 2)] for key in ("A", "B", "DQ")]
    assert_close(got[:2], weighted_mean(images, flags == 0))
    assert np.array_equal(got[2], flags)


def test_weights_in_a_fits_file_of_their_own(fftconv, fits):
    images, weights = fftconv.noise((2, 2, 30, 40)) + 0.1
    put_chips(fftconv, fits, "in.fits", SCI=images)
    put_chips(fftconv, fits, "w.fits", WHT=weights)
    fftconv.refuse("-k", "box:5", "--weight=w.fits", "-o", "out.fits", "in.fits[SCI]", naming="w.fits: holds several")
    fftconv.run("-k", "box:5", "--weight=w.fits[WHT]", "-o", "out.fits", "in.fits[SCI,2]")
    assert np.array_equal(fits.getdata(fftconv.folder / "out.fits", 1), images[0])
    assert_close(fits.getdata(fftconv.folder / "out.fits", 2), weighted_mean(images[1], weights[1]))


def test_uncertainties_are_not_deconvolved(fftconv, fits):
    put_chips(fftconv, fits, "in.fits", SCI=fftconv.noise((1, 9, 9)), ERR=fftconv.noise((1, 9, 9)))
    fftconv.refuse("-k", "box:3", "--hdu=all", "--deconvolve=rl", "-o", "out.fits", "in.fits", naming="HDU 2")


def test_a_chip_without_a_quality_plane(fftconv, fits):
    put_chips(fftconv, fits, "in.fits", SCI=fftconv.noise((2, 9, 9)), DQ=some_flags(fftconv, (1, 9, 9)))
    fftconv.refuse("-k", "box:5", "--hdu=SCI", "--mask=[DQ]", "-o", "out.fits", "in.fits", naming="EXTVER 2")


@pytest.mark.parametrize(
    ("line", "naming"),
    [
        ("--mask=narrow.png", "narrow.png: is 8 x 9, but in.tif is 9 x 9"),
        ("--weight=colour.png", "colour.png: has 3 channels"),
        ("--weight=pair.tif", "pair.tif: has 2 planes"),
        ("--mask=absent.png", "absent.png"),
        ("--mask=cut.png", "cut.png"),
        ("--mask=[DQ]", "not FITS"),
        ("--mask=- --weight=-", "only once"),
        ("--mask=m{kernel}.png -k box:2 -o {kernel}.tif", "share"),
        ("--mask=m.png -o m.png", "m.png: is a weight image or a mask"),
        ("--weight=m.png --stats=m.png", "m.png: is a weight image or a mask"),
    ],
)
def test_refusals(fftconv, line, naming):
    put_stack(fftconv, "in.tif", fftconv.noise((3, 9, 9)))
    put_stack(fftconv, "pair.tif", fftconv.noise((2, 9, 9)))
    for name, shape in {"m.png": (9, 9), "narrow.png": (9, 8), "colour.png": (9, 9, 3)}.items():
        fftconv.put(name, fftconv.noise(shape, "u1"))
    (fftconv.folder / "cut.png").write_bytes(fftconv.files()["m.png"][:-30])
    fftconv.refuse("-k", "box:3", "-o", "out.tif", "in.tif", *line.split(), naming=naming)


@pytest.mark.parametrize("option", ["--mask", "--weight"])
@pytest.mark.parametrize("dtype", [bool, "u1"])
def test_min_is_white_does_not_invert_a_companion(fftconv, option, dtype):
    pixels, flags = fftconv.noise((30, 40)), fftconv.noise((30, 40)) < 0.5
    tifffile.imwrite(fftconv.folder / "m.tif", flags.astype(dtype), photometric="miniswhite")
    got = fftconv.convolve(pixels, "box:5", option, "m.tif")
    assert_close(got, weighted_mean(pixels, flags if option == "--weight" else ~flags))
