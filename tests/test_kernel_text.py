"""Kernels as text: each way of saving gives the same weights, or an error that names the cause and the line."""

import gzip

import numpy as np
import pytest

GRID = np.array([[0.5, 1, -2], [3, 4.25, 5]])
OCTAVE = "# Created by Octave 7.3.0\n# name: k\n# type: {}\n# rows: 2\n# columns: 3\n 0.5 1 -2\n 3 4.25 5\n\n\n"

SAME_GRID = {
    "numpy.txt": "# a header\n5.0e-01 1.0e+00 -2.0e+00\n3.0e+00 4.25e+00 5.0e+00\n",
    "matlab.txt": "% saved\r\n   5.0e-001\t1\t-2\t\r\n\r\n   3\t4.25\t5",
    "octave.mat": OCTAVE.format("matrix"),
    "old-mac.txt": ".5 1 -2\r3 4.25 5\r",
    "typed.txt": "  1/2 \t +1  \u22122  # top\n\t3. 17/4 5 % bottom\n",
    "excel.csv": '\ufeff"0.5","1","-2",\r\n"3","4.25","5",\r\n,,,\r\n',
    "GERMAN.CSV": "sep=;\r\n0,5;1;-2\r\n;;\r\n3;4,25;5\r\n",
    "german.tsv": "0,5\t1\t-2\n3\t4,250\t5\n",
    "quoted-commas.csv": '"0,5",1,-2\n3,"4,25",5\n',
    "quoted-comment.csv": '"# blur, 3 2 1",,\n0.5,1,-2\n3,4.25,5\n',
    "title.csv": "Measured blur, left camera\nKernel 3x2 of 2024-05-01\n\n0.5, 1, -2\n3, 4.25, 5\n",
    "cyrillic.csv": "Ядро 3,,\n0.5,1,-2\n3,4.25,5\n",
    "chinese.csv": "高斯核 5,,\n0.5,1,-2\n3,4.25,5\n",
    "names.csv": '"V1","V2","V3"\n0.5,1,-2\n3,4.25,5\n',
    "from-b2.csv": ",,,\n,0.5,1,-2\n,3,4.25,5\n",
    "title-in-b1.csv": ",Blur,,\n,0.5,1,-2\n,3,4.25,5\n",
    "rows.m": "0.5 1 -2;\n3 4.25 5;\n",
    "printed.txt": "[[ 0.5   1.\n  -2.  ]\n [ 3.    4.25  5.  ]]\n",
    "list.json": "[\n [0.5, 1, -2],\n [3, 4.25, 5]\n]\n",
    "literal.m": "[0.5 1 -2\n 3 4.25 5];\n",
    "inline.txt": "0.5,1,-2;3,4.25,5\n",
    "magick.dat": "# a comment\n3x2: 0.5,1\n-2 3 4.25 5\n",
    "vips.mat": "3 2 4\n2 4 -8\n12 17 20\n",
    "vips.CON": "3,2\n0.5,1,-2\n3,4.25,5\n",
    "sextractor.conv": "CONV NONORM\n# a mask\n0.5 1 -2\n3 4.25 5\n",
}

