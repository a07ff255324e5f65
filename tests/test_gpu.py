"""What is particular to the GPU. Tests elsewhere that name the `backend` fixture run on it too."""

import json
import os
from pathlib import Path

import numpy as np
import pytest
from scipy.signal import fftconvolve

import reference
from harness import PROGRAM
from reference import Geometry, agree, agree_all

FUSED_TILES = [(256, 4096), (512, 2048), (1024, 1024), (2048, 512), (4096, 256)]


@pytest.fixture
def gpu(fftconv, cuda_refusal):
    if cuda_refusal:
        pytest.skip(cuda_refusal)
    fftconv.options.append("--backend=cuda")
    return fftconv


@pytest.fixture
def broken_driver(tmp_path_factory):
    """An environment in which the NVIDIA driver loads but does not work: it is really the C library."""
    if not (PROGRAM.parent / "fftconv-cuda.so").exists():
        pytest.skip("built without CUDA")
    mapped = (line.split()[-1] for line in Path("/proc/self/maps").read_text().splitlines())
    folder = tmp_path_factory.mktemp("driver")
    (folder / "libcuda.so.1").symlink_to(next(path for path in mapped if "/libc.so" in path))
    return {"LD_LIBRARY_PATH": os.pathsep.join(filter(None, [str(folder), os.environ.get("LD_LIBRARY_PATH")]))}


def convolve_with_stats(fftconv, pixels, kernel, *flags, env=None):
    files = ["-k", fftconv.put("k.npy", kernel), "-o", "out.npy", fftconv.put("in.npy", pixels)]
    done = fftconv.run(*files, "--stats", *flags, env=env)
    return fftconv.get("out.npy"), json.loads(done.stderr.splitlines()[-1])


def plan_for_blank(fftconv, side, taps, *flags, files=1, env=None):
    """The first plan for 16-bit images that take no room on the disk."""
    names = [f"in{n}.pgm" for n in range(files)]
    for name in names:
        with (fftconv.folder / name).open("wb") as file:
            file.truncate(file.write(b"P5 %d %d 65535\n" % (side, side)) + 2 * side * side)
    done = fftconv.run("-k", f"disk:{taps // 2}", "--explain", "-o", "{name}.tif", *flags, *names, env=env)
    return json.loads(done.stdout)["plans"][0]


def test_cuda_without_a_card_says_why(fftconv):
    source = fftconv.put("in.png", fftconv.noise((9, 9), "u1"))
    flags = ["--backend=cuda", "-k", "box:3", "-o", "out.png", source]
    fftconv.refuse(*flags, naming="cannot use the GPU: ", status=1, env={"CUDA_VISIBLE_DEVICES": ""})


@pytest.mark.parametrize("method", ["direct", "separable"])
def test_cuda_has_only_ffts(fftconv, method):
    source = fftconv.put("in.png", fftconv.noise((9, 9), "u1"))
    fftconv.refuse(
        "--backend=cuda", f"--method={method}", "-k", "box:3", "-o", "out.png", source, naming="fft", status=2
    )


def test_a_small_job_never_looks_for_the_driver(fftconv):
    source = fftconv.put("in.png", fftconv.noise((512, 512, 3), "u1"))
    loaded = fftconv.run("-k", "disk:20", "-o", "out.png", source, env={"LD_DEBUG": "files"}).stderr
    assert "libfftw3" in loaded and "cuda" not in loaded.replace(str(PROGRAM), "")


@pytest.mark.parametrize(
    ("side", "taps", "files", "flags", "expected"),
    [
        (4000, 63, 1, ["-j2"], "cpu"),
        (30000, 1023, 1, ["-j2"], "cuda"),
        (30000, 1023, 1, ["-j2", "--memory=500M"], "cpu"),
        (10000, 255, 1, ["-j64"], "cpu"),
        (2048, 255, 1, ["-j2"], "cpu"),
        (2048, 255, 200, ["-j2"], "cuda"),
    ],
)
def test_auto_weighs_the_whole_run(fftconv, broken_driver, side, taps, files, flags, expected):
    assert (
        plan_for_blank(fftconv, side, taps, "--memory=8G", *flags, files=files, env=broken_driver)["backend"]
        == expected
    )


@pytest.mark.parametrize(("side", "taps"), [(3, 3), (700, 15), (10000, 255), (30000, 1023)])
def test_plans_prefer_the_fused_sizes(fftconv, side, taps):
    tile = plan_for_blank(fftconv, side, taps, "--backend=cuda", "--memory=8G")["tile"]
    assert {tile["width"], tile["height"]} <= {256, 512, 1024, 2048, 4096}


def test_auto_falls_back_when_cuda_does_not_start(fftconv, broken_driver):
    # Tiles that are nearly all margin make a small image hard work for the CPU, and the other files
    # make the run look long.
    pixels, kernel = fftconv.noise((260, 260), "u2"), fftconv.kernel((245, 245))
    flags = ["--tile=256x256", "--threads=1", "--memory=4G"]
    kernel_file, source = fftconv.put("k.npy", kernel), fftconv.put("in.npy", pixels)
    copies = [fftconv.put(f"tiny{n}.npy", pixels[:1, :1]) for n in range(40)]
    command = [*flags, "-k", kernel_file, "-o", "out-{name}.npy", source, *copies]
    assert json.loads(fftconv.run(*command, "--explain", env=broken_driver).stdout)["plans"][0]["backend"] == "cuda"
    stats = json.loads(fftconv.run(*command, "--stats", env=broken_driver).stderr)
    assert stats["backend"] == "cpu"
    exact = fftconvolve(np.pad(pixels.astype(float), 122, "edge"), kernel, "valid")
    assert np.abs(fftconv.get("out-in.npy") - exact).max() <= 0.625


