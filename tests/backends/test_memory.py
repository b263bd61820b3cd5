from types import SimpleNamespace

import psutil
import pytest

from gbssl.backends import memory

V1 = {
    "memory/memory.limit_in_bytes": "900\n",
    "memory/memory.stat": "rss 1\ntotal_cache 500\ntotal_rss 200\n",
}
V2 = {"memory.max": "900\n", "memory.stat": "anon 150\nfile 500\nshmem 50\n"}
NESTED = {f"jobs/{name}": text for name, text in V2.items()} | {
    "jobs/7/memory.max": "5000\n",
    "jobs/7/step/memory.max": "max\n",
    "other/memory.max": "1\n",
}


@pytest.mark.parametrize(
    ("groups", "files"),
    [("0::/\n", V2), ("0::/jobs/7/step\n", NESTED), ("5:cpu:/a\n4:memory:/docker/1f\n0::/\n", V1)],
)
def test_the_tightest_control_group_counts(tmp_path, groups, files):
    files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in (files | {"proc/self/cgroup": groups}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert min(memory._free_in_cgroups(tmp_path)) == 700


@pytest.mark.parametrize("platform", ["win32", "darwin"])
def test_other_systems_report_what_is_available(monkeypatch, platform):
    monkeypatch.setattr(memory, "sys", SimpleNamespace(platform=platform))
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=5, total=9))
    assert memory.free_host_bytes() == 5
