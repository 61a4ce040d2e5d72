"""Date parsing, with the order of day and month inferred once per table."""

import re
from datetime import date
from enum import IntEnum
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from stockmap.tabular.grid import Grid, IndexArray, factorize_strings, quote_cell
from stockmap.tabular.synonyms import DATE_FILLER_WORDS, MONTH_NAMES
from stockmap.utils.errors import DateOrderError
from stockmap.utils.formatting import fold_text
from stockmap.utils.translation import tr

TimestampArray = NDArray[np.datetime64]

# Only exchanges at this UTC offset or further east trade on Sundays.
MIN_SUNDAY_TRADING_UTC_OFFSET_H = 2
_MINUTES_PER_DAY = 24 * 60
_FRIDAY, _SUNDAY = 4, 6  # as in date.weekday()
_NAT = np.iinfo(np.int64).min  # numpy's NaT
_UNIX_EPOCH_ORDINAL = date(1970, 1, 1).toordinal()
_EXCEL_EPOCH_OFFSET_DAYS = date(1899, 12, 30).toordinal() - _UNIX_EPOCH_ORDINAL
_MINGUO_YEAR_OFFSET = 1911  # Taiwanese files count years from 1912.
_MONTH_BY_NAME = {
    fold_text(name): month for month, names in enumerate(MONTH_NAMES, 1) for name in names.split()
}
_FILLER_WORDS = set(fold_text(DATE_FILLER_WORDS).split())
_TIME_PATTERN = re.compile(
    r"(?:t|\b)(\d{1,2}):(\d\d)(?::\d\d(?:[.,]\d+)?)? ?(am|pm)?"
    r" ?([a-z]{1,4})? ?([-+]\d\d(?::?\d\d)?)?$"
)


class DateFormat(IntEnum):
    """Notation of a date. The day and month order is ambiguous for `SLASHED` and `DOTTED`."""

    NONE = 0
    UNAMBIGUOUS = 1  # year first, or a month's name
    ZONE_SHIFTED = 2  # in a time zone that may not be the exchange's
    SLASHED = 3
    DOTTED = 4


class ParsedDate(NamedTuple):
    """Minutes since the Unix epoch for each order of a date's components; NaT if invalid."""

    day_first: int = _NAT
    month_first: int = _NAT
    year_first: int = _NAT
    date_format: int = DateFormat.NONE


def is_date(text: str, *, allow_numeric: bool = False) -> bool:
    """Return whether `text` is a date.

    `allow_numeric` also accepts 20240131, spreadsheet serial numbers and Unix timestamps.
    """
    if not allow_numeric and text.replace(".", "", 1).isdecimal():
        return False
    return _parse_date(text).date_format != DateFormat.NONE


def read_dates(
    grid: Grid, rows: IndexArray, columns: list[int], day_first: bool | None
) -> TimestampArray:
    """Parse the cells at `rows` and `columns` as local timestamps.

    `day_first` applies only if the dates themselves do not determine the order.

    Returns:
        Array of shape `(len(rows), len(columns))`, with NaT for cells that are not dates.

    Raises:
        DateOrderError: The order of day and month is ambiguous and `day_first` is None.
        InputError: The dates mix orders, or a spreadsheet converted only some of them.
    """
    texts, codes = factorize_strings(grid.get_cells(rows, columns))
    parsed_dates = np.array(list(map(_parse_date, texts)), np.int64).reshape(-1, 4)
    order = _infer_date_order(grid, texts, parsed_dates, day_first)
    timestamps = parsed_dates[:, order].astype("datetime64[m]")
    is_zone_shifted = parsed_dates[:, 3] == DateFormat.ZONE_SHIFTED
    timestamps[is_zone_shifted] = restore_local_dates(timestamps[is_zone_shifted])
    return timestamps[codes].reshape(len(rows), len(columns))


def restore_local_dates(timestamps: TimestampArray) -> TimestampArray:
    """Undo a time zone conversion that moved eastern midnights to the previous day.

    Such data runs from Sunday to Thursday, at multiples of 30 minutes from 09:00 onwards.
    """
    days = timestamps.astype("datetime64[D]")
    minutes = (timestamps - days).astype("timedelta64[m]").astype(np.int64)
    is_late = (minutes >= 9 * 60) & (minutes % 30 == 0)
    weekdays = set((days[is_late].astype(np.int64) + 3) % 7)
    if _SUNDAY in weekdays and _FRIDAY not in weekdays:
        return np.where(is_late, days + np.timedelta64(1, "D"), timestamps)
    return timestamps


