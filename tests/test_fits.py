"""FITS, judged by astropy and fitsverify."""

import gzip
import math
import os
import shutil
import subprocess
import zlib

import numpy as np
import pytest
import tifffile

from harness import need
from reference import agree_all

fits = pytest.importorskip("astropy.io.fits")
wcs = pytest.importorskip("astropy.wcs")

SKY = {"CTYPE1": "RA---TAN", "CTYPE2": "DEC--TAN", "CRVAL1": 150.0, "CRVAL2": 2.0, "CRPIX1": 10.25, "CRPIX2": -3.5}
SKY |= {"CD1_1": -1e-4, "CD1_2": 2e-5, "CD2_1": 2e-5, "CD2_2": 1e-4}


def save(fftconv, *hdus, name="in.fits", **options):
    fits.HDUList(list(hdus)).writeto(fftconv.folder / name, overwrite=True, **options)
    return name


def load(fftconv, name="out.fits"):
    """The HDUs of a file in which fitsverify, if it is installed, finds no error."""
    path = fftconv.folder / name
    if shutil.which("fitsverify"):
        report = subprocess.run(["fitsverify", "-e", path], capture_output=True, text=True, check=False)
        assert report.returncode == 0, report.stdout + report.stderr
    return fits.HDUList.fromstring(path.read_bytes(), uint=True)


def convolve(fftconv, source, *flags, kernel="identity"):
    fftconv.run("-k", kernel, *flags, "-o", "out.fits", source)
    return load(fftconv)


def with_cards(hdu, **cards):
    hdu.header.update(cards)
    return hdu


def as_type(dtype):
    return f"--type={dtype[0]}{8 * int(dtype[1])}"


def is_compressed(hdu):
    return isinstance(hdu, fits.CompImageHDU)


@pytest.mark.parametrize("dtype", ["u1", "i1", "u2", "i2", "u4", "i4", "f4", "f8"])
def test_types(fftconv, dtype):
    pixels, kernel = fftconv.noise((23, 37), dtype), fftconv.kernel((4, 5))
    source = save(fftconv, fits.PrimaryHDU(pixels))
    result = convolve(fftconv, source, kernel=fftconv.put("k.npy", kernel))[0]
    assert result.header["BITPIX"] == (-64 if dtype in ("u4", "i4", "f8") else -32)
    agree_all(result.data, pixels, kernel)
    assert np.array_equal(convolve(fftconv, source, as_type(dtype), "--method=direct")[0].data, pixels)


@pytest.mark.parametrize("dtype", ["u1", "u2", "i2", "i4", "f4", "f8"])
def test_compressed_output_loses_nothing(fftconv, dtype):
    pixels = fftconv.noise((150, 900, 2), dtype)
    fftconv.run("-k", "identity", "--method=direct", "-o", "out.fits.fz", fftconv.put("in.npy", pixels))
    result = load(fftconv, "out.fits.fz")[1]
    assert is_compressed(result) and np.array_equal(result.data, np.moveaxis(pixels, 2, 0))
    again = convolve(fftconv, "out.fits.fz", as_type(dtype), "--method=direct", "--compress=none")[1]
    assert not is_compressed(again) and np.array_equal(again.data, result.data)


def test_scale_and_blank(fftconv):
    stored = fftconv.noise((20, 30), "i2") | 1
    stored[3, 4] = -998
    source = save(fftconv, with_cards(fits.PrimaryHDU(stored.copy()), BSCALE=0.5, BZERO=1500.0, BLANK=-998))
    result = convolve(fftconv, source)[0]
    np.testing.assert_allclose(result.data, np.where(stored == -998, np.nan, stored * 0.5 + 1500), 1e-6)
    assert not {"BSCALE", "BZERO", "BLANK"} & set(result.header)


def test_blank_of_unsigned_samples_is_a_stored_value(fftconv):
    pixels = np.array([[5, 65535, 32767]], "u2")
    source = save(fftconv, with_cards(fits.PrimaryHDU(pixels), BLANK=32767))
    np.testing.assert_allclose(convolve(fftconv, source)[0].data, [[5, np.nan, 32767]])
    assert convolve(fftconv, source, "--type=u16", "--output-nodata=0")[0].header["BLANK"] == -32768


