"""Plumbing that every layer may use."""

from gbssl._support.archive import Archive, ArchiveFormat, RefusedFile, open_zip
from gbssl._support.checks import (
    check_choice,
    check_count,
    check_positive,
    is_dask,
    refuse_options,
    warn,
)
from gbssl._support.errors import (
    CellError,
    ChanceWarning,
    ColumnWarning,
    InputError,
    UnreachedWarning,
)
from gbssl._support.extras import install_command, needs_extra
from gbssl._support.files import atomic_path
from gbssl._support.progress import Progress, showing_progress
from gbssl._support.records import check_indices, map_arrays, pack, stored, unpack
from gbssl._support.stopwatch import timing

__all__ = [
    "Archive",
    "ArchiveFormat",
    "CellError",
    "ChanceWarning",
    "ColumnWarning",
    "InputError",
    "Progress",
    "RefusedFile",
    "UnreachedWarning",
    "atomic_path",
    "check_choice",
    "check_count",
    "check_indices",
    "check_positive",
    "install_command",
    "is_dask",
    "map_arrays",
    "needs_extra",
    "open_zip",
    "pack",
    "refuse_options",
    "showing_progress",
    "stored",
    "timing",
    "unpack",
    "warn",
]
