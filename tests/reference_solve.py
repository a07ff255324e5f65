"""Richardson-Lucy and convolution with depth in float64, for any number of axes: slow, but plainly right."""

import numpy as np
import tifffile
from scipy.signal import convolve, fftconvolve

from reference import LEAST_COVER, Result

PAD_MODES = {"replicate": "edge", "symmetric": "symmetric", "reflect101": "reflect", "wrap": "wrap"}


def margins_of(kernel, origin=None):
    """By axis, how far a result's sources lie before and after it. `origin` is in NumPy's order of axes."""
    origin = origin or [taps // 2 for taps in kernel.shape]
    return [(taps - 1 - at, at) for taps, at in zip(kernel.shape, origin)]


def richardson_lucy(data, psf, iterations, weight=1.0, background=None, accelerate=True, wrap=False, origin=None):
    """NaN marks a hole in the data, and in the result a pixel whose light is not seen."""
    data, k = np.asarray(data, float), np.asarray(psf, float)
    w = np.isfinite(data) * weight
    lift = max(0, -data[w > 0].min())
    d = np.where(w > 0, data + lift, 0)
    b = 0 if background is None else max(background + lift, 0)
    margins = margins_of(k, origin)

    def blur(x):
        return fftconvolve(np.pad(x, margins, "wrap") if wrap else x, k, "valid")

    def adjoint(r):
        if wrap:
            return fftconvolve(np.pad(r, [pair[::-1] for pair in margins], "wrap"), np.flip(k), "valid")
        return fftconvolve(r, np.flip(k), "full")

    s = adjoint(w)
    per_s = np.divide(1, s, out=np.zeros_like(s), where=s > LEAST_COVER * k.sum() * w.max())
    x = last = (adjoint(w * (d - b).clip(0)) * per_s / k.sum()).clip(0)
    for n in range(1, iterations):
        y = np.maximum(x + (n - 1) / (n + 2) * (x - last), x / 2) if accelerate else x
        model = blur(y) + b
        ratio = np.divide(d, model, out=np.zeros_like(d), where=model > 0)
        last, x = x, y * (1 + adjoint(w * (ratio - 1)) * per_s).clip(0)
    inside = tuple(slice(None) if wrap else slice(before, before + n) for (before, _), n in zip(margins, d.shape))
    return np.where(per_s > 0, x + (b - lift) / k.sum(), np.nan)[inside]


def near(got, want, psf, worst=1e-2):
    """The bound of docs/deconvolution.md."""
    assert (np.isnan(got) == np.isnan(want)).all(), f"{np.isnan(got).sum()} missing, not {np.isnan(want).sum()}"
    size = np.abs(np.nan_to_num(want))
    error = np.nan_to_num(np.abs(got - want) / (size + fftconvolve(size, psf / psf.sum(), "same") + 1e-6))
    assert error.max() < worst and np.median(error) < 1e-4, f"worst {error.max():.1e}, median {np.median(error):.1e}"


def lopsided_psf(rng, shape):
    """Two overlapping bells, so that a flip or a shift shows."""
    axes = np.meshgrid(*((np.arange(n) - n // 2) / n for n in shape), indexing="ij", sparse=True)
    bells = (sum((axis - rng.uniform(-0.15, 0.15)) ** 2 for axis in axes) / width**2 for width in (0.15, 0.25))
    psf = sum(np.exp(-bell) for bell in bells)
    return psf / psf.sum()


def observed(rng, shape, psf, sky=100.0, brightest=1e4):
    """Photon counts of stars on a sky, some of them beyond the edge."""
    truth = np.full([n + taps - 1 for n, taps in zip(shape, psf.shape)], sky)
    stars = rng.integers(truth.size, size=truth.size // 400 + 1)
    truth.flat[stars] += rng.random(len(stars)) * 1e4
    truth[tuple(n // 2 for n in truth.shape)] += brightest
    return rng.poisson(fftconvolve(truth, psf, "valid").clip(0)).astype("f4")


def convolve_volume(volume, kernel, rules=("replicate",) * 3, weight=1.0, origin=None, keeps_holes=True):
    """`rules` are for x, y and z."""
    volume, weight = np.asarray(volume, float), np.asarray(weight, float)
    hole = ~np.isfinite(volume) | ~(weight > 0)
    x, w = np.where(hole, 0, volume), np.where(hole, 0, weight / np.max(weight))
    for axis, rule in zip((2, 1, 0), rules):
        pad = [pair if n == axis else (0, 0) for n, pair in enumerate(margins_of(kernel, origin))]
        if rule in PAD_MODES:
            x, w = np.pad(x, pad, PAD_MODES[rule]), np.pad(w, pad, PAD_MODES[rule])
        else:
            x = np.pad(x, pad, constant_values=float(rule.partition(":")[2] or 0))
            w = np.pad(w, pad, constant_values=rule != "renormalize")

    def star(signal, weights):
        return convolve(signal, weights, "valid", "direct")

    total = np.abs(kernel).sum()
    cover = star(w, np.abs(kernel)) / total
    reach = np.maximum(cover, LEAST_COVER / 4)
    value = star(w * x, kernel) + star(w * x, np.abs(kernel)) / (reach * total) * star(1 - w, kernel)
    value[(cover < LEAST_COVER) | (hole & keeps_holes)] = np.nan
    return Result(value, star(w * np.abs(x), np.abs(kernel)) / reach, total * np.abs(x).max(), cover)


def put_stack(fftconv, name, planes, **options):
    if planes.shape[-1] == 1:  # tifffile would take that axis for the samples of a pixel
        with tifffile.TiffWriter(fftconv.folder / name) as pages:
            for plane in planes:
                pages.write(plane, metadata=None)
        return name
    tifffile.imwrite(fftconv.folder / name, planes, photometric="minisblack", **options)
    return name


def through_stacks(fftconv, stack, kernel, *flags, **options):
    """From pages to pages. `kernel` is a SPEC or an array."""
    spec = kernel if isinstance(kernel, str) else put_stack(fftconv, "k.tif", kernel)
    fftconv.run("-k", spec, *flags, "-o", "out.tif", put_stack(fftconv, "in.tif", stack, **options))
    return tifffile.imread(fftconv.folder / "out.tif")
