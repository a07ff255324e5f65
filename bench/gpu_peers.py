"""What one would write with CuPy or PyTorch instead of running fftconv, for gpu.py.

resident SIDE TAPS...          prints the seconds of each peer, by kernel size, for an image on the device
files KERNEL FOLDER INPUT...   convolves TIFF files into the folder
loop KERNEL FOLDER INPUT...    does so twice, and prints the seconds of the second time
"""

import json
import sys
import time
import warnings
from collections.abc import Callable
from pathlib import Path

import cupy
import tifffile

with warnings.catch_warnings(action="ignore", category=FutureWarning):
    from cupyx.scipy.fft import next_fast_len
    from cupyx.scipy.signal import fftconvolve


def seconds(action: Callable[[], object]) -> float:
    start = time.perf_counter()
    action()
    cupy.cuda.Device().synchronize()
    return time.perf_counter() - start


def resident(side: int, taps: int) -> dict[str, float]:
    import torch  # takes seconds, which the other jobs must not be charged

    pixels, kernel = cupy.random.random((side, side), "f4"), cupy.random.random((taps, taps), "f4")
    padded = (next_fast_len(side + taps - 1, True),) * 2
    tensor, spectrum = torch.from_dlpack(pixels), torch.fft.rfft2(torch.from_dlpack(kernel), padded)
    peers = {
        "PyTorch `rfft2`": lambda: torch.fft.irfft2(torch.fft.rfft2(tensor, padded) * spectrum, padded),
        "CuPy `fftconvolve`": lambda: fftconvolve(pixels, kernel, "same"),
    }
    return {name: sorted(seconds(action) for _ in range(11))[5] for name, action in peers.items()}


def convolve_files(kernel_file: Path, folder: Path, *sources: Path) -> None:
    kernel = cupy.asarray(tifffile.imread(kernel_file))
    for source in sources:
        pixels = cupy.asarray(tifffile.imread(source))
        sums = fftconvolve(pixels.astype("f4", copy=False), kernel, "same")
        result = sums if pixels.dtype.kind == "f" else cupy.rint(sums).astype(pixels.dtype)
        tifffile.imwrite(folder / source.name, result.get())


def main(job: str, *arguments: str) -> None:
    if job == "resident":
        print(json.dumps({taps: resident(int(arguments[0]), int(taps)) for taps in arguments[1:]}))
        return
    paths = [Path(argument) for argument in arguments]
    convolve_files(*paths)
    if job == "loop":
        for output in paths[1].iterdir():
            output.unlink()
        print(seconds(lambda: convolve_files(*paths)))


if __name__ == "__main__":
    main(*sys.argv[1:])
