"""--deconvolve, against a float64 Richardson-Lucy."""

import json
import re
import signal
import subprocess
import time

import numpy as np
import pytest
import tifffile
from scipy.signal import fftconvolve

from reference import light_to_srgb, srgb_to_light
from reference_solve import lopsided_psf, near, observed, put_stack, richardson_lucy, through_stacks
from test_memory import least_mib, run_within

pytestmark = pytest.mark.usefixtures("backend")


@pytest.fixture
def psf(rng):
    return lopsided_psf(rng, (13, 10))


@pytest.fixture
def pixels(rng, psf):
    return observed(rng, (70, 90), psf)


@pytest.mark.parametrize("wrap", [False, True])
@pytest.mark.parametrize(("how", "iterations"), [("rl", 1), ("rl", 2), ("rl", 25), ("rl-classic", 9)])
def test_iterations(fftconv, how, iterations, wrap):
    psf = lopsided_psf(fftconv.rng, fftconv.size(4, 24)) * 3
    pixels = observed(fftconv.rng, fftconv.size(30, 300), psf)
    got = fftconv.convolve(pixels.astype("u2"), psf, f"--deconvolve={how}:{iterations}", *["-bwrap"] * wrap)
    assert got.dtype == "f4"
    near(got, richardson_lucy(pixels, psf, iterations, accelerate=how == "rl", wrap=wrap), psf)


@pytest.mark.parametrize("spec", ["gaussian:1.5", "box:9,1", "box:1,7", "1,2;3,4", "identity", "motion:11,30"])
def test_kernels_that_take_other_engines(fftconv, pixels, spec):
    psf = fftconv.weights(spec)
    near(fftconv.convolve(pixels, spec, "--deconvolve=rl:8"), richardson_lucy(pixels, psf, 8), psf)


def test_image_smaller_than_the_psf(fftconv, psf):
    pixels = observed(fftconv.rng, (5, 3), psf)
    for wrap in False, True:
        got = fftconv.convolve(pixels, psf, "--deconvolve=rl:5", *["-bwrap"] * wrap)
        np.testing.assert_allclose(got, richardson_lucy(pixels, psf, 5, wrap=wrap), 1e-3)


def test_origin_and_correlation_are_those_of_the_blur(fftconv, pixels, psf):
    got = fftconv.convolve(pixels, psf, "--deconvolve=rl:6", "--origin=3,7")
    near(got, richardson_lucy(pixels, psf, 6, origin=(7, 3)), psf)
    got = fftconv.convolve(pixels, psf, "--deconvolve=rl:6", "--origin=3,7", "--correlate")
    near(got, richardson_lucy(pixels, np.flip(psf), 6, origin=(5, 6)), psf)


def test_pixels_whose_light_leaves_the_image_are_missing(fftconv, pixels):
    got = fftconv.convolve(pixels, "1", "--deconvolve=rl:3", "--origin=-4,0")
    np.testing.assert_allclose(got[:, :-4], pixels[:, 4:], 1e-5)
    assert np.isnan(got[:, -4:]).all()


@pytest.mark.parametrize("level", [100, 0, -7, 1e30, 1e-30])
def test_flat_stays_flat_to_the_edges(fftconv, level):
    got = fftconv.convolve(np.full((50, 60), level, "f4"), "disk:7", "--deconvolve=rl:40")
    np.testing.assert_allclose(got, level, 1e-3)


@pytest.mark.parametrize("missing", ["keep", "interpolate"])
def test_holes_and_background(fftconv, pixels, psf, missing):
    pixels[fftconv.rng.random(pixels.shape) < 0.02] = np.nan
    pixels[20:50, 30:60] = np.nan
    want = richardson_lucy(pixels, psf, 12, background=80)
    got = fftconv.convolve(pixels, psf, "--deconvolve=rl:12", "--background=80", f"--missing={missing}")
    near(got, np.where(np.isnan(pixels), np.nan, want) if missing == "keep" else want, psf)


def test_weights_and_masks(fftconv, pixels, psf):
    weights, mask = (fftconv.noise(pixels.shape) + 0.1) * 1e-9, fftconv.rng.random(pixels.shape) < 0.05
    flags = [f"--weight={fftconv.put('w.tif', weights)}", f"--mask={fftconv.put('m.png', mask.astype('u1'))}"]
    want = richardson_lucy(pixels, psf, 10, weight=weights * ~mask)
    near(fftconv.convolve(pixels, psf, "--deconvolve=rl:10", *flags), np.where(mask, np.nan, want), psf)


def test_negative_data_is_lifted_by_its_least_sample_wherever_that_lies(fftconv, psf):
    pixels = observed(fftconv.rng, (40, 400), psf) - 100
    pixels[0, -1] = -300
    want = richardson_lucy(pixels, psf, 3) + 300
    near(fftconv.convolve(pixels, psf, "--deconvolve=rl:3") + 300, want, psf)
    near(fftconv.convolve(pixels, psf, "--deconvolve=rl:3", "--region=30x20+0+0") + 300, want[:20, :30], psf)


