"""The command line: syntax, messages, exit statuses, and what --explain, --stats and --progress print."""

import json
import os
import pty
import re
import subprocess

import numpy as np
import pytest

from reference import agree_all

AWKWARD_NAME = os.fsdecode(b'a"b\\c\n\x1b[31m\xff\xc2\x9b\xed\xa0\x80\xc3\xa9.npy')


@pytest.fixture
def picture(fftconv):
    return fftconv.put("in.png", fftconv.noise((30, 40), "u1"))


def run_on_terminal(fftconv, *arguments, streams):
    """Gives the named streams a terminal. Returns the status, and all that was written there or to stderr."""
    ours, theirs = pty.openpty()
    plain = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL}
    redirections = plain | dict.fromkeys(["stderr", *streams], theirs)
    done = subprocess.run(fftconv.command(*arguments), cwd=fftconv.folder, timeout=20, check=False, **redirections)
    os.write(theirs, b"\0")
    shown = b""
    while not shown.endswith(b"\0"):
        shown += os.read(ours, 65536)
    os.close(ours)
    os.close(theirs)
    return done.returncode, shown[:-1].decode()


def test_a_good_run_is_silent(fftconv, picture):
    done = fftconv.run("-k", "box:3", "-o", "out.png", picture)
    assert (done.stdout, done.stderr) == (b"", "")
    agree_all(fftconv.get("out.png"), fftconv.get(picture), np.ones((3, 3)) / 9)


@pytest.mark.parametrize(
    "line",
    [
        "in.png -o out.png -k -1,2,0",
        "--output=out.png --kernel=-1,2,0 -- in.png",
        "-qnk-1,2,0 -oout.png in.png",
        "--kernel -1,2,0 --corr --boundary zero --origin 0,0 in.png --output x.png -o out.png",
    ],
)
def test_gnu_conventions(fftconv, picture, line):
    fftconv.run(*line.split(), env={"POSIXLY_CORRECT": "1"})
    assert sorted(fftconv.files()) == ["in.png", "out.png"]


def test_a_name_after_two_dashes_is_a_file(fftconv):
    pixels = fftconv.noise((5, 6), "u1")
    fftconv.run("-k", "identity", "-o", "-out.png", "--", fftconv.put("--help.png", pixels))
    assert np.array_equal(fftconv.get("-out.png"), pixels)


def test_help_and_version(fftconv):
    assert re.match(rb"fftconv \d+\.\d+\.\d+\n", fftconv.run("--version").stdout)
    lines = fftconv.run("--help", "--no-such-option").stdout.decode().splitlines()
    assert lines[0].startswith("Usage: fftconv") and max(map(len, lines)) < 80


BAD_VALUES = {
    "--gain": ["", "1,5", " 1", "1 ", "2x", "nan", "inf", "1e999", "1e-999"],
    "--kernel-zoom": ["0", "-1", "inf", "automatic"],
    "--threads": ["0", "-2", "1025", "2.5", "0x2", "4294967298", "99999999999999999999"],
    "--memory": ["0", "-1G", "M", "1X", "1MM", "1iB", "1e3", "0x10", "1 G", "9999999999T", "1.2.3M"],
    "--tile": ["0x0", "64", "64x", "64x-1", "64x64x1", "99999999x8"],
    "--region": ["5x5", "0x5+0+0", "5x5+-1+0", "5x5-1-1", "5x5+0+0+0", "5x5+9223372036854775807+0"],
    "--shard": ["0/3", "4/3", "1/0", "1", "1/2/3", "1/9999999999"],
    "--origin": ["1", "1,", "1,2,3,4", "0,0,9999999999999", "1.5,2", "X,Y", "9999999999999,0"],
    "--boundary": ["", "wrap,", "wrap,wrap,wrap,wrap", "constant", "constant:", "constant:V", "constant:nan", "zero:1"],
    "--compress": ["gzip", "none:1", "lzw:1", "deflate:", "deflate:0", "deflate:13", "zstd:1:2"],
    "--device": ["", "-1", "0,", "a", ",".join("0" * 17)],
    "--missing": ["keep:0", "propagate:", "propagate:-0.1", "propagate:1.5", "propagate:nan", "propagate:0:0"],
    "--deconvolve": ["", "wiener", "rl:", "rl:0", "rl:10001", "rl:2.5", "rl:5:5"],
    "--axes": ["", "zy", "xyx", "zyxq", "ZYX"],
    "--quality": ["0", "101"],
    "--nodata": ["null"],
    "--output-nodata": ["none"],
    "--format": ["auto", ""],
    "--output": [""],
    "--kernel": [""],
    "--hdu": [""],
    "--stats": [""],
}