def test_a_device_that_is_not_there(gpu):
    source = gpu.put("in.png", gpu.noise((9, 9), "u1"))
    gpu.refuse("--device=0,99", "-k", "box:3", "-o", "out.png", source, naming="no device 99", status=1)


@pytest.mark.parametrize(("width", "height"), FUSED_TILES)
def test_fused_kernels_agree_with_cufft(gpu, width, height):
    """The first channel takes the plain passes, and the second, for its hole, the general ones."""
    pixels, kernel = gpu.noise((height + 40, 2 * width + 50, 2)) + 1, gpu.kernel((19, 23))
    pixels[::97, ::89, 1] = np.nan
    fused, stats = convolve_with_stats(gpu, pixels, kernel, f"--tile={width}x{height}")
    by_cufft, _ = convolve_with_stats(gpu, pixels, kernel, "--tile=320x320")
    assert (stats["backend"], stats["double_tiles"]) == ("cuda", 0)
    np.testing.assert_allclose(fused, by_cufft, rtol=2e-6)


@pytest.mark.parametrize("tile", [(256, 256), (1024, 512), (320, 96)], ids=str)
def test_round_off_stays_within_the_guards_bound(gpu, tile):
    y, x = np.indices((tile[1], 2 * tile[0]))
    patterns = [
        gpu.rng.choice([-1, 1], x.shape),
        1 - 1e-3 * gpu.noise(x.shape),
        (-1) ** (x + y),
        np.sign(np.sin(x / 3 + 1)),
    ]
    pixels = np.dstack([*patterns, np.cos(np.pi * (x * 37 / 128 + y / 16))]).astype("f4") * np.float32(1.9)
    for kernel in np.array([[0, 0, 1], [1e-9, 0, 0]]), gpu.kernel((3, 3), signed=True), gpu.kernel((31, 31)):
        got, _ = convolve_with_stats(
            gpu, pixels, kernel, "--precision=single", "--mode=valid", "--tile={}x{}".format(*tile)
        )
        error = np.abs(got - fftconvolve(pixels.astype(float), kernel[..., None], "valid", axes=(0, 1))).max()
        magnitude = np.abs(kernel).sum()
        assert error <= (13 + 23 * np.linalg.norm(kernel) / magnitude) * 2**-24 * magnitude * 1.9


@pytest.mark.parametrize(
    ("dtype", "boundary"),
    [("u1", "wrap,constant:300"), ("u2", "constant:7,symmetric"), ("i2", "reflect101"), ("f4", "renormalize")],
)
def test_plain_samples_inside_and_at_edges(gpu, dtype, boundary):
    pixels, kernel, geometry = gpu.noise((600, 900, 3), dtype), gpu.kernel((5, 8)), Geometry(boundary=boundary)
    agree_all(gpu.convolve(pixels, kernel, *geometry.flags(), "--tile=256x256"), pixels, kernel, geometry)


def test_results_are_counted_once_however_often_they_are_tried(gpu):
    pixels = np.full((300, 700), 200, "u1")
    pixels[:, 350:] = 10
    got, stats = convolve_with_stats(gpu, pixels, np.array([[1.0, 1.0]]), "--output-nodata=255", "--tile=256x256")
    assert got.max() == 254 and stats["saturated_samples"] == 300 * 349 and stats["tiles"] == 6


def test_zero_mean_data_stays_in_single_precision(gpu):
    pixels, kernel = gpu.rng.standard_normal((300, 600), "f4"), gpu.kernel((15, 15))
    got, stats = convolve_with_stats(gpu, pixels, kernel)
    agree_all(got, pixels, kernel)
    assert stats["double_tiles"] == 0


@pytest.mark.parametrize("outlier", [1e7, -3.4e38], ids=["redone in double", "left to the CPU"])
def test_an_outlier_costs_only_its_own_pair_of_tiles(gpu, outlier):
    clean, kernel = gpu.noise((400, 950)) + 1, gpu.kernel((9, 9))
    pixels = clean.copy()
    pixels[100, 100] = outlier
    got, stats = convolve_with_stats(gpu, pixels, kernel, "--tile=256x256")
    agree_all(got, pixels, kernel)
    agree(got, reference.convolve(clean, kernel), where=reference.convolve(pixels != clean, kernel).value == 0)
    assert stats["tiles"] == 8 and stats["double_tiles"] <= 2


def test_threads_and_devices_do_not_change_pixels(gpu):
    pixels, kernel = gpu.noise((5000, 3000)) + 1, gpu.kernel((33, 35))
    pixels[2000, 2000], pixels[4000, 100] = np.nan, 1e6
    first, *others = (
        convolve_with_stats(gpu, pixels, kernel, *flags)[0] for flags in (["-j1"], ["-j7"], ["-j7", "--device=0,0"])
    )
    assert all(np.array_equal(first, other, equal_nan=True) for other in others)


def test_a_batch_and_a_bank_share_the_card(gpu):
    images = {f"in{n}": gpu.noise((200 + 50 * (n % 3), 310), "u2") for n in range(8)}
    kernels = [gpu.kernel((7, 9)), gpu.kernel((12, 3), signed=True)]
    bank = [f"--kernel={gpu.put(f'k{n}.npy', kernel)}" for n, kernel in enumerate(kernels)]
    gpu.run(
        *bank, "--device=0,0", "-o", "{name}-{kernel}.npy", *(gpu.put(f"{name}.npy", images[name]) for name in images)
    )
    for name, pixels in images.items():
        for place, kernel in enumerate(kernels, 1):
            agree_all(gpu.get(f"{name}-{place}.npy"), pixels, kernel)
