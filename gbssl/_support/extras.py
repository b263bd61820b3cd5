"""Optional dependencies."""

from collections.abc import Iterator
from contextlib import contextmanager


def install_command(extra: str) -> str:
    return f'pip install ".[{extra}]" in a clone of gbssl'


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Turn a failed import into a message that says what to install."""
    try:
        yield
    except ModuleNotFoundError as error:
        if error.name is None:  # a library's own report of some other failure
            raise
        raise ModuleNotFoundError(
            f"This needs {error.name}, which is not installed. Run {install_command(extra)}.",
            name=error.name,
        ) from error
