"""One pass of a kernel with depth. test_deconvolution.py has the deconvolution of volumes."""

import numpy as np
import pytest
import tifffile
from scipy.ndimage import convolve, gaussian_filter

from reference import agree
from reference_solve import convolve_volume, put_stack, through_stacks
from test_memory import least_mib, run_within

RULES = ["replicate", "zero", "constant:7", "symmetric", "reflect101", "wrap", "renormalize"]


def kernel_of_any_rank(fftconv, shape, signed):
    """Dense, or of multiples of one slice, or of three factors."""
    through, down, across = (fftconv.kernel(n, signed) for n in shape)
    flat = fftconv.pick(fftconv.kernel(shape[1:], signed), np.outer(down, across))
    return fftconv.pick(fftconv.kernel(shape, signed), through[:, None, None] * flat)


@pytest.mark.parametrize("case", range(60))
def test_random_options(fftconv, case):
    dtype = ["u2", "f4", "f8"][case % 3]
    stack = fftconv.noise((fftconv.pick(2, 5, 11, 40), *fftconv.size(1, 24)), dtype)
    kernel = kernel_of_any_rank(fftconv, (fftconv.pick(2, 3, 8), *fftconv.size(1, 6)), dtype != "u2" and case % 2)
    rules = [fftconv.pick(*RULES) for _ in range(3)]
    origin = [int(fftconv.rng.integers(taps)) for taps in kernel.shape]
    missing = fftconv.pick("keep", "interpolate")
    if dtype != "u2":
        stack[fftconv.rng.random(stack.shape) < fftconv.pick(0, 0.01, 0.3)] = np.nan
    flags = [f"--boundary={','.join(rules)}", "--origin={},{},{}".format(*origin[::-1]), f"--missing={missing}"]
    flags += fftconv.pick([], ["--tile=16x8"], ["--method=fft"])
    want = convolve_volume(stack, kernel, rules, origin=origin, keeps_holes=missing == "keep")
    agree(through_stacks(fftconv, stack, kernel, *flags).reshape(stack.shape), want)


def test_stars_and_fill_values_stay_where_they_reach(fftconv):
    stack, kernel = fftconv.noise((14, 40, 40)) + 1, fftconv.kernel((3, 5, 5))
    stack[3, 5, 5], stack[10, 30, 30] = 1e9, -3.4e38
    got = through_stacks(fftconv, stack, kernel)
    np.testing.assert_allclose(got, convolve(stack.astype(float), kernel, mode="nearest"), 1e-4)


def test_weights_and_masks_have_depth_too(fftconv):
    stack, kernel = fftconv.noise((9, 20, 25)), fftconv.kernel((4, 3, 5))
    weights, mask = fftconv.noise(stack.shape) + 0.01, np.uint8(fftconv.rng.random(stack.shape[1:]) < 0.1)
    flags = [f"--weight={put_stack(fftconv, 'w.tif', weights)}", f"--mask={fftconv.put('m.png', mask)}"]
    agree(through_stacks(fftconv, stack, kernel, *flags), convolve_volume(stack, kernel, weight=weights * (1 - mask)))


def test_signed_kernel_takes_the_largest_weight_of_the_whole_volume(fftconv):
    stack, kernel = fftconv.noise((70, 20, 25)), fftconv.kernel((3, 3, 5), signed=True)
    weights = fftconv.noise(stack.shape) + 0.01
    weights[-1, -1, -1] = 3
    got = through_stacks(fftconv, stack, kernel, f"--weight={put_stack(fftconv, 'w.tif', weights)}", "--region=5x5+0+0")
    agree(got, convolve_volume(stack, kernel, weight=weights).rearranged(lambda planes: planes[:, :5, :5]))


def test_background_subtraction_and_variance(fftconv):
    stack, kernel = fftconv.noise((9, 20, 25)) + 1, fftconv.kernel((4, 3, 5))
    got = through_stacks(fftconv, stack, kernel, "--combine=subtract")
    np.testing.assert_allclose(got, stack - convolve(stack.astype(float), kernel, mode="nearest"), atol=2e-4)
    got = through_stacks(fftconv, stack, kernel, "--as=variance", "-bwrap")
    np.testing.assert_allclose(got, convolve(stack.astype(float), kernel**2, mode="wrap"), 1e-4)


