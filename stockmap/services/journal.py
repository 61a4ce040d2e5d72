"""The outcomes of a portfolio's journal entries, as values, text and a table."""

import math

import pandas as pd

from stockmap.model.journal import JournalEntry, RiskForecast
from stockmap.model.messages.journal_codes import JournalCode
from stockmap.model.messages.message import format_sentences
from stockmap.portfolio.journal_comparison import JournalComparison, Performance, compare_entry
from stockmap.rebalancing.walk_forward import METHOD_LABELS
from stockmap.services.portfolio_service import PortfolioService
from stockmap.utils.formatting import format_number, get_unknown_text
from stockmap.utils.translation import tr

_METRIC_COLUMNS = ("return", "volatility", "drawdown", "forecast_volatility", "forecast_crash_loss")
_TABLE_COLUMNS = (
    "start",
    "days",
    "orders",
    *(f"{method}_{metric}" for metric in _METRIC_COLUMNS for method in ("nothing", "plan")),
    "verdict",
    "notes",
)


def compare_journal_entry(service: PortfolioService, entry: JournalEntry) -> JournalComparison:
    """Compare `entry` with doing nothing, on the prices and exchange rates of `service`."""
    return compare_entry(entry, service.dataset, service.valuation.fx_history)


def compare_journal(service: PortfolioService) -> list[JournalComparison]:
    """Compare each entry of the current portfolio with doing nothing, oldest first."""
    return [compare_journal_entry(service, e) for e in service.valuation.portfolio.journal]


def build_journal_table(service: PortfolioService) -> pd.DataFrame:
    """Build a row for each entry, indexed by the date it was placed. Unknown metrics are NaN."""
    comparisons = compare_journal(service)
    dates = pd.DatetimeIndex([c.entry.placed_on for c in comparisons], name="placed")
    return pd.DataFrame(map(_build_row, comparisons), dates, list(_TABLE_COLUMNS))


def _build_row(comparison: JournalComparison) -> list[object]:
    entry = comparison.entry
    nothing, plan = (
        (*performance, forecast.volatility, forecast.crash_loss)
        for performance, forecast in _pair_with_forecasts(comparison).values()
    )
    metrics = [value for pair in zip(nothing, plan, strict=True) for value in pair]
    return [
        pd.Timestamp(entry.price_date),
        comparison.day_count,
        len(entry.orders),
        *(math.nan if value is None else value for value in metrics),
        format_sentences(comparison.verdict),
        format_sentences(comparison.notes),
    ]


def format_comparison_table(comparison: JournalComparison) -> pd.DataFrame:
    """Format the metrics of both portfolios. A forecast is on the second line of its cell."""
    columns = {}
    for label, (performance, forecast) in _pair_with_forecasts(comparison).items():
        volatility = _format_fraction(performance.volatility, ".1%")
        drawdown = _format_fraction(performance.max_drawdown, ".1%")
        if forecast.volatility is not None:
            volatility += f"\n{JournalCode.JOURNAL_FORECAST(volatility=forecast.volatility)}"
        if forecast.crash_loss is not None:
            drawdown += f"\n{JournalCode.JOURNAL_CRASH_FORECAST(loss=forecast.crash_loss)}"
        columns[tr(label)] = [
            _format_fraction(performance.total_return, "+.1%"),
            volatility,
            drawdown,
        ]
    return pd.DataFrame(columns, [tr("Return"), tr("Volatility"), tr("Max drawdown")])


def _pair_with_forecasts(
    comparison: JournalComparison,
) -> dict[str, tuple[Performance, RiskForecast]]:
    return {
        METHOD_LABELS["nothing"]: (comparison.nothing, comparison.entry.forecast_before),
        METHOD_LABELS["plan"]: (comparison.plan, comparison.entry.forecast_after),
    }


def _format_fraction(fraction: float, format_spec: str) -> str:
    return format_number(fraction, format_spec).replace(get_unknown_text(), "–")
