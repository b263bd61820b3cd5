"""A workbook's archive of XML parts. Names match in any namespace, so Strict files open too."""

import errno
import posixpath
import zipfile
import zlib
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any
from urllib.parse import unquote

from lxml import etree

from gbssl._support import RefusedFile, open_zip
from gbssl.cli.files.limits import MOST_TREE_BYTES, MOST_WORKBOOK_BYTES

Element = Any  # lxml names no public type for it
_OPTIONS = {
    "resolve_entities": False,
    "no_network": True,
    "remove_comments": True,
    "remove_pis": True,
}
_CHUNK = 2**20
_DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError),  # of the archive
    *(SyntaxError, LookupError, ValueError, OverflowError),  # of its XML
)


class Package:
    def __init__(self, archive: zipfile.ZipFile) -> None:
        self.archive = archive
        self._names = {name.lower(): name for name in archive.namelist()}
        self.main = self.related("", "officeDocument")[0]
        self.book = self.parse(self.main)

    def parse(self, part: str) -> Element:
        _check_tree(part, self.archive.getinfo(part).file_size)
        with self.archive.open(part) as file:
            return _without_dtd(etree.parse(file, etree.XMLParser(**_OPTIONS)).getroot())

    def links(self, part: str, kind: str) -> dict[str, str]:
        """By id, the parts of this kind that `part` refers to."""
        folder, name = posixpath.split(part)
        index = self._names.get(posixpath.join(folder, "_rels", f"{name}.rels").lower())
        targets = {
            link.attrib["Id"]: posixpath.join("/", folder, unquote(link.attrib["Target"]))
            for link in (self.parse(index) if index else ())
            if link.get("Type", "").endswith(f"/{kind}")
        }
        return {id: self._names[posixpath.normpath(t)[1:].lower()] for id, t in targets.items()}

    def related(self, part: str, kind: str) -> list[str]:
        return list(self.links(part, kind).values())

    def sheets(self) -> dict[str, str | None]:
        """Each sheet's part by title, in order. A sheet that is a chart has none."""
        parts = self.links(self.main, "worksheet")
        return {
            sheet.attrib["name"]: parts.get(sheet.xpath("string(@*[local-name()='id'])"))
            for sheet in self.book.iterfind("{*}sheets/{*}sheet")
        }


class Batches:
    """The children of a part's one large element, a few at a time. The rest stays in `root`.

    `prepare` may rewrite the XML on its way to the parser.
    """

    def __init__(
        self,
        package: Package,
        part: str,
        name: str,
        prepare: Callable[[Iterator[bytes]], Iterator[bytes]] = iter,
    ) -> None:
        self._archive, self._part, self._name, self._prepare = package.archive, part, name, prepare
        self.size, self.done = package.archive.getinfo(part).file_size, 0
        self.root: Element = None

    def __iter__(self) -> Iterator[Element]:
        parser, parent = etree.XMLPullParser(["start"], tag="{*}" + self._name, **_OPTIONS), None
        ended = 0  # how much of the part had been read when a child last ended
        with self._archive.open(self._part) as file, ThreadPoolExecutor(1) as reader:
            chunks = self._prepare(iter(lambda: file.read(_CHUNK), b""))
            coming = reader.submit(next, chunks, b"")
            while chunk := coming.result():
                self.done, coming = file.tell(), reader.submit(next, chunks, b"")
                _check_tree(self._part, self.done - ended)
                parser.feed(chunk)
                for _, parent in parser.read_events():
                    _without_dtd(parent)
                if parent is not None and (finished := parent[:-1]):
                    ended = self.done
                    yield _detached(parent, finished)
        self.root = parser.close()
        if parent is None:
            raise KeyError(f"{self._part} has no {self._name}")
        yield _detached(parent, parent[:])


def _check_tree(part: str, size: int) -> None:
    if size > MOST_TREE_BYTES:
        raise RefusedFile(
            f"The workbook's {part} has more than {MOST_TREE_BYTES >> 20} MiB of XML in one row, "
            "or outside its rows, which is the limit. Save the table as CSV."
        )


def _detached(parent: Element, children: list[Element]) -> Element:
    batch = etree.Element(parent.tag, nsmap=parent.nsmap)
    batch.extend(children)
    return batch


def _without_dtd(element: Element) -> Element:
    if element.getroottree().docinfo.doctype:
        raise ValueError("it declares a document type")
    return element


def sibling_tag(element: Element, name: str) -> str:
    """`name` in the namespace of `element`."""
    return etree.QName(element, name).text


def serialised(root: Element) -> bytes:
    return etree.tostring(root, encoding="UTF-8", xml_declaration=True, standalone=True)


def open_package(file: IO[bytes]) -> Package:
    return Package(open_zip(file, MOST_WORKBOOK_BYTES))


def new_archive(path: Path) -> zipfile.ZipFile:
    return zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=2)


def write_behind(file: IO[bytes], chunks: Iterator[bytes]) -> None:
    """Each chunk is compressed while the next is being made."""
    with ThreadPoolExecutor(1) as writer:
        writing = writer.submit(file.write, b"")
        for chunk in chunks:
            writing.result()
            writing = writer.submit(file.write, chunk)
        writing.result()


@contextmanager
def reporting_damage(path: Path) -> Iterator[None]:
    try:
        yield
    except RefusedFile:
        raise
    except _DAMAGE as error:
        if getattr(error, "errno", None) not in (None, errno.EINVAL):  # the disk's fault
            raise
        cause = " ".join(str(error).split())[:200]
        raise ValueError(f"{path} is damaged, encrypted or not a workbook: {cause}") from None
