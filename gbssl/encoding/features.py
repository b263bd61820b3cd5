"""A mixed table as features."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from gbssl._support import InputError, Progress, check_choice
from gbssl.encoding import scales, words
from gbssl.encoding.cells import TEXT, cell_text, counted, find_columns, listing, quoted
from gbssl.encoding.roles import Role, find_role, text_role

Names = str | Iterable[str]
_MOST_SPREAD = 3


def encode(
    frame: Any,
    *,
    text: Names = (),
    ignore: Names = (),
    decimal: str | None = None,
    report: Callable[[str], object] | None = None,
) -> Any:
    """Turn a table of numbers, categories, dates, text and missing cells into features.

    Numbers are standardised, unless they are 0/1 or many in one unit, and weigh up to three times
    more beside several categories. Categories become 0/1 columns, and text is weighed by TF-IDF.
    Ids and constants are left out. Scales come from the rows given, so encode all in one call.

    Parameters
    ----------
    frame : pandas or Polars frame, Arrow table or dict of columns, with n rows
    text : str or list of str, optional
        Columns of free text. Those with five words a cell or more are found unasked.
    ignore : str or list of str, optional
        Columns to leave out. The labels must not be among the features.
    decimal : {".", ","}, optional
        For numbers held as text that could be read either way, such as 1,234.
    report : callable, optional
        Given a line on what was done with each group of columns. Try `report=print`.

    Returns
    -------
    float32 array of shape (n, d)
        Or a CSR matrix, for a table of nothing but text on many topics.

    Examples
    --------
    >>> encode({"id": ["a1", "a2"], "height": [1.6, 1.8], "smoker": [True, False]})
    array([[-1.,  1.],
           [ 1.,  0.]], dtype=float32)
    """
    if decimal is not None:
        check_choice("decimal", decimal, (".", ","))
    names, columns = _columns_of(frame)
    skipped = dict.fromkeys(places(names, ignore), "as asked")
    roles = find_roles(names, columns, places(names, text), skipped, decimal)
    features, treatments = build_features(names, roles)
    if report is not None:
        for line in describe(names, roles, treatments):
            report(line)
    return features


def _columns_of(frame: Any) -> tuple[list[str], list[pa.Array]]:
    if isinstance(frame, Mapping | np.ndarray | pd.Series):
        frame = pd.DataFrame(frame)
    if isinstance(frame, pd.DataFrame):
        names, columns = frame.columns, [_from_pandas(series) for _, series in frame.items()]
    elif hasattr(frame, "columns") and hasattr(frame, "__arrow_c_stream__"):
        table = frame.to_arrow() if hasattr(frame, "to_arrow") else pa.table(frame)
        names, columns = table.column_names, table.columns
    else:
        raise ValueError(f"encode needs a data frame; got a {type(frame).__name__}.")
    if not columns or len(columns[0]) < 2:
        raise ValueError("encode needs at least one column and two rows.")
    return list(map(str, names)), columns


def _from_pandas(series: pd.Series) -> pa.Array:
    if isinstance(series.dtype, pd.SparseDtype):
        series = series.sparse.to_dense()
    try:
        column = pa.array(series, from_pandas=True)
        if not isinstance(column.type, pa.BaseExtensionType):
            return column
    except (pa.ArrowException, OverflowError):
        pass  # mixed types are read as a file's cells would be
    return pa.array(map(cell_text, series.astype(object).where(series.notna(), None)), TEXT)


def places(names: Sequence[str], wanted: Names) -> set[int]:
    wanted = wanted if isinstance(wanted, Iterable) and not isinstance(wanted, str) else [wanted]
    return {place for name in wanted for place in find_columns(names, str(name))}


def find_roles(
    names: Sequence[str],
    columns: Iterable[pa.Array],
    text: set[int],
    skipped: dict[int, str],
    decimal: str | None,
) -> list[Role]:
    """`skipped` holds the place of each column to leave out, and why."""
    roles = []
    with Progress("Encoding", len(names)) as progress:
        for place, (name, column) in enumerate(zip(names, columns, strict=True)):
            progress.show(place)
            if place in skipped:
                roles.append(Role("left out", remark=skipped[place]))
            elif place in text:
                roles.append(text_role(column))
            else:
                roles.append(find_role(name, column, place == 0, decimal))
    return roles


def build_features(
    names: Sequence[str], roles: Sequence[Role], most_spread: int = _MOST_SPREAD
) -> tuple[Any, dict[int, str]]:
    """The features, and what was done with the column at each place."""
    blocks, treatments = [], {}
    for members, treatment, block in _plain_blocks(roles, most_spread):
        blocks.append(block.reshape(len(block), -1))
        treatments.update(dict.fromkeys(members, treatment))
    # A text or a vector says as much as all the plain columns together.
    variance = max(sum(float(block.var(axis=0).sum()) for block in blocks), 1.0)
    for place in _of_kind(roles, "vector"):
        blocks.append(scales.together(roles[place].values, variance))
        treatments[place] = "vectors"
    if texts := _of_kind(roles, "text"):
        weighted = words.tfidf(words.joined([roles[place].values for place in texts]))
        treatments.update(dict.fromkeys(texts, f"text, {counted(weighted.shape[1], 'word')}"))
        topics, are_better = words.topics(weighted)
        if not blocks and not are_better:
            return weighted, treatments
        blocks.append(topics * np.float32(variance**0.5 * 1.5))
    if not blocks:
        reasons = (f"{quoted(n)} ({role.remark})" for n, role in zip(names, roles, strict=True))
        raise InputError(
            "No column tells the rows apart: {reasons}. Name any text column with {text_option}.",
            reasons=listing(reasons),
        )
    return _side_by_side(blocks), treatments


def _side_by_side(blocks: list[np.ndarray]) -> np.ndarray:
    """In bands of rows that stay in the cache, which is several times quicker."""
    features = np.empty((len(blocks[0]), sum(block.shape[1] for block in blocks)), np.float32)
    for start in range(0, len(features), 2048):
        rows = slice(start, start + 2048)
        np.concatenate([block[rows] for block in blocks], axis=1, out=features[rows])
    return features


def _of_kind(roles: Sequence[Role], kind: str) -> list[int]:
    return [place for place, role in enumerate(roles) if role.kind == kind]


def _plain_blocks(
    roles: Sequence[Role], most_spread: int
) -> Iterator[tuple[list[int], str, np.ndarray]]:
    numbers = _of_kind(roles, "number")
    columns = [roles[place].values for place in numbers]
    is_count = scales.find_counts(columns)
    is_joint = is_count if is_count.any() else scales.find_shared_unit(columns)
    joint = [place for place, chosen in zip(numbers, is_joint, strict=True) if chosen]
    flags = {place for place in set(numbers) - set(joint) if scales.is_flag(roles[place].values)}
    # Several discrete columns would cut the graph into islands, unless numbers weigh more.
    spread = min(max(len(flags) + len(_of_kind(roles, "category")), 1), most_spread)
    if joint:
        if is_count.any():
            block = scales.log_shares(np.array([roles[p].values for p in joint], np.float32).T)
            treatment = "counts, as log shares of the row's total"
        else:
            block = np.array([scales.centred(roles[p].values) for p in joint], np.float32).T
            treatment = "numbers in one unit, scaled together"
        yield joint, treatment, scales.together(block, len(joint) * spread**2)
    for place in sorted(set(range(len(roles))) - set(joint)):
        kind, values, _ = roles[place]
        if place in flags:
            yield [place], "0/1, as they are", scales.flag(values)
        elif kind in ("number", "date"):
            yield [place], f"{kind}s, standardised", scales.standardised(values) * spread
        elif kind == "category":
            yield [place], "categories", scales.indicators(values)


def describe(names: Sequence[str], roles: Sequence[Role], treatments: dict[int, str]) -> list[str]:
    """A line for each treatment. Long lists keep the columns that have a remark."""
    groups: dict[str, list[tuple[bool, str]]] = {}
    for place, (name, role) in enumerate(zip(names, roles, strict=True)):
        shown = " ".join(name.split()) or f"column {place + 1}"
        if role.kind == "left out":
            groups.setdefault(f"left out, {role.remark}", []).append((False, shown))
        else:
            entry = f"{shown} ({role.remark})" if role.remark else shown
            groups.setdefault(treatments[place], []).append((not role.remark, entry))
    lines = []
    for title, entries in sorted(groups.items(), key=lambda group: group[0].startswith("left out")):
        if len(entries) > 12:
            entries.sort(key=lambda entry: entry[0])
        lines.append(f"{title}: {listing((entry for _, entry in entries), 12)}")
    return lines
