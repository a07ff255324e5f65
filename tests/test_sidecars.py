"""The files that GDAL keeps beside an image: .aux.xml, .msk, .ovr, world files, .prj and RPCs."""

import numpy as np
import pytest

from harness import HAS_JPEG
from tifffiles import copy, gdal_values, gdalinfo, text_tag, tool

JPEG = pytest.mark.skipif(not HAS_JPEG, reason="fftconv was built without JPEG")
WINDOW = "--region=9x8+5+3"
WORLD = "8\n6\n6\n-8\n500007\n3999999\n"
MOVED = [500058, 8, 6, 4000006, 6, -8]
FEET = (
    'PROJCS["Local & flat",GEOGCS["GCS_WGS_1984",DATUM["D_WGS_1984",SPHEROID["WGS_1984",6378137,298.257223563]],'
    'PRIMEM["Greenwich",0],UNIT["Degree",0.0174532925199433]],PROJECTION["Mercator"],UNIT["Foot",0.3048]]'
)


def beside(fftconv, name, text):
    (fftconv.folder / name).write_text(text)


def band(inside, number=1):
    return f'<PAMRasterBand band="{number}">{inside}</PAMRasterBand>'


def aux(*parts):
    return "<PAMDataset>" + "".join(parts) + "</PAMDataset>"


def lake(mark, dtype):
    """Stored samples, and what any blur makes of them."""
    values = np.full((20, 30), 100.0)
    values[5:9, 7:12] = np.nan
    return np.nan_to_num(values, nan=mark).astype(dtype), values


@pytest.mark.parametrize("suffix", [".tif", ".png", ".pgm"])
def test_nodata_and_scale_in_aux_xml(fftconv, suffix):
    pixels, values = lake(7, "u2")
    beside(
        fftconv,
        f"in{suffix}.aux.xml",
        aux(band("<NoDataValue>7.0E+00</NoDataValue><Offset>4</Offset><Scale>0.5</Scale>")),
    )
    fftconv.run("-k", "box:5", "-o", "out.tif", fftconv.put("in" + suffix, pixels))
    assert np.allclose(gdal_values(fftconv, "out.tif"), values / 2 + 4, equal_nan=True)
    assert not (fftconv.folder / "out.tif.aux.xml").exists()


def test_a_png_keeps_nodata_and_scale_beside_it(fftconv):
    pixels, values = lake(7, "u2")
    beside(fftconv, "in.png.aux.xml", aux(band("<NoDataValue>7</NoDataValue><Scale>0.5</Scale>")))
    fftconv.run("-k", "box:5", "--type=u16", "-o", "out.png", fftconv.put("in.png", pixels))
    assert np.allclose(gdal_values(fftconv, "out.png"), values / 2, equal_nan=True)


def test_aux_xml_wins_over_the_tag(fftconv):
    pixels, values = lake(-5, "f4")
    beside(fftconv, "in.tif.aux.xml", aux(band("<NoDataValue>-5</NoDataValue>")))
    fftconv.convolve(pixels, "box:5", extratags=[text_tag(42113, "100")])
    assert np.allclose(gdal_values(fftconv, "out.tif"), values, equal_nan=True)


@pytest.mark.parametrize(
    ("suffix", "dtype"), [(".tif", "f4"), (".png", "u1"), (".pgm", "u2"), pytest.param(".jpg", "u1", marks=JPEG)]
)
@pytest.mark.parametrize("options", [{}, {"compression": "zlib", "tile": (16, 16)}], ids=str)
def test_holes_in_a_mask_file(fftconv, suffix, dtype, options):
    pixels, values = lake(100 if suffix == ".jpg" else 3, dtype)
    fftconv.put(f"in{suffix}.msk", np.uint8(values > 0) * 255, **options)
    fftconv.run("-k", "box:5", WINDOW, "-o", "out.tif", fftconv.put("in" + suffix, pixels))
    assert np.allclose(gdal_values(fftconv, "out.tif"), values[3:11, 5:14], equal_nan=True)


