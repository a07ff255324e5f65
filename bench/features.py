"""Times each feature and format per sample, beside the plain case: 16-bit TIFF and a 31 x 31 kernel."""

import subprocess
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

import workbench as bench

SHAPE = (4000, 6000)
SAMPLES = SHAPE[0] * SHAPE[1]
COLOUR = (SHAPE[0], SHAPE[1] // 3, 3)
WITH_ALPHA = (SHAPE[0], SHAPE[1] // 4, 4)


def with_alpha(is_opaque: bool) -> np.ndarray:
    pixels = bench.scene(WITH_ALPHA, "u1")
    pixels[..., 3] = 255 if is_opaque else ((pixels[..., 3] - 120.0) * 8).clip(0, 255)
    return pixels


def with_holes() -> np.ndarray:
    pixels = bench.scene(SHAPE)
    return np.where(pixels[::-1] < 0.4, np.nan, pixels)


def noise() -> np.ndarray:
    return np.random.default_rng(3).standard_normal(SHAPE, "f4")


def grey(dtype: str = "u2") -> Callable[[], np.ndarray]:
    return partial(bench.scene, SHAPE, dtype)


# Each row: the input's pixels, the name and options that it is converted to first, and the timed shell command.
PLAIN = "$f -o out/r.$suffix $input"
COLOUR_8 = partial(bench.scene, COLOUR, "u1")
CASES: dict[str, tuple[Callable[[], np.ndarray], str, str]] = {
    "plain": (grey(), "tif", PLAIN),
    "u8": (grey("u1"), "tif", PLAIN),
    "f32": (grey("f4"), "tif", PLAIN),
    "f64": (grey("f8"), "tif", PLAIN),
    "zero-mean f32": (noise, "tif", PLAIN),
    "large holes": (with_holes, "tif", PLAIN),
    "large holes, filled": (with_holes, "tif", PLAIN + " --missing interpolate"),
    "wrap": (grey(), "tif", PLAIN + " -b wrap"),
    "renormalize": (grey(), "tif", PLAIN + " -b renormalize"),
    "RGB": (COLOUR_8, "tif", PLAIN),
    "RGB, linear": (COLOUR_8, "tif", PLAIN + " --linear"),
    "RGBA, opaque": (partial(with_alpha, True), "tif", PLAIN),
    "RGBA, cut out": (partial(with_alpha, False), "tif", PLAIN),
    "PNG": (COLOUR_8, "png", PLAIN),
    "JPEG": (COLOUR_8, "jpg", PLAIN),
    "PPM": (COLOUR_8, "ppm", PLAIN),
    "FITS": (grey("f4"), "fits", PLAIN),
    "NPY": (grey(), "npy", PLAIN),
    "TIFF, deflate": (grey(), "tif --compress deflate", PLAIN),
    "TIFF, LZW": (grey(), "tif --compress lzw", PLAIN),
    "TIFF, zstd": (grey(), "tif --compress zstd", PLAIN),
    "PGM through pipes": (grey(), "pgm", "cat $input | $f | cat >out/r"),
    "TIFF through pipes": (grey(), "tif", "cat $input | $f | cat >out/r"),
    "PNG through pipes, wrap": (COLOUR_8, "png", "cat $input | $f -b wrap | cat >out/r"),
    "bank of 4": (partial(bench.scene, (2000, 3000), "u2"), "tif", "$f $k $k $k -o 'out/{kernel}.tif' $input"),
}
SMALL_SIDES = {"256 x 256": 256, "64 x 64": 64}


def shell(program: Path, folder: Path, line: str, **variables: str) -> Callable[[], object]:
    variables |= {"k": "-k kernel.tif", "f": f"{program} -k kernel.tif"}
    return partial(subprocess.run, ["/bin/bash", "-eo", "pipefail", "-c", line], cwd=folder, env=variables, check=True)


def prepare(name: str, program: Path, folder: Path) -> Callable[[], object]:
    if name in CASES:
        pixels, conversion, line = CASES[name]
        suffix, *options = conversion.split()
        bench.write_image(folder / "source.tif", pixels())
        bench.Command(program, folder, ["-k", "identity", "-o", f"in.{suffix}", "source.tif"]).run(*options)
        return shell(program, folder, line, input=f"in.{suffix}", suffix=suffix)
    kind, size = name.split(" of ")
    side = SMALL_SIDES[size]
    pages = np.resize(bench.scene(SHAPE, "u2"), (SAMPLES // side**2, side, side))
    if kind == "stack":
        bench.write_image(folder / "in.tif", pages, photometric="minisblack", planarconfig=None)
        return shell(program, folder, "$f -o out/r.tif in.tif")
    for number, page in enumerate(pages):
        bench.write_image(folder / f"in{number}.tif", page)
    return shell(program, folder, "$f -o out in*.tif")


def main() -> None:
    options = bench.parser_for(__doc__, runs=5).parse_intermixed_args()
    names = [*CASES, *(f"{kind} of {size}" for kind in ("stack", "files") for size in SMALL_SIDES)]
    bench.print_heading("case", "ns a sample", "against plain")
    with bench.scratch_folder() as plain_folder:
        kernel = bench.write_image(plain_folder / "kernel.tif", bench.random_kernel(31, 31))
        plain = prepare("plain", options.program, plain_folder)
        for name in options.names or names:
            with bench.scratch_folder() as folder:
                (folder / "kernel.tif").symlink_to(kernel)
                (folder / "out").symlink_to(plain_folder / "out")
                actions = [plain, prepare(name, options.program, folder)]
                plain_s, case_s = bench.median_seconds(actions, plain_folder / "out", options.runs)
                bench.print_row(name, f"{case_s / SAMPLES * 1e9:.1f}", f"{case_s / plain_s:.2f}")


if __name__ == "__main__":
    main()
