"""Dates and times as seconds. pandas parses them."""

import re
import warnings

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.tseries.api import guess_datetime_format

from gbssl.encoding.cells import distinct
from gbssl.encoding.numbers import Parsed, parsed

_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
# The parser would also make a date of "12" or "May", from today's date.
_DATE = re.compile(
    rf"([a-z]{{3,9}},? )?(\d{{1,4}}[-/.]\d\d?[-/.]\d|\d{{4}}-\d\d$"
    rf"|\d\d?(st|nd|rd|th)?[-/ ]?{_MONTH}[-/, ]*\d\d|{_MONTH}[-/ ](\d\d?\w*[-/, ]+\d\d|\d{{4}}))",
    re.IGNORECASE,
)
_CLOCK = re.compile(r"(\d+):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))? ?([ap]m)?", re.IGNORECASE)
_YEAR_FIRST = re.compile(r"\d{4}\D")
_DAY_AND_MONTH = re.compile(r"(\d\d?)[-/.](\d\d?)[-/.]\d")
_SHORT_YEAR = re.compile(r"^(\d\d?[-/. ]\w+[-/. ])\d\d\b")
_TICKS_A_SECOND = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}


def is_date(text: str) -> bool:
    return bool(_DATE.match(text) or _CLOCK.fullmatch(text))


def day_orders(texts: list[str]) -> list[bool]:
    """The values of `day_first` that these dates allow. There is one, unless it is in doubt."""
    pairs = [(int(m[1]), int(m[2])) for text in texts if (m := _DAY_AND_MONTH.match(text.strip()))]
    lead = sum((first > 12) - (second > 12) for first, second in pairs)
    return [False, True] if not lead and any(a != b for a, b in pairs) else [lead > 0]


def seconds_of(column: pa.Array) -> np.ndarray:
    """Of a column whose type is temporal."""
    column = column.cast(pa.timestamp("ms")) if pa.types.is_date(column.type) else column
    ticks = column.view(pa.int64() if column.type.bit_width == 64 else pa.int32())
    values = ticks.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
    return values / _TICKS_A_SECOND[column.type.unit]


def read_dates(column: pa.Array, day_first: bool) -> Parsed:
    """A column of text as seconds since 1970, or since midnight for times without a date."""
    cells, codes = distinct(column)
    texts = np.array([cell.strip() for cell in cells], dtype=object)
    values = np.array([_clock_seconds(text) for text in texts], dtype=float)
    dates = np.flatnonzero([bool(_DATE.match(text)) for text in texts])
    is_year_first = np.array([bool(_YEAR_FIRST.match(text)) for text in texts[dates]], dtype=bool)
    for places, order in (dates[is_year_first], False), (dates[~is_year_first], day_first):
        if len(places):
            values[places] = _date_seconds(texts[places], order)
    return parsed(values, cells, codes)


def _clock_seconds(text: str) -> float:
    if not (match := _CLOCK.fullmatch(text)):
        return np.nan
    hours = int(match[1]) % 12 + 12 * (match[4].lower() == "pm") if match[4] else int(match[1])
    return 3600 * hours + 60 * int(match[2]) + float(match[3] or 0)


def _date_seconds(texts: np.ndarray, day_first: bool) -> np.ndarray:
    """By the first date's layout, which is quick; and then the rest one by one."""
    values = np.full(len(texts), np.nan)
    with warnings.catch_warnings(action="ignore"):
        example, is_short = _SHORT_YEAR.subn(r"\g<1>2020", texts[0])  # pandas guesses only these
        layout = guess_datetime_format(example, dayfirst=day_first)
        layout = layout.replace("%Y", "%y") if layout and is_short else layout
        is_swapped = layout and layout.startswith("%m" if day_first else "%d")
        for form in ["mixed"] if not layout or is_swapped else [layout, "mixed"]:
            left = np.isnan(values)
            times = pd.to_datetime(texts[left], "coerce", day_first, format=form, utc=True)
            values[left] = (times - pd.Timestamp(0, unit="s", tz="UTC")).total_seconds()
    return values
