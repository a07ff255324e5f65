"""Generators, kernel images, normalisation, zoom and the plot."""

import gzip
import re

import numpy as np
import pytest
import tifffile
from PIL import Image, ImageOps
from scipy import ndimage, special

from harness import ROOT


def assert_close(got, want, tolerance=1e-12):
    assert got.shape == np.shape(want)
    np.testing.assert_allclose(got, want, rtol=0, atol=tolerance * np.abs(want).max())


def unit_sum(weights):
    return weights / weights.sum(dtype=float)


def offsets(weights):
    """x to the right and y upward, from the middle."""
    rows, columns = np.indices(weights.shape)
    return columns - (weights.shape[1] - 1) / 2, (weights.shape[0] - 1) / 2 - rows


def turned(x, y, degrees):
    point = (x + 1j * y) * np.exp(-1j * np.radians(degrees))
    return point.real, point.imag


def gaussian(x, y, sigma):
    reach = np.floor(4 * sigma + 0.5)
    return unit_sum(np.exp(-(x**2 + y**2) / (2 * sigma**2)) * (np.maximum(abs(x), abs(y)) <= reach))


def oval(x, y, sigma_along, sigma_across, degrees):
    along, across = turned(x, y, degrees)
    return unit_sum(np.exp(-((along / sigma_along) ** 2 + (across / sigma_across) ** 2) / 2))


def airy(x, y, first_zero):
    phase = np.maximum(np.hypot(x, y), 1e-20) * special.jn_zeros(1, 1) / first_zero
    return unit_sum((special.j1(phase) / phase) ** 2)


def refuse(fftconv, kernel, *flags, **options):
    return fftconv.refuse("-k", kernel, *flags, "-o", "no.tif", fftconv.put("in.tif", np.ones((3, 3))), **options)


FORMULAS = {  # spec: shape, weights
    "gaussian:1.6": ((13, 13), lambda x, y: gaussian(x, y, 1.6)),
    "gaussian:fwhm=4": ((15, 15), lambda x, y: unit_sum(0.5 ** ((x**2 + y**2) / 4))),
    "gaussian:2,0": ((1, 17), lambda x, y: gaussian(x, y, 2)),
    "gaussian:3,1,90": ((25, 9), lambda x, y: oval(x, y, 3, 1, 90)),
    "gaussian:3,1,30": ((15, 23), lambda x, y: oval(x, y, 3, 1, 30)),
    "box:4,7": ((7, 4), lambda x, y: np.full(x.shape, 1 / 28)),
    "disk:0.3": ((1, 1), lambda x, y: [[1]]),
    "motion:9": ((1, 9), lambda x, y: np.full(x.shape, 1 / 9)),
    "motion:4,-90": ((5, 1), lambda x, y: unit_sum(np.where(abs(y) == 2, 0.5, 1))),
    "moffat:3,2.5": ((25, 25), lambda x, y: unit_sum((1 + (2**0.4 - 1) * (x**2 + y**2) / 1.5**2) ** -2.5)),
    "moffat:2,1,radius=20": ((41, 41), lambda x, y: unit_sum(1 / (1 + x**2 + y**2))),
    "gaussian:2,0,radius=3": ((1, 7), lambda x, y: gaussian(x, y, 2)),
    "exponential:1.5": ((31, 31), lambda x, y: unit_sum(np.exp(-np.hypot(x, y) / 1.5))),
    "airy:4": ((33, 33), lambda x, y: airy(x, y, 4)),
    "dog:1,2": ((17, 17), lambda x, y: gaussian(x, y, 1) - gaussian(x, y, 2)),
    "dog:0,2": ((17, 17), lambda x, y: (np.hypot(x, y) == 0) - gaussian(x, y, 2)),
    "dog:2,3,radius=5": ((11, 11), lambda x, y: gaussian(x, y, 2) - gaussian(x, y, 3)),
    "gabor:2,5,30": ((17, 17), lambda x, y: gaussian(x, y, 2) * np.cos(2 * np.pi * turned(x, y, 30)[0] / 5)),
    "unsharp:2,0.7": ((17, 17), lambda x, y: 1.7 * (np.hypot(x, y) == 0) - 0.7 * gaussian(x, y, 2)),
    "sharpen": ((3, 3), lambda x, y: [[0, -1, 0], [-1, 5, -1], [0, -1, 0]]),
    "sobel-y": ((3, 3), lambda x, y: y * (2 - abs(x))),
    "identity": ((1, 1), lambda x, y: [[1]]),
}


