"""JPEG: the same pixels as another libjpeg gives and takes, and damage refused."""

import io
import struct

import numpy as np
import pytest
from PIL import Image, JpegImagePlugin
from scipy.ndimage import gaussian_filter

pytestmark = pytest.mark.usefixtures("jpeg")

COPY = ["-k", "identity"]
FULL_COLOUR, HALF_ACROSS, HALF_BOTH = 0, 1, 2  # Pillow's numbers for subsampling
START_OF_FRAME, START_OF_SCAN, END_OF_IMAGE = b"\xff\xc0", b"\xff\xda", b"\xff\xd9"


def picture(rng, mode="RGB", shape=(75, 101)):
    smooth = gaussian_filter(rng.standard_normal((*shape, len(mode))), (2, 2, 0))
    return Image.frombytes(mode, shape[::-1], (smooth * 250 + 100).clip(0, 255).astype("u1").tobytes())


def saved(image, kind="jpeg", **options):
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


def opened(file):
    return Image.open(io.BytesIO(file))


def decode(fftconv, file, *flags):
    fftconv.run(*COPY, *flags, "-o", "out.npy", stdin=file)
    return fftconv.get("out.npy")


def difference(ours, theirs):
    assert np.shape(ours) == np.shape(theirs)
    return np.abs(np.asarray(ours, float) - np.asarray(theirs)).mean()


@pytest.mark.parametrize("progressive", [False, True])
@pytest.mark.parametrize(("mode", "subsampling"), [("L", 0), ("RGB", FULL_COLOUR), ("RGB", HALF_BOTH), ("CMYK", 0)])
def test_reads_every_form(fftconv, rng, mode, subsampling, progressive):
    file = saved(picture(rng, mode), progressive=progressive, subsampling=subsampling)
    assert difference(decode(fftconv, file), opened(file)) < 0.5


def test_ycck_becomes_ink(fftconv, rng):
    file = bytearray(saved(picture(rng, "CMYK")))
    file[file.index(b"Adobe") + 11] = 2  # the colour transform
    assert difference(decode(fftconv, file), opened(file)) < 0.5


def test_cmyk_without_adobes_marker_is_not_inverted(fftconv, rng):
    file = saved(picture(rng, "CMYK"))
    assert difference(decode(fftconv, file.replace(b"Adobe", b"Other")), 255 - np.asarray(opened(file))) < 0.5


def test_region_skips_rows(fftconv, rng):
    file = saved(picture(rng))
    assert np.array_equal(decode(fftconv, file, "--region=20x9+5+50"), decode(fftconv, file)[50:59, 5:25])


@pytest.mark.parametrize(
    ("mode", "quality", "subsampling"),
    [("L", 95, 0), ("RGB", 95, FULL_COLOUR), ("RGB", 60, HALF_BOTH), ("CMYK", 95, 0)],
)
def test_pieces_join_into_the_picture_that_one_pass_gives(fftconv, rng, mode, quality, subsampling):
    image = picture(rng, mode, (1100, 1001))
    flags = [] if quality == 95 else [f"--quality={quality}"]
    written = fftconv.run(*COPY, *flags, "-f", "jpeg", stdin=saved(image, "tiff")).stdout
    theirs = opened(saved(image, quality=quality, subsampling=subsampling))
    assert difference(opened(written), theirs) < 0.1
    assert difference(decode(fftconv, written), theirs) < 0.5  # our reader, unlike Pillow's, minds the markers


@pytest.mark.parametrize("subsampling", [FULL_COLOUR, HALF_ACROSS, HALF_BOTH])
def test_subsampling_is_kept(fftconv, rng, subsampling):
    written = fftconv.run(*COPY, stdin=saved(picture(rng), subsampling=subsampling)).stdout
    assert JpegImagePlugin.get_sampling(opened(written)) == subsampling


@pytest.mark.parametrize("progressive", [False, True])
@pytest.mark.parametrize("end", [b"", END_OF_IMAGE])
def test_truncation_is_refused(fftconv, rng, progressive, end):
    file = saved(picture(rng), progressive=progressive)
    cut = file[: (file.rindex(START_OF_SCAN) + len(file)) // 2] + end
    fftconv.refuse(*COPY, "-o", "out.png", stdin=cut, naming="premature" if end else "truncated", status=1)


def test_spare_bytes_change_no_pixel(fftconv, rng):
    file = saved(picture(rng))
    spare = file[:-2] + b"left over" * 9 + END_OF_IMAGE
    assert np.array_equal(decode(fftconv, spare), decode(fftconv, file))
    assert "left over" in fftconv.run(*COPY, stdin=spare).stderr
    with_restarts = fftconv.run(*COPY, stdin=file).stdout
    lost_its_way = with_restarts.replace(b"\xff\xd1", b"left over" * 9 + b"\xff\xd1")
    fftconv.refuse(*COPY, "-o", "out.png", stdin=lost_its_way, naming="extraneous")
    padded = file[:-2].replace(START_OF_FRAME, b"between segments" + START_OF_FRAME) + bytes(99) + END_OF_IMAGE
    assert np.array_equal(decode(fftconv, padded + b"appended"), decode(fftconv, file))


def with_size(file, frame_marker, width, height):
    at = file.index(frame_marker) + 5
    return file[:at] + struct.pack(">HH", height, width) + file[at + 4 :]


def test_header_that_promises_too_much_is_refused_before_planning(fftconv, rng):
    (fftconv.folder / "in.jpg").write_bytes(with_size(saved(picture(rng)), START_OF_FRAME, 60000, 60000))
    fftconv.refuse(*COPY, "--explain", "-o", "out.jpg", "in.jpg", naming="promises")


def test_progressive_image_counts_against_the_memory(fftconv, rng):
    file = with_size(saved(picture(rng), progressive=True), b"\xff\xc2", 8000, 8000) + bytes(200_000)
    fftconv.refuse(*COPY, "--memory=100M", "-o", "out.jpg", stdin=file, naming="memory")


def test_many_comments_count_against_the_memory(fftconv, rng):
    file = saved(picture(rng))
    wordy = file[:2] + 300 * (b"\xff\xfe\xff\xff" + b"a" * 65533) + file[2:]
    fftconv.refuse(*COPY, "--memory=24M", "-o", "out.jpg", stdin=wordy, naming="do not fit")


def test_sides_stop_at_65500(fftconv):
    fftconv.refuse(*COPY, "-o", "out.jpg", fftconv.put("in.npy", np.zeros((1, 65501), "u1")), naming="65,500")
