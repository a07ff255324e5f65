"""Kernels that depend on the image: lengths in units, beams, zoom to its pixel size, and depth."""

import json

import numpy as np
import pytest
import tifffile
from scipy import ndimage

fits = pytest.importorskip("astropy.io.fits")

FWHM = np.sqrt(8 * np.log(2))
STAR = np.pad([[1.0]], 40)


def geotiff(across, down):
    return [
        (33550, "d", 3, (across, down, 0.0), True),
        (33922, "d", 6, (0.0, 0.0, 0.0, 500000.0, 4000000.0, 0.0), True),
        (34735, "H", 12, (1, 1, 0, 2, 1024, 0, 1, 1, 3072, 0, 1, 32633), True),
    ]


def on_ground(fftconv, spec, across, down, *flags):
    return fftconv.convolve(STAR, spec, *flags, extratags=geotiff(across, down))


def put_stack(fftconv, name, pixels, microns, spacing=1, axes="ZYX"):
    """As ImageJ saves it, which leaves out a spacing of 1."""
    metadata = {"axes": axes[-pixels.ndim :], "unit": "um"} | ({} if spacing == 1 else {"spacing": spacing})
    resolution = [1 / size for size in microns]
    tifffile.imwrite(fftconv.folder / name, np.float32(pixels), imagej=True, resolution=resolution, metadata=metadata)
    return name


def covariance(pixels, steps):
    """Of a blob, where a step along x and one along y go as the columns of `steps` say."""
    places = np.asarray(steps) @ np.indices(pixels.shape)[::-1].reshape(2, -1)
    mean = places @ pixels.ravel() / pixels.sum()
    return (places * pixels.ravel()) @ places.T / pixels.sum() - np.outer(mean, mean)


def ellipse(major, minor, degrees):
    """The covariance of these sigmas, with the first at an angle from the first axis toward the second."""
    cosine, sine = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    axes = np.array([[cosine, -sine], [sine, cosine]]) * [major, minor]
    return axes @ axes.T


@pytest.mark.parametrize(
    ("in_units", "in_pixels"),
    [
        ("gaussian:30m,0.01km,30", "gaussian:3,1,30"),
        ("gaussian:fwhm=40000mm", "gaussian:fwhm=4"),
        ("box:40m,3", "box:4,3"),
        ("box:25m,10m", "0.3,0.4,0.3"),
        ("annulus:2,55m", "annulus:2,5.5"),
        ("moffat:3,2,radius=100m", "moffat:3,2,radius=10"),
        ("gabor:20m,50m,10deg", "gabor:2,5,10"),
    ],
)
def test_units_become_pixels(fftconv, in_units, in_pixels):
    np.testing.assert_allclose(on_ground(fftconv, in_units, 10, 10), fftconv.convolve(STAR, in_pixels), atol=1e-12)


@pytest.mark.parametrize(
    ("spec", "wanted"),
    [
        ("gaussian:80m,30m,25", ellipse(80, 30, 25)),
        ("disk:300m", ellipse(150, 150, 0)),
        ("annulus:100m,300m", ellipse(158.1, 158.1, 0)),
        ("exponential:40m", ellipse(69.2, 69.2, 0)),
        ("motion:700m,60", ellipse(202, 0, 60)),
    ],
)
def test_shapes_are_true_on_the_ground_where_pixels_are_not_square(fftconv, spec, wanted):
    got = covariance(on_ground(fftconv, spec, 10, 20), [[10, 0], [0, -20]])
    np.testing.assert_allclose(got, wanted, atol=0.02 * wanted.max())


def test_an_orientation_tag_does_not_swap_the_pixel_sizes(fftconv):
    tags = [*geotiff(10, 20), (274, "H", 1, 6, True)]
    got = fftconv.convolve(STAR, "gaussian:60m", extratags=tags)
    np.testing.assert_allclose(got, ndimage.gaussian_filter(STAR, (3, 6)), atol=1e-12)


