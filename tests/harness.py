"""Runs fftconv as a user would, in a folder of its own."""

import json
import os
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest

import imagefiles
from reference import COPYING_RULES, Geometry

ROOT = Path(__file__).resolve().parent.parent
PROGRAM = Path(os.environ.get("FFTCONV", ROOT / "build/fftconv")).resolve()
TYPES = {"u8": "u1", "i8": "i1", "u16": "u2", "i16": "i2", "u32": "u4", "i32": "i4", "f32": "f4", "f64": "f8"}
# Sanitizers reserve terabytes of address space and own malloc, so memory caps and preloading do not work.
SANITIZED = PROGRAM.exists() and any(name in PROGRAM.read_bytes() for name in (b"__asan_init", b"__tsan_init"))


def _reads(first_bytes):
    """Whether the optional format whose files start so was built in."""
    command = [PROGRAM, "--kernel=box:3"]
    return b"built without" not in subprocess.run(command, input=first_bytes, capture_output=True, check=False).stderr


HAS_EXR, HAS_JPEG = _reads(b"v/1\1"), _reads(b"\xff\xd8\xff")


def need(*programs):
    """Skips the test unless these outside programs are installed."""
    for program in programs:
        if not shutil.which(program):
            pytest.skip(f"{program} is not installed")


@dataclass
class Fftconv:
    folder: Path
    rng: np.random.Generator
    options: list[str]

    def pick(self, *choices):
        return choices[self.rng.integers(len(choices))]

    def size(self, least, most):
        """A height and a width."""
        return tuple(self.rng.integers(least, most, 2, endpoint=True).tolist())

    def patches(self, size):
        """A mask of scattered pixels, from none to nearly all, and perhaps of a rectangle."""
        mask = self.rng.random(size) < self.pick(0, 0.002, 0.002, 0.05, 0.3, 0.98)
        (top, bottom), (left, right) = (sorted(self.rng.integers(side + 1, size=2)) for side in size)
        mask[top:bottom, left:right] |= self.pick(False, True)
        return mask

    def geometry(self, image_shape, kernel_shape, rules=COPYING_RULES):
        """Any mode, boundary, origin and direction that suit these sizes."""
        fits = all(taps <= side for taps, side in zip(kernel_shape, image_shape))
        anywhere = "{},{}".format(*self.size(*self.pick((-3, 12), (-150, 150))))
        return Geometry(
            self.pick("same", "same", "full", "valid" if fits else "same"),
            self.pick(None, self.pick(*rules), f"{self.pick(*rules)},{self.pick(*rules)}"),
            self.pick("center", "center-low", "peak", anywhere),
            self.pick(False, True),
        )

    def noise(self, shape, dtype="f4"):
        """Over an integer type's whole range, or from 0 to 1."""
        if np.dtype(dtype).kind == "f":
            return self.rng.random(shape).astype(dtype)
        limits = np.iinfo(dtype)
        return self.rng.integers(limits.min, limits.max, shape, dtype, endpoint=True)

    def kernel(self, shape, signed=False):
        """Random weights whose magnitudes sum to 1."""
        weights = self.rng.standard_normal(shape) if signed else self.rng.random(shape) + 0.01
        return weights / np.abs(weights).sum()

    def put(self, name, pixels, **tiff_options):
        """Writes an image into the folder and returns its name."""
        imagefiles.write(self.folder / name, pixels, **tiff_options)
        return name

    def get(self, name):
        return imagefiles.read(self.folder / name)

    def files(self):
        """The bytes of every file in the folder, hidden ones too, by name."""
        paths = (path for path in self.folder.rglob("*") if path.is_file())
        return {str(path.relative_to(self.folder)): path.read_bytes() for path in paths}

    def command(self, *arguments):
        return [str(PROGRAM), *self.options, *map(str, arguments)]

    def run(self, *arguments, status=0, prefix=(), stdin=b"", env=None, timeout=60):
        """Asserts the exit status (one, or a tuple). The result's stdout is bytes and its stderr text."""
        done = subprocess.run(
            [*prefix, *self.command(*arguments)],
            cwd=self.folder,
            env=os.environ | (env or {}),
            input=stdin,
            capture_output=True,
            timeout=timeout,
            check=False,
        )
        done.stderr = done.stderr.decode(errors="replace")
        assert done.returncode in np.atleast_1d(status), done.stderr
        return done

    def refuse(self, *arguments, naming="", status=(1, 2), **run_options):
        """The run must fail with a one-line message, which is returned, and leave the folder as it was."""
        before = self.files()
        message = self.run(*arguments, status=status, **run_options).stderr
        assert message.startswith("fftconv: ") and message.count("\n") == 1, message
        assert naming in message
        assert self.files() == before, "a failed run changed or left files"
        return message

    def after_mounting(self, mounts, script='exec "$@"'):
        """A prefix that runs a script among mounts that only it sees. Skips the test where that is not allowed."""
        need("unshare")
        private = ["unshare", "--map-root-user", "--mount", "sh", "-c"]
        if subprocess.run([*private, mounts], cwd=self.folder, capture_output=True, check=False).returncode:
            pytest.skip("cannot mount anything here")
        return [*private, f"{mounts}; {script}", "sh"]

    def prepare(self, pixels, kernel, suffix=".tif", **tiff_options):
        """The arguments of a run from in.tif to out.tif. `kernel` is a SPEC or an array."""
        if not isinstance(kernel, str):
            np.savetxt(self.folder / "kernel.txt", kernel, "%.17g")
            kernel = "kernel.txt"
        return ["-k", kernel, "-o", "out" + suffix, self.put("in" + suffix, pixels, **tiff_options)]

    def convolve(self, pixels, kernel, *flags, suffix=".tif", **tiff_options):
        """From an array to an array."""
        self.run(*self.prepare(pixels, kernel, suffix, **tiff_options), *flags)
        return self.get("out" + suffix)

    def stats(self, pixels, kernel, *flags):
        """What --stats says of convolve()."""
        return json.loads(self.run(*self.prepare(pixels, kernel), *flags, "--stats").stderr.splitlines()[-1])

    def plan(self, *arguments, **run_options):
        """What --explain says of the first page."""
        return json.loads(self.run(*arguments, "--explain", **run_options).stdout)["plans"][0]

    def weights(self, kernel, *flags):
        """The kernel that a SPEC stands for, seen as the response to a one-pixel image."""
        return self.convolve(np.ones((1, 1)), kernel, "--mode=full", *flags)
