"""How close the planner comes to the best forced method and tile, over kernel sizes, shapes and images."""

from collections.abc import Iterator
from itertools import product
from pathlib import Path

import numpy as np

import workbench as bench

IMAGES = {"u16": ((4000, 6000), "u2"), "f32": ((5000, 5000), "f4"), "RGB": ((2400, 3500, 3), "u1")}
SIZES = (3, 7, 11, 15, 21, 31, 63, 127, 255, 511, 1023, 2047)
TILE_SIDES = (64, 128, 256, 384, 512, 640, 1024, 1280, 2048, 2560, 4096, 8192)
FINALISTS = 2


def kernels() -> Iterator[tuple[str, int, int]]:
    """Shape, height and width."""
    for size in SIZES:
        yield "square", size, size
    for size in SIZES[1::2]:
        yield from (("wide", 1, size), ("tall", size, 1), ("thin", 5, size), ("box", size, size))


def tile_sides(taps: int) -> list[int]:
    sides = [side for side in TILE_SIDES if 1.2 * taps < side <= max(16 * taps, 512)]
    return [64] if taps == 1 else sides[-4:]


def rivals(shape: str, height: int, width: int) -> Iterator[list[str]]:
    if height * width <= 1024:
        yield ["--method=direct"]
    if shape in ("wide", "tall", "box") and height + width <= 600:
        yield ["--method=separable"]
    for across, down in product(tile_sides(width), tile_sides(height)):
        if height != width or down <= across <= 2 * down:
            yield ["--method=fft", f"--tile={across}x{down}"]


def race(
    program: Path, folder: Path, pixels: np.ndarray, shape: str, height: int, width: int, runs: int
) -> tuple[str, str, float, float]:
    """The planned and the best forced choice, and their seconds. Finalists are timed afresh, so luck does not win."""
    weights = np.full((height, width), 1 / (height * width)) if shape == "box" else bench.random_kernel(height, width)
    kernel = bench.write_image(folder / "kernel.tif", weights.astype("f4"))
    arguments = ["-k", f"box:{width}" if shape == "box" else kernel, "-o", "out/r.tif", "in.tif"]
    planned = bench.Command(program, folder, arguments)
    forced = [bench.Command(program, folder, arguments + flags) for flags in rivals(shape, height, width)]
    forced.sort(key=lambda command: bench.seconds_of(command.run, folder / "out"))
    finalists = [planned, *(command for command in forced[:FINALISTS] if command.plan() != planned.plan())]
    seconds = bench.median_seconds([command.run for command in finalists], folder / "out", runs)
    planned.run()
    bench.check_pixels(pixels, weights, bench.read_image(folder / "out/r.tif"))
    return planned.plan(), finalists[seconds.index(min(seconds))].plan(), seconds[0], min(seconds)


def main() -> None:
    options = bench.parser_for(__doc__, runs=5).parse_intermixed_args()
    bench.print_heading("image", "kernel", "planned", "s", "best", "planned / best")
    for name in options.names or IMAGES:
        with bench.scratch_folder() as folder:
            pixels = bench.scene(*IMAGES[name])
            bench.write_image(folder / "in.tif", pixels)
            for shape, height, width in kernels():
                planned, best, planned_s, best_s = race(
                    options.program, folder, pixels, shape, height, width, options.runs
                )
                kernel = f"{shape} {width}x{height}"
                bench.print_row(name, kernel, planned, f"{planned_s:.3f}", best, f"{planned_s / best_s:.2f}")


if __name__ == "__main__":
    main()
