"""TIFF files built byte by byte, for forms and faults that no library writes, and other people's views of them."""

import json
import struct
import subprocess

import numpy as np
import tifffile

from harness import need

WIDTH, HEIGHT, BITS, COMPRESSION, PHOTOMETRIC, FILL_ORDER, DESCRIPTION = 256, 257, 258, 259, 262, 266, 270
OFFSETS, SAMPLES, ROWS_PER_STRIP, LENGTHS, PLANAR, PREDICTOR, COLOUR_MAP = 273, 277, 278, 279, 284, 317, 320
EXTRA_SAMPLES, SAMPLE_FORMAT, SUBSAMPLING, GDAL_ITEMS, GDAL_NODATA = 338, 339, 530, 42112, 42113
DEFLATE = 8


def _entry(value, order):
    """Type, count and bytes. A value is a text, or any number of integers."""
    if isinstance(value, str):
        return 2, len(value) + 1, value.encode() + b"\0"
    numbers = np.atleast_1d(value)
    kind, dtype = (3, "u2") if numbers.max(initial=0) < 2**16 else (4, "u4")
    return kind, len(numbers), numbers.astype(order + dtype).tobytes()


def build(width, height, strips, tags=None, order="<", next_directory=0):
    """One page of 8-bit grey unless `tags` say otherwise; None removes a tag. The directory comes last."""
    lengths = [len(strip) for strip in strips]
    defaults = {WIDTH: width, HEIGHT: height, BITS: 8, PHOTOMETRIC: 1, LENGTHS: lengths}
    fields = defaults | {OFFSETS: 8 + np.cumsum([0, *lengths[:-1]])} | (tags or {})
    body, entries = b"".join(strips), []
    for tag in sorted(tag for tag, value in fields.items() if value is not None):
        kind, count, values = _entry(fields[tag], order)
        if len(values) > 4:
            body, values = body + values, struct.pack(order + "I", 8 + len(body))
        entries.append(struct.pack(order + "HHI4s", tag, kind, count, values))
    header = (b"II" if order == "<" else b"MM") + struct.pack(order + "HI", 42, 8 + len(body))
    tally, link = struct.pack(order + "H", len(entries)), struct.pack(order + "I", next_directory)
    return header + body + tally + b"".join(entries) + link


def pack_bits(samples, bits):
    """Rows of samples as streams of bits, the highest first, each padded to a whole byte."""
    rows = samples.astype("i8").reshape(len(samples), -1, 1) >> np.arange(bits)[::-1] & 1
    return np.packbits(rows.reshape(len(samples), -1), axis=1).tobytes()


def text_tag(tag, text):
    """For tifffile's `extratags`."""
    return tag, "s", 0, text, True


def copy(fftconv, source, *flags, output="out.tif"):
    """Passes a file of the folder, or these bytes, through the identity kernel and returns the output's path."""
    if isinstance(source, bytes):
        (fftconv.folder / "in.tif").write_bytes(source)
        source = "in.tif"
    fftconv.run("-k", "identity", "--alpha=plain", *flags, "-o", output, source)
    return fftconv.folder / output


def decoded(fftconv, source, *flags):
    """The pixels that fftconv reads."""
    return fftconv.get(copy(fftconv, source, "--compress=none", *flags).name)


def first_page(path):
    with tifffile.TiffFile(path) as tiff:
        page = tiff.pages[0]
        for tag in page.tags:
            assert tag.value is not None  # which also loads it while the file is open
        return page


def tool(fftconv, program, *arguments):
    """Runs an outside program in the folder. It must succeed."""
    need(program)
    return subprocess.run([program, *map(str, arguments)], cwd=fftconv.folder, capture_output=True, check=True).stdout


def by_libtiff(fftconv, name):
    """The pixels that libtiff's own tool decodes."""
    tool(fftconv, "tiffcp", "-c", "none", name, "plain.tif")
    return fftconv.get("plain.tif")


def gdalinfo(fftconv, name):
    return json.loads(tool(fftconv, "gdalinfo", "-json", name))


def gdal_values(fftconv, name):
    """The first band as GDAL means it: scaled, and NaN where it is masked."""
    tool(fftconv, "gdal_translate", "-b", "mask", name, "gdal-mask.tif")
    tool(fftconv, "gdal_translate", "-b", "1", "-unscale", "-ot", "Float64", name, "gdal-values.tif")
    return np.where(fftconv.get("gdal-mask.tif") > 0, fftconv.get("gdal-values.tif"), np.nan)
