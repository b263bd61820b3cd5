"""Sort a workbook's table or filter by its first column, falling, in LibreOffice; print the cells.

This runs in the Python that has LibreOffice's `uno` module.
"""

import json
import subprocess
import sys
import time
import uuid
from pathlib import Path

import uno


def structure(name, **fields):
    made = uno.createUnoStruct(f"com.sun.star.{name}")
    for field, value in fields.items():
        setattr(made, field, value)
    return made


def option(name, value):
    return structure("beans.PropertyValue", Name=name, Value=value)


def connect(address):
    local = uno.getComponentContext()
    resolver = local.ServiceManager.createInstance("com.sun.star.bridge.UnoUrlResolver")
    for _ in range(600):
        try:
            return resolver.resolve(f"uno:{address}StarOffice.ServiceManager")
        except uno.getClass("com.sun.star.connection.NoConnectException"):
            time.sleep(0.1)
    raise TimeoutError("LibreOffice did not start")


def sorted_cells(desktop, path):
    book = desktop.loadComponentFromURL(path.as_uri(), "_blank", 0, (option("Hidden", True),))
    sheet, ranges = book.Sheets.getByIndex(0), list(book.DatabaseRanges)
    if (filters := book.getPropertyValue("UnnamedDatabaseRanges")).hasByTable(0):
        ranges.append(filters.getByTable(0))
    key = structure("table.TableSortField", Field=0, IsAscending=False)
    keys = uno.Any("[]com.sun.star.table.TableSortField", (key,))
    for found in ranges:
        options = {"IsSortColumns": False, "ContainsHeader": True, "SortFields": keys}
        found.ReferredCells.sort(tuple(option(*pair) for pair in options.items()))
    used = sheet.createCursor()
    used.gotoEndOfUsedArea(True)
    cells = used.DataArray
    shown = [sheet.Columns.getByIndex(place).IsVisible for place in range(len(cells[0]))]
    book.close(True)
    return {"cells": cells, "shown": shown}


def main(profile, *paths):
    address = f"pipe,name=gbssl{uuid.uuid4().hex};urp;"
    options = f"-env:UserInstallation={profile.as_uri()}", "--headless", f"--accept={address}"
    with subprocess.Popen(["soffice", *options], stdout=subprocess.DEVNULL):
        desktop = connect(address).createInstance("com.sun.star.frame.Desktop")
        try:
            print(json.dumps([sorted_cells(desktop, path) for path in paths]))
        finally:
            desktop.terminate()


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
