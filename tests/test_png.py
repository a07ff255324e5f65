"""PNG: every stored form in, valid and small files out, and damage refused."""

import io
import struct
import subprocess
import zlib

import numpy as np
import pytest
from PIL import Image, ImageDraw
from scipy.ndimage import gaussian_filter

import pngfiles
from harness import need
from pngfiles import GREY, GREY_ALPHA, PALETTE, RGB, RGBA, chunk

COPY = ["-k", "identity", "--alpha=plain"]
CHANNELS = {GREY: 1, GREY_ALPHA: 2, RGB: 3, RGBA: 4}
FORMS = [(GREY, 1), (GREY, 2), (GREY, 4), *((form, depth) for form in CHANNELS for depth in (8, 16))]


def decode(fftconv, file, *flags, piped=False):
    (fftconv.folder / "in.png").write_bytes(file)
    fftconv.run(*COPY, *flags, "-o", "out.npy", "-" if piped else "in.png", stdin=file if piped else b"")
    return np.atleast_3d(fftconv.get("out.npy"))


def widened(samples, depth):
    return samples * 255 // (2**depth - 1) if depth < 8 else samples


@pytest.mark.parametrize("interlaced", [False, True])
@pytest.mark.parametrize(("form", "depth"), FORMS)
def test_reads_every_form_with_every_filter(fftconv, rng, form, depth, interlaced):
    samples = rng.integers(2**depth, size=(45, 37, CHANNELS[form]))
    samples[20:] %= 3  # close values, so that Paeth's predictor meets ties
    got = decode(fftconv, pngfiles.encode(samples, form, depth, interlaced))
    assert got.dtype == ("u2" if depth == 16 else "u1")
    assert np.array_equal(got, widened(samples, depth))


@pytest.mark.parametrize("shape", [(1, 1), (1, 9), (9, 1), (2, 3), (5, 4)])
def test_reads_interlaced_images_with_empty_passes(fftconv, shape):
    samples = fftconv.noise((*shape, 3), "u1")
    assert np.array_equal(decode(fftconv, pngfiles.encode(samples, RGB, interlaced=True)), samples)


@pytest.mark.parametrize("depth", [1, 2, 4, 8])
@pytest.mark.parametrize("alphas", [b"", b"\x00\x80"])
def test_palette_becomes_colour(fftconv, rng, depth, alphas):
    palette, indices = fftconv.noise((2**depth, 3), "u1"), rng.integers(2**depth, size=(20, 21))
    before = chunk(b"PLTE", palette.tobytes()) + (chunk(b"tRNS", alphas) if alphas else b"")
    if alphas:
        palette = np.c_[palette, list(alphas.ljust(len(palette), b"\xff"))]
    assert np.array_equal(decode(fftconv, pngfiles.encode(indices, PALETTE, depth, before=before)), palette[indices])


@pytest.mark.parametrize(("form", "depth"), [(GREY, 2), (GREY, 8), (GREY, 16), (RGB, 8), (RGB, 16)])
def test_transparent_colour_becomes_alpha(fftconv, rng, form, depth):
    samples = rng.choice([1, 2, 2**depth - 255 if depth == 16 else 3], (20, 21, CHANNELS[form]))
    key = samples[0, 0]
    got = decode(fftconv, pngfiles.encode(samples, form, depth, before=chunk(b"tRNS", key.astype(">u2").tobytes())))
    alpha = np.where((samples == key).all(2), 0, np.iinfo(got.dtype).max)
    assert np.array_equal(got, np.dstack([widened(samples, depth), alpha]))


@pytest.mark.parametrize("piped", [False, True])
@pytest.mark.parametrize(("shape", "chunk_bytes"), [((20, 30), 1), ((700, 500), 100_000), ((2, 1_000_001), 8192)])
def test_chunks_and_rows_of_any_size(fftconv, shape, chunk_bytes, piped):
    samples = fftconv.noise((*shape, 1), "u1")
    assert np.array_equal(decode(fftconv, pngfiles.encode(samples, chunk_bytes=chunk_bytes), piped=piped), samples)


@pytest.mark.parametrize("interlaced", [False, True])
def test_region_skips_rows(fftconv, interlaced):
    samples = fftconv.noise((60, 50, 1), "u1")
    got = decode(fftconv, pngfiles.encode(samples, interlaced=interlaced), "--region=10x9+5+33")
    assert np.array_equal(got, samples[33:42, 5:15])