@pytest.mark.parametrize("brightest", [1e5, 1e7, 1e9])
def test_bright_star_on_a_faint_sky(fftconv, psf, brightest):
    pixels = observed(fftconv.rng, (120, 120), psf, 10.0, brightest)
    near(fftconv.convolve(pixels, psf, "--deconvolve=rl:30"), richardson_lucy(pixels, psf, 30), psf)


def test_black_stays_black(fftconv, psf):
    pixels = np.zeros((80, 80), "f4")
    pixels[:, :20] = 1e4
    for iterations in 1, 15:
        assert (fftconv.convolve(pixels, psf, f"--deconvolve=rl:{iterations}")[:, 35:] == 0).all()


def test_noise_in_a_measured_psf_counts_as_zero(fftconv, pixels, psf):
    noisy = psf + fftconv.rng.normal(0, 3e-4, psf.shape)
    assert noisy.min() < 0
    near(fftconv.convolve(pixels, noisy, "--deconvolve=rl:5"), richardson_lucy(pixels, noisy.clip(0), 5), psf)


def test_colour_in_linear_light_under_alpha(fftconv, psf):
    rgba = fftconv.rng.integers(60, 200, (40, 50, 4)).astype("u1")
    rgba[10:14, 10:14, 3] = 0
    got = fftconv.convolve(rgba, psf, "--deconvolve=rl:4", "--linear", suffix=".png")
    assert (got[..., 3] == rgba[..., 3]).all()
    for channel in range(3):
        want = richardson_lucy(srgb_to_light(rgba[..., channel] / 255), psf, 4, weight=rgba[..., 3] / 255)
        np.testing.assert_allclose(got[..., channel], light_to_srgb(want) * 255, atol=0.6)


def test_a_kernel_for_one_channel_leaves_the_others(fftconv, psf):
    rgb = np.dstack([observed(fftconv.rng, (30, 40), psf) for _ in range(3)])
    got = fftconv.convolve(rgb, f"c1={fftconv.put('k.npy', psf)}", "--deconvolve=rl:4")
    assert (got[..., ::2] == rgb[..., ::2]).all()
    near(got[..., 1], richardson_lucy(rgb[..., 1], psf, 4), psf)


def test_pages_batches_and_banks(fftconv, psf):
    stacks = {name: np.array([observed(fftconv.rng, (20, 30), psf) for _ in range(9)]) for name in ("a", "b")}
    kernels = [psf, np.flip(psf)]
    specs = [f"--kernel={fftconv.put(f'k{n}.npy', kernel)}" for n, kernel in enumerate(kernels)]
    inputs = [put_stack(fftconv, f"{name}.tif", stack) for name, stack in stacks.items()]
    done = fftconv.run(*specs, "--deconvolve=rl:3", "--stats", "-o", "{name}{kernel}.tif", *inputs)
    plain = fftconv.run(*specs, "--stats", "-o", "plain-{name}{kernel}.tif", *inputs)
    assert json.loads(done.stderr)["pages"] == json.loads(plain.stderr)["pages"] == 18
    for name, stack in stacks.items():
        for number, kernel in enumerate(kernels, 1):
            for got, page in zip(tifffile.imread(fftconv.folder / f"{name}{number}.tif"), stack, strict=True):
                near(got, richardson_lucy(page, kernel, 3), psf)


def test_frames_in_a_pipe(fftconv):
    frames = [b"P5 30 20 255\n" + fftconv.noise((20, 30), "u1").tobytes() for _ in range(9)]
    arguments = ["-k", "disk:2", "--deconvolve=rl:3", "--quiet"]
    one_by_one = [fftconv.run(*arguments, stdin=frame).stdout for frame in frames]
    assert fftconv.run(*arguments, stdin=b"".join(frames)).stdout == b"".join(one_by_one)


@pytest.mark.parametrize("wrap", [False, True])
def test_regions_and_shards_leave_no_seam(fftconv, wrap):
    psf = np.full((7, 1), 1 / 7)
    pixels = observed(fftconv.rng, (600, 40), psf).astype("u2")
    want, flags = richardson_lucy(pixels, psf, 30, wrap=wrap), ["--deconvolve=rl:30", *["-bwrap"] * wrap]
    near(np.vstack([fftconv.convolve(pixels, psf, *flags, f"--shard={n}/3") for n in (1, 2, 3)]), want, psf, 2e-3)
    near(fftconv.convolve(pixels, psf, *flags, "--region=9x50+31+5"), want[5:55, 31:], psf, 2e-3)


@pytest.mark.parametrize(("taps", "iterations", "wrap"), [(5, 6, False), (5, 6, True), (41, 7, False), (41, 7, True)])
def test_blocks_within_the_least_memory(fftconv, taps, iterations, wrap):
    """The small PSF's blocks take all steps at once, and the large one's a few at a time."""
    psf = lopsided_psf(fftconv.rng, (taps, taps))
    pixels = observed(fftconv.rng, (700, 800), psf)
    pixels[300:303] = np.nan
    arguments = [*fftconv.prepare(pixels, psf), f"--deconvolve=rl:{iterations}", *["-bwrap"] * wrap]
    arguments.append("--threads=16")  # more memory brings more threads, which take some of it
    run_within(fftconv, least_mib(fftconv, *arguments), *arguments)
    want = np.where(np.isnan(pixels), np.nan, richardson_lucy(pixels, psf, iterations, wrap=wrap))
    near(fftconv.get("out.tif"), want, psf, 1e-3)


