"""Straight and premultiplied alpha."""

import numpy as np
import pytest

import reference
from reference import ALL_RULES, agree_all, full_scale


def cutout(fftconv, dtype, channels=4):
    """Noise with a transparent corner and an opaque one."""
    pixels = fftconv.noise((60, 80, channels), dtype)
    pixels[:25, :30, -1], pixels[25:, 30:, -1] = 0, full_scale(dtype)
    return pixels


def convolve(fftconv, pixels, kernel, *flags, kind="unassalpha"):
    return fftconv.convolve(pixels, kernel, *flags, extrasamples=[kind])


def expect_alpha(got, alpha):
    tolerance = 1e-5 if got.dtype.kind == "f" else 0.625
    np.testing.assert_allclose(got[..., -1], alpha * full_scale(got.dtype), rtol=0, atol=tolerance)


@pytest.mark.parametrize(("dtype", "channels"), [("u1", 4), ("u2", 2), ("f4", 4)])
@pytest.mark.parametrize(("signed", "how"), [(False, "weighted"), (True, "weighted"), (False, "keep")])
def test_straight_alpha(fftconv, backend, dtype, channels, signed, how):
    pixels, kernel = cutout(fftconv, dtype, channels), 2 * fftconv.kernel(fftconv.size(2, 12), signed)
    geometry, alpha = fftconv.geometry(pixels.shape, kernel.shape, ALL_RULES), pixels[..., -1] / full_scale(dtype)
    got = convolve(fftconv, pixels, kernel, *geometry.flags(), f"--alpha={how}", "--tile=32x32")
    agree_all(got[..., :-1], pixels[..., :-1], kernel, geometry, alpha=alpha.astype(float))
    expect_alpha(got, reference.convolve_alpha(alpha, kernel, geometry, keep=how == "keep"))


def test_invisible_colour_does_not_bleed(fftconv, backend):
    pixels = np.array([[[255, 0, 0, 255], [0, 255, 0, 0], [0, 255, 0, 0]]], "u1")
    got = fftconv.convolve(pixels, "box:3,1", suffix=".png")
    assert got.tolist() == [[[255, 0, 0, 170], [255, 0, 0, 85], [0, 0, 0, 0]]]


def test_premultiplied_colour_is_convolved_as_it_is(fftconv, backend):
    pixels, kernel = cutout(fftconv, "u1"), fftconv.kernel((7, 6))
    agree_all(convolve(fftconv, pixels, kernel, kind="assocalpha"), pixels, kernel)


@pytest.mark.parametrize("flag", ["--missing=fill", "--combine=subtract"])
def test_invisible_colour_that_reaches_the_result_is_exact(fftconv, backend, flag):
    pixels = fftconv.noise((6, 9, 2), "u4") * np.array([1, 0], "u4")
    assert np.array_equal(convolve(fftconv, pixels, "box:3", flag, "--type=u32"), pixels)


def test_nodata_under_no_alpha_is_only_transparent(fftconv, backend):
    pixels = np.zeros((3, 6, 4), "u1")
    pixels[:, 3:] = 100, 100, 100, 255
    got = fftconv.convolve(pixels, "box:3", extrasamples=["unassalpha"], extratags=[(42113, "s", 0, "0")])
    assert got[1, 1:4].tolist() == [[0, 0, 0, 0], [100, 100, 100, 85], [100, 100, 100, 170]]


@pytest.mark.parametrize("how", ["weighted", "keep"])
def test_premultiplied_colour_has_no_halo_in_linear_light(fftconv, backend, how):
    pixels = np.zeros((3, 6, 4), "u1")
    pixels[:, 3:] = (150, 90, 30, 255) if how == "weighted" else (50, 30, 10, 85)
    got = convolve(fftconv, pixels, "box:3", "--linear", f"--alpha={how}", kind="assocalpha")
    assert got[1, 2 if how == "weighted" else 4].tolist() == [50, 30, 10, 85]


@pytest.mark.parametrize("kernel", ["box:3", "sharpen"])
def test_alpha_far_outside_its_range_stops_the_run(fftconv, backend, kernel):
    pixels = cutout(fftconv, "f4")
    pixels[40, 40, 3] = 1.3
    convolve(fftconv, pixels, kernel)
    pixels[40, 40, 3] = 4000
    fftconv.refuse(*fftconv.prepare(pixels, kernel, extrasamples=["unassalpha"]), naming="--alpha")


