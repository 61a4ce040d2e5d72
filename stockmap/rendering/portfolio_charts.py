"""Builders of the charts that describe portfolios and plans."""

import pandas as pd

from stockmap.model.sectors import FUNDS_SECTOR
from stockmap.portfolio.look_through import (
    FUND_ROW_PREFIX,
    PSEUDO_SECTORS,
    UNKNOWN_SECTOR,
    format_sector_row,
)
from stockmap.portfolio.stress_test import HOLDINGS_LABEL, PLAN_LABEL, StressTestResult
from stockmap.rebalancing.walk_forward import METHOD_LABELS
from stockmap.rendering.chart_ticks import compute_round_step, to_x_coordinates
from stockmap.rendering.charts import BarChart, LineChart, LineSeries
from stockmap.rendering.palette import Theme, get_indexed_colour, get_sector_colour
from stockmap.suggestions.walk_forward import WalkForwardResult
from stockmap.utils.translation import tr

_MIN_SECTOR_WEIGHT = 0.005
_MAX_TAX_STEP_COUNT = 200
_NARROW_VOLATILITY_RANGE = 0.01  # A curve within it needs a second decimal.


def build_drawdown_chart(stress_test: StressTestResult, theme: Theme) -> LineChart:
    """Build the chart of each portfolio's drawdown, with the benchmark's largest ones shaded."""
    drawdowns = stress_test.daily_drawdowns
    colours = {HOLDINGS_LABEL: theme.text, PLAN_LABEL: theme.accent}
    # The first series is painted on top.
    names = sorted(drawdowns.columns, key=lambda name: name != PLAN_LABEL)
    series_list = [
        LineSeries(
            tr(name) if name in colours else name,
            drawdowns[name],
            colours.get(name, get_indexed_colour(3, theme)),
        )
        for name in names
    ]
    return LineChart(series_list, ".1%", bands=get_drawdown_ranges(stress_test))


def get_drawdown_ranges(stress_test: StressTestResult) -> list[tuple[float, float]]:
    """Return the x coordinates of the peak and the trough of each of the benchmark's drawdowns."""
    return [
        tuple(to_x_coordinates(pd.DatetimeIndex([drawdown.peak, drawdown.trough])).tolist())
        for drawdown in stress_test.drawdowns
    ]


def build_journal_chart(values: pd.DataFrame, theme: Theme) -> LineChart:
    """Build the chart of cumulative returns from the `values` of a `JournalComparison`."""
    return LineChart(_build_method_series(values - 1, theme), "+.2%")


def build_walk_forward_chart(walk_forward: WalkForwardResult, theme: Theme) -> LineChart:
    """Build the chart of each fold's maximum drawdown, with and without the plan."""
    drawdowns = pd.DataFrame(walk_forward.results["worst_fall"])
    return LineChart(_build_method_series(drawdowns, theme), ".1%")


def _build_method_series(values: pd.DataFrame, theme: Theme) -> list[LineSeries]:
    return [
        LineSeries(tr(METHOD_LABELS[method]), values[method], colour)
        for method, colour in (("plan", theme.accent), ("nothing", theme.text))
    ]


def build_risk_curve_chart(
    curve: pd.DataFrame,
    x_format: str,
    x_name: str,
    x_step: float,
    highlight_point: tuple[float, float] | None,
    theme: Theme,
) -> LineChart:
    """Build the chart of a risk curve, with the format spec, name and step of its slider."""
    series_list = [
        LineSeries(tr("Plan"), curve["plan"], theme.accent),
        LineSeries(tr("Cash"), curve["cash"], theme.muted, is_dashed=True),
    ]
    y_format = _get_volatility_format(curve)
    return LineChart(
        series_list, y_format, x_format, x_name, highlight_point=highlight_point, x_step=x_step
    )


def build_tax_curve_chart(
    curve: pd.DataFrame, highlight_point: tuple[float, float] | None, theme: Theme
) -> LineChart:
    """Build the chart of the "volatility" column of a tax curve."""
    x_step = compute_round_step(curve.index[-1] / _MAX_TAX_STEP_COUNT)
    return LineChart(
        [LineSeries(tr("Volatility"), curve["volatility"], theme.accent)],
        _get_volatility_format(curve[["volatility"]]),
        ",.0f" if x_step >= 1 else ",.2f",
        tr("Tax limit"),
        highlight_point=highlight_point,
        x_step=x_step,
    )


def _get_volatility_format(volatilities: pd.DataFrame) -> str:
    spread = volatilities.max().max() - volatilities.min().min()
    return ".2%" if spread < _NARROW_VOLATILITY_RANGE else ".1%"


def build_sector_chart(weights: pd.DataFrame, theme: Theme) -> BarChart:
    """Build a bar chart of the sectors with a weight of at least 0.5%."""
    weights = weights[weights.abs().max(axis=1) >= _MIN_SECTOR_WEIGHT]
    colours = [_get_bar_colour(sector, theme) for sector in weights.index]
    return BarChart(weights.rename(format_sector_row), colours)


def _get_bar_colour(sector: str, theme: Theme) -> str:
    if sector in PSEUDO_SECTORS:
        return theme.unknown if sector == UNKNOWN_SECTOR else theme.muted
    return get_sector_colour(FUNDS_SECTOR if sector.startswith(FUND_ROW_PREFIX) else sector, theme)
