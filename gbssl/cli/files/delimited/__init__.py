"""CSV and TSV. Written in its own format, each record keeps its very characters."""

from gbssl.cli.files.delimited.reading import read
from gbssl.cli.files.delimited.writing import write

__all__ = ["read", "write"]
