"""Metadata that is still true passes within and between PNG, JPEG and TIFF, and previews do not."""

import io
import struct
import subprocess
import zlib

import numpy as np
import pytest
from PIL import Image, ImageCms

import pngfiles
from harness import need
from pngfiles import chunk

COPY = ["-k", "identity"]
WIDTH, HEIGHT = 40, 30
MAKE, ORIENTATION, XMP_TAG, PHOTO, GPS = 271, 274, 700, 34665, 34853
LENS, MAKER_NOTE, PHOTO_WIDTH, PHOTO_HEIGHT, LATITUDE = 42036, 37500, 40962, 40963, 2
XMP_KEY, XMP_LABEL, EXIF_LABEL = b"XML:com.adobe.xmp", b"http://ns.adobe.com/xap/1.0/\0", b"Exif\0\0"
XMP = (
    b'<x:xmpmeta><rdf:Description exif:PixelXDimension="40" dc:format="kept">'
    b"<xmp:Thumbnails><xmpGImg:image>preview</xmpGImg:image></xmp:Thumbnails>"
    b"<exif:PixelYDimension>30</exif:PixelYDimension></rdf:Description></x:xmpmeta>"
)
CAPTION = b"\x1c\2\x78\0\4text"
CAPTION_RESOURCE = b"8BIM\4\4\0\0" + struct.pack(">I", len(CAPTION)) + CAPTION + b"\0"
PROFILE = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
PIXELS = (np.arange(HEIGHT * WIDTH * 3).reshape(HEIGHT, WIDTH, 3) % 251).astype("u1")


@pytest.fixture(params=["png", "jpeg", "tiff"])
def kind(request):
    if request.param == "jpeg":
        request.getfixturevalue("jpeg")
    return request.param


other_kind = kind


def saved(kind, **options):
    file = io.BytesIO()
    Image.fromarray(PIXELS).save(file, kind, **options)
    return file.getvalue()


def png(**options):
    return pngfiles.encode(PIXELS, pngfiles.RGB, **options)


def jpeg_with(marker, body):
    file = saved("jpeg")
    return file[:2] + struct.pack(">BBH", 0xFF, marker, len(body) + 2) + body + file[2:]


def convert(fftconv, file, kind, *flags, kernel="identity", piped=False):
    (fftconv.folder / "in").write_bytes(file)
    done = fftconv.run("-k", kernel, *flags, "-f", kind, "-" if piped else "in", stdin=file if piped else b"")
    assert done.stderr == ""
    return done.stdout


def opened(file):
    return Image.open(io.BytesIO(file))


def camera_exif(orientation=1):
    exif = Image.Exif()
    exif.update({MAKE: "Maker", ORIENTATION: orientation})
    exif[PHOTO] = {LENS: "50 mm", PHOTO_WIDTH: WIDTH, PHOTO_HEIGHT: HEIGHT}
    exif[GPS] = {LATITUDE: (52.0, 30.0, 1.5)}
    return exif.tobytes()


def test_profile_and_resolution_pass_between_formats(fftconv, kind, other_kind):
    info = opened(convert(fftconv, saved(kind, icc_profile=PROFILE, dpi=(300, 150)), other_kind)).info
    assert info["icc_profile"] == PROFILE
    assert [float(value) for value in info["dpi"]] == pytest.approx([300, 150], abs=0.02)


def test_exif_passes_between_formats_with_its_size_corrected(fftconv, kind, other_kind):
    between = convert(fftconv, png(before=chunk(b"eXIf", camera_exif(3)[6:])), kind)
    exif = opened(convert(fftconv, between, other_kind, "--mode=valid", kernel="box:5,3")).getexif()
    assert (exif[MAKE], exif[ORIENTATION], exif.get_ifd(GPS)[LATITUDE]) == ("Maker", 3, (52, 30, 1.5))
    assert exif.get_ifd(PHOTO) == {LENS: "50 mm", PHOTO_WIDTH: WIDTH - 4, PHOTO_HEIGHT: HEIGHT - 2}


def test_xmp_passes_with_its_size_corrected_and_no_preview(fftconv, kind):
    between = convert(fftconv, png(before=chunk(b"iTXt", XMP_KEY + bytes(5) + XMP)), kind, "--region=7x5+0+0")
    assert dict(pngfiles.chunks(convert(fftconv, between, "png")))[b"iTXt"] == XMP_KEY + bytes(5) + (
        b'<x:xmpmeta><rdf:Description exif:PixelXDimension="7" dc:format="kept">'
        b"<exif:PixelYDimension>5</exif:PixelYDimension></rdf:Description></x:xmpmeta>"
    )
    assert b"preview" not in between


def test_orientation_of_a_tiff_becomes_exif(fftconv, kind):
    assert opened(convert(fftconv, saved("tiff", tiffinfo={ORIENTATION: 3}), kind)).getexif()[ORIENTATION] == 3


