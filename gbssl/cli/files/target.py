"""The column of labels."""

import re
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gbssl.encoding import MISSING, as_text, distinct, fold, is_text, listing, quoted
from gbssl.inputs import DEFAULT_MARKERS, check_classes, is_unlabeled, read_labels

_NOT_AVAILABLE = {"na", "n/a"}
_THOUSANDS = re.compile(r"(?!-1[.,])-?[1-9]\d{0,2}[.,]000")  # 2,000 and 2.000 may not be 2


@dataclass(frozen=True)
class Target:
    codes: np.ndarray
    """Each row's position in `classes`, or -1."""
    classes: pa.Array
    """In the column's own type and commonest spelling."""
    remarks: list[str]

    @property
    def names(self) -> list[str]:
        return [" ".join(name.split()) for name in as_text(self.classes).to_pylist()]

    def decode(self, codes: np.ndarray) -> pa.Array:
        return self.classes.take(pa.array(codes, mask=codes < 0))

    def encode(self, column: pa.Array, keep_case: bool) -> tuple[np.ndarray, list[str]]:
        """Other cells as positions in the names, which grow by any new class; -1 where empty."""
        texts, positions = distinct(column)
        names = {_key(name, keep_case): name for name in self.names}
        names |= {key: text for text in texts if (key := _key(text, keep_case)) not in ["", *names]}
        code_of = {key: code for code, key in enumerate(names)}
        codes = np.array([code_of.get(_key(text, keep_case), -1) for text in texts], int)
        return codes[positions], list(names.values())


def read_target(
    column: pa.Array, unlabeled: str | None = None, keep_case: bool = False, least_classes: int = 2
) -> Target:
    """Labels from cells. Empty cells and -1 have none, or empty cells and `unlabeled`."""
    texts, positions = distinct(column)
    counts = np.bincount(positions)
    keys = [_key(text, keep_case) for text in texts]
    if unlabeled is not None:
        named, missing = _key(unlabeled, keep_case), {"nan", _key(unlabeled, keep_case)}
    else:
        share = counts[[key.lower() in _NOT_AVAILABLE for key in keys]].sum() / len(positions)
        named, missing = None, MISSING | _NOT_AVAILABLE if share > 0.5 else MISSING  # R writes NA
        missing = missing - {"-"} if "+" in keys else missing
    keys = ["" if is_unlabeled(key, named, missing) else key for key in keys]
    marker = DEFAULT_MARKERS if unlabeled is None else unlabeled
    labels = read_labels(_comparable(keys)[positions], len(positions), marker)
    if not least_classes <= len(labels.classes) < 2:
        check_classes(labels.classes, len(labels.rows), len(positions), marker)
    codes = np.full(len(positions), -1)
    codes[labels.rows] = labels.codes

    firsts = np.unique(positions, return_index=True)[1]
    spellings: dict[int, list[int]] = {code: [] for code in range(-1, len(labels.classes))}
    for position in np.argsort(-counts, kind="stable"):
        spellings[codes[firsts[position]]].append(int(position))
    remarks = []
    if markers := [quoted(texts[p]) for p in spellings.pop(-1) if texts[p].strip()]:
        remarks.append(f"Read {listing(markers)} as no label.")
    for usual, *others in spellings.values():
        if others:
            variants = listing(quoted(texts[position]) for position in others)
            remarks.append(f"Read {variants} as {quoted(texts[usual].strip())}.")
    classes = column.take(firsts[np.array([usual for usual, *_ in spellings.values()], int)])
    return Target(codes, pc.utf8_trim_whitespace(classes) if is_text(classes) else classes, remarks)


def _key(text: str, keep_case: bool) -> str:
    key = " ".join(text.split()) if keep_case else fold(text)
    if _THOUSANDS.fullmatch(key):
        return key
    return re.sub(r"^(-?\d+)[.,]0+$|^(.*\w)\.$", r"\1\2", key)  # 2.0 is 2, and "yes." is "yes"


def _comparable(keys: list[str]) -> np.ndarray:
    """Numbers if every label is one, so that they sort as numbers and get the checks of numbers."""
    try:
        numbers = [float(key) if key else None for key in keys]
    except ValueError:
        return np.array(keys, dtype=object)
    if len(set(numbers)) < len(set(keys)):  # 1.1 and 1.10 may be two codes
        return np.array(keys, dtype=object)
    return np.array([int(n) if n is not None and n.is_integer() else n for n in numbers], object)
