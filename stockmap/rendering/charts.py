"""Descriptions of line and bar charts, which `chart_items` draws. Independent of Qt."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from stockmap.rendering.chart_ticks import to_dates, to_x_coordinates
from stockmap.rendering.palette import Theme
from stockmap.stats.arrays import FloatArray
from stockmap.utils.formatting import format_date, format_number

BAR_ROW_HEIGHT_PX = 20
_MAX_GAP_LENGTH = 7  # Consecutive missing values that a line bridges, such as holidays.

type Chart = LineChart | BarChart
type ChartFactory = Callable[[Theme], Chart]


@dataclass(frozen=True, eq=False)
class LineSeries:
    """A named line.

    Attributes:
        values: Indexed by ascending dates or numbers.
        show_markers: Whether each value has a dot.
        is_filled: Whether the area between the line and zero is shaded.
    """

    name: str
    values: pd.Series
    colour: str
    is_dashed: bool = False
    show_markers: bool = False
    is_filled: bool = False

    @cached_property
    def points(self) -> tuple[FloatArray, FloatArray]:
        """The x coordinates and values. One NaN remains of each long gap, such as a halt."""
        x, y = to_x_coordinates(self.values.index), self.values.to_numpy(float)
        indices = np.flatnonzero(np.isfinite(y))
        gap_starts = indices[:-1][np.diff(indices) > _MAX_GAP_LENGTH + 1] + 1
        indices = np.union1d(indices, gap_starts)
        return x[indices], np.where(np.isfinite(y), y, np.nan)[indices]

    def get_value(self, x: float) -> float:
        """Return the value at `x`, or NaN if the series has none there."""
        xs, ys = self.points
        index = np.searchsorted(xs, x)
        return float(ys[index]) if index < len(xs) and xs[index] == x else math.nan


@dataclass(frozen=True, eq=False)
class LineChart:
    """A chart of lines. The x coordinate of a date is its number of days since 1970.

    Attributes:
        series: The lines, of which the first is on top. Several are labelled at their right ends.
        y_format: The format spec of the crosshair's values, such as "+.1%". Axis labels omit the
            decimals that they do not need.
        x_format: The format spec of numeric x values, or the `format_date` skeleton of dates.
        x_name: The name of numeric x values in the crosshair's readout.
        log_scale: Whether the value axis is logarithmic.
        bands: The x ranges to shade.
        highlight_point: The (x, value) of a large dot.
        cursor_x: The x coordinate of a vertical line.
        x_step: The resolution of a continuous x axis, along which the crosshair interpolates. If
            it is None, the crosshair moves from one data point to the next.
        margins: Minimum left and right margins in pixels, to align charts.
    """

    series: Sequence[LineSeries]
    y_format: str
    x_format: str = ""
    x_name: str = ""
    log_scale: bool = False
    bands: Sequence[tuple[float, float]] = ()
    highlight_point: tuple[float, float] | None = None
    cursor_x: float | None = None
    x_step: float | None = None
    margins: tuple[float, float] = (0, 0)

    @property
    def has_dates(self) -> bool:
        return isinstance(self.series[0].values.index, pd.DatetimeIndex)

    @property
    def is_empty(self) -> bool:
        """Whether no series has enough values to be drawn."""
        return not any(len(line.points[0]) > (not line.show_markers) for line in self.series)

    @cached_property
    def x_values(self) -> FloatArray:
        """The distinct x coordinates of all series, in ascending order."""
        return np.unique(np.concat([to_x_coordinates(line.values.index) for line in self.series]))

    def snap_x(self, x: float) -> float:
        """Return the data point's coordinate, or the multiple of `x_step`, nearest to `x`."""
        if not self.x_step:
            return float(self.x_values[np.abs(self.x_values - x).argmin()])
        # Both ends are rounded up, so that a limit chosen at an end permits that end's value.
        first, last = (math.ceil(end / self.x_step - 1e-9) for end in self.x_values[[0, -1]])
        return round(min(max(round(x / self.x_step), first), last) * self.x_step, 9)

    def get_values(self, x: float) -> list[tuple[LineSeries, float]]:
        """Return each series that has a value at `x`, with that value."""
        values = [
            (line, float(np.interp(x, *line.points)) if self.x_step else line.get_value(x))
            for line in self.series
            if len(line.points[0])
        ]
        return [(line, value) for line, value in values if not math.isnan(value)]

    def format_x(self, x: float) -> str:
        """Format the coordinate `x` for the crosshair."""
        if self.has_dates:
            return format_date(to_dates(x)[0], self.x_format)
        return format_number(x, self.x_format)


@dataclass(frozen=True, eq=False)
class BarChart:
    """One bar per row for the first column, and a thin comparison bar for any second column.

    Attributes:
        fractions: The bars' lengths, with the displayed row and column names.
        colours: The colour of each row's first bar.
    """

    fractions: pd.DataFrame
    colours: Sequence[str]

    @property
    def is_empty(self) -> bool:
        return self.fractions.empty

    @property
    def height(self) -> int:
        return BAR_ROW_HEIGHT_PX * (len(self.fractions) + 1)


def clip_line(
    x: FloatArray, y: FloatArray, x_min: float, x_max: float
) -> tuple[FloatArray, FloatArray]:
    """Return the part of a line from `x_min` to `x_max`, interpolated where it crosses them."""
    if not len(x):
        return x, y
    is_inside = (x_min < x) & (x < x_max)
    left, right = np.interp([x_min, x_max], x, y, left=np.nan, right=np.nan)
    return np.r_[x_min, x[is_inside], x_max], np.r_[left, y[is_inside], right]


def downsample_line(
    x: FloatArray, y: FloatArray, bucket_count: int
) -> tuple[FloatArray, FloatArray]:
    """Keep the gaps and each bucket's minimum and maximum, so that drawdowns keep their depth."""
    if len(x) <= 2 * bucket_count:
        return x, y
    is_gap = np.isnan(y)
    # A gap starts a new bucket, and is a bucket of its own.
    starts_bucket = np.diff(np.arange(len(x)) * bucket_count // len(x), prepend=-1) > 0
    buckets = np.cumsum(starts_bucket | is_gap | np.roll(is_gap, 1))
    order = np.lexsort((y, buckets))
    bucket_ends = np.flatnonzero(np.diff(buckets))
    extreme_indices = order[np.r_[0, -1, bucket_ends, bucket_ends + 1]]
    indices = np.union1d(extreme_indices, [0, len(x) - 1])
    return x[indices], y[indices]