@pytest.mark.parametrize(("kind", "flags"), [("unassalpha", ["--alpha=plain"]), ("unspecified", [])])
def test_a_fourth_channel_as_colour(fftconv, kind, flags):
    pixels, kernel = cutout(fftconv, "u1"), fftconv.kernel((7, 6), signed=True)
    agree_all(convolve(fftconv, pixels, kernel, *flags, kind=kind), pixels, kernel)


@pytest.mark.parametrize("dtype", ["u2", "f4", "f8"])
@pytest.mark.parametrize("rule", ["constant:0", "renormalize"])
def test_opaque_stays_exactly_opaque(fftconv, backend, dtype, rule):
    pixels = fftconv.noise((60, 80, 4), dtype)
    pixels[..., 3] = full_scale(dtype)
    got = convolve(fftconv, pixels, 49 * fftconv.kernel((11, 9)), f"--boundary={rule}", "--tile=32x32")
    assert (got[..., 3] == full_scale(dtype)).all()


def test_float_alpha_stays_in_its_range(fftconv, backend):
    alpha = convolve(fftconv, cutout(fftconv, "f4"), "disk:4", "--method=fft")[..., 3]
    assert alpha.min() == 0 and alpha.max() == 1


@pytest.mark.parametrize("dtype", ["i4", "f4"])
@pytest.mark.parametrize("boundary", ["replicate", "constant:3"])
def test_a_maps_wide_alpha_is_opaque_at_255(fftconv, backend, dtype, boundary):
    tiepoint = (33922, "d", 6, (0, 0, 0, 5e5, 4e6, 0), True)
    narrow, flags = cutout(fftconv, "u1", 2), ["disk:4", "--method=fft", f"--boundary={boundary}"]
    want = convolve(fftconv, narrow, *flags, "--type=f64") * [1, 255]
    got = fftconv.convolve(narrow.astype(dtype), *flags, extrasamples=["unassalpha"], extratags=[tiepoint])
    np.testing.assert_allclose(got, want, rtol=0, atol=0.625 if dtype == "i4" else 0.01)
    assert got[..., 1].max() == 255


def test_a_zero_edge_is_transparent_and_does_not_darken(fftconv, backend):
    got = fftconv.convolve(np.full((1, 3, 4), 255, "u1"), "box:3,1", "--boundary=zero", suffix=".png")
    assert got.tolist() == [[[255, 255, 255, 170], [255, 255, 255, 255], [255, 255, 255, 170]]]


@pytest.mark.parametrize("name", ["u16", "i16", "u32", "f32"])
@pytest.mark.parametrize("how", ["weighted", "keep"])
def test_alpha_ignores_gain_and_follows_the_type(fftconv, name, how):
    pixels = cutout(fftconv, "u1")
    flags = [f"--type={name}", f"--alpha={how}", "--gain=-2", "--bias=9", "--linear"]
    want = reference.convolve_alpha(pixels[..., 3] / 255, np.ones((3, 3)), keep=how == "keep")
    expect_alpha(convolve(fftconv, pixels, "box:3", *flags), want)


def test_a_kernel_for_each_colour_gives_alpha_their_mean(fftconv, backend):
    pixels, kernels = cutout(fftconv, "u1"), [fftconv.kernel((5, 7)) for _ in range(3)]
    got, alpha = convolve(fftconv, pixels, fftconv.put("kernel.npy", np.dstack(kernels))), pixels[..., 3] / 255
    for channel, kernel in enumerate(kernels):
        agree_all(got[..., channel], pixels[..., channel], kernel, alpha=alpha)
    expect_alpha(got, reference.convolve_alpha(alpha, np.mean(kernels, axis=0)))


def test_holes_in_one_colour_do_not_change_the_weights_of_the_next(fftconv, backend):
    pixels, kernel = cutout(fftconv, "f4"), fftconv.kernel((7, 6))
    pixels[30:50, 20:40, 1] = np.nan
    agree_all(convolve(fftconv, pixels, kernel)[..., :3], pixels[..., :3], kernel, alpha=pixels[..., 3].astype(float))