@pytest.mark.parametrize("shape", [(3, 2, 9, 11), (1, 1, 9, 11), (2, 9, 1), (11,)])
def test_planes_are_pages_and_axes_are_kept(fftconv, shape):
    cube, kernel = fftconv.noise(shape), fftconv.kernel((3, 4))
    result = convolve(fftconv, save(fftconv, fits.PrimaryHDU(cube)), kernel=fftconv.put("k.npy", kernel))[0].data
    assert result.shape == shape
    plane = np.atleast_2d(cube).shape[-2:]
    agree_all(np.dstack(result.reshape(-1, *plane)), np.dstack(cube.reshape(-1, *plane)), kernel)


def test_like_pages_make_a_cube_and_others_extensions(fftconv):
    pages = [fftconv.noise((6, 7), "u2"), fftconv.noise((6, 7), "u2"), fftconv.noise((4, 5), "u1")]
    with tifffile.TiffWriter(fftconv.folder / "in.tif") as tiff:
        for page in pages:
            tiff.write(page, metadata=None)
    cube, extension = convolve(fftconv, "in.tif")
    assert np.array_equal(cube.data, pages[:2]) and np.array_equal(extension.data, pages[2])


def test_weighted_integer_pages_make_a_cube(fftconv):
    pages = fftconv.noise((5, 6, 7), "u2")
    weights = fftconv.put("weights.npy", np.ones((6, 7)))
    tifffile.imwrite(fftconv.folder / "in.tif", pages, photometric="minisblack")
    (cube,) = convolve(fftconv, "in.tif", "--weight", weights)
    assert np.array_equal(cube.data, pages)


@pytest.fixture
def mosaic(fftconv):
    """A header, images SCI, ERR and SCI, and a table."""
    images = [fits.ImageHDU(fftconv.noise((8, 9)), name=name, ver=n) for n, name in enumerate(["SCI", "ERR", "SCI"], 1)]
    table = fits.TableHDU.from_columns([fits.Column("X", "I5", array=[1, 2])], name="STARS")
    return save(fftconv, with_cards(fits.PrimaryHDU(), EXPTIME=30), *images, table, checksum=True)


def hdu_bytes(fftconv, name):
    content = fftconv.files()[name]
    with fits.open(fftconv.folder / name) as hdus:
        places = [hdus.fileinfo(n) for n in range(len(hdus))]
    return [content[place["hdrLoc"] : place["datLoc"] + place["datSpan"]] for place in places]


@pytest.mark.parametrize(
    ("flags", "changed"),
    [
        ([], [1]),
        (["--hdu=2"], [2]),
        (["--hdu=sci"], [1, 3]),
        (["--hdu=SCI,3"], [3]),
        (["--hdu=ERR", "--hdu=1", "--hdu=SCI,1"], [1, 2]),
        (["--hdu=all"], [1, 2, 3]),
    ],
)
def test_other_hdus_are_copied_unchanged(fftconv, mosaic, flags, changed):
    warning = fftconv.run("-k", "box:3", *flags, "-o", "out.fits", mosaic).stderr
    assert "--hdu" in warning if not flags else warning == ""
    pairs = zip(hdu_bytes(fftconv, mosaic), hdu_bytes(fftconv, "out.fits"), strict=True)
    assert [n for n, (before, after) in enumerate(pairs) if before != after] == changed
    assert "CHECKSUM" not in load(fftconv)[changed[0]].header


@pytest.mark.parametrize("wanted", ["0", "4", "9", "STARS", "DQ", "SCI,2", "SC", "SCIENCE"])
def test_a_wrong_hdu_gets_the_list_of_images(fftconv, mosaic, wanted):
    fftconv.refuse("-k", "box:3", "--hdu=1", f"--hdu={wanted}", "-o", "out.fits", mosaic, naming="1 SCI, 2 ERR, 3 SCI")


@pytest.mark.parametrize(
    ("codec", "dtype"),
    [("RICE_1", "u2"), ("GZIP_1", "i4"), ("HCOMPRESS_1", "i2"), ("PLIO_1", "i2"), ("RICE_1", "f4"), ("GZIP_2", "f8")],
)
def test_tile_compressed_input(fftconv, codec, dtype):
    pixels = (fftconv.noise((2, 48, 64)) * 1000).astype(dtype)
    if pixels.dtype.kind == "f":
        pixels[1, 5, 6] = np.nan
    source = save(fftconv, fits.PrimaryHDU(), fits.CompImageHDU(pixels, fits.Header(SKY), compression_type=codec))
    expected = fits.getdata(fftconv.folder / source)
    result = convolve(fftconv, source)[1]
    assert is_compressed(result) and result.header["CRPIX1"] == SKY["CRPIX1"]
    np.testing.assert_allclose(result.data, expected, 1e-6)
    window = convolve(fftconv, source, "--region=20x9+30+17", "--compress=none")[1]
    np.testing.assert_allclose(window.data, expected[:, 17:26, 30:50], 1e-6)
    assert not [keyword for keyword in window.header if keyword.startswith(("Z", "TF"))]


