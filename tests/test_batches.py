"""Batches, filter banks, regions and shards, and the refusal of outputs that would destroy something."""

import json
import os
import subprocess

import numpy as np
import pytest

import reference
from harness import need
from reference import agree_all
from samples import put_geotiff

BOX = np.ones((3, 3)) / 9


def put_images(fftconv, *names):
    return [fftconv.put(name, fftconv.noise(fftconv.rng.integers(20, 90, 2), "u1")) for name in names]


def files_in(fftconv, folder):
    return sorted(os.listdir(fftconv.folder / folder))


@pytest.fixture
def out(fftconv):
    (fftconv.folder / "out").mkdir()
    return "out"


def test_a_bad_file_does_not_stop_the_rest(fftconv, out, backend):
    names, kernel = put_images(fftconv, "a.png", "b.tif", "c.pgm", "d.npy"), fftconv.kernel((13, 11))
    (fftconv.folder / "bad.png").write_text("not a picture")
    inputs = [*names[:2], "bad.png", "absent.png", *names[2:]]
    done = fftconv.run("-k", fftconv.put("k.tif", kernel), "-o", out, *inputs, status=1)
    assert sorted(line.split(": ")[1] for line in done.stderr.splitlines()) == ["absent.png", "bad.png"]
    assert files_in(fftconv, out) == names
    for name in names:
        agree_all(fftconv.get(f"out/{name}"), fftconv.get(name), kernel)


def test_an_option_that_suits_only_some_files_is_status_1(fftconv, out):
    names = [fftconv.put(f"{side}.png", fftconv.noise((side, side), "u1")) for side in (9, 30)]
    fftconv.run("-k", "box:3", "--region=20x20+0+0", "-o", out, *names, status=1)
    assert files_in(fftconv, out) == ["30.png"]


def test_format_changes_the_suffix_in_a_directory(fftconv, out):
    fftconv.run("-k", "box:3", "-f", "tiff", "-o", "out/", *put_images(fftconv, "a.b.png", "c.TIFF", "plain", ".dot"))
    assert files_in(fftconv, out) == [".dot.tif", "a.b.tif", "c.TIFF", "plain.tif"]
    agree_all(fftconv.get("out/a.b.tif"), fftconv.get("a.b.png"), BOX)


def test_only_the_template_is_expanded(fftconv, out):
    put_images(fftconv, "out/{kernel}%s.x.png")
    fftconv.run("-k", "box:3", "-o", "{other}{{name}}{name}-{kernel}-{shard}.npy", "out/{kernel}%s.x.png")
    assert files_in(fftconv, ".") == ["out", "{other}{{kernel}%s.x}{kernel}%s.x-1-1.npy"]


@pytest.mark.parametrize(
    ("name", "parts"),
    [
        ("a.b.png", "a.b png"),
        ("a.fits.gz", "a fits.gz"),
        ("a.b.FITS.fz", "a.b FITS.fz"),
        ("a.ome.tif", "a ome.tif"),
        ("home.tif", "home tif"),
        ("plain", "plain "),
        (".hidden", ".hidden "),
    ],
)
def test_the_parts_of_a_name(fftconv, out, name, parts):
    image = (fftconv.folder / put_images(fftconv, "in.png")[0]).read_bytes()
    for path, directory in (name, "."), (f"out/{name}", "out"):
        (fftconv.folder / path).write_bytes(image)
        fftconv.run("-k", "identity", "-o", "{dir}/{name} {ext}.npy", path)
        assert (fftconv.folder / directory / f"{parts}.npy").exists()


def test_a_filter_bank_reads_a_pipe_once(fftconv, backend):
    pixels, kernels = fftconv.noise((120, 140)), [fftconv.kernel(shape) for shape in [(3, 4), (29, 8), (1, 17)]]
    flags = [f"--kernel={fftconv.put(f'k{n}.tif', kernel)}" for n, kernel in enumerate(kernels)]
    fftconv.run(*flags, "-o", "out{kernel}.tif", stdin=(fftconv.folder / fftconv.put("in.npy", pixels)).read_bytes())
    for place, kernel in enumerate(kernels, 1):
        agree_all(fftconv.get(f"out{place}.tif"), pixels, kernel)


