"""Images that follow one another in a file or pipe, and the pictures that only trail a photograph."""

import io
import os
import select
import struct
import subprocess

import cv2
import numpy as np
import pytest
import tifffile
from PIL import Image

from harness import HAS_JPEG, need

JPEG = pytest.mark.skipif(not HAS_JPEG, reason="fftconv was built without JPEG")
FORMS = {
    "png": (".png", []),
    "ppm": (".ppm", []),
    "plain ppm": (".ppm", [cv2.IMWRITE_PXM_BINARY, 0]),
    "pfm": (".pfm", []),
    "jpeg": (".jpg", [cv2.IMWRITE_JPEG_RST_INTERVAL, 2]),
    "progressive jpeg": (".jpg", [cv2.IMWRITE_JPEG_PROGRESSIVE, 1]),
}
every_form = pytest.mark.parametrize("form", [pytest.param(form, marks=[JPEG] * ("jpeg" in form)) for form in FORMS])
BLUR = ["-k", "disk:2"]


def frames(fftconv, form, shapes):
    suffix, options = FORMS[form]
    pixels = (fftconv.noise((*shape, 3), "f4" if form == "pfm" else "u1") for shape in shapes)
    return [cv2.imencode(suffix, frame, options)[1].tobytes() for frame in pixels]


@every_form
@pytest.mark.parametrize("flag", ["--boundary=wrap", "--region=9x9+1+1"])
def test_each_frame_comes_out_as_if_it_were_alone(fftconv, form, flag):
    inputs = frames(fftconv, form, [(30, 40), (200, 150), (11, 12), (30, 40)])
    expected = b"".join(fftconv.run(*BLUR, flag, stdin=frame).stdout for frame in inputs)
    (fftconv.folder / "in").write_bytes(b"\n".join(inputs))
    assert fftconv.run(*BLUR, flag, stdin=b"".join(inputs)).stdout == expected
    assert fftconv.run(*BLUR, flag, "in").stdout == expected


@every_form
def test_frames_are_pages(fftconv, form):
    inputs = frames(fftconv, form, [(30, 40)] * 4)
    expected = [np.load(io.BytesIO(fftconv.run(*BLUR, "-f", "npy", stdin=frame).stdout)) for frame in inputs]
    fftconv.run(*BLUR, "-o", "out.tif", stdin=b"".join(inputs))
    assert np.array_equal(tifffile.imread(fftconv.folder / "out.tif", key=range(4)), expected)


@pytest.mark.parametrize("form", ["png", "ppm", pytest.param("jpeg", marks=JPEG)])
def test_a_frame_is_written_before_the_next_arrives_and_needs_no_spool(fftconv, form):
    (frame,) = frames(fftconv, form, [(30, 40)])
    expected = fftconv.run(*BLUR, stdin=frame).stdout
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    with subprocess.Popen(fftconv.command(*BLUR), env=os.environ | {"TMPDIR": "nowhere"}, **pipes) as child:
        for _ in range(3):
            child.stdin.write(frame)
            got = b""
            while len(got) < len(expected) and child.poll() is None and select.select([child.stdout], [], [], 20)[0]:
                got += child.stdout.read(len(expected))
            assert got == expected
    assert child.returncode == 0