@pytest.mark.parametrize(
    ("spec", "tags", "cause"),
    [
        ("disk:5m", [], "no pixel size"),
        ("disk:5arcsec", geotiff(1, 1), "as a distance"),
        ("gaussian:2m,z=2m", geotiff(1, 1), "along z"),
        ("beam:5", geotiff(1, 1), "no beam"),
    ],
)
def test_a_unit_needs_a_scale_of_its_kind(fftconv, spec, tags, cause):
    tifffile.imwrite(fftconv.folder / "in.tif", np.ones((5, 9, 9)), photometric="minisblack", extratags=tags)
    assert cause in fftconv.refuse("-k", spec, "-o", "out.tif", "in.tif", naming="in.tif")


def beam_on_sky(major, minor, angle):
    """North is the first axis and east the second."""
    return ellipse(major / FWHM, minor / FWHM, angle)


def put_radio_map(fftconv, **cards):
    """A source of 1 Jy under a beam of 6 by 4 arcsec, on turned pixels that are not square."""
    steps = np.array([[0.3, 0.6], [-0.4, 0.45]])  # arcsec north and east
    offsets = steps @ (np.indices((121, 121))[::-1].reshape(2, -1) - 60)
    source = np.exp(-(offsets * np.linalg.solve(beam_on_sky(6, 4, 20), offsets)).sum(0) / 2).reshape(121, 121)
    header = {"CTYPE1": "RA---SIN", "CTYPE2": "DEC--SIN", "BUNIT": "Jy/beam", "BMAJ": 6 / 3600, "BMIN": 4 / 3600}
    header |= {f"CD{2 - i}_{j + 1}": steps[i, j] / 3600 for i, j in np.ndindex(2, 2)}
    fits.writeto(fftconv.folder / "map.fits", source, fits.Header(header | {"BPA": 20.0} | cards))
    return steps


@pytest.mark.parametrize(
    ("spec", "cards", "beam"),
    [
        ("beam:10arcsec,7arcsec,-50", {}, (10, 7, -50)),
        ("beam:6arcsec", {}, (6, 6, 0)),
        ("beam:6.05arcsec,4.1arcsec,20", {}, (6.05, 4.1, 20)),
        ("beam:6arcsec,4arcsec,20", {}, (6, 4, 20)),
        ("gaussian:fwhm=3arcsec", {}, (45**0.5, 5, 20)),
        ("gaussian:5,2,30", {}, None),
        ("gaussian:5,2,30", {"ROWORDER": "TOP-DOWN"}, None),
        ("gaussian:0.4", {}, None),
    ],
)
def test_the_stated_beam_is_that_of_a_point_source(fftconv, spec, cards, beam):
    steps = put_radio_map(fftconv, **cards)
    fftconv.run("-k", spec, "-o", "out.fits", "map.fits")
    got, header = fits.getdata(fftconv.folder / "out.fits", header=True)
    stated = beam_on_sky(header["BMAJ"] * 3600, header["BMIN"] * 3600, header["BPA"])
    np.testing.assert_allclose(covariance(got, steps), stated, atol=0.002 * stated.max())
    assert got.max() == pytest.approx(1, 0.002)
    if beam:
        np.testing.assert_allclose(stated, beam_on_sky(*beam), atol=1e-6)


@pytest.mark.parametrize("spec", ["beam:5arcsec", "beam:7arcsec,4.5arcsec,110"])
def test_a_beam_must_enclose_the_maps(fftconv, spec):
    put_radio_map(fftconv)
    fftconv.refuse("-k", spec, "-o", "out.fits", "map.fits", naming="6 by 4 arcsec at 20 degrees")


def test_zoom_auto_matches_pixel_sizes_axis_by_axis(fftconv):
    fine = fftconv.kernel((15, 9))
    psf, image = put_stack(fftconv, "psf.tif", fine, (0.1, 0.05)), put_stack(fftconv, "in.tif", STAR, (0.3, 0.25))
    assert "--kernel-zoom auto" in fftconv.run("-k", psf, "-o", "out.tif", image).stderr
    assert not fftconv.run("-k", psf, "--kernel-zoom=auto", "-o", "out.tif", image).stderr
    np.testing.assert_allclose(fftconv.get("out.tif"), np.pad(fine.reshape(3, 5, 3, 3).sum((1, 3)), 39), atol=1e-6)
    fftconv.refuse("-k", psf, "--kernel-zoom=auto", "-o", "no.tif", fftconv.put("bare.tif", STAR), naming="pixel size")
    fftconv.refuse("-k", "bare.tif", "-n", "--kernel-zoom=auto", "-o", "no.tif", image, naming="bare.tif: states no")


