"""What TIFF files say beside their samples: georeference, GDAL's tags, ImageJ, OME, EXIF and the rest."""

import numpy as np
import pytest
import tifffile
from PIL import Image, ImageCms
from PIL.TiffImagePlugin import IFDRational

import tifffiles as tf
from tifffiles import build, copy, decoded, first_page, gdalinfo, text_tag, tool

UTM_KEYS = (34735, "H", 12, (1, 1, 0, 2, 1024, 0, 1, 1, 3072, 0, 1, 32633), True)
WINDOW = "--region=9x8+5+3"


def doubles(tag, *values):
    return tag, "d", len(values), values, True


def gdal_items(*items):
    return text_tag(tf.GDAL_ITEMS, "<GDALMetadata>\n" + "\n".join(items) + "\n</GDALMetadata>")


@pytest.mark.parametrize(
    "placement",
    [
        [doubles(33550, 10, 20, 0), doubles(33922, 2, 1, 0, 5e5, 4e6, 0)],
        [doubles(34264, 8, 6, 0, 5e5, 6, -8, 0, 4e6, 0, 0, 0, 0, 0, 0, 0, 1)],
        [doubles(33550, 10, -20, 0), doubles(33922, 0, 0, 0, 5e5, 4e6, 0)],
    ],
    ids=["tiepoint", "matrix", "negative scale"],
)
def test_grid_moves_with_the_window(fftconv, placement):
    copy(
        fftconv, fftconv.put("in.tif", fftconv.noise((20, 30)), extratags=[UTM_KEYS, *placement], byteorder=">"), WINDOW
    )
    tool(fftconv, "gdal_translate", "-srcwin", 5, 3, 9, 8, "in.tif", "theirs.tif")
    ours, theirs = gdalinfo(fftconv, "out.tif"), gdalinfo(fftconv, "theirs.tif")
    assert ours["geoTransform"] == theirs["geoTransform"]
    assert ours["coordinateSystem"] == gdalinfo(fftconv, "in.tif")["coordinateSystem"]


def test_control_points_and_rpc_move_with_the_window(fftconv):
    points, rpc = doubles(33922, 6, 7, 0, 1, 2, 3, 20, 10, 0, 4, 5, 6), doubles(50844, *range(100, 192))
    tags = first_page(
        copy(fftconv, fftconv.put("in.tif", fftconv.noise((20, 30)), extratags=[points, rpc]), WINDOW)
    ).tags
    assert tags[33922].value == (1, 4, 0, 1, 2, 3, 15, 7, 0, 4, 5, 6)
    assert tags[50844].value == (100, 101, 102 - 3, 103 - 5, *range(104, 192))


def test_lost_georeference_earns_a_warning(fftconv):
    source = fftconv.put("in.tif", fftconv.noise((9, 9), "u1"), extratags=[doubles(33922, 0, 0, 0, 1, 2, 0)])
    assert "georeference" in fftconv.run("-k", "box:3", "-o", "out.png", source).stderr


@pytest.mark.parametrize(
    ("dtype", "text", "value"),
    [
        ("i2", "-9999", -9999),
        ("f4", " -3.4e38 ", -3.4e38),
        ("f4", "-3.40282347e+38", np.finfo("f4").min),
        ("f4", "-3.40282e+38", np.finfo("f4").min),
        ("f8", "-1.79769313486232e+308", np.finfo("f8").min),
        ("f4", "-9999,5", -9999.5),
        ("u1", "1.6", 1),
        ("i2", "void", 0),
        ("i8", "-9999", -9999),
        ("f2", "-9999", -9999),
    ],
)
def test_nodata_is_matched_and_kept(fftconv, dtype, text, value):
    pixels = np.array([[4, value, 4, 4]], dtype)
    assert np.allclose(fftconv.convolve(pixels, "box:3", extratags=[text_tag(tf.GDAL_NODATA, text)]), pixels)
    assert float(first_page(fftconv.folder / "out.tif").tags[tf.GDAL_NODATA].value) == float(pixels[0, 1])