@every_form
@pytest.mark.parametrize("output", ["out.tif", "out"])
def test_a_truncated_later_frame_is_an_error(fftconv, form, output):
    first, second = frames(fftconv, form, [(30, 40)] * 2)
    fftconv.refuse(*BLUR, "-o", output, stdin=first + second[: len(second) // 2], naming="truncated")


def test_the_checksum_of_every_page_counts(fftconv):
    first, second = frames(fftconv, "png", [(30, 40)] * 2)
    fftconv.refuse(*BLUR, "-o", "out.tif", stdin=first[:-16] + bytes(4) + first[-12:] + second, naming="CRC")


def test_a_frame_of_another_format_is_not_dropped(fftconv):
    inputs = frames(fftconv, "png", [(9, 9)]) + frames(fftconv, "ppm", [(9, 9)])
    fftconv.refuse(*BLUR, "-o", "out.png", stdin=b"".join(inputs), naming="follows")


@every_form
def test_frames_between_the_boundaries_of_a_multipart_stream(fftconv, form):
    inputs = frames(fftconv, form, [(9, 9)] * 3)
    stream = b"\r\n--PART\r\nContent-Type: image/x\r\nContent-Length: 99\r\n\r\n".join(inputs) + b"\r\n--PART--\r\n"
    for flag in "--format=pnm", "--format=npy":
        assert fftconv.run(*BLUR, flag, stdin=stream).stdout == fftconv.run(*BLUR, flag, stdin=b"".join(inputs)).stdout


@pytest.mark.parametrize("source", ["-", "in"])
@pytest.mark.parametrize("output", ["out.png", "out.tif"])
def test_damage_between_frames_does_not_end_them_in_silence(fftconv, source, output):
    (frame,) = frames(fftconv, "png", [(9, 9)])
    for count, status, message in (2, 1, "follows a frame"), (1, 0, "warning: what follows"):
        damaged = count * frame + b"\xfe" + frame
        (fftconv.folder / "in").write_bytes(damaged)
        assert fftconv.run(*BLUR, "-o", output, source, stdin=damaged, status=status).stderr.count(message) == 1


@JPEG
def test_a_phones_trailer_earns_a_warning_only_where_frames_may_follow(fftconv):
    (frame,) = frames(fftconv, "jpeg", [(9, 9)])
    file = frame + b"\0\0\0\x18ftypmp42"
    (fftconv.folder / "in.jpg").write_bytes(file)
    assert fftconv.run(*BLUR, "in.jpg").stderr == "" and "ignored" in fftconv.run(*BLUR, stdin=file).stderr
    (fftconv.folder / "in.jpg").write_bytes(frame + file)
    assert "ignored" in fftconv.run(*BLUR, "in.jpg").stderr


def with_attachment(photograph, attachment, order):
    """As a camera's multi-picture index announces it."""
    index = (b"II*\0" if order == "<" else b"MM\0*") + struct.pack(order + "IHHHIII", 8, 1, 0xB001, 4, 1, 2, 0)
    segment = b"\xff\xe2" + struct.pack(">H", len(index) + 6) + b"MPF\0" + index
    return photograph[:2] + segment + photograph[2:] + b"\0padding" + attachment


@JPEG
@pytest.mark.parametrize("order", "<>")
def test_pictures_that_trail_a_photograph_are_no_frames(fftconv, order):
    photograph, preview = frames(fftconv, "jpeg", [(30, 40), (10, 12)])
    file, expected = with_attachment(photograph, preview, order), fftconv.run(*BLUR, stdin=photograph).stdout
    assert fftconv.run(*BLUR, stdin=2 * file).stdout == 2 * expected
    (fftconv.folder / "in.jpg").write_bytes(file + b"\0\0\0\x18ftypmp42")
    fftconv.run(*BLUR, "--in-place", "-o", "in.jpg", "in.jpg")
    assert fftconv.files()["in.jpg"] == expected


@JPEG
def test_a_stereo_pair_is_not_replaced_by_one_eye(fftconv):
    left, right = (Image.fromarray(fftconv.noise((30, 40, 3), "u1")) for _ in range(2))
    left.save(fftconv.folder / "in.jpg", "mpo", save_all=True, append_images=[right])
    fftconv.refuse(*BLUR, "--in-place", "-o", "in.jpg", "in.jpg", naming="--in-place")


@pytest.mark.parametrize("codec", ["ppm", "png", pytest.param("mjpeg", marks=JPEG)])
def test_ffmpeg_gets_every_frame_back(fftconv, codec):
    need("ffmpeg")

    def ffmpeg(arguments, stdin=b""):
        return subprocess.run(
            f"ffmpeg -v error {arguments} -".split(), input=stdin, capture_output=True, check=True
        ).stdout

    def means(images):
        samples = ffmpeg(f"-f image2pipe -c:v {codec} -i - -pix_fmt rgb24 -f rawvideo", images)
        return np.frombuffer(samples, "u1").reshape(-1, 48 * 64 * 3).mean(1)

    video = ffmpeg(f"-f lavfi -i testsrc=64x48,fade=in:0:6 -frames:v 6 -c:v {codec} -f image2pipe")
    halved = fftconv.run("-k", "disk:5", "--boundary=wrap", "--gain=0.5", stdin=video).stdout
    np.testing.assert_allclose(means(halved), means(video) / 2, atol=2)