@pytest.mark.parametrize(("dtype", "height", "width"), [("u1", 5, 4), ("u2", 45, 67), ("i4", 32, 50)])
@pytest.mark.parametrize(("scale", "smooth"), [(0, 0), (-25, 0), (-25, 1)])
def test_hcompress_agrees_with_astropy(fftconv, dtype, height, width, scale, smooth):
    waves = np.sin(np.add.outer(np.arange(height) / 7, np.arange(width) / 5)) * 80 + 110
    pixels = (waves + fftconv.noise(waves.shape) * 20).astype(dtype)
    options = {"hcomp_scale": scale, "hcomp_smooth": smooth}
    source = save(fftconv, fits.PrimaryHDU(), fits.CompImageHDU(pixels, compression_type="HCOMPRESS_1", **options))
    np.testing.assert_array_equal(convolve(fftconv, source)[1].data, fits.getdata(fftconv.folder / source))


@pytest.mark.parametrize(
    ("flag", "shift"),
    [("--mode=same", (0, 0)), ("--mode=valid", (2, 1)), ("--mode=full", (-2, -1)), ("--region=5x5+7+4", (7, 4))],
)
def test_wcs_moves_with_the_pixels(fftconv, flag, shift):
    detector = {"CTYPE1A": "X", "CTYPE2A": "Y", "CRVAL1A": 0.0, "CRVAL2A": 0.0, "CRPIX1A": 3.0}
    hdu = with_cards(fits.PrimaryHDU(fftconv.noise((20, 30))), **SKY, **detector, LTV1=-100.0, LTM1_1=1.0)
    header = convolve(fftconv, save(fftconv, hdu), flag, kernel="box:5,3")[0].header
    for key in " A":
        before, after = (wcs.WCS(cards, key=key, fix=False) for cards in (hdu.header, header))
        np.testing.assert_allclose(after.wcs_pix2world([(0, 0)], 0), before.wcs_pix2world([shift], 0), 0, 1e-11)
    assert (header["LTV1"], header.get("LTV2", 0)) == (-100 - shift[0], -shift[1])


def test_an_inherited_wcs_moves_too(fftconv):
    image = with_cards(fits.ImageHDU(fftconv.noise((20, 30))), INHERIT=True)
    source = save(fftconv, with_cards(fits.PrimaryHDU(), **SKY, CRPIX1A=7.0), image)
    header = convolve(fftconv, source, "--region=9x8+5+3")[1].header
    assert (header["CRPIX1"], header["CRPIX2"]) == (SKY["CRPIX1"] - 5, SKY["CRPIX2"] - 3)
    assert header["CRPIX1A"] == 2
    assert "WCS" in fftconv.run("-k", "box:3", "-o", "out.npy", source).stderr


def test_true_cards_stay_and_stale_ones_go(fftconv):
    hdu = with_cards(fits.PrimaryHDU(fftconv.noise((9, 9))), DATAMIN=0.0, DATAMAX=1.0, DATASEC="[1:9,1:9]")
    kept = {
        "OBJECT": "Barnard's star",
        "LONGSTRN": "OGIP 1.0",
        "NOTE": "long " * 40 + "text",
        "HIERARCH ESO DET GAIN": 2.5,
    }
    hdu.header.update(kept, HISTORY="flat-fielded")
    source = save(fftconv, hdu, checksum=True)
    header = convolve(fftconv, source)[0].header
    assert {key: header[key] for key in kept} == kept and header["HISTORY"][0] == "flat-fielded"
    assert "DATASEC" in header and not {"DATAMIN", "DATAMAX", "CHECKSUM", "DATASUM"} & set(header)
    assert "DATASEC" not in convolve(fftconv, source, "--region=4x4+1+1")[0].header


