"""Kernels that are kept as two products, and kernels that outreach their images."""

import numpy as np
import pytest

from harness import SANITIZED
from reference import Geometry, agree, agree_all, convolve

RADIUS = 256
STEPS = np.arange(-RADIUS, RADIUS + 1.0)


def gaussian(sigma):
    bell = np.exp(-0.5 * (STEPS / sigma) ** 2) * (np.abs(STEPS) <= 4 * sigma + 0.5)
    return np.outer(bell, bell) / bell.sum() ** 2


IMPULSE = np.outer(STEPS == 0, STEPS == 0)
TWO_PRODUCTS = {
    "unsharp:64,0.7": 1.7 * IMPULSE - 0.7 * gaussian(64),
    "unsharp:64,-0.5": 0.5 * IMPULSE + 0.5 * gaussian(64),
    "dog:20,64": gaussian(20) - gaussian(64),
    "dog:63.9,64": gaussian(63.9) - gaussian(64),
}
WIDER = (2 * RADIUS + 4, 2 * RADIUS + 12)


@pytest.mark.parametrize("spec", TWO_PRODUCTS)
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_two_products(fftconv, backend, spec, dtype):
    pixels = fftconv.noise(WIDER, dtype)
    got = fftconv.convolve(pixels, spec, "--mode=valid", *fftconv.pick([], ["--tile=515x514"]))
    agree_all(got, pixels, TWO_PRODUCTS[spec], Geometry("valid"))


@pytest.mark.parametrize("missing", ["interpolate", "propagate:0.3"])
@pytest.mark.parametrize("boundary", ["replicate", "symmetric,renormalize", None])
def test_two_products_beside_holes_and_folded(fftconv, backend, missing, boundary):
    geometry = Geometry("same" if boundary else "valid", boundary)
    pixels = fftconv.noise((5, 9) if boundary else WIDER, "f8")
    pixels[fftconv.rng.random(pixels.shape) < 0.29] = np.nan
    got = fftconv.convolve(pixels, "dog:20,64", *geometry.flags(), f"--missing={missing}", "--method=fft")
    agree_all(got, pixels, TWO_PRODUCTS["dog:20,64"], geometry, missing=missing)


def test_two_products_turn_with_the_image_and_join_other_kernels(fftconv):
    spec, pixels = "gabor:64,90,30", fftconv.noise((4, 7, 3), "f8")
    weights = fftconv.weights(spec)
    turned = {"extratags": [(274, "H", 1, 6, True)]}
    got = fftconv.convolve(pixels, "c0=" + spec, "-k", "c1=box:3", **turned)
    for channel, kernel in enumerate([weights, np.full((3, 3), 1 / 9)]):
        agree(np.rot90(got[..., channel], -1), convolve(np.rot90(pixels[..., channel], -1), kernel))


@pytest.mark.parametrize("spec", ["unsharp:500", "dog:300,500", "log:500"])
def test_two_products_are_never_expanded(fftconv, spec):
    arguments = fftconv.prepare(np.ones((3, 3), "f4"), spec)
    assert fftconv.plan(*arguments, "--backend=cpu", "--memory=32M")["memory_bytes"] < 4001**2 * 2


def test_cutouts_of_about_one_size_share_a_stencil(fftconv):
    kernel, sizes = fftconv.kernel((101, 101), signed=True), []
    for shape in (33, 40), (47, 35):
        pixels = fftconv.noise(shape)
        agree_all(fftconv.convolve(pixels, kernel), pixels, kernel)
        sizes.append(fftconv.plan(*fftconv.prepare(pixels, kernel))["stencil"])
    assert sizes[0] == sizes[1]


@pytest.mark.skipif(SANITIZED, reason="sanitizers need the address space")
@pytest.mark.parametrize("mib", [360, 380, 560])
def test_a_tile_of_a_prime_length_runs_or_is_refused(fftconv, mib):
    arguments = [*fftconv.prepare(np.ones((2, 50)), "1,2,3"), "--tile=1000003x1", "--memory=8G", "--backend=cpu"]
    done = fftconv.run(*arguments, status=(0, 1), prefix=["sh", "-c", f'ulimit -v {mib * 1024}; "$@"', "sh"])
    assert "memory" in done.stderr or np.allclose(fftconv.get("out.tif"), 6)