@pytest.mark.parametrize("through_pipe", [False, True])
def test_nodata_values_hide_one_colour(fftconv, through_pipe):
    pixels = np.uint8([[[9, 2, 30], [1, 2, 3], [9, 2, 30], [9, 2, 30]]])
    fftconv.put("in.tif", pixels, extratags=[gdal_items('<Item name="NODATA_VALUES">1 2 3</Item>')])
    fftconv.run("-k", "box:3", "-o", "out.tif", "-" if through_pipe else "in.tif", stdin=fftconv.files()["in.tif"])
    assert np.array_equal(tf.gdal_values(fftconv, "out.tif"), [[9, np.nan, 9, 9]], equal_nan=True)


def test_nodata_that_no_sample_can_have_marks_nothing(fftconv):
    assert tf.GDAL_NODATA not in first_page(copy(fftconv, build(2, 1, [b"\0\xff"], {tf.GDAL_NODATA: "-9999"}))).tags


def test_nodata_follows_stretching_and_inversion(fftconv):
    source = build(2, 1, [b"\x1f"], {tf.BITS: 4, tf.PHOTOMETRIC: 0, tf.GDAL_NODATA: "1"})
    assert decoded(fftconv, source).tolist() == [[238, 0]]
    assert first_page(fftconv.folder / "out.tif").nodata == 238


def test_nodata_of_a_palette_becomes_a_mask(fftconv):
    source = build(3, 1, [b"\0\1\2"], {tf.PHOTOMETRIC: 3, tf.COLOUR_MAP: [9999] * 768, tf.GDAL_NODATA: "1"})
    assert tifffile.imread(copy(fftconv, source), key=1).tolist() == [[True, False, True]]


def test_gdal_scales_are_applied_and_stale_items_go(fftconv):
    pixels = fftconv.noise((8, 9, 2), "i2")
    items = gdal_items(
        '<Item name="SCALE" sample="1" role="scale">0.25</Item>',
        '<Item name="SURVEY">a &lt; b</Item>',
        "<Item role='offset' name='OFFSET' sample='1'>-7</Item>",
        '<Item name="STATISTICS_MEAN" sample="0">12</Item>',
        '<Item name="DESCRIPTION" sample="0" role="description">height</Item>',
    )
    got = decoded(fftconv, fftconv.put("in.tif", pixels, extratags=[items]))
    assert got.dtype == "f4" and np.allclose(got, pixels * [1, 0.25] + [0, -7])
    info = gdalinfo(fftconv, "out.tif")
    assert info["metadata"][""]["SURVEY"] == "a < b" and info["bands"][0]["description"] == "height"
    assert "scale" not in info["bands"][1] and "STATISTICS" not in str(info)


@pytest.mark.parametrize("one_directory", [False, True])
def test_imagej_stack_stays_one_run_of_planes(fftconv, one_directory):
    stack, metadata = fftconv.noise((3, 2, 21, 31), "u1"), {"axes": "ZCYX", "spacing": 0.5, "xorigin": 2.5}
    options = {"imagej": True, "truncate": one_directory, "resolution": (4, 5), "metadata": metadata}
    tifffile.imwrite(fftconv.folder / "in.tif", stack, **options)
    with tifffile.TiffFile(copy(fftconv, "in.tif", "--region=9x7+5+3")) as tiff:
        assert tiff.series[0].axes == "ZCYX" and len(tiff.pages) == (1 if one_directory else 6)
        assert (tiff.imagej_metadata["spacing"], tiff.imagej_metadata["xorigin"]) == (0.5, -2.5)
        assert tiff.pages[0].resolution == (4, 5)
        start = tiff.pages[0].dataoffsets[0]
    window = stack[..., 3:10, 5:14]
    assert (fftconv.folder / "out.tif").read_bytes()[start : start + window.size] == window.tobytes()
    assert np.array_equal(tifffile.imread(copy(fftconv, "in.tif", "--compress=deflate")), stack)


def test_description_copied_with_a_single_plane(fftconv):
    assert decoded(fftconv, build(2, 1, [b"\1\2"], {tf.DESCRIPTION: "ImageJ=1.54\nimages=9\n"})).tolist() == [[1, 2]]


def test_metamorph_stack(fftconv):
    source = build(2, 1, [b"\1\2", b"\3\4"], {tf.OFFSETS: 8, tf.LENGTHS: 2, 33629: [0, 0]})
    assert tifffile.imread(copy(fftconv, source), key=[0, 1]).tolist() == [[[1, 2]], [[3, 4]]]