SHAPE = (30, 40)
ROWS = pngfiles.image_data(np.arange(1200).reshape(SHAPE) % 251)
DEFLATED = zlib.compress(ROWS)
SOUND = pngfiles.assemble(SHAPE, DEFLATED)
DAMAGED = {
    "no end": (SOUND[:-12], "truncated"),
    "cut in the data": (SOUND[:100], "truncated"),
    "cut in the header": (SOUND[:20], "truncated"),
    "no checksum": (pngfiles.assemble(SHAPE, DEFLATED[:-4]), "truncated"),
    "wrong CRC": (SOUND[:-16] + bytes(4) + SOUND[-12:], "CRC"),
    "wrong CRC of tRNS": (pngfiles.assemble(SHAPE, DEFLATED, before=chunk(b"tRNS", b"\0\7")[:-4] + bytes(4)), "CRC"),
    "unknown critical chunk": (pngfiles.assemble(SHAPE, DEFLATED, before=chunk(b"CgBI", bytes(4))), "CgBI"),
    "wrong Adler-32": (pngfiles.assemble(SHAPE, DEFLATED[:-4] + bytes(4), chunk_bytes=len(DEFLATED) - 4), "checksum"),
    "not deflate": (pngfiles.assemble(SHAPE, DEFLATED[:2] + b"\xff" * 50), "inflated"),
    "unknown filter": (pngfiles.assemble(SHAPE, zlib.compress(b"\5" + ROWS[1:])), "filter"),
    "rows missing": (pngfiles.assemble((31, 40), DEFLATED), "too few rows"),
    "rows to spare": (pngfiles.assemble((29, 40), DEFLATED), "too many rows"),
    "data apart": (pngfiles.assemble(SHAPE, DEFLATED, after=chunk(b"tEXt", b"a\0b") + chunk(b"IDAT")), "interrupt"),
    "animated": (pngfiles.assemble(SHAPE, DEFLATED, before=chunk(b"acTL", struct.pack(">II", 2, 0))), "2 frames"),
    "too wide": (pngfiles.assemble((1, 2**24 + 1), DEFLATED), "16,777,216"),
}


@pytest.mark.parametrize("piped", [False, True])
@pytest.mark.parametrize("damage", DAMAGED)
def test_damage_is_refused(fftconv, damage, piped):
    file, cause = DAMAGED[damage]
    (fftconv.folder / "in.png").write_bytes(file)
    fftconv.refuse(*COPY, "-o", "out.png", "-" if piped else "in.png", stdin=file, naming=cause, status=1)


def test_region_of_a_damaged_chunk_is_refused(fftconv):
    stored = zlib.compress(pngfiles.image_data(fftconv.noise((2000, 500), "u1")), 0)
    file = bytearray(pngfiles.assemble((2000, 500), stored, chunk_bytes=len(stored)))
    file[100] ^= 1
    fftconv.refuse(*COPY, "--region=500x1+0+0", "-o", "out.png", stdin=file, naming="CRC")


def test_header_that_promises_too_much_is_refused_before_planning(fftconv):
    (fftconv.folder / "in.png").write_bytes(pngfiles.assemble((100_000, 100_000), DEFLATED, interlaced=True))
    fftconv.refuse(*COPY, "--explain", "-o", "out.png", "in.png", naming="cannot hold")


def test_text_that_inflates_without_end_is_refused(fftconv):
    bomb = chunk(b"zTXt", b"Comment\0\0" + zlib.compress(b"a" * 2**24, 1))
    (fftconv.folder / "in.png").write_bytes(pngfiles.assemble(SHAPE, DEFLATED, before=bomb * 5))
    fftconv.refuse(*COPY, "-o", "out.png", "in.png", naming="128 MiB")


def test_large_text_counts_against_the_memory_and_a_private_chunk_does_not(fftconv):
    flags, body = [*COPY, "--memory=24M", "-o", "out.png"], b"Comment\0" + b"a" * 20_000_000
    fftconv.refuse(*flags, stdin=pngfiles.assemble(SHAPE, DEFLATED, before=chunk(b"tEXt", body)), naming="do not fit")
    fftconv.run(*flags, stdin=pngfiles.assemble(SHAPE, DEFLATED, before=chunk(b"prIv", body)))


