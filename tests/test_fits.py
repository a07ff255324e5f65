"""FITS, judged by astropy and fitsverify."""

import gzip
import shutil
import subprocess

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


@pytest.mark.parametrize(("flags", "changed"), [([], [1]), (["--hdu=2"], [2]), (["--hdu=sci"], [1, 3])])
def test_other_hdus_are_copied_unchanged(fftconv, mosaic, flags, changed):
    warning = fftconv.run("-k", "box:3", *flags, "-o", "out.fits", mosaic).stderr
    assert "--hdu" in warning if not flags else warning == ""
    pairs = zip(hdu_bytes(fftconv, mosaic), hdu_bytes(fftconv, "out.fits"), strict=True)
    assert [n for n, (before, after) in enumerate(pairs) if before != after] == changed
    assert "CHECKSUM" not in load(fftconv)[changed[0]].header


@pytest.mark.parametrize("wanted", ["0", "4", "9", "STARS", "DQ"])
def test_a_wrong_hdu_gets_the_list_of_images(fftconv, mosaic, wanted):
    fftconv.refuse("-k", "box:3", f"--hdu={wanted}", "-o", "out.fits", mosaic, naming="1 SCI, 2 ERR, 3 SCI")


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
    assert {key: header[key] for key in kept} == kept and list(header["HISTORY"]) == ["flat-fielded"]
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


def test_unsupported_contents_are_refused(fftconv):
    for hdu, cause in (fits.PrimaryHDU(np.zeros((3, 3), "i8")), "64-bit"), (fits.PrimaryHDU(), "no image"):
        fftconv.refuse("-k", "box:3", "-o", "out.fits", save(fftconv, hdu), naming=cause)
