"""Plots time against kernel size, for fftconv and its peers, on a 16-bit TIFF of 5,000 x 5,000."""

import shutil
from functools import partial
from pathlib import Path

import matplotlib.pyplot as plot

import workbench as bench
from peers import run_peer

SIZES = (3, 5, 7, 9, 11, 13, 15, 17, 21, 31, 45, 63, 91, 127, 181, 255, 361, 511, 723, 1023, 1447, 2047)
LONGEST_SECONDS = 6  # a tool that takes longer drops out


def measure(program: Path, folder: Path, tools: list[str], runs: int) -> dict[str, dict[int, float]]:
    pixels = bench.scene((5000, 5000), "u2")
    source, target = bench.write_image(folder / "in.tif", pixels), folder / "out/in.tif"
    curves: dict[str, dict[int, float]] = {tool: {} for tool in tools}
    for size in SIZES:
        kernel = bench.random_kernel(size, size)
        ours = bench.Command(program, folder, ["-k", bench.write_image(folder / "k.tif", kernel), "-o", target, source])
        for tool, curve in curves.items():
            if max(curve.values(), default=0) < LONGEST_SECONDS:
                action = ours.run if tool == "fftconv" else partial(run_peer, tool, source, target, kernel)
                (curve[size],) = bench.median_seconds([action], target.parent, runs)
            if tool == "fftconv":
                bench.check_pixels(pixels, kernel, bench.read_image(target))
        bench.print_row(size, *(f"{curve[size]:.3f}" if size in curve else "" for curve in curves.values()))
    return curves


def draw(curves: dict[str, dict[int, float]], path: Path) -> None:
    figure, axes = plot.subplots(figsize=(7, 4), layout="constrained")
    for tool, curve in curves.items():
        axes.loglog(list(curve), list(curve.values()), ".-", label=tool, linewidth=2.5 if tool == "fftconv" else 1.2)
    axes.set_xticks([size for size in SIZES if size & (size + 1) == 0])
    axes.xaxis.set_major_formatter("{x:g}")
    axes.yaxis.set_major_formatter("{x:g}")
    axes.set(xlabel="side of a dense kernel", ylabel="seconds, file to file", title="5,000 x 5,000, 16 bits")
    axes.grid(alpha=0.3)
    axes.legend()
    figure.savefig(path, dpi=100, metadata={"Software": None})


def main() -> None:
    parser = bench.parser_for(__doc__, runs=3)
    parser.add_argument("--plot", type=Path, default=Path("kernel-size.png"), help="(default: %(default)s)")
    options = parser.parse_intermixed_args()
    tools = options.names or ["fftconv", "SciPy", "OpenCV", *(["libvips"] if shutil.which("vips") else [])]
    bench.print_heading("kernel side", *tools)
    with bench.scratch_folder() as folder:
        draw(measure(options.program, folder, tools, options.runs), options.plot)


if __name__ == "__main__":
    main()
