"""`--edges`: a graph from a table of edges between the rows of another."""

from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gbssl import Graph
from gbssl._support import InputError
from gbssl.cli.files import formats
from gbssl.cli.files.table import Hints, Table
from gbssl.cli.job import say
from gbssl.encoding import Numbers, as_text, counted, find_column, fold, plain

_ENDS = ("source", "target"), ("from", "to")


def id_column(table: Table, name: str | None) -> int:
    """The place of the nodes' ids: the column that is named, or "id", or the first."""
    if name is None and "id" not in map(fold, table.names):
        return 0
    return find_column(table.names, name or "id")


def read_graph(path: Path, nodes: Table, place: int, features: Any) -> Graph:
    """The graph over the data rows of `nodes`, whose ids are at `place`."""
    ids, table = _ids(nodes.data(place)), formats.read_table(path, Hints(), least_rows=1)
    if len(table.names) < 2:
        raise ValueError(f"{path} needs two columns, for the ids at the ends of each edge.")
    if not table.is_typed and table.has_header and {*map(str.strip, table.names[:2])} <= {*ids}:
        table = formats.read_table(path, Hints(header_row=0), least_rows=1)  # it is an edge too
    names = [fold(name) for name in table.names]
    ends = next(([*map(names.index, pair)] for pair in _ENDS if {*pair} <= {*names}), [0, 1])
    pairs, weights = np.stack([_ids(table.data(end)) for end in ends], axis=1), None
    remarks = []
    if "weight" in names or (not table.has_header and len(names) == 3):
        column = table.data(names.index("weight") if table.has_header else 2)
        weights = Numbers(table.decimal).read("weight", plain(column)).values
        if len(bad := np.flatnonzero(~(weights >= 0))):
            row = table.rows[bad[0]] + table.first_row
            raise ValueError(f"The weight in row {row:,} of {path} must be a number, 0 or more.")
    elif len(names) > 2:
        remarks.append("All weigh the same, since no column is called weight.")
    try:
        graph = Graph.from_edges(pairs, weights, ids=ids, features=features)
    except InputError as error:
        own = f"Column {nodes.names[place].strip()!r}"
        name = str(path) if error.fields["name"] == "edges" else own
        advice = " If the ids are in another column, name it with --id."
        raise InputError(error.template + advice, **error.fields | {"name": name}) from None
    count = counted(graph.weights.nnz // 2, "edge")
    say(f"Read {path}: {count} between the ids in {nodes.names[place].strip()}", *remarks)
    return graph


def _ids(column: pa.Array) -> np.ndarray:
    """As text, so that 7 in one file is "7" in another; None for an empty cell."""
    texts = pc.utf8_trim_whitespace(as_text(plain(column)))
    return pc.if_else(pc.equal(texts, ""), None, texts).to_numpy(zero_copy_only=False)
