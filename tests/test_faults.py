"""Whenever memory or a thread is refused, the run gives the right result, or says so and leaves the older one."""

import bisect
import re
import shutil
import subprocess
import sys

import numpy as np
import pytest
import tifffile
from PIL import Image, ImageCms

import exrfiles
import samples
from harness import HAS_EXR, HAS_JPEG, PROGRAM, ROOT, SANITIZED, Fftconv, need

INJECTED = PROGRAM.parent / "tests/faults/fftconv"  # see tests/faults/injector.c
OLDER = b"an older result"
CAPPED = pytest.mark.skipif(SANITIZED, reason="sanitizers need a vast address space")


class Injected(Fftconv):
    def command(self, *arguments):
        return [str(INJECTED), *super().command(*arguments)[1:]]


def put_photo(fftconv, name, channels=3):
    exif = Image.Exif()
    exif.update({271: "a maker", 274: 6})
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    photo = Image.fromarray(fftconv.noise((40, 50, channels), "u1"))
    photo.save(fftconv.folder / name, exif=exif, icc_profile=profile, dpi=(300, 300))


def put_sky(fftconv, name):
    fits = pytest.importorskip("astropy.io.fits")
    header = fits.Header({"CTYPE1": "RA---TAN", "CRPIX1": 20})
    fits.writeto(fftconv.folder / name, fftconv.noise((2, 30, 40), "i2"), header)


def put_stack(fftconv, name, **options):
    tifffile.imwrite(fftconv.folder / name, fftconv.noise((2, 30, 40), "u2"), photometric="minisblack", **options)


def put_tiled_sky(fftconv, name):
    put_sky(fftconv, name)
    fftconv.run("-k", "identity", "--compress=deflate", "--in-place", "-o", name, name)


INPUTS = {
    "grey.pgm": lambda fftconv, name: fftconv.put(name, fftconv.noise((50, 60), "u1")),
    "large.pgm": lambda fftconv, name: fftconv.put(name, fftconv.noise((700, 800), "u1")),
    "bands.npy": lambda fftconv, name: fftconv.put(name, np.asfortranarray(fftconv.noise((30, 40, 2), "f8"))),
    "psf.tif": lambda fftconv, name: fftconv.put(name, fftconv.noise((9, 9), "u2"), compression="zlib", tile=(16, 16)),
    "kernel.txt": lambda fftconv, name: np.savetxt(fftconv.folder / name, fftconv.kernel((3, 4))),
    "heart.png": lambda fftconv, name: shutil.copyfile(ROOT / "images" / name, fftconv.folder / name),
    "alpha.png": lambda fftconv, name: put_photo(fftconv, name, channels=4),
    "photo.jpg": put_photo,
    "dem.tif": samples.put_geotiff,
    "imagej.tif": lambda fftconv, name: put_stack(fftconv, name, imagej=True, metadata={"Labels": ["a", "b"]}),
    "stack.ome.tif": put_stack,
    "sky.fits": put_sky,
    "tiled.fits": put_tiled_sky,
    "render.exr": lambda fftconv, name: exrfiles.write(
        fftconv.folder / name, {channel: fftconv.noise((30, 40)).astype("<f2") for channel in "RGB"}
    ),
    "frames.pgm": lambda fftconv, name: (fftconv.folder / name).write_bytes((b"P5 6 5 255\n" + bytes(range(30))) * 3),
    "tiny.npy": lambda fftconv, name: fftconv.put(name, fftconv.noise((20, 6, 7), "u1")),
    "weight.png": lambda fftconv, name: fftconv.put(name, fftconv.noise((50, 60), "u2") | 1),
    "mask.npy": lambda fftconv, name: fftconv.put(name, np.eye(50, 60, dtype="u1")),
}
JOBS = {
    "direct": "-k kernel.txt --method=direct -o out.pgm grey.pgm",
    "separable": "-k gaussian:2 --method=separable -o out.npy bands.npy",
    "fft": "-k psf.tif --kernel-zoom=1.5 --method=fft --boundary=wrap -o out.png alpha.png",
    "jpeg": "-k heart.png --linear -o out.jpg photo.jpg",
    "exif": "-k 1,2;3,4 --normalize --mode=full --compress=lzw -o out.tif photo.jpg",
    "holes": "-k disk:6 --missing=interpolate --method=fft --mode=valid --compress=deflate -o out.tif dem.tif",
    "imagej": "-k box:3 --mode=full -o out.tif imagej.tif",
    "ome": "-k motion:5,30 --mode=valid -o out.tif stack.ome.tif",
    "fits": "-k moffat:2,3 --mode=full --compress=deflate -o out.fits sky.fits",
    "tiled-fits": "-k box:3 -o out.fits tiled.fits",
    "exr": "-k box:3 -o out.exr render.exr",
    "frames": "-k box:3 -o out.pgm frames.pgm",
    "bundles": "-k box:3 --axes=zyx -o out.tif tiny.npy",
    "rows": "-k disk:3 --tile=32x21 -o out.pgm grey.pgm",
    "weight": "-k box:3 --weight weight.png --mask mask.npy --type=f32 -o out.npy grey.pgm",
    # Not PNG: ISA-L hashes an address, which now and then changes the bytes of a picture that starts flat.
    "plot": "-k transfer:psf.tif --quiet --plot-kernel=plot.ppm -o out.npy grey.pgm",
    "bank": "-k disk:3 -k box:2 --threads=3 --compress=deflate:6 -o out{kernel}.png grey.pgm",
    "batch": "-k box:3 --threads=3 -o out-{name}.tif grey.pgm imagej.tif",
    "threads": "-k disk:9 --threads=5 --method=fft --tile=128x128 -o out.pgm large.pgm",
}


