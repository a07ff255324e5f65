"""An output appears whole or not at all, and takes the place of what was there without surprises."""

import os
import stat
import subprocess

import numpy as np
import pytest

from harness import need

IMAGE = b"P5\n2 1\n255\nab"
OLDER = b"an older result"


def write(fftconv, output, **options):
    return fftconv.run("-k", "identity", "-o", output, stdin=IMAGE, **options)


def refuse(fftconv, output, naming, **options):
    assert output in fftconv.refuse("-k", "identity", "-o", output, stdin=IMAGE, naming=naming, status=1, **options)


def shell(script):
    """A prefix that runs the program where the script says "$@"."""
    return ["sh", "-c", script, "sh"]


def unprivileged():
    """A prefix under which permissions hold, even for root."""
    if os.geteuid() != 0:
        return []
    need("setpriv")
    prefix = ["setpriv", "--bounding-set=-dac_override"]
    still_privileged = "setpriv -dd | grep -q '^Effective.*dac_override'"
    if subprocess.run([*prefix, "sh", "-c", still_privileged], check=False).returncode != 1:
        pytest.skip("root cannot give up its privileges here")
    return prefix


@pytest.fixture
def older(fftconv):
    path = fftconv.folder / "out.pgm"
    path.write_bytes(OLDER)
    return path


@pytest.fixture
def large(fftconv):
    return fftconv.put("in.npy", fftconv.noise((1500, 2000), "u1"))


def test_a_new_file_follows_the_umask(fftconv):
    write(fftconv, "out.pgm", prefix=shell('umask 027; "$@"'))
    assert stat.S_IMODE((fftconv.folder / "out.pgm").stat().st_mode) == 0o640


@pytest.mark.parametrize("mode", [0o600, 0o666, 0o751])
def test_a_replaced_file_keeps_its_permissions(fftconv, older, mode):
    older.chmod(mode)
    write(fftconv, older.name)
    assert fftconv.files() == {older.name: IMAGE} and stat.S_IMODE(older.stat().st_mode) == mode


def test_a_replaced_file_keeps_its_owner(fftconv, older):
    try:
        os.chown(older, 1234, 5678)
    except OSError:
        pytest.skip("this user cannot give files away")
    write(fftconv, older.name)
    assert (older.stat().st_uid, older.stat().st_gid) == (1234, 5678)


def test_a_replaced_file_keeps_its_access_list(fftconv, older):
    owner, user, group, mask, others = (1, 6, -1), (2, 6, os.getuid()), (4, 0, -1), (16, 6, -1), (32, 0, -1)
    entries = b"\2\0\0\0" + np.array([owner, user, group, mask, others], "<u2,<u2,<i4").tobytes()
    try:
        os.setxattr(older, "system.posix_acl_access", entries)
    except OSError:
        pytest.skip("this file system has no access lists")
    write(fftconv, older.name)
    assert os.getxattr(older, "system.posix_acl_access") == entries


@pytest.mark.parametrize("dangling", [False, True])
def test_symbolic_links_are_followed(fftconv, older, dangling):
    (fftconv.folder / "links").mkdir()
    first, second = fftconv.folder / "first.pgm", fftconv.folder / "links/second.pgm"
    first.symlink_to(second)
    second.symlink_to("../out.pgm")
    if dangling:
        older.unlink()
    write(fftconv, first.name)
    assert first.is_symlink() and second.is_symlink() and older.read_bytes() == IMAGE


def test_a_loop_of_links_is_an_error(fftconv):
    (fftconv.folder / "out.pgm").symlink_to("out.pgm")
    refuse(fftconv, "out.pgm", "symbolic links")


