"""How much memory this process can still take."""

import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path, PurePosixPath
lazy import resource

import psutil

# By controller, for cgroup v2 and v1: the mount, the limit's file, and the fields of memory.stat
# that count memory in use. The file cache is left out, since the kernel gives it back.
_CGROUPS = {
    "": ("sys/fs/cgroup", "memory.max", ("anon", "shmem")),
    "memory": ("sys/fs/cgroup/memory", "memory.limit_in_bytes", ("total_rss", "total_shmem")),
}


def free_host_bytes() -> int:
    """The tightest of the machine's, the container's and the process's limits."""
    free = [psutil.virtual_memory().available]
    if sys.platform == "linux":
        free += [*_free_in_process(), *_free_in_cgroups(Path("/"))]
    return max(min(free), 0)


def _free_in_process() -> Iterator[int]:
    for limit, field in (resource.RLIMIT_AS, "vms"), (resource.RLIMIT_DATA, "data"):
        if (cap := resource.getrlimit(limit)[0]) != resource.RLIM_INFINITY:
            yield cap - getattr(psutil.Process().memory_info(), field)


def _free_in_cgroups(root: Path) -> Iterator[int]:
    for file, fields in _limit_files(root):
        with suppress(OSError, ValueError):  # "max" is no limit
            cap, used = int(file.read_text()), 0
            with suppress(OSError):
                lines = map(str.split, file.with_name("memory.stat").read_text().splitlines())
                used = sum(int(count) for field, count in lines if field in fields)
            yield cap - used


@cache
def _limit_files(root: Path) -> list[tuple[Path, tuple[str, ...]]]:
    """Those of this process's control group and of each group above it."""
    files = []
    with suppress(OSError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controllers, name = line.split(":", 2)
            group = PurePosixPath(name.lstrip("/"))
            for controller in _CGROUPS.keys() & controllers.split(","):
                mount, limit, fields = _CGROUPS[controller]
                files += [(root / mount / part / limit, fields) for part in (group, *group.parents)]
    return [(file, fields) for file, fields in files if file.exists()]
