#!/usr/bin/env python3
"""Times fftconv on a GPU beside tiled cuFFT, CuPy, PyTorch, cp and its own CPU back end, in one run.

    make -C build all bench/gpu_engine
    python3 bench/gpu.py build [JOB]...

Needs CuPy, PyTorch, tifffile and 8 GB in $TMPDIR. Prints a Markdown table. Every result of fftconv is held against
direct sums at random pixels.
"""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import cupy
import numpy as np
import tifffile
from cupyx.scipy.ndimage import zoom
from cupyx.scipy.signal import fftconvolve

SIDE = 10_000
CORES = len(os.sched_getaffinity(0))
CUPY_SCRIPT = """
import sys, cupy, tifffile
from cupyx.scipy.signal import fftconvolve
kernel, pixels = (cupy.asarray(tifffile.imread(name)) for name in sys.argv[1:3])
tifffile.imwrite(sys.argv[3], fftconvolve(pixels, kernel, "same").get())
"""


@dataclass
class Job:
    shape: tuple[int, ...]
    dtype: str
    taps: int
    files: int = 1
    layout: dict[str, Any] = field(default_factory=dict)


JOBS = {
    "thumb": Job((512, 512, 3), "u1", 3),
    "one-file": Job((SIDE, SIDE), "f4", 255),
    "frames": Job((2048, 2048), "u2", 255, files=400),
    "survey": Job((30_000, 30_000), "f4", 1023),
    "cores": Job((SIDE, SIDE, 3), "u1", 63, layout={"tile": (256, 256), "compression": "zlib", "predictor": True}),
}


def median_seconds(action: Callable[[], object], runs: int, before: Callable[[], object] = lambda: None) -> float:
    """Stops early once three seconds are spent: long runs vary little."""
    times: list[float] = []
    while len(times) < runs and sum(times) < 3:
        before()
        start = time.perf_counter()
        action()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def report(job: str, ours: str, our_seconds: float, peer: str, peer_seconds: float) -> None:
    times = [
        f"{seconds * 1000:.3g} ms" if seconds < 0.1 else f"{seconds:.2f} s" for seconds in (our_seconds, peer_seconds)
    ]
    print(f"| {job} | {ours} | {times[0]} | {peer} | {times[1]} | {peer_seconds / our_seconds:.2f} |", flush=True)


def device_seconds(action: Callable[[], object]) -> float:
    def finished() -> None:
        action()
        cupy.cuda.Device().synchronize()

    finished()
    return median_seconds(finished, 11)


def resident_peers(taps: int) -> dict[str, float]:
    import torch  # takes seconds, and only this job needs it
    from cupyx.scipy.fft import next_fast_len

    pixels, kernel = cupy.random.random((SIDE, SIDE), "f4"), cupy.random.random((taps, taps), "f4")
    padded = (next_fast_len(SIDE + taps - 1, True),) * 2
    tensor, spectrum = torch.from_dlpack(pixels), torch.fft.rfft2(torch.from_dlpack(kernel), padded)
    return {
        "PyTorch `rfft2`": device_seconds(lambda: torch.fft.irfft2(torch.fft.rfft2(tensor, padded) * spectrum, padded)),
        "CuPy `fftconvolve`": device_seconds(lambda: fftconvolve(pixels, kernel, "same")),
    }


def race_engine(build: Path) -> None:
    command = [str(build / "bench/gpu_engine"), str(SIDE), "15", "63", "255", "1023"]
    for line in subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout.splitlines():
        found = json.loads(line)
        taps, resident, tiled = found["taps"], found["resident"], found["tiled_cufft"]
        for peer, seconds in {f"tiled cuFFT, {tiled['tile']}": tiled["seconds"], **resident_peers(taps)}.items():
            report(f"resident, kernel {taps}", resident["tile"], resident["seconds"], peer, seconds)
        if streamed := found.get("streamed"):
            report(
                f"streamed, kernel {taps}", streamed["tile"], streamed["seconds"], "two-way copy", found["copy_seconds"]
            )