def test_losing_the_wcs_earns_a_warning(fftconv):
    source = save(fftconv, with_cards(fits.PrimaryHDU(fftconv.noise((9, 9))), **SKY))
    assert "WCS" in fftconv.run("-k", "box:3", "-o", "out.npy", source).stderr
    assert fftconv.run("-k", "box:3", "-o", "out.fits", source).stderr == ""


@pytest.mark.parametrize("name", ["a[1].fits", "!a.fits", "mem:a.fits", "a.fits+1", " a(b).fits", "stdin"])
def test_a_file_name_is_only_a_file_name(fftconv, name):
    pixels = fftconv.noise((5, 6))
    (fftconv.folder / save(fftconv, fits.PrimaryHDU(pixels))).rename(fftconv.folder / name)
    fftconv.run("-k", "identity", "--gain=2", "--in-place", "-o", name, name)
    assert list(fftconv.files()) == [name]
    np.testing.assert_allclose(fits.HDUList.fromstring(fftconv.files()[name])[0].data, 2 * pixels, 1e-6)


def test_a_gzipped_twin_does_not_stand_in(fftconv, mosaic):
    (fftconv.folder / "x.fits.gz").write_bytes(gzip.compress(fftconv.files()[mosaic]))
    fftconv.refuse("-k", "box:3", "-o", "out.fits", "x.fits", naming="No such file")


def test_missing_padding_and_filler_are_harmless(fftconv):
    pixels = fftconv.noise((5, 6), "u1")
    source = save(fftconv, fits.PrimaryHDU(pixels))
    content = fftconv.files()[source]
    for variant in content[: 2880 + pixels.size], content + bytes(2880), content + b"\n":
        (fftconv.folder / source).write_bytes(variant)
        np.testing.assert_allclose(convolve(fftconv, source)[0].data, pixels, 1e-6)


@pytest.mark.parametrize("size", [100, 2880 + 3, 2880 + 500, 2 * 2880 + 100, 5 * 2880 + 900, 8 * 2880 + 5])
def test_truncation_in_any_hdu_is_an_error(fftconv, mosaic, size):
    (fftconv.folder / mosaic).write_bytes(fftconv.files()[mosaic][:size])
    fftconv.refuse("-k", "box:3", "-o", "out.fits", mosaic, naming="truncated")


@pytest.mark.parametrize("options", ["-r -w", "-r -t 17,9,2", "-g2 -t 20,20", "-g1 -q 0", "-r -qz 4", "-r -q0 4"])
def test_floats_from_fpack(fftconv, options):
    need("fpack")
    pixels = np.linspace(1, 2, 170, dtype="f4") + fftconv.noise((3, 70, 170)) / 100
    pixels[:, 5:9], pixels[:, 11, 3:20], pixels[:, 14, 4] = 7, 0, np.nan
    source = save(fftconv, fits.PrimaryHDU(pixels))
    subprocess.run(["fpack", *options.split(), "-Y", source], cwd=fftconv.folder, capture_output=True, check=True)
    np.testing.assert_allclose(convolve(fftconv, source + ".fz")[1].data, pixels, 0, 0.02)


def test_a_packed_primary_image_unpacks_as_one(fftconv):
    need("fpack", "funpack")
    pixels = fftconv.noise((9, 11), "i2")
    subprocess.run(["fpack", save(fftconv, fits.PrimaryHDU(pixels))], cwd=fftconv.folder, check=True)
    convolve(fftconv, "in.fits.fz")
    subprocess.run(["funpack", "-O", "plain.fits", "out.fits"], cwd=fftconv.folder, check=True)
    (primary,) = load(fftconv, "plain.fits")
    np.testing.assert_array_equal(primary.data, pixels)


def compressed(fftconv, codec):
    """The bytes of a file, and the offsets of its table and its heap."""
    pixels = np.repeat(fftconv.noise((32, 10), "u1"), 4, axis=1).astype("i4")
    source = save(fftconv, fits.PrimaryHDU(), fits.CompImageHDU(pixels, compression_type=codec))
    return fftconv.files()[source], 5760, 5760 + 8 * (2 if codec == "HCOMPRESS_1" else 32)


def refuse_patched(fftconv, content, offset, patch):
    (fftconv.folder / "in.fits").write_bytes(content[:offset] + patch + content[offset + len(patch) :])
    fftconv.refuse("-k", "box:3", "-o", "out.fits", "in.fits", naming="corrupt", status=1)


