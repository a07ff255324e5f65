"""Random jobs that mix every option that decides a pixel, against direct sums."""

from dataclasses import dataclass, replace

import numpy as np
import pytest
import tifffile

import reference
from harness import TYPES
from reference import Geometry, full_scale

NODATA = 5
# By EXIF orientation: whether the stored rows, then the stored columns, are seen in reverse, and if they swap.
TURNS = dict(enumerate(["", "x", "xy", "y", "t", "yt", "xyt", "xt"], 1))


def reverse(array, turn):
    return np.flip(array, [axis for axis, name in enumerate("yx") if name in turn])


def as_seen(array, turn):
    return reverse(array, turn).swapaxes(0, 1) if "t" in turn else reverse(array, turn)


def as_stored(array, turn):
    return reverse(array.swapaxes(0, 1) if "t" in turn else array, turn)


@dataclass
class Picture:
    stored: np.ndarray  # (H, W, C), alpha last
    hidden: np.ndarray  # (H, W): by a mask page
    transparency: str | None
    marking: str | None
    scale: tuple[float, float] | None
    orientation: int

    @property
    def colours(self):
        return self.stored.shape[2] - bool(self.transparency)

    def write(self, fftconv):
        tags = [(274, "H", 1, self.orientation)] + [(42113, "s", 0, str(NODATA))] * (self.marking == "nodata")
        if self.scale:
            items = [
                f'<Item name="{role.upper()}" sample="{c}" role="{role}">{value}</Item>'
                for c in range(self.colours)
                for role, value in zip(("scale", "offset"), self.scale)
            ]
            tags.append((42112, "s", 0, f"<GDALMetadata>{''.join(items)}</GDALMetadata>"))
        fftconv.put(
            "in.tif",
            self.stored if self.stored.shape[2] > 1 else self.stored[..., 0],
            photometric="rgb" if self.colours == 3 else "minisblack",
            extrasamples=[self.transparency] if self.transparency else None,
            extratags=tags,
        )
        if self.marking == "mask":
            tifffile.imwrite(fftconv.folder / "in.tif", ~self.hidden, append=True, photometric="mask", subfiletype=4)

    def numbers(self, channel):
        stored = self.stored[..., channel].astype(float)
        scale, offset = self.scale or (1, 0)
        missing = self.hidden | ((stored == NODATA) & (self.marking == "nodata"))
        return np.where(missing, np.nan, stored * scale + offset)


def random_samples(fftconv, shape, dtype):
    noise = fftconv.noise(shape, dtype)
    if noise.dtype.kind == "f":
        noise = (noise + fftconv.pick(0, 0, 1, -0.5)) * fftconv.pick(1, 1, 250, 1e-9, 1e7)
    noise[fftconv.patches(shape[:2])] = fftconv.pick(0, noise.flat[0])
    return noise.astype(dtype)


def random_picture(fftconv):
    pick = fftconv.pick
    size, dtype = fftconv.size(1, pick(6, 40, 90)), pick(*TYPES.values(), "u1", "u2", "f4")
    transparency = pick(None, None, None, "unassalpha", "unassalpha", "assocalpha")
    stored = random_samples(fftconv, (*size, pick(1, 1, 3) + bool(transparency)), dtype)
    marking = pick(None, "nodata", "mask", "nan" if dtype[0] == "f" else None)
    if marking in ("nodata", "nan"):
        stored[fftconv.patches(size), pick(0, slice(None))] = NODATA if marking == "nodata" else pick(np.nan, -np.inf)
    if transparency:
        stored[..., -1] = np.where(fftconv.patches(size), np.abs(fftconv.noise(size, dtype)), full_scale(dtype))
        stored[fftconv.patches(size), -1] = 0
    hidden = fftconv.patches(size) & (marking == "mask")
    scale = None if transparency else pick(None, None, None, (0.1, -273.15))
    return Picture(stored, hidden, transparency, marking, scale, pick(1, 1, 1, *TURNS))


def random_kernel(fftconv, rank_one):
    pick = fftconv.pick
    height, width = (pick(1, side, side, side) for side in fftconv.size(1, pick(5, 12, 20)))
    signed = pick(False, False, True)
    if rank_one:
        kernel = fftconv.kernel((height, 1), signed) * fftconv.kernel((1, width), signed)
    else:
        kernel = fftconv.kernel((height, width), signed) ** pick(1, 1, 7)
        kernel.flat[1:] *= fftconv.rng.random(kernel.size - 1) < pick(1, 1, 0.3)
        kernel -= kernel.mean() * (signed and kernel.size > 1 and pick(0, 1))
    return np.pad(kernel / np.abs(kernel).sum() * pick(1, 1, 3), pick(0, 0, 0, ((2, 0), (1, 3))))


def random_kernels(fftconv, picture, rank_one):
    """One for each colour."""
    kernel = random_kernel(fftconv, rank_one)
    if picture.colours == 3 and not (rank_one and picture.transparency) and fftconv.pick(False, False, True):
        return [kernel, kernel[::-1] / 2, np.abs(kernel[:, ::-1])]
    return [kernel] * picture.colours


