"""Stacks of ImageJ, OME and tifffile: their axes and pixel sizes, and sets of OME files."""

from xml.etree import ElementTree

import numpy as np
import pytest
import tifffile
from scipy.ndimage import gaussian_filter1d

from tifffiles import copy, first_page

DIALECTS = [("imagej", "TZCYX"), ("ome", "CTZYX"), ("ome", "ZTCYX"), ("ome", "ZCYXS"), ("shaped", "ZCTYX")]
LENGTHS = {"T": 2, "Z": 5, "C": 2, "Y": 8, "X": 9, "S": 3}
SIZES = {
    "unit": "um",
    "spacing": 0.5,
    "PhysicalSizeX": 250,
    "PhysicalSizeXUnit": "nm",
    "PhysicalSizeY": 0.125,
    "PhysicalSizeZ": 0.5,
}


def write_stack(fftconv, dialect, axes, **metadata):
    stack = fftconv.noise([LENGTHS[axis] for axis in axes])
    options = {} if dialect == "shaped" else {dialect: True}
    tifffile.imwrite(
        fftconv.folder / "in.tif",
        stack,
        photometric="rgb" if "S" in axes else "minisblack",
        resolution=(4, 8),
        metadata={"axes": axes, **metadata},
        **options,
    )
    return stack


def ome_xml(uuid, images):
    return f'<?xml version="1.0"?><OME xmlns="http://www.openmicroscopy.org/Schemas/OME/2016-06"{uuid}>{images}</OME>'


def ome_image(number, depth, channels, planes):
    names = "".join(f'<Channel ID="Channel:{number}:{c}" Name="dye {c}" SamplesPerPixel="1"/>' for c in range(channels))
    return (
        f'<Image ID="Image:{number}"><Pixels ID="Pixels:{number}" DimensionOrder="XYZCT" Type="float" SizeX="9" '
        f'SizeY="8" SizeZ="{depth}" SizeC="{channels}" SizeT="1">{names}{planes}</Pixels></Image>'
    )


def write_pages(path, pages, description):
    tifffile.imwrite(path, pages, photometric="minisblack", description=description, metadata=None)


def blurred(stack, sigma, axis):
    return gaussian_filter1d(stack, sigma, axis, mode="nearest")


@pytest.mark.parametrize(("dialect", "axes"), DIALECTS)
def test_channels_are_told_apart(fftconv, dialect, axes):
    want = write_stack(fftconv, dialect, axes)
    fftconv.run("-k", "c3=2" if "S" in axes else "c1=2", "-o", "out.tif", "in.tif")
    np.moveaxis(want, axes.index("C"), 0)[(1, ..., 0) if "S" in axes else 1] *= 2
    assert np.allclose(tifffile.imread(fftconv.folder / "out.tif"), want)


@pytest.mark.parametrize(("dialect", "axes"), DIALECTS)
def test_volumes_lie_along_z(fftconv, dialect, axes):
    stack = write_stack(fftconv, dialect, axes, **SIZES)
    fftconv.run("-k", "gaussian:0,z=" + ("2" if dialect == "shaped" else "1um"), "-o", "out.tif", "in.tif")
    assert np.allclose(tifffile.imread(fftconv.folder / "out.tif"), blurred(stack, 2, axes.index("Z")), atol=1e-5)


def test_volumes_follow_the_map_of_planes(fftconv):
    pages, order = fftconv.noise((7, 8, 9)), [2, 0, 3, 1]
    first = "".join(f'<TiffData IFD="{page}" FirstZ="{z}"/>' for z, page in enumerate(order))
    images = ome_image(0, 4, 1, first) + ome_image(1, 3, 1, '<TiffData IFD="4" PlaneCount="3"/>')
    write_pages(fftconv.folder / "in.tif", pages, ome_xml("", images))
    fftconv.run("-k", "gaussian:0,z=1", "-o", "out.tif", "in.tif")
    got = tifffile.imread(fftconv.folder / "out.tif", key=range(7))
    for volume in order, [4, 5, 6]:
        assert np.allclose(got[volume], blurred(pages[volume], 1, 0), atol=1e-5)