@JPEG
def test_holes_in_the_mask_that_gdal_appends_to_a_jpeg(fftconv):
    pixels, values = lake(100, "u1")
    fftconv.put("plain.tif.msk", np.uint8(values > 0) * 255)
    beside(fftconv, "plain.tif.msk.aux.xml", aux('<Metadata><MDI key="INTERNAL_MASK_FLAGS_1">2</MDI></Metadata>'))
    tool(fftconv, "gdal_translate", fftconv.put("plain.tif", pixels), "in.jpg")
    fftconv.run("-k", "box:5", WINDOW, "-o", "out.tif", "in.jpg")
    assert np.allclose(gdal_values(fftconv, "out.tif"), values[3:11, 5:14], equal_nan=True)
    fftconv.refuse("-k", "box:5", "--in-place", "-o", "in.jpg", "in.jpg", naming="missing samples")


@pytest.mark.parametrize("option", ["RPB", "RPCTXT"])
@pytest.mark.parametrize("output", ["out.tif", "in.tif"])
def test_rational_polynomials_move(fftconv, option, output):
    items = {f"{name}_{kind}": 50 for name in ("LINE", "SAMP", "LAT", "LONG", "HEIGHT") for kind in ("OFF", "SCALE")}
    items |= {f"{name}_{kind}_COEFF": "1 " * 20 for name in ("LINE", "SAMP") for kind in ("NUM", "DEN")}
    text = "".join(f'<MDI key="{key}">{value}</MDI>' for key, value in items.items())
    beside(fftconv, "plain.tif.aux.xml", aux(f'<Metadata domain="RPC">{text}</Metadata>'))
    plain = fftconv.put("plain.tif", fftconv.noise((20, 30)))
    tool(fftconv, "gdal_translate", "-co", "PROFILE=GeoTIFF", "-co", f"{option}=YES", plain, "in.tif")
    fftconv.run("-k", "box:11,7", "--mode=valid", "--in-place", "-o", output, "in.tif")
    moved = gdalinfo(fftconv, output)["metadata"]["RPC"]
    assert [float(moved[key]) for key in ("SAMP_OFF", "LINE_OFF", "LAT_OFF")] == [45, 47, 50]


def test_a_scenes_rational_polynomials_outlast_its_previews(fftconv):
    texts = {"scene.RPB": "lineOffset = 50;\n", "scene_RPC.TXT": "LINE_OFF: 50 pixels\n"}
    for name, text in texts.items():
        beside(fftconv, name, text)
    scene, other = (fftconv.put(name, fftconv.noise((20, 30), "u1")) for name in ("scene.tif", "other.tif"))
    assert fftconv.run("-k", "box:3", "-o", "scene.png", scene).stderr == ""
    assert "scene.RPB" in fftconv.run("-k", "box:3", WINDOW, "-o", "scene.png", scene).stderr
    assert "scene.RPB" in fftconv.run("-k", "box:3", "-o", "scene.png", other).stderr
    assert fftconv.run("-k", "box:3", "--in-place", "-o", scene, scene).stderr == ""
    assert {name: (fftconv.folder / name).read_text() for name in texts} == texts


@pytest.mark.parametrize(
    ("source", "world", "output", "new_world"),
    [
        ("in.tif", "in.tfw", "out.tif", "out.tfw"),
        pytest.param("in.png", "in.wld", "out.jpg", "out.jgw", marks=JPEG),
        pytest.param("in.jpg", "in.JGW", "out.tif", "out.tfw", marks=JPEG),
        ("in.png", "in.pngw", "in.png", "in.pgw"),
    ],
)
def test_world_file_moves(fftconv, source, world, output, new_world):
    beside(fftconv, world, WORLD)
    beside(fftconv, "in.prj", FEET)
    fftconv.put(source, fftconv.noise((20, 30), "u1"))
    fftconv.run("-k", "box:11,7", "--mode=valid", "--in-place", "-o", output, source)
    info = gdalinfo(fftconv, output)
    assert info["geoTransform"] == MOVED and "Local & flat" in info["coordinateSystem"]["wkt"]
    assert np.loadtxt(fftconv.folder / new_world).tolist() == [8, 6, 6, -8, 500065, 4000005]
    assert (fftconv.folder / output).with_suffix(".prj").read_text() == FEET
    assert (fftconv.folder / world).exists() == (source != output)