def test_a_bank_over_a_batch_into_directories(fftconv):
    names = put_images(fftconv, "a.png", "b.tif")
    for folder in ("by1", "by2"):
        (fftconv.folder / folder).mkdir()
    fftconv.run("-k", "identity", "-k", "box:3", "-o", "by{kernel}/", *names)
    for name in names:
        assert np.array_equal(fftconv.get(f"by1/{name}"), fftconv.get(name))
        agree_all(fftconv.get(f"by2/{name}"), fftconv.get(name), BOX)


@pytest.mark.parametrize("mode", ["same", "full", "valid"])
@pytest.mark.parametrize("boundary", ["replicate", "wrap"])
def test_region(fftconv, mode, boundary, backend):
    pixels, kernel = fftconv.noise((150, 170), "u2"), fftconv.kernel((14, 9))
    geometry = reference.Geometry(mode, boundary)
    whole = reference.convolve(pixels, kernel, geometry).value
    for x, y, width, height in [(0, 0, 1, 1), (31, 57, 60, 23), (whole.shape[1] - 9, whole.shape[0] - 40, 9, 40)]:
        got = fftconv.convolve(pixels, kernel, *geometry.flags(), f"--region={width}x{height}+{x}+{y}", tile=(32, 48))
        np.testing.assert_allclose(got, whole[y : y + height, x : x + width], rtol=0, atol=0.625)


@pytest.mark.parametrize("shards", [1, 3, 7])
def test_bands_join_without_seams(fftconv, shards, backend):
    pixels, kernel = fftconv.noise((103, 60)), fftconv.kernel((21, 15))
    flags = ["-k", fftconv.put("k.tif", kernel), "-o", "part{shard}.tif", fftconv.put("in.tif", pixels)]
    for shard in range(shards):
        fftconv.run(*flags, f"--shard={shard + 1}/{shards}")
    agree_all(np.vstack([fftconv.get(f"part{shard + 1}.tif") for shard in range(shards)]), pixels, kernel)


def test_bands_keep_their_place_on_the_map(fftconv):
    need("gdalbuildvrt", "gdalinfo")
    flags = ["-k", "disk:5", "--mode=valid", put_geotiff(fftconv, "dem.tif")]
    fftconv.run(*flags, "-o", "whole.tif")
    for shard in (1, 2, 3):
        fftconv.run(*flags, f"--shard={shard}/3", "-o", "{shard}.tif")
    subprocess.run(["gdalbuildvrt", "-q", "joined.vrt", "3.tif", "1.tif", "2.tif"], cwd=fftconv.folder, check=True)
    source, whole, joined = (
        json.loads(subprocess.check_output(["gdalinfo", "-json", name], cwd=fftconv.folder))
        for name in ("dem.tif", "whole.tif", "joined.vrt")
    )
    assert (joined["size"], joined["geoTransform"]) == (whole["size"], whole["geoTransform"])
    assert joined["cornerCoordinates"]["center"] == source["cornerCoordinates"]["center"]


def test_shards_deal_out_whole_files(fftconv, out):
    names = put_images(fftconv, *(f"{letter}.png" for letter in "abcde"))
    fftconv.run("-k", "box:3", "--shard=2/3", "-o", "out/{shard}{name}.png", *names)
    fftconv.run("-k", "box:3", "--shard=6/9", "-o", out, *names)
    assert files_in(fftconv, out) == ["2b.png", "2e.png"]
    agree_all(fftconv.get("out/2e.png"), fftconv.get("e.png"), BOX)


