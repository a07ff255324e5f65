#!/usr/bin/env python3
"""Times deconvolution and volumes, file to file, beside hand-written loops that keep their spectra.

With --gpu it times one more iteration on a card instead, beside PyTorch. The row `converge` is the time to get as
near to the data as 100 classic iterations do, beside scikit-image or, with --gpu, a CuPy loop.
"""

import argparse
import json
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import scipy.fft
import scipy.ndimage
import scipy.signal
import tifffile

from workbench import CORES, Command, median_seconds, parser_for, print_heading, print_row, scratch_folder

# shape, side of the PSF, iterations
ON_CPU = {"plane": ((4096, 4096), 63, 20), "volume": ((64, 512, 512), 31, 20)}
ON_GPU = {"plane": ((10000, 10000), 63, 1000), "volume": ((100, 1024, 1024), 63, 400)}


def moffat(side: int, axes: int) -> np.ndarray:
    squares = sum(axis**2 for axis in np.meshgrid(*[np.arange(side) - side // 2] * axes, sparse=True))
    psf = (1 + squares / (side / 8) ** 2) ** -2.5
    return np.asarray(psf / psf.sum(), "f4")


def star_field(shape: tuple[int, ...], psf: np.ndarray) -> np.ndarray:
    """Photon counts. A large field repeats a small one."""
    rng, small = np.random.default_rng(0), [min(n, 512) for n in shape]
    truth = np.where(rng.random(small) < 1e-3, 1e5 * rng.random(small), 0)
    counts = rng.poisson(scipy.signal.fftconvolve(truth, psf, "same") + 100).astype("u2")
    return np.pad(counts, [(0, n - m) for n, m in zip(shape, small)], "symmetric")


def classic_loop(fft: Any, data: Any, response: Any, iterations: int) -> Any:
    estimate, adjoint = data + 0, response.conj()
    for _ in range(iterations):
        ratio = data / fft.irfftn(fft.rfftn(estimate) * response, data.shape)
        estimate *= fft.irfftn(fft.rfftn(ratio) * adjoint, data.shape)
    return estimate


def peer_deconvolves(folder: Path, psf: np.ndarray, library: str, iterations: int) -> np.ndarray:
    data = tifffile.imread(folder / "in.tif").astype("f4")
    size = [scipy.fft.next_fast_len(n + len(psf) - 1, True) for n in data.shape]
    padded = np.pad(data, [(0, m - n) for m, n in zip(size, data.shape)], "edge")
    centred = np.roll(np.pad(psf, [(0, m - len(psf)) for m in size]), -(len(psf) // 2), range(psf.ndim))
    if library == "PyTorch":
        import torch

        response = torch.fft.rfftn(torch.as_tensor(centred).cuda())
        return np.asarray(classic_loop(torch.fft, torch.as_tensor(padded).cuda(), response, iterations).cpu())
    if library == "CuPy":
        import cupy

        response = cupy.fft.rfftn(cupy.asarray(centred))
        return np.asarray(classic_loop(cupy.fft, cupy.asarray(padded), response, iterations).get())
    if library == "scikit-image":
        from skimage.restoration import richardson_lucy

        return np.asarray(richardson_lucy(data, psf, iterations, clip=False))
    return np.asarray(classic_loop(scipy.fft, padded, scipy.fft.rfftn(centred), iterations))


def check_corner(pixels: np.ndarray, psf: np.ndarray, result: np.ndarray) -> None:
    """A deconvolved picture, blurred again, is nearer to the data than the data blurred again."""
    corner = tuple(slice(4 * len(psf)) for _ in pixels.shape)
    inside = tuple(slice(len(psf) // 2, -(len(psf) // 2)) for _ in pixels.shape)
    ours, none = (scipy.signal.fftconvolve(x[corner], psf, "valid") - pixels[corner][inside] for x in (result, pixels))
    assert ours.std() < none.std() and abs(ours.mean()) < 0.01 * pixels[corner].mean()


def prepare(options: argparse.Namespace, folder: Path, pixels: np.ndarray, psf: np.ndarray, *flags: str) -> Command:
    for name, planes in ("in.tif", pixels), ("psf.tif", psf):
        tifffile.imwrite(folder / name, planes, photometric="minisblack")
    backend = "--backend=cuda" if options.gpu else "--backend=cpu"
    return Command(options.program, folder, [*(flags or ["-k", "psf.tif"]), backend, "-o", "out/ours.tif", "in.tif"])


def saving(folder: Path, compute: Callable[[], np.ndarray]) -> Callable[[], object]:
    return lambda: tifffile.imwrite(folder / "out/peer.tif", compute(), photometric="minisblack")


def report(name: str, ours: float, peer_name: str, peer: float, mib: object = "") -> None:
    print_row(name, f"{ours:.4g}", f"{peer_name} {peer:.4g}", f"{peer / ours:.1f}", mib)


def time_deconvolution(options: argparse.Namespace, folder: Path, name: str) -> None:
    shape, side, iterations = (ON_GPU if options.gpu else ON_CPU)[name]
    psf = moffat(side, len(shape))
    pixels = star_field(shape, psf)
    command, library = prepare(options, folder, pixels, psf), "PyTorch" if options.gpu else "SciPy"

    def seconds(count: int) -> list[float]:
        peer = saving(folder, partial(peer_deconvolves, folder, psf, library, count))
        return median_seconds([peer, partial(command.run, f"--deconvolve=rl:{count}")], folder / "out", options.runs)

    peer, ours = seconds(iterations)
    check_corner(pixels, psf, tifffile.imread(folder / "out/ours.tif"))
    if options.gpu:
        peer, ours = ((long - short) / (iterations - 10) for long, short in zip((peer, ours), seconds(10)))
    command.arguments = [*command.arguments, f"--deconvolve=rl:{iterations}"]
    report(name, ours, library, peer, round(command.peak_mib()))


def time_one_pass(options: argparse.Namespace, folder: Path, name: str) -> None:
    psf = moffat(31, 3)
    pixels = star_field((100, 1024, 1024), psf)
    command = prepare(options, folder, pixels, psf, *(["-k", "gaussian:3,z=2"] if name == "gaussian" else []))

    def filtered(volume: np.ndarray) -> np.ndarray:
        if name == "gaussian":
            return np.asarray(scipy.ndimage.gaussian_filter(volume, (2, 3, 3), mode="nearest"))
        return np.asarray(scipy.signal.fftconvolve(np.pad(volume, 15, "edge"), psf, "valid"))

    peer = saving(folder, lambda: np.rint(filtered(tifffile.imread(folder / "in.tif").astype("f4"))).astype("u2"))
    peer_seconds, ours = median_seconds([peer, command.run], folder / "out", options.runs)
    exact = filtered(pixels[:, :80, :80].astype(float))[:, :60, :60]
    np.testing.assert_allclose(tifffile.imread(folder / "out/ours.tif")[:, :60, :60], exact, atol=0.625)
    report(name, ours, "SciPy", peer_seconds, round(command.peak_mib()))


def time_convergence(options: argparse.Namespace, folder: Path, name: str) -> None:
    psf = moffat(63, 2)
    command = prepare(options, folder, star_field((10000, 10000) if options.gpu else (2048, 2048), psf), psf)

    def divergence(how: str) -> float:
        return float(json.loads(command.run(f"--deconvolve={how}", "--stats").stderr)["divergences"][0]["per_sample"])

    (folder / "out").mkdir()
    goal, library = divergence("rl-classic:100"), "CuPy" if options.gpu else "scikit-image"
    count = next(count for count in range(20, 101, 2) if divergence(f"rl:{count}") <= goal)
    peer = saving(folder, partial(peer_deconvolves, folder, psf, library, 100))
    if options.gpu:
        peer()  # the loop has already started CUDA and planned; fftconv has not
    start = time.perf_counter()
    peer()
    peer_seconds = time.perf_counter() - start
    (ours,) = median_seconds([partial(command.run, f"--deconvolve=rl:{count}")], folder / "out", options.runs)
    report(f"{name} (rl:{count})", ours, library, peer_seconds)
    if options.gpu:
        longer = [
            saving(folder, partial(peer_deconvolves, folder, psf, library, 300)),
            partial(command.run, f"--deconvolve=rl:{21 * count}"),
        ]
        peer_longer, ours_longer = median_seconds(longer, folder / "out", options.runs)
        report("its iterations alone", (ours_longer - ours) / 20, library, (peer_longer - peer_seconds) / 2)


def main() -> None:
    parser = parser_for(__doc__, runs=3)
    parser.add_argument("--gpu", action="store_true")
    options = parser.parse_intermixed_args()
    rows = {"plane": time_deconvolution, "volume": time_deconvolution, "converge": time_convergence}
    rows |= {} if options.gpu else {"dense": time_one_pass, "gaussian": time_one_pass}
    print_heading("job", "seconds", "peer", "ratio", "MiB")
    for name in options.names or rows:
        with scratch_folder() as folder, scipy.fft.set_workers(CORES):
            rows[name](options, folder, name)


if __name__ == "__main__":
    main()