def picture(job: Job) -> np.ndarray:
    """Smooth structure with a little noise, which compresses as a photograph does."""
    coarse = cupy.random.random((job.shape[0] // 8, job.shape[1] // 8, *job.shape[2:]), "f4")
    pixels = zoom(coarse, (8, 8, 1)[: coarse.ndim], order=1) * 0.2 + 0.4
    pixels += 0.01 * cupy.random.random(job.shape, "f4")
    scale = 1 if job.dtype == "f4" else np.iinfo(job.dtype).max
    return np.asarray((pixels * scale).astype(job.dtype).get())


class Race:
    """A job's files, and the ways to run it."""

    def __init__(self, name: str, folder: Path, program: Path, runs: int) -> None:
        self.name, self.job, self.program, self.runs = name, JOBS[name], program, runs
        self.pixels = picture(self.job)
        self.sources = [folder / f"in{n}.tif" for n in range(self.job.files)]
        for source in self.sources:
            tifffile.imwrite(source, self.pixels, maxworkers=CORES, **self.job.layout)
        weights = np.random.default_rng(0).random((self.job.taps,) * 2, "f4")
        self.kernel, self.kernel_file, self.outputs = weights / weights.sum(), folder / "kernel.tif", folder / "out"
        tifffile.imwrite(self.kernel_file, self.kernel)

    def clear_outputs(self) -> None:
        shutil.rmtree(self.outputs, ignore_errors=True)
        self.outputs.mkdir()

    def process(self, *command: str | Path) -> float:
        return median_seconds(lambda: subprocess.run(command, check=True), self.runs, self.clear_outputs)

    def fftconv(self, backend: str, threads: int) -> float:
        flags = [f"--backend={backend}", f"--threads={threads}", f"--kernel={self.kernel_file}"]
        seconds = self.process(self.program, *flags, "-o", self.outputs, *self.sources)
        self.verify()
        return seconds

    def verify(self) -> None:
        path = self.outputs / self.sources[-1].name
        got = tifffile.imread(path) if self.job.layout else tifffile.memmap(path, mode="r")
        reach = self.job.taps // 2 - np.arange(self.job.taps)
        height, width = self.job.shape[:2]
        for y, x in [(0, 0), (height - 1, width - 1), *np.random.default_rng().integers((height, width), size=(6, 2))]:
            patch = self.pixels[np.ix_((y + reach).clip(0, height - 1), (x + reach).clip(0, width - 1))]
            exact = np.tensordot(self.kernel.astype(float), patch)
            if not np.allclose(got[y, x], exact, *((1e-5, 0) if self.job.dtype == "f4" else (0, 0.625))):
                sys.exit(f"{self.name}: {got[y, x]} at x={x} y={y}, but the sum is {exact}")

    def cupy_loop(self) -> None:
        kernel = cupy.asarray(self.kernel)
        for source in self.sources:
            sums = fftconvolve(cupy.asarray(tifffile.imread(source)).astype("f4"), kernel, "same")
            tifffile.imwrite(self.outputs / source.name, cupy.rint(sums).astype(self.job.dtype).get())

    def peer(self) -> tuple[str, float]:
        """Each has a run to warm up, which also has the system hand over the pages that outputs will take."""
        if self.name == "frames":
            median_seconds(self.cupy_loop, 1, self.clear_outputs)
            return "CuPy loop, already started", median_seconds(self.cupy_loop, self.runs, self.clear_outputs)
        name, command = "`cp`", ["cp", "--reflink=never", str(self.sources[0]), str(self.outputs)]
        if self.name == "one-file":
            paths = self.kernel_file, self.sources[0], self.outputs / "cupy.tif"
            name, command = "CuPy script", [sys.executable, "-c", CUPY_SCRIPT, *map(str, paths)]
        self.clear_outputs()
        subprocess.run(command, check=True)
        return name, self.process(*command)

    def run(self) -> None:
        if self.name == "cores":
            report(
                self.name, f"cpu, {CORES} threads", self.fftconv("cpu", CORES), "cpu, 2 threads", self.fftconv("cpu", 2)
            )
            return
        peer = self.peer()
        for threads in (CORES, 2):
            seconds = {backend: self.fftconv(backend, threads) for backend in ("cuda", "cpu", "auto")}
            if threads == CORES:
                report(self.name, f"cuda, {threads} threads", seconds["cuda"], *peer)
            report(self.name, f"cuda, {threads} threads", seconds["cuda"], "cpu", seconds["cpu"])
            report(
                self.name,
                f"auto, {threads} threads",
                seconds["auto"],
                "the better",
                min(seconds["cpu"], seconds["cuda"]),
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("build", type=Path)
    parser.add_argument("jobs", nargs="*", help=" ".join(["engine", *JOBS]))
    parser.add_argument("--runs", type=int, default=5)
    options = parser.parse_intermixed_args()
    if unknown := set(options.jobs) - {"engine", *JOBS}:
        parser.error(f"no such job: {', '.join(unknown)}")

    print(f"{cupy.cuda.runtime.getDeviceProperties(0)['name'].decode()}, {CORES} cores\n")
    print("| job | fftconv | time | peer | time | speed-up |\n|---|---|---|---|---|---|")
    for name in options.jobs or ["engine", *JOBS]:
        if name == "engine":
            race_engine(options.build.resolve())
            continue
        with tempfile.TemporaryDirectory(prefix="fftconv-bench-") as folder:
            Race(name, Path(folder), options.build.resolve() / "fftconv", options.runs).run()


if __name__ == "__main__":
    main()