def test_each_plane_is_normalised_and_zoomed_by_itself(fftconv):
    kernels = fftconv.noise((5, 9, 9), "u2")
    for name, planes in ("k.tif", kernels), ("in.tif", np.stack([STAR] * 5)):
        tifffile.imwrite(fftconv.folder / name, planes, photometric="minisblack")
    fftconv.run("-k", "k.tif[each]", f"--kernel-zoom={1 / 3}", "-o", "out.tif", "in.tif")
    wanted = kernels.reshape(5, 3, 3, 3, 3).sum((2, 4)) / kernels.sum((1, 2), keepdims=True)
    np.testing.assert_allclose(tifffile.imread(fftconv.folder / "out.tif")[:, 39:42, 39:42], wanted, atol=1e-12)


def test_imagej_slices_without_a_spacing_are_one_unit_apart(fftconv):
    image = put_stack(fftconv, "in.tif", np.ones((6, 9, 9)), (0.1, 0.1))
    planned = fftconv.run("-k", "gaussian:0.1um,z=2um", "--explain", "-o", "out.tif", image).stdout
    assert json.loads(planned)["kernels"][0]["depth"] == 17


def test_a_spectral_axis_has_lengths_beside_angles(fftconv):
    cube = fftconv.noise((30, 6, 7))
    cards = {"CTYPE1": "RA---TAN", "CTYPE2": "DEC--TAN", "CDELT1": -1e-4, "CDELT2": 1e-4}
    cards |= {"CTYPE3": "AWAV", "CUNIT3": "Angstrom", "CDELT3": 1.25}
    fits.writeto(fftconv.folder / "in.fits", cube, fits.Header(cards))
    fftconv.run("-k", "gaussian:0.36arcsec,z=0.25nm", "-o", "out.fits", "in.fits")
    wanted = ndimage.gaussian_filter(cube, (2, 1, 1), mode="nearest")
    np.testing.assert_allclose(fits.getdata(fftconv.folder / "out.fits"), wanted, 1e-4)


def explain(fftconv, *flags):
    image = put_stack(fftconv, "in.tif", np.ones((6, 9, 9)), (0.1, 0.1), 0.6)
    return json.loads(fftconv.run(*flags, "--explain", "-o", "out.tif", image).stdout)["kernels"][0]


@pytest.mark.parametrize("name", ["k.tif", "k.fits", "k.npy"])
def test_a_file_of_several_planes_has_depth(fftconv, name):
    psf = fftconv.noise((6, 5, 7), "u1") // 2
    psf[4, 1, 2] = 255
    {"k.tif": tifffile.imwrite, "k.fits": fits.writeto, "k.npy": np.save}[name](fftconv.folder / name, psf)
    kernel = explain(fftconv, "-k", name, "--origin=peak")
    assert (kernel["depth"], kernel["origin"], kernel["sum"]) == (6, [2, 1, 4], pytest.approx(1))
    assert kernel["centroid_offset"] == pytest.approx(
        np.subtract(ndimage.center_of_mass(psf)[::-1], [2, 1, 4]), abs=1e-5
    )


def test_zoom_auto_covers_z(fftconv):
    fine = np.zeros((15, 3, 3))
    fine[2, 0, 1], fine[7, 1, 1] = 0.25, 0.75
    kernel = explain(fftconv, "-k", put_stack(fftconv, "psf.tif", fine, (0.1, 0.1), 0.2), "--kernel-zoom=auto")
    assert (kernel["depth"], kernel["centroid_offset"]) == (5, [0, -0.25, -0.5])


def test_pages_that_are_no_volume_are_refused(fftconv):
    put_stack(fftconv, "times.tif", np.ones((2, 3, 5, 5)), (1, 1), axes="TZYX")
    for size in 3, 5:
        tifffile.imwrite(fftconv.folder / "sizes.tif", np.ones((size, size)), append=True)
    for name, cause in ("times.tif", "time points"), ("sizes.tif", "differ in size"):
        assert cause in fftconv.refuse("-k", name, "-o", "out.tif", "times.tif", naming="FILE[N]")
