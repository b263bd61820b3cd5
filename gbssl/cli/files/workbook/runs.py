"""Runs of plain cells, which pass through the XML parser as one text each.

A plain cell is blank, or holds one number or the index of a shared string, and is spelled as
spreadsheet programs spell it. Most cells are plain, and an element for each would take most of the
time. Whatever the pattern misses, such as a cell cut by a chunk's end, is parsed as usual.
"""

import re
from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from openpyxl.utils import get_column_letter

RUN = "gbssl-run"
_OPEN, _CLOSE = f"<{RUN}><![CDATA[".encode(), f"]]></{RUN}>".encode()
_START = '<c r="'
_AFTER_COLUMN = r'\d+"(?: s="\d+")?(?: t="\w+")?(?: ?/>|></c>|><v>[-+.\w]+</v></c>)'


def wrap_runs(chunks: Iterable[bytes], columns: int | None = None) -> Iterator[bytes]:
    """A sheet's XML with each run in an element of its own, in all or the first `columns`."""
    letters = (
        "[A-Z]+" if columns is None else "|".join(map(get_column_letter, range(1, columns + 1)))
    )
    pattern, chunks, last = f"(?:{_START}(?:{letters}){_AFTER_COLUMN})+", iter(chunks), b""
    for chunk in chunks:
        if b"<![" in last + chunk:  # in a CDATA section, what looks like a cell is text
            yield chunk
            yield from chunks
            return
        whole, last = pa.array([chunk], pa.binary()), chunk[-2:]
        yield pc.replace_substring_regex(whole, pattern, _OPEN + rb"\0" + _CLOSE)[0].as_py()


def unwrap_runs(xml: bytes) -> bytes:
    return xml.replace(_OPEN, b"").replace(_CLOSE, b"")


def last_reference(run: str) -> str:
    return run[(start := run.rindex(_START) + len(_START)) : run.index('"', start)]


def valued_cells(runs: list[str]) -> tuple[np.ndarray, pa.Array, pa.Array, pa.Array]:
    """For each cell with a value: its run's place, its reference, other attributes and text."""
    xml = np.frombuffer("".join(runs).encode("ascii"), np.uint8)
    tags, quotes = np.flatnonzero(xml == ord("<")), np.flatnonzero(xml == ord('"'))
    values = np.flatnonzero(xml[1:][tags] == ord("v"))
    starts, opens, closes = tags[values - 1] + len(_START), tags[values], tags[values + 1]
    ends = quotes[quotes.searchsorted(starts)]
    places = np.cumsum([len(run) for run in runs]).searchsorted(starts)
    bounds = (starts, ends), (ends, opens), (opens + len("<v>"), closes)
    references, attributes, texts = (_slices(xml, *pair) for pair in bounds)
    return places, references, attributes, texts


def kind_and_style(attributes: str) -> tuple[str | None, str | None]:
    named = dict(re.findall(r'(\w)="(\w+)"', attributes))
    return named.get("t"), named.get("s")


def _slices(text: np.ndarray, starts: np.ndarray, stops: np.ndarray) -> pa.Array:
    offsets = np.r_[0, np.column_stack([starts, stops]).ravel()]
    pieces = pa.LargeStringArray.from_buffers(2 * len(starts), *map(pa.py_buffer, (offsets, text)))
    return pieces.take(np.arange(1, len(pieces), 2))