class Job:
    """A command line with its inputs in place, and the results that it gives when nothing goes wrong."""

    def __init__(self, fftconv, name):
        if (".exr" in JOBS[name] and not HAS_EXR) or (".jpg" in JOBS[name] and not HAS_JPEG):
            pytest.skip("fftconv was built without this format")
        self.fftconv, self.arguments = fftconv, ["--threads=1", "--backend=cpu", *JOBS[name].split()]
        for file in INPUTS.keys() & set(re.split("[ :]", JOBS[name])):
            INPUTS[file](fftconv, file)
        self.inputs = fftconv.files()
        fftconv.run(*self.arguments)
        self.results = {file: content for file, content in fftconv.files().items() if file not in self.inputs}

    def attempt(self, program, **run_options):
        """Runs it over older results, and returns the messages."""
        for file in self.results:
            (program.folder / file).write_bytes(OLDER)
        done = program.run(*self.arguments, timeout=30, status=(0, 1), **run_options)
        files = program.files()
        assert files.keys() == self.inputs.keys() | self.results.keys()
        older = [file for file in self.results if files[file] == OLDER]
        wrong = [file for file, right in (self.inputs | self.results).items() if files[file] != right]
        assert wrong == older and bool(older) == (done.returncode != 0), (run_options, done.stderr)
        messages = done.stderr.splitlines()
        assert 0 < len(messages) <= len(older) or not (messages or older), (run_options, messages)
        return messages


@pytest.mark.skipif(not INJECTED.exists(), reason="make check builds the program with the injector")
@pytest.mark.parametrize("name", JOBS)
def test_each_request_for_memory_or_a_thread_is_refused_in_turn(fftconv, name):
    job, injected = Job(fftconv, name), Injected(**vars(fftconv))
    requests = int(injected.run(*job.arguments).stderr)
    refusals = [(request, request) for request in range(1, requests + 1)]
    if "--threads" in JOBS[name]:  # others are still at work when one fails, so try a lasting shortage too
        refusals += [(request, sys.maxsize) for request in range(1, requests + 1)]
    failures = 0
    for first, last in refusals:
        messages = job.attempt(injected, env={"FAULT_FIRST": str(first), "FAULT_LAST": str(last)})
        assert all(re.match("fftconv: .*out of memory", message) for message in messages), (first, messages)
        failures += bool(messages)
    assert failures > len(refusals) / 2 > 10


@CAPPED
def test_many_threads_fit_in_a_limited_address_space(fftconv):
    need("prlimit")
    fftconv.put("in.pgm", np.tile(fftconv.noise((300, 4000), "u1"), (8, 1)))
    arguments = ["-k", "disk:60", "--backend=cpu", "--threads=16", "--format=tiff", "--compress=lzw", "in.pgm"]
    limited = fftconv.run(*arguments, prefix=["prlimit", f"--as={256 << 20}"])
    is_same = limited.stdout == fftconv.run("--memory=128M", *arguments).stdout
    assert is_same


@CAPPED
@pytest.mark.parametrize("name", ["fft", "exif"])
def test_the_address_space_runs_out_at_every_stage(fftconv, name):
    """The libraries' allocations fail too, FFTW's among them. --memory promises more than there is."""
    need("prlimit")
    job = Job(fftconv, name)

    def starts(limit):
        command = ["prlimit", f"--as={limit}", PROGRAM, "--version"]
        return subprocess.run(command, capture_output=True, check=False).returncode == 0

    limits = range(0, 256 << 20, 64 << 10)
    job.arguments.append("--memory=1G")
    for limit in limits[bisect.bisect(limits, False, key=starts) + 1 :]:
        if not job.attempt(fftconv, prefix=["prlimit", f"--as={limit}"]):
            return
    pytest.fail("no limit was enough")
