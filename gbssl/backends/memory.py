"""How much memory this process can still take."""

import os
import sys
from contextlib import suppress
from pathlib import Path


def _kibibytes(path: str, field: str) -> int:
    return int(Path(path).read_text().partition(field + ":")[2].split()[0]) * 1024


def free_host_bytes() -> int:
    """The tightest of the machine's, the container's and the process's limits."""
    if sys.platform == "win32":
        return 2**34  # no cheap way to ask: assume a common machine
    if sys.platform != "linux":
        return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    import resource

    free = [_kibibytes("/proc/meminfo", "MemAvailable")]
    for limit, field in (resource.RLIMIT_AS, "VmSize"), (resource.RLIMIT_DATA, "VmData"):
        if (cap := resource.getrlimit(limit)[0]) != resource.RLIM_INFINITY:
            free.append(cap - _kibibytes("/proc/self/status", field))
    with suppress(OSError, ValueError, IndexError):  # no container, or no limit on it
        cap = int(Path("/sys/fs/cgroup/memory.max").read_text())
        free.append(cap - _kibibytes("/proc/self/status", "RssAnon"))
    return max(min(free), 0)
