"""Modes, origins, boundaries, orientation and regions, against direct sums and SciPy."""

import numpy as np
import pytest
from scipy import ndimage, signal

from reference import Geometry, agree_all

NDIMAGE_MODES = {
    "replicate": "nearest",
    "constant:7": "constant",
    "symmetric": "reflect",
    "reflect101": "mirror",
    "wrap": "wrap",
}


@pytest.mark.parametrize("case", range(12))
def test_any_geometry_leaves_no_seams(fftconv, backend, case):
    suffix, dtype = fftconv.pick((".png", "u1"), (".png", "u2"), (".tif", "u2"), (".tif", "f4"), (".tif", "f8"))
    pixels = fftconv.noise(fftconv.size(70, 150) + fftconv.pick((), (3,)), dtype)
    kernel = fftconv.kernel(fftconv.size(1, 16), signed=case % 2)
    geometry, tile = fftconv.geometry(pixels.shape, kernel.shape), fftconv.pick("16x16", "64x32", "37x23")
    got = fftconv.convolve(pixels, kernel, *geometry.flags(), f"--tile={tile}", suffix=suffix)
    assert got.dtype == pixels.dtype
    agree_all(got, pixels, kernel, geometry)


@pytest.mark.parametrize("case", range(10))
def test_a_kernel_larger_than_the_image(fftconv, backend, case):
    pixels, kernel = fftconv.noise(fftconv.size(1, 6), "u2"), fftconv.kernel(fftconv.size(7, 45))
    geometry = fftconv.geometry(pixels.shape, kernel.shape)
    agree_all(fftconv.convolve(pixels, kernel, *geometry.flags()), pixels, kernel, geometry)


@pytest.mark.parametrize("shape", [(900, 1000), (12, 30_000), (30_000, 12)], ids=str)
def test_planned_tiles_and_bands(fftconv, backend, shape):
    pixels, kernel = fftconv.noise(shape, "u2"), fftconv.kernel((9, 12))
    got = fftconv.convolve(pixels, kernel, "--method=fft", "--mode=full")
    assert np.abs(got - signal.oaconvolve(pixels.astype(float), kernel)).max() <= 0.625


@pytest.mark.parametrize("rule", NDIMAGE_MODES)
@pytest.mark.parametrize("operation", [ndimage.convolve, ndimage.correlate])
def test_boundaries_match_ndimage(fftconv, rule, operation):
    pixels, kernel = fftconv.noise((23, 31), "f8"), fftconv.kernel((6, 9), signed=True)
    got = fftconv.convolve(pixels, kernel, f"--boundary={rule}", *["--correlate"] * (operation is ndimage.correlate))
    np.testing.assert_allclose(got, operation(pixels, kernel, mode=NDIMAGE_MODES[rule], cval=7), atol=1e-12)


@pytest.mark.parametrize("mode", ["same", "full", "valid"])
def test_modes_match_scipy_signal(fftconv, mode):
    pixels, kernel = fftconv.noise((23, 31), "f8"), fftconv.kernel((6, 8), signed=True)
    got = fftconv.convolve(pixels, kernel, f"--mode={mode}", "--origin=center-low", "--boundary=zero")
    np.testing.assert_allclose(got, signal.fftconvolve(pixels, kernel, mode), atol=1e-12)


@pytest.mark.parametrize(
    ("flags", "row"),
    [
        ([], [0, 1, 4, 2, 3, 0, 0]),
        (["--origin=center-low"], [0, 0, 1, 4, 2, 3, 0]),
        (["--origin=peak"], [0, 0, 1, 4, 2, 3, 0]),
        (["--origin=-1,0"], [0, 0, 0, 0, 1, 4, 2]),
        (["--correlate"], [0, 0, 3, 2, 4, 1, 0]),
    ],
    ids=str,
)
def test_a_point_becomes_the_kernel(fftconv, flags, row):
    assert fftconv.convolve(np.array([[0, 0, 0, 1, 0, 0, 0]], "u1"), "1,4,2,3", *flags).tolist() == [row]


@pytest.mark.parametrize("rule", ["replicate", "constant:7", "symmetric", "reflect101", "wrap"])
def test_an_origin_far_outside_the_kernel(fftconv, rule):
    pixels, kernel = fftconv.noise((23, 31)), fftconv.kernel((4, 5))
    geometry = Geometry(boundary=rule, origin=f"{10**5 + 7},{-(10**5)}")
    agree_all(fftconv.convolve(pixels, kernel, *geometry.flags()), pixels, kernel, geometry)


def test_x_is_extended_first(fftconv, backend):
    got = fftconv.convolve(np.array([[1]], "u1"), "0,0,0;0,1,0;0,0,0", "--mode=full", "-b", "constant:2,constant:3")
    assert got.tolist() == [[3, 3, 3], [2, 1, 2], [3, 3, 3]]


@pytest.mark.parametrize("orientation", range(1, 9))
def test_the_kernel_acts_on_the_picture_as_it_is_seen(fftconv, orientation):
    """Pillow turns a picture upright as a viewer does."""
    from PIL import Image, ImageOps

    def seen(pixels):
        image = Image.fromarray(pixels)
        image.getexif()[274] = orientation
        image.info["exif"] = image.getexif().tobytes()
        return np.asarray(ImageOps.exif_transpose(image))

    pixels, kernel = fftconv.noise((23, 31), "u1"), fftconv.kernel((4, 7))
    got = fftconv.convolve(pixels, kernel, "--origin=1,3", extratags=[(274, "H", 1, orientation)])
    agree_all(seen(got), seen(pixels), kernel, Geometry(origin="1,3"))


@pytest.mark.parametrize("mode", ["same", "full", "valid"])
def test_a_region_is_a_window_of_the_whole(fftconv, backend, mode):
    pixels, kernel = fftconv.noise((60, 90), "u1"), fftconv.rng.integers(-5, 9, (7, 10))
    flags = [f"--mode={mode}", "--boundary=wrap,symmetric", "--type=i32"]
    whole = fftconv.convolve(pixels, kernel, *flags)
    assert np.array_equal(fftconv.convolve(pixels, kernel, *flags, "--region=30x53+2+1"), whole[1:54, 2:32])


def test_a_bank_gives_what_its_kernels_give_alone(fftconv, backend):
    pixels, kernels = fftconv.noise((300, 70), "u1"), [fftconv.kernel(shape) for shape in [(1, 9), (40, 3), (11, 12)]]
    bank = [f"--kernel={fftconv.put(f'{n}.npy', kernel)}" for n, kernel in enumerate(kernels)]
    geometry = Geometry("full", "wrap")
    fftconv.run(*bank, *geometry.flags(), "-o", "{kernel}.png", fftconv.put("in.png", pixels))
    for number, kernel in enumerate(kernels, 1):
        agree_all(fftconv.get(f"{number}.png"), pixels, kernel, geometry)


@pytest.mark.parametrize(
    ("flag", "naming"),
    [("--mode=valid", "valid"), ("--region=3x3+3+0", "5x5"), ("--tile=4x16", "--tile"), ("--shard=1/6", "5 rows")],
)
def test_refusals(fftconv, flag, naming):
    fftconv.refuse(*fftconv.prepare(fftconv.noise((5, 5)), "box:9"), flag, naming=naming)
