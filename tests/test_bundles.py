"""Stacks of tiny pages run in bundles, which must change nothing but the time."""

import json

import numpy as np
import pytest
import tifffile

from reference import agree_all
from test_memory import least_mib, run_within
from tifffiles import first_page

PAGES = 37  # the last bundle is not full


def put_stack(fftconv, pages, **options):
    tifffile.imwrite(fftconv.folder / "in.tif", pages, photometric="minisblack", metadata=None, **options)
    return "in.tif"


def expect_each_page(got, pages, kernel, geometry=None):
    assert len(got) == len(pages)
    for result, page in zip(got, pages):
        agree_all(result, page, kernel, geometry)


@pytest.mark.parametrize("layout", [{}, {"compression": "zlib"}, {"tile": (16, 16)}, {"rowsperstrip": 3}], ids=str)
@pytest.mark.parametrize("dtype", ["u2", "f4"])
def test_each_page_is_convolved_alone(fftconv, layout, dtype):
    pages, kernel = fftconv.noise((PAGES, 19, 23), dtype), fftconv.kernel(fftconv.size(2, 15))
    if dtype == "f4":
        pages[3, 2:9, 4:11], pages[4], pages[5] = np.nan, np.nan, 1e9 * pages[5]
    geometry = fftconv.geometry(pages.shape[1:], kernel.shape)
    source = put_stack(fftconv, pages, **layout)
    fftconv.run("-k", fftconv.put("kernel.npy", kernel), *geometry.flags(), "-o", "out.tif", source)
    expect_each_page(tifffile.imread(fftconv.folder / "out.tif"), pages, kernel, geometry)
    assert first_page(fftconv.folder / "out.tif").is_tiled == ("tile" in layout)


def test_a_bank_through_a_pipe(fftconv):
    pages = fftconv.noise((PAGES, 12, 12))
    stdin = (fftconv.folder / fftconv.put("in.npy", pages)).read_bytes()
    fftconv.run("-k", "box:3", "-k", "box:5", "--axes=zyx", "-o", "out{kernel}.npy", stdin=stdin)
    for name, side in zip(sorted(fftconv.folder.glob("out*")), (3, 5), strict=True):
        expect_each_page(np.load(name), pages, np.full((side, side), 1 / side**2))


@pytest.mark.parametrize("odd", ["size", "type", "nodata"])
def test_one_page_that_differs_keeps_its_own_meaning(fftconv, odd):
    pages = list(fftconv.noise((PAGES, 9, 9), "u1") // 2 + 1)
    pages[20] = {"size": pages[20][1:], "type": pages[20].astype("u2") * 300, "nodata": np.full((9, 9), 7, "u1")}[odd]
    pages[20][4, 4] = 0
    with tifffile.TiffWriter(fftconv.folder / "in.tif") as tiff:
        for number, page in enumerate(pages):
            tags = [(42113, "s", 0, "0", True)] * (odd == "nodata" and number == 20)
            tiff.write(page, metadata=None, extratags=tags)
    fftconv.run("-k", "box:3", "-o", "out.tif", "in.tif")
    with tifffile.TiffFile(fftconv.folder / "out.tif") as tiff:
        got = [page.asarray() for page in tiff.pages]
    if odd == "nodata":
        assert np.array_equal(got.pop(20), pages.pop(20))
    expect_each_page(got, pages, np.full((3, 3), 1 / 9))


def test_reports_count_real_pages(fftconv):
    arguments = ["-k", "box:3", "--gain=2", "-o", "out.tif", put_stack(fftconv, np.full((PAGES, 8, 8), 200, "u1"))]
    plans = json.loads(fftconv.run(*arguments, "--explain").stdout)["plans"]
    assert [plan["page"] for plan in plans] == list(range(PAGES))
    assert {plan["input"]["channels"] for plan in plans} == {1}
    warning, *_, stats = fftconv.run(*arguments, "--stats").stderr.splitlines()
    assert "100%" in warning
    assert (json.loads(stats)["pages"], json.loads(stats)["samples"]) == (PAGES, PAGES * 64)


def test_the_memory_that_a_refusal_names_is_enough(fftconv):
    source = put_stack(fftconv, fftconv.noise((PAGES, 64, 64), "f8"))
    arguments = ["-k", "box:3", "--compress=zstd:15", "-o", "out.tif", source]
    run_within(fftconv, least_mib(fftconv, *arguments), *arguments)