@pytest.mark.parametrize("option", BAD_VALUES)
def test_bad_values(fftconv, picture, option):
    for value in BAD_VALUES[option]:
        fftconv.refuse("-k", "box:3", "-o", "out.tif", picture, f"{option}={value}", naming=f"{option}=", status=2)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("--mode=ful", "expected same, full or valid"),
        ("-t u9", "u8, i8, u16, i16, u32, i32, f32, f64 or f16"),
        ("-b wrap,warp", "constant:V, symmetric"),
        ("-b reflect", "symmetric (c b a | a b c) or reflect101"),
        ("-b wrap,mirror", "or reflect101"),
        ("--normalise", "unknown option; did you mean --normalize?"),
        ("--no=1", "--no: ambiguous option; did you mean --normalize, --nodata or --no-clobber?"),
        ("--frobnicate", "--frobnicate: unknown option; see fftconv --help"),
        ("--progress never", "did you mean --progress=never?"),
        ("--stats run.json", "did you mean --stats=run.json?"),
        ("-n abs", "did you mean --normalize=abs?"),
        ("-qZ", "-Z: unknown option"),
        ("--abs=1", "--abs: takes no value"),
        ("--gain", "--gain: needs a value"),
        ("-o", "-o: needs a value"),
        ("out.png", "did you mean -o out.png?"),
        ("a.png b.png", "did you mean -o DIRECTORY?"),
        ("in.png", "did you mean -o DIRECTORY?"),
        ("--in-place new.png", "add -o '{dir}'"),
        ("--background=5", "needs --deconvolve"),
        ("--deconvolve=rl --mode=full", "--mode"),
        ("--deconvolve=rl -b wrap,zero", "--boundary"),
        ("--deconvolve=rl --missing=zero", "--missing"),
        ("--deconvolve=rl --combine=divide", "--combine"),
        ("--deconvolve=rl --as=sigma", "--as"),
        ("--in-place --no-clobber", "only one"),
    ],
)
def test_wrong_usage_shows_the_way_out(fftconv, picture, line, message):
    fftconv.refuse("-k", "box:3", picture, *line.split(), naming=message, status=2)


def test_a_kernel_is_required(fftconv, picture):
    fftconv.refuse(picture, naming="-k", status=2)


def test_bad_data_is_status_1(fftconv):
    fftconv.refuse("-k", "box:3", "-o", "out.png", "absent.png", naming="fftconv: absent.png: ", status=1)


def test_sizes_are_powers_of_1024(fftconv, picture):
    refusals = {
        fftconv.refuse("-k", "box:3", "--memory", size, picture)
        for size in ("524288", "512K", "512k", "512KiB", "0.5M", ".5MB")
    }
    assert len(refusals) == 1 and "--memory=" not in refusals.pop()


def test_names_cannot_break_a_message(fftconv):
    message = fftconv.refuse("-k", "box:3", "-o", "out.npy", AWKWARD_NAME)
    assert 'a"b\\c\\n\\x1b[31m\\xff\\xc2\\x9b\\xed\\xa0\\x80é.npy: ' in message


def test_quiet_drops_warnings_but_not_errors(fftconv, picture):
    assert ": warning: " in fftconv.run("-k", "9,9,9", "-o", "out.png", picture).stderr
    assert fftconv.run("-q", "-k", "9,9,9", "-o", "out.png", picture).stderr == ""
    fftconv.refuse("-q", "-k", "box:3", "-o", "out.png", "absent.png", naming="absent.png")


def test_images_never_use_a_terminal(fftconv, picture):
    status, shown = run_on_terminal(fftconv, "-k", "box:3", picture, streams=["stdout"])
    assert status == 2 and "standard output is a terminal" in shown
    status, shown = run_on_terminal(fftconv, "-k", "box:3", "-o", "out.png", streams=["stdin"])
    assert status == 2 and "standard input is a terminal" in shown


def test_a_kernel_can_be_seen_without_an_image(fftconv):
    arguments = ["-k", "disk:4", "--explain", "--plot-kernel=plot.png"]
    status, shown = run_on_terminal(fftconv, *arguments, streams=["stdin", "stdout"])
    assert status == 0 and json.loads(shown)["plans"] == []
    assert fftconv.get("plot.png").std() > 0


