"""Small files of the kinds that users have, under the names that the documentation's examples use."""

import shutil

import numpy as np
import pytest
import tifffile

import imagefiles
from harness import HAS_EXR, ROOT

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


def bell(shape, sigma):
    offsets = np.ogrid[tuple(slice(-(side // 2), side // 2 + 1) for side in shape)]
    return np.exp(-sum(offset**2 for offset in offsets) / (2 * sigma**2))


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
    put_geotiff(fftconv, "population.tif")
    frames = fftconv.noise((6, 70, 90), "u2")
    tifffile.imwrite(fftconv.folder / "stack.tif", frames, photometric="minisblack")
    (fftconv.folder / "frames").mkdir()
    for number, frame in enumerate(frames, 1):
        fftconv.put(f"frames/{number:03}.tif", frame)


def put_observations(fftconv):
    fits = pytest.importorskip("astropy.io.fits")

    def header(arcseconds, **cards):
        degrees = arcseconds / 3600
        return fits.Header({"CTYPE1": "RA---TAN", "CTYPE2": "DEC--TAN", "CDELT1": -degrees, "CDELT2": degrees} | cards)

    science, error, weight = fftconv.noise((3, 50, 60)) + 1
    planes = {"SCI": science, "ERR": error, "DQ": np.int16(science > 1.98)}
    hdus = [fits.ImageHDU(plane, header(0.5), name) for name, plane in planes.items()]
    fits.HDUList([fits.PrimaryHDU(), *hdus]).writeto(fftconv.folder / "frame.fits")
    psf = bell((25, 25), 4)
    fits.writeto(fftconv.folder / "oversampled.fits", psf / psf.sum(), header(0.125))
    fits.writeto(fftconv.folder / "coadd.fits", science, header(0.5))
    fits.writeto(fftconv.folder / "weight.fits", weight)
    fits.writeto(fftconv.folder / "map.fits", science, header(10, BUNIT="Jy/beam", BMAJ=0.012, BMIN=0.01, BPA=30))
    fits.writeto(fftconv.folder / "cube.fits", fftconv.noise((12, 20, 20)))


def put_specimens(fftconv):
    sizes = {"PhysicalSizeX": 0.1, "PhysicalSizeY": 0.1, "PhysicalSizeZ": 0.3}
    cells = fftconv.rng.poisson(300, (6, 2, 40, 50)).astype("u2")
    tifffile.imwrite(fftconv.folder / "cells.ome.tif", cells, metadata={"axes": "ZCYX"} | sizes)
    for name, sigma in ("dapi.tif", 1.2), ("gfp.tif", 1.5):
        tifffile.imwrite(fftconv.folder / name, np.uint16(4000 * bell((5, 9, 9), sigma)), photometric="minisblack")
    for well, image in zip(("A1", "A2"), cells[0]):
        (fftconv.folder / "plate" / well).mkdir(parents=True)
        fftconv.put(f"plate/{well}/well.tif", image)


def put_shot(fftconv):
    (fftconv.folder / "shot").mkdir()
    for number in (1, 2) if HAS_EXR else ():
        light = fftconv.put("shot/light.tif", fftconv.noise((40, 60, 3)) ** 8 * 50)
        fftconv.run("-k", "identity", "--type=f16", "-o", f"shot/{number:03}.exr", light)


def put_all(fftconv):
    put_pictures(fftconv)
    put_measurements(fftconv)
    put_observations(fftconv)
    put_specimens(fftconv)
    put_shot(fftconv)
    np.savetxt(fftconv.folder / "kernel.txt", np.outer([1, 2, 1], [1, 2, 1]) / 16)
    (fftconv.folder / "blurred").mkdir()