@pytest.mark.parametrize("codec", ["RICE_1", "GZIP_1", "HCOMPRESS_1", "PLIO_1"])
def test_damaged_tiles_are_an_error(fftconv, codec):
    content, table, heap = compressed(fftconv, codec)
    refuse_patched(fftconv, content, table, b"\0\0\0\3")
    refuse_patched(fftconv, content, table + 4, b"\0\1\0\0")
    refuse_patched(fftconv, content, heap + 2, b"\xff" * 12)


def test_hcompress_stays_within_its_tile(fftconv):
    content, table, heap = compressed(fftconv, "HCOMPRESS_1")
    length = int.from_bytes(content[table : table + 4], "big")
    for cut in (25, length // 2, length - 1):
        refuse_patched(fftconv, content, table, cut.to_bytes(4, "big"))
    refuse_patched(fftconv, content, heap + 6, b"\0\0\0\1")
    refuse_patched(fftconv, content, heap + 14, b"\x7f")
    refuse_patched(fftconv, content, heap + 22, b"\x40")


@pytest.mark.parametrize(
    ("keyword", "value"), [("ZTILE1", 0), ("ZTILE2", 0), ("ZVAL1", 0), ("ZVAL2", 3), ("ZNAXIS1", 20)]
)
def test_damaged_tiling_is_an_error(fftconv, keyword, value):
    content = compressed(fftconv, "RICE_1")[0]
    refuse_patched(fftconv, content, content.index(f"{keyword:8}=".encode()) + 10, b"%20d" % value)


@pytest.mark.parametrize("spelling", ["ZTILE1  = ", "ztile1  = ", "ZTILE1="])
@pytest.mark.parametrize("value", ["0", "'" + "not a number " * 4 + "'", "9" * 50], ids=["zero", "text", "digits"])
def test_damaged_values_are_an_error_however_the_card_is_spelled(fftconv, spelling, value):
    content = compressed(fftconv, "RICE_1")[0]
    refuse_patched(fftconv, content, content.index(b"ZTILE1  ="), f"{spelling + value:80}".encode())


def test_a_file_without_images_is_refused(fftconv):
    fftconv.refuse("-k", "box:3", "-o", "out.fits", save(fftconv, fits.PrimaryHDU()), naming="no image")


@pytest.mark.parametrize("card", [b"BITPIX  = 12", b"NAXIS   = 1000", b"NAXIS1  = -9", b"NAXIS2  = 2.5", b"NAXIS2"])
def test_a_damaged_shape_is_an_error(fftconv, card):
    source = save(fftconv, fits.PrimaryHDU(fftconv.noise((9, 9))))
    content = fftconv.files()[source]
    refuse_patched(fftconv, content, content.index(card[:8].ljust(8)), card.ljust(80))


def test_a_lost_end_card_is_an_error(fftconv, mosaic):
    content = fftconv.files()[mosaic]
    refuse_patched(fftconv, content, content.index(b"END     "), b"   ")


def test_flags_are_smoothed_only_when_named(fftconv):
    planes = [fits.ImageHDU(fftconv.noise((8, 9)), name=name) for name in ("DQ", "SCI", "WHT")]
    source = save(fftconv, fits.PrimaryHDU(), *planes)
    for flags, changed in ([], ["SCI"]), (["--hdu=all"], ["SCI", "WHT"]), (["--hdu=dq"], ["DQ"]):
        result = convolve(fftconv, source, *flags, kernel="box:3")
        assert [plane.name for plane in planes if (result[plane.name].data != plane.data).any()] == changed


def test_images_that_keep_the_old_frame_earn_a_warning(fftconv, mosaic):
    for flag in "--mode=valid", "--region=4x4+0+0":
        assert "1 of the 3 images" in fftconv.run("-k", "box:3", flag, "--hdu=SCI", "-o", "out.fits", mosaic).stderr
        assert fftconv.run("-k", "box:3", flag, "--hdu=all", "-o", "out.fits", mosaic).stderr == ""


def test_an_unknown_compression_matters_only_if_chosen(fftconv):
    pixels = fftconv.noise((8, 9), "i2")
    source = save(fftconv, fits.PrimaryHDU(pixels), fits.CompImageHDU(pixels))
    content = fftconv.files()[source].replace(b"RICE_1", b"JPEGLS")
    (fftconv.folder / source).write_bytes(content)
    fftconv.run("-k", "identity", "--hdu=0", "-o", "out.fits", source)
    assert fftconv.files()["out.fits"].endswith(content[content.index(b"XTENSION") :])
    fftconv.refuse("-k", "identity", "--hdu=1", "-o", "out.fits", source, naming="JPEGLS")


def test_standard_input_need_not_be_a_file_that_we_may_open(fftconv):
    pixels = fftconv.noise((5, 6))
    path = fftconv.folder / save(fftconv, fits.PrimaryHDU(pixels))
    prefix = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"] if os.geteuid() == 0 else []
    need(*prefix[:1])
    if subprocess.run([*prefix, "true"], check=False).returncode:
        pytest.skip("root cannot give up its privileges here")
    with path.open("rb") as source:
        path.chmod(0)
        done = subprocess.run(prefix + fftconv.command("-k", "identity"), stdin=source, capture_output=True, check=True)
    np.testing.assert_allclose(fits.HDUList.fromstring(done.stdout)[0].data, pixels, 1e-6)


@pytest.mark.parametrize("dtype", ["i8", "u8"])
def test_64_bit_integers_are_read_as_f64(fftconv, dtype):
    pixels = np.array([[-5 if dtype == "i8" else 0, 1, 2**40 + 1], [7, 2**53 - 1, np.iinfo(dtype).max]], dtype)
    hdu = with_cards(fits.PrimaryHDU(pixels.copy()), BLANK=7 if dtype == "i8" else 7 - 2**63)
    result = convolve(fftconv, save(fftconv, hdu), "--method=direct")[0]
    np.testing.assert_allclose(result.data, np.where(pixels == 7, np.nan, pixels.astype("f8")), 1e-15)


@pytest.mark.parametrize("codec", ["GZIP_1", "GZIP_2"])
def test_64_bit_integers_in_tiles(fftconv, codec):
    pixels = fftconv.noise((6, 7), "u4").astype("i8") << 20
    # Older versions of astropy compress them only when they pose as floats.
    hdu = fits.CompImageHDU(pixels.view("f8").copy(), compression_type=codec, quantize_level=0)
    path = fftconv.folder / save(fftconv, fits.PrimaryHDU(), hdu)
    path.write_bytes(path.read_bytes().replace(b"ZBITPIX = %20d" % -64, b"ZBITPIX = %20d" % 64))
    np.testing.assert_array_equal(convolve(fftconv, path.name, "--method=direct")[1].data, pixels)


def gzip_members(content):
    return b"".join(gzip.compress(content[start : start + 5000]) for start in range(0, len(content), 5000))


@pytest.mark.parametrize("pack", [gzip.compress, gzip_members, lambda content: gzip.compress(content) + bytes(99)])
def test_gzipped_input(fftconv, pack):
    source = save(fftconv, fits.PrimaryHDU(fftconv.noise((200, 400))), fits.ImageHDU(fftconv.noise((5, 6))))
    expected = fftconv.run("-k", "box:3", source).stdout
    (fftconv.folder / "in.fits.gz").write_bytes(packed := pack(fftconv.files()[source]))
    assert fftconv.run("-k", "box:3", "in.fits.gz").stdout == expected
    assert fftconv.run("-k", "box:3", stdin=packed).stdout == expected


def test_gzipped_kernel(fftconv):
    kernel = fftconv.kernel((3, 4))
    np.testing.assert_allclose(fftconv.weights(save(fftconv, fits.PrimaryHDU(kernel), name="k.fits.gz")), kernel)


def test_damaged_or_foreign_gzip_is_an_error(fftconv, mosaic):
    packed = gzip.compress(fftconv.files()[mosaic])
    wrong_sum = packed[:-8] + bytes([packed[-8] ^ 1]) + packed[-7:]
    for content, cause in (packed[:-3], "truncated"), (wrong_sum, "checksum"), (gzip.compress(b"P5 1 1 9 x"), "zcat"):
        fftconv.refuse("-k", "box:3", "-o", "out.fits", stdin=content, naming=cause)


@pytest.mark.parametrize("shape", [(300, 400), (30, 40, 3)])
@pytest.mark.parametrize("flags", [[], ["--compress=deflate:9"]])
def test_gzipped_output_is_one_member(fftconv, shape, flags):
    source = fftconv.put("in.npy", fftconv.noise(shape))
    fftconv.run("-k", "identity", "--method=direct", "-o", "out.fits", source)
    fftconv.run("-k", "identity", "--method=direct", *flags, "-o", "out.fits.gz", source)
    assert zlib.decompress(fftconv.files()["out.fits.gz"], wbits=31) == fftconv.files()["out.fits"]


def test_reserved_keywords_do_not_reach_a_compressed_image(fftconv):
    need("funpack")
    pixels = fftconv.noise((9, 11))
    source = save(fftconv, with_cards(fits.PrimaryHDU(pixels), ZSCALE=3.0, ZTILE1=2, TFIELDX=4, TZERO1=5))
    (fftconv.folder / source).write_bytes(fftconv.files()[source].replace(b"TFIELDX", b"TFIELDS"))
    assert "ZSCALE" in fftconv.run("-k", "identity", "--method=direct", "-o", "out.fits.fz", source).stderr
    subprocess.run(["funpack", "out.fits.fz"], cwd=fftconv.folder, check=True)
    np.testing.assert_array_equal(load(fftconv)[-1].data, pixels)


def test_compressed_images_have_no_more_axes_than_funpack_reads(fftconv):
    need("funpack")
    cube = fftconv.noise((2, 1, 1, 2, 3, 4))
    fftconv.run("-k", "identity", "--method=direct", "-o", "out.fits.fz", save(fftconv, fits.PrimaryHDU(cube)))
    subprocess.run(["funpack", "out.fits.fz"], cwd=fftconv.folder, check=True)
    np.testing.assert_array_equal(load(fftconv)[-1].data, cube)
    fftconv.refuse("-k", "identity", "-o", "no.fits.fz", save(fftconv, fits.PrimaryHDU(cube[None])), naming="6 axes")


@pytest.mark.parametrize("corner", [(1, 0), (0, 3), (5, 1), (2, 2)])
@pytest.mark.parametrize("pattern", ["RGGB", "GGRGGBGGBGGRBRGRBGGGBGGRGGRGGBRBGBRG"])
def test_the_colour_filters_follow_a_crop(fftconv, corner, pattern):
    side, (x, y) = math.isqrt(len(pattern)), corner
    colours = np.tile(np.frombuffer(pattern.encode(), "u1").reshape(side, side), (6, 6))
    source = save(fftconv, with_cards(fits.PrimaryHDU(colours), BAYERPAT=pattern, XBAYROFF=0))
    result = convolve(fftconv, source, f"--region=6x6+{x}+{y}", "--type=u8")[0]
    assert result.header["BAYERPAT"].encode() == result.data[:side, :side].tobytes() and result.header["XBAYROFF"] == 0


def test_filter_offsets_move_where_there_is_no_pattern(fftconv):
    source = save(fftconv, with_cards(fits.PrimaryHDU(fftconv.noise((9, 9))), BAYERPAT="TRUE", XBAYROFF=0, YBAYROFF=1))
    header = convolve(fftconv, source, "--region=4x4+3+1")[0].header
    assert (header["BAYERPAT"], header["XBAYROFF"], header["YBAYROFF"]) == ("TRUE", 1, 0)


def test_strip_drops_text_and_keeps_coordinates(fftconv):
    words = {"OBSERVER": "secret " * 20, "HISTORY": "secret = 1", "COMMENT": "secret", "HIERARCH A B": "secret"}
    image = with_cards(fits.ImageHDU(fftconv.noise((9, 9)), name="SCI"), **SKY, **words, BUNIT="K", GAIN=2.5)
    source = save(fftconv, with_cards(fits.PrimaryHDU(), **words), image, checksum=True)
    header = convolve(fftconv, source, "--strip")["SCI"].header
    assert b"secret" not in fftconv.files()["out.fits"]
    assert {key: header[key] for key in SKY} == SKY and (header["BUNIT"], header["GAIN"]) == ("K", 2.5)


@pytest.mark.parametrize("blocks", [2000, 4000])
def test_a_huge_header_counts_as_memory(fftconv, blocks):
    path = fftconv.folder / save(fftconv, fits.PrimaryHDU(fftconv.noise((5, 6))))
    path.write_bytes(path.read_bytes().replace(b"END     ", b"HISTORY ".ljust(80) * 36 * blocks + b"END     ", 1))
    fftconv.refuse("-k", "box:3", "--memory=24M", "-o", "out.fits", path.name, naming="--memory")
