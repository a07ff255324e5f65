"""What the benchmarks share: inputs, timed runs of fftconv, and a check of the pixels that were timed."""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import tifffile

with mock.patch.dict(os.environ):  # OpenCV sets LD_LIBRARY_PATH, and fftconv would then load its libraries
    import cv2

CORES = len(os.sched_getaffinity(0))


def parser_for(description: str | None, runs: int) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("program", type=lambda path: Path(path).resolve(), help="the fftconv to time")
    parser.add_argument("names", nargs="*", help="only these rows")
    parser.add_argument("--runs", type=int, default=runs, help="of each command (default: %(default)s)")
    return parser


@contextmanager
def scratch_folder() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="fftconv-bench-") as folder:
        yield Path(folder)


def scene(shape: Sequence[int], dtype: str = "f4") -> np.ndarray:
    """Like a photograph: detail at every scale, and a little noise. Floats run from 0 to 1."""
    rng = np.random.default_rng(0)
    height, width = shape[:2]
    picture = np.zeros((height, width), "f4")
    for cells in 4 * 3 ** np.arange(int(np.log(max(height, width) / 8) / np.log(3)) + 1):
        coarse = rng.standard_normal((min(cells, height), min(cells, width)), "f4") * np.float32(cells**-0.6)
        picture += cv2.resize(coarse, (width, height), interpolation=cv2.INTER_CUBIC)
    cv2.normalize(picture, picture, 0.04, 0.96, cv2.NORM_MINMAX)
    picture += np.float32(0.004) * rng.standard_normal(picture.shape, "f4")
    if np.dtype(dtype).kind != "f":
        picture *= np.iinfo(dtype).max
    pixels = picture.astype(dtype)
    views = [pixels, pixels[::-1], pixels[:, ::-1], pixels[::-1, ::-1]]
    return np.dstack([views[n % 4] for n in range(shape[2])]) if len(shape) == 3 else pixels


def random_kernel(height: int, width: int) -> np.ndarray:
    """Dense, of full rank, with the sum 1, and exact as float32."""
    weights = np.random.default_rng(1).random((height, width))
    return (weights / weights.sum()).astype("f4").astype(float)


def write_image(path: Path, pixels: np.ndarray, **tiff_options: Any) -> Path:
    if path.suffix == ".png":
        cv2.imwrite(str(path), pixels)
    else:
        is_colour = pixels.ndim == 3 and pixels.shape[2] in (3, 4)
        layout: dict[str, Any] = {"photometric": "rgb" if is_colour else "minisblack", "metadata": None}
        layout |= {"planarconfig": "contig"} if pixels.ndim == 3 else {}
        tifffile.imwrite(path, pixels, maxworkers=CORES, **layout | tiff_options)
    return path


def read_image(path: Path) -> np.ndarray:
    return cv2.imread(str(path), -1) if path.suffix == ".png" else tifffile.imread(path, maxworkers=CORES)


def check_pixels(source: np.ndarray, kernel: np.ndarray, result: np.ndarray) -> None:
    """Compares corners and random pixels with exact sums, for the default edges and holes."""
    height, width = source.shape[:2]
    spots = [(0, 0), (height - 1, width - 1), *np.random.default_rng().integers((height, width), size=(30, 2))]
    down, across = (taps // 2 - np.arange(taps) for taps in kernel.shape)
    for y, x in spots:
        patch = source[np.ix_((y + down).clip(0, height - 1), (x + across).clip(0, width - 1))].astype(float)
        exact = np.tensordot(kernel, np.nan_to_num(patch)) / np.tensordot(kernel, np.isfinite(patch))
        exact = np.where(np.isnan(source[y, x]), np.nan, exact * kernel.sum())
        relative, absolute = (1e-4, 0) if result.dtype.kind == "f" else (0, 0.625)
        np.testing.assert_allclose(result[y, x], exact, relative, absolute, err_msg=f"at x={x} y={y}")


def copy_files(sources: Sequence[Path], outputs: Path) -> None:
    """The floor for uncompressed files."""
    subprocess.run(["cp", "--reflink=never", *sources, outputs], check=True)


def seconds_of(action: Callable[[], object], outputs: Path) -> float:
    """Every run starts with an empty folder for its outputs."""
    shutil.rmtree(outputs, ignore_errors=True)
    outputs.mkdir()
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def median_seconds(actions: Sequence[Callable[[], object]], outputs: Path, runs: int) -> list[float]:
    """The actions take turns, so that a change in the machine's load falls on all alike."""
    rounds = [[seconds_of(action, outputs) for action in actions] for _ in range(runs)]
    return [statistics.median(times) for times in zip(*rounds)]


@dataclass
class Command:
    """A run of fftconv in a folder, writing into its subfolder `out`."""

    program: Path
    folder: Path
    arguments: Sequence[object]

    def run(self, *more: str, prefix: Sequence[str] = ()) -> subprocess.CompletedProcess[str]:
        command = [*prefix, str(self.program), *map(str, self.arguments), *more]
        return subprocess.run(command, cwd=self.folder, check=True, capture_output=True, text=True)

    def plan(self) -> str:
        plan = json.loads(self.run("--explain").stdout)["plans"][0]
        return "{method} {width}x{height}".format(method=plan["method"], **plan["tile"])

    def peak_mib(self) -> float:
        return int(self.run(prefix=["time", "-f", "%M"]).stderr.split()[-1]) / 1024


def print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_heading(*titles: str) -> None:
    print_row(*titles)
    print("|---" * len(titles) + "|")