def test_origin_beyond_the_kernel_moves_the_stack(fftconv):
    stack = fftconv.noise((50, 6, 7))
    stack[20, 2, 3] = np.nan
    got = through_stacks(fftconv, stack, np.array([[[0.0]], [[1.0]]]), "--origin=0,0,-39", "--missing=interpolate")
    np.testing.assert_allclose(got, stack[(np.arange(50) - 40).clip(0)], 1e-6)


def test_weighted_kernel_that_lies_wholly_beyond_the_last_slice(fftconv):
    """Beyond a constant edge the weight is the edge's, so the first results need the last slice."""
    stack = fftconv.noise((70, 6, 7))
    flags = ["--origin=0,0,100", "-bconstant:7", f"--weight={put_stack(fftconv, 'w.tif', stack + 0.1)}"]
    np.testing.assert_allclose(through_stacks(fftconv, stack, np.full((2, 1, 1), 0.5), *flags), 7, 1e-5)


def test_regions(fftconv):
    stack, kernel = fftconv.noise((7, 60, 70)), fftconv.kernel((3, 5, 5))
    got = through_stacks(fftconv, stack, kernel, "--region=20x10+50+30", "-bwrap")
    np.testing.assert_allclose(got, convolve(stack.astype(float), kernel, mode="wrap")[:, 30:40, 50:], 1e-4)


@pytest.mark.parametrize("axes", ["TZCYX", "CZTYX", "ZTCYX"])
def test_channels_and_times_are_volumes_of_their_own(fftconv, axes):
    sizes = {"T": 2, "Z": 45, "C": 3, "Y": 8, "X": 9}
    stack = fftconv.noise([sizes[axis] for axis in axes], "u2")
    metadata = {"axes": axes, "PhysicalSizeX": 0.1, "PhysicalSizeY": 0.1, "PhysicalSizeZ": 0.5}
    got = through_stacks(fftconv, stack, "gaussian:0.1um,z=0.75um", ome=True, metadata=metadata)
    sigmas = [{"Z": 1.5, "Y": 1, "X": 1}.get(axis, 0) for axis in axes]
    np.testing.assert_allclose(got, gaussian_filter(stack.astype(float), sigmas, mode="nearest"), atol=0.625)


def test_a_kernel_for_each_channel_with_depth_or_without(fftconv):
    stack = fftconv.noise((40, 3, 8, 9), "u2")
    got = through_stacks(fftconv, stack, "c0=gaussian:0,z=2", "-kc2=gaussian:1", imagej=True, metadata={"axes": "ZCYX"})
    for channel, sigmas in enumerate([(2, 0, 0), 0, (0, 1, 1)]):
        want = gaussian_filter(stack[:, channel].astype(float), sigmas, mode="nearest")
        np.testing.assert_allclose(got[:, channel], want, atol=0.625)


def test_colour_slices(fftconv):
    stack = fftconv.noise((6, 10, 12, 3), "u1")
    tifffile.imwrite(fftconv.folder / "in.tif", stack, photometric="rgb")
    fftconv.run("-k", "gaussian:1,z=1", "-o", "out.tif", "in.tif")
    want = gaussian_filter(stack.astype(float), (1, 1, 1, 0), mode="nearest")
    np.testing.assert_allclose(tifffile.imread(fftconv.folder / "out.tif"), want, atol=0.625)


def test_spectrum_of_a_fits_cube(fftconv):
    fits = pytest.importorskip("astropy.io.fits")
    cube = fftconv.noise((30, 8, 9))
    fits.writeto(fftconv.folder / "in.fits", cube)
    fftconv.run("-k", "gaussian:0,z=3", "-o", "out.fits", "in.fits")
    want = gaussian_filter(cube.astype(float), (3, 0, 0), mode="nearest")
    np.testing.assert_allclose(fits.getdata(fftconv.folder / "out.fits"), want, 1e-4)


