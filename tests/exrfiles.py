"""Writes plain OpenEXR files, and reads any other once OpenEXR's own tools have made it plain."""

import struct
import subprocess
from pathlib import Path
from typing import NamedTuple

import numpy as np

TYPES = ["<u4", "<f2", "<f4"]
COMPRESSIONS = ["none", "rle", "zips", "zip", "piz", "pxr24", "b44", "b44a", "dwaa", "dwab"]


class Part(NamedTuple):
    channels: dict[str, np.ndarray]
    attributes: dict[str, tuple[str, bytes]]  # the type's name and the value

    def box(self, name):
        return struct.unpack("<4i", self.attributes[name][1])

    def stack(self, names):
        return np.dstack([self.channels[name] for name in names])


def tool(*command):
    subprocess.run(command, check=True, capture_output=True)


def write(path: Path, channels, /, corner=(0, 0), sampling=1, flags=0x400, **attributes) -> str:
    """Uncompressed scan lines. Returns the file's name."""
    channels = dict(sorted(channels.items()))
    (height, width), (x, y) = next(iter(channels.values())).shape, corner
    entries = (
        name.encode() + struct.pack("<xi4xii", TYPES.index(pixels.dtype.str), sampling, sampling)
        for name, pixels in channels.items()
    )
    required = {
        "channels": ("chlist", b"".join(entries) + b"\0"),
        "compression": ("compression", b"\0"),
        "dataWindow": ("box2i", struct.pack("<4i", x, y, x + width - 1, y + height - 1)),
        "displayWindow": ("box2i", struct.pack("<4i", 0, 0, 99, 79)),
        "lineOrder": ("lineOrder", b"\0"),
        "pixelAspectRatio": ("float", struct.pack("<f", 2)),
        "screenWindowCenter": ("v2f", struct.pack("<2f", 0.5, 0.25)),
        "screenWindowWidth": ("float", struct.pack("<f", 3)),
    }
    header = b"v/1\1" + struct.pack("<i", 2 | flags)
    for name, (kind, value) in (required | attributes).items():
        header += f"{name}\0{kind}\0".encode() + struct.pack("<i", len(value)) + value
    rows = [b"".join(pixels[row].tobytes() for pixels in channels.values()) for row in range(height)]
    offsets = len(header) + 1 + 8 * height + (8 + len(rows[0])) * np.arange(height, dtype="<i8")
    chunks = (struct.pack("<ii", y + number, len(row)) + row for number, row in enumerate(rows))
    path.write_bytes(header + b"\0" + offsets.tobytes() + b"".join(chunks))
    return path.name


def read_header(path: Path) -> tuple[dict[str, tuple[str, bytes]], bytes]:
    """The attributes of the first part, and what follows them."""
    rest, attributes = path.read_bytes()[8:], {}
    while rest[0]:
        name, kind, rest = rest.split(b"\0", 2)
        end = 4 + int.from_bytes(rest[:4], "little")
        attributes[name.decode()], rest = (kind.decode(), rest[4:end]), rest[end:]
    return attributes, rest[1:]


def read(path: Path) -> Part:
    """A file of one part, with its attributes as they are stored."""
    part, plain = Part({}, read_header(path)[0]), path.with_suffix(".plain")
    left, top, right, bottom = part.box("dataWindow")
    width, height = right - left + 1, bottom - top + 1
    tool("exrmaketiled", "-z", "none", "-t", str(width), str(height), path, plain)
    entries, fields = part.attributes["channels"][1], []
    while entries[0]:
        name, entries = entries.split(b"\0", 1)
        fields.append((name.decode(), TYPES[entries[0]], (width,)))
        entries = entries[16:]
    rows = np.frombuffer(read_header(plain)[1], fields, offset=8 + 20)  # after the table and the tile's own header
    plain.unlink()
    part.channels.update({name: rows[name] for name, *_ in fields})
    return part
