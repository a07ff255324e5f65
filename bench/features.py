"""Times each feature and format per sample, beside the plain case: 16-bit TIFF and a 31 x 31 kernel."""

import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import numpy as np

import workbench as bench

SHAPE = (4000, 6000)
SAMPLES = SHAPE[0] * SHAPE[1]
COLOUR = (SHAPE[0], SHAPE[1] // 3, 3)
WITH_ALPHA = (SHAPE[0], SHAPE[1] // 4, 4)
KERNEL = bench.random_kernel(31, 31)
Window = tuple[slice, slice]  # the samples under the kernel at one pixel
Exact = Callable[[np.ndarray, Window], np.ndarray]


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


def pages(side: int) -> Callable[[], np.ndarray]:
    return lambda: np.resize(bench.scene(SHAPE, "u2"), (SAMPLES // side**2, side, side))


@cache
def weights() -> np.ndarray:
    return np.random.default_rng(4).random(SHAPE, "f4") + np.float32(0.5)


@cache
def flags() -> np.ndarray:
    return (np.random.default_rng(5).random(SHAPE) < 0.01).astype("u1")


def weighted_mean(patch: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """NaN where too little is known for a check."""
    cover = np.tensordot(KERNEL[::-1, ::-1], weight)
    sums = np.tensordot(KERNEL[::-1, ::-1], np.nan_to_num(patch) * weight)
    return np.where(cover > 0.1, sums / np.maximum(cover, 0.1), np.nan)


def blurred(pixels: np.ndarray, window: Window) -> np.ndarray:
    return weighted_mean(pixels[window], np.isfinite(pixels[window]))


def blurred_but_holes(pixels: np.ndarray, window: Window) -> np.ndarray:
    return blurred(pixels, window) + 0 * pixels[window][15, 15]


def blurred_by_alpha(pixels: np.ndarray, window: Window) -> np.ndarray:
    colour = weighted_mean(pixels[window][..., :3], pixels[window][..., 3:] / 255)
    return np.append(colour, blurred(pixels[..., 3], window))


def blurred_in_light(pixels: np.ndarray, window: Window) -> np.ndarray:
    coded = pixels[window] / 255
    light = blurred(np.where(coded <= 0.04045, coded / 12.92, ((coded + 0.055) / 1.055) ** 2.4), np.s_[:, :])
    return 255 * np.where(light <= 0.0031308, 12.92 * light, 1.055 * light ** (1 / 2.4) - 0.055)


def blurred_by_weights(pixels: np.ndarray, window: Window) -> np.ndarray:
    return weighted_mean(pixels[window], weights()[window])


def blurred_unless_flagged(pixels: np.ndarray, window: Window) -> np.ndarray:
    known = np.where(flags()[window], np.nan, pixels[window])
    return blurred_but_holes(known, np.s_[:, :])


def less_blurred(pixels: np.ndarray, window: Window) -> np.ndarray:
    return np.asarray(pixels[window][15, 15] - blurred(pixels, window))


def propagated(pixels: np.ndarray, window: Window) -> np.ndarray:
    return np.asarray(np.sqrt(np.tensordot(KERNEL[::-1, ::-1] ** 2, pixels[window] ** 2.0)))


@dataclass
class Case:
    pixels: Callable[[], np.ndarray]
    options: str = "$k"
    exact: Exact = blurred_but_holes
    stored: str = "tif"  # the input's suffix, and options that make it
    line: str = "$f $options -o out/in.$suffix in.$suffix"
    against: str = "plain"
    loss: float = 0  # in the output's codec or type
    is_stack: bool = False


COLOUR_8 = partial(bench.scene, COLOUR, "u1")
PIPES = "cat in.$suffix | $f $options | cat >out/in.$suffix"
BANK = "$f $k $k $k $k -o 'out/{kernel}.tif' in.tif; set out/*; /bin/ln $1 out/in.tif"
FILES = "$f $k -o out in*.tif"
CASES = {
    "plain": Case(grey()),
    "u8": Case(grey("u1")),
    "f32": Case(grey("f4")),
    "f64": Case(grey("f8")),
    "zero-mean f32": Case(noise),
    "large holes": Case(with_holes),
    "large holes, filled": Case(with_holes, "$k --missing interpolate", blurred),
    "wrap": Case(grey(), "$k -b wrap"),
    "renormalize": Case(grey(), "$k -b renormalize"),
    "RGB": Case(COLOUR_8),
    "RGB, linear": Case(COLOUR_8, "$k --linear", blurred_in_light),
    "RGBA, opaque": Case(partial(with_alpha, True)),
    "RGBA, cut out": Case(partial(with_alpha, False), "$k --alpha weighted", blurred_by_alpha),
    "weight": Case(grey("f4"), "$k --weight weight.tif", blurred_by_weights, against="f32"),
    "mask": Case(grey("f4"), "$k --mask mask.tif", blurred_unless_flagged, against="f32"),
    "weight, u16": Case(grey(), "$k --weight weight.tif", blurred_by_weights),
    "combine": Case(grey("f4"), "$k --combine subtract", less_blurred, against="f32"),
    "combine, u16": Case(grey(), "$k --combine subtract", less_blurred),
    "sigma": Case(grey("f4"), "$k --as sigma", propagated, against="f32"),
    "a kernel for each channel": Case(COLOUR_8, "-k c0=kernel.tif -k c1=kernel.tif -k c2=kernel.tif", against="RGB"),
    "PNG": Case(COLOUR_8, stored="png"),
    "JPEG": Case(COLOUR_8, stored="jpg", loss=6),
    "PPM": Case(COLOUR_8, stored="ppm"),
    "FITS": Case(grey("f4"), stored="fits"),
    "FITS, gzip": Case(grey(), stored="fits.gz"),
    "NPY": Case(grey(), stored="npy"),
    "OpenEXR, half": Case(partial(bench.scene, COLOUR), stored="exr --type f16", loss=5e-4),
    "TIFF, deflate": Case(grey(), stored="tif --compress deflate"),
    "TIFF, LZW": Case(grey(), stored="tif --compress lzw"),
    "TIFF, zstd": Case(grey(), stored="tif --compress zstd"),
    "PGM through pipes": Case(grey(), stored="pgm", line=PIPES),
    "TIFF through pipes": Case(grey(), line=PIPES),
    "PNG through pipes, wrap": Case(COLOUR_8, "$k -b wrap", stored="png", line=PIPES),
    "bank of 4": Case(partial(bench.scene, (2000, 3000), "u2"), line=BANK),
    "stack of 256 x 256": Case(pages(256), is_stack=True),
    "stack of 64 x 64": Case(pages(64), is_stack=True),
    "files of 256 x 256": Case(pages(256), line=FILES, is_stack=True),
    "files of 64 x 64": Case(pages(64), line=FILES, is_stack=True),
}


def prepare(case: Case, program: Path, folder: Path) -> Callable[[], object]:
    suffix, *options = case.stored.split()
    bench.write_image(folder / "kernel.tif", KERNEL)
    for name, make in ("weight.tif", weights), ("mask.tif", flags):
        if name in case.options:
            bench.write_image(folder / name, make())
    if case.line == FILES:
        for number, page in enumerate(case.pixels()):
            bench.write_image(folder / f"in{number or ''}.tif", page)
    elif case.is_stack:
        bench.write_image(folder / "in.tif", case.pixels(), photometric="minisblack", planarconfig=None)
    else:
        bench.write_image(folder / "source.tif", case.pixels())
        bench.Command(program, folder, ["-k", "identity", "-o", f"in.{suffix}", "source.tif"]).run(*options)
    line = case.line.replace("$options", case.options)
    variables = {"f": str(program), "k": "-k kernel.tif", "suffix": suffix}
    return partial(subprocess.run, ["/bin/bash", "-eo", "pipefail", "-c", line], cwd=folder, env=variables, check=True)


def check(case: Case, program: Path, folder: Path) -> None:
    """Compares random pixels of the last output with exact sums."""

    def decoded(path: str) -> np.ndarray:
        plainly = ["-k", "identity", "--type=f64", "--compress=none", "--alpha=plain"]
        bench.Command(program, folder, [*plainly, "-o", "decoded.tif", path]).run()
        pixels = bench.read_image(folder / "decoded.tif")
        return pixels[-1] if case.is_stack and pixels.ndim == 3 else pixels

    name = f"in.{case.stored.split()[0]}"
    source, result = decoded(name), decoded(f"out/{name}")
    spots = np.random.default_rng().integers(np.subtract(source.shape[:2], 30), size=(100, 2))
    exact = np.array([case.exact(source, np.s_[y : y + 31, x : x + 31]) for y, x in spots])
    found, known = result[tuple((spots + 15).T)], np.isfinite(exact)
    allowed = case.loss + (0.625 if np.array_equal(found[known], found[known].round()) else 1e-5 * np.nanmax(source))
    assert known.any()
    np.testing.assert_allclose(found[known], exact[known], rtol=0, atol=allowed)


def main() -> None:
    options = bench.parser_for(__doc__, runs=5).parse_intermixed_args()
    bench.print_heading("case", "ns a sample", "against", "ratio")
    for name in options.names or CASES:
        case = CASES[name]
        with bench.scratch_folder() as plain_folder, bench.scratch_folder() as folder:
            (plain_folder / "out").symlink_to(folder / "out")
            actions = [
                prepare(CASES[case.against], options.program, plain_folder),
                prepare(case, options.program, folder),
            ]
            plain_s, case_s = bench.median_seconds(actions, folder / "out", options.runs)
            check(case, options.program, folder)
            bench.print_row(name, f"{case_s / SAMPLES * 1e9:.1f}", case.against, f"{case_s / plain_s:.2f}")


if __name__ == "__main__":
    main()
