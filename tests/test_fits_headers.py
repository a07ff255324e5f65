"""What a FITS header says of the pixels, seen in what fftconv does with them and in the header that it writes."""

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

from test_fits import convolve, fits, save, wcs, with_cards

ARCSEC = 1 / 3600
SKY = {"CTYPE1": "RA---TAN", "CTYPE2": "DEC--TAN"}
SWAPPED = {"CTYPE1": "GLAT-TAN", "CTYPE2": "GLON-TAN"}
STEPS = {"CDELT1": -0.5 * ARCSEC, "CDELT2": 0.75 * ARCSEC}
TURNED = [
    SKY | {"CD1_1": -0.4 * ARCSEC, "CD1_2": 0.45 * ARCSEC, "CD2_1": 0.3 * ARCSEC, "CD2_2": 0.6 * ARCSEC},
    SKY | STEPS | {"CROTA2": 30.0},
    SKY | STEPS | {"PC1_1": 0.0, "PC1_2": 1.0, "PC2_1": -1.0, "PC2_2": 0.0},
    SKY | STEPS | {"PC01_01": 0.0, "PC01_02": 1.0, "PC02_01": -1.0, "PC02_02": 0.0},
    SKY | {"CDELT1": -0.5, "CDELT2": 0.75, "CUNIT1": "arcsec", "CUNIT2": "arcsec"},
    SWAPPED | STEPS | {"CROTA1": 20.0},
]
BEAM = {"BUNIT": "Jy/beam", "BMAJ": 4 * ARCSEC, "BMIN": 4 * ARCSEC, "BPA": 0.0}