@pytest.mark.parametrize(("offset", "scale", "dtype"), [(-32768, 1, "i2"), (10, 0.5, "f4")])
def test_imagej_calibration_is_applied_to_every_plane(fftconv, offset, scale, dtype):
    stack, metadata = fftconv.noise((2, 8, 9), "u2"), {"cf": 0, "c0": offset, "c1": scale, "min": 3, "max": 9}
    tifffile.imwrite(fftconv.folder / "in.tif", stack, imagej=True, metadata=metadata)
    with tifffile.TiffFile(copy(fftconv, "in.tif")) as tiff:
        assert tiff.asarray().dtype == dtype and np.allclose(tiff.asarray(), stack * float(scale) + offset)
        assert not metadata.keys() & tiff.imagej_metadata.keys()


@pytest.mark.parametrize("order", "<>")
def test_imagej_extras(fftconv, order):
    tables = [fftconv.noise((3, 256), "u1") for _ in range(2)]
    extras = {"Info": "50 µm", "Labels": ["one", "two"], "Ranges": (1.0, 2.0, 3.0, 4.5), "LUTs": tables}
    tifffile.imwrite(
        fftconv.folder / "in.tif", fftconv.noise((2, 8, 9), "u1"), imagej=True, byteorder=order, metadata=extras
    )
    for flags, ranges in ([], extras["Ranges"]), (["--type=f32"], None):
        with tifffile.TiffFile(copy(fftconv, "in.tif", *flags)) as tiff:
            kept = tiff.imagej_metadata
        assert (kept["Info"], kept["Labels"], kept.get("Ranges")) == (extras["Info"], extras["Labels"], ranges)
        assert np.array_equal(kept["LUTs"], tables)


@pytest.mark.parametrize("dialect", ["imagej", "ome"])
def test_microscopists_palette_is_a_display_table(fftconv, dialect):
    indices, table = fftconv.noise((8, 9), "u1"), fftconv.noise((3, 256), "u2")
    tifffile.imwrite(fftconv.folder / "in.tif", indices, colormap=table, **{dialect: True})
    assert np.array_equal(first_page(copy(fftconv, "in.tif")).colormap, table)
    assert np.array_equal(fftconv.get("out.tif"), indices)
    assert first_page(copy(fftconv, "in.tif", "--type=f32")).photometric == tifffile.PHOTOMETRIC.MINISBLACK


def test_ome_description_follows_size_and_type(fftconv):
    with tifffile.TiffWriter(fftconv.folder / "in.tif", ome=True) as tiff:
        tiff.write(fftconv.noise((2, 5, 20, 30), "u2"), metadata={"axes": "TZYX", "PhysicalSizeX": 0.25})
        tiff.write(fftconv.noise((11, 12), "u1"))
    fftconv.run("-k", "box:5,3", "--mode=valid", "--type=f32", "-o", "out.tif", "in.tif")
    with tifffile.TiffFile(fftconv.folder / "out.tif") as tiff:
        assert [(series.axes, series.shape) for series in tiff.series] == [("TZYX", (2, 5, 18, 26)), ("YX", (9, 8))]
        images = tifffile.xml2dict(tiff.ome_metadata)["OME"]["Image"]
    assert [(image["Pixels"]["Type"], image["Pixels"]["SizeX"]) for image in images] == [("float", 26), ("float", 8)]
    assert images[0]["Pixels"]["PhysicalSizeX"] == 0.25


def test_a_label_that_ome_counts_keeps_its_place(fftconv):
    images = [fftconv.noise(shape, "u1") for shape in [(20, 30), (8, 9), (11, 12)]]
    with tifffile.TiffWriter(fftconv.folder / "in.tif", ome=True) as tiff:
        for number, image in enumerate(images):
            tiff.write(image, subfiletype=int(number == 1))
    with tifffile.TiffFile(copy(fftconv, "in.tif")) as tiff:
        assert [series.asarray().tolist() for series in tiff.series] == [image.tolist() for image in images]


