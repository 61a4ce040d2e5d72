"""The positions and localized labels of axis ticks."""

import math
import re
from collections.abc import Callable

import numpy as np
import pandas as pd

from stockmap.stats.arrays import FloatArray
from stockmap.utils.formatting import format_compact_number, format_date, format_number

type Ticks = dict[float, str]  # labels by coordinate

_DAYS_PER_UNIT = {"D": 1, "M": 365.25 / 12, "Y": 365.25}
_SKELETONS_BY_UNIT = {"D": "MMMd", "M": "yMMM", "Y": "y"}
# Each interval between date ticks, as a NumPy date unit and a multiple of it.
_DATE_INTERVALS = [
    *(("D", multiple) for multiple in (1, 2, 7, 14)),
    *(("M", multiple) for multiple in (1, 2, 3, 6)),
    *(("Y", multiple) for multiple in (1, 2, 5, 10, 20, 50, 100)),
]
_MONDAY_OFFSET_DAYS = 4  # 1 January 1970 was a Thursday.
_MIN_DATE_LABEL_GAP_PX = 24
_MIN_COMPACT_STEP = 1_000
_MIN_LOG_TICK_RATIO = 8  # A logarithmic axis with a smaller range has evenly spaced values.


def to_x_coordinates(index: pd.Index) -> FloatArray:
    """Convert dates to days since 1970. Numbers are unchanged."""
    if isinstance(index, pd.DatetimeIndex):
        return index.to_numpy("datetime64[D]").astype(float)
    return index.to_numpy(float)


def to_dates(*coordinates: float) -> pd.DatetimeIndex:
    """Invert `to_x_coordinates`."""
    return pd.DatetimeIndex(np.array(coordinates).round().astype("datetime64[D]"))


def compute_round_step(min_step: float) -> float:
    """Return the smallest of 1, 2 or 5 times a power of ten that is at least `min_step`."""
    min_step = min_step or 1
    power = 10.0 ** math.floor(math.log10(min_step))
    return next(power * n for n in (1, 2, 5, 10) if power * n >= min_step * (1 - 1e-9))


def compute_number_ticks(low: float, high: float, max_intervals: int, format_spec: str) -> Ticks:
    """Return round numbers from `low` to `high`, no closer than `format_spec` can distinguish."""
    step = compute_round_step(max((high - low) / max_intervals, get_resolution(format_spec)))
    multiples = range(math.ceil(low / step - 1e-9), math.floor(high / step + 1e-9) + 1)
    return {n * step: _format_tick(n * step, step, format_spec) for n in multiples}


def compute_log_ticks(low: float, high: float, max_intervals: int, format_spec: str) -> Ticks:
    """Like `compute_number_ticks`, for an axis whose coordinates are base-10 logarithms."""
    if high - low < math.log10(_MIN_LOG_TICK_RATIO):
        ticks = compute_number_ticks(10**low, 10**high, max_intervals, format_spec)
        return {math.log10(value): label for value, label in ticks.items() if value > 0}
    exponents = range(math.floor(low), math.ceil(high) + 1)
    for mantissas in ((1, 2, 5), (1, 3), (1,)):
        values = [mantissa * 10.0**exponent for exponent in exponents for mantissa in mantissas]
        values = [value for value in values if low <= math.log10(value) <= high]
        if len(values) <= max_intervals + 1:
            break
    return {
        math.log10(value): _format_tick(value, min(value, 1), format_spec)
        for value in values[:: math.ceil(len(values) / (max_intervals + 1)) or 1]
    }


def compute_date_ticks(
    low: float, high: float, width: float, measure_text: Callable[[str], float]
) -> Ticks:
    """Return the densest days, months or years whose labels fit an axis of `width` pixels."""
    for unit, multiple in _DATE_INTERVALS:
        skeleton = _SKELETONS_BY_UNIT[unit]
        spacing = width * multiple * _DAYS_PER_UNIT[unit] / (high - low)
        # The last day of a year has two digits for both the day and the month.
        widest_label = format_date(pd.Timestamp(2020, 12, 31), skeleton)
        if spacing >= measure_text(widest_label) + _MIN_DATE_LABEL_GAP_PX:
            break
    first, last = to_dates(low, high).to_numpy().astype(f"datetime64[{unit}]").astype(int)
    periods = np.arange(first, last + 1)
    offset = {"D": -_MONDAY_OFFSET_DAYS, "M": 0, "Y": 1970}[unit]
    starts = periods[(periods + offset) % multiple == 0].astype(f"datetime64[{unit}]")
    days = [day for day in starts.astype("datetime64[D]").astype(float) if low <= day <= high]
    labels = (format_date(day, skeleton) for day in to_dates(*days))
    return dict(zip(map(float, days), labels, strict=True))


def get_resolution(format_spec: str) -> float:
    """Return the smallest difference that `format_spec` shows, such as 0.001 for ".1%"."""
    decimal_count = int(format_spec[:-1].rpartition(".")[2])
    return 10.0 ** -(decimal_count + 2 * format_spec.endswith("%"))


def _format_tick(value: float, step: float, format_spec: str) -> str:
    """Format `value` like `format_spec`, with only the decimals that `step` needs."""
    if step >= _MIN_COMPACT_STEP:
        return format_compact_number(value)
    displayed_step = 100 * step if format_spec.endswith("%") else step
    decimal_count = max(-math.floor(math.log10(displayed_step) + 1e-9), 0)
    tick_spec = re.sub(r"\.\d+", f".{decimal_count}", format_spec)
    return format_number(value, tick_spec if value else tick_spec.removeprefix("+"))
