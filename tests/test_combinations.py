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


def put_planes(fftconv, name, planes):
    return fftconv.put(name, planes if planes.shape[2] > 1 else planes[..., 0], photometric="minisblack")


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

    def numbers(self, channel, heeds_alpha):
        stored = self.stored[..., channel].astype(float)
        scale, offset = self.scale or (1, 0)
        is_nodata = (stored == NODATA) & (self.marking == "nodata")
        numbers = np.where(is_nodata, np.nan, stored * scale + offset)
        if heeds_alpha:
            numbers[is_nodata & (self.stored[..., -1] <= 0)] = 0
        return np.where(self.hidden, np.nan, numbers)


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


def bell(fftconv, taps):
    """Its tails may be a millionth of its peak."""
    return np.exp(-((np.linspace(-1, 1, taps) * fftconv.pick(1, 2.5, 3.7)) ** 2))


def random_kernel(fftconv, rank_one):
    pick = fftconv.pick
    height, width = (pick(1, side, side, side) for side in fftconv.size(1, pick(5, 12, 20)))
    signed = pick(False, False, True)
    if not signed and pick(False, True):
        rank = 1 if rank_one else 2
        kernel = sum(np.outer(bell(fftconv, height), bell(fftconv, width)) for _ in range(rank))
    elif rank_one:
        kernel = fftconv.kernel((height, 1), signed) * fftconv.kernel((1, width), signed)
    else:
        kernel = fftconv.kernel((height, width), signed) ** pick(1, 1, 7)
        kernel.flat[1:] *= fftconv.rng.random(kernel.size - 1) < pick(1, 1, 0.3)
        kernel -= kernel.mean() * (signed and kernel.size > 1 and pick(0, 1))
    return np.pad(kernel / np.abs(kernel).sum() * pick(1, 1, 3), pick(0, 0, 0, ((2, 0), (1, 3))))


def random_kernels(fftconv, picture, rank_one, dtype):
    """One for each colour. In float32, a kernel of rank 1 is only nearly so."""
    kernel = random_kernel(fftconv, rank_one).astype(dtype).astype(float)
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
    weights: np.ndarray | None  # (H, W, 1 or C)
    mask: np.ndarray | None  # likewise
    quantity: str
    combine: str | None

    def flags(self, fftconv):
        flags = [f"--type={self.type}", f"--alpha={self.alpha}", f"--gain={self.gain}", f"--bias={self.bias}"]
        flags += [f"--missing={self.missing}"] if self.missing else []
        flags += [f"--combine={self.combine}"] if self.combine else [f"--as={self.quantity}"]
        flags += [f"--output-nodata={NODATA}"] if self.type[0] != "f" else []
        for name, planes in ("weight", self.weights), ("mask", self.mask):
            if planes is not None:
                flags.append(f"--{name}={put_planes(fftconv, f'{name}.tif', planes)}")
        return flags + self.switches + self.geometry.flags()

    def seen(self, planes, channel):
        return None if planes is None else as_seen(planes[..., channel % planes.shape[2]], self.turn)

    @property
    def turn(self):
        return TURNS[self.picture.orientation]

    @property
    def keeps_alpha(self):
        changes_shape = not self.combine and self.missing != "fill" and self.quantity == "data"
        return self.alpha == "keep" or np.min(self.kernels) < 0 or not changes_shape

    def seen_geometry(self, decode=float):
        """Boundary rules follow the stored axes, and their constants are samples like any other."""
        rules = self.geometry.rules()[:: -1 if "t" in self.turn else 1]
        rules = [f"constant:{decode(float(rule[9:]))}" if rule.startswith("constant") else rule for rule in rules]
        return replace(self.geometry, boundary=",".join(rules))

    def seen_alpha(self):
        stored = self.seen(self.picture.stored, -1)
        return (stored / full_scale(stored.dtype)).clip(0, 1)

    def seen_numbers(self, channel):
        numbers = as_seen(self.picture.numbers(channel, self.picture.transparency and self.alpha != "plain"), self.turn)
        if self.mask is not None:
            numbers[self.seen(self.mask, channel) != 0] = np.nan
        if self.weights is not None:
            numbers[~(self.seen(self.weights, channel) > 0)] = np.nan
        return numbers

    def alpha_under_colour(self, numbers, kernel, weights):
        """What a premultiplied result is divided by for the sRGB curve."""
        if self.keeps_alpha:
            return reference.convolve_alpha(self.seen_alpha(), kernel, self.seen_geometry(), keep=True)
        has_weight = np.isfinite(numbers) | (self.missing in ("zero", "skip") and weights is None)
        alpha, opaque_edges = np.where(has_weight, self.seen_alpha(), np.nan), self.seen_geometry(lambda _: 1)
        return reference.convolve(alpha, kernel / kernel.sum(), opaque_edges, "interpolate", None, weights).value

    def expected_colour(self, channel):
        picture, kernel = self.picture, self.kernels[min(channel, self.picture.colours - 1)]
        keeps_scale = picture.scale and picture.stored.dtype == TYPES[self.type] and "--rescale" not in self.switches
        source, result = np.dtype("f8" if picture.scale else picture.stored.dtype), np.dtype(TYPES[self.type])
        white, linear = full_scale(source), "--linear" in self.switches and self.quantity == "data"
        decodes = linear and source.kind == "u"
        encodes = decodes or (linear and source.kind == "f" and result.kind == "u" and not keeps_scale)
        kind = picture.transparency if self.alpha != "plain" else None

        def curve(function, values, alpha):
            divisor = np.maximum(alpha, np.minimum(np.abs(values) / white + 1e-30, 1))
            return function(values / divisor / white) * white * divisor

        def decode(coded, alpha=1):
            if self.quantity == "sigma":
                return coded**2
            return curve(reference.srgb_to_light, coded, alpha) if decodes else coded

        numbers = decode(self.seen_numbers(channel), self.seen_alpha() if kind == "assocalpha" else 1)
        geometry, weights = self.seen_geometry(decode), self.seen(self.weights, channel)
        alpha = self.seen_alpha() if kind == "unassalpha" else None
        missing = self.missing or ("keep" if self.combine else None)
        want = reference.convolve(numbers, kernel, geometry, missing, alpha, weights, self.quantity != "data")
        if self.combine:
            want = reference.combined(self.combine, reference.under_origin(numbers, kernel, geometry), want)
        if encodes and self.combine != "divide":
            alpha = self.alpha_under_colour(numbers, kernel, weights) if kind == "assocalpha" else 1
            want = want.mapped(lambda light: curve(reference.light_to_srgb, light, alpha), slope=13)

        rescales = "--rescale" in self.switches and self.combine != "divide"
        gain = self.gain * (full_scale(result) / white if rescales else 1)
        if self.quantity == "data":
            want = want.scaled(gain, self.bias, "--abs" in self.switches)
        else:
            want = want.scaled(gain**2, 0, "--abs" in self.switches)
        want = want.rooted() if self.quantity == "sigma" else want
        return want.scaled(1 / picture.scale[0], -picture.scale[1] / picture.scale[0]) if keeps_scale else want

    def expected_alpha(self):
        kernel = np.mean(self.kernels, axis=0)
        alpha = reference.convolve_alpha(self.seen_alpha(), kernel, self.seen_geometry(), self.keeps_alpha)
        return reference.Result(alpha, alpha, 1, np.ones(alpha.shape) * 1e-5).scaled(full_scale(TYPES[self.type]))

    def expected(self, channel):
        is_alpha = channel == self.picture.colours and self.alpha != "plain"
        want = self.expected_alpha() if is_alpha else self.expected_colour(channel)
        return want.rearranged(lambda plane: as_stored(plane, self.turn)), is_alpha


