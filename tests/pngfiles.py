"""Makes PNG files chunk by chunk, in forms and with faults that no library writes, and takes them apart."""

import struct
import zlib

import numpy as np

SIGNATURE = b"\x89PNG\r\n\x1a\n"
GREY, RGB, PALETTE, GREY_ALPHA, RGBA = 0, 2, 3, 4, 6
ADAM7 = [(0, 0, 8, 8), (4, 0, 8, 8), (0, 4, 4, 8), (2, 0, 4, 4), (0, 2, 2, 4), (1, 0, 2, 2), (0, 1, 1, 2)]


def chunk(name, body=b""):
    return struct.pack(">I", len(body)) + name + body + struct.pack(">I", zlib.crc32(name + body))


def chunks(file):
    """The name and body of each chunk."""
    found, at = [], len(SIGNATURE)
    while at < len(file):
        length, name = struct.unpack_from(">I4s", file, at)
        found.append((name, file[at + 8 : at + 8 + length]))
        at += length + 12
    return found


def _pack(samples, depth):
    rows = samples.reshape(len(samples), -1)
    if depth >= 8:
        return np.ascontiguousarray(rows, f">u{depth // 8}").view("u1")
    bits = rows[..., None] >> np.arange(depth)[::-1] & 1
    return np.packbits(bits.reshape(len(rows), -1).astype("u1"), axis=1)


def _filter(rows, pixel_bytes):
    """The rows take the five filters in turn; Paeth's both in pairs and alone."""
    padded = np.pad(rows.astype(int), ((1, 0), (pixel_bytes, 0)))
    near = np.stack([padded[1:, :-pixel_bytes], padded[:-1, pixel_bytes:], padded[:-1, :-pixel_bytes]])
    left, above, corner = near
    paeth = np.choose(np.abs(left + above - corner - near).argmin(0), near)
    kinds = np.resize([4, 4, 4, 3, 2, 1, 0], (len(rows), 1))
    predictions = np.choose(kinds, [0, left, above, (left + above) // 2, paeth])
    return np.hstack([kinds, rows - predictions]).astype("u1").tobytes()


def image_data(samples, depth=8, interlaced=False):
    """The filtered rows, not yet deflated."""
    samples = np.atleast_3d(samples)
    passes = [samples[y::dy, x::dx] for x, y, dx, dy in ADAM7] if interlaced else [samples]
    return b"".join(_filter(_pack(part, depth), max(samples.shape[2] * depth // 8, 1)) for part in passes if part.size)


def assemble(shape, deflated, form=GREY, depth=8, interlaced=False, before=b"", after=b"", chunk_bytes=8192):
    header = chunk(b"IHDR", struct.pack(">IIBBBBB", shape[1], shape[0], depth, form, 0, 0, interlaced))
    data = b"".join(chunk(b"IDAT", deflated[at : at + chunk_bytes]) for at in range(0, len(deflated), chunk_bytes))
    return SIGNATURE + header + before + data + after + chunk(b"IEND")


def encode(samples, form=GREY, depth=8, interlaced=False, **options):
    deflated = zlib.compress(image_data(samples, depth, interlaced), 1)
    return assemble(samples.shape, deflated, form, depth, interlaced, **options)
