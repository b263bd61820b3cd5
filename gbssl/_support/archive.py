"""Versioned .npz archives of plain arrays with a JSON header, read without pickle or surprises."""

import json
import math
import os
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import IO, Any

import numpy as np

from gbssl._support.files import atomic_path

_MOST_INFLATION, _ALWAYS_INFLATED = 100, 2**26  # real workbooks inflate 5 to 30 times
_WORTH_DEFLATING = 0.9  # of an array's size
_LONGEST_HEADER = 2**28  # it may name every column, category and word


class RefusedFile(ValueError):
    """A file that may be sound, but cannot be read as asked: it is too large or too new, say."""


def open_zip(file: IO[bytes], most_bytes: float = math.inf) -> zipfile.ZipFile:
    """An archive whose entries are of a size that is safe to inflate, piece by piece."""
    if file.read(2) != b"PK":
        raise zipfile.BadZipFile("it is not a zip archive")
    stored, archive = file.seek(0, os.SEEK_END), zipfile.ZipFile(file)
    entries = archive.infolist()
    if {entry.compress_type for entry in entries} - {zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED}:
        raise zipfile.BadZipFile("unknown compression")  # zipfile inflates others without bound
    inflated = sum(entry.file_size for entry in entries)
    if inflated > min(most_bytes, max(_MOST_INFLATION * stored, _ALWAYS_INFLATED)):
        is_large = inflated > most_bytes
        limit = (
            f"{most_bytes / 2**20:,.0f} MiB" if is_large else f"{_MOST_INFLATION} times its size"
        )
        raise RefusedFile(
            f"{file.name} would inflate to {inflated / 2**20:,.0f} MiB, and the limit is {limit}."
        )
    return archive


def _inflates_too_much(file: IO[bytes], arrays: dict[str, Any]) -> bool:
    inflated = sum(array.nbytes + 2**10 for array in arrays.values())  # each has a header
    return inflated > max(_MOST_INFLATION * file.tell(), _ALWAYS_INFLATED)


def _write_arrays(file: IO[bytes], arrays: dict[str, Any], compresses: bool) -> None:
    """As `np.savez` does. Embeddings hardly shrink, and to deflate many outlasts the fit."""
    with zipfile.ZipFile(file, "w") as archive:
        for name, array in arrays.items():
            entry, sample = zipfile.ZipInfo(f"{name}.npy"), array.flat[: 2**14].tobytes()
            shrinks = len(zlib.compress(sample)) < _WORTH_DEFLATING * len(sample)
            if compresses and (shrinks or array.nbytes < _ALWAYS_INFLATED):
                entry.compress_type = zipfile.ZIP_DEFLATED
            with archive.open(entry, "w", force_zip64=True) as stream:
                np.lib.format.write_array(stream, np.asanyarray(array), allow_pickle=False)


class Archive:
    """An open file: its `header`, and arrays that are checked before they are read."""

    def __init__(self, entries: zipfile.ZipFile) -> None:
        self._entries = entries
        if entries.getinfo("header.npy").file_size > _LONGEST_HEADER:
            raise ValueError("the header is too long")
        self.header: dict[str, Any] = json.loads(self.array("header", (), "U").item())

    def __contains__(self, name: str) -> bool:
        return f"{name}.npy" in self._entries.namelist()

    def array(self, name: str, shape: Sequence[int | None], kinds: str = "biuf") -> np.ndarray:
        """The entry `name`, which must have this shape and kind of dtype. None is any length."""
        entry, npy = self._entries.getinfo(f"{name}.npy"), np.lib.format
        with self._entries.open(entry) as file:
            is_old = npy.read_magic(file) == (1, 0)
            found, _, dtype = (npy.read_array_header_1_0 if is_old else npy.read_array_header_2_0)(
                file
            )
            fits = all(want in (None, got) for want, got in zip(shape, found, strict=True))
            size = file.tell() + math.prod(found) * dtype.itemsize
            if not fits or dtype.kind not in kinds or size != entry.file_size:
                raise ValueError(f"{name} has an impossible size or type")
            file.seek(0)
            return npy.read_array(file, allow_pickle=False)


@dataclass(frozen=True)
class ArchiveFormat:
    name: str
    version: int
    """The version that is written, and the newest that is read."""
    is_compressed: bool = False

    def write(
        self, path: str | os.PathLike[str], header: dict[str, Any], arrays: dict[str, Any]
    ) -> None:
        header = {"format": self.name, "version": self.version, **header}
        text = json.dumps(header, default=np.generic.item)
        if 4 * len(text) + 2**10 > _LONGEST_HEADER:
            raise ValueError(f"Cannot write {path}: it has too many categories and words.")
        with atomic_path(path) as draft, draft.open("wb") as file:
            arrays = {"header": np.array(text), **arrays}
            _write_arrays(file, arrays, self.is_compressed)
            if self.is_compressed and _inflates_too_much(file, arrays):  # `open` would refuse it
                file.truncate(file.seek(0))
                _write_arrays(file, arrays, compresses=False)

    @contextmanager
    def open(self, path: str | os.PathLike[str], most_bytes: float = math.inf) -> Iterator[Archive]:
        """Any error inside the block is reported as damage to the file."""
        with open(path, "rb") as file:
            try:
                archive = Archive(open_zip(file, most_bytes))
                if archive.header["format"] != self.name:
                    raise ValueError("another format")
                if (version := archive.header["version"]) > self.version:
                    raise RefusedFile(
                        f"{path} has format version {version}, and this gbssl reads up to version "
                        f"{self.version}. Upgrade gbssl to open it."
                    )
                yield archive
            except RefusedFile, MemoryError:
                raise
            except Exception as error:  # zipfile, NumPy, SciPy and json each raise their own kinds
                raise ValueError(f"{path} is damaged, or is not a {self.name} file.") from error
