"""The commands and their options. Each imports its work late, so that --help is quick."""

import warnings
from collections.abc import Sequence

import click

from gbssl._support.extras import needs_extra


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(package_name="gbssl")
def gbssl() -> None:
    """Label a whole table from a few labelled rows."""


@gbssl.command()
def demo() -> None:
    """Label 1,797 handwritten digits from 50 labels. Nothing is downloaded."""
    from gbssl.cli.about import show_demo

    show_demo()


@gbssl.command()
def info() -> None:
    """Show versions, and which back ends work here."""
    from gbssl.cli.about import show_info

    show_info()


def run(arguments: Sequence[str]) -> int:
    """Run a command and return its exit status."""
    try:
        with needs_extra("cli"), warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: _complain("Warning", message)
            return gbssl.main(arguments or ["--help"], "gbssl", standalone_mode=False) or 0
    except click.Abort:
        _complain("Stopped", "interrupted.")
        return 130
    except click.ClickException as error:
        _complain("Error", error.format_message())
        return error.exit_code
    except (ValueError, OSError, MemoryError, ImportError) as error:
        _complain("Error", str(error) or "There is not enough memory.")
        return 1


def _complain(kind: str, message: object) -> None:
    click.echo(f"{kind}: {' '.join(str(message).splitlines())}", err=True)
