"""Other tools doing the same job, from file to file."""

import subprocess
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import scipy.fft
import scipy.signal

from workbench import CORES, cv2, read_image, write_image


def by_fft(pixels: np.ndarray, kernel: np.ndarray, dtype: str = "f4") -> np.ndarray:
    weights = kernel.reshape(kernel.shape + (1,) * (pixels.ndim - 2)).astype(dtype)
    with scipy.fft.set_workers(CORES):
        return scipy.signal.fftconvolve(pixels.astype(dtype, copy=False), weights, "same", axes=(0, 1))


def around_holes(pixels: np.ndarray, kernel: np.ndarray) -> np.ndarray:
    known = np.isfinite(pixels)
    return np.where(known, by_fft(np.where(known, pixels, 0), kernel) / by_fft(known, kernel), np.nan)


LIBRARIES: dict[str, Callable[[np.ndarray, np.ndarray], np.ndarray]] = {
    "SciPy": by_fft,
    "SciPy in double": lambda pixels, kernel: by_fft(pixels, kernel, "f8"),
    "SciPy, two passes": around_holes,
    "OpenCV": lambda pixels, kernel: cv2.filter2D(pixels, -1, np.flip(kernel).astype("f4")),
    "OpenCV GaussianBlur": lambda pixels, kernel: cv2.GaussianBlur(pixels, kernel.shape, len(kernel) // 2 / 4),
}


def run_vips(source: Path, target: Path, kernel: np.ndarray) -> None:
    scale, matrix = 64 * kernel.size, source.with_name("kernel.mat")
    header = f"{kernel.shape[1]} {kernel.shape[0]} {scale}"
    np.savetxt(matrix, np.rint(np.flip(kernel) * scale), "%d", header=header, comments="")
    subprocess.run(["vips", "conv", source, target, matrix, "--precision", "integer"], check=True)


def run_peer(name: str, source: Path, target: Path, kernel: np.ndarray, **tiff_options: Any) -> None:
    """Python's own start and imports are not part of a library's time."""
    if name == "libvips":
        run_vips(source, target, kernel)
        return
    pixels = read_image(source)
    result = LIBRARIES[name](pixels, kernel)
    if result.dtype != pixels.dtype and pixels.dtype.kind == "u":
        result = np.rint(result, out=result).clip(0, np.iinfo(pixels.dtype).max, out=result)
    write_image(target, result.astype(pixels.dtype, copy=False), **tiff_options)
