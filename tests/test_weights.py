"""Weight images, masks, uncertainties, and combining the input with its sum."""

import numpy as np
import pytest

import reference
from reference import ALL_RULES, Geometry, agree, agree_all

SHAPE = (70, 100)


def with_holes(fftconv, pixels):
    pixels[fftconv.rng.random(pixels.shape) < 0.02] = np.nan
    pixels[10:30, 15:40] = np.nan
    return pixels


def put_weights(fftconv, weights):
    return f"--weight={fftconv.put('w.tif', weights)}"


@pytest.mark.parametrize("signed", [False, True])
@pytest.mark.parametrize(("dtype", "scale"), [("f4", 1), ("f4", 1e-9), ("f4", 1e30), ("f8", 1e-200), ("u2", 6e4)])
def test_weights_of_any_scale(fftconv, backend, signed, dtype, scale):
    pixels, kernel = with_holes(fftconv, fftconv.noise(SHAPE) + 1), fftconv.kernel(fftconv.size(3, 14), signed)
    slope = np.linspace(0.1, 1, SHAPE[1])  # so that each tile has another largest
    weights = (10 ** fftconv.rng.uniform(-1, 0, SHAPE) * slope * scale * ~fftconv.patches(SHAPE)).astype(dtype)
    geometry = fftconv.geometry(SHAPE, kernel.shape, ALL_RULES)
    got = fftconv.convolve(pixels, kernel, put_weights(fftconv, weights), *geometry.flags(), "--tile=32x32")
    agree(got, reference.convolve(pixels, kernel, geometry, weights=weights))


def test_weights_by_hand(fftconv, backend):
    weights = put_weights(fftconv, np.array([[3, 1, 0, 2]], "u1"))
    got = fftconv.convolve(np.array([[4, 8, 99, 20]], "f4"), "box:3,1", weights, "--boundary=zero")
    np.testing.assert_allclose(got, [[20 / 7, 5, np.nan, 10]], 1e-6)


@pytest.mark.parametrize("method", ["fft", "direct"])
@pytest.mark.parametrize("heavy", [1e5, 1e9, 1e30])
def test_a_heavy_weight_spoils_nothing_beyond_its_reach(fftconv, heavy, method):
    pixels, kernel, weights = fftconv.noise(SHAPE) + 1, fftconv.kernel((7, 5)), fftconv.noise(SHAPE) + 1
    weights[30, 40] = heavy
    sums = [reference.convolve(plane, kernel).value for plane in (weights.astype(float) * pixels, weights)]
    got = fftconv.convolve(pixels, kernel, put_weights(fftconv, weights), f"--method={method}")
    np.testing.assert_allclose(got, sums[0] / sums[1], 1e-4)


def test_even_weights_change_nothing_beside_a_star(fftconv):
    """Weights that round to just over 1 would lift the sky out of the layer that is made for it."""
    pixels, kernel = fftconv.rng.choice([1.5, 1.9999999], SHAPE).astype("f4"), fftconv.kernel((5, 5))
    pixels[30, 40] = 1e6
    weights = put_weights(fftconv, np.full(SHAPE, 0.007))
    agree_all(fftconv.convolve(pixels, kernel, weights, "--method=fft"), pixels, kernel)


def test_weights_under_faint_alpha(fftconv, backend):
    pixels, kernel, weights = fftconv.noise((*SHAPE, 2), "u1") // 4, fftconv.kernel((5, 5)), fftconv.noise(SHAPE) + 0.1
    got = fftconv.convolve(pixels, kernel, put_weights(fftconv, weights), extrasamples=["unassalpha"])
    agree(got[..., 0], reference.convolve(pixels[..., 0], kernel, alpha=pixels[..., 1] / 255, weights=weights))


def test_ordinary_weights_stay_in_single_precision(fftconv):
    weights = put_weights(fftconv, 1e-9 * (fftconv.noise(SHAPE) + 0.1))
    assert fftconv.stats(fftconv.noise(SHAPE) + 1, "disk:6", weights, "--method=fft")["double_tiles"] == 0


def test_a_mask_hides_what_is_not_0_whatever_its_nodata(fftconv, backend):
    pixels, kernel, mask = fftconv.noise((*SHAPE, 3)), fftconv.kernel((5, 6)), fftconv.rng.random(SHAPE) < 0.1
    name = fftconv.put("m.tif", mask.astype("i2") * -512, extratags=[(42113, "s", 0, "0")])
    agree_all(fftconv.convolve(pixels, kernel, f"--mask={name}"), np.where(mask[..., None], np.nan, pixels), kernel)


@pytest.mark.parametrize("quantity", ["sigma", "variance"])
@pytest.mark.parametrize("signed", [False, True])
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_uncertainties(fftconv, backend, quantity, signed, dtype):
    pixels, kernel = with_holes(fftconv, fftconv.noise(SHAPE, dtype) + 1), fftconv.kernel((9, 12), signed) ** 3
    weights, geometry = fftconv.noise(SHAPE) + 0.1, Geometry("full", "renormalize,wrap")
    flags = [f"--as={quantity}", put_weights(fftconv, weights), "--missing=interpolate", "--gain=-3", "--bias=5"]
    variances = pixels.astype(float) ** (2 if quantity == "sigma" else 1)
    want = reference.convolve(variances, kernel, geometry, "interpolate", weights=weights, variance=True).scaled(9)
    agree(fftconv.convolve(pixels, kernel, *flags, *geometry.flags()), want.rooted() if quantity == "sigma" else want)


@pytest.mark.parametrize("sigma", [1e-30, 6, 1e30])
@pytest.mark.parametrize("side", [2, 40])
def test_a_mean_of_nine_has_a_third_of_the_noise(fftconv, backend, sigma, side):
    got = fftconv.convolve(np.full((side, side), sigma, "f4"), "box:9,1", "--as=sigma", "--boundary=wrap")
    np.testing.assert_allclose(got, sigma / 3, 1e-6)


@pytest.mark.parametrize("how", ["subtract", "divide"])
@pytest.mark.parametrize("kernel", ["blur", "slope"])
def test_combining_keeps_holes_and_does_not_grow_them(fftconv, backend, how, kernel):
    pixels = with_holes(fftconv, fftconv.noise(SHAPE) + 1)
    weights = fftconv.kernel((9, 8)) if kernel == "blur" else np.array([[1.0, 2, -3]] * 3)
    got = fftconv.convolve(pixels, weights, f"--combine={how}")
    agree(got, reference.combined(how, pixels, reference.convolve(pixels, weights, missing="keep")))
    assert kernel == "slope" or np.array_equal(np.isnan(got), np.isnan(pixels))


def test_combining_comes_before_abs_gain_and_bias_and_rounds_once(fftconv, backend):
    flags = ["--mode=valid", "--combine=subtract", "--abs", "--gain=30", "--bias=5"]
    assert fftconv.convolve(np.array([[11, 10, 10, 14]], "u1"), "box:3,1", *flags).tolist() == [[15, 45]]


def test_nothing_is_divided_by_0(fftconv, backend):
    pixels = np.zeros((20, 30), "f4")
    pixels[:, 20:] = 1e6
    got = fftconv.convolve(pixels, "box:5", "--combine=divide", "--method=fft")
    assert np.isnan(got[:, :18]).all() and (got[:, 18:20] == 0).all() and np.allclose(got[:, 22:], 1)


def test_uncertainties_are_not_combined(fftconv):
    arguments = fftconv.prepare(fftconv.noise((5, 5)), "box:3")
    fftconv.refuse(*arguments, "--as=sigma", "--combine=subtract", naming="--combine")