REFUSED = [  # suffix, text, line, cause
    ("txt", "1 2 3\n\n4 5\n", 3, "row 2 has 2 values where the first has 3"),
    ("txt", "1 2\r\n3 x\r\n", 2, "'x' is not a number"),
    ("txt", "1 2\n3 0x10\n", 2, "not a number"),
    ("txt", "1 2\n3 1/0\n", 2, "not a number"),
    ("txt", "1 2\n3 inf\n", 2, "not a finite"),
    ("txt", "nan nan\n3 4\n", 1, "not a finite"),
    ("txt", "1 2\n3 1e999\n", 2, "not a finite"),
    ("txt", "2024 PSF\n4 5 6\n", 1, "put # before a title"),
    ("txt", "1 2\n3 4\nTotal 10\n", 3, "not a number"),
    ("txt", "0,5 1 -2\n3 4,25 5\n", 1, "all by commas"),
    ("txt", "1 2\n0,5\n", 2, "all by commas"),
    ("txt", "[1 2\n3 4\n", 2, "has no ']'"),
    ("txt", "3x2: 1 2 3\n4 5\n", 1, "5 values follow"),
    ("txt", OCTAVE.format("matrix") * 2, 11, "second variable"),
    ("txt", OCTAVE.format("diagonal matrix"), 3, "save -ascii"),
    ("txt", "\u20131 \u20132\n3 4\n", 1, "not a number"),
    ("txt", "1\u00a02\u00a03\n4 5 6\n", 1, "not a number"),
    ("csv", "\uff11,\uff12\n3,4\n", 1, "not a number"),
    ("csv", "top,1,2\nbottom,3,4\n", 2, "starts with a word"),
    ("csv", "a,b,note\n1,2,good\n3,4,bad\n", 2, "'good' is not a number"),
    ("csv", "1 250,5;2 500,5\n", 1, "thousands"),
    ("csv", "0,5;1\n1.250;2\n", 2, "one decimal mark"),
    ("csv", "NA,NA\n3,4\n", 1, "not a finite"),
    ("csv", "1,2\n#DIV/0!,4\n5,6\n", 2, "not a finite"),
    ("csv", "#N/A,2\n3,4\n", 1, "not a finite"),
    ("csv", "1,2,3\n4,,6\n", 2, "empty"),
    ("tsv", "1\t\t\n\t1\t\n\t\t1\n", 2, "empty"),
    ("csv", "25 %;50 %\n25 %;50 %\n", 1, "percentages"),
    ("csv", ",0,1\n0,0.5,1\n1,3,4\n", 1, "labels"),
    ("tsv", "\ta\tb\n0\t5\t1\n1\t3\t4\n", 2, "labels"),
    ("csv", '"","a","b"\n"1",0.5,1\n"2",3,4\n', 2, "labels"),
    ("txt", '"V1" "V2"\n"1" 3 1\n"2" 4 1\n', 2, "labels"),
    ("csv", "0,1\n0.5,1.0\n3.0,4e-05\n", 1, "labels"),
    ("csv", "0;0,1;0,2\n1;0,2;0,4\n2;0,1;0,2\n", 1, "labels"),
    ("mat", "1 2 1\n2 4 2\n1 2 1\n", 1, "libvips"),
    ("mat", "2 1 0\n1 2\n", 1, "scale"),
    ("conv", "CONV NROM\n1 2\n", 1, "NORM"),
]


def weights_in(fftconv, name, text):
    (fftconv.folder / name).write_bytes(text.encode())
    return fftconv.weights(name)


def refuse(fftconv, kernel, naming, **options):
    return fftconv.refuse(
        "-k", kernel, "-o", "out.tif", fftconv.put("in.tif", np.ones((3, 3))), naming=naming, **options
    )


@pytest.mark.parametrize("name", SAME_GRID)
def test_every_way_of_saving_gives_the_same_weights(fftconv, name):
    np.testing.assert_allclose(weights_in(fftconv, name, SAME_GRID[name]), GRID, 1e-12)


@pytest.mark.parametrize(
    ("name", "text", "weights"),
    [
        ("k.conv", "CONV NORM\n1 -3\n", [[0.25, -0.75]]),
        ("k.mat", "2 1 4 128\n1 -3\n", [[128.25, 127.25]]),
        ("k.csv", "1,2\n3,4\n", [[1, 2], [3, 4]]),
        ("k.csv", "0,1,2\n-1,0,1\n-2,-1,0\n", [[0, 1, 2], [-1, 0, 1], [-2, -1, 0]]),
        ("k.csv", "0,25;0,5;0,25\n", [[0.25, 0.5, 0.25]]),
        ("k.txt", "1\n2\n", [[1], [2]]),
        ("k.csv", "1,5\n2,5\n1,5\n", [[1, 5], [2, 5], [1, 5]]),
        ("k.csv", "1e-1,2e-1\n3e-1,4e-1\n", [[0.1, 0.2], [0.3, 0.4]]),
        ("k.csv", "0.0,1,2\n1,2,1\n", [[0, 1, 2], [1, 2, 1]]),
        ("k.csv", "1.0,0.5\n2,0.1\n3,0.5\n", [[1, 0.5], [2, 0.1], [3, 0.5]]),
        ("k.csv", '"1","5"\n"2","7"\n', [[1, 5], [2, 7]]),
        ("k.txt", "My ramp\n1 4 7\n2 5 8\n3 6 9\n", [[1, 4, 7], [2, 5, 8], [3, 6, 9]]),
        ("k.csv", "1,2;3,4\n", [[1.2, 3.4]]),
        ("k.csv", '"0,5",1\n"2,5",3\n', [[0.5, 1], [2.5, 3]]),
        ("k.csv", "col-1,dec2,mark-3\n1,2,1\n", [[1, 2, 1]]),
        ("k.txt", "0 0.5 0.5\n", [[0, 0.5, 0.5]]),
    ],
)
def test_headers_and_near_misses(fftconv, name, text, weights):
    np.testing.assert_allclose(weights_in(fftconv, name, text), weights, atol=1e-12)