@pytest.mark.parametrize("spec", FORMULAS)
def test_generators_follow_their_formulas(fftconv, spec):
    shape, formula = FORMULAS[spec]
    assert_close(fftconv.weights(spec), formula(*offsets(np.empty(shape))))


@pytest.mark.parametrize("radius", [0.6, 1, 2.5, 7.3])
def test_disk_weights_are_areas(fftconv, radius):
    got = fftconv.weights(f"disk:{radius}")
    x, y = (axis[..., None] for axis in offsets(got))
    half_chords = np.sqrt(np.maximum(radius**2 - (x + np.linspace(-0.5, 0.5, 4001)[1::2]) ** 2, 0))
    areas = (half_chords.clip(y - 0.5, y + 0.5) - (-half_chords).clip(y - 0.5, y + 0.5)).mean(-1)
    assert_close(got, areas / (np.pi * radius**2), 1e-4)
    assert got[0].any()


def test_an_annulus_is_a_disk_less_a_disk(fftconv):
    inner, outer = (fftconv.weights(f"disk:{radius}") * np.pi * radius**2 for radius in (3.2, 8))
    got = fftconv.weights("annulus:3.2,8", "--normalize=peak")
    assert_close(got, outer - np.pad(inner, 5))
    assert not got[7:10, 7:10].any()


def test_factors_count_as_themselves_toward_the_limit(fftconv):
    pixels = fftconv.noise((20, 30), "f8")
    assert_close(
        fftconv.convolve(pixels, "gaussian:2048", "--origin=peak"),
        ndimage.gaussian_filter(pixels, 2048, mode="nearest"),
        1e-10,
    )


@pytest.mark.parametrize("degrees", [20, 45, 110])
def test_motion_has_its_length_and_angle(fftconv, degrees):
    got = fftconv.weights(f"motion:41,{degrees}")
    along, across = turned(*offsets(got), degrees)
    assert got.sum() == pytest.approx(1)
    assert np.sqrt(12 * (got * along**2).sum()) == pytest.approx(41, 0.02)
    assert not got[abs(across) > 1.001].any()


def test_log_is_scipys_with_a_sum_of_zero(fftconv):
    got = fftconv.weights("log:2")
    assert_close(got, ndimage.gaussian_laplace(np.pad([[1.0]], 8), 2, mode="constant"), 1e-3)
    assert abs(got.sum()) < 1e-14


def test_the_manual_lists_every_generator(fftconv):
    names = refuse(fftconv, "gausian:2", naming="generators are ", status=2).split("generators are ")[1]
    page = (ROOT / "docs/kernels.md").read_text()
    assert "gaussian" in names
    assert all(re.search(f"`{name}[:`]", page) for name in names.strip().split(", "))


@pytest.mark.parametrize(
    ("spec", "cause"),
    [
        ("gaussian", "too few"),
        ("gaussian:", "not a number"),
        ("gaussian:-1", "0 or more"),
        ("gaussian:2,0,30", "both sigmas"),
        ("disk:nan", "not a number"),
        ("disk:0", "above 0"),
        ("disk:1,5", "too many"),
        ("box:2.5", "whole number"),
        ("annulus:5,5", "less than"),
        ("disk:3,radius=9", "no argument of disk"),
        ("gaussian:1,z=1,z=2", "too many"),
        ("gaussian:1,radius=-1", "0 or more"),
        ("gaussian:2ft", "arcsec"),
        ("moffat:3,2m", "not a number"),
        ("dog:2,2", "differ"),
        ("log:0.1", "too small"),
        ("transfer:", "transfer:FILE"),
        ("gaussian:1e9", "2^28"),
        ("disk:1e308", "2^28"),
        ("box:20000000,1", "a side"),
        ("nosuch.txt", "No such file"),
        ("/dev/zero", "is not a PNG"),
    ],
)
def test_bad_specs(fftconv, spec, cause):
    assert cause in refuse(fftconv, spec, naming=spec, timeout=5)


def test_a_kernel_past_the_memory_cap_is_refused(fftconv):
    refuse(fftconv, "disk:8000", "--memory=64M", naming="MiB", timeout=5)


def test_generators_and_matrices_come_before_files(fftconv):
    for name in ("box:2", "7", "3 wide.txt", "k[1]"):
        (fftconv.folder / name).write_text("5")
    specs = {"box:2": 0.25, "./box:2": 5, "7": 7, "3 wide.txt": 5, "k[1]": 5}
    assert {spec: fftconv.weights(spec)[0, 0] for spec in specs} == pytest.approx(specs)


