"""The `gbssl` command, also as `python -m gbssl`."""

import gc
import io
import sys

from gbssl import _startup
from gbssl._support import needs_extra


def main() -> None:
    """Run a command. Whatever the user can put right ends in one line and a non-zero status."""
    try:
        with needs_extra("cli"):
            from gbssl.cli import run
    except ModuleNotFoundError as error:
        sys.exit(f"Error: {error}")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a label may be in any script
    _startup.finish()
    status = run(sys.argv[1:])
    gc.freeze()  # or Python would spend a third of a second on collecting the libraries' objects
    sys.exit(status)


if __name__ == "__main__":
    main()