def test_volume_of_four_times_the_memory(fftconv):
    stack, kernel = fftconv.noise((100, 500, 520), "u4") >> 24, fftconv.rng.integers(0, 3, (5, 3, 3)).astype("f4")
    arguments = ["-k", put_stack(fftconv, "k.tif", kernel), "--normalize=none", "-o", "out.tif"]
    arguments.append(put_stack(fftconv, "in.tif", stack))
    mib = least_mib(fftconv, *arguments)
    assert stack.nbytes >= 4 * mib << 20
    run_within(fftconv, mib, *arguments)
    got = tifffile.imread(fftconv.folder / "out.tif")
    for part in np.s_[:, :9], np.s_[:, -9:]:
        assert (got[part][:, 1:-1] == convolve(stack[part], kernel.astype("u4"), mode="nearest")[:, 1:-1]).all()


@pytest.mark.parametrize("option", ["weight", "mask"])
def test_slices_of_a_companion_must_be_of_one_type(fftconv, option):
    with tifffile.TiffWriter(fftconv.folder / "mixed.tif") as pages:
        for dtype in "f4", "u1", "f4":
            pages.write(fftconv.noise((9, 9), dtype), metadata=None)
    stack = put_stack(fftconv, "in.tif", fftconv.noise((3, 9, 9)))
    flags = ["-k", "gaussian:1,z=1", f"--{option}=mixed.tif", "-o", "out.tif"]
    fftconv.refuse(*flags, stack, naming=f"the {option}s of pages 0 and 1 differ in type")


def test_what_is_no_volume(fftconv):
    kernel = ["-k", "gaussian:1,z=1", "-o", "out.tif"]
    fftconv.refuse(*kernel, fftconv.put("flat.png", fftconv.noise((9, 9), "u1")), naming="no z axis")
    photo, colours = (
        fftconv.put("rgb.png", fftconv.noise((9, 9, 3), "u1")),
        fftconv.put("k.npy", np.ones((3, 3, 3)) / 27),
    )
    fftconv.refuse(*kernel, photo, naming="save the channels as pages")
    fftconv.refuse("-k", colours, "-o", "out.tif", photo, naming="FILE[each] for a kernel in colour")
    fftconv.refuse(*kernel, "--mode=full", put_stack(fftconv, "in.tif", fftconv.noise((5, 9, 9))), naming="mode")
    with tifffile.TiffWriter(fftconv.folder / "mixed.tif") as pages:
        for side in 9, 9, 8:
            pages.write(fftconv.noise((side, 9)), metadata=None)
    fftconv.refuse(*kernel, "mixed.tif", naming="differ in size")


def test_channels_are_no_slices_and_the_advice_works(fftconv):
    bands, kernel = fftconv.noise((3, 8, 9)), fftconv.kernel((3, 3, 3))
    tifffile.imwrite(fftconv.folder / "in.tif", bands, photometric="minisblack", planarconfig="separate")
    flags = ["-n", "--axes=zyx", "-o", "out.tif", "in.tif"]
    message = fftconv.refuse("-k", fftconv.put("k.npy", kernel), *flags)
    assert "FILE[each]" in message and "as pages" in message and "--axes" not in message
    fftconv.run("-k", "k.npy[each]", *flags)
    want = [convolve(band, plane / plane.sum(), mode="nearest") for band, plane in zip(bands, kernel)]
    np.testing.assert_allclose(tifffile.imread(fftconv.folder / "out.tif"), want, 1e-4)


@pytest.mark.parametrize(("metres", "orientation"), [(50, 1), (1, 6)])
def test_slices_must_get_one_kernel(fftconv, metres, orientation):
    def put_slices(*pages):
        with tifffile.TiffWriter(fftconv.folder / "in.tif") as tiff:
            for size, turn in pages:
                keys = (34735, "H", 12, (1, 1, 0, 2, 1024, 0, 1, 1, 3072, 0, 1, 32632))
                tags = [(33550, "d", 3, (size, size, 0)), (33922, "d", 6, (0,) * 6), keys, (274, "H", 1, turn)]
                tiff.write(np.ones((200, 200), "f4"), metadata=None, extratags=tags)

    flags = ["-k", "gaussian:10m,z=1", "--region=5x5+100+100", "-o", "out.tif", "in.tif"]
    put_slices((1, 1), (1, 1))
    fftconv.run(*flags)
    put_slices((1, 1), (metres, orientation))
    fftconv.refuse(*flags, naming="pages 0 and 1 differ in pixel size, orientation or kernel")