def _infer_date_order(
    grid: Grid, texts: list[str], parsed_dates: NDArray[np.int64], day_first: bool | None
) -> int:
    """Return the `ParsedDate` field to use: 0 (day first), 1 (month first) or 2 (year first)."""
    date_formats = parsed_dates[:, 3]
    ambiguous = np.flatnonzero(date_formats >= DateFormat.SLASHED)
    if not ambiguous.size:
        return 0
    _reject_partly_converted_dates(grid, parsed_dates, texts[ambiguous[0]])
    minutes = parsed_dates[ambiguous, :3]
    is_valid = (minutes != _NAT).all(axis=0)
    if not is_valid.any():
        first_example, second_example = (
            texts[ambiguous[(minutes[:, order] == _NAT).argmax()]] for order in (0, 1)
        )
        raise grid.make_error(
            tr(
                "it mixes orders of day and month, as in {first_example} and {second_example}.",
                first_example=first_example,
                second_example=second_example,
            )
        )
    # 24/01/31 is valid in two orders, but the wrong order spreads the dates over decades.
    spans = [np.ptp(minutes[:, order]) if is_valid[order] else np.inf for order in range(3)]
    if spans[2] < min(spans[:2]):
        return 2
    differing = np.flatnonzero(minutes[:, 0] != minutes[:, 1])
    if not (is_valid[0] and is_valid[1] and differing.size):
        return 0 if is_valid[0] else 1
    for order in (0, 1):
        if len(ambiguous) > 12 and (_to_day_of_month(minutes[:, order]) == 1).all():
            return order  # Monthly data, which would look daily in the other order.
    if day_first is not None:
        return 0 if day_first else 1
    if (date_formats[ambiguous] == DateFormat.DOTTED).all():
        return 0
    raise DateOrderError(
        tr(
            "{file_name}: dates such as {example} could be day first or month first. Say "
            "which, or write them as 2024-01-31.",
            file_name=grid.name,
            example=quote_cell(texts[ambiguous[differing[0]]]),
        )
    )


def _reject_partly_converted_dates(
    grid: Grid, parsed_dates: NDArray[np.int64], example: str
) -> None:
    """Raise InputError if a spreadsheet converted only some of the dates.

    A spreadsheet set to the opposite order swaps day and month where the result is valid, and
    leaves the other dates as text.
    """
    date_formats = parsed_dates[:, 3]
    converted = parsed_dates[date_formats == DateFormat.UNAMBIGUOUS]
    unconverted = parsed_dates[date_formats >= DateFormat.SLASHED]
    unconvertible = (unconverted[:, :2] == _NAT).any(axis=1).all()
    if len(converted) and unconvertible and (_to_day_of_month(converted[:, 0]) <= 12).all():
        raise grid.make_error(
            tr(
                "a spreadsheet converted some dates and left others, such as {example}, as "
                "text, so days and months may be swapped. Open the original download instead.",
                example=quote_cell(example),
            )
        )


def _to_day_of_month(minutes: NDArray[np.int64]) -> NDArray[np.int64]:
    days = minutes.astype("datetime64[m]").astype("datetime64[D]")
    return np.asarray(days - days.astype("datetime64[M]"), np.int64) + 1