def test_several_cards_share_the_blocks(fftconv, backend, psf):
    if backend == "cpu":
        pytest.skip("for the GPU")
    pixels = observed(fftconv.rng, (700, 800), psf)
    near(fftconv.convolve(pixels, psf, "--deconvolve=rl:9", "--device=0,0"), richardson_lucy(pixels, psf, 9), psf)


def test_threads_change_no_bit(fftconv, psf):
    pixels = observed(fftconv.rng, (500, 600), psf)
    one, five = (fftconv.convolve(pixels, psf, "--deconvolve=rl:3", f"--threads={n}") for n in (1, 5))
    assert (one == five).all()


def test_stats_give_the_divergence(fftconv, backend, pixels, psf):
    stats = json.loads(fftconv.run(*fftconv.prepare(pixels, psf), "--deconvolve=rl:7", "-bwrap", "--stats").stderr)
    model = fftconvolve(np.pad(fftconv.get("out.tif").astype(float), [(6, 6), (4, 5)], "wrap"), psf, "valid")
    (plane,) = stats["divergences"]
    assert plane["per_sample"] == pytest.approx((pixels * np.log(pixels / model) - pixels + model).mean(), 1e-2)
    assert (plane["input"], plane["page"], stats["backend"], stats["double_tiles"]) == ("in.tif", 0, backend, 0)


def test_explain_convolves_nothing(fftconv, pixels, psf):
    plan = fftconv.plan(*fftconv.prepare(pixels, psf), "--deconvolve=rl:10000")
    assert plan["stencil"] == {"width": 10, "height": 13} and not (fftconv.folder / "out.tif").exists()


def test_progress_counts_iterations_and_a_signal_ends_the_run(fftconv, psf):
    arguments = fftconv.prepare(observed(fftconv.rng, (1500, 1500), psf), psf)
    command = fftconv.command(*arguments, "--deconvolve=rl:10000", "--progress=always", "--precision=double")
    before = fftconv.files()
    with subprocess.Popen(["env", "--default-signal", *command], cwd=fftconv.folder, stderr=subprocess.PIPE) as process:
        shown, deadline = b"", time.monotonic() + 60
        while not re.search(rb"\d%", shown) and time.monotonic() < deadline:
            shown += process.stderr.read1()
        process.send_signal(signal.SIGINT)
        process.communicate()
    assert b"%" in shown and process.returncode == -signal.SIGINT and fftconv.files() == before


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("-k sobel-x --deconvolve=rl", "negative"),
        ("-k 0,0 --deconvolve=rl", "all its weights are 0"),
        ("-k box:3 --deconvolve=rl:10001", "10"),
        ("-k box:3 --deconvolve=rl --mode=full", "mode"),
        ("-k box:3 --deconvolve=rl -b zero", "wrap"),
    ],
)
def test_what_cannot_be_undone(fftconv, flags, cause):
    fftconv.refuse(*flags.split(), "-o", "out.tif", fftconv.put("in.tif", fftconv.noise((9, 9))), naming=cause)


@pytest.mark.parametrize(("depth", "psf_depth", "wrap"), [(20, 7, False), (5, 12, False), (9, 4, True), (40, 1, False)])
def test_volumes(fftconv, depth, psf_depth, wrap):
    psf = lopsided_psf(fftconv.rng, (psf_depth, 7, 6)) if psf_depth > 1 else np.pad([np.ones((3, 3))], 1)
    stack = observed(fftconv.rng, (depth, 30, 41), psf)
    got = through_stacks(fftconv, stack, psf, "--deconvolve=rl:8", *["-bwrap"] * wrap)
    near(got, richardson_lucy(stack, psf, 8, wrap=wrap), psf)


def test_volume_with_a_separable_psf_and_holes(fftconv):
    line = np.exp(-(np.arange(-4, 5) ** 2) / 2)
    psf = line[:, None, None] * line[:, None] * line / line.sum() ** 3
    stack = observed(fftconv.rng, (14, 30, 41), psf)
    stack[5, 10:20] = np.nan
    got = through_stacks(fftconv, stack, "gaussian:1,z=1", "--deconvolve=rl:8", "--missing=interpolate")
    near(got, richardson_lucy(stack, psf, 8), psf)


def test_volume_larger_than_memory(fftconv):
    psf = lopsided_psf(fftconv.rng, (9, 9, 9))
    stack = observed(fftconv.rng, (60, 100, 110), psf)
    arguments = ["-k", put_stack(fftconv, "k.tif", psf), "--deconvolve=rl:5", "-o", "out.tif"]
    arguments.append(put_stack(fftconv, "in.tif", stack))
    run_within(fftconv, least_mib(fftconv, *arguments), *arguments)
    near(tifffile.imread(fftconv.folder / "out.tif"), richardson_lucy(stack, psf, 5), psf, 1e-3)