@dataclass
class Job:
    picture: Picture
    kernels: list[np.ndarray]
    geometry: Geometry
    type: str
    missing: str | None
    alpha: str
    gain: float
    bias: float
    switches: list[str]

    def flags(self):
        flags = [f"--type={self.type}", f"--alpha={self.alpha}", f"--gain={self.gain}", f"--bias={self.bias}"]
        flags += [f"--missing={self.missing}"] if self.missing else []
        flags += [f"--output-nodata={NODATA}"] if self.type[0] != "f" else []
        return flags + self.switches + self.geometry.flags()

    def seen_geometry(self, decode=float):
        """Boundary rules follow the stored axes, and their constants are samples like any other."""
        rules = self.geometry.rules()[:: -1 if "t" in TURNS[self.picture.orientation] else 1]
        rules = [f"constant:{decode(float(rule[9:]))}" if rule.startswith("constant") else rule for rule in rules]
        return replace(self.geometry, boundary=",".join(rules))

    def seen_alpha(self):
        stored = as_seen(self.picture.stored[..., -1], TURNS[self.picture.orientation])
        return (stored / full_scale(stored.dtype)).clip(0, 1)

    def expected_colour(self, channel):
        picture = self.picture
        number_type = np.dtype("f8" if picture.scale else picture.stored.dtype)
        white, linear = full_scale(number_type), "--linear" in self.switches and number_type.kind == "u"

        def decode(coded):
            return reference.srgb_to_light(coded / white) * white if linear else coded

        weighted = picture.transparency == "unassalpha" and self.alpha != "plain"
        want = reference.convolve(
            decode(as_seen(picture.numbers(channel), TURNS[picture.orientation])),
            self.kernels[min(channel, picture.colours - 1)],
            self.seen_geometry(decode),
            self.missing,
            self.seen_alpha() if weighted else None,
        )
        if linear:
            want = want.mapped(lambda light: reference.light_to_srgb(light / white) * white, slope=13)
        gain = self.gain * (full_scale(TYPES[self.type]) / white if "--rescale" in self.switches else 1)
        return want.scaled(gain, self.bias, "--abs" in self.switches)

    def expected_alpha(self):
        keep = self.alpha == "keep" or np.min(self.kernels) < 0
        alpha = reference.convolve_alpha(self.seen_alpha(), np.mean(self.kernels, axis=0), self.seen_geometry(), keep)
        return reference.Result(alpha, alpha, 1, np.ones(alpha.shape) * 1e-5).scaled(full_scale(TYPES[self.type]))

    def expected(self, channel):
        is_alpha = channel == self.picture.colours and self.alpha != "plain"
        want = self.expected_alpha() if is_alpha else self.expected_colour(channel)
        return want.rearranged(lambda plane: as_stored(plane, TURNS[self.picture.orientation])), is_alpha


def random_job(fftconv, rank_one):
    pick = fftconv.pick
    picture = random_picture(fftconv)
    kernels, turn = random_kernels(fftconv, picture, rank_one), TURNS[picture.orientation]
    geometry = fftconv.geometry(as_seen(picture.stored, turn).shape, kernels[0].shape, reference.ALL_RULES)
    if "t" in turn:  # the corners would show which axis was extended first
        geometry.boundary = f"{geometry.rules()[0]},{pick(*reference.COPIERS)}"
    one_kernel = kernels[0] is kernels[-1]
    if not one_kernel and geometry.origin == "peak":
        geometry.origin = "center"
    same_type = next(name for name, code in TYPES.items() if picture.stored.dtype == code)
    return Job(
        picture,
        kernels,
        geometry,
        pick(same_type, pick(*TYPES), "f32"),
        pick(None, "keep", "interpolate", "propagate", "zero"),
        pick("weighted", "weighted", "keep", "plain" if one_kernel else "keep"),
        *pick((1, 0), (1, 0), (0.25, 100), (-3, 20)),
        [switch for switch in ("--abs", "--rescale", "--linear") if pick(False, False, False, True)],
    )


def random_engine_flags(fftconv, method, kernel):
    side = max(kernel.shape)
    tile = "--tile={}x{}".format(*fftconv.size(side, side + 40))
    flags = [f"--method={method}", f"--threads={fftconv.pick(1, 2, 5)}", *fftconv.pick([], [tile], ["--tile=32x64"])]
    return flags + fftconv.pick([], [], [], ["--precision=double"])


def check_random_job(fftconv, method):
    job = random_job(fftconv, rank_one=method == "separable" or fftconv.pick(False, False, True))
    wanted = [job.expected(channel) for channel in range(job.picture.stored.shape[2])]
    height, width = wanted[0][0].value.shape
    (top, bottom), (left, right) = (
        fftconv.pick((0, side), (0, side), sorted(fftconv.rng.choice(side + 1, 2, replace=False)))
        for side in (height, width)
    )
    job.picture.write(fftconv)
    flags = job.flags() + random_engine_flags(fftconv, method, job.kernels[0])
    flags += [f"--region={right - left}x{bottom - top}+{left}+{top}", "--normalize=none"]
    print(*flags)
    simd = {"FFTCONV_SIMD": fftconv.pick("baseline", "avx2", "best")}
    fftconv.run("-k", fftconv.put("kernel.npy", np.dstack(job.kernels)), *flags, "-o", "out.tif", "in.tif", env=simd)

    marked = job.type[0] != "f" or job.picture.marking == "nodata"
    for got, (want, is_alpha) in zip(reference.planes(fftconv.get("out.tif")), wanted, strict=True):
        window = want.rearranged(lambda plane: plane[top:bottom, left:right])
        reference.agree(got, window, nodata=NODATA if marked and not is_alpha else None)


@pytest.mark.parametrize("case", range(60))
def test_by_fft(fftconv, backend, case):
    check_random_job(fftconv, "fft")


@pytest.mark.parametrize("case", range(40))
@pytest.mark.parametrize("method", ["direct", "separable", "auto"])
def test_by_other_methods(fftconv, method, case):
    check_random_job(fftconv, method)