def test_world_file_as_windows_saves_it_gives_a_scale(fftconv):
    pixels = fftconv.noise((20, 30))
    want = fftconv.convolve(pixels, "gaussian:2")
    beside(fftconv, "in.tfw", "\ufeff12,5\r\n0\r\n0\r\n-12,5\r\n\r\n1\r\n2")
    beside(fftconv, "in.prj", FEET)
    assert np.allclose(fftconv.convolve(pixels, "gaussian:7.62m"), want, atol=1e-5)


def test_the_inputs_world_file_is_left_alone(fftconv):
    beside(fftconv, "in.tfw", WORLD)
    for _ in range(2):
        copy(fftconv, fftconv.put("in.tif", fftconv.noise((20, 30))), WINDOW, output="in.tiff")
    assert fftconv.files()["in.tfw"] == WORLD.encode() and gdalinfo(fftconv, "in.tiff")["geoTransform"] == MOVED


@pytest.mark.parametrize("placement", [["-a_ullr", 0, 40, 60, 0], ["-gcp", 6, 7, 1, 2, "-gcp", 9, 9, 3, 4]], ids=str)
def test_aux_xml_moves_and_loses_its_statistics(fftconv, placement):
    options = "-co", "PROFILE=BASELINE", "-a_srs", "EPSG:32633", "-mo", "SURVEY=2020", *placement
    tool(fftconv, "gdal_translate", *options, fftconv.put("plain.tif", fftconv.noise((20, 30))), "in.tif")
    tool(fftconv, "gdalinfo", "-stats", "-hist", "in.tif")
    tool(fftconv, "gdal_translate", "-srcwin", 5, 3, 9, 8, "in.tif", "theirs.tif")
    ours, theirs = gdalinfo(fftconv, copy(fftconv, "in.tif", WINDOW).name), gdalinfo(fftconv, "theirs.tif")
    assert ours.get("geoTransform") == theirs.get("geoTransform") and "33N" in str(ours)
    points = [[(p["pixel"], p["line"]) for p in info.get("gcps", {}).get("gcpList", [])] for info in (ours, theirs)]
    assert points[0] == points[1] and ours["metadata"][""]["SURVEY"] == "2020"
    assert b"STATISTICS" not in fftconv.files()["out.tif.aux.xml"] and b"Hist" not in fftconv.files()["out.tif.aux.xml"]


@pytest.mark.parametrize("output", ["-", "out.npy"])
def test_a_lost_georeference_earns_a_warning(fftconv, output):
    beside(fftconv, "in.tfw", WORLD)
    assert (
        "georeference" in fftconv.run("-k", "box:3", "-o", output, fftconv.put("in.tif", fftconv.noise((9, 9)))).stderr
    )


@pytest.mark.parametrize("wrapper", ["{}", '<Metadata domain="xml:ESRI" format="xml">{}</Metadata>'])
def test_the_georeference_of_arcgis_stays_true_or_goes_with_a_warning(fftconv, wrapper):
    points = "<SourceGCPs><Double>1</Double><Double>2</Double></SourceGCPs>"
    beside(fftconv, "in.tif.aux.xml", aux(wrapper.format(f"<GeodataXform>{points}</GeodataXform>")))
    arguments = "-k", "box:3", "-o", "out.tif", fftconv.put("in.tif", fftconv.noise((20, 30)))
    assert not fftconv.run(*arguments).stderr and points.encode() in fftconv.files()["out.tif.aux.xml"]
    assert "ArcGIS" in fftconv.run(*arguments, WINDOW).stderr
    assert points.encode() not in fftconv.files()["out.tif.aux.xml"]


