#!/usr/bin/env python3
"""Draws the pictures and kernels of this folder. Needs NumPy, OpenCV and tifffile."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
import tifffile

FOLDER = Path(__file__).parent
WIDTH, HEIGHT, HORIZON = 640, 400, 280
FINE = 4  # shapes are drawn this many times larger and averaged down, which smooths their edges

Colour = tuple[float, ...]  # red, green and blue in linear light; 1 is white
Points = Sequence[tuple[float, float]]
LAMP_COLOURS = [(1.0, 0.62, 0.2), (1.0, 0.12, 0.1), (0.15, 0.9, 0.45), (0.2, 0.5, 1.0), (1.0, 0.25, 0.7)]


class Canvas:
    def __init__(self, width: int, height: int) -> None:
        self.fine = np.zeros((height * FINE, width * FINE, 3), np.float32)

    def polygon(self, points: Points, colour: Colour) -> None:
        cv2.fillPoly(self.fine, [np.rint(np.array(points) * FINE - 0.5).astype(np.int32)], colour)

    def box(self, x: float, y: float, width: float, height: float, colour: Colour) -> None:
        self.fine[round(y * FINE) : round((y + height) * FINE), max(round(x * FINE), 0) : round((x + width) * FINE)] = (
            colour
        )

    def line(self, points: Points, width: float, colour: Colour) -> None:
        cv2.polylines(
            self.fine, [np.rint(np.array(points) * FINE).astype(np.int32)], False, colour, round(width * FINE)
        )

    def disc(self, x: float, y: float, radius: float, colour: Colour) -> None:
        cv2.circle(self.fine, (round(x * FINE), round(y * FINE)), round(radius * FINE), colour, cv2.FILLED)

    def pixels(self) -> np.ndarray:
        return cv2.resize(self.fine, None, fx=1 / FINE, fy=1 / FINE, interpolation=cv2.INTER_AREA)


def dim(colour: Colour, factor: float) -> Colour:
    return tuple(factor * part for part in colour)


def draw_sky(canvas: Canvas, rng: np.random.Generator) -> None:
    lowness = np.linspace(0, HEIGHT / HORIZON, HEIGHT * FINE)[:, None, None]
    canvas.fine[:] = (0.001, 0.002, 0.010) + lowness**2 * (0.006, 0.010, 0.040) + lowness**7 * (0.16, 0.04, 0.02)
    for x, y in rng.random((110, 2)) * (WIDTH, 0.6 * HORIZON):
        canvas.disc(x, y, 0.5, dim((0.8, 0.9, 1.0), 0.1 + 1.5 * rng.random() ** 4))
    behind_moon = tuple(map(float, canvas.fine[95 * FINE, 0]))
    canvas.disc(548, 104, 17, (0.95, 0.9, 0.72))
    canvas.disc(541, 100, 16, behind_moon)


def draw_building(canvas: Canvas, rng: np.random.Generator, x: int, width: int, height: int, haze: float) -> None:
    top, wall = HORIZON - height, dim((0.003, 0.003, 0.008), 1 + 3 * haze)
    canvas.box(x, top, width, height, wall)
    if height > 120:
        canvas.polygon([(x + 4, top), (x + width / 2, top - 26), (x + width - 4, top)], wall)
        canvas.disc(x + width / 2, top - 26, 1.5, LAMP_COLOURS[1])
    light = (1.0, 0.6, 0.22) if rng.random() < 0.7 else (0.5, 0.75, 1.0)
    for window_y in range(top + 5, HORIZON - 6, 7):
        for window_x in range(x + 3, x + width - 4, 5):
            if rng.random() < 0.3:
                canvas.box(window_x, window_y, 2, 3, dim(light, (0.04 + 0.6 * rng.random() ** 3) * (1 - 0.8 * haze)))


def draw_city(canvas: Canvas, rng: np.random.Generator) -> None:
    for haze in (1.0, 0.0):
        x = 0
        while x < 370:
            width, downtown = int(rng.integers(20, 38)), np.exp(-(((x - 150) / 130) ** 2))
            draw_building(canvas, rng, x, width, int(20 + 135 * downtown * rng.uniform(0.4, 1)), haze)
            x += width + int(rng.integers(0, 9))


def draw_bridge(canvas: Canvas) -> None:
    steel, deck, top = (0.004, 0.003, 0.006), HORIZON - 18, HORIZON - 92
    towers = (440, 590)
    cable = [(x, deck - 8 - (deck - 8 - top) * (abs((x - towers[0]) % 150 - 75) / 75) ** 2) for x in range(365, 645, 5)]
    canvas.line(cable, 1, steel)
    canvas.box(360, deck, WIDTH, 4, steel)
    for tower in towers:
        canvas.box(tower - 3, top - 4, 6, HORIZON - top + 4, steel)
    for x, y in cable[::3]:
        canvas.line([(x, y), (x, deck)], 0.25, steel)
        canvas.disc(x, y, 1.5, (1.0, 0.85, 0.6))


def draw_quay(canvas: Canvas) -> None:
    canvas.box(0, HORIZON - 3, 385, 3, (0.002, 0.002, 0.004))
    for x in range(10, 385, 23):
        canvas.disc(x, HORIZON - 6, 1.75, LAMP_COLOURS[0])


def draw_water(canvas: Canvas, rng: np.random.Generator) -> None:
    """The shore upside down, smeared downward and shifted by ripples that grow toward the eye."""
    depth, x = np.mgrid[: (HEIGHT - HORIZON) * FINE, : WIDTH * FINE].astype(np.float32)
    ripples = cv2.resize(rng.standard_normal((70, 9)).astype(np.float32), x.shape[::-1], interpolation=cv2.INTER_CUBIC)
    shore = cv2.blur(canvas.fine[: HORIZON * FINE], (FINE, 14 * FINE))
    mirrored = cv2.remap(
        shore, x + ripples * (2 + depth / 45), HORIZON * FINE - 1 - depth, cv2.INTER_LINEAR, None, cv2.BORDER_REFLECT
    )
    canvas.fine[HORIZON * FINE :] = mirrored * (0.45 + 0.08 * ripples[..., None]) + (0.0005, 0.001, 0.004)


def draw_garland(canvas: Canvas, start_y: float, end_y: float, sag: float, bulbs: int) -> None:
    along = np.linspace(0, 1, 8 * bulbs)
    wire = list(zip(WIDTH * along, start_y + (end_y - start_y) * along + 4 * sag * along * (1 - along)))
    canvas.line(wire, 0.5, (0.02, 0.02, 0.025))
    for place, (x, y) in enumerate(wire[4::8]):
        canvas.disc(x, y + 4, 3.5, LAMP_COLOURS[place % len(LAMP_COLOURS)])


def encode_srgb(linear: np.ndarray) -> np.ndarray:
    linear = linear.clip(0, 1)
    return np.where(linear <= 0.0031308, 12.92 * linear, 1.055 * linear ** (1 / 2.4) - 0.055)


def night() -> np.ndarray:
    canvas, rng = Canvas(WIDTH, HEIGHT), np.random.default_rng(4)
    draw_sky(canvas, rng)
    draw_city(canvas, rng)
    draw_bridge(canvas)
    draw_quay(canvas)
    draw_water(canvas, rng)
    draw_garland(canvas, 40, 8, 42, 14)
    return encode_srgb(canvas.pixels())


def aperture(outline: np.ndarray, side: int = 33) -> np.ndarray:
    """`outline` is complex, and within 1 of 0."""
    canvas = Canvas(side, side)
    corners = side / 2 * (1 + 1j + 0.97 * outline)
    canvas.polygon(list(zip(corners.real, corners.imag)), (1.0, 1.0, 1.0))
    return canvas.pixels()[..., 0]


def hexagon() -> np.ndarray:
    return aperture(np.exp(1j * (0.26 + np.arange(6) * np.pi / 3)))


def heart() -> np.ndarray:
    t = np.linspace(0, 2 * np.pi, 120)
    up = 13 * np.cos(t) - 5 * np.cos(2 * t) - 2 * np.cos(3 * t) - np.cos(4 * t)
    return aperture(np.sin(t) ** 3 - 1j * (up + 2) / 16)


def shake(side: int = 33) -> np.ndarray:
    """How long an unsteady camera pointed at each place."""
    t = np.linspace(-1, 1, 4000)
    x, y = 10 * t + 6 * np.sin(5.5 * t), 6 * np.cos(5.5 * t) - 5 * t
    dwell = np.histogram2d(y, x, side * FINE, [(-side / 2, side / 2)] * 2)[0]
    dwell = cv2.resize(cv2.GaussianBlur(dwell, (0, 0), 0.4 * FINE), (side, side), interpolation=cv2.INTER_AREA)
    return dwell / dwell.max()


def spikes(side: int = 65) -> np.ndarray:
    """A star through a reflecting telescope: the power spectrum of a mirror behind three struts."""
    y, x = np.mgrid[-1:1:512j, -1:1:512j]
    place = (x + 1j * y) / 0.9
    pupil = (abs(place) < 1) & (abs(place) > 0.3)
    for angle in np.pi / 2 + np.arange(3) * 2 * np.pi / 3:
        turned = place * np.exp(1j * angle)
        pupil &= (abs(turned.imag) > 0.03) | (turned.real < 0)
    power = np.fft.fftshift(abs(np.fft.fft2(pupil)) ** 2)
    middle = slice(256 - side // 2, 256 + side // 2 + 1)
    return (power[middle, middle] / power[middle, middle].sum()).astype(np.float32)


def save_png(name: str, picture: np.ndarray) -> None:
    blue_first = picture[..., ::-1] if picture.ndim == 3 else picture
    cv2.imwrite(str(FOLDER / name), np.rint(255 * blue_first).astype(np.uint8), [cv2.IMWRITE_PNG_COMPRESSION, 9])


if __name__ == "__main__":
    for draw in (night, hexagon, heart, shake):
        save_png(f"{draw.__name__}.png", draw())
    tifffile.imwrite(FOLDER / "spikes.tif", spikes(), metadata=None)
    np.savetxt(
        FOLDER / "emboss.txt", [[2, 1, 0], [1, 1, -1], [0, -1, -2]], "%2d", header="Relief, lit from the top left"
    )
