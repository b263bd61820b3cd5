"""Runs of plain cells, which are kept from the XML parser.

A plain cell is blank, or holds a number, the index of a shared string or simple text, and is
spelled as spreadsheet programs spell it. Most cells are plain, and an element for each would take
most of the time. Whatever the pattern misses, such as a cell cut by a chunk's end, is parsed.
"""

import re
from collections.abc import Iterator
from itertools import count

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from openpyxl.utils import get_column_letter

from gbssl.cli.files.workbook.package import Element

RUN = "gbssl-run"
"""The attribute that numbers a run's placeholder: a blank cell in the place of its last one."""
_PLACEHOLDER = re.compile(rf'<[^<> ]++(?: r="\w+")? {RUN}="(\d+)"/>'.encode())
_START, _CDATA = b'<c r="', b"<!["
_SPACED = ' xml:space="preserve"'
_VALUE = r'(?: t="\w+")?(?: ?/>|></c>|><v>[-+.\w]+</v></c>)'
_TEXT = f' t="inlineStr"><is><t(?:{_SPACED})?>[ -%\'-;=?-~]+</t></is></c>'  # ASCII but &, < and >
_AFTER_COLUMN = rf'\d+"(?: s="\d+")?(?:{_VALUE}|{_TEXT})'


class Runs:
    """The runs that are held back from one pass over a sheet, in all or the first `columns`."""

    def __init__(self, columns: int | None = None) -> None:
        listed = map(get_column_letter, range(1, (columns or 0) + 1))
        letters = "[A-Z]+" if columns is None else "|".join(listed)
        self._pattern = f'(?:<c r="(?:{letters}){_AFTER_COLUMN})+'
        self._held, self._numbers = dict[int, bytes](), count()

    def replace(self, chunks: Iterator[bytes]) -> Iterator[bytes]:
        """The XML with a placeholder for each run."""
        last = b""
        for chunk in chunks:
            if _CDATA in last + chunk:  # in such a section, what looks like a cell is text
                yield chunk
                yield from chunks
                return
            whole, last = pa.array([chunk], pa.binary()), (last + chunk[-2:])[-2:]
            marked = pc.replace_substring_regex(whole, self._pattern, _CDATA + rb"\0" + _CDATA)
            pieces = marked[0].as_py().split(_CDATA)
            pieces[1::2] = map(self._placeholder, pieces[1::2])
            yield b"".join(pieces)

    def _placeholder(self, run: bytes) -> bytes:
        start = run.rindex(_START)
        opening = run[start : run.index(b'"', start + len(_START))]
        return b'%b" %b="%d"/>' % (opening, RUN.encode(), self.hold(run))

    def hold(self, run: bytes) -> int:
        """Return the number for its placeholder."""
        self._held[number := next(self._numbers)] = run
        return number

    def take(self, placeholder: Element) -> bytes:
        return self._held.pop(int(placeholder.get(RUN)))

    def restore(self, xml: bytes) -> bytes:
        return _PLACEHOLDER.sub(lambda match: self._held.pop(int(match[1])), xml)


def placeholders(element: Element) -> list[Element]:
    return element.xpath(f".//*[@{RUN}]")


def valued_cells(runs: list[bytes]) -> tuple[np.ndarray, pa.Array, pa.Array, pa.Array]:
    """For each cell with a value: its run's place, its reference, other attributes and text."""
    xml = np.frombuffer(b"".join(runs), np.uint8)
    tags, quotes = np.flatnonzero(xml == ord("<")), np.flatnonzero(xml == ord('"'))
    initials = xml[1:][tags]
    values = np.flatnonzero((initials == ord("v")) | (initials == ord("t")))
    cells = values - 1 - (initials[values] == ord("t"))  # a <t> stands in an <is>
    starts, opens, closes = tags[cells] + len(_START), tags[values], tags[values + 1]
    ends = quotes[quotes.searchsorted(starts)]
    places = np.cumsum([len(run) for run in runs]).searchsorted(starts)
    firsts = opens + len("<v>") + len(_SPACED) * (xml[opens + 2] == ord(" "))
    bounds = (starts, ends), (ends, opens), (firsts, closes)
    references, attributes, texts = (_slices(xml, *pair) for pair in bounds)
    return places, references, attributes, texts


def kind_and_style(attributes: str) -> tuple[str | None, str | None]:
    named = dict(re.findall(r'(\w)="(\w+)"', attributes))
    return named.get("t"), named.get("s")


def _slices(text: np.ndarray, starts: np.ndarray, stops: np.ndarray) -> pa.Array:
    offsets = np.r_[0, np.column_stack([starts, stops]).ravel()]
    pieces = pa.LargeStringArray.from_buffers(2 * len(starts), *map(pa.py_buffer, (offsets, text)))
    return pieces.take(np.arange(1, len(pieces), 2))
