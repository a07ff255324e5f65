"""--memory is kept, or the job is refused with an amount that works."""

import re
import sys

import numpy as np
import pytest
import tifffile
from scipy.ndimage import uniform_filter

from harness import SANITIZED
from reference import COPIERS

# A child's peak starts from its parent's, so a small parent does the measuring.
PEAK_KIB = (
    "import os, sys; _, status, usage = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0); "
    "print(usage.ru_maxrss, file=sys.stderr); sys.exit(os.waitstatus_to_exitcode(status))"
)


def run_within(fftconv, mib, *arguments, **run_options):
    prefix = [sys.executable, "-IS", "-c", PEAK_KIB]
    done = fftconv.run(*arguments, f"--memory={mib}M", "--backend=cpu", prefix=prefix, **run_options)
    peak_mib = int(done.stderr.split()[-1]) / 1024
    assert SANITIZED or peak_mib <= mib, f"{peak_mib:.1f} MiB of {mib}"


def least_mib(fftconv, *arguments, **run_options):
    message = fftconv.run(*arguments, "--memory=9M", "--backend=cpu", status=1, **run_options).stderr
    return int(re.search(r"needs --memory (\d+)M", message)[1])


def integer_job(fftconv, shape, kernel_shape=(9, 9), suffix=".tif", **tiff_options):
    """Every plan gives it the same pixels."""
    kernel = fftconv.rng.integers(0, 3, kernel_shape)
    return [*fftconv.prepare(fftconv.noise(shape, "u1"), kernel, suffix, **tiff_options), "-o", "out.npy", "--type=i32"]


def expect_the_same_in_the_least_memory(fftconv, arguments, **run_options):
    """Returns that amount."""
    fftconv.run(*arguments, **run_options)
    roomy, mib = fftconv.get("out.npy"), least_mib(fftconv, *arguments, **run_options)
    run_within(fftconv, mib, *arguments, **run_options)
    assert np.array_equal(fftconv.get("out.npy"), roomy)
    return mib


@pytest.mark.parametrize("threads", [1, 3, 64])
@pytest.mark.parametrize("kernel_shape", [(3, 3), (200, 300)], ids=str)
def test_the_amount_that_a_refusal_names_is_enough(fftconv, threads, kernel_shape):
    arguments = [*integer_job(fftconv, (700, 2000), kernel_shape), f"--threads={threads}"]
    expect_the_same_in_the_least_memory(fftconv, arguments)


def test_the_amount_is_enough_for_a_huge_kernel(fftconv):
    arguments = [*fftconv.prepare(fftconv.noise((800, 800), "u1"), "disk:700"), "--explain"]
    message = fftconv.run(*arguments, "--memory=36M", "--backend=cpu", status=1).stderr
    fftconv.run(*arguments, "--backend=cpu", "--memory=" + re.search(r"needs --memory (\d+M)", message)[1])


def test_the_costliest_tiles_keep_the_cap(fftconv):
    """Holes under a signed kernel, and a fill value, need every term in double precision."""
    pixels = fftconv.noise((600, 900))
    pixels[fftconv.rng.random(pixels.shape) < 0.1] = np.nan
    pixels[::50, ::50] = -3e38
    arguments = [*fftconv.prepare(pixels, fftconv.kernel((150, 150), signed=True)), "--tile=512x512"]
    run_within(fftconv, least_mib(fftconv, *arguments), *arguments)


def test_memory_does_not_follow_the_height(fftconv):
    run_within(fftconv, 24, *fftconv.prepare(np.zeros((40_000, 1000), "u1"), "disk:5"), "--threads=3")


@pytest.mark.parametrize(
    "flags",
    [[], ["--boundary=wrap"], ["--boundary=wrap", "--origin=200000,0"], ["--boundary=symmetric", "--mode=full"]],
    ids=str,
)
def test_a_very_wide_image(fftconv, flags):
    arguments = [*integer_job(fftconv, (24, 400_000), tile=(16, 256)), *flags]
    assert expect_the_same_in_the_least_memory(fftconv, arguments) < 40, "the result's rows alone hold 37 MiB"


@pytest.mark.parametrize(("rule", "shift"), [("wrap", -1), ("symmetric", 19_000)])
def test_a_pipe_is_spooled_when_its_rows_are_needed_out_of_order(fftconv, rule, shift):
    pixels = fftconv.noise((20_000, 1000), "u1")
    arguments = ["-k", "identity", f"--boundary={rule}", f"--origin=0,{shift}", "-o", "out.npy"]
    run_within(fftconv, 18, *arguments, stdin=b"P5 1000 20000 255\n" + pixels.tobytes())
    assert np.array_equal(fftconv.get("out.npy"), pixels[COPIERS[rule](np.arange(20_000), np.arange(20_000) + shift)])


def test_a_bank_keeps_the_cap(fftconv):
    source = fftconv.put("in.png", np.zeros((3000, 2000), "u2"))
    arguments = ["-k", "box:3", "-k", "box:1,601", "-k", "disk:40", "--boundary=wrap", "-o", "{kernel}.npy", source]
    run_within(fftconv, least_mib(fftconv, *arguments), *arguments)


