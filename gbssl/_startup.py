"""Ctrl-C while the `gbssl` command is still importing, which is before any of its code runs."""

import os
import signal
import sys


def _is_command() -> bool:
    program = sys.argv[0] if sys.argv else ""
    if program == "-m":  # until the module has been found
        return sys.orig_argv[-len(sys.argv)].removeprefix("-m") == "gbssl"
    return os.path.basename(program) in ("gbssl", "gbssl.exe")


def _stop(*_: object) -> None:
    os.write(2, b"Stopped: interrupted.\n")
    os._exit(130)  # an exception would be caught or reworded by the import that it lands in


def finish() -> None:
    """From here on, Ctrl-C raises KeyboardInterrupt, so that drafts are cleared away."""
    if signal.getsignal(signal.SIGINT) is _stop:
        signal.signal(signal.SIGINT, signal.default_int_handler)


if _is_command() and signal.getsignal(signal.SIGINT) is signal.default_int_handler:
    signal.signal(signal.SIGINT, _stop)
