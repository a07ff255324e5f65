"""FFT, direct and separable sums; instruction sets; threads."""

import numpy as np
import pytest

from reference import ALL_RULES, agree_all

METHODS = ["fft", "direct", "separable"]


def of_rank_one(fftconv, shape, signed=False):
    return np.outer(fftconv.kernel(shape[0], signed), fftconv.kernel(shape[1], signed))


def plan(fftconv, kernel, *flags, dtype="f4"):
    return fftconv.plan(*fftconv.prepare(np.zeros((300, 400), dtype), kernel), "--backend=cpu", *flags)


@pytest.mark.parametrize("simd", ["baseline", "avx2", "avx512"])
@pytest.mark.parametrize("dtype", ["u1", "u2", "f4", "f8"])
def test_all_methods_and_instruction_sets_agree(fftconv, monkeypatch, simd, dtype):
    monkeypatch.setenv("FFTCONV_SIMD", simd)
    pixels = fftconv.noise((45, 230), dtype)
    kernel = of_rank_one(fftconv, fftconv.size(2, 20), signed=fftconv.pick(False, True))
    geometry = fftconv.geometry(pixels.shape, kernel.shape, *[ALL_RULES] * (dtype[0] == "f"))
    for method in METHODS:
        got = fftconv.convolve(pixels, kernel, *geometry.flags(), f"--method={method}", "--backend=cpu")
        agree_all(got, pixels, kernel, geometry)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("shape", [(1, 1), (1, 301), (301, 1)], ids=str)
def test_kernels_of_one_row_or_column(fftconv, method, shape):
    pixels, kernel = fftconv.noise((40 + 2 * shape[0], 40 + 2 * shape[1])), fftconv.kernel(shape, signed=True)
    agree_all(fftconv.convolve(pixels, kernel, f"--method={method}"), pixels, kernel)


@pytest.mark.parametrize("method", METHODS)
def test_a_kernel_of_zeros(fftconv, method):
    assert not fftconv.convolve(fftconv.noise((20, 30)), "0,0;0,0", f"--method={method}").any()


@pytest.mark.parametrize("source", ["generator", "text", "image"])
def test_rank_one_is_found_wherever_the_kernel_came_from(fftconv, source):
    weights = of_rank_one(fftconv, (15, 13), signed=True)
    kernel = {"generator": "gaussian:2", "text": weights, "image": fftconv.put("kernel.tif", weights.astype("f4"))}
    assert plan(fftconv, kernel[source])["method"] == "separable"


def test_separable_refuses_other_kernels(fftconv):
    pixels, rounded = fftconv.noise((9, 9), "f8"), of_rank_one(fftconv, (5, 5)).astype("f4")
    fftconv.refuse(*fftconv.prepare(pixels, "disk:3"), "--method=separable", naming="needs a kernel of rank 1")
    fftconv.refuse(*fftconv.prepare(pixels, rounded), "--method=separable", naming="too rough for this f64")


def test_separable_says_when_only_alphas_kernel_is_not_of_rank_one(fftconv):
    kernel = fftconv.put("kernel.npy", np.dstack([of_rank_one(fftconv, (5, 5)) for _ in range(3)]))
    arguments = [*fftconv.prepare(fftconv.noise((9, 9, 4), "u1"), kernel, ".png"), "--method=separable"]
    fftconv.refuse(*arguments, naming="alpha")
    fftconv.run(*arguments, "--alpha=keep")


def test_auto_sums_small_kernels_and_transforms_large_ones(fftconv):
    assert plan(fftconv, fftconv.kernel((3, 3)))["method"] == "direct"
    assert plan(fftconv, fftconv.kernel((63, 63)))["method"] == "fft"


def test_zero_margins_cost_nothing(fftconv):
    kernel = np.pad(fftconv.kernel((3, 4)), ((50, 10), (0, 70)))
    assert plan(fftconv, kernel)["stencil"] == {"width": 4, "height": 3}


@pytest.mark.parametrize(("rule", "most"), [("replicate", 897), ("zero", 897), ("symmetric", 800), ("wrap", 400)])
def test_weights_beyond_the_image_cost_nothing(fftconv, rule, most):
    assert plan(fftconv, "gaussian:1000", f"--boundary={rule}")["stencil"]["width"] <= most


@pytest.mark.parametrize(
    ("kernel", "flags"),
    [
        ("disk:9", ["--method=fft"]),
        ("disk:9", ["--method=fft", "--tile=64x64"]),
        ("disk:150", ["--method=fft", "--tile=768x768"]),
        ("disk:2", ["--method=direct"]),
        ("gaussian:3", ["--method=separable"]),
    ],
    ids=str,
)
def test_threads_do_not_change_pixels(fftconv, kernel, flags):
    pixels = fftconv.noise((900, 1100))
    pixels[300:340, 500:560], pixels[700, 100] = np.nan, 1e8
    first, *others = (fftconv.convolve(pixels, kernel, *flags, f"--threads={n}").tobytes() for n in (1, 2, 7))
    assert all(other == first for other in others)


