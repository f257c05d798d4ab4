"""Cells as users save them, read as text, ids, numbers and times."""

import re
import warnings
from contextlib import suppress

import pyarrow as pa
import pyarrow.compute as pc

from medcon.sources.columns import decode, encode, recode
from medcon.sources.contract import TIME

# How databases and spreadsheets write a missing value.
_EMPTY = pa.array(["", "NULL", "null", "\\N", "#N/A"])
# How R and pandas do. Codes and names are exempt: NA is also sodium.
_MISSING = pa.array(["NA", "N/A", "NaN", "nan", "NaT", "None"])
#: Up to these, a float of so many bits holds every whole number.
_EXACT = {16: 2.0**11, 32: 2.0**24, 64: 2.0**53}
_ROUNDED = "holds a rounded id; export that column again as text or as integers"
_NO_TEXT = pa.scalar(None, pa.string())
_NUMBER = r"(?i)^[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|inf|infinity)$"
_MOST_DATE_SPELLINGS = 12
_SPELL_IT = "write dates as year-month-day, such as 2020-03-31 14:05"


class BadCell(Exception):
    """Its text says what is wrong. The cell may be patient data: it only finds the row."""

    def __init__(self, cause: str, cell: str | None = None) -> None:
        super().__init__(cause)
        self.cell = cell


def as_text(column: pa.Array) -> pa.Array:
    """Without padding, with accents composed, and null where empty."""
    column = decode(column)
    if pa.types.is_floating(column.type):
        column = pc.if_else(pc.is_nan(column), None, column)
    if pa.types.is_floating(column.type) or pa.types.is_decimal(column.type):
        with suppress(pa.ArrowInvalid):  # unless some are not whole
            column = column.cast(pa.int64())
    try:
        text = pc.utf8_trim_whitespace(column.cast(pa.string()))
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        raise BadCell("is not UTF-8 text; save the file as UTF-8") from None
    return pc.if_else(pc.is_in(text, _EMPTY), _NO_TEXT, pc.utf8_normalize(text, "NFC"))


def as_labels(column: pa.Array) -> pa.DictionaryArray:
    """`as_text`, quicker where values repeat."""
    column = encode(column)
    return recode(column, as_text(column.dictionary))


def as_ids(column: pa.Array) -> pa.DictionaryArray:
    """An id is the same whether or not it has been a float, as pandas makes 123.0 of 123."""
    column = encode(column)
    distinct = column.dictionary
    text = _present(distinct)
    if pa.types.is_floating(distinct.type):
        _refuse(text, pc.greater(pc.abs(distinct), _EXACT[distinct.type.bit_width]), _ROUNDED)
    if pc.any(pc.match_substring(text, ".0")).as_py():
        text = pc.replace_substring_regex(text, r"^(-?\d+)\.0+$", r"\1")
    if pc.any(pc.match_substring(text, "+")).as_py():
        text = pa.array(map(_without_exponent, text.to_pylist()), pa.string())
    return recode(column, text)


def as_numbers(column: pa.Array) -> pa.Array:
    try:
        numbers = decode(column).cast(pa.float64(), safe=False)
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        # A decimal comma, unless it could as well separate thousands.
        text = pc.replace_substring_regex(_present(column), r"^(-?\d+),(\d\d?|\d{4,})$", r"\1.\2")
        _refuse(text, pc.invert(pc.match_substring_regex(text, _NUMBER)), "is not a number")
        numbers = text.cast(pa.float64())
    return pc.if_else(pc.is_finite(numbers), numbers, None)


def as_times(column: pa.Array) -> pa.Array:
    """Clock times as written, whatever the machine's zone. Times that name a zone become UTC."""
    column = decode(column)
    if pa.types.is_timestamp(column.type) or pa.types.is_date(column.type):
        return column.cast(TIME, safe=False)
    if pa.types.is_string(column.type) or pa.types.is_binary(column.type):
        with suppress(pa.ArrowInvalid, UnicodeDecodeError):
            return column.view(pa.string()).cast(TIME)
    text = encode(_present(column))
    return _parse_times(text.dictionary).take(text.indices)


def _without_exponent(id: str | None) -> str | None:
    """R writes 100000 as 1e+05, exactly up to 15 digits. Spreadsheets write E, and keep six."""
    found = re.fullmatch(r"-?\d(?:\.\d+)?([eE])\+(\d+)", id or "")
    if found is None:
        return id
    if found[1] == "E" or int(found[2]) >= 15:
        raise BadCell(_ROUNDED, id)
    return f"{float(found[0]):.0f}"


def _parse_times(distinct: pa.Array) -> pa.Array:
    with suppress(pa.ArrowInvalid):
        return distinct.cast(TIME)  # quicker than pandas, whose years also end with 2262
    readings = [_read_times(distinct, day_first) for day_first in (False, True)]
    complete = [times for times in readings if times.null_count == 0]
    if not complete:
        unread = min(readings, key=lambda times: times.null_count).is_null()
        _refuse(distinct, unread, f"is not a date with a four-digit year; {_SPELL_IT}")
    if not complete[0].equals(complete[-1]):
        raise BadCell(f"could have the day or the month first; {_SPELL_IT}")
    return complete[0]


def _read_times(distinct: pa.Array, day_first: bool) -> pa.Array:
    """Null where a value cannot be read with that order of day and month."""
    import pandas as pd

    text = distinct.to_pandas()
    times = pd.Series(pd.NaT, text.index, "datetime64[us]")
    for _ in range(_MOST_DATE_SPELLINGS):
        unread = text[times.isna()]
        spelling = _spelling(unread.iloc[0], day_first) if len(unread) else None
        if spelling is None:
            break
        read = pd.to_datetime(unread, format=spelling, errors="coerce", utc=True)
        times[unread.index] = read.dt.tz_localize(None).astype("datetime64[us]")
    return pa.array(times, TIME)


def _spelling(text: str, day_first: bool) -> str | None:
    from pandas.tseries.api import guess_datetime_format

    if twelve_hours := re.fullmatch(r"(.*\d)( ?)[AP]M", text, re.IGNORECASE):
        spelling = _spelling(twelve_hours[1], day_first)
        return spelling and f"{spelling.replace('%H', '%I')}{twelve_hours[2]}%p"
    with warnings.catch_warnings(action="ignore"):
        spelling = guess_datetime_format(text, dayfirst=day_first and not text[:4].isdigit())
    if spelling is None or "%Y" not in spelling or "%d" not in spelling:
        return None
    if spelling.startswith("%Y") or "%m" not in spelling:
        return spelling
    return spelling if (spelling.index("%d") < spelling.index("%m")) == day_first else None


def _present(column: pa.Array) -> pa.Array:
    text = as_text(column)
    return pc.if_else(pc.is_in(text, _MISSING), _NO_TEXT, text)


def _refuse(text: pa.Array, bad: pa.Array, cause: str) -> None:
    if pc.any(bad).as_py():
        raise BadCell(cause, text.filter(bad)[0].as_py())
