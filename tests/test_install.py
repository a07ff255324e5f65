"""make install gives a program that works from anywhere, and make uninstall takes it all away."""

import subprocess

import pytest

from harness import PROGRAM
from reference import agree_all

BUILD = PROGRAM.parent
pytestmark = pytest.mark.skipif(not (BUILD / "Makefile").exists(), reason="the program is not in a build folder")


def make(target, stage):
    subprocess.run(["make", "-s", "-C", BUILD, target, f"DESTDIR={stage}"], check=True, capture_output=True)
    return {path.name: path for path in stage.rglob("*") if not path.is_dir()}


def test_install_and_uninstall(fftconv, tmp_path_factory):
    stage = tmp_path_factory.mktemp("stage")
    installed = make("install", stage)
    modules = {path.name for path in BUILD.glob("fftconv-*.so")}
    assert {"fftconv", "fftconv.1", "fftconv.bash", "_fftconv", "clusters.md", *modules} <= installed.keys()

    pixels, kernel = fftconv.noise((70, 90), "u2"), fftconv.kernel((15, 12))
    arguments = ["-k", fftconv.put("k.tif", kernel), "-o", "out.png", fftconv.put("in.tif", pixels)]
    subprocess.run([installed["fftconv"], *arguments], cwd=fftconv.folder, check=True)
    agree_all(fftconv.get("out.png"), pixels, kernel)

    assert make("uninstall", stage) == {} and not any(stage.rglob("fftconv"))
