"""Writing files whole or not at all."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

# The draft's folder is private, except on Windows, where its files would stay so after the move.
_FOLDER_MODE = 0o777 if os.name == "nt" else 0o700


@contextmanager
def atomic_path(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a draft path that replaces `path` once the block has finished."""
    target = Path(path).resolve()
    if not target.parent.is_dir():
        raise FileNotFoundError(f"Cannot write {path}: the folder {target.parent} does not exist.")
    folder = target.with_name(f".gbssl-{os.urandom(8).hex()}")
    try:
        folder.mkdir(_FOLDER_MODE)
        yield (draft := folder / target.name)
        with draft.open("rb+") as written:
            os.fsync(written.fileno())
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
    except OSError as error:
        if error.errno is None:
            raise
        raise OSError(error.errno, f"Cannot write {path}: {os.strerror(error.errno)}.") from error
    finally:
        shutil.rmtree(folder, ignore_errors=True)
