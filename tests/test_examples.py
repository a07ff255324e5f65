"""Runs every example in the README, docs/, the man page and --help.

A page's blocks run in order, in one folder that holds the files of samples.py.

    ```sh                           must succeed
    ```console                      its "$ " lines must print the other lines, where "..." stands for any
    <!-- needs: vips gdalinfo -->   on the line before a block: skip it without these programs, `gpu`, `exr` or `slurm`
    <!-- not run: WHY -->           on the line before a block: leave it out
"""

import os
import re
import shlex
import shutil
import subprocess
import sys
from typing import NamedTuple

import numpy as np
import pytest

import samples
from harness import HAS_EXR, HAS_JPEG, PROGRAM, ROOT, need

PAGES = ["README.md", *sorted(f"docs/{page.name}" for page in ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"^(?:<!-- (needs|not run): ([^\n]*) -->\n)?```(\w*)\n(.*?)^```$", re.M | re.S)


class Example(NamedTuple):
    script: str
    needs: tuple[str, ...] = ()
    output_pattern: str = ".*"


def parse_session(text, needs):
    command_pattern = re.compile(r"^\$ ((?:.*\\\n)*.*\n)", re.M)
    printed = command_pattern.sub("", text).splitlines(keepends=True)
    pattern = "".join(".*" if line.strip() == "..." else re.escape(line) for line in printed)
    return Example("".join(command_pattern.findall(text)), needs, pattern)


def examples_of(page):
    for note, words, language, text in BLOCK.findall((ROOT / page).read_text()):
        if note != "not run" and language == "sh":
            yield Example(text, tuple(words.split()))
        elif note != "not run" and language == "console":
            yield parse_session(text, tuple(words.split()))


@pytest.fixture
def run_example(fftconv, tmp_path_factory):
    samples.put_all(fftconv)
    programs = tmp_path_factory.mktemp("bin")
    (programs / "fftconv").symlink_to(PROGRAM)
    (programs / "python3").write_text(f'#!/bin/sh\nexec {shlex.quote(sys.executable)} "$@"\n')
    (programs / "python3").chmod(0o755)
    environment = os.environ | {"PATH": f"{programs}:{os.environ['PATH']}", "HOME": str(programs)}

    def run(example):
        # A session may show a failure; there the output is what counts.
        strictness = "set -e -o pipefail" if example.output_pattern == ".*" else ""
        command = ["bash", "-c", f"{strictness}\nexec 2>&1 </dev/null\n{example.script}"]
        done = subprocess.run(command, cwd=fftconv.folder, env=environment, stdout=subprocess.PIPE, check=False)
        printed = done.stdout.decode(errors="replace")
        if "was built without" in printed and not (HAS_EXR and HAS_JPEG):
            pytest.skip("fftconv was built without this format")
        assert done.returncode == 0 or not strictness, example.script + printed
        assert re.fullmatch(example.output_pattern, printed, re.S), example.script + printed

    return run


def is_at_hand(need, request):
    if need == "gpu":
        return not request.getfixturevalue("cuda_refusal")
    return HAS_EXR if need == "exr" else shutil.which(need)


@pytest.mark.parametrize("page", [page for page in PAGES if any(examples_of(page))])
def test_page(page, run_example, request):
    lacking = set()
    for example in examples_of(page):
        if "slurm" in example.needs:
            continue  # test_schedulers has it
        absent = {need for need in example.needs if not is_at_hand(need, request)}
        lacking |= absent
        if not absent:
            run_example(example)
    if lacking:
        pytest.skip(f"some examples need {', '.join(sorted(lacking))}")


def test_man_page(run_example):
    need("pngtopam", "pnmtojpeg")
    section = (ROOT / "man/fftconv.1").read_text().partition(".Sh EXAMPLES")[2].replace(r"\(aq", "'")
    lines = re.findall(r"^\.Dl (.*)", section, re.M)
    assert lines
    run_example(Example("\n".join(lines)))


def test_help(fftconv, run_example):
    lines = re.findall(r"^  (fftconv .*)", fftconv.run("--help").stdout.decode(), re.M)
    assert lines
    run_example(Example("\n".join(lines)))


@pytest.mark.parametrize("scheduler", ["parallel", "slurm"])
def test_schedulers(fftconv, run_example, scheduler):
    """What the shards of docs/clusters.md add up to is what one run gives."""
    if scheduler == "slurm" and "FFTCONV_PRIVATE_SLURM" not in os.environ:
        pytest.skip("only tests/slurm.sh submits jobs, to a Slurm of its own")
    need("sbatch" if scheduler == "slurm" else "parallel", "gdalbuildvrt", "gdal_translate", "vips")
    for example in examples_of("docs/clusters.md"):
        if example.needs == (scheduler,) or {"gdalbuildvrt", "vips"} & set(example.needs):
            run_example(example)

    fftconv.run("-k", "disk:40", "-o", "whole.tif", "dem.tif")
    for joined in ("joined.tif", "stacked.tif"):
        np.testing.assert_allclose(fftconv.get(joined), fftconv.get("whole.tif"), rtol=1e-5)
    for frame in os.listdir(fftconv.folder / "frames"):
        fftconv.run("-k", "psf.tif", "-o", "one.tif", f"frames/{frame}")
        np.testing.assert_allclose(fftconv.get(f"blurred/{frame}"), fftconv.get("one.tif"), rtol=0, atol=1)


def anchors_of(path):
    headings = re.findall(r"^#+ (.*)", BLOCK.sub("", path.read_text()), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", BLOCK.sub("", (ROOT / page).read_text())):
        target = (ROOT / page).parent / name if name else ROOT / page
        assert target.exists(), name
        assert not anchor or anchor in anchors_of(target), f"{name}#{anchor}"


def test_the_readme_lists_every_page():
    assert [page for page in PAGES[1:] if f"]({page})" not in (ROOT / "README.md").read_text()] == []
