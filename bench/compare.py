"""Times fftconv beside its fastest peer and beside cp on everyday jobs, and checks its results."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import workbench as bench
from peers import run_peer

LARGE = (10000, 10000)


@dataclass
class Job:
    shape: tuple[int, ...]
    dtype: str
    taps: int
    peers: tuple[str, ...] = ("SciPy", "OpenCV")
    suffix: str = ".tif"
    layout: dict[str, Any] = field(default_factory=dict)
    files: int = 1
    sprinkled: float | None = None  # one pixel in 20,000 has this value
    is_gaussian: bool = False


JOBS = {
    "dense63": Job(LARGE, "u2", 63),
    "dense255": Job(LARGE, "f4", 255),
    "dense1023": Job(LARGE, "f4", 1023, ("SciPy",)),
    "dense15": Job(LARGE, "f4", 15),
    "small5": Job(LARGE, "u1", 5, ("OpenCV", "libvips")),
    "gaussian": Job(LARGE, "u2", 81, ("OpenCV GaussianBlur", "SciPy"), is_gaussian=True),
    "holes": Job(LARGE, "f4", 63, ("SciPy, two passes",), sprinkled=np.nan),
    "stars": Job(LARGE, "f4", 63, ("SciPy in double",), sprinkled=1e8),
    "photo": Job((4000, 6000, 3), "u1", 31, suffix=".png"),
    "ortho": Job((*LARGE, 3), "u1", 63, layout={"tile": (256, 256), "compression": "zlib", "predictor": True}),
    "thumb": Job((512, 512, 3), "u1", 3, ("libvips",), ".png"),
    "batch": Job((1024, 1024), "u2", 31, files=200),
}


def make_kernel(job: Job, folder: Path) -> tuple[np.ndarray, str]:
    """The weights, and what to tell fftconv."""
    if job.is_gaussian:
        sigma = job.taps // 2 / 4
        line = bench.cv2.getGaussianKernel(job.taps, sigma)
        return line * line.T, f"gaussian:{sigma}"
    kernel = bench.random_kernel(job.taps, job.taps)
    return kernel, bench.write_image(folder / "kernel.tif", kernel.astype("f4")).name


def compare(name: str, program: Path, folder: Path, runs: int) -> None:
    job, outputs = JOBS[name], folder / "out"
    pixels = bench.scene(job.shape, job.dtype)
    if job.sprinkled is not None:
        pixels.flat[np.random.default_rng(2).integers(pixels.size, size=pixels.size // 20000)] = job.sprinkled
    sources = [bench.write_image(folder / f"{n}{job.suffix}", pixels, **job.layout) for n in range(job.files)]
    kernel, spec = make_kernel(job, folder)
    ours = bench.Command(program, folder, ["-k", spec, "-o", outputs, *sources])

    def theirs(peer: str) -> None:
        with ThreadPoolExecutor(bench.CORES) as pool:
            list(pool.map(lambda path: run_peer(peer, path, outputs / path.name, kernel, **job.layout), sources))

    copy = partial(bench.copy_files, sources, outputs)
    peers = [peer for peer in job.peers if peer != "libvips" or shutil.which("vips")]
    if not peers:
        return
    # A first run pays for memory that the system has not handed out before, so each peer gets two.
    best = min(peers, key=lambda peer: min(bench.seconds_of(partial(theirs, peer), outputs) for _ in range(2)))
    peer_s, copy_s, our_s = bench.median_seconds([partial(theirs, best), copy, ours.run], outputs, runs)
    bench.check_pixels(pixels, kernel, bench.read_image(outputs / sources[-1].name))
    times = f"{our_s:.3f}", best, f"{peer_s:.3f}", f"{peer_s / our_s:.1f}x", f"{copy_s:.3f}"
    bench.print_row(name, *times, f"{ours.peak_mib():.0f}")


def main() -> None:
    options = bench.parser_for(__doc__, runs=3).parse_intermixed_args()
    bench.print_heading("job", "fftconv, s", "fastest peer", "s", "ratio", "`cp`, s", "peak MiB")
    for name in options.names or JOBS:
        with bench.scratch_folder() as folder:
            compare(name, options.program, folder, options.runs)


if __name__ == "__main__":
    main()