@pytest.fixture
def tangle(fftconv, out):
    """Images, and other names for them."""
    put_images(fftconv, "a.png", "a.tif", "b.png", "a-x.png", "k.png")
    (fftconv.folder / "soft.png").symlink_to("a.png")
    (fftconv.folder / "hard.png").hardlink_to(fftconv.folder / "a.png")
    (fftconv.folder / "here").symlink_to(".")
    (fftconv.folder / "out/a.png").symlink_to("../out/b.png")


@pytest.mark.parametrize(
    ("line", "naming"),
    [
        ("-o a.png a.png", "--in-place"),
        ("-o . b.png a.png", "--in-place"),
        ("-o soft.png a.png", "--in-place"),
        ("-o a.png soft.png", "--in-place"),
        ("-o hard.png a.png", "--in-place"),
        ("-o here/out/../a.png ./a.png", "--in-place"),
        ("-o k.png a.png", "is a kernel file"),
        ("-o {name}.npy a.png b.png a.tif", "a.npy: would be the output of both a.png and a.tif"),
        ("-o {name}.npy a.png a.tif --shard=1/2", "a.npy: would be the output of both"),
        ("-o out a.png b.png", "would be the output of both"),
        ("-o out b.png b.png --in-place", "would be the output of both"),
        ("-o {name}-x.png a.png a-x.png --in-place", "a-x.png: is an input, and also the output of a.png"),
        ("-o new.png a.png --plot-kernel=here/new.png", "two outputs"),
        ("-o new.png a.png --plot-kernel=soft.png --in-place", "soft.png: is an input"),
        ("-o new.png a.png --plot-kernel=k.png", "is a kernel file"),
        ("a.png --plot-kernel=-", "two outputs"),
        ("-o absent a.png b.png", "absent: is not a directory"),
        ("-o absent/ a.png b.png", "absent/: no such directory"),
        ("-o absent/{name}.tif a.png b.png", "absent/: no such directory"),
        ("-o out", "standard input has no name"),
        ("-o {shard}.png --shard=1/2 - -", "only once"),
        ("-o out b.png --shard=1/2", "{shard}"),
        ("-o {kernel}.png -k -", "only once"),
        ("-o new.png a.png --plot-kernel=plot.pdf", "use .png"),
        ("-o new.png a.png[1]", "only FITS has HDUs"),
        ("-o a.png a.png --in-place --region=9x9+0+0", "even --in-place cannot replace with a part"),
        ("-o soft.png a.png --in-place --shard=1/4", "even --in-place cannot replace with a part"),
        ("-o new.png a.png --stats=hard.png", "hard.png: is an input"),
        ("-o new.png a.png --stats=new.png", "two outputs"),
        ("-o new.png a.png --stats=absent/run.json", "absent/: no such directory"),
        ("-o {dir}/new.png", "standard input has no name"),
        ("-o new.png a.png -k box:3", "{kernel}"),
        ("-o new.png a.png --region=9x9+85+0", "region"),
    ],
)
def test_refused_before_any_work(fftconv, tangle, line, naming):
    fftconv.refuse("-k", "k.png", *line.split(), naming=naming)


@pytest.mark.parametrize("tail", ["-o a.png < a.png", "a.png >> a.png", "--in-place a.png 1<> a.png"])
def test_redirections_count_too(fftconv, tangle, tail):
    fftconv.refuse("-k", "box:3", prefix=["sh", "-c", f'exec "$@" {tail}', "sh"], naming="is an input")


def test_in_place(fftconv):
    names = put_images(fftconv, "a.png", "b.tif")
    before = [fftconv.get(name) for name in names]
    fftconv.run("-k", "box:3", "--in-place", "-o", ".", *names)
    assert files_in(fftconv, ".") == names
    for name, pixels in zip(names, before):
        agree_all(fftconv.get(name), pixels, BOX)


def test_in_place_by_shards_of_whole_files(fftconv):
    names = put_images(fftconv, "a.png", "b.png")
    before = [fftconv.get(name) for name in names]
    fftconv.run("-k", "box:3", "--in-place", "--shard=2/2", "-o", "{dir}", *names)
    assert np.array_equal(fftconv.get("a.png"), before[0])
    agree_all(fftconv.get("b.png"), before[1], BOX)


