"""Small files of the kinds that users have, under the names that the documentation's examples use."""

import shutil

import numpy as np
import pytest
import tifffile

import imagefiles
from harness import ROOT

NODATA = -9999


def put_geotiff(fftconv, name):
    """Hills on a 30 m grid in UTM zone 32 north, with a hole."""
    y, x = np.mgrid[:203, :240]
    heights = (900 + 300 * np.sin(x / 23) * np.cos(y / 31)).astype("f4") + fftconv.noise(x.shape)
    heights[95:110, 60:75] = NODATA
    pixel_scale = (33550, "d", 3, (30, 30, 0))
    tie_point = (33922, "d", 6, (0, 0, 0, 500_000, 5_200_000, 0))
    geo_keys = (34735, "H", 16, (1, 1, 0, 3, 1024, 0, 1, 1, 1025, 0, 1, 1, 3072, 0, 1, 32632))
    return fftconv.put(name, heights, extratags=[pixel_scale, tie_point, geo_keys, (42113, "s", 0, str(NODATA))])


def put_pictures(fftconv):
    shutil.copytree(ROOT / "images", fftconv.folder / "images", copy_function=shutil.copyfile)
    (fftconv.folder / "images").chmod(0o755)  # make distcheck's sources are read-only
    photo = imagefiles.read(ROOT / "images/night.png")[::2, ::2]
    fftconv.put("photo.png", photo)
    fftconv.put("photo.jpg", photo)
    fftconv.put("logo.png", np.dstack([photo, photo.max(axis=2)]))


def put_measurements(fftconv):
    fits = pytest.importorskip("astropy.io.fits")
    psf, sky = imagefiles.read(ROOT / "images/spikes.tif"), fftconv.noise((150, 200))
    sky[40:43, 70:72] = np.nan
    fits.writeto(fftconv.folder / "sky.fits", sky)
    fits.writeto(fftconv.folder / "psf.fits", psf)
    fftconv.put("psf.tif", psf)
    put_geotiff(fftconv, "dem.tif")
    frames = fftconv.noise((6, 70, 90), "u2")
    tifffile.imwrite(fftconv.folder / "stack.tif", frames, photometric="minisblack")
    (fftconv.folder / "frames").mkdir()
    for number, frame in enumerate(frames, 1):
        fftconv.put(f"frames/{number:03}.tif", frame)


def put_all(fftconv):
    put_pictures(fftconv)
    put_measurements(fftconv)
    np.savetxt(fftconv.folder / "kernel.txt", np.outer([1, 2, 1], [1, 2, 1]) / 16)
    (fftconv.folder / "blurred").mkdir()