@pytest.mark.parametrize("separator", [",", " "])
@pytest.mark.parametrize(
    "grid",
    [
        np.arange(9).reshape(3, 3),
        np.arange(12).reshape(4, 3),
        np.arange(1, 16).reshape(3, 5),
        np.tile(np.arange(5), (3, 1)),
        np.outer([1, 2, 1], np.arange(5)),
        np.array([[0, 1, 2], [0, 0, 0], [0, 0, 0]]),
        np.array([[0, 1, 2], [7, 3, 5]]),
        np.array([[0, 25], [13, 5], [7, 25]]),
    ],
)
def test_whole_weights_may_count_up(fftconv, grid, separator):
    for weights in grid, grid.T:
        np.savetxt(fftconv.folder / "k.txt", weights, "%d", separator)
        np.testing.assert_allclose(fftconv.weights("k.txt"), weights, atol=1e-12)


@pytest.mark.parametrize(("suffix", "text", "line", "cause"), REFUSED)
def test_faulty_text_is_refused_by_line(fftconv, suffix, text, line, cause):
    (fftconv.folder / f"k.{suffix}").write_bytes(text.encode())
    assert cause in refuse(fftconv, f"k.{suffix}", f"k.{suffix}: line {line}: ", status=1)


@pytest.mark.parametrize(
    ("contents", "cause"),
    [
        (b"", "no weights"),
        (b"# only a comment\n", "no weights"),
        ("1 2\n3 4\n".encode("utf-16"), "UTF-8"),
        (b"MATLAB 5.0 MAT-file" + bytes(200), "save -ascii"),
        (gzip.compress(b"1 2\n" * 999, mtime=0), "zcat"),
        (b"1e308 1e308\n", "too large"),
    ],
)
def test_files_without_usable_weights(fftconv, contents, cause):
    (fftconv.folder / "k.txt").write_bytes(contents)
    assert cause in refuse(fftconv, "k.txt", "k.txt: ")


@pytest.mark.parametrize(
    "spec", ["0.5,1,-2;3,4.25,5", "[0.5 1 -2; 3 4.25 5;]", "[[1/2, 1, -2], [3, 4.25, 5]]", "3x2:.5,1,-2 3,4.25,5"]
)
def test_inline_forms(fftconv, spec):
    np.testing.assert_allclose(fftconv.weights(spec), GRID, 1e-12)


@pytest.mark.parametrize(
    ("spec", "flags", "first"),
    [("4x1: 1,-,nan,4", [], 3), ("4x1+0+0: 1,0,0,4", [], 4), ("4x1: 1,0,0,4", ["--origin=center"], 2)],
)
def test_imagemagick_syntax_brings_its_origin(fftconv, spec, flags, first):
    got = fftconv.convolve(np.eye(1, 9, 4, dtype="u1"), spec, *flags)
    assert got.tolist() == (np.eye(1, 9, first) + 4 * np.eye(1, 9, first + 3)).tolist()


@pytest.mark.parametrize(
    ("spec", "cause"),
    [
        ("1,2;3", "row 2 has 1 value"),
        ("1,,2", "empty"),
        ("0,25 0,5 0,25", "all by commas"),
        ("[0,5 1; 2 0,5]", "all by commas"),
        ("1 2;0,5", "all by commas"),
        ("1,2,x", "'x' is not a number"),
        ("1,nan", "not a finite"),
        ("[[[1]]]", "two dimensions"),
        ("2x2+2+0: 1 2 3 4", "outside"),
        ("99999999999x99999999999: 1", "1 values"),
        ("[]", "no weights"),
        ("1,2]", "has no '['"),
    ],
)
def test_bad_inline_matrices_are_wrong_usage(fftconv, spec, cause):
    refuse(fftconv, spec, cause, status=2)