@pytest.mark.parametrize("shape", [(12, 16), (11, 15), (8, 5), (1, 6)])
def test_transfer_applies_any_real_response(fftconv, shape):
    pixels, response = fftconv.noise(shape, "f8"), fftconv.rng.standard_normal(shape)
    got = fftconv.convolve(pixels, "transfer:" + fftconv.put("h.tif", response), "--boundary=wrap")
    assert_close(got, np.fft.ifft2(np.fft.fft2(pixels) * response).real)


def test_a_flat_response_has_no_stray_weights(fftconv):
    got = fftconv.weights("transfer:" + fftconv.put("h.png", np.full((21, 35), 3, "u1")))
    assert np.count_nonzero(got) == 1
    assert got[10, 17] == pytest.approx(3)


@pytest.mark.parametrize("name", ["k.png", "k.tif", "k.pgm", "k.npy"])
def test_integer_images_are_divided_by_their_sum(fftconv, name):
    picture = fftconv.noise((7, 10), "u2")
    assert_close(fftconv.weights(fftconv.put(name, picture)), unit_sum(picture))


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize(("dtype", "corner"), [("<i8", 1), (">i8", -3), ("<u8", 2**63), (">u8", 1)])
def test_numpy_kernels_may_hold_64_bit_integers(fftconv, dtype, corner, order):
    weights = np.array([[corner, 2, 1], [2, 4, 7]], dtype, order=order)
    np.save(fftconv.folder / "k.npy", weights)
    assert_close(fftconv.weights("k.npy"), weights if corner < 0 else unit_sum(weights))


def test_a_numpy_vector_is_a_row(fftconv):
    np.save(fftconv.folder / "k.npy", [0.5, 0.25, 0.25])
    assert_close(fftconv.weights("k.npy"), [[0.5, 0.25, 0.25]])


@pytest.mark.parametrize("row", [0, 299])
def test_colours_may_differ_in_one_pixel_only(fftconv, row):
    colour = np.dstack([fftconv.noise((300, 70), "f8")] * 3)
    colour[row, 9, 2] += 1
    assert_close(fftconv.convolve(np.ones((1, 1, 3)), fftconv.put("k.tif", colour), "--mode=full"), colour)


@pytest.mark.parametrize("layout", [{"tile": (48, 32)}, {"rowsperstrip": 70, "compression": "zlib"}])
def test_a_kernel_image_of_many_blocks(fftconv, layout):
    picture = fftconv.noise((300, 210), "f8")
    assert_close(fftconv.weights(fftconv.put("k.tif", picture, **layout)), picture)


@pytest.mark.parametrize("name", ["k.png", "k.tif", "k.txt"])
def test_a_kernel_from_a_pipe(fftconv, name):
    picture = fftconv.noise((4, 5), "u1")
    if name == "k.txt":
        np.savetxt(fftconv.folder / name, picture)
    else:
        fftconv.put(name, picture)
    flags = ["-k", "/dev/stdin", "-n", "--mode=full", "-o", "out.tif", fftconv.put("in.tif", np.ones((1, 1)))]
    fftconv.run(*flags, stdin=(fftconv.folder / name).read_bytes())
    assert_close(fftconv.get("out.tif"), unit_sum(picture))


def test_normalize_overrides_the_source(fftconv):
    signed = np.array([[5, -1, 4]], "i2")
    fftconv.put("signed.tif", signed)
    assert_close(fftconv.weights("signed.tif"), signed)
    assert_close(fftconv.weights("signed.tif", "--normalize"), signed / 8)
    assert_close(fftconv.weights("signed.tif", "--normalize=abs"), signed / 10)
    assert_close(fftconv.weights("2,-8", "--normalize=peak"), [[0.25, -1]])
    assert_close(fftconv.weights("box:3,2", "--normalize=peak"), np.ones((2, 3)))
    assert_close(fftconv.weights(fftconv.put("k.tif", abs(signed)), "--normalize=none"), abs(signed))
    assert_close(fftconv.weights("sobel-x", "--normalize=abs"), fftconv.weights("sobel-x") / 8)
    refuse(fftconv, "1,1e-7,-1", "--normalize", naming="--normalize=abs")
    refuse(fftconv, fftconv.put("black.png", np.zeros((3, 3), "u1")), naming="all weights are 0")