@pytest.mark.parametrize("one_directory", [False, True])
@pytest.mark.parametrize("compress", ["none", "deflate"])
def test_array_shape_follows_the_size(fftconv, one_directory, compress):
    stack = fftconv.noise((2, 5, 20, 30, 3), "u1")
    tifffile.imwrite(fftconv.folder / "in.tif", stack, truncate=one_directory)
    got = tifffile.imread(copy(fftconv, "in.tif", WINDOW, f"--compress={compress}"))
    assert np.array_equal(got, stack[:, :, 3:11, 5:14])


@pytest.mark.parametrize(("planarity", "shape"), [("contig", [8, 9, 20]), ("separate", [20, 8, 9])])
def test_the_shape_of_a_cube_follows_its_planarity(fftconv, planarity, shape):
    cube = fftconv.noise((20, 20, 20), "u1")
    tifffile.imwrite(fftconv.folder / "in.tif", cube, photometric="minisblack", planarconfig=planarity)
    assert str(shape) in first_page(copy(fftconv, "in.tif", WINDOW)).description


def test_the_shape_of_a_palette_goes(fftconv):
    tifffile.imwrite(fftconv.folder / "in.tif", fftconv.noise((20, 30), "u1"), colormap=np.zeros((3, 256), "u2"))
    assert first_page(copy(fftconv, "in.tif")).description == ""


@pytest.mark.parametrize("between", ["tif", "png"])
def test_common_metadata_survives(fftconv, between):
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    xmp = b'<x:xmpmeta xmlns:x="adobe:ns:meta/"/>'
    texts = {
        269: "title",
        270: "what it shows",
        305: "a program",
        306: "2020:01:02 03:04:05",
        315: "who",
        33432: "free",
    }
    tags = [text_tag(*item) for item in texts.items()]
    tags += [(34675, 7, len(profile), profile, True), (700, 1, len(xmp), xmp, True), (274, "H", 1, 6, True)]
    options = {"resolution": (100, 200), "resolutionunit": "CENTIMETER", "software": False}
    fftconv.put("in.tif", fftconv.noise((8, 9, 3), "u1"), extratags=tags, **options)
    page = first_page(copy(fftconv, copy(fftconv, "in.tif", output=f"between.{between}").name))
    assert {tag: page.tags[tag].value for tag in texts} == texts
    assert [page.tags[tag].value for tag in (34675, 700, 274)] == [profile, xmp, 6]
    assert page.get_resolution("CENTIMETER") == (100, 200)


@pytest.mark.parametrize("options", [{}, {"bigtiff": True, "byteorder": ">"}, {"truncate": True}], ids=str)
def test_resolution_stays_exact_on_every_page(fftconv, options):
    resolution = (80, 13), (6153847, 1000000)
    tifffile.imwrite(fftconv.folder / "in.tif", fftconv.noise((2, 8, 9)), resolution=resolution, **options)
    with tifffile.TiffFile(copy(fftconv, "in.tif", "--compress=deflate")) as tiff:
        assert [(page.tags[282].value, page.tags[283].value) for page in tiff.pages] == [resolution] * 2


def test_exif_and_gps_pass_through_tiff(fftconv):
    latitude = (IFDRational(48), IFDRational(51), IFDRational(2958123457, 100000000))
    exif = Image.Exif()
    exif[271], exif[34665], exif[34853] = "maker", {33434: IFDRational(1, 250), 40962: 30}, {1: "N", 2: latitude}
    Image.fromarray(fftconv.noise((20, 30, 3), "u1")).save(fftconv.folder / "in.png", exif=exif)
    tags = first_page(copy(fftconv, "in.png", WINDOW)).tags
    assert tags[34665].value == {"ExposureTime": (1, 250), "PixelXDimension": 9}
    assert tags[34853].value["GPSLatitude"][-2:] == (2958123457, 100000000)
    with Image.open(copy(fftconv, "out.tif", output="back.png")) as image:
        kept = image.getexif()
    assert (kept[271], kept.get_ifd(34665)[33434], kept.get_ifd(34853)[2]) == ("maker", IFDRational(1, 250), latitude)