@pytest.mark.parametrize("suffix", [".pgm", ".tif"])
def test_a_fifo_is_written_directly(fftconv, suffix):
    write(fftconv, "file" + suffix)
    fifo = fftconv.folder / f"fifo{suffix}"
    os.mkfifo(fifo)
    with open(os.open(fifo, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        write(fftconv, fifo.name)
        assert fifo.is_fifo() and reader.read() == fftconv.files()["file" + suffix]


@pytest.mark.parametrize("output", ["-", "/dev/stdout", "/dev/fd/1"])
def test_standard_output_goes_on_where_the_shell_left_it(fftconv, older, output):
    write(fftconv, output, prefix=shell('"$@" >> out.pgm'))
    assert older.read_bytes() == OLDER + IMAGE
    write(fftconv, output, prefix=shell('{ printf before; "$@"; printf after; } > out.pgm'))
    assert older.read_bytes() == b"before" + IMAGE + b"after"


def test_the_longest_name(fftconv):
    name = "n" * 251 + ".pgm"
    for _ in "created", "replaced":
        write(fftconv, name)
        assert fftconv.files() == {name: IMAGE}
    refuse(fftconv, "n" + name, "too long")


def test_a_large_file_takes_no_spare_space(fftconv):
    fftconv.run("-k", "identity", "-o", "out.npy", fftconv.put("in.npy", fftconv.noise((3000, 4000), "u1")))
    status = (fftconv.folder / "out.npy").stat()
    assert status.st_size == 3000 * 4000 + 128 and 512 * status.st_blocks < 1.2 * status.st_size


def test_a_missing_directory(fftconv):
    fftconv.refuse("-k", "identity", "-o", "nowhere/out.pgm", stdin=IMAGE, naming="nowhere")


def test_a_directory_in_the_way(fftconv):
    (fftconv.folder / "in.pgm").write_bytes(IMAGE)
    (fftconv.folder / "results/in.pgm").mkdir(parents=True)
    fftconv.refuse("-k", "identity", "-o", "results", "in.pgm", naming="is a directory")


def test_a_read_only_file_is_not_replaced(fftconv, older):
    older.chmod(0o444)
    refuse(fftconv, older.name, "read-only", prefix=unprivileged())


def test_an_unwritable_directory(fftconv):
    (fftconv.folder / "locked").mkdir(0o555)
    refuse(fftconv, "locked/out.pgm", "Permission denied", prefix=unprivileged())


def test_a_full_device(fftconv):
    refuse(fftconv, "/dev/full", "No space left")


def test_a_full_disk(fftconv, large):
    (fftconv.folder / "disk").mkdir()
    script = 'echo older > disk/out.npy; "$@"; status=$?; ls -A disk; cat disk/*; exit $status'
    prefix = fftconv.after_mounting("mount -t tmpfs -o size=256k tmpfs disk", script)
    done = fftconv.run("-k", "box:3", "-o", "disk/out.npy", large, prefix=prefix, status=1)
    assert "No space left" in done.stderr and done.stdout == b"out.npy\nolder\n"


@pytest.mark.parametrize("suffix", [".pgm", ".npy", ".png", ".tif"])
def test_a_file_size_limit_is_a_write_error(fftconv, large, suffix):
    (fftconv.folder / f"out{suffix}").write_bytes(OLDER)
    fftconv.refuse("-k", "box:3", "-o", "out" + suffix, large, prefix=shell('ulimit -f 200; "$@"'), naming="too large")


def test_an_input_that_shrinks_is_an_error(fftconv):
    source = fftconv.folder / "in.pgm"
    source.write_bytes(b"P5 4000 100000 255\n")
    os.truncate(source, 4001 * 100000)
    command = fftconv.command("-k", "box:3", "--memory=64M", source.name)
    with subprocess.Popen(command, cwd=fftconv.folder, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as child:
        child.stdout.read(1)  # the full pipe now holds the run up
        os.truncate(source, 1000)
        message = child.communicate(timeout=20)[1]
    assert child.returncode == 1 and b"in.pgm" in message and b"shrank" in message


def test_a_replaced_file_keeps_its_extended_attributes(fftconv):
    source = fftconv.put("in.png", fftconv.noise((9, 9), "u1"))
    try:
        os.setxattr(fftconv.folder / source, "user.label", b"keep\0this")
    except OSError:
        pytest.skip("this file system has no extended attributes")
    fftconv.run("-k", "box:3", "--in-place", "-o", source, source)
    assert os.getxattr(fftconv.folder / source, "user.label") == b"keep\0this"


@pytest.mark.parametrize("change", ["overwritten", "replaced"])
def test_an_input_that_changes_is_an_error_and_the_newer_file_stays(fftconv, change):
    source, header = fftconv.folder / "in.pgm", b"P5 2000 2000 255\n"
    source.write_bytes(header + bytes(4_000_000))
    os.utime(source, (0, 0))
    os.mkfifo(fftconv.folder / "out2.pgm")
    os.symlink("in.pgm", fftconv.folder / "out1.pgm")
    command = fftconv.command("-k", "box:3", "-k", "box:5", "--in-place", "-o", "out{kernel}.pgm", source.name)
    newer = header + b"n" * 4_000_000
    with subprocess.Popen(command, cwd=fftconv.folder, stderr=subprocess.PIPE) as child:
        with open(fftconv.folder / "out2.pgm", "rb", buffering=0) as pipe:
            pipe.read(1)  # the full pipe now holds the run up
            with open(source, "r+b") if change == "overwritten" else open(fftconv.folder / "new", "wb") as file:
                file.write(newer)
            if change == "replaced":
                os.replace(fftconv.folder / "new", source)
            pipe.readall()
        message = child.communicate(timeout=20)[1]
    assert child.returncode == 1 and b"changed" in message and source.read_bytes() == newer


@pytest.mark.parametrize("has_rival", [False, True])
def test_no_clobber_spares_a_file_that_appears_during_the_run(fftconv, has_rival):
    os.mkfifo(fftconv.folder / "in")
    rivals = {"out.pgm": OLDER, "out.pgm.aux.xml": OLDER} if has_rival else {}
    command = fftconv.command("-k", "identity", "--no-clobber", "-o", "out.pgm", "in")
    with subprocess.Popen(command, cwd=fftconv.folder) as child, open(fftconv.folder / "in", "wb") as pipe:
        for name, contents in rivals.items():
            (fftconv.folder / name).write_bytes(contents)
        pipe.write(IMAGE)
    assert child.returncode == 0 and fftconv.files() == (rivals or {"out.pgm": IMAGE})