@pytest.mark.parametrize(
    ("weights", "flags", "warns"),
    [
        ([1, 0.02], [], True),
        ([5000, -0.1], [], True),
        ([1, 0.005], [], False),
        ([3, -1], [], False),
        ([1, 1], ["--normalize=none"], False),
    ],
)
def test_a_float_image_that_scales_earns_a_warning(fftconv, weights, flags, warns):
    kernel, image = fftconv.put("k.tif", np.array([weights], "f4")), fftconv.put("in.tif", np.ones((3, 3)))
    message = fftconv.run("-k", kernel, *flags, "-o", "out.tif", image).stderr
    assert ("k.tif" in message and "--normalize" in message) if warns else not message


def test_colour_kernels(fftconv):
    colour = fftconv.noise((5, 6, 3), "u1")
    colour[..., 1] = 0
    got = fftconv.convolve(np.ones((1, 1, 3)), fftconv.put("k.png", colour), "--mode=full")
    assert_close(got, colour / np.maximum(colour.sum((0, 1)), 1))
    refuse(fftconv, "k.png", naming="channel")


def test_equal_colours_are_one_kernel_that_alpha_multiplies(fftconv):
    grey, alpha = fftconv.noise((2, 5, 6), "u1")
    got = fftconv.weights(fftconv.put("k.png", np.dstack([grey, grey, grey, alpha])), "--normalize=none")
    assert_close(got, grey * (alpha / 255))


def test_nodata_weighs_nothing_and_nan_is_refused(fftconv):
    tags = [(42113, "s", 0, "-9999", True)]
    assert_close(
        fftconv.weights(fftconv.put("k.tif", np.array([[1, -9999, 3]], "i2"), extratags=tags)), [[0.25, 0, 0.75]]
    )
    refuse(fftconv, fftconv.put("k.tif", np.array([[1, 1], [1, 1], [1, np.nan]])), naming="column 1, row 2")


def test_masked_pixels_weigh_nothing(fftconv):
    name = fftconv.put("k.tif", np.array([[1, 9, 3]], "u1"))
    mask = np.array([[True, False, True]])
    tifffile.imwrite(fftconv.folder / name, mask, append=True, photometric="mask", subfiletype=4)
    assert_close(fftconv.weights(name), [[0.25, 0, 0.75]])


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_kernel_image_is_taken_as_it_is_seen(fftconv, orientation):
    picture = Image.fromarray(fftconv.noise((4, 7), "u1"))
    fftconv.put("k.tif", np.asarray(picture), extratags=[(274, "H", 1, orientation, True)])
    picture.getexif()[274] = orientation
    assert_close(fftconv.weights("k.tif"), unit_sum(np.asarray(ImageOps.exif_transpose(picture))))


def test_a_page_can_be_chosen(fftconv):
    pages = fftconv.noise((3, 5, 6), "f8")
    tifffile.imwrite(fftconv.folder / "k.tif", pages, photometric="minisblack")
    assert_close(fftconv.weights("k.tif[2]"), pages[2])
    refuse(fftconv, "k.tif[3]", naming="its last is [2]")
    refuse(fftconv, "k.tif[-1]", naming="no page")
    fftconv.refuse("-k", "k.tif[1]", "-n", "-o", "k.tif", "in.tif", naming="--in-place")


def test_an_hdu_must_be_chosen(fftconv):
    fits = pytest.importorskip("astropy.io.fits")
    cube, stored = fftconv.noise((3, 5, 6), "f8"), fftconv.noise((4, 4), "u1")
    scaled = fits.ImageHDU(stored, name="PSF")
    scaled.header.update(BSCALE=0.5, BZERO=2)
    fits.HDUList([fits.PrimaryHDU(cube), scaled]).writeto(fftconv.folder / "k.fits")
    assert_close(fftconv.weights("k.fits[1]"), stored * 0.5 + 2)
    assert_close(fftconv.weights("k.fits[PSF]"), stored * 0.5 + 2)
    assert_close(fftconv.weights("k.fits[0][1]"), cube[1])
    assert_close(fftconv.weights("k.fits[PSF,1]"), stored * 0.5 + 2)
    refuse(fftconv, "k.fits", naming="several images")
    (fftconv.folder / "k.fits.gz").write_bytes(gzip.compress((fftconv.folder / "k.fits").read_bytes()))
    assert_close(fftconv.weights("k.fits.gz[0][2]"), cube[2])