def test_in_place_drops_no_hdu(fftconv):
    fits = pytest.importorskip("astropy.io.fits")
    fits.HDUList([fits.PrimaryHDU(np.ones((5, 5))), fits.ImageHDU(np.ones((5, 5)))]).writeto(fftconv.folder / "a.fits")
    for source in ("a.fits", "a.fits[1]"):
        fftconv.refuse("-k", "box:3", "--in-place", "--format=tiff", "-o", "a.fits", source, naming="would lose")


def test_brackets_stay_in_the_name_of_a_file_that_exists(fftconv):
    (fftconv.folder / put_images(fftconv, "a.png")[0]).rename(fftconv.folder / "scan[1]")
    fftconv.run("-k", "box:3", "-o", "{name}.npy", "scan[1]")
    assert files_in(fftconv, ".") == ["scan[1]", "scan[1].npy"]


def test_no_clobber_makes_only_what_is_missing(fftconv):
    names = put_images(fftconv, "a.png", "b.png", "c.png")
    older = ["a-1.npy", "a-2.npy", "b-1.npy", "plot.png"]
    for name in older:
        (fftconv.folder / name).write_text("older")
    arguments = ["-k", "identity", "-k", "box:3", "--no-clobber", "--plot-kernel=plot.png", "-o", "{name}-{kernel}.npy"]
    fftconv.run(*arguments, *names)
    done = fftconv.files()
    assert {done[name] for name in older} == {b"older"}
    agree_all(fftconv.get("b-2.npy"), fftconv.get("b.png"), BOX)
    assert np.array_equal(fftconv.get("c-1.npy"), fftconv.get("c.png"))
    assert fftconv.run(*arguments, "--gain=2", *names).stderr == "" and fftconv.files() == done


def test_stats_name_the_kernel_of_an_output_after_a_skipped_one(fftconv):
    (fftconv.folder / "1.tif").touch()
    flags = ["-k", "box:3", "-k", "box:5", "--deconvolve=rl:2", "--no-clobber", "--stats", "-o", "{kernel}.tif"]
    stats = json.loads(fftconv.run(*flags, *put_images(fftconv, "a.png")).stderr)
    assert [plane["kernel"] for plane in stats["divergences"]] == [2]


def test_each_output_of_a_bank_records_its_own_kernel(fftconv):
    fits = pytest.importorskip("astropy.io.fits")
    flags = ["-k", "box:3", "-k", "disk:2", "--abs", "-b", "wrap", "--threads=1", "-o", "{kernel}.fits"]
    fftconv.run(*flags, *put_images(fftconv, "a.png"))
    assert str(fits.getheader(fftconv.folder / "2.fits")["HISTORY"]).endswith(" -k disk:2 --abs --boundary=wrap")


def test_in_place_without_an_output_says_that_it_replaced_nothing(fftconv):
    names = put_images(fftconv, "a.png")
    before = fftconv.files()
    done = fftconv.run("-k", "box:3", "--in-place", names[0])
    assert "unless -o" in done.stderr and done.stdout.startswith(b"\x89PNG") and fftconv.files() == before


def test_a_clash_is_found_among_many_inputs(fftconv, out):
    names = [f"{number}.png" for number in range(50_000)]
    fftconv.refuse("-k", "box:3", "-o", out, *names, "./49999.png", naming="out/49999.png")


def test_a_bank_over_many_files_keeps_within_the_limit_on_descriptors(fftconv):
    names = [fftconv.put(f"{n}.npy", fftconv.noise((200, 200))) for n in range(16)]
    bank = [f"--kernel=gaussian:1.{n}" for n in range(20)]
    fftconv.run(*bank, "--threads=16", "-o", "{name}-{kernel}.tif", *names, prefix=["prlimit", "--nofile=20:100"])
    assert len(fftconv.files()) == 16 * 21
