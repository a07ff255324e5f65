"""TIFF files that must be refused, with their cause and no output."""

import zlib

import numpy as np
import pytest
import tifffile

import tifffiles as tf
from harness import SANITIZED, need
from tifffiles import build, first_page, tool


def refuse(fftconv, content, naming="", **run_options):
    (fftconv.folder / "in.tif").write_bytes(content)
    message = fftconv.refuse("-k", "box:3", "-o", "out.tif", "in.tif", naming=naming, status=1, **run_options)
    assert message.startswith("fftconv: in.tif: ")


@pytest.mark.parametrize(
    ("tags", "naming"),
    [
        ({tf.BITS: 48}, "48-bit integer"),
        ({tf.BITS: 64, tf.SAMPLE_FORMAT: 6}, "complex"),
        ({tf.BITS: 8, tf.SAMPLE_FORMAT: 3}, "8-bit floating-point"),
        ({tf.BITS: 16, tf.COMPRESSION: 34676, tf.PHOTOMETRIC: 32844}, "LogLuv"),
        ({tf.COMPRESSION: 34712}, "compression 34712"),
        ({tf.COMPRESSION: 5, tf.PREDICTOR: 3}, "predictor"),
        ({tf.WIDTH: 2**24 + 1}, "16,777,216"),
        ({tf.SAMPLES: 4097}, "4,096"),
        ({tf.GDAL_ITEMS: '<Item sample="0" role="scale">1,5</Item>'}, "scale"),
        ({32997: 2}, "volume"),
        ({254: 1}, "reduced-resolution"),
        ({254: 4}, "mask"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_unsupported(fftconv, tags, naming):
    refuse(fftconv, build(2, 2, [bytes(32)], tags), naming)


@pytest.mark.parametrize("compression", [1, 4, 5, 7, 8, 32773, 50000])
@pytest.mark.parametrize("rows_per_strip", [None, 1, 1000])
def test_header_promises_far_more_than_the_file_holds(fftconv, compression, rows_per_strip):
    need("prlimit")
    tags = {tf.COMPRESSION: compression, tf.ROWS_PER_STRIP: rows_per_strip, tf.BITS: 1 if compression == 4 else 8}
    cap = [] if SANITIZED else ["prlimit", "--as=256000000", "--fsize=1000000"]
    refuse(fftconv, build(900_000, 900_000, [zlib.compress(bytes(900_000))], tags), prefix=cap, timeout=5)


def test_short_table_is_not_taken_for_sparse_strips(fftconv):
    refuse(fftconv, build(4, 9, [bytes(4)] * 5, {tf.ROWS_PER_STRIP: 1}), "corrupt")


@pytest.mark.parametrize(
    "options", [{}, {"compression": "zlib", "tile": (16, 16)}, {"imagej": True, "truncate": True}], ids=str
)
def test_truncated_anywhere(fftconv, options):
    path = fftconv.folder / "whole.tif"
    tifffile.imwrite(path, fftconv.noise((5, 20, 30), "u2"), **options)
    content = path.read_bytes()
    for length in np.linspace(6, len(content) - 40, 9).astype(int):
        refuse(fftconv, content[:length], "truncated")


def test_tag_beyond_the_end(fftconv):
    content = build(2, 2, [bytes(4)], {tf.GDAL_NODATA: "-9999.0"})
    refuse(fftconv, content[:-8] + (5000).to_bytes(4, "little") + content[-4:], "truncated")


def test_directories_in_a_loop(fftconv):
    refuse(fftconv, build(2, 2, [bytes(4)], next_directory=12), "corrupt")


@pytest.mark.parametrize("codec", ["zip", "lzw", "zstd", "lzma", "packbits", "jpeg", "g4"])
def test_strip_cut_short(fftconv, codec):
    pixels = fftconv.noise((64, 64)) > 0.5 if codec == "g4" else fftconv.noise((64, 64), "u1")
    tool(fftconv, "tiffcp", "-c", codec, "-r", "64", fftconv.put("plain.tif", pixels), "cut.tif")
    with tifffile.TiffFile(fftconv.folder / "cut.tif", mode="r+b") as tiff:
        tiff.pages[0].tags[tf.LENGTHS].overwrite(tiff.pages[0].databytecounts[0] // 2)
    refuse(fftconv, (fftconv.folder / "cut.tif").read_bytes(), "corrupt")


@pytest.mark.parametrize("options", [{}, {"tile": (48, 48)}], ids=str)
def test_deflate_checksum_is_checked(fftconv, options):
    path = fftconv.folder / fftconv.put("in.tif", fftconv.noise((40, 40), "u1"), compression="zlib", **options)
    content, page = bytearray(path.read_bytes()), first_page(path)
    content[page.dataoffsets[0] + page.databytecounts[0] - 1] ^= 1
    refuse(fftconv, content, "checksum")


@pytest.mark.parametrize("options", [{}, {"compression": "zlib"}, {"bigtiff": True, "byteorder": ">"}], ids=str)
def test_several_files_in_a_pipe(fftconv, options):
    content = (fftconv.folder / fftconv.put("in.tif", fftconv.noise((9, 11), "u1"), **options)).read_bytes()
    fftconv.refuse("-k", "box:3", "-o", "out.tif", stdin=content * 2, naming="several TIFF")


def test_repeated_page_beyond_the_end(fftconv):
    path = fftconv.folder / "whole.tif"
    tifffile.imwrite(path, fftconv.noise((5, 8, 9), "u1"))
    with tifffile.TiffFile(path, mode="r+b") as tiff:
        tiff.pages[3].tags[tf.OFFSETS].overwrite(path.stat().st_size - 10)
    refuse(fftconv, path.read_bytes(), "truncated")


@pytest.mark.skipif(SANITIZED, reason="sanitizers take memory of their own")
@pytest.mark.parametrize("awkward", ["strips", "tag"])
def test_large_tables_are_refused_before_they_are_read(fftconv, awkward):
    need("time")
    if awkward == "strips":
        source = build(
            1,
            10**6,
            [bytes(10**6)],
            {tf.ROWS_PER_STRIP: 1, tf.OFFSETS: 8 + np.arange(10**6)} | {tf.LENGTHS: np.ones(10**6, int)},
        )
    else:
        source = build(1, 1, [b"\0"], {37724: np.zeros(15 * 10**6, "u2")})
    (fftconv.folder / "in.tif").write_bytes(source)
    cap = 24
    for status in 1, 0:
        flags = "-k", "box:3", f"--memory={cap}M", "-o", "out.tif", "in.tif"
        words = fftconv.run(*flags, prefix=["time", "-f", "%M"], status=status).stderr.split()
        assert int(words[-1]) <= cap * 1024
        cap = status and int(words[words.index("--memory") + 1].rstrip("M"))


@pytest.mark.parametrize(
    "options",
    [{"imagej": True, "byteorder": ">", "metadata": {"Labels": ["a", "b", "c"]}}, {"ome": True, "bigtiff": True}, {}],
    ids=["imagej", "ome", "shaped"],
)
def test_a_damaged_directory_gives_a_result_or_a_message(fftconv, rng, options):
    path = fftconv.folder / "in.tif"
    tags = [(33550, "d", 3, (1, 1, 1), True), (33922, "d", 6, (0,) * 6, True), (271, "s", 0, "a maker", True)]
    tifffile.imwrite(path, np.zeros((3, 2, 2), "u1"), photometric="minisblack", extratags=tags, **options)
    whole = np.fromfile(path, "u1")
    for _ in range(15):
        content = whole.copy()
        content[rng.integers(8, len(whole), 2)] = rng.choice([0, 1, 3, 12, 16, 255], 2)
        content.tofile(path)
        done = fftconv.run("-k", "box:3", "--mode=full", "-o", "out.ome.tif", path.name, status=(0, 1))
        assert done.returncode == 0 or done.stderr.startswith("fftconv: ")