def test_one_large_kernel_does_not_set_the_share_of_all_in_a_bank(fftconv):
    small = [f"--kernel=gaussian:1.{n}" for n in range(12)]
    arguments = ["-k", "disk:200", "-o", "{kernel}.npy", fftconv.put("in.npy", fftconv.noise((700, 900)))]
    mib = least_mib(fftconv, *small, *arguments)
    assert mib < 6 * least_mib(fftconv, *arguments)
    run_within(fftconv, mib, *small, *arguments)


@pytest.mark.parametrize("widths", [(500, 40_000, 9000), (40_000, 500, 9000)])
def test_the_amount_is_enough_for_every_page(fftconv, widths):
    for width in widths:
        tifffile.imwrite(fftconv.folder / "in.tif", np.zeros((80, width), "f4"), append=True, compression="zlib")
    arguments = ["-k", "disk:30", "-o", "out.tif", "in.tif"]
    run_within(fftconv, least_mib(fftconv, *arguments), *arguments)


@pytest.mark.parametrize("shape", [(600, 2000), (30_000, 2, 2)], ids=["library", "planes"])
def test_fits_keeps_the_cap(fftconv, shape):
    pytest.importorskip("astropy.io.fits").writeto(fftconv.folder / "in.fits", np.ones(shape, "f4"))
    arguments = ["-k", "box:3", "-o", "out.fits", "in.fits"]
    run_within(fftconv, least_mib(fftconv, *arguments), *arguments)


def test_a_batch_keeps_the_cap(fftconv):
    names = [fftconv.put(f"{n}.npy", fftconv.noise(fftconv.size(300, 900), "u2")) for n in range(8)]
    run_within(fftconv, 28, "-k", "disk:20", "--threads=6", "-o", "{name}.tif", *names)


LAYOUTS = {
    "raw": (".npy", {}),
    "rows": (".png", {}),
    "strips": (".tif", {"compression": "zlib", "rowsperstrip": 37}),
    "tiles": (".tif", {"compression": "zlib", "tile": (48, 80)}),
}


def put_layout(fftconv, name, layout, pixels):
    suffix, options = LAYOUTS[layout]
    return fftconv.put(name + suffix, pixels, **options)


@pytest.mark.parametrize(
    ("shape", "layouts", "flags", "edge"),
    [
        ((1500, 900), "raw rows tiles", "--boundary=wrap", "wrap"),
        ((1500, 900), "rows strips raw", "--boundary=zero", "constant"),
        ((1500, 900), "tiles tiles rows", "--boundary=wrap -k box:1,151", "wrap"),
        ((1500, 900), "strips raw strips", "--region=300x700+500+601", "nearest"),
        ((48, 60_000), "tiles raw tiles", "--boundary=zero", "constant"),
    ],
    ids=["wrap", "zero", "bank", "region", "panels"],
)
def test_a_weight_and_a_mask_stream_in_the_least_memory(fftconv, shape, layouts, flags, edge):
    pixels, weights = fftconv.noise(shape, "u1"), fftconv.noise(shape, "u2") | 1
    mask = np.uint8(fftconv.rng.random(shape) < 0.05)
    image, weight, masked = (
        put_layout(fftconv, *file) for file in zip("iwm", layouts.split(), (pixels, weights, mask), strict=True)
    )
    arguments = ["-k", "box:9", *flags.split(), f"--weight={weight}", f"--mask={masked}", "--type=f32"]
    arguments += ["-o", "{kernel}.npy", image]
    run_within(fftconv, least_mib(fftconv, *arguments), *arguments)

    weights = weights.astype(float)
    total = uniform_filter(pixels * weights * (1 - mask), 9, mode=edge)
    cover = uniform_filter(weights, 9, mode=edge.replace("constant", "nearest"))
    cover -= uniform_filter(weights * mask, 9, mode=edge)
    want = np.where(mask, np.nan, total / cover)[np.s_[601:1301, 500:800] if "region" in flags else ...]
    np.testing.assert_allclose(fftconv.get("1.npy"), want, atol=0.01)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_weights_under_a_signed_kernel_do_not_depend_on_the_tiles(fftconv, layout):
    weights = fftconv.noise((300, 400), "u1") // 16 + 1
    weights[290, 390] = 255
    arguments = [*fftconv.prepare(fftconv.noise((300, 400)), fftconv.kernel((5, 5), signed=True)), "-o", "out.npy"]
    arguments += ["--weight", put_layout(fftconv, "w", layout, weights), "--precision=double"]
    fftconv.run(*arguments, "--tile=512x512")
    whole = fftconv.get("out.npy")
    fftconv.run(*arguments, "--tile=32x32", "--region=100x100+0+0")
    np.testing.assert_allclose(fftconv.get("out.npy"), whole[:100, :100], atol=1e-5 * np.abs(whole).max())


@pytest.mark.parametrize("flags", [[], ["--format=png"]], ids=str)
def test_memory_does_not_follow_the_number_of_frames(fftconv, flags):
    frames = (b"P5 400 300 255\n" + bytes(400 * 300)) * 300
    run_within(fftconv, 24, "-k", "box:3", "--threads=3", *flags, stdin=frames)