def test_the_old_outputs_sidecars_go_only_with_it(fftconv):
    fftconv.convolve(fftconv.noise((9, 9)), "box:3")
    for name in "out.tif.ovr", "out.tif.aux.xml", "out.tif.msk", "out.tfw", "out.wld":
        beside(fftconv, name, "old")
    (fftconv.folder / "cut.tif").write_bytes(fftconv.files()["in.tif"][:-9])
    fftconv.refuse("-k", "box:3", "-o", "out.tif", "cut.tif")
    fftconv.run("-k", "box:3", "-o", "out.tif", "in.tif")
    assert set(fftconv.files()) == {"in.tif", "cut.tif", "out.tif"}


def test_a_sidecar_that_cannot_be_written_keeps_the_old_output(fftconv):
    beside(fftconv, "in.tfw", WORLD)
    beside(fftconv, "out.tif", "old")
    (fftconv.folder / "out.tfw").mkdir()
    fftconv.refuse(*fftconv.prepare(fftconv.noise((9, 9)), "box:3"), naming="out.tfw")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("in.tif.aux.xml", aux(band("<NoDataValue>7</NoDataValue>"))[:-20]),
        ("in.tif.aux.xml", aux(band("<NoDataValue>x</NoDataValue>"))),
        ("in.tif.aux.xml", aux(band("<NoDataValue>1</NoDataValue>"), band("<NoDataValue>2</NoDataValue>", 2))),
        ("in.tif.aux.xml", aux(band("<NoDataValue>1</NoDataValue>"))),
        ("in.tif.aux.xml", aux(band("<Scale>nan</Scale>"))),
        ("in.tif.aux.xml", aux("<GeoTransform>1, 2, 3</GeoTransform>")),
        ("in.tif.msk", "II*\0"),
        ("in.tif.msk", "P5 1 1 255 x"),
        ("in.tfw", WORLD[:8]),
        ("in.tfw", WORLD.replace("500007", "nan")),
    ],
)
def test_damage_names_the_sidecar(fftconv, name, text):
    beside(fftconv, name, text)
    fftconv.refuse(*fftconv.prepare(fftconv.noise((9, 9, 2)), "box:3"), naming=f"fftconv: {name}: ")


def test_a_long_batch_finds_the_sidecars_of_its_last_file(fftconv):
    names = [fftconv.put(f"{number}.png", np.zeros((4, 4), "u1")) for number in range(40)]
    (fftconv.folder / "out").mkdir()
    beside(fftconv, "39.pgw", WORLD)
    beside(fftconv, "out/38.png.ovr", "old")
    fftconv.run("-k", "box:3", "-o", "out", *names)
    assert {path.name for path in (fftconv.folder / "out").iterdir()} == {*names, "39.pgw", "39.png.aux.xml"}


@pytest.mark.parametrize("name", ["out.aux", "out.tif.aux"])
def test_erdas_overviews_go_only_with_the_image_that_they_name(fftconv, name):
    fftconv.convolve(fftconv.noise((32, 32, 3), "u1"), "box:3")
    tool(fftconv, "gdaladdo", "--config", "USE_RRD", "YES", "out.tif", 2)
    overviews = (fftconv.folder / "out.aux").rename(fftconv.folder / name)
    beside(fftconv, "paper.aux", "of LaTeX")
    for output in "out.png", "out.png", "paper.png", "paper.png":
        fftconv.run("-k", "box:3", "-o", output, "in.tif")
    assert name in fftconv.run("-k", "box:3", "--in-place", "-o", "out.tif", "out.tif").stderr
    assert overviews.exists() and "paper.aux" in fftconv.files()
    fftconv.run("-k", "box:3", "-o", "out.tif", "out.png")
    assert not overviews.exists()