def test_axes_option_overrides_the_file(fftconv):
    want = write_stack(fftconv, "imagej", "ZYX")
    fftconv.run("-k", "c4=2", "--axes=cyx", "-o", "out.tif", "in.tif")
    want[4] *= 2
    assert np.allclose(tifffile.imread(fftconv.folder / "out.tif"), want)


@pytest.mark.parametrize("dialect", ["imagej", "ome"])
def test_pixel_size_of_a_microscope(fftconv, dialect):
    stack = write_stack(fftconv, dialect, "ZYX", **SIZES)
    fftconv.run("-k", "gaussian:0.25um", "-o", "out.tif", "in.tif")
    assert np.allclose(tifffile.imread(fftconv.folder / "out.tif"), blurred(blurred(stack, 1, 2), 2, 1), atol=1e-5)


def test_four_slices_that_tifffile_labelled_rgba(fftconv):
    tifffile.imwrite(fftconv.folder / "in.tif", fftconv.noise((4, 8, 9)), photometric="rgb", planarconfig="separate")
    fftconv.refuse("-k", "box:3", "-o", "out.tif", "in.tif", naming="--alpha")


@pytest.mark.parametrize(("dialect", "axes"), [("imagej", "TZCYX"), ("shaped", "ZCTYX"), ("shaped", "TZYXS")])
def test_ome_suffix_gives_ome_xml(fftconv, dialect, axes):
    stack = write_stack(fftconv, dialect, axes, **SIZES)
    with tifffile.TiffFile(copy(fftconv, "in.tif", output="out.ome.tif")) as tiff:
        assert (tiff.series[0].kind, tiff.series[0].axes) == ("ome", axes)
        assert np.array_equal(tiff.asarray(), stack)
        pixels = tifffile.xml2dict(tiff.ome_metadata)["OME"]["Image"]["Pixels"]
    want = [0.25, 0.125, 0.5] if dialect == "imagej" else [None] * 3
    assert [pixels.get("PhysicalSize" + axis) for axis in "XYZ"] == want


def test_a_plain_description_stays_text_in_ome_xml(fftconv):
    write_pages(fftconv.folder / "in.tif", fftconv.noise((5, 8, 9)), b"</a> & 5 \xb5m\x01")
    image = ElementTree.fromstring(first_page(copy(fftconv, "in.tif", output="out.ome.tif")).description)[0]
    assert (image[0].text, image[1].get("SizeZ")) == ("</a> & 5 \xb5m", "5")


@pytest.mark.parametrize(("dialect", "axes"), DIALECTS[:2] + DIALECTS[-1:])
def test_stripping_keeps_the_axes(fftconv, dialect, axes):
    stack = write_stack(fftconv, dialect, axes, Name="a secret", Info="a secret")
    with tifffile.TiffFile(copy(fftconv, "in.tif", "--strip")) as tiff:
        assert tiff.series[0].axes == axes and np.array_equal(tiff.asarray(), stack)
    assert b"secret" not in fftconv.files()["out.tif"].replace(b"\0", b"")


def write_set(fftconv, states_uuid=True):
    """One file for each of two channels, and a second image in the second file."""
    stack = fftconv.noise((2, 4, 8, 9))
    planes = (
        '<TiffData FirstC="{}" IFD="{}" PlaneCount="{}"><UUID FileName="c{n}.ome.tif">urn:uuid:{n}</UUID></TiffData>'
    )
    images = ome_image(0, 3, 2, planes.format(0, 0, 3, n=0) + planes.format(1, 0, 3, n=1))
    images += ome_image(1, 1, 1, planes.format(0, 3, 1, n=1))
    for c in 0, 1:
        uuid = f' UUID="urn:uuid:{c}"' if states_uuid else ""
        write_pages(fftconv.folder / f"c{c}.ome.tif", stack[c, : 3 + c], ome_xml(uuid, images))
    return stack


