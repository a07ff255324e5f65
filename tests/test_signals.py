"""A signal ends the run at once, by that signal, with the older output intact and nothing else left."""

import fcntl
import os
import pty
import select
import signal
import subprocess
import termios
import time
from contextlib import contextmanager

import numpy as np
import pytest

from imagefiles import cv2

WIDTH, HEIGHT = 2000, 6000
# PNG for PNG is convolved as it arrives through a pipe, so the output is under way when the input stalls.
IMAGE = cv2.imencode(".png", np.zeros((HEIGHT, WIDTH), "u1"), [cv2.IMWRITE_PNG_COMPRESSION, 0])[1].tobytes()
OLDER = {"out.png": b"an older result"}


def wait_until_read(child):
    """A signal sent any sooner might be lost: `env` has yet to undo an inherited order to ignore it."""
    while child.poll() is None and any(fcntl.ioctl(child.stdin, termios.FIONREAD, bytes(4))):
        time.sleep(0.001)


@contextmanager
def stalled_run(fftconv, sent_bytes, *flags, signals="--default-signal", stderr=subprocess.PIPE):
    """A run that has read the start of its input, and waits for more."""
    (fftconv.folder / "out.png").write_bytes(OLDER["out.png"])
    command = ["env", signals, *fftconv.command("-k", "disk:9", "-o", "out.png", *flags)]
    with subprocess.Popen(command, cwd=fftconv.folder, stdin=subprocess.PIPE, stderr=stderr) as child:
        try:
            child.stdin.write(IMAGE[:sent_bytes])
            child.stdin.flush()
            wait_until_read(child)
            yield child
        finally:
            child.kill()


@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGHUP", "SIGUSR1", "SIGKILL"])
@pytest.mark.parametrize("sent_bytes", [5, len(IMAGE) // 3, len(IMAGE) - 1], ids=["header", "middle", "end"])
def test_signal(fftconv, name, sent_bytes):
    with stalled_run(fftconv, sent_bytes) as child:
        child.send_signal(signal.Signals[name])
        assert child.wait(10) == -signal.Signals[name]
        assert child.stderr.read() == b""
    files = fftconv.files()
    if name == "SIGKILL":  # nothing can remove a hidden file then, on a file system without nameless ones
        files = {name: content for name, content in files.items() if not name.startswith(".")}
    assert files == OLDER


def test_an_ignored_signal_stays_ignored(fftconv):
    with stalled_run(fftconv, len(IMAGE) // 2, signals="--ignore-signal=HUP") as child:
        child.send_signal(signal.SIGHUP)
        child.communicate(IMAGE[len(IMAGE) // 2 :], timeout=60)
    assert child.returncode == 0 and fftconv.get("out.png").shape == (HEIGHT, WIDTH)


def test_a_signal_clears_the_progress_bar(fftconv):
    ours, theirs = pty.openpty()
    with stalled_run(fftconv, len(IMAGE) - 1, "--progress", stderr=theirs) as child:
        os.close(theirs)
        assert select.select([ours], [], [], 30)[0], "no bar was drawn"
        child.terminate()
        assert child.wait(10) == -signal.SIGTERM
    shown = b""
    with pytest.raises(OSError, match="Input/output error"):  # how a terminal ends
        while True:
            shown += os.read(ours, 4096)
    os.close(ours)
    assert b"Mpixel/s" in shown and shown.endswith(b"\r\033[K")


@pytest.mark.parametrize(("signals", "status"), [("--default-signal", -signal.SIGPIPE), ("--ignore-signal=PIPE", 1)])
def test_a_closed_pipe(fftconv, signals, status):
    (fftconv.folder / "in.png").write_bytes(IMAGE)
    command = ["env", signals, *fftconv.command("-k", "box:3", "--format=pnm", "in.png")]
    with subprocess.Popen(command, cwd=fftconv.folder, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as child:
        assert child.stdout.read(2) == b"P5"
        child.stdout.close()
        assert child.wait(20) == status
        assert child.stderr.read().count(b"Broken pipe\n") == (status == 1)
