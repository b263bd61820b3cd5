import errno
import os

import pytest

from gbssl._support import atomic_path


def test_a_new_file_has_ordinary_permissions_and_an_old_one_keeps_its_own(tmp_path):
    (ordinary := tmp_path / "ordinary").touch()
    (old := tmp_path / "old").touch(0o600)
    for path, mode in (tmp_path / "new", ordinary.stat().st_mode), (old, old.stat().st_mode):
        with atomic_path(path) as draft:
            draft.write_text("x")
        assert path.stat().st_mode == mode


def test_a_full_disk_names_the_file_and_leaves_nothing(tmp_path):
    with (
        pytest.raises(OSError, match=r"Cannot write .*out: No space"),
        atomic_path(tmp_path / "out"),
    ):
        raise OSError(errno.ENOSPC, "full")
    assert os.listdir(tmp_path) == []
