"""Fixtures for the black-box tests.

FFTCONV          the program to test; build/fftconv by default
FFTCONV_OPTIONS  options to add to every run, such as "--threads 3"
FFTCONV_SEED     another seed for the random inputs
"""

import os
import shlex
import subprocess
import zlib
from collections import Counter

import numpy as np
import pytest

pytest.register_assert_rewrite("harness", "reference")

from harness import HAS_JPEG, PROGRAM, Fftconv  # noqa: E402


def pytest_terminal_summary(terminalreporter):
    """One line for each reason to skip. pytest's own list has one for each test."""
    reasons = Counter(report.longrepr[2] for report in terminalreporter.stats.get("skipped", []))
    for reason, count in reasons.most_common():
        terminalreporter.write_line(f"{count} skipped: {reason.removeprefix('Skipped: ')}")


@pytest.fixture
def rng(request):
    """Random numbers that differ from test to test, but not from run to run."""
    return np.random.default_rng([int(os.environ.get("FFTCONV_SEED", "0")), zlib.crc32(request.node.name.encode())])


@pytest.fixture
def fftconv(tmp_path, rng):
    """The program, with an empty folder to work in."""
    return Fftconv(tmp_path, rng, shlex.split(os.environ.get("FFTCONV_OPTIONS", "")))


@pytest.fixture(scope="session")
def cuda_refusal():
    """Why the CUDA back end cannot start here; empty if it can."""
    command = [PROGRAM, "--backend=cuda", "--kernel=box:3"]
    done = subprocess.run(command, input=b"P5 1 1 255 x", capture_output=True, check=False)
    assert done.returncode >= 0, "the CUDA back end crashed"
    return done.stderr.decode().strip() if done.returncode else ""


@pytest.fixture(params=["cpu", "cuda"])
def backend(request, fftconv):
    """Runs a test once on each back end, by adding --backend to the options of the `fftconv` fixture."""
    if request.param == "cuda" and (refusal := request.getfixturevalue("cuda_refusal")):
        pytest.skip(refusal)
    fftconv.options.append(f"--backend={request.param}")
    return request.param


@pytest.fixture(scope="session")
def jpeg():
    """Skips a test if the program was configured without JPEG."""
    if not HAS_JPEG:
        pytest.skip("fftconv was built without JPEG")