def point(side=61):
    pixels = np.zeros((side, side))
    pixels[side // 2, side // 2] = 1
    return pixels


@pytest.mark.filterwarnings("ignore::astropy.wcs.FITSFixedWarning")
@pytest.mark.parametrize("cards", TURNED)
def test_a_beam_lies_on_the_sky_as_astropy_has_it(fftconv, cards):
    hdu = with_cards(fits.PrimaryHDU(point()), **cards, **BEAM | {"BUNIT": "K"})
    kernel = convolve(fftconv, save(fftconv, hdu), kernel="beam:8arcsec,5arcsec,25")[0].data
    frame = wcs.WCS(hdu.header)
    steps = frame.pixel_scale_matrix[[frame.wcs.lng, frame.wcs.lat]] / ARCSEC
    east_north = steps @ np.indices(kernel.shape)[::-1].reshape(2, -1)
    major, minor = (np.array([np.sin(angle), np.cos(angle)]) for angle in np.radians([25, 115]))
    expected = ((8**2 - 4**2) * np.outer(major, major) + (5**2 - 4**2) * np.outer(minor, minor)) / (8 * np.log(2))
    np.testing.assert_allclose(np.cov(east_north, aweights=kernel.ravel(), bias=True), expected, atol=0.03)


@pytest.mark.parametrize(
    ("cards", "length", "sigmas"),
    [
        (STEPS, "1.5arcsec", (2, 3)),
        (TURNED[0], "1.5arcsec", (2, 3)),
        ({"PIXELSCL": 0.5}, "1arcsec", 2),
        ({"CDELT1": 0.5, "CDELT2": 250.0, "CUNIT1": "um", "CUNIT2": "nm"}, "1um", (4, 2)),
    ],
)
def test_pixel_sizes(fftconv, cards, length, sigmas):
    source = save(fftconv, with_cards(fits.PrimaryHDU(point()), **cards))
    result = convolve(fftconv, source, kernel=f"gaussian:{length}")[0].data
    np.testing.assert_allclose(result, gaussian_filter(point(), sigmas), atol=1e-5)


@pytest.mark.parametrize("cards", [{}, SKY, {"CDELT1": 1.0, "CDELT2": 1.0}, STEPS | {"CTYPE2": "FREQ"}])
def test_headers_without_a_scale(fftconv, cards):
    source = save(fftconv, with_cards(fits.PrimaryHDU(point()), **cards))
    fftconv.refuse("-k", "gaussian:1arcsec", "-o", "out.fits", source, naming="pixel")


@pytest.mark.parametrize("holder", [0, 1])
def test_a_point_source_keeps_its_peak_under_the_new_beam(fftconv, holder):
    pixels = gaussian_filter(point(), 4 / np.sqrt(8 * np.log(2)))
    hdus = fits.PrimaryHDU(), with_cards(fits.ImageHDU(pixels / pixels.max()), **SKY, CDELT1=-ARCSEC, CDELT2=ARCSEC)
    with_cards(hdus[holder], **BEAM)
    result = convolve(fftconv, save(fftconv, *hdus, checksum=True), kernel="gaussian:fwhm=3")
    assert result[1].data.max() == pytest.approx(1, 1e-3)
    for hdu in result[holder:]:
        assert (hdu.header["BMAJ"], hdu.header["BMIN"]) == pytest.approx((5 * ARCSEC, 5 * ARCSEC))


def test_generators_follow_the_row_order(fftconv):
    seen = fftconv.convolve(point(15), "motion:9,45")
    for cards, rows in ({}, -1), ({"ROWORDER": "BOTTOM-UP"}, -1), ({"ROWORDER": "TOP-DOWN"}, 1):
        source = save(fftconv, with_cards(fits.PrimaryHDU(point(15)), **cards))
        np.testing.assert_allclose(convolve(fftconv, source, kernel="motion:9,45")[0].data[::rows], seen, atol=1e-7)


def test_uncertainties_are_known_by_name(fftconv):
    planes = [fits.ImageHDU(np.full((9, 9), 18.0), name=name) for name in ("SCI", "err", "VAR", "VARIANCE")]
    result = convolve(fftconv, save(fftconv, fits.PrimaryHDU(), *planes), "--hdu=all", kernel="box:3")
    assert [hdu.data[4, 4] for hdu in result[1:]] == pytest.approx([18, 6, 2, 2])


@pytest.mark.parametrize(
    ("shape", "cards", "flags", "axis"),
    [
        ((2, 7, 4, 5), {}, [], 1),
        ((7, 1, 4, 5), {"CTYPE3": "STOKES"}, [], 0),
        ((7, 2, 4, 5), {"CTYPE3": "STOKES"}, [], 0),
        ((7, 2, 4, 5), {}, ["--axes=ztyx"], 0),
    ],
)
def test_the_z_axis(fftconv, shape, cards, flags, axis):
    cube = fftconv.noise(shape, "f8")
    source = save(fftconv, with_cards(fits.PrimaryHDU(cube), **cards))
    result = convolve(fftconv, source, *flags, kernel="gaussian:0,z=1")[0].data
    np.testing.assert_allclose(result, gaussian_filter(cube, np.eye(4)[axis], mode="nearest"), 1e-6)


def test_the_stored_type_keeps_the_scale(fftconv):
    stored = fftconv.noise((20, 30), "i2") | 1
    stored[3, 4] = -998
    scale = {"BSCALE": 0.1, "BZERO": 1500.0, "BLANK": -998}
    fftconv.run(
        "-k",
        "identity",
        "-t",
        "i16",
        "-o",
        "out.fits",
        save(fftconv, with_cards(fits.PrimaryHDU(stored.copy()), **scale)),
    )
    result, header = fits.getdata(fftconv.folder / "out.fits", header=True, do_not_scale_image_data=True)
    assert np.array_equal(result, stored) and {key: header[key] for key in scale} == scale


def test_history_records_the_kernel_as_text(fftconv):
    name = "naïve\nEND     " + "k" * 90 + "'%s.txt"
    (fftconv.folder / name).write_text("1 2 1")
    source = fftconv.put("in.npy", fftconv.noise((5, 6)))
    history = "".join(convolve(fftconv, source, "--gain=2", "--threads=1", kernel=name)[0].header["HISTORY"])
    assert history.startswith("fftconv") and "--gain=2" in history and "threads" not in history
    assert r"na\xc3\xafve\x0aEND" in history and "k" * 90 + "'%s.txt" in history


@pytest.mark.parametrize("has_wcs", [False, True])
def test_uncertainties_without_a_unit_are_per_beam_as_their_image_is(fftconv, has_wcs):
    def results(cards):
        hdus = [with_cards(fits.ImageHDU(np.ones((9, 9)), name=name), **cards) for name in ("SCI", "ERR", "VAR")]
        with_cards(hdus[0], **SKY, **STEPS, **BEAM)
        result = convolve(fftconv, save(fftconv, fits.PrimaryHDU(), *hdus), "--hdu=all", kernel="beam:5arcsec")
        return np.array([hdu.data[4, 4] for hdu in result[1:]])

    scales = results(SKY | STEPS if has_wcs else {}) / results({"BUNIT": "K"})
    assert scales == pytest.approx([1, (5 / 4) ** 2, (5 / 4) ** 4])
