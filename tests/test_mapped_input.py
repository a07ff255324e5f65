"""Large plain pages are mapped and not copied, which must change nothing but the time."""

import os
import subprocess

import numpy as np
import pytest
import tifffile

from harness import SANITIZED
from test_memory import run_within

SHAPE = (1300, 1700)  # just over 8 MiB of f32


@pytest.mark.parametrize(
    "flags",
    [[], ["--boundary=wrap"], ["--region=1600x300+100+700"], ["--origin=0,-900", "--combine=subtract"]],
    ids=str,
)
@pytest.mark.parametrize("suffix", [".tif", ".npy"])
def test_mapping_gives_what_reading_does(fftconv, suffix, flags):
    pixels = fftconv.noise(SHAPE)
    pixels[500:520, :40] = np.nan
    mapped, swapped = fftconv.put("in" + suffix, pixels), fftconv.put("swapped.npy", pixels.astype(">f4"))
    for source, target in (mapped, "mapped.npy"), (swapped, "read.npy"):
        fftconv.run("-k", "box:3", "--backend=cpu", *flags, "-o", target, source)
    assert np.array_equal(fftconv.get("mapped.npy"), fftconv.get("read.npy"), equal_nan=True)


@pytest.mark.parametrize("layout", [{"photometric": "miniswhite"}, {"byteorder": ">"}, {"tile": (1312, 1712)}], ids=str)
def test_pages_that_are_not_plain_are_read(fftconv, layout):
    pixels = fftconv.noise(SHAPE, "u4")
    source = fftconv.put("in.tif", ~pixels if "photometric" in layout else pixels, **layout)
    fftconv.run("-k", "1", "-o", "out.npy", source)
    assert np.array_equal(fftconv.get("out.npy"), pixels)


@pytest.mark.parametrize("flags", [[], ["--region=1700x200+0+300"]], ids=str)
def test_memory_does_not_follow_the_pages(fftconv, flags):
    with tifffile.TiffWriter(fftconv.folder / "in.tif") as tiff:
        for number in range(16):
            tiff.write(np.full(SHAPE, number, "f4"), metadata=None)
    run_within(fftconv, 40, "-k", "box:3", "-j2", *flags, "-o", "out.npy", "in.tif")
    assert np.allclose(fftconv.get("out.npy")[:, -1, -1], range(16))


@pytest.mark.skipif(SANITIZED, reason="ThreadSanitizer takes the replacing of a mapping for a racing write")
def test_a_file_that_shrinks_fails_alone(fftconv):
    fftconv.put("shrinks.npy", np.zeros((20_000, 4000), "u1"))
    fftconv.put("sound.npy", np.ones((9, 9), "u1"))
    (fftconv.folder / "out").mkdir()
    os.mkfifo(fftconv.folder / "out/shrinks.npy")
    command = fftconv.command("-k", "box:3", "--backend=cpu", "-o", "out", "shrinks.npy", "sound.npy")
    with subprocess.Popen(command, cwd=fftconv.folder, stderr=subprocess.PIPE) as child:
        with (fftconv.folder / "out/shrinks.npy").open("rb") as pipe:
            pipe.read(1)  # the full pipe now holds the run up
            os.truncate(fftconv.folder / "shrinks.npy", 1000)
            assert len(pipe.read()) < 40_000_000
        message = child.communicate(timeout=20)[1]
    assert child.returncode == 1 and b"shrinks.npy" in message and b"shrank" in message
    assert fftconv.get("out/sound.npy").all()