@lru_cache(maxsize=1 << 16)  # Files in one directory repeat the same dates.
def _parse_date(text: str) -> ParsedDate:
    if not 5 <= len(text) <= 60:
        return ParsedDate()
    text = fold_text(text).lstrip("='").strip('"')
    if re.fullmatch(r"[0-9]+(\.[0-9]+)?", text):
        return _parse_numeric_date(float(text))
    minutes = 0
    date_format = DateFormat.UNAMBIGUOUS
    if time_match := _TIME_PATTERN.search(text):
        hour_text, minute_text, meridiem, zone_name, utc_offset = time_match.groups()
        hour = int(hour_text)
        if meridiem:
            hour = hour % 12 + (12 if meridiem == "pm" else 0)
        minutes = min(hour * 60 + int(minute_text), _MINUTES_PER_DAY - 1)
        if utc_offset:
            is_zone_shifted = int(utc_offset[:3]) < MIN_SUNDAY_TRADING_UTC_OFFSET_H
        else:
            is_zone_shifted = zone_name in ("z", "utc", "gmt")
        if is_zone_shifted:
            date_format = DateFormat.ZONE_SHIFTED
        text = text[: time_match.start()].strip(" ,")
    if re.search(r"[^\w\s,./()'-]|\d,\d{1,3}\b", text):
        return ParsedDate()
    numbers = re.findall("[0-9]+", text)
    alphabetic_tokens = [
        token for token in re.findall(r"[^\W\d_]+", text) if token not in _FILLER_WORDS
    ]
    if alphabetic_tokens:
        year, month, day = _parse_month_name_date(alphabetic_tokens, numbers)
    elif len(numbers) == 1 and len(numbers[0]) == 8:
        year, month, day = numbers[0][:4], numbers[0][4:6], numbers[0][6:]
    elif re.fullmatch(r"\d{4}[-/]\d\d?|\d\d?[-/]\d{4}", text):
        month, year = sorted(numbers, key=len)
        day = "1"
    elif len(numbers) != 3:
        return ParsedDate()
    elif len(numbers[0]) == 3 and re.fullmatch(r"1[0-2]\d/\d\d/\d\d", text):
        year, month, day = str(int(numbers[0]) + _MINGUO_YEAR_OFFSET), *numbers[1:]
    elif len(numbers[0]) == 4:
        year, month, day = numbers
    else:
        a, b, c = numbers
        orders = [_to_epoch_minutes(*order, minutes) for order in ((c, b, a), (c, a, b), (a, b, c))]
        date_format = DateFormat.DOTTED if "." in text else DateFormat.SLASHED
        if max(orders) == _NAT:
            return ParsedDate()
        return ParsedDate(orders[0], orders[1], orders[2], date_format)
    return _make_unambiguous_date(_to_epoch_minutes(year, month, day, minutes), date_format)


def _parse_month_name_date(
    alphabetic_tokens: list[str], numbers: list[str]
) -> tuple[str, str, str]:
    """Return (year, month, day) of "31 Jan 2024", "Jan 31, 24" or "Jan 2024", else empty texts."""
    month = _MONTH_BY_NAME.get(alphabetic_tokens[0]) if len(alphabetic_tokens) == 1 else None
    if month and len(numbers) == 1 and len(numbers[0]) == 4:
        return numbers[0], str(month), "1"
    if month and len(numbers) == 2:
        day, year = sorted(numbers, key=lambda number: len(number) == 4)
        return year, str(month), day
    return "", "", ""


def _parse_numeric_date(number: float) -> ParsedDate:
    """Parse a spreadsheet serial number, YYYYMMDD, or a Unix timestamp in s, ms, µs or ns."""
    if 10_000 <= number < 80_000:
        return _make_unambiguous_date(
            round((number + _EXCEL_EPOCH_OFFSET_DAYS) * _MINUTES_PER_DAY), DateFormat.UNAMBIGUOUS
        )
    if 1e7 <= number < 1e8 and number.is_integer():
        digits = str(int(number))
        return _make_unambiguous_date(
            _to_epoch_minutes(digits[:4], digits[4:6], digits[6:], 0), DateFormat.UNAMBIGUOUS
        )
    for ticks_per_second in (1, 1e3, 1e6, 1e9):
        if 1e8 <= number / ticks_per_second < 4e9:
            return _make_unambiguous_date(
                int(number / ticks_per_second // 60), DateFormat.ZONE_SHIFTED
            )
    return ParsedDate()


def _make_unambiguous_date(minutes: int, date_format: DateFormat) -> ParsedDate:
    return ParsedDate() if minutes == _NAT else ParsedDate(minutes, minutes, minutes, date_format)


def _to_epoch_minutes(year: str, month: str, day: str, minute_of_day: int) -> int:
    if len(year) not in (2, 4) or len(month) > 2 or len(day) > 2:
        return _NAT
    full_year = int(year)
    if len(year) == 2:
        full_year += 2000 if full_year < 50 else 1900
    try:
        days = date(full_year, int(month), int(day)).toordinal() - _UNIX_EPOCH_ORDINAL
    except ValueError:
        return _NAT
    return days * _MINUTES_PER_DAY + minute_of_day if 1800 <= full_year < 2200 else _NAT