@pytest.mark.parametrize(
    ("redirection", "line", "naming"),
    [
        (">/dev/full", "--help", "standard output"),
        (">/dev/full", "-k box:3 --explain in.png", "standard output"),
        (">/dev/full", "-k box:3 in.png", "standard output"),
        (">&-", "--version", "standard output"),
        (">&-", "-k box:3 in.png", "standard output"),
        ("<&-", "-k box:3 -o out.png", "standard input"),
    ],
)
def test_a_broken_standard_stream_is_an_error(fftconv, picture, redirection, line, naming):
    fftconv.refuse(*line.split(), prefix=["sh", "-c", f'exec "$@" {redirection}', "sh"], naming=naming, status=1)


def test_closed_descriptors_do_not_reach_the_output(fftconv, picture):
    arguments = ["-k", "9,9,9", "--progress", picture, "-o"]
    fftconv.run(*arguments, "usual.tif")
    fftconv.run(*arguments, "closed.tif", prefix=["sh", "-c", 'exec "$@" <&- >&- 2>&-', "sh"])
    assert fftconv.files()["closed.tif"] == fftconv.files()["usual.tif"]


def test_explain(fftconv, picture):
    done = fftconv.run("-k", "1,1,1,5;1,1,1,5", "--mode=full", "--type=f32", "--explain", "-o", "out.tif", picture)
    [kernel], [plan] = json.loads(done.stdout).values()
    assert (kernel["width"], kernel["height"], kernel["sum"], kernel["origin"]) == (4, 2, 16, [2, 1])
    assert kernel["centroid_offset"] == [0.25, -0.5] and kernel["separable"]
    assert plan["input"] == {"path": picture, "format": "png", "width": 40, "height": 30, "channels": 1, "type": "u8"}
    assert [plan["output"][key] for key in ("format", "width", "height", "type")] == ["tiff", 43, 31, "f32"]
    assert plan["padding"] == {"left": 3, "top": 1, "right": 3, "bottom": 1}
    assert plan["memory_bytes"] > 0 and list(fftconv.files()) == [picture]


def test_explain_is_json_whatever_happens(fftconv, picture):
    fftconv.put(AWKWARD_NAME, np.ones((3, 3)))
    done = fftconv.run("-k", AWKWARD_NAME, "-k", "0", "--explain", AWKWARD_NAME, "absent.png", picture, status=1)
    explanation = json.loads(done.stdout.decode("utf-8"), parse_constant=pytest.fail)
    assert explanation["kernels"][0]["spec"] == 'a"b\\c\n\x1b[31m\ufffd\x9b\ufffd\ufffd\ufffdé.npy'
    assert [plan["kernel"] for plan in explanation["plans"]] == [1, 2, 1, 2]


def test_stats_are_the_last_line(fftconv, picture):
    done = fftconv.run("-k", "9,9,9", "--method=direct", "--stats", "-o", "out.png", picture)
    stats = json.loads(done.stderr.splitlines()[-1])
    assert (stats["backend"], stats["method"], stats["files"], stats["samples"]) == ("cpu", "direct", 1, 1200)
    assert stats["saturated_samples"] > 0 and stats["seconds"]["total"] > 0


def test_stats_in_a_file(fftconv, picture):
    assert fftconv.run("-k", "box:3", "--stats=run.json", "-o", "out.png", picture).stderr == ""
    assert json.loads(fftconv.files()["run.json"])["samples"] == 1200


def test_progress_in_a_log(fftconv, picture):
    lines = fftconv.run("-k", "box:3", "--progress", "-o", "out.png", picture).stderr.splitlines()
    assert re.fullmatch(r"100%  [\d.]+ Mpixel/s  0:00 left", lines[-1])


def test_progress_leaves_a_terminal_clean(fftconv, picture):
    status, shown = run_on_terminal(fftconv, "-k", "9,9,9", "--progress", "-o", "out.png", picture, streams=[])
    assert status == 0 and re.search(r"\r\[#+\] 100%", shown)
    lines_left = [line.rpartition("\r")[2].replace("\033[K", "") for line in shown.split("\r\n")]
    assert lines_left[0].startswith("fftconv: ") and lines_left[1:] == [""]