@pytest.mark.parametrize(("dtype", "order"), [("u1", "<"), ("f4", ">")])
def test_imagej_display_table_serves_any_depth(fftconv, dtype, order):
    table = fftconv.noise((3, 256), "u2")
    tifffile.imwrite(
        fftconv.folder / "in.tif", fftconv.noise((2, 7, 9), dtype), imagej=True, colormap=table, byteorder=order
    )
    page = first_page(copy(fftconv, "in.tif", "--type=u16"))
    assert np.array_equal(page.colormap, table)
    assert [tag.code for tag in page.tags] == sorted(tag.code for tag in page.tags)


def test_planar_stack_with_one_directory(fftconv):
    stack = fftconv.noise((4, 3, 8, 9), "u2")
    tifffile.imwrite(fftconv.folder / "in.tif", stack, truncate=True, photometric="rgb", planarconfig="separate")
    assert np.array_equal(tifffile.imread(copy(fftconv, "in.tif")), stack)


@pytest.mark.parametrize("system", ["EPSG:32633", "EPSG:32633+5773"])
@pytest.mark.parametrize("flags", [[], ["--type=i16"]], ids=["applied", "kept"])
def test_scale_of_a_map_holds_in_gdal(fftconv, system, flags):
    counts = fftconv.noise((8, 9), "i2")
    placement = "-a_srs", system, "-a_ullr", 0, 80, 90, 0, "-a_scale", 0.25, "-a_offset", 500
    tool(fftconv, "gdal_translate", *placement, fftconv.put("raw.tif", counts), "in.tif")
    copy(fftconv, "in.tif", *flags)
    assert np.array_equal(fftconv.get("out.tif"), counts if flags else counts * 0.25 + 500)
    assert np.array_equal(tf.gdal_values(fftconv, "out.tif"), counts * 0.25 + 500)


def keys(*pairs):
    rows = [number for key, value in pairs for number in (key, 0, 1, value)]
    return 34735, "H", 4 + len(rows), (1, 1, 0, len(pairs), *rows), True


CORNER = doubles(33922, 0, 0, 0, 10, 60.0205, 0)


@pytest.mark.parametrize(
    ("tags", "sizes"),
    [
        ([UTM_KEYS, CORNER, doubles(33550, 10, -25, 0)], (10, 25)),
        ([keys((1024, 1), (3072, 2263), (3076, 9003)), CORNER, doubles(33550, 50, 50, 0)], (15.24003, 15.24003)),
        ([keys((1024, 2), (2048, 4326)), CORNER, doubles(33550, 0.001, 0.001, 0)], (55.800, 111.412)),
        ([UTM_KEYS, doubles(34264, 8, 12, 0, 5e5, 6, -16, 0, 4e6, 0, 0, 0, 0, 0, 0, 0, 1)], (10, 20)),
    ],
    ids=["metres", "feet", "degrees", "turned"],
)
def test_pixel_size_of_a_map(fftconv, tags, sizes):
    pixels = fftconv.noise((41, 30))
    want = fftconv.convolve(pixels, f"gaussian:{52 / sizes[0]},{52 / sizes[1]}")
    assert np.allclose(fftconv.convolve(pixels, "gaussian:52m", extratags=tags), want, atol=2e-5)


@pytest.mark.parametrize("system", [[], [keys((1024, 1), (3072, 2263))]], ids=["none", "feet by code alone"])
def test_a_map_of_unknown_units_has_no_scale(fftconv, system):
    tags = [*system, CORNER, doubles(33550, 10, 10, 0)]
    fftconv.refuse(*fftconv.prepare(fftconv.noise((9, 9)), "gaussian:50m", extratags=tags), naming="in.tif")


def test_private_texts_are_kept_unless_stripped(fftconv):
    texts = {270: "a secret", 315: "a secret", 34682: "[Scan]\r\nsecret=1e-009"}
    tags = [text_tag(*item) for item in texts.items()] + [gdal_items('<Item name="WHO">a secret</Item>')]
    fftconv.put("in.tif", fftconv.noise((9, 9)), extratags=[*tags, UTM_KEYS, (274, "H", 1, 6, True)])
    content = copy(fftconv, "in.tif").read_bytes()
    assert content.count(b"secret") == 4 and texts[34682].encode() in content
    stripped = copy(fftconv, "in.tif", "--strip")
    assert b"secret" not in stripped.read_bytes() and {274, 34735} <= set(first_page(stripped).tags.keys())
