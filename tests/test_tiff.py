"""TIFF's layouts, codecs and kinds of samples."""

import io
import zlib

import numpy as np
import pytest
import tifffile
from PIL import Image

import imagefiles
import tifffiles as tf
from tifffiles import build, by_libtiff, copy, decoded, first_page, pack_bits, tool


def same(got, want):
    assert (got.shape, got.dtype) == (want.shape, want.dtype)
    np.testing.assert_allclose(got, want, rtol=1e-6 if got.dtype.kind == "f" else 0)


def gradient(height, width):
    y, x = np.mgrid[:height, :width]
    return np.dstack([x * 255 // width, y * 255 // height, (x + y) * 255 // (width + height)]).astype("u1")


@pytest.mark.parametrize("chunks", [{"rowsperstrip": 1}, {"rowsperstrip": 37}, {"tile": (32, 48)}], ids=str)
@pytest.mark.parametrize("planar", ["contig", "separate"])
@pytest.mark.parametrize("compression", [None, "zlib"])
def test_layout_is_read_and_kept(fftconv, rng, chunks, planar, compression):
    dtype = rng.choice(["u1", "i1", "u2", "i2", "u4", "i4", "f4", "f8"])
    pixels = fftconv.noise((90, 101, rng.choice([2, 3, 7])), dtype)
    predictor = bool(compression) and pixels.dtype.kind != "f"
    options = {"byteorder": rng.choice(["<", ">"]), "bigtiff": rng.random() < 0.5, "predictor": predictor, **chunks}
    stored = np.moveaxis(pixels, -1, 0) if planar == "separate" else pixels
    fftconv.put("in.tif", stored, photometric="minisblack", planarconfig=planar, compression=compression, **options)
    before, after = first_page(fftconv.folder / "in.tif"), first_page(copy(fftconv, "in.tif"))
    same(fftconv.get("out.tif"), pixels)
    for name in "compression", "predictor", "planarconfig", "tilewidth", "tilelength":
        assert getattr(after, name) == getattr(before, name), name
    assert not after.parent.is_bigtiff
    same(decoded(fftconv, "in.tif", "--region=40x30+55+35"), pixels[35:65, 55:95])


@pytest.mark.parametrize(
    ("codec", "dtype"),
    [
        *[("lzw", "u1"), ("lzw:2", "u2"), ("lzw:2", "f8"), ("lzw:3", "f4"), ("zip:3", "f4"), ("zip:3", "f8")],
        *[("zstd:2", "i4"), ("lzma:2", "u1"), ("packbits", "u2"), ("lerc", "i2")],
    ],
)
@pytest.mark.parametrize("layout", [["-r", "20", "-f", "lsb2msb"], ["-t", "-w", "32", "-l", "16"]], ids=str)
def test_lossless_codec_is_read_and_kept(fftconv, codec, dtype, layout):
    pixels = fftconv.noise((50, 70, 3), dtype)
    layout = layout[:2] if codec == "lerc" and "-f" in layout else layout
    tool(fftconv, "tiffcp", "-c", codec, *layout, fftconv.put("plain.tif", pixels), "in.tif")
    same(decoded(fftconv, "in.tif"), pixels)
    assert first_page(copy(fftconv, "in.tif")).compression == first_page(fftconv.folder / "in.tif").compression
    same(by_libtiff(fftconv, "out.tif"), pixels)


def test_big_endian_words_through_libtiff(fftconv):
    pixels = fftconv.noise((30, 40), "u2")
    tool(fftconv, "tiffcp", "-B", "-c", "lzw:2", fftconv.put("plain.tif", pixels), "in.tif")
    same(decoded(fftconv, "in.tif"), pixels)


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("dtype", ["f2", "f4"])
def test_float_predictor_has_no_byte_order(fftconv, order, dtype):
    pixels = (fftconv.noise((9, 14)) - 0.5).astype(dtype)
    rows = pixels.astype(">" + dtype).view("u1").reshape(9, 14, -1).swapaxes(1, 2).reshape(9, -1)
    strip = zlib.compress(np.diff(rows, prepend=np.uint8(0)).tobytes())
    tags = {tf.BITS: 8 * pixels.itemsize, tf.SAMPLE_FORMAT: 3, tf.COMPRESSION: tf.DEFLATE, tf.PREDICTOR: 3}
    same(decoded(fftconv, build(14, 9, [strip], tags, order)), pixels.astype("f4"))


def test_lossless_webp_is_kept(fftconv):
    pixels = fftconv.noise((40, 50, 3), "u1")
    options = ["-co", "COMPRESS=WEBP", "-co", "WEBP_LOSSLESS=YES"]
    tool(fftconv, "gdal_translate", *options, fftconv.put("plain.tif", pixels), "in.tif")
    assert first_page(copy(fftconv, "in.tif")).compression == tifffile.COMPRESSION.WEBP
    same(by_libtiff(fftconv, "out.tif"), pixels)


@pytest.mark.parametrize("options", [["jpeg:95"], ["jpeg:95", "-t"], ["jpeg:r:95"]], ids=str)
def test_jpeg_becomes_deflated_rgb(fftconv, options):
    pixels = gradient(70, 90)
    tool(fftconv, "tiffcp", "-r", "16", "-c", *options, fftconv.put("plain.tif", pixels), "in.tif")
    page = first_page(copy(fftconv, "in.tif"))
    assert (page.compression, page.photometric) == (tf.DEFLATE, tifffile.PHOTOMETRIC.RGB)
    assert np.abs(fftconv.get("out.tif").astype(int) - pixels).mean() < 2


@pytest.mark.parametrize("codec", ["group3", "group4", "tiff_ccitt"])
def test_fax(fftconv, codec):
    ink = fftconv.noise((40, 61)) > 0.8
    Image.fromarray(ink).save(fftconv.folder / "in.tif", compression=codec)
    same(decoded(fftconv, "in.tif"), ink * np.uint8(255))


@pytest.mark.parametrize(
    ("flag", "code"), [("none", 1), ("deflate", 8), ("deflate:12", 8), ("lzw", 5), ("zstd:7", 50000)]
)
def test_compress_option(fftconv, flag, code):
    pixels = np.vstack([gradient(300, 400), fftconv.noise((300, 400, 3), "u1")])
    assert first_page(copy(fftconv, fftconv.put("in.tif", pixels), f"--compress={flag}")).compression == code
    same(by_libtiff(fftconv, "out.tif"), pixels)


@pytest.mark.parametrize(("suffix", "code"), [(".ppm", 1), (".npy", 1), (".png", 8)])
def test_codec_after_another_format(fftconv, suffix, code):
    assert first_page(copy(fftconv, fftconv.put("in" + suffix, gradient(20, 30)))).compression == code
    same(fftconv.get("out.tif"), gradient(20, 30))


@pytest.mark.parametrize("kernel", ["identity", "gaussian:3"])
def test_deflate_is_about_as_small_as_zlib_makes_it(fftconv, kernel):
    pixels = gradient(512, 512) // 2 + fftconv.noise((512, 512, 3), "u1") // 16
    options = {"tile": (256, 256), "compression": "zlib", "predictor": True}
    fftconv.put("theirs.tif", fftconv.convolve(pixels, kernel, **options), **options)
    sizes = {name: len(content) for name, content in fftconv.files().items()}
    assert sizes["out.tif"] < 1.2 * sizes["theirs.tif"]


@pytest.mark.parametrize("layout", [{"tile": (256, 256)}, {"rowsperstrip": 32}], ids=["tiles", "strips"])
@pytest.mark.parametrize("rows_alike", [False, True])
def test_rare_steps_are_deflated_as_runs_unless_rows_repeat(fftconv, rng, layout, rows_alike):
    steps = rng.choice([-1, 0, 1], (1 if rows_alike else 256, 2048, 3), p=[0.05, 0.9, 0.05])
    pixels = np.broadcast_to(128 + steps.cumsum(axis=1), (256, 2048, 3)).astype("u1")
    fftconv.put("in.tif", pixels, compression="zlib", predictor=True, **layout)
    copy(fftconv, "in.tif")
    assert (fftconv.get("out.tif") == pixels).all()
    sizes = {name: len(content) for name, content in fftconv.files().items()}
    assert sizes["out.tif"] < (pixels.size / 20 if rows_alike else 1.2 * sizes["in.tif"])


@pytest.mark.parametrize("codec", ["zip:2", "lzw:2"])
def test_one_huge_strip_is_streamed_into_modest_ones(fftconv, codec):
    pixels = np.tile(fftconv.noise((100, 100), "u1"), (45, 20))
    tool(fftconv, "tiffcp", "-c", codec, "-r", "9999", fftconv.put("plain.tif", pixels), "in.tif")
    assert first_page(copy(fftconv, "in.tif", "--compress=deflate:1")).rowsperstrip <= 256
    assert (fftconv.get("out.tif") == pixels).all()
    same(decoded(fftconv, "in.tif", "--region=50x40+777+3000"), pixels[3000:3040, 777:827])


def test_strips_out_of_order(fftconv):
    pixels = fftconv.noise((6, 10), "u1")
    source = build(10, 6, [pixels[3:].tobytes(), pixels[:3].tobytes()], {tf.ROWS_PER_STRIP: 3, tf.OFFSETS: [38, 8]})
    same(decoded(fftconv, source), pixels)


def test_last_strip_padded_to_full_height(fftconv):
    pixels = fftconv.noise((8, 10), "u1")
    strips = [zlib.compress(pixels[y : y + 4].tobytes()) for y in (0, 4)]
    same(decoded(fftconv, build(10, 6, strips, {tf.ROWS_PER_STRIP: 4, tf.COMPRESSION: tf.DEFLATE})), pixels[:6])


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("bits", [1, 2, 3, 7, 8, 10, 12, 24, 31])
@pytest.mark.parametrize("min_is_white", [False, True])
def test_depths(fftconv, rng, bits, min_is_white, order):
    highest = 2**bits - 1
    samples = rng.integers(0, highest, (7, 13), endpoint=True)
    stored = pack_bits(samples, bits)
    if (bits, order) == (24, ">"):  # as GDAL writes it: libtiff swaps each triple of the stream
        stored = np.frombuffer(stored, "u1").reshape(-1, 3)[:, ::-1].tobytes()
    source = build(13, 7, [stored], {tf.BITS: bits, tf.PHOTOMETRIC: int(not min_is_white)}, order)
    want = highest - samples if min_is_white else samples
    want = np.rint(want * 255 / highest).astype("u1") if bits < 8 else want.astype(np.min_scalar_type(highest))
    same(decoded(fftconv, source), want)
    same(decoded(fftconv, source, "--region=5x3+7+2"), want[2:5, 7:12])


@pytest.mark.parametrize("bits", [4, 10, 12])
def test_opaque_alpha_of_an_odd_depth_stays_opaque(fftconv, bits):
    samples = np.full((3, 4, 2), 2**bits - 1)
    tags = {tf.BITS: [bits] * 2, tf.SAMPLES: 2, 338: 2}
    got = decoded(fftconv, build(4, 3, [pack_bits(samples, bits)], tags), "--alpha=weighted")
    assert (got[..., 1] == np.iinfo(got.dtype).max).all() and (got[..., 0] == max(2**bits - 1, 255)).all()


def test_signed_odd_depth(fftconv, rng):
    samples = rng.integers(-2048, 2048, (5, 7, 3), "i2")
    tags = {tf.BITS: [12] * 3, tf.SAMPLES: 3, tf.SAMPLE_FORMAT: [2] * 3}
    same(decoded(fftconv, build(7, 5, [pack_bits(samples, 12)], tags)), samples)


def test_narrow_floats_widen(fftconv):
    values = np.array([[0, -1.5, 2**-24, 65504, np.nan]], "f4")
    same(decoded(fftconv, fftconv.put("half.tif", values.astype("f2")), "--method=direct"), values)
    source = build(2, 1, [bytes.fromhex("3f0000 c04000")], {tf.BITS: 24, tf.SAMPLE_FORMAT: 3}, ">")
    same(decoded(fftconv, source), np.array([[1, -2.5]], "f4"))


def test_no_photometric_is_min_is_black(fftconv):
    assert decoded(fftconv, build(2, 1, [b"\1\2"], {tf.PHOTOMETRIC: None})).tolist() == [[1, 2]]


@pytest.mark.parametrize(("bits", "factor"), [(1, 257), (4, 256), (8, 1), (16, 257)])
def test_palette_becomes_rgb(fftconv, rng, bits, factor):
    colours, indices = fftconv.noise((2**bits, 3), "u1"), rng.integers(2**bits, size=(6, 11))
    tags = {tf.BITS: bits, tf.PHOTOMETRIC: 3, tf.COLOUR_MAP: colours.T.ravel().astype(int) * factor}
    same(decoded(fftconv, build(11, 6, [pack_bits(indices, bits)], tags, ">")), colours[indices])


def test_palette_with_alpha(fftconv):
    colours, samples = fftconv.noise((256, 3), "u1"), fftconv.noise((6, 11, 2), "u1")
    tags = {tf.SAMPLES: 2, tf.PHOTOMETRIC: 3, tf.COLOUR_MAP: colours.T.ravel().astype(int) * 257, tf.EXTRA_SAMPLES: 2}
    same(
        decoded(fftconv, build(11, 6, [samples.tobytes()], tags)),
        np.dstack([colours[samples[..., 0]], samples[..., 1]]),
    )
    assert first_page(fftconv.folder / "out.tif").extrasamples == (2,)


@pytest.mark.parametrize(("across", "down"), [(1, 1), (2, 1), (2, 2), (4, 2)])
def test_ycbcr_becomes_rgb(fftconv, across, down):
    units = fftconv.noise((4, 5, across * down + 2), "u1")
    luma = units[..., :-2].reshape(4, 5, down, across).swapaxes(1, 2).reshape(4 * down, -1)
    blue, red = (units[..., i].repeat(down, 0).repeat(across, 1) - 128.0 for i in (-2, -1))
    want = np.dstack([luma + 1.402 * red, luma - 0.34414 * blue - 0.71414 * red, luma + 1.772 * blue]).clip(0, 255)
    height, width = 3 * down + 1, 4 * across + 1
    tags = {tf.SAMPLES: 3, tf.PHOTOMETRIC: 6, tf.SUBSAMPLING: [across, down], tf.ROWS_PER_STRIP: 2 * down}
    got = decoded(fftconv, build(width, height, [units[:2].tobytes(), units[2:].tobytes()], tags))
    assert np.abs(got - want[:height, :width]).max() <= 1


@pytest.mark.parametrize("planar", ["contig", "separate"])
@pytest.mark.parametrize("options", [{"rowsperstrip": 7}, {"tile": (16, 16), "compression": "zlib"}], ids=str)
def test_ycbcr_is_not_turned_by_its_orientation(fftconv, planar, options):
    luma = fftconv.noise((20, 37), "u1")
    samples = np.stack([luma, *np.full((2, 20, 37), 128, "u1")], 0 if planar == "separate" else -1)
    tags = {"photometric": "ycbcr", "subsampling": (1, 1), "extratags": [(274, "H", 1, 3, True)]}
    tifffile.imwrite(fftconv.folder / "in.tif", samples, planarconfig=planar, **tags, **options)
    same(decoded(fftconv, "in.tif"), np.dstack([luma] * 3))


@pytest.mark.parametrize(
    ("photometric", "extras"), [("separated", ()), ("separated", (2,)), ("rgb", (0, 1)), ("minisblack", (0, 0, 2, 0))]
)
def test_kinds_of_channels_are_kept(fftconv, photometric, extras):
    pixels = fftconv.noise((9, 12, 5 if extras else 4), "u1")
    page = first_page(copy(fftconv, fftconv.put("in.tif", pixels, photometric=photometric, extrasamples=extras)))
    assert (page.photometric.name.lower(), page.extrasamples) == (photometric, extras)
    same(fftconv.get("out.tif"), pixels)


def test_lab_is_averaged_with_its_signs(fftconv):
    lab = np.array([[[200 - 256, -3, 5], [100, 1, -9]]], "i1").view("u1")
    got = fftconv.convolve(lab, "0.5,0.5", "--mode=valid", photometric="cielab")
    assert got.view("i1").ravel().tolist() == [150 - 256, -1, -2]
    assert first_page(fftconv.folder / "out.tif").photometric == tifffile.PHOTOMETRIC.CIELAB


def test_pages_may_differ_and_reduced_ones_are_dropped(fftconv):
    pages = [fftconv.noise((20, 31), "u1"), fftconv.noise((9, 7, 3), "u2"), fftconv.noise((40, 40))]
    with tifffile.TiffWriter(fftconv.folder / "in.tif") as tiff:
        for page, compression in zip(pages, [None, "zlib", None]):
            tiff.write(page, compression=compression, subifds=1, metadata=None)
            tiff.write(page[::2, ::2], subfiletype=1, metadata=None)
            tiff.write(page[::4, ::4], subfiletype=1, metadata=None)
    with tifffile.TiffFile(copy(fftconv, "in.tif")) as tiff:
        assert [page.subifds for page in tiff.pages] == [None] * 3
    for got, want in zip(imagefiles.read_pages(fftconv.folder / "out.tif"), pages, strict=True):
        same(got, want)


@pytest.mark.parametrize("options", [{}, {"tile": (16, 32), "compression": "zlib"}], ids=str)
@pytest.mark.parametrize("dtype", ["u1", "f8"])
def test_mask_page_hides_pixels_and_is_kept(fftconv, options, dtype):
    shown = fftconv.noise((50, 70)) > 0.3
    with tifffile.TiffWriter(fftconv.folder / "in.tif") as tiff:
        tiff.write(np.where(shown, 100, 7).astype(dtype), metadata=None, **options)
        tiff.write(shown, photometric="mask", subfiletype=4, rowsperstrip=9, metadata=None)
    with tifffile.TiffFile(copy(fftconv, "in.tif")) as tiff:
        assert tiff.pages[1].is_mask and (tiff.pages[1].asarray() == shown).all()
    fftconv.run("-k", "box:3", "-o", "out.tif", "in.tif")
    assert np.allclose(fftconv.get("out.tif")[shown], 100)
    assert tf.gdalinfo(fftconv, "out.tif")["bands"][0]["mask"]["flags"] == ["PER_DATASET"]


@pytest.mark.parametrize(("nodata", "compression"), [(None, 1), ("9", tf.DEFLATE)])
def test_sparse_chunks_are_nodata_or_zero(fftconv, nodata, compression):
    strip = zlib.compress(b"\1\2") if compression == tf.DEFLATE else b"\1\2"
    tags = {tf.ROWS_PER_STRIP: 1, tf.OFFSETS: [0, 8], tf.COMPRESSION: compression, tf.GDAL_NODATA: nodata}
    assert decoded(fftconv, build(2, 2, [b"", strip], tags)).tolist() == [[int(nodata or 0)] * 2, [1, 2]]


@pytest.mark.parametrize(
    "tags",
    [
        {tf.PHOTOMETRIC: 0},
        {tf.PHOTOMETRIC: 3, tf.COLOUR_MAP: np.arange(768) * 80 + 300},
        {tf.GDAL_ITEMS: '<Item sample="0" role="offset">-128</Item>'},
    ],
    ids=["min-is-white", "palette", "signed by an offset"],
)
def test_sparse_chunks_mean_what_stored_zeros_do(fftconv, tags):
    pixels = decoded(fftconv, build(2, 2, [b"", bytes(2)], tags | {tf.ROWS_PER_STRIP: 1, tf.OFFSETS: [0, 8]}))
    assert pixels[1].all()
    same(pixels[0], pixels[1])


def test_junk_tags_cost_no_pixels(fftconv):
    junk = {0: 0, 274: 9, 296: 7, 65000: "private", 65001: []}
    assert decoded(fftconv, build(2, 1, [b"\1\2"], junk)).tolist() == [[1, 2]]


@pytest.mark.parametrize("dtype", ["i8", "u8"])
@pytest.mark.parametrize("options", [{}, {"byteorder": ">", "compression": "zlib", "tile": (16, 16)}], ids=str)
def test_64_bit_integers_become_f64(fftconv, dtype, options):
    pixels = np.array([[-(2**40), 5, 2**52]] * 2).astype(dtype)
    same(decoded(fftconv, fftconv.put("in.tif", pixels, **options), "--method=direct"), pixels.astype("f8"))


def test_odd_depth_has_its_own_white(fftconv):
    source = build(2, 1, [tf.pack_bits(np.array([[0, 4095]]), 12)], {tf.BITS: 12})
    assert decoded(fftconv, source, "--rescale", "--type=u8").tolist() == [[0, 255]]


@pytest.mark.parametrize("options", [{}, {"compression": "zlib", "tile": (16, 16)}], ids=str)
def test_halves_are_written_with_their_mask(fftconv, options):
    pixels, shown = fftconv.noise((20, 30, 3)), fftconv.noise((20, 30)) > 0.3
    with tifffile.TiffWriter(fftconv.folder / "in.tif") as tiff:
        tiff.write(pixels, photometric="rgb", metadata=None, **options)
        tiff.write(shown, subfiletype=4, metadata=None)
    same(fftconv.get(copy(fftconv, "in.tif", "--type=f16").name)[shown], pixels.astype("f2")[shown])
    same(tifffile.imread(fftconv.folder / "out.tif", key=1), shown)


def test_zstd_frames_state_their_size(fftconv):
    path = copy(fftconv, fftconv.put("in.tif", gradient(70, 90)), "--compress=zstd")
    descriptor = path.read_bytes()[first_page(path).dataoffsets[0] + 4]
    assert descriptor >> 5 != 0  # the flags for the size, and for a single segment


@pytest.mark.parametrize(("rows", "padding", "status"), [(24, b"", 0), (32, b"spare" * 9, 0), (16, b"", 1)])
def test_jpeg_of_an_edge_tile_need_only_cover_the_image(fftconv, rows, padding, status):
    stream = io.BytesIO()
    Image.fromarray(np.full((rows, 24), 90, "u1")).resize((rows if padding else 24, rows)).save(stream, "JPEG")
    tile = stream.getvalue()[:-2] + padding + b"\xff\xd9"
    tags = {tf.COMPRESSION: 7, tf.OFFSETS: None, tf.LENGTHS: None, 322: 32, 323: 32, 324: 8, 325: len(tile)}
    (fftconv.folder / "in.tif").write_bytes(build(24, 24, [tile], tags))
    fftconv.run("-k", "identity", "-o", "out.tif", "in.tif", status=status)
    assert status or (fftconv.get("out.tif") == 90).all()


def test_in_place_spares_the_layers_of_photoshop(fftconv):
    layers = 37724, 7, None, b"Adobe Photoshop Document Data Block\08BIMLayr\0\0\0\0", True
    fftconv.put("in.tif", fftconv.noise((20, 30), "u1"), extratags=[layers])
    fftconv.refuse("-k", "box:3", "--in-place", "-o", "in.tif", "in.tif", naming="further images")
    fftconv.run("-k", "box:3", "-o", "out.tif", "in.tif")


@pytest.mark.parametrize(("shape", "kind", "status"), [((10, 15), 1, 0), ((20, 30), 0, (1, 2))])
def test_in_place_drops_a_pyramid_but_no_picture(fftconv, shape, kind, status):
    with tifffile.TiffWriter(fftconv.folder / "in.tif") as tiff:
        tiff.write(fftconv.noise((20, 30)), subifds=1)
        tiff.write(fftconv.noise(shape), subfiletype=kind)
    fftconv.run("-k", "box:3", "--in-place", "-o", "in.tif", "in.tif", status=status)
    assert bool(first_page(fftconv.folder / "in.tif").subifds) == bool(status)