@pytest.mark.parametrize("states_uuid", [True, False])
@pytest.mark.parametrize("name", ["new_{name}.ome.tif", "{name}.ome.tif"], ids=["renamed", "in place"])
def test_a_file_that_leaves_its_set_stands_alone(fftconv, states_uuid, name):
    stack = write_set(fftconv, states_uuid)
    fftconv.run("-k", "2", "--in-place", "-o", name, "c0.ome.tif", "c1.ome.tif")
    for c, images in enumerate([[stack[0, :3]], [stack[1, :3], stack[1, 3]]]):
        with tifffile.TiffFile(fftconv.folder / name.format(name=f"c{c}")) as tiff:
            assert "FileName" not in tiff.ome_metadata and f"dye {c}" in tiff.ome_metadata
            assert [series.asarray().tolist() for series in tiff.series] == [(2 * image).tolist() for image in images]


def test_each_file_of_a_set_takes_the_kernel_of_its_channel(fftconv):
    stack = write_set(fftconv)
    (fftconv.folder / "out").mkdir()
    fftconv.run("-k", "c0=2", "-k", "c1=3", "-o", "out", "c0.ome.tif", "c1.ome.tif")
    assert np.allclose(tifffile.imread(fftconv.folder / "out/c0.ome.tif"), [2 * stack[0, :3], 3 * stack[1, :3]])
    fftconv.refuse("-k", "c2=2", "-o", "out", "c0.ome.tif", naming="channel 2")


def test_a_volume_in_several_files_gets_no_seam(fftconv):
    run = '<TiffData FirstZ="{}" PlaneCount="3"><UUID FileName="z{n}.ome.tif">urn:uuid:{n}</UUID></TiffData>'
    image = ome_image(0, 6, 1, run.format(0, n=0) + run.format(3, n=1))
    write_pages(fftconv.folder / "z0.ome.tif", fftconv.noise((3, 8, 9)), ome_xml(' UUID="urn:uuid:0"', image))
    fftconv.refuse("-k", "gaussian:1,z=1", "-o", "out.tif", "z0.ome.tif", naming="other files")
    fftconv.run("-k", "gaussian:1,z=1", "--axes=zyx", "-o", "out.tif", "z0.ome.tif")


def test_a_set_stays_one_in_another_directory(fftconv):
    stack = write_set(fftconv)
    (fftconv.folder / "out").mkdir()
    fftconv.run("-k", "2", "--region=5x4+1+2", "-o", "out", "c0.ome.tif", "c1.ome.tif")
    assert np.array_equal(tifffile.imread(fftconv.folder / "out/c0.ome.tif"), 2 * stack[:, :3, 2:6, 1:6])


@pytest.mark.parametrize(
    "body",
    [
        ome_image(0, 2, 1, '<TiffData IFD="0" PlaneCount="2"><UUID FileName="in.tif">urn:uuid:1</UUID></TiffData>'),
        '<BinaryOnly MetadataFile="in.companion.ome" UUID="urn:uuid:2"/>',
    ],
    ids=["itself", "companion"],
)
def test_a_renamed_file_names_no_input(fftconv, body):
    pages = fftconv.noise((2, 8, 9))
    write_pages(fftconv.folder / "in.tif", pages, ome_xml(' UUID="urn:uuid:1"', body))
    with tifffile.TiffFile(copy(fftconv, "in.tif")) as tiff:
        assert '"in.' not in tiff.ome_metadata and np.array_equal(tiff.asarray(), pages)


def test_planes_are_renumbered_when_a_preview_goes(fftconv):
    pages = fftconv.noise((2, 8, 9))
    description = ome_xml("", ome_image(0, 2, 1, '<TiffData IFD="0"/><TiffData IFD="2" FirstZ="1"/>'))
    with tifffile.TiffWriter(fftconv.folder / "in.tif") as tiff:
        tiff.write(pages[0], description=description, metadata=None)
        tiff.write(pages[0, ::2, ::2], subfiletype=1, metadata=None)
        tiff.write(pages[1], metadata=None)
    assert np.array_equal(tifffile.imread(copy(fftconv, "in.tif")), pages)
