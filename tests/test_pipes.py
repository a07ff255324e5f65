"""Every format through standard input and output, and how a format is chosen."""

import contextlib
import gzip
import io
import subprocess
import zlib

import numpy as np
import pytest

import pngfiles
from harness import HAS_JPEG
from reference import agree_all

JPEG = pytest.mark.skipif(not HAS_JPEG, reason="fftconv was built without JPEG")


@pytest.mark.parametrize("flag", ["--boundary=replicate", "--boundary=wrap", "--region=30x40+50+200"])
@pytest.mark.parametrize(
    "suffix",
    [
        "png",
        "tif",
        "ppm",
        "pfm",
        "npy",
        "fits",
        "fz",
        pytest.param("jpg", marks=JPEG),
    ],
)
def test_pipes_give_the_same_bytes_as_files(fftconv, suffix, flag):
    pixels = fftconv.put("pixels.npy", fftconv.noise((300, 200, 3), "f4" if suffix == "pfm" else "u1"))
    fftconv.run("-k", "identity", "-o", f"in.{suffix}", pixels)
    fftconv.run("-k", "disk:3", flag, "-o", f"out.{suffix}", f"in.{suffix}")
    files = fftconv.files()
    assert fftconv.run("-k", "disk:3", flag, stdin=files[f"in.{suffix}"]).stdout == files[f"out.{suffix}"]


def test_fortran_order_from_a_pipe(fftconv):
    pixels, kernel = np.asfortranarray(fftconv.noise((200, 150))), fftconv.kernel((5, 4))
    source = fftconv.put("in.npy", pixels)
    result = fftconv.run("-k", fftconv.put("k.npy", kernel), stdin=fftconv.files()[source]).stdout
    agree_all(np.load(io.BytesIO(result)), pixels, kernel)


def test_a_file_of_which_the_shell_has_read_a_line(fftconv):
    image = b"P5\n2 1\n255\nab"
    (fftconv.folder / "in").write_bytes(b"a title\n" + image)
    prefix = ["sh", "-c", '{ read -r title; "$@"; } < in', "sh"]
    assert fftconv.run("-k", "identity", prefix=prefix).stdout == image


def test_a_large_pnm_streams_and_a_second_one_is_not_dropped(fftconv):
    image = b"P5\n8200 8200\n255\n" + bytes(8200 * 8200)
    flags = ["-k", "identity", "--region=1x1+0+8199", "-o", "out.npy"]
    fftconv.run(*flags, stdin=image, env={"TMPDIR": "nowhere"})
    fftconv.refuse(*flags, stdin=image + b"P5 1 1 255 x", naming="only one page")


@pytest.mark.parametrize("strips", [False, True])
def test_a_large_png_streams_and_its_last_text_reaches_a_tiff(fftconv, strips):
    rows = zlib.compress(bytes(8201 * 8200), 1)
    image = pngfiles.assemble((8200, 8200), rows, after=pngfiles.chunk(b"tEXt", b"Author\0late text"))
    flags = ["-k", "identity", "--region=1x1+0+8199", "-o", "out.tif", *["--strip"] * strips]
    fftconv.run(*flags, stdin=image, env={"TMPDIR": "nowhere"})
    assert (b"late text" in fftconv.files()["out.tif"]) != strips
    fftconv.refuse(*flags, stdin=2 * image, naming="only one page")


def test_a_second_array_is_not_dropped(fftconv):
    source = fftconv.put("in.npy", fftconv.noise((5, 6)))
    (fftconv.folder / source).write_bytes(content := 2 * fftconv.files()[source])
    for name in source, "-":
        fftconv.refuse("-k", "box:3", "-o", "out.npy", name, stdin=content, naming="several arrays")


def test_a_truncated_pipe_is_an_error(fftconv):
    source = fftconv.put("in.npy", fftconv.noise((200, 150)))
    message = fftconv.refuse("-k", "box:3", "-o", "out.npy", stdin=fftconv.files()[source][:-1], naming="truncated")
    assert "standard input" in message


def test_spools_go_to_tmpdir_and_leave_nothing(fftconv):
    source = fftconv.put("in.pfm", fftconv.noise((9, 9)))
    fftconv.refuse("-k", "box:3", source, env={"TMPDIR": "nowhere"}, naming="TMPDIR")
    assert fftconv.run("-k", "box:3", source, env={"TMPDIR": "."}).stdout
    assert list(fftconv.files()) == [source]


def test_a_failed_output_does_not_wait_for_a_stalled_input(fftconv):
    content = (fftconv.folder / fftconv.put("in.npy", np.zeros((4000, 4000), "u1"))).read_bytes()
    command = fftconv.command("-k", "box:3", "-o", "/dev/full")
    with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.DEVNULL, bufsize=0) as child:
        with contextlib.suppress(BrokenPipeError):
            child.stdin.write(content[:-1])
        assert child.wait(20) == 1


@pytest.mark.parametrize(
    ("content", "description"),
    [
        (gzip.compress(b"P5 99 1 255 " + bytes(99)), "zcat"),
        (b"GIF89a" + bytes(20), "GIF"),
        (b"RIFF\1\2\3\4WEBPVP8 ", "WebP"),
        (b"Photo list\n", "not a PNG"),
        (b"", "empty"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_other_inputs_are_named_for_what_they_are(fftconv, content, description):
    (fftconv.folder / "in.png").write_bytes(content)
    fftconv.refuse("-k", "box:3", "-o", "out.png", "in.png", naming=description)


@pytest.mark.parametrize(
    ("flags", "magic"),
    [
        (["-o", "a.NPY"], b"\x93NUMPY"),
        (["-o", "a"], b"P5"),
        (["-o", "a.001"], b"P5"),
        (["-o", "a.scan"], b"P5"),
        (["-o", "a.webp", "--format=png"], b"\x89PNG"),
        (["-o", "a.png", "--format=npy"], b"\x93NUMPY"),
    ],
)
def test_format_goes_by_option_then_suffix_then_input(fftconv, flags, magic):
    (fftconv.folder / "in.scan").write_bytes(b"P5 1 1 255 x")
    fftconv.run("-k", "box:3", *flags, "in.scan")
    assert fftconv.files()[flags[1]].startswith(magic)


@pytest.mark.parametrize(
    ("flags", "shape", "dtype", "cure"),
    [
        (["-o", "a.webp"], (4, 4), "u1", "--format"),
        (["-o", "a.png"], (4, 4), "f4", "--type"),
        (["-o", "a.png"], (6, 4, 5), "u1", "TIFF"),
        (["-o", "a.png", "--compress=lzw"], (4, 4), "u1", "deflate"),
        (["-o", "a.npy", "--compress=deflate"], (4, 4), "u1", "--compress"),
        (["-o", "a.png", "--quality=80"], (4, 4), "u1", "JPEG"),
    ],
)
def test_what_a_format_cannot_do_is_refused(fftconv, flags, shape, dtype, cure):
    fftconv.refuse("-k", "box:3", *flags, fftconv.put("in.npy", fftconv.noise(shape, dtype)), naming=cure)


def test_pages_need_a_format_that_holds_them(fftconv):
    fftconv.refuse(
        "-k", "box:3", "--axes=zyx", "-o", "out.png", fftconv.put("in.npy", np.zeros((2, 3, 3), "u1")), naming="page"
    )
