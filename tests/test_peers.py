"""Runs the rows of docs/peers.md against the tools that they name."""

import re
import shlex
import subprocess

import numpy as np
import pytest

from harness import ROOT, need
from tifffiles import GDAL_NODATA, text_tag

PAGE = (ROOT / "docs/peers.md").read_text()
SHAPE = (37, 46)


def rows_of(peer):
    section = PAGE.split(f"\n## {peer}\n")[1].split("\n## ")[0]
    rows = re.findall(r"^\| `(.+)` \| `(.+)` \|$", section, re.MULTILINE)
    assert len(rows) == section.count("\n| `") > 0
    return rows


def each_row(peer):
    return pytest.mark.parametrize(("call", "options"), rows_of(peer))


def save_kernel(fftconv, shape, signed=True):
    kernel = 3 * fftconv.kernel(shape, signed)
    np.savetxt(fftconv.folder / "k.txt", kernel)
    return kernel


def ours(fftconv, image, options):
    fftconv.run(*shlex.split(options), "-o", "ours.tif", fftconv.put("in.tif", image))
    return fftconv.get("ours.tif")


def run_peer(fftconv, *command):
    subprocess.run(command, cwd=fftconv.folder, check=True, capture_output=True)


def assert_same(got, want, tolerance=1e-9):
    assert got.shape == want.shape
    np.testing.assert_allclose(got.astype(float), want, rtol=0, atol=tolerance)


@each_row("SciPy")
def test_scipy(fftconv, call, options):
    names = {name: pytest.importorskip(f"scipy.{name}") for name in ("signal", "ndimage")}
    image, kernel = fftconv.noise(SHAPE, "f8"), save_kernel(fftconv, (4, 6))
    assert_same(ours(fftconv, image, options), eval(call, names | {"image": image, "k": kernel}))


@each_row("astropy")
def test_astropy(fftconv, call, options):
    names = vars(pytest.importorskip("astropy.convolution"))
    image, kernel = fftconv.noise(SHAPE, "f8"), save_kernel(fftconv, (5, 7), signed=False)
    image[[0, 9, 9, 30], [3, 20, 21, 45]] = np.nan
    assert_same(ours(fftconv, image, options), eval(call, names | {"np": np, "image": image, "k": kernel}))


@each_row("OpenCV")
def test_opencv(fftconv, call, options):
    names = {"cv2": pytest.importorskip("cv2")}
    image, kernel = fftconv.noise(SHAPE, "f8"), save_kernel(fftconv, (4, 6))
    assert_same(ours(fftconv, image, options), eval(call, names | {"image": image, "k": kernel}))


@each_row("ImageMagick")
def test_imagemagick(fftconv, call, options):
    need("convert")
    got = ours(fftconv, fftconv.noise(SHAPE, "u2"), options)
    run_peer(fftconv, "convert", "in.tif", *shlex.split(call), "out.tif")
    assert_same(got, fftconv.get("out.tif"), tolerance=1)


@each_row("libvips")
def test_libvips(fftconv, call, options):
    need("vips")
    np.savetxt(fftconv.folder / "k.mat", fftconv.rng.integers(-9, 20, (4, 6)), "%d", header="6 4 90 12", comments="")
    got = ours(fftconv, fftconv.noise(SHAPE, "u1"), options)
    run_peer(fftconv, *shlex.split(call))
    assert_same(got, fftconv.get("out.tif"), tolerance=1e-3)


@each_row("GDAL")
def test_gdal(fftconv, call, options):
    need(call.split()[0])
    kernel = " ".join(map(str, save_kernel(fftconv, (5, 5), signed=False).flat))
    (fftconv.folder / "k.vrt").write_text(
        f'<VRTDataset rasterXSize="{SHAPE[1]}" rasterYSize="{SHAPE[0]}"><VRTRasterBand dataType="Float32" band="1">'
        "<KernelFilteredSource><SourceFilename>in.tif</SourceFilename><SourceBand>1</SourceBand>"
        f'<Kernel normalized="1"><Size>5</Size><Coefs>{kernel}</Coefs></Kernel>'
        "</KernelFilteredSource></VRTRasterBand></VRTDataset>"
    )
    got = ours(fftconv, fftconv.noise(SHAPE), options)
    run_peer(fftconv, *shlex.split(call))
    inside = np.s_[1:-1, 1:-1] if "gdaldem" in call else ...
    assert_same(got[inside], fftconv.get("out.tif")[inside], tolerance=1e-5)


def test_grass(fftconv):
    """In one session, since GRASS is slow to start."""
    need("grass")
    image, rows = fftconv.noise(SHAPE, "f8"), rows_of("GRASS")
    image[[0, 9, 9, 30], [3, 20, 21, 45]] = np.nan
    fftconv.put("holes.tif", image, extratags=[text_tag(GDAL_NODATA, "nan")])
    script = ["r.in.gdal -o input=holes.tif output=in", "g.region raster=in"]
    script += [f"{call} --o; r.out.gdal -c input=out output=out{n}.tif" for n, (call, _) in enumerate(rows)]
    session = ["env", f"HOME={fftconv.folder}", "grass", "--tmp-location", "XY", "--exec"]
    run_peer(fftconv, *session, "sh", "-ec", "\n".join(script))
    for n, (_, options) in enumerate(rows):
        assert_same(ours(fftconv, image, options), fftconv.get(f"out{n}.tif"))


@each_row("ffmpeg")
def test_ffmpeg(fftconv, call, options):
    need("ffmpeg")
    got = ours(fftconv, fftconv.noise(SHAPE, "u1"), options)
    run_peer(fftconv, "ffmpeg", "-i", "in.tif", "-vf", call, "out.png")
    inside = np.s_[:-1, :-1] if "convolution" in call else ...
    assert_same(got[inside], fftconv.get("out.png")[inside], tolerance=1)


def test_matlab_rows_in_octave(fftconv):
    """In one run, since Octave is slow to start."""
    need("octave-cli")
    if subprocess.run(["octave-cli", "--eval", "pkg load image"], capture_output=True, check=False).returncode:
        pytest.skip("Octave's image package is not installed")
    image, rows = fftconv.noise(SHAPE, "f8"), rows_of("MATLAB")
    np.savetxt(fftconv.folder / "image.txt", image)
    save_kernel(fftconv, (4, 6))
    script = [f"out = {call}; save -ascii -double out{n}.txt out" for n, (call, _) in enumerate(rows)]
    run_peer(fftconv, "octave-cli", "--eval", "\n".join(["pkg load image; load image.txt; load k.txt", *script]))
    for n, (_, options) in enumerate(rows):
        assert_same(ours(fftconv, image, options), np.loadtxt(fftconv.folder / f"out{n}.txt"))
