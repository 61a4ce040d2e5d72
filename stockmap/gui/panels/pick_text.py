"""The formatted metrics and warnings that the Pick panel displays."""

from collections.abc import Callable, Mapping
from typing import Any

import pandas as pd

from stockmap.dataset.provisional import format_provisional_notice
from stockmap.dataset.returns_dataset import ReturnsDataset
from stockmap.portfolio.usable_weights import build_exclusion_warning, compute_usable_weights
from stockmap.portfolio.valuation import Valuation
from stockmap.utils.formatting import format_number, join_sentences
from stockmap.utils.translation import tr, tr_plural


def format_pick_details(
    pick: Mapping[Any, Any], get_label: Callable[[str], str], is_for_portfolio: bool
) -> tuple[dict[str, str], ...]:
    """Return the detail lines of `pick`, a row of the suggestion table keyed by column name."""
    closest_similarity = format_number(pick["closest_similarity"])
    details = (
        {
            tr("Volatility"): format_number(pick["volatility"], ".0%"),
            tr("Annual return"): format_number(pick["yearly_return"], "+,.1%"),
            tr("Max drawdown"): format_number(pick["drawdown"], ".0%"),
        },
        {
            tr("Similarity"): format_number(pick["similarity"]),
            tr("Most similar"): f"{get_label(pick['closest'])} {closest_similarity}".strip(),
            tr("Days of prices"): format_number(pick["days"], ",.0f"),
        },
    )
    # In a basket, the `*_before` and `*_after` columns cover only the higher-ranked picks.
    if not is_for_portfolio or pd.isna(pick["similarity_after"]):
        return details
    portfolio_metrics = {
        tr("Portfolio similarity"): _format_metric_change(pick, "similarity", ".2f"),
        tr("Portfolio volatility"): _format_metric_change(pick, "volatility", ".1%"),
        tr("Independent bets"): _format_metric_change(pick, "bets", ".1f"),
    }
    return (*details, portfolio_metrics)


def format_count_message(dataset: ReturnsDataset, pick_count: int, requested_count: int) -> str:
    """Return why `pick_count` differs from `requested_count` or the picks are the whole list."""
    if pick_count > requested_count:
        return tr("Every pick is locked. Unlock some to get fewer.")
    if format_provisional_notice(dataset):
        return ""  # `format_data_warnings` gives the reason.
    if pick_count == len(dataset.unfiltered.tickers):
        return tr("Every stock of the list is a pick. Lower the number to narrow them down.")
    if pick_count < requested_count:
        return tr_plural(
            "Only {count} qualifies. For more, loosen the filters or open a longer list.",
            "Only {count} qualify. For more, loosen the filters or open a longer list.",
            pick_count,
        )
    return ""


def format_data_warnings(dataset: ReturnsDataset, valuation: Valuation) -> str:
    """Return the warnings about provisional prices and excluded holdings, one per line."""
    warnings = []
    if provisional_notice := format_provisional_notice(dataset):
        warnings.append(
            join_sentences([provisional_notice, tr("Picks come from those, and may change.")])
        )
    if not valuation.error:
        _, exclusion_reasons, excluded_weight = compute_usable_weights(dataset, valuation)
        if exclusion_warning := build_exclusion_warning(
            exclusion_reasons, excluded_weight, valuation.imported_names
        ):
            warnings.append(str(exclusion_warning))
    return "\n".join(warnings)


def _format_metric_change(pick: Mapping[Any, Any], metric: str, format_spec: str) -> str:
    """Format a portfolio metric as "before → after", or as "after" if it had no value before."""
    value_before = pick[f"{metric}_before"]
    text_after = format_number(pick[f"{metric}_after"], format_spec)
    if pd.isna(value_before):
        return text_after
    return f"{format_number(value_before, format_spec)} → {text_after}"