def test_texts_that_repeat_a_stale_size_go(fftconv):
    texts = [b"exif:PixelXDimension\x0030", b"exif:Model\0camera"]
    source = pngfiles.assemble(SHAPE, DEFLATED, before=b"".join(chunk(b"tEXt", text) for text in texts))
    for flags, kept in ([], texts), (["--region=2x2+0+0"], texts[1:]):
        written = fftconv.run(*COPY, *flags, stdin=source).stdout
        assert [content for name, content in pngfiles.chunks(written) if name == b"tEXt"] == kept


def test_harmless_faults_are_passed_over(fftconv):
    bad_profile = chunk(b"iCCP", b"name\0\0" + zlib.compress(b"no profile" * 20))
    padded = pngfiles.assemble(SHAPE, DEFLATED + bytes(9), before=bad_profile) + b"appended"
    assert np.array_equal(decode(fftconv, padded), decode(fftconv, SOUND))


@pytest.mark.parametrize("place", ["before", "after"])
@pytest.mark.parametrize(("name", "body"), [(b"tEXt", b"a\0b"), (b"cICP", bytes([9, 16, 0, 1])), (b"prIv", b"x")])
def test_a_wrong_checksum_beside_the_pixels_loses_only_its_chunk(fftconv, place, name, body):
    damaged = pngfiles.assemble(SHAPE, DEFLATED, **{place: chunk(name, body)[:-4] + bytes(4)})
    done = fftconv.run(*COPY, stdin=damaged)
    assert done.stdout == fftconv.run(*COPY, stdin=SOUND).stdout and name.decode() in done.stderr


def test_an_index_beyond_the_palette_is_opaque_black(fftconv):
    before = chunk(b"PLTE", bytes([9, 8, 7])) + chunk(b"tRNS", b"\5")
    file = pngfiles.encode(np.array([[0, 1, 255]]), PALETTE, before=before)
    assert decode(fftconv, file).tolist() == [[[9, 8, 7, 5], [0, 0, 0, 255], [0, 0, 0, 255]]]


@pytest.mark.parametrize("depth", [8, 16])
@pytest.mark.parametrize("form", CHANNELS)
def test_writes_every_form(fftconv, rng, form, depth):
    need("pngcheck")
    samples = rng.integers(2**depth, size=(30, 41, CHANNELS[form]))
    written = fftconv.run(*COPY, stdin=pngfiles.encode(samples, form, depth)).stdout
    assert dict(pngfiles.chunks(written))[b"IHDR"][8:10] == bytes([depth, form])
    subprocess.run(["pngcheck", "-q"], input=written, check=True)
    assert np.array_equal(decode(fftconv, written), samples)


def photograph(rng):
    return (gaussian_filter(rng.standard_normal((700, 800, 3)), (8, 8, 0)) * 700 + 128).clip(0, 255).astype("u1")


def screenshot(rng):
    picture = Image.new("RGB", (800, 700), "white")
    words = ["kernel", "tile", "boundary", "origin", "sample", "band", "Gaussian", "0.625"]
    for y in range(0, 700, 14):
        ImageDraw.Draw(picture).text((9, y), " ".join(rng.choice(words, 18)), (20, 60, 3 * y // 14))
    return np.asarray(picture)


@pytest.mark.parametrize("draw", [photograph, screenshot])
def test_pieces_join_into_a_small_file(fftconv, rng, draw):
    pixels, peer = draw(rng), io.BytesIO()
    Image.fromarray(pixels).save(peer, "png", compress_type=zlib.Z_RLE)
    assert np.array_equal(fftconv.convolve(pixels, "identity", suffix=".png"), pixels)
    assert (fftconv.folder / "out.png").stat().st_size < 1.25 * peer.tell()


def test_compress_sets_the_effort(fftconv, rng):
    pixels, sizes = screenshot(rng), []
    for codec in ["none", "deflate:1", "deflate:12"]:
        assert np.array_equal(fftconv.convolve(pixels, "identity", f"--compress={codec}", suffix=".png"), pixels)
        sizes.append((fftconv.folder / "out.png").stat().st_size)
    assert sizes[0] > pixels.size > sizes[1] > sizes[2]


def test_premultiplied_colour_is_divided_by_alpha(fftconv):
    pixels = np.array([[[10, 20, 51, 51], [0, 0, 0, 0], [7, 8, 9, 255]]], "u1")
    fftconv.run(*COPY, "-o", "out.png", fftconv.put("in.tif", pixels, extrasamples=["assocalpha"]))
    assert fftconv.get("out.png").tolist() == [[[50, 100, 255, 51], [0, 0, 0, 0], [7, 8, 9, 255]]]
