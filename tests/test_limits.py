"""A header that promises too much is refused without the memory or the disk that it asks for."""

import pytest

from harness import SANITIZED

CAPS = ["sh", "-c", f'ulimit -f 1000; {"" if SANITIZED else "ulimit -v 262144;"} "$@"', "sh"]
SIDE = 2**24


def npy(*shape, fortran=False):
    dictionary = f"{{'descr': '<f8', 'fortran_order': {fortran}, 'shape': {shape}}}\n".encode()
    return b"\x93NUMPY\1\0" + len(dictionary).to_bytes(2, "little") + dictionary


def hdu(**cards):
    lines = [
        f"{key:8}= {value if str(value).startswith(chr(39)) else str(value).rjust(20)}" for key, value in cards.items()
    ]
    return "".join(line.ljust(80) for line in [*lines, "END"]).ljust(2880).encode()


def axes(lengths, prefix=""):
    return {f"{prefix}NAXIS": len(lengths)} | {f"{prefix}NAXIS{n}": length for n, length in enumerate(lengths, 1)}


def fits(*lengths):
    return hdu(SIMPLE="T", BITPIX=8, **axes(lengths))


def one_tile_fits(*lengths):
    table = {"XTENSION": "'BINTABLE'", "BITPIX": 8, **axes([8, 1]), "PCOUNT": 0, "GCOUNT": 1, "TFIELDS": 1}
    table |= {"TTYPE1": "'COMPRESSED_DATA'", "TFORM1": "'1PB(0)  '", "ZIMAGE": "T", "ZCMPTYPE": "'GZIP_1  '"}
    tile = {f"ZTILE{n}": length for n, length in enumerate(lengths, 1)}
    return fits() + hdu(**table, ZBITPIX=16, **axes(lengths, "Z"), **tile)


HEADERS = [
    pytest.param(b"P5 %d 1 255\n" % (SIDE + 1), "16,777,216", id="pgm-side"),
    pytest.param(b"P5 1 99999999999999999999999 255\n", "16,777,216", id="pgm-overflow"),
    pytest.param(b"P7\nWIDTH 1\nHEIGHT 1\nDEPTH 4097\nMAXVAL 255\nENDHDR\n", "4,096", id="pam-channels"),
    pytest.param(b"P6 %d %d 65535\n" % (SIDE, SIDE), "truncated", id="ppm"),
    pytest.param(b"P4 900000 900000\n", "truncated", id="pbm"),
    pytest.param(b"P2 900000 900000 255\n", "truncated", id="plain-pgm"),
    pytest.param(b"PF 900000 900000 -1\n", "truncated", id="pfm"),
    pytest.param(npy(2**64 + 1, 1), "16,777,216", id="npy-overflow"),
    pytest.param(npy(5000, 1, 4097), "4,096", id="npy-channels"),
    pytest.param(npy(SIDE, SIDE, 4096), "truncated", id="npy-largest"),
    pytest.param(npy(900000, 900000, fortran=True), "truncated", id="npy-fortran"),
    pytest.param(b"\x93NUMPY\2\0\xff\xff\xff\xff", "corrupt", id="npy-header"),
    pytest.param(fits(900000, 900000), "truncated", id="fits"),
    pytest.param(fits(2**32, 2**32, 2**32), "truncated", id="fits-overflow"),
    pytest.param(one_tile_fits(SIDE + 1, 1), "16,777,216", id="fits-side"),
    pytest.param(one_tile_fits(1, 1, 2**21), "pages", id="fits-pages"),
    pytest.param(one_tile_fits(900000, 900000), "", id="fits-tile"),
]


@pytest.mark.parametrize(("header", "cause"), HEADERS)
def test_a_header_that_promises_too_much(fftconv, header, cause):
    content = header + b"0 " * 1440
    (fftconv.folder / "input").write_bytes(content)
    arguments = ["-k", "disk:9", "--boundary=wrap", "-o", "out.npy"]
    assert cause in fftconv.refuse(*arguments, "input", prefix=CAPS, naming="input", status=1)
    fftconv.refuse(*arguments, stdin=content, prefix=CAPS, naming="standard input", status=1)


@pytest.mark.parametrize(
    "header",
    [b"P5\n%d 1\n255\n" % SIDE, b"P7\nWIDTH 2\nHEIGHT 2\nDEPTH 4096\nMAXVAL 255\nTUPLTYPE BANDS\nENDHDR\n"],
    ids=["side", "channels"],
)
def test_the_limits_themselves_are_allowed(fftconv, header):
    image = header + fftconv.rng.bytes(SIDE if header.startswith(b"P5") else 4 * 4096)
    is_unchanged = fftconv.run("-k", "identity", stdin=image).stdout == image
    assert is_unchanged


def test_a_result_past_the_limit(fftconv):
    widest = b"P5 %d 1 255\n" % SIDE + bytes(SIDE)
    fftconv.refuse("-k", "box:3", "--mode=full", stdin=widest, naming="would pass the limit", status=1)
