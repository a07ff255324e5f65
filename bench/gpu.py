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

import numpy as np
import tifffile

SIDE = 10_000
CORES = len(os.sched_getaffinity(0))
PEERS = Path(__file__).with_name("gpu_peers.py")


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


def ask_peers(*arguments: object) -> Any:
    """In a process of its own: while any process holds the card, CUDA starts in half the time."""
    command = [sys.executable, str(PEERS), *map(str, arguments)]
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)


def race_engine(build: Path) -> None:
    arguments = [str(n) for n in (SIDE, 15, 63, 255, 1023)]
    peers = ask_peers("resident", *arguments)
    for line in subprocess.check_output([build / "bench/gpu_engine", *arguments]).splitlines():
        found = json.loads(line)
        taps, resident, tiled = found["taps"], found["resident"], found["tiled_cufft"]
        for peer, seconds in {f"tiled cuFFT, {tiled['tile']}": tiled["seconds"], **peers[str(taps)]}.items():
            report(f"resident, kernel {taps}", resident["tile"], resident["seconds"], peer, seconds)
        if streamed := found.get("streamed"):
            report(
                f"streamed, kernel {taps}", streamed["tile"], streamed["seconds"], "two-way copy", found["copy_seconds"]
            )


def picture(job: Job) -> np.ndarray:
    """Smooth structure with a little noise, which compresses as a photograph does."""
    rng = np.random.default_rng(0)
    y, x = np.indices((2048, 2048), "f4")
    patch = 0.5 + 0.3 * np.sin(x / 50) * np.cos(y / 80) + 0.01 * rng.random(x.shape, "f4")
    patch = (patch * (1 if job.dtype == "f4" else np.iinfo(job.dtype).max)).astype(job.dtype)
    if len(job.shape) == 3:
        patch = np.dstack([patch, patch[::-1], patch.T])
    return np.take(patch.take(np.arange(job.shape[1]), 1, mode="wrap"), np.arange(job.shape[0]), 0, mode="wrap")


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

    def peer(self) -> tuple[str, float]:
        """Each has a run to warm up, which also has the system hand over the pages that outputs will take."""
        files = [self.kernel_file, self.outputs, *self.sources]
        self.clear_outputs()
        if self.name == "frames":
            return "CuPy loop, already started", ask_peers("loop", *files)
        name, command = "`cp`", ["cp", "--reflink=never", str(self.sources[0]), str(self.outputs)]
        if self.name == "one-file":
            name, command = "CuPy script", [sys.executable, str(PEERS), "files", *map(str, files)]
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

    cards = subprocess.check_output(["nvidia-smi", "--query-gpu=name", "--format=csv,noheader"], text=True)
    print(f"{cards.splitlines()[0]}, {CORES} cores\n")
    print("| job | fftconv | time | peer | time | speed-up |\n|---|---|---|---|---|---|")
    for name in options.jobs or ["engine", *JOBS]:
        if name == "engine":
            race_engine(options.build.resolve())
            continue
        with tempfile.TemporaryDirectory(prefix="fftconv-bench-") as folder:
            Race(name, Path(folder), options.build.resolve() / "fftconv", options.runs).run()


if __name__ == "__main__":
    main()
