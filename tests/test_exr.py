"""OpenEXR files, as OpenEXR's own C++ library makes and reads them."""

import os
import struct

import numpy as np
import pytest
import tifffile
from PIL import Image, PngImagePlugin

import exrfiles
import reference
from exrfiles import COMPRESSIONS, tool
from harness import HAS_EXR, SANITIZED, need
from imagefiles import cv2

pytestmark = pytest.mark.skipif(not HAS_EXR, reason="fftconv was built without OpenEXR")
os.environ["OPENCV_IO_ENABLE_OPENEXR"] = "1"
LOSSLESS = COMPRESSIONS[:5]


@pytest.fixture(autouse=True)
def _tools():
    need("exrmaketiled")


def put(fftconv, channels, name="in.exr", /, **options):
    return exrfiles.write(fftconv.folder / name, channels, **options)


def picture(fftconv, names="RGB", dtype="f2", size=(37, 45)):
    """Flat above and noisy below, so that some chunks shrink and others are stored as they are."""
    channels = {name: (fftconv.noise(size) ** 4 * 500).astype(dtype) for name in names}
    for level, pixels in enumerate(channels.values()):
        pixels[: size[0] // 2] = level + 1
    return channels


def result(fftconv, kernel, *flags, source="in.exr"):
    assert fftconv.run("-k", kernel, "-o", "out.exr", source, *flags).stderr == ""
    return exrfiles.read(fftconv.folder / "out.exr")


def compression_of(part):
    return COMPRESSIONS[part.attributes["compression"][1][0]]


def assert_same(got, wanted):
    assert {name: pixels.dtype for name, pixels in got.items()} == {n: p.dtype for n, p in wanted.items()}
    for name, pixels in wanted.items():
        np.testing.assert_array_equal(got[name], pixels, name)


def put_scan_lines(fftconv, compression, pixels):
    options = [cv2.IMWRITE_EXR_TYPE, cv2.IMWRITE_EXR_TYPE_HALF, cv2.IMWRITE_EXR_COMPRESSION]
    assert cv2.imwrite(str(fftconv.folder / "in.exr"), pixels.astype("f4"), [*options, COMPRESSIONS.index(compression)])


@pytest.mark.parametrize("compression", COMPRESSIONS[:8])
@pytest.mark.parametrize("tiled", [False, True])
def test_codecs_are_read_and_the_lossless_ones_kept(fftconv, compression, tiled):
    if tiled and compression != "zips":
        channels = picture(fftconv) | picture(fftconv, "Z", "f4") | {"id": fftconv.noise((37, 45), "u4")}
        plain = fftconv.folder / put(fftconv, channels, "plain.exr", corner=(-7, 3))
        tool("exrmaketiled", "-z", compression, "-t", "16", "12", plain, fftconv.folder / "in.exr")
    else:
        put_scan_lines(fftconv, compression, np.dstack([*picture(fftconv, size=(70, 45)).values()]))
    before, after = exrfiles.read(fftconv.folder / "in.exr"), result(fftconv, "identity", "--threads=3")
    assert_same(after.channels, before.channels)
    assert compression_of(after) == (compression if compression in LOSSLESS else "zip")
    assert after.attributes.get("tiles") == before.attributes.get("tiles")


@pytest.mark.parametrize(("option", "compression"), [("none", "none"), ("deflate", "zip"), ("deflate:9", "zip")])
def test_compress_picks_the_codec(fftconv, option, compression):
    channels = picture(fftconv, size=(40, 301))
    put(fftconv, channels, corner=(5, -21))
    part = result(fftconv, "identity", f"--compress={option}")
    assert compression_of(part) == compression
    assert_same(part.channels, channels)


def test_channels_are_convolved_and_keep_their_types(fftconv):
    channels = picture(fftconv, ["R", "G", "B", "diffuse.R"]) | picture(fftconv, ["Z"], "f4")
    put(fftconv, channels)
    kernel = fftconv.kernel((9, 11))
    np.savetxt(fftconv.folder / "k.txt", kernel)
    for name, pixels in result(fftconv, "k.txt").channels.items():
        assert pixels.dtype == channels[name].dtype
        exact = reference.convolve(channels[name], kernel, reference.Geometry()).value
        np.testing.assert_allclose(pixels, exact, 6e-4 if pixels.dtype == "f2" else 1e-4, 1e-7)


@pytest.mark.parametrize(("flags", "dtype"), [((), "f2"), (["--type=f16"], "f2"), (["--type=f32"], "f4")])
def test_object_ids_are_copied(fftconv, flags, dtype):
    ids = fftconv.noise((9, 11), "u4")
    put(fftconv, {"Y": np.ones((9, 11), "f2"), "id": ids})
    assert_same(result(fftconv, "box:3", "--gain=2", *flags).channels, {"Y": np.full((9, 11), 2, dtype), "id": ids})


@pytest.mark.parametrize(("name", "dtype"), [("f16", "f2"), ("f32", "f4")])
def test_type_applies_to_every_channel(fftconv, name, dtype):
    channels = picture(fftconv) | picture(fftconv, "Z", "f4")
    put(fftconv, channels)
    assert_same(result(fftconv, "identity", "--type", name).channels, {n: p.astype(dtype) for n, p in channels.items()})


def test_halves_saturate(fftconv):
    put(fftconv, {"Y": np.float16([[60000, -60000, 6e-8]])})
    assert_same(result(fftconv, "2", "--quiet").channels, {"Y": np.float16([[65504, -65504, 12e-8]])})


def test_a_colour_kernel_is_matched_by_name(fftconv):
    names = ["R", "G", "B", "diffuse.B", "diffuse.R", "Z"]
    put(fftconv, {name: np.ones((4, 5), "f4") for name in names})
    put(fftconv, {name: np.float32([[weight]]) for name, weight in zip("RGB", (1, 2, 6))}, "k.exr")
    channels = result(fftconv, "k.exr", "--normalize=none").channels
    assert [channels[name][2, 2] for name in names] == [1, 2, 6, 6, 1, 3]


@pytest.mark.parametrize(
    ("flags", "window"),
    [((), (-7, 3, 37, 39)), (["--mode=full"], (-9, 2, 39, 40)), (["--region=5x4+10+20"], (3, 23, 7, 26))],
)
def test_the_data_window_moves_and_the_display_window_stays(fftconv, flags, window):
    put(fftconv, picture(fftconv), corner=(-7, 3))
    part = result(fftconv, "box:5,3", *flags)
    assert (part.box("dataWindow"), part.box("displayWindow")) == (window, (0, 0, 99, 79))


SIZES = {"box2i": 16, "box2f": 16, "keycode": 28, "m33f": 36, "m33d": 72, "m44f": 64, "m44d": 128, "rational": 8}
SIZES |= {"timecode": 8, "v2i": 8, "v2f": 8, "v2d": 16, "v3i": 12, "v3f": 12, "v3d": 24, "int": 4, "double": 8}
ATTRIBUTES = {f"my_{kind}": (kind, bytes(range(1, size + 1))) for kind, size in SIZES.items()} | {
    "my_keycode": ("keycode", struct.pack("<7i", 1, 2, 3, 4, 5, 6, 64)),
    "owner": ("string", "Zoë".encode()),
    "empty": ("string", b""),
    "a_name_that_is_longer_than_31_bytes": ("float", struct.pack("<f", 1.5)),
    "views": ("stringvector", b"\4\0\0\0left\5\0\0\0right"),
    "weights": ("floatvector", struct.pack("<3f", 1, 2, 3)),
    "private": ("studioType", b"\1\0\2"),
    "envmap": ("envmap", b"\1"),
    "chromaticities": ("chromaticities", struct.pack("<8f", 0.7, 0.3, 0.2, 0.8, 0.1, 0.05, 0.32, 0.34)),
}


def test_attributes_are_kept_and_the_preview_goes(fftconv):
    put(fftconv, picture(fftconv), preview=("preview", struct.pack("<3i", 1, 1, -1)), **ATTRIBUTES)
    before, after = exrfiles.read_header(fftconv.folder / "in.exr")[0], result(fftconv, "box:3").attributes
    del before["preview"]
    assert {"type": None} | after == {"type": after.get("type")} | before


def test_strip_keeps_only_how_the_samples_are_seen(fftconv):
    put(fftconv, picture(fftconv), **ATTRIBUTES)
    assert ATTRIBUTES.keys() & result(fftconv, "box:3", "--strip").attributes.keys() == {"chromaticities", "envmap"}


def test_parts_are_pages(fftconv):
    parts = [picture(fftconv), picture(fftconv, "Z", "f4", (5, 6))]
    paths = [fftconv.folder / put(fftconv, channels, f"{n}.exr") for n, channels in enumerate(parts)]
    tool("exrmultipart", "-combine", "-i", f"{paths[0]}::beauty", f"{paths[1]}::depth", "-o", fftconv.folder / "in.exr")
    fftconv.run("-k", "2", "-o", "out.exr", "in.exr")
    tool("exrmultipart", "-separate", "-i", fftconv.folder / "out.exr", "-o", fftconv.folder / "part")
    for number, (name, channels) in enumerate(zip([b"beauty", b"depth"], parts), 1):
        part = exrfiles.read(fftconv.folder / f"part.{number}.exr")
        assert part.attributes["name"][1] == name
        assert_same(part.channels, {name: 2 * pixels for name, pixels in channels.items()})


def test_parts_are_slices_only_if_the_user_says_so(fftconv):
    stack = fftconv.noise((5, 6, 7))
    tifffile.imwrite(fftconv.folder / "in.tif", stack, photometric="minisblack")
    fftconv.run("-k", "identity", "-o", "in.exr", "in.tif")
    flags = ["-k", "gaussian:0,z=1", "-f", "npy"]
    fftconv.refuse(*flags, "in.exr", naming="--axes")
    assert fftconv.run(*flags, "--axes=zyx", "in.exr").stdout == fftconv.run(*flags, "in.tif").stdout


def test_pages_become_parts(fftconv):
    pages = [fftconv.noise((5, 6)), fftconv.noise((7, 4))]
    for page in pages:
        tifffile.imwrite(fftconv.folder / "in.tif", page, append=True, metadata=None)
    fftconv.run("-k", "identity", "-o", "out.exr", "in.tif")
    tool("exrmultipart", "-separate", "-i", fftconv.folder / "out.exr", "-o", fftconv.folder / "part")
    for number, page in enumerate(pages, 1):
        assert_same(exrfiles.read(fftconv.folder / f"part.{number}.exr").channels, {"Y": page})


def test_a_mipmap_keeps_its_first_level(fftconv):
    channels = picture(fftconv)
    tool("exrmaketiled", "-m", fftconv.folder / put(fftconv, channels, "plain.exr"), fftconv.folder / "in.exr")
    part = result(fftconv, "identity")
    assert part.attributes["tiles"][1] == struct.pack("<IIB", 64, 64, 0)
    assert_same(part.channels, channels)


def test_pipes(fftconv):
    put(fftconv, picture(fftconv))
    result(fftconv, "box:3", "--compress=deflate")
    piped = fftconv.run("-k", "box:3", "--compress=deflate", stdin=fftconv.files()["in.exr"]).stdout
    assert piped == fftconv.files()["out.exr"]


@pytest.mark.parametrize("layer", ["", "ViewLayer.Combined."])
def test_other_formats_get_the_colours_in_order(fftconv, layer):
    put(fftconv, {layer + name: np.float16([[value]]) for name, value in zip("RGBA", (0.1, 0.2, 0.4, 0.5))})
    fftconv.run("-k", "identity", "-o", "out.tif", "in.exr")
    with tifffile.TiffFile(fftconv.folder / "out.tif") as tiff:
        assert tiff.pages[0].extrasamples == (tifffile.EXTRASAMPLE.ASSOCALPHA,)
        np.testing.assert_array_equal(tiff.asarray().ravel(), np.float16([0.1, 0.2, 0.4, 0.5]))
    fftconv.run("-k", "identity", "--type=u16", "--rescale", "-o", "out.png", "in.exr")
    np.testing.assert_allclose(fftconv.get("out.png").ravel() / 65535, [0.2, 0.4, 0.8, 0.5], atol=1e-3)


@pytest.mark.parametrize("kernel", [["box:3"], ["c0=box:3"], ["box:3", "--deconvolve=rl:3"]], ids=str)
def test_a_photograph_becomes_linear_light_and_comes_back(fftconv, kernel):
    fftconv.put("in.png", np.full((6, 7, 3), 128, "u1"))
    part = result(fftconv, *kernel, "--linear", "--type=f16", "--rescale", source="in.png")
    np.testing.assert_allclose(part.stack("RGB"), 0.2159, 1e-3)
    fftconv.run("-k", "identity", "--linear", "--type=u8", "--rescale", "-o", "back.png", "out.exr")
    assert (fftconv.get("back.png") == 128).all()


def test_straight_alpha_is_multiplied_in(fftconv):
    pixels = fftconv.noise((6, 7, 4), "u1") | 1
    fftconv.put("in.png", pixels)
    part = result(fftconv, "identity", "--type=f16", "--rescale", source="in.png")
    wanted = pixels / 255
    wanted[..., :3] *= wanted[..., 3:]
    np.testing.assert_allclose(part.stack("RGBA"), wanted, 1e-3, 1e-7)
    assert compression_of(part) == "zip"


def test_bands_keep_their_order(fftconv):
    bands = fftconv.noise((20, 13, 12))
    fftconv.run("-k", "identity", "-o", "bands.exr", fftconv.put("in.tif", bands))
    fftconv.run("-k", "identity", "-o", "out.npy", "bands.exr")
    np.testing.assert_array_equal(fftconv.get("out.npy"), bands)


def test_the_owner_is_the_copyright(fftconv):
    text = PngImagePlugin.PngInfo()
    text.add_text("Copyright", "a studio")
    Image.new("L", (3, 2)).save(fftconv.folder / "in.png", pnginfo=text)
    assert result(fftconv, "identity", "--type=f16", source="in.png").attributes["owner"][1] == b"a studio"
    fftconv.run("-k", "identity", "--type=u8", "-o", "back.png", "out.exr")
    assert Image.open(fftconv.folder / "back.png").text["Copyright"] == "a studio"


def test_other_types_are_refused(fftconv):
    fftconv.refuse(
        "-k", "box:3", "-o", "out.exr", fftconv.put("in.png", np.ones((3, 4), "u1")), naming="--type f16 or f32"
    )
    put(fftconv, {"id": np.ones((3, 4), "u4")} | picture(fftconv, size=(3, 4)))
    fftconv.refuse("-k", "box:3", "--type=f64", "-o", "out.exr", "in.exr", naming="f32")


DEEP: dict = {"type": ("string", b"deepscanline"), "version": ("int", b"\1\0\0\0"), "name": ("string", b"deep")}
DEEP |= {"chunkCount": ("int", b"\4\0\0\0"), "flags": 0x800}


@pytest.mark.parametrize(("options", "cause"), [({"sampling": 2}, "subsampled"), (DEEP, "deep images")])
def test_what_cannot_be_convolved_is_named(fftconv, options, cause):
    put(fftconv, picture(fftconv, size=(4, 6)), **options)
    fftconv.refuse("-k", "box:3", "-o", "out.exr", "in.exr", naming=cause)


def test_dwa_is_read_or_named(fftconv):
    plain = fftconv.folder / put(fftconv, picture(fftconv), "plain.exr")
    tool("exrmaketiled", "-z", "dwaa", plain, fftconv.folder / "in.exr")
    done = fftconv.run("-k", "identity", "-o", "out.exr", "in.exr", status=(0, 1))
    if done.returncode:
        assert "DWAA" in done.stderr
    else:
        before, after = (exrfiles.read(fftconv.folder / name).stack("RGB") for name in ("in.exr", "out.exr"))
        np.testing.assert_allclose(after, before, 1e-2, 1e-3)


@pytest.mark.parametrize("compression", ["none", "zip", "piz"])
def test_a_truncated_file_is_an_error(fftconv, compression):
    put_scan_lines(fftconv, compression, np.dstack([*picture(fftconv).values()]))
    whole = fftconv.files()["in.exr"]
    for length in (6, 100, 330, len(whole) // 2, len(whole) - 1):
        (fftconv.folder / "in.exr").write_bytes(whole[:length])
        fftconv.refuse("-k", "box:3", "-o", "out.exr", "in.exr", naming="in.exr", status=1)


def test_a_damaged_chunk_is_an_error(fftconv):
    put_scan_lines(fftconv, "zip", np.ones((40, 50, 3)))
    whole = fftconv.files()["in.exr"]
    (fftconv.folder / "in.exr").write_bytes(whole[:-2] + bytes([whole[-2] ^ 1, whole[-1]]))
    fftconv.refuse("-k", "box:3", "-o", "out.exr", "in.exr", naming="corrupt")


@pytest.mark.skipif(SANITIZED, reason="sanitizers take memory of their own")
@pytest.mark.parametrize("compression", ["zip", "piz"])
def test_memory_stays_under_the_limit(fftconv, compression):
    need("time")
    put_scan_lines(fftconv, compression, fftconv.noise((1200, 2000, 4)))
    done = fftconv.run("-k", "box:3", "--memory=32M", "-o", "out.exr", "in.exr", prefix=["time", "-f", "%M"])
    assert int(done.stderr) <= 32 * 1024


def test_the_alpha_of_a_kernel_is_not_applied_twice(fftconv):
    put(fftconv, {name: np.float32([[0.5, 0.25]]) for name in "RGBA"}, "k.exr")
    np.testing.assert_allclose(fftconv.weights("k.exr", "--normalize=none"), [[0.5, 0.25]])
