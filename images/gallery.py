#!/usr/bin/env python3
"""Draws the pictures of images/gallery with fftconv. OpenCV only labels them and puts them side by side.

usage: gallery.py FFTCONV
"""

import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

import cv2
import numpy as np

FOLDER = Path(__file__).resolve().parent
GALLERY = FOLDER / "gallery"

EFFECTS = {
    "bokeh": "-k hexagon.png --kernel-zoom 1.2 --linear --gain 1.5",
    "motion": "-k motion:40,20 --linear --gain 1.3",
    "psf": "-k spikes.tif --kernel-zoom 3 --linear --gain 2",
    "edges": "-k log:1.2 --abs --gain 8",
}
BOUNDARY_RULES = ["replicate", "zero", "constant:128", "symmetric", "reflect101", "wrap"]


def fftconv(options: str, *paths: Path | str) -> None:
    environment = {"LC_ALL": "C"}  # without the LD_LIBRARY_PATH that OpenCV sets for its own libraries
    command = [Path(sys.argv[1]).resolve(), "--quiet", *shlex.split(options), *paths]
    subprocess.run(command, cwd=FOLDER, env=environment, check=True)


def convolved(pixels: np.ndarray, options: str) -> np.ndarray:
    with tempfile.TemporaryDirectory() as folder:
        source, result = Path(folder, "in.npy"), Path(folder, "out.npy")
        np.save(source, pixels)
        fftconv(options, source, "-o", result)
        return np.load(result)


def labelled(pixels: np.ndarray, label: str) -> np.ndarray:
    framed = np.pad(pixels, ((4, 26), (4, 4), (0, 0)), constant_values=255)
    cv2.putText(framed, label, (4, len(framed) - 8), cv2.FONT_HERSHEY_SIMPLEX, 0.5, (30, 30, 30), 1, cv2.LINE_AA)
    return framed


def boundaries(night: np.ndarray) -> np.ndarray:
    """In full mode, a lone weight amid zeros shows what each rule puts around the picture."""
    margin = 36
    lone_weight = np.pad([[1]], margin)
    spec = ";".join(",".join(map(str, row)) for row in lone_weight)
    tiles = []
    for rule in BOUNDARY_RULES:
        tile = convolved(night[170:290, 405:555], f"-k '{spec}' -m full -b {rule}")
        cv2.rectangle(tile, (margin - 1, margin - 1), (tile.shape[1] - margin, len(tile) - margin), (255, 255, 255))
        tiles.append(labelled(tile, f"-b {rule}"))
    return np.vstack([np.hstack(tiles[:3]), np.hstack(tiles[3:])])


def holes(night: np.ndarray) -> np.ndarray:
    scene, rng = night[130:370, 330:630].astype(np.float32), np.random.default_rng(1)
    lost = np.zeros(scene.shape[:2], np.uint8)
    for x, y, radius in rng.integers((0, 0, 1), (300, 240, 6), (120, 3)).tolist():
        cv2.circle(lost, (x, y), radius, 1, cv2.FILLED)
    scene[lost > 0] = np.nan
    options = "-k moffat:1.5,3 -t u8 --output-nodata 255"
    tiles = [labelled(np.nan_to_num(scene, nan=255).astype(np.uint8), "NaN in white")]
    tiles += [
        labelled(convolved(scene, f"{options} --missing {how}"), f"--missing {how}") for how in ("zero", "interpolate")
    ]
    return np.hstack(tiles)


def deconvolution(night: np.ndarray) -> np.ndarray:
    """The shake reaches beyond the crop, as it does beyond any real picture."""
    kernel = "-k shake.png --linear"
    shaken = convolved(night, kernel)[110:370, 250:630]
    steadied = convolved(shaken, f"{kernel} --deconvolve rl:40 -t u8")
    return np.hstack([labelled(shaken, "shaken"), labelled(steadied, "--deconvolve rl:40")])


def main() -> None:
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    GALLERY.mkdir(exist_ok=True)
    for name, options in EFFECTS.items():
        fftconv(f"{options} --quality 85 night.png -o", GALLERY / f"{name}.jpg")
    night = cv2.imread(str(FOLDER / "night.png"))
    cv2.imwrite(str(GALLERY / "boundaries.png"), boundaries(night), [cv2.IMWRITE_PNG_COMPRESSION, 9])
    cv2.imwrite(str(GALLERY / "holes.jpg"), holes(night), [cv2.IMWRITE_JPEG_QUALITY, 88])
    cv2.imwrite(str(GALLERY / "deconvolution.jpg"), deconvolution(night), [cv2.IMWRITE_JPEG_QUALITY, 88])
    fftconv("-k gabor:6,10,30 --abs night.png -o /dev/null --plot-kernel", GALLERY / "plot.png")


if __name__ == "__main__":
    main()