@pytest.mark.parametrize("oddity", [np.nan, 1e8, -3e38, 0, -5], ids=str)
@pytest.mark.parametrize("size", [1, 30, 150])
def test_a_tile_does_not_depend_on_what_the_one_before_held(fftconv, oddity, size):
    """After a plain tile the next is begun as if it were plain too."""
    pixels, kernel = fftconv.noise((200, 900)) + 1, fftconv.kernel((7, 9))
    pixels[40 : 40 + size, 400 : 400 + size] = oddity
    flags = ["--method=fft", "--tile=64x48", "--threads=1", "--backend=cpu"]
    got = fftconv.convolve(pixels, kernel, *flags)
    far = np.s_[:, 600:]
    agree_all(got, pixels, kernel)
    assert np.allclose(got[far], fftconv.convolve(pixels[:, 560:], kernel, *flags)[:, 40:], rtol=1e-5)


@pytest.mark.parametrize("missing", ["keep", "propagate"])
@pytest.mark.parametrize("signed", [False, True])
def test_an_fft_takes_a_kernel_of_rank_one_axis_by_axis(fftconv, missing, signed):
    pixels, kernel = fftconv.noise((150, 210)), of_rank_one(fftconv, (13, 22), signed)
    pixels[40:70, 50:90], kernel[3], kernel[:, 5] = np.nan, 0, 0
    got = fftconv.convolve(pixels, kernel, "--tile=64x48", f"--missing={missing}", "--backend=cpu")
    agree_all(got, pixels, kernel, missing=missing)


def test_a_kernel_of_rank_one_needs_less_memory(fftconv):
    source = fftconv.put("in.npy", np.zeros((2000, 2000), "u1"))
    flags = ["--tile=2048x2048", "--threads=1", "--backend=cpu", "-o", "out.npy", source]
    box, disk = (fftconv.plan("-k", kernel, *flags)["memory_bytes"] for kernel in ("box:1201", "disk:600"))
    assert box < 0.6 * disk


def transforms_rows_only(plan):
    """Such a tile gives a multiple of 24 rows, which no length of a transform does under these kernels."""
    return plan["method"] == "fft" and (plan["tile"]["height"] - plan["stencil"]["height"] + 1) % 24 == 0


@pytest.mark.parametrize("simd", ["baseline", "avx2", "avx512"])
@pytest.mark.parametrize("dtype", ["u2", "f4", "f8"])
def test_a_short_kernel_needs_no_transform_of_columns(fftconv, monkeypatch, simd, dtype):
    monkeypatch.setenv("FFTCONV_SIMD", simd)
    pixels, kernel = fftconv.noise((410, 1300), dtype), fftconv.kernel((4, 23), signed=dtype != "u2")
    if dtype != "u2":
        pixels[100:140, 700:760], pixels[300, 90] = np.nan, 1e8
    geometry = fftconv.geometry(pixels.shape, kernel.shape)
    flags = [*geometry.flags(), "--method=fft", "--backend=cpu"]
    planned = fftconv.plan(*fftconv.prepare(pixels, kernel), *flags)
    assert transforms_rows_only(planned)
    got = fftconv.convolve(pixels, kernel, *flags)
    agree_all(got, pixels, kernel, geometry)
    tile = "--tile={width}x{height}".format(**planned["tile"])
    assert fftconv.convolve(pixels, kernel, *flags, tile).tobytes() == got.tobytes()


@pytest.mark.parametrize("tile", ["9x7", "37x11", "101x300"])
def test_rows_of_any_length_are_transformed_alone(fftconv, tile):
    pixels, kernel = fftconv.noise((90, 210)), fftconv.kernel((7, 9), signed=True)
    agree_all(fftconv.convolve(pixels, kernel, f"--tile={tile}", "--backend=cpu"), pixels, kernel)


def test_a_tile_that_is_written_past_the_cache(fftconv):
    pixels, kernel = fftconv.noise((300, 2000), "u1"), fftconv.rng.integers(0, 3, (40, 40))
    small, large = (
        fftconv.convolve(pixels, kernel, "--type=i32", "--backend=cpu", f"--tile={tile}")
        for tile in ("128x128", "1024x1280")
    )
    assert np.array_equal(small, large)


def test_results_of_a_band_that_outgrows_the_cache(fftconv):
    """Rows of an odd width start at every place in a cache line, and the last tile is shorter than one."""
    pixels = fftconv.noise((2100, 2049)) + 1
    pixels[::97, ::89] = np.nan
    small, huge = (fftconv.convolve(pixels, "box:3", f"--tile={tile}") for tile in ("256x256", "1024x2560"))
    np.testing.assert_allclose(huge, small, 1e-5)
