"""The command line."""

from gbssl.cli.commands import run

__all__ = ["run"]
