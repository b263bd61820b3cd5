"""Making new columns part of a sheet's table, so that sorting keeps them with their rows."""

from contextlib import suppress
from copy import deepcopy

import numpy as np
from lxml import etree

from gbssl._support import warn
from gbssl.cli.files.table import Changes, Table
from gbssl.cli.files.workbook.package import Element, Package, sibling_tag
from gbssl.cli.files.workbook.places import MOST_COLUMNS, Area
from gbssl.cli.files.workbook.sheet import Sheet
from gbssl.cli.files.workbook.values import escape, unescape

_RANGES = "{*}autoFilter", "{*}sortState"
_BUILT_IN_NAMES = "_xlnm._FilterDatabase", "_xlnm.Print_Area"


class Growth:
    """Edits the outline and tables of `sheet`, and gathers what else must be written."""

    def __init__(self, package: Package, sheet: Sheet, table: Table, changes: Changes) -> None:
        self._package, self._sheet, self._table = package, sheet, table
        self._names = [*table.names, *changes.added]
        self._tables = {part: Area.of(xml.attrib["ref"]) for part, xml in sheet.tables.items()}
        self.parts: dict[str, Element] = {}
        """The other parts that have changed."""
        self.headings = dict(enumerate(changes.added, len(table.names) + 1))
        """By column, the cells to write in the header."""
        self._unmerge([*sorted(place + 1 for place in changes.replaced), *self.headings])
        if changes.replaced and (sheet.formulas or sheet.others):
            self._recalculate_on_opening()
        if changes.added:
            self._show_columns()
            self._grow_sheet_ranges()
            self._grow_names()
            for part, xml in sheet.tables.items():
                self._grow_table(part, xml)

    def _grown(self, area: Area, part: str | None = None) -> Area:
        """`area` widened to the last new column, unless it lies above the table."""
        if area.bottom < self._table.first_row - 1:
            return area
        grown = area._replace(right=max(area.right, len(self._names)))
        gained = grown._replace(left=area.right + 1)
        is_blocked = any(gained.meets(a) for other, a in self._tables.items() if other != part)
        return _left_behind(area) if is_blocked and grown != area else grown

    def _grow_sheet_ranges(self) -> None:
        for element in self._sheet.outline.iter(_RANGES):
            with suppress(KeyError, ValueError):  # a filter may have no range
                element.set("ref", self._grown(Area.of(element.attrib["ref"])).reference())
        for size in self._sheet.outline.iterfind("{*}dimension"):
            used = Area(1, 1, len(self._names), self._table.first_row + len(self._table) - 1)
            with suppress(KeyError, ValueError):
                used = Area(1, 1, *map(max, used[2:], Area.of(size.attrib["ref"])[2:], strict=True))
            size.set("ref", used.reference())

    def _grow_names(self) -> None:
        """The workbook holds the filter's range a second time, and the area that is printed."""
        number = str(list(self._package.sheets()).index(self._sheet.title))
        for name in self._package.book.iterfind("{*}definedNames/{*}definedName"):
            if name.get("name") in _BUILT_IN_NAMES and name.get("localSheetId") == number:
                title, _, reference = (name.text or "").rpartition("!")
                with suppress(ValueError):  # the range may be a formula, or #REF!
                    if (grown := self._grown(area := Area.of(reference))) != area:
                        name.text = f"{title}!{grown.reference('$')}"
                        self.parts[self._package.main] = self._package.book

    def _grow_table(self, part: str, xml: Element) -> None:
        area, columns = self._tables[part], xml.findall("{*}tableColumns")[0]
        if (grown := self._grown(area, part)) == area:
            return
        # A table's names must be distinct, and the same as the cells of its header.
        names = {
            column: self._names[column - 1] or f"Column {column}"
            for column in range(area.right + 1, grown.right + 1)
        }
        taken = [*(unescape(column.get("name", "")) for column in columns), *names.values()]
        has_header = xml.get("headerRowCount") != "0"
        is_aligned = self._table.has_header and area.top == self._table.first_row - 1
        if (has_header and not is_aligned) or len(set(map(str.lower, taken))) < len(taken):
            _left_behind(area)
            return
        if has_header:
            self.headings |= {c: name for c, name in names.items() if not self._names[c - 1]}
        for element in xml, *xml.iter(_RANGES):
            if reference := element.get("ref"):
                element.set("ref", Area.of(reference)._replace(right=grown.right).reference())
        added = [_append(columns, name=escape(n).replace("\n", "_x000A_")) for n in names.values()]
        self.parts[part] = xml
        for query in self._package.related(part, "queryTable"):
            self.parts[query] = _with_unbound_fields(self._package.parse(query), added)

    def _show_columns(self) -> None:
        """People hide all the columns beyond a table. The new ones get a width that fits."""
        outline = self._sheet.outline
        if (columns := outline.find("{*}cols")) is None:
            columns = etree.Element(sibling_tag(outline, "cols"))
            outline.find("{*}sheetData").addprevious(columns)
        first, last, spans = min(self.headings), max(self.headings), {}
        for old in columns:
            low, high = int(old.get("min", 1)), int(old.get("max", MOST_COLUMNS))
            for span in (low, min(high, first - 1)), (max(low, last + 1), high):
                if span[0] <= span[1]:
                    spans[span] = deepcopy(old)
        for column, name in self.headings.items():
            size = {"width": str(min(max(len(name) + 4, 12), 50)), "customWidth": "1"}
            spans[column, column] = etree.Element(sibling_tag(outline, "col"), size)
        for (low, high), element in spans.items():
            element.attrib.update({"min": str(low), "max": str(high)})
        columns[:] = [spans[span] for span in sorted(spans)]

    def _unmerge(self, columns: list[int]) -> None:
        """A merge would hide the cells that are written under it, so it ends before them."""
        first = self._table.first_row
        rows = np.r_[[first - 1] * self._table.has_header, self._table.rows + first]
        for merge, area in self._sheet.merges.items():
            column = next((c for c in columns if area.left <= c <= area.right), None)
            if not column or rows.searchsorted(area.top) == rows.searchsorted(area.bottom + 1):
                continue
            rest, merges = area._replace(right=column - 1), merge.getparent()
            if rest.left <= rest.right and rest[:2] != rest[2:]:
                merge.set("ref", rest.reference())
                continue
            merges.remove(merge)
            merges.attrib.pop("count", None)
            if not len(merges):
                self._sheet.outline.remove(merges)

    def _recalculate_on_opening(self) -> None:
        """Formulas may depend on the cells that are replaced."""
        for settings in self._package.book.iterfind("{*}calcPr"):
            settings.set("fullCalcOnLoad", "1")
            self.parts[self._package.main] = self._package.book


def _left_behind(area: Area) -> Area:
    warn(
        f"The table or filter at {area.reference()} cannot take in the new columns, so sorting it "
        "would part its rows from them. Move it to a sheet of its own, and run again."
    )
    return area


def _append(items: Element, **attributes: str) -> Element:
    """Add to a counted list of numbered items, such as a table's columns."""
    number = max(int(item.get("id", 0)) for item in items) + 1
    items.set("count", str(len(items) + 1))
    return etree.SubElement(items, items[0].tag, id=str(number), **attributes)


def _with_unbound_fields(query: Element, columns: list[Element]) -> Element:
    """A table that is filled by a query must list the columns that the query does not fill."""
    for refresh in query.iterfind("{*}queryTableRefresh"):
        for column in columns:
            fields = refresh.findall("{*}queryTableFields")[0]
            field = _append(fields, dataBound="0", tableColumnId=column.get("id"))
            column.attrib.update(
                {"uniqueName": column.get("id"), "queryTableFieldId": field.get("id")}
            )
            refresh.set("nextId", str(max(int(refresh.get("nextId", 1)), int(field.get("id")) + 1)))
            refresh.set("unboundColumnsRight", str(int(refresh.get("unboundColumnsRight", 0)) + 1))
    return query