def random_companions(fftconv, picture):
    """Weights and a mask, or None. Every plane of the weights has the same largest."""
    pick, (*size, channels) = fftconv.pick, picture.stored.shape
    weights, mask = (np.dstack([fftconv.patches(size) for _ in range(pick(1, channels))]) for _ in range(2))
    weights = np.where(weights, pick(0, -1, np.nan), 10 ** fftconv.rng.uniform(-2, 0, weights.shape))
    weights[0, 0] = 1
    weights = (weights * pick(1, 1e-9, 1e12)).astype(pick("f4", "f8"))
    return pick(None, None, weights), pick(None, None, mask.astype(pick("u1", "i2", "f4")) * 4)


def random_job(fftconv, rank_one, kernel_type):
    pick = fftconv.pick
    picture = random_picture(fftconv)
    kernels, turn = random_kernels(fftconv, picture, rank_one, kernel_type), TURNS[picture.orientation]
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
        pick(None, "keep", "interpolate", "interpolate", "fill", "propagate", "propagate:0.2", "skip", "zero"),
        pick("weighted", "weighted", "keep", "plain" if one_kernel else "keep"),
        *pick((1, 0), (1, 0), (0.25, 100), (-3, 20)),
        [switch for switch in ("--abs", "--rescale", "--linear") if pick(False, False, False, True)],
        *random_companions(fftconv, picture),
        *pick(*[("data", None)] * 6, ("sigma", None), ("variance", None), ("data", "subtract"), ("data", "divide")),
    )


def random_engine_flags(fftconv, method, kernel):
    side = max(kernel.shape)
    tile = "--tile={}x{}".format(*fftconv.size(side, side + 40))
    flags = [f"--method={method}", f"--threads={fftconv.pick(1, 2, 5)}", *fftconv.pick([], [tile], ["--tile=32x64"])]
    return flags + fftconv.pick([], [], [], ["--precision=double"])


def check_random_job(fftconv, method):
    """--method separable refuses factors that are too far off for the result, as those of float32 may be."""
    kernel_type = "f8" if method == "separable" else fftconv.pick("f4", "f8")
    job = random_job(fftconv, method == "separable" or fftconv.pick(False, True), kernel_type)
    wanted = [job.expected(channel) for channel in range(job.picture.stored.shape[2])]
    height, width = wanted[0][0].value.shape
    (top, bottom), (left, right) = (
        fftconv.pick((0, side), (0, side), sorted(fftconv.rng.choice(side + 1, 2, replace=False)))
        for side in (height, width)
    )
    job.picture.write(fftconv)
    flags = job.flags(fftconv) + random_engine_flags(fftconv, method, job.kernels[0])
    flags += [f"--region={right - left}x{bottom - top}+{left}+{top}", "--normalize=none"]
    print(*flags)
    simd = {"FFTCONV_SIMD": fftconv.pick("baseline", "avx2", "best")}
    kernel_file = put_planes(fftconv, "kernel.tif", np.dstack(job.kernels).astype(kernel_type))
    fftconv.run("-k", kernel_file, *flags, "-o", "out.tif", "in.tif", env=simd)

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
