"""Sorts the small files that the tests leave, and the manual's examples, into a folder for each fuzz target.

Usage: seeds.py TESTS-FOLDER CORPUS-FOLDER
"""

import hashlib
import re
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
MOST_BYTES = 24_000
SIGNATURES = {
    "png": rb"\x89PNG",
    "tiff": rb"II[*+]\0|MM\0[*+]",
    "jpeg": rb"\xff\xd8",
    "fits": rb"SIMPLE ",
    "npy": rb"\x93NUMPY",
    "exr": rb"v/1\x01",
    "pnm": rb"P[1-7fF]\s",
    "kernel": rb"[^\0]{1,2000}\Z",
}
DESCRIPTION = rb'(?:ImageJ=|<\?xml|<OME|<GDALMetadata|\{"shape")[^\0]*'


def from_files(folder: Path) -> Iterator[tuple[str, bytes]]:
    for path in folder.rglob("*"):
        if path.is_file() and path.stat().st_size <= MOST_BYTES:
            content = path.read_bytes()
            targets = [target for target, signature in SIGNATURES.items() if re.match(signature, content)]
            yield from ((target, content) for target in targets[:1])
            yield from (("description", text) for text in re.findall(DESCRIPTION, content))


def from_manual() -> Iterator[tuple[str, bytes]]:
    pages = [ROOT / "README.md", ROOT / "man/fftconv.1", *ROOT.glob("docs/*.md")]
    text = b"".join(page.read_bytes() for page in pages).replace(b"\\-", b"-")
    yield from (("options", line) for line in re.findall(rb"fftconv (-.*)", text))
    yield from (("options", b"-k1 " + option) for option in re.findall(rb"--[a-z-]+(?:[= ][\w,.+/]+)?", text))
    yield from (("kernel", quoted or bare) for quoted, bare in re.findall(rb"-k (?:'(.*?)'|(\S+))", text))
    yield from (("kernel", spec) for spec in re.findall(rb"`([a-z-]+:\S+)`", text))


def main(tests_folder: Path, corpus_folder: Path) -> None:
    for target, seed in [*from_files(tests_folder), *from_manual()]:
        (corpus_folder / target).mkdir(parents=True, exist_ok=True)
        (corpus_folder / target / hashlib.sha256(seed).hexdigest()).write_bytes(seed)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
