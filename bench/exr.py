"""Times bloom on OpenEXR frames beside a script of OpenEXR's Python module and SciPy, and checks its results.

The script runs in single precision, and again in double, which it needs to be as accurate as fftconv in the shadows.
`oiiotool`, if it is installed, copies the frames: that is the time which the codec takes in other tools.
"""

import shutil
import subprocess
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import OpenEXR
import scipy.fft
import scipy.signal

import workbench as bench

SIZE, TAPS = (2160, 4096), 511
FRAMES = {"frame": 1, "shot": 24}


def write_exr(path: Path, planes: dict[str, np.ndarray]) -> Path:
    header = {"compression": OpenEXR.ZIP_COMPRESSION, "type": OpenEXR.scanlineimage}
    OpenEXR.File(header, {name: np.ascontiguousarray(plane) for name, plane in planes.items()}).write(str(path))
    return path


def read_exr(path: Path) -> dict[str, np.ndarray]:
    channels = OpenEXR.File(str(path), separate_channels=True).channels()
    return {name: channel.pixels for name, channel in channels.items()}


def make_frame() -> dict[str, np.ndarray]:
    """Linear light with a few lamps, premultiplied by an alpha that is opaque but for a soft patch."""
    scene = bench.scene((*SIZE, 4))
    light, alpha = scene[..., :3] ** 2.2, (4 * scene[..., 3:] - 0.6).clip(0, 1)
    light[tuple(np.random.default_rng(2).integers(SIZE, size=(200, 2)).T)] = 500
    return dict(zip("RGBA", np.moveaxis(np.dstack([light * alpha, alpha]).astype("f2"), 2, 0)))


def make_kernel() -> dict[str, np.ndarray]:
    """A glare that is wider in red than in blue, and not separable."""
    distance = np.hypot(*np.ogrid[-(TAPS // 2) : TAPS // 2 + 1, -(TAPS // 2) : TAPS // 2 + 1])
    glares = [bench.random_kernel(TAPS, TAPS) / (1 + (distance / radius) ** 2) for radius in (9, 7, 5)]
    return {name: (glare / glare.sum()).astype("f4") for name, glare in zip("RGB", glares)}


def script(source: Path, outputs: Path, kernels: dict[str, np.ndarray], dtype: str, workers: int) -> None:
    """With zeros beyond the edge, which spares it the padding."""
    with scipy.fft.set_workers(workers):
        planes = {
            name: scipy.signal.fftconvolve(plane.astype(dtype), kernels[name].astype(dtype), "same").astype("f2")
            for name, plane in read_exr(source).items()
        }
    write_exr(outputs / source.name, planes)


def check_pixels(frame: dict[str, np.ndarray], kernels: dict[str, np.ndarray], result: Path) -> None:
    """Against exact sums, to the precision of a half."""
    spots = [(0, 0), (SIZE[0] - 1, SIZE[1] - 1), *np.random.default_rng().integers(SIZE, size=(30, 2))]
    reach, planes = TAPS // 2 - np.arange(TAPS), read_exr(result)
    for name, plane in frame.items():
        for y, x in spots:
            patch = plane[np.ix_((y + reach).clip(0, SIZE[0] - 1), (x + reach).clip(0, SIZE[1] - 1))]
            exact = np.tensordot(kernels[name], patch.astype(float))
            np.testing.assert_allclose(planes[name][y, x], exact, 6e-4, 6e-8, err_msg=f"{name} at x={x} y={y}")


def compare(name: str, program: Path, folder: Path, runs: int) -> None:
    frame, kernels, outputs = make_frame(), make_kernel(), folder / "out"
    sources = [write_exr(folder / "0.exr", frame)]
    sources += [Path(shutil.copy(sources[0], folder / f"{n}.exr")) for n in range(1, FRAMES[name])]
    ours = bench.Command(program, folder, ["-k", write_exr(folder / "kernel.exr", kernels), "-o", outputs, *sources])
    kernels["A"] = np.mean(list(kernels.values()), axis=0)

    def theirs(dtype: str) -> None:
        workers = max(bench.CORES // len(sources), 1)
        with ThreadPoolExecutor(bench.CORES) as pool:
            list(pool.map(partial(script, outputs=outputs, kernels=kernels, dtype=dtype, workers=workers), sources))

    def copy() -> None:
        steps = [word for path in sources for word in (path, "-o", outputs / path.name)]
        subprocess.run(["oiiotool", *steps], check=True)

    actions: list[Callable[[], object]] = [copy] if shutil.which("oiiotool") else []
    actions += [partial(theirs, "f4"), partial(theirs, "f8"), ours.run]
    *copy_s, single_s, double_s, our_s = bench.median_seconds(actions, outputs, runs)
    check_pixels(frame, kernels, outputs / sources[-1].name)
    scripts = (f"{seconds:.2f} ({seconds / our_s:.1f}x)" for seconds in (single_s, double_s))
    bench.print_row(name, f"{our_s:.2f}", *scripts, f"{copy_s[0]:.2f}" if copy_s else "-", f"{ours.peak_mib():.0f}")


def main() -> None:
    options = bench.parser_for(__doc__, runs=3).parse_intermixed_args()
    if hasattr(OpenEXR, "set_global_thread_count"):  # older modules code on one thread
        OpenEXR.set_global_thread_count(bench.CORES)
    bench.print_heading("job", "fftconv, s", "script, s", "in double, s", "`oiiotool` copy, s", "peak MiB")
    for name in options.names or FRAMES:
        with bench.scratch_folder() as folder:
            compare(name, options.program, folder, options.runs)


if __name__ == "__main__":
    main()