def as_raw_profile(block):
    return chunk(
        b"zTXt", b"Raw profile type exif\0\0" + zlib.compress(f"\nexif\n{len(block):8}\n{block.hex()}\n".encode())
    )


TURNED = camera_exif(6)
TURNED_FILES = {
    "jpeg": jpeg_with(0xE1, TURNED),
    "png": png(before=chunk(b"eXIf", TURNED[6:])),
    "png, after the pixels": png(after=chunk(b"eXIf", TURNED[6:])),
    "png, as ImageMagick's text": png(after=as_raw_profile(TURNED)),
}


@pytest.mark.usefixtures("jpeg")
@pytest.mark.parametrize("place", TURNED_FILES)
def test_orientation_turns_the_kernel(fftconv, place):
    file = TURNED_FILES[place]
    stored = np.load(io.BytesIO(convert(fftconv, file, "npy")))
    got = np.load(io.BytesIO(convert(fftconv, file, "npy", "--boundary=wrap", kernel="0,0,1")))
    assert np.array_equal(np.rot90(got, -1), np.roll(np.rot90(stored, -1), 1, axis=1))


def test_orientation_that_a_pipe_brings_too_late_earns_a_warning(fftconv):
    done = fftconv.run(*COPY, stdin=TURNED_FILES["png, after the pixels"])
    assert "orientation" in done.stderr
    assert b"eXIf" in dict(pngfiles.chunks(done.stdout))


def exif_with_previews(order, note, thumbnail):
    """The maker's note is at offset 100, and the thumbnail after it."""

    def directory(entries, following=0):
        packed = b"".join(struct.pack(f"{order}HHII", *entry) for entry in entries)
        return struct.pack(f"{order}H", len(entries)) + packed + struct.pack(f"{order}I", following)

    start = (b"II" if order == "<" else b"MM") + struct.pack(f"{order}HI", 42, 8)
    start += directory([(PHOTO, 4, 1, 26)], following=44) + directory([(MAKER_NOTE, 7, len(note), 100)])
    start += directory([(513, 4, 1, 100 + len(note)), (514, 4, 1, len(thumbnail))])
    return start.ljust(100, b"\0") + note + thumbnail


@pytest.mark.parametrize("order", "<>")
def test_previews_go_and_the_makers_note_stays_in_place(fftconv, order):
    preview = saved("jpeg")
    exif = exif_with_previews(order, b"settings" + preview + b"more", preview)
    kept = dict(pngfiles.chunks(convert(fftconv, png(before=chunk(b"eXIf", exif)), "png")))[b"eXIf"]
    assert kept[:2] == exif[:2]
    assert kept[100:] == b"settings" + bytes(len(preview)) + b"more"


def test_damaged_exif_does_not_stop_the_run(fftconv, rng):
    for _ in range(20):
        exif = bytearray(camera_exif()[6:])
        for place in rng.integers(4, len(exif), 6):
            exif[place] = rng.choice([0, 8, 255])
        written = convert(fftconv, png(before=chunk(b"eXIf", exif[: rng.integers(8, len(exif))])), "png")
        assert np.array_equal(np.asarray(opened(written)), PIXELS)


@pytest.mark.parametrize("piped", [False, True])
def test_png_text_is_kept_from_before_and_after_the_pixels(fftconv, piped):
    kept = [(b"tEXt", b"Author\0Ren\xe9e"), (b"iTXt", "Title\0\0\0ja\0題\0夜".encode())]
    after = chunk(b"zTXt", b"Comment\0\0" + zlib.compress(b"late"))
    written = convert(fftconv, png(before=b"".join(chunk(*text) for text in kept), after=after), "png", piped=piped)
    assert [each for each in pngfiles.chunks(written) if each[0][2:] == b"Xt"] == [*kept, (b"tEXt", b"Comment\0late")]


ADOBE_RGB = struct.pack(">8I", 31270, 32900, 64000, 33000, 21000, 71000, 15000, 6000)


@pytest.mark.parametrize(
    "kept",
    [
        {b"gAMA": struct.pack(">I", 70000), b"cHRM": ADOBE_RGB},
        {b"sRGB": b"\1", b"pHYs": struct.pack(">IIB", 4, 3, 0)},
        {b"mDCV": bytes(range(24)), b"cLLI": bytes(range(8))},
        {b"cICP": bytes([9, 16, 0, 1]), b"sCAL": b"\x010.5\x000.25"},
    ],
)
def test_png_colour_space_is_kept_and_changes_no_sample(fftconv, kept):
    stale = chunk(b"sBIT", b"\5\5\5") + chunk(b"tIME", struct.pack(">H5B", 2020, 1, 1, 0, 0, 0))
    written = convert(fftconv, png(before=stale + b"".join(chunk(*each) for each in kept.items())), "png")
    chunks = dict(pngfiles.chunks(written))
    assert kept.items() <= chunks.items() and not {b"sBIT", b"tIME"} & set(chunks)
    assert np.array_equal(np.asarray(opened(written)), PIXELS)


