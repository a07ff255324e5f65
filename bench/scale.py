"""Huge and oddly shaped 16-bit TIFFs under --memory 512M, per sample. Needs 11 GB of disk."""

from functools import partial
from pathlib import Path

import numpy as np
import tifffile

import workbench as bench

SHAPES = {
    "10,000 x 10,000": (10000, 10000),
    "50,000 x 50,000": (50000, 50000),
    "1,000,000 x 500": (500, 1000000),
    "300 x 2,000,000": (2000000, 300),
    "2,000 x 2,000 x 200 bands": (2000, 2000, 200),
}
PATTERN_ROWS = 251


def write_large(path: Path, shape: tuple[int, ...]) -> None:
    """In strips of one row, without ever holding the image."""
    pattern = bench.scene((PATTERN_ROWS, 4001), "u2")
    rows = (np.resize(pattern[y % PATTERN_ROWS], shape[1:]).tobytes() for y in range(shape[0]))
    layout = {"planarconfig": "contig"} if len(shape) == 3 else {}
    tifffile.imwrite(
        path, rows, shape=shape, dtype="u2", bigtiff=True, rowsperstrip=1, photometric="minisblack", **layout
    )


def main() -> None:
    options = bench.parser_for(__doc__, runs=3).parse_intermixed_args()
    kernel = bench.random_kernel(63, 63)
    bench.print_heading("image", "plan", "s", "ns a sample", "`cp`, s", "peak MiB")
    for name in options.names or SHAPES:
        with bench.scratch_folder() as folder:
            write_large(folder / "in.tif", SHAPES[name])
            bench.write_image(folder / "kernel.tif", kernel)
            command = bench.Command(
                options.program, folder, ["-k", "kernel.tif", "--memory=512M", "-o", "out", "in.tif"]
            )
            copy = partial(bench.copy_files, [folder / "in.tif"], folder / "out")
            copy_s, seconds = bench.median_seconds([copy, command.run], folder / "out", options.runs)
            bench.check_pixels(tifffile.memmap(folder / "in.tif"), kernel, tifffile.memmap(folder / "out/in.tif"))
            (folder / "out/in.tif").unlink()
            each = seconds / np.prod(SHAPES[name]) * 1e9
            bench.print_row(
                name, command.plan(), f"{seconds:.2f}", f"{each:.1f}", f"{copy_s:.2f}", f"{command.peak_mib():.0f}"
            )


if __name__ == "__main__":
    main()