def test_hdus_of_one_name_are_chosen_by_number(fftconv):
    fits = pytest.importorskip("astropy.io.fits")
    images = [fits.ImageHDU(np.ones((3, 3)), name=name) for name in ("SCI", "ERR", "SCI")]
    fits.HDUList([fits.PrimaryHDU(), *images]).writeto(fftconv.folder / "k.fits")
    for spec in "k.fits[SCI]", "k.fits[SCI][1]":
        refuse(fftconv, spec, naming="FILE[1] or FILE[3]")


def test_zoom_bins_an_oversampled_kernel(fftconv):
    fine = fftconv.noise((12, 20), "f8")
    fine += fine[::-1, ::-1]
    got = fftconv.weights(fftconv.put("k.tif", fine), "--kernel-zoom=0.25")
    assert_close(got, fine.reshape(3, 4, 5, 4).sum((1, 3)))


@pytest.mark.parametrize("zoom", [1e-30, 0.1, 0.37, 2, 3.3])
@pytest.mark.parametrize("spec", ["gaussian:3,2", "disk:6", "box:30,4"])
def test_zoom_keeps_sum_and_centre(fftconv, spec, zoom):
    before, got = fftconv.weights(spec), fftconv.weights(spec, f"--kernel-zoom={zoom}")
    assert got.sum() == pytest.approx(1, 1e-12)
    assert_close(got, got[::-1, ::-1])
    for old, new in zip(before.shape, got.shape, strict=True):
        assert -1e-9 < new - old * zoom < 2
        assert new % 2 == 1


@pytest.mark.parametrize("zoom", [0.25, 1 / 3, 0.5, 1.5])
@pytest.mark.parametrize("centre", [(40, 41), (39.5, 40.5), (40, 40.5)])
def test_zoom_moves_no_star(fftconv, centre, zoom):
    rows, columns = np.indices((80, 82))
    psf = fftconv.put("k.npy", oval(columns - centre[1], rows - centre[0], 7, 4, 35))
    got = fftconv.convolve(np.pad([[1.0]], 65), psf, f"--kernel-zoom={zoom}", "--origin=center-low")
    assert ndimage.center_of_mass(got) == pytest.approx((65, 65), abs=1e-5)


def test_zoom_moves_a_kernels_own_origin(fftconv):
    got = fftconv.convolve(np.eye(1, 9, 4), "2x1+0+0: 4,8", "--kernel-zoom=2", "--boundary=wrap")
    assert_close(got, [[0, 0, 0, 1, 2, 3, 4, 2, 0]])


def plot_of(fftconv, *flags):
    fftconv.run(*flags, "--plot-kernel=plot.png", "-o", "out{kernel}.tif", fftconv.put("in.tif", np.ones((3, 3))))
    return fftconv.get("plot.png").astype(int)


def middle_of(pixels):
    return np.argwhere(pixels).mean(0)


def test_the_plot_shows_signs_origin_and_response(fftconv):
    plot = plot_of(fftconv, "-k", "1,0,-1;1,0,-1;1,0,-1", "--origin=2,2")
    weights, response = plot[88:472, 28:412], plot[88:472, 468:852]
    red, green, blue = np.moveaxis(weights, 2, 0)
    assert middle_of(red > blue + 100) == pytest.approx([192, 64], abs=5)
    assert middle_of(blue > red + 100) == pytest.approx([192, 320], abs=5)
    assert (middle_of((green > red + 100) & (green > blue)) > 256).all()
    brightness = response.sum(2)
    assert brightness[192, 96] == brightness[192, 288] == brightness.max()
    assert (brightness[:, 192] == brightness.min()).all()


def test_the_plot_has_a_row_for_each_kernel_of_any_shape(fftconv):
    specs = ["identity", "0", "box:5000,1", "gaussian:200"]
    single = plot_of(fftconv, "-k", specs[0])
    bank = plot_of(fftconv, *(f"--kernel={spec}" for spec in specs))
    assert len(bank) == len(specs) * len(single)
    assert (bank[: len(single)] == single).all()


def test_the_plot_shows_depth_from_above_and_from_the_side(fftconv):
    tifffile.imwrite(fftconv.folder / "stack.tif", np.ones((5, 6, 6)), photometric="minisblack")
    fftconv.run("-k", "gaussian:2,1,z=3", "--plot-kernel=deep.png", "--explain", "-o", "out.tif", "stack.tif")
    deep, flat = fftconv.get("deep.png").astype(int), plot_of(fftconv, "-k", "gaussian:2,1", "-k", "gaussian:2,3")
    for top in 88, 88 + len(flat) // 2:
        assert abs(deep - flat)[top : top + 384].max() <= 1