@pytest.mark.parametrize("faulty", [chunk(b"cHRM", bytes(32)), 2 * chunk(b"gAMA", struct.pack(">I", 45455))])
def test_a_faulty_colour_chunk_does_not_take_the_profile_with_it(fftconv, faulty):
    written = convert(fftconv, png(before=faulty + chunk(b"iCCP", b"name\0\0" + zlib.compress(PROFILE))), "png")
    assert opened(written).info["icc_profile"] == PROFILE and b"cHRM" not in dict(pngfiles.chunks(written))


def test_strip_keeps_only_orientation_and_profile(fftconv, kind):
    stripped = convert(fftconv, saved("png", exif=camera_exif(6), icc_profile=PROFILE), kind, "--strip")
    assert opened(stripped).info["icc_profile"] == PROFILE and not opened(stripped).getexif().get_ifd(0x8769)
    assert opened(stripped).getexif()[274] == 6
    assert b"secret" not in convert(fftconv, png(after=chunk(b"tEXt", b"Title\0secret")), kind, "--strip", piped=True)


@pytest.mark.usefixtures("jpeg")
def test_jpeg_comments_are_text(fftconv):
    as_png = convert(fftconv, jpeg_with(0xFE, "naïve".encode()), "png")
    assert opened(as_png).text == {"Comment": "naïve"}
    assert opened(convert(fftconv, as_png, "jpeg")).app["COM"] == "naïve".encode()
    assert opened(convert(fftconv, png(after=chunk(b"tEXt", b"Author\0me")), "jpeg")).app["COM"] == b"Author: me"


def test_a_comment_in_lower_case_becomes_a_description(fftconv):
    assert opened(convert(fftconv, png(before=chunk(b"tEXt", b"comment\0hello")), "tiff")).tag_v2[270] == "hello"


@pytest.mark.usefixtures("jpeg")
@pytest.mark.parametrize(("in_jfif", "in_exif"), [(72, 300), (300, 72)])
def test_a_default_resolution_yields_to_a_true_one(fftconv, in_jfif, in_exif):
    exif = Image.Exif()
    exif.update({282: in_exif, 283: in_exif, 296: 2})
    source = saved("jpeg", dpi=(in_jfif, in_jfif), exif=exif.tobytes())
    assert opened(convert(fftconv, source, "tiff")).info["dpi"] == (300, 300)


@pytest.mark.usefixtures("jpeg")
def test_iptc_may_span_segments(fftconv):
    first, second = (
        jpeg_with(0xED, b"Photoshop 3.0\0" + part) for part in (CAPTION_RESOURCE[:9], CAPTION_RESOURCE[9:])
    )
    source = first[: -len(saved("jpeg")) + 2] + second[2:]
    assert opened(convert(fftconv, source, "jpeg")).app["APP13"] == b"Photoshop 3.0\0" + CAPTION_RESOURCE


@pytest.mark.usefixtures("jpeg")
def test_iptc_stays_and_photoshops_thumbnail_goes(fftconv, kind):
    thumbnail = b"8BIM\4\x0c\2ab\0" + struct.pack(">I", 7) + b"preview\0"
    between = convert(fftconv, jpeg_with(0xED, b"Photoshop 3.0\0" + thumbnail + CAPTION_RESOURCE), kind)
    assert opened(convert(fftconv, between, "jpeg")).app["APP13"] == b"Photoshop 3.0\0" + CAPTION_RESOURCE


@pytest.mark.parametrize(("name", "block"), [("8bim", CAPTION_RESOURCE), ("iptc", CAPTION)], ids=["resource", "bare"])
def test_iptc_that_imagemagick_put_in_a_png_stays(fftconv, name, block):
    need("convert")
    text = f"Raw profile type {name}\0\n{name}\n{len(block):8}\n{block.hex()}\n".encode()
    written = convert(fftconv, png(after=chunk(b"tEXt", text)), "png", piped=True)
    assert CAPTION in subprocess.run(["convert", "-", "jpeg:-"], input=written, capture_output=True, check=True).stdout


@pytest.mark.usefixtures("jpeg")
def test_what_the_output_cannot_hold_earns_a_warning(fftconv):
    large = png(before=chunk(b"iTXt", XMP_KEY + bytes(5) + b" " * 70000))
    assert "XMP is too large" in fftconv.run(*COPY, "-f", "jpeg", stdin=large).stderr
    for_ink = saved("jpeg", icc_profile=PROFILE.replace(b"RGB ", b"CMYK", 1))
    assert "ICC profile" in fftconv.run(*COPY, "-f", "png", stdin=for_ink).stderr
