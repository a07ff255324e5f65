"""Threads and memory default to what a container or a job scheduler allows."""

import os
import re

import pytest

from harness import need

# What /proc/self/cgroup says, and the files under /sys/fs/cgroup: half a processor and 200 MiB, set on a parent.
CGROUPS = {
    "version 2": (
        "0::/job/step\n",
        {"job/cpu.max": "50000 100000", "job/memory.max": 200 << 20, "job/step/memory.max": "max"},
    ),
    "version 2, throttled": (
        "0::/job\n",
        {"job/cpu.max": "50000 100000", "job/memory.max": 900 << 20, "job/memory.high": 200 << 20},
    ),
    "version 1": (
        "4:memory:/job/step\n2:cpu,cpuacct:/job/step\n",
        {
            "cpu,cpuacct/job/cpu.cfs_quota_us": 50000,
            "cpu,cpuacct/job/cpu.cfs_period_us": 100000,
            "cpu,cpuacct/job/step/cpu.cfs_quota_us": -1,
            "memory/job/memory.limit_in_bytes": 200 << 20,
        },
    ),
}


def threads_under(fftconv, prefix):
    fftconv.options = ["--backend=cpu"]
    return fftconv.plan("-k", "disk:9", fftconv.put("in.npy", fftconv.noise((2000, 2000), "u1")), prefix=prefix)[
        "threads"
    ]


@pytest.mark.parametrize("version", CGROUPS)
def test_cgroup_limits(fftconv, version):
    membership, limits = CGROUPS[version]
    for name, text in {"membership": membership, **limits}.items():
        (fftconv.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (fftconv.folder / name).write_text(str(text))
    prefix = fftconv.after_mounting("mount --bind . /sys/fs/cgroup && mount --bind membership /proc/$$/cgroup")
    assert threads_under(fftconv, prefix) == 1
    wide = fftconv.run("-k", "box:1,99", stdin=b"P5 16000000 1000 255 ", prefix=prefix, status=1)
    assert re.search(r"may use 100 MiB .* needs --memory \d+M", wide.stderr)


def test_processor_affinity(fftconv):
    need("taskset")
    assert threads_under(fftconv, ["taskset", "--cpu-list", str(min(os.sched_getaffinity(0)))]) == 1
