"""The weights that enter the risk metrics, and the reasons why other positions do not."""

import math
from collections import defaultdict
from collections.abc import Mapping

import pandas as pd

from stockmap.dataset.returns_dataset import ReturnsDataset
from stockmap.model.asset_class import AssetClass
from stockmap.model.messages.holdings_codes import HoldingsCode
from stockmap.model.messages.message import (
    Message,
    group_tickers_by_message,
)
from stockmap.model.messages.valuation_codes import ValuationCode
from stockmap.model.position import Position
from stockmap.model.universe import add_ticker_names
from stockmap.portfolio.valuation import Valuation

_MAX_PRICE_CAUSE_COUNT = 4  # Other assets are always named.
_EXCLUSION_CODES = {
    AssetClass.STOCK: HoldingsCode.UNLISTED_EXCLUDED,
    AssetClass.BOND: HoldingsCode.BOND_EXCLUDED,
    AssetClass.OPTION: HoldingsCode.OPTION_EXCLUDED,
}


def _get_exclusion_reason(position: Position) -> Message:
    if position.is_short and position.asset_class is AssetClass.STOCK:
        return HoldingsCode.SHORT_EXCLUDED()
    return _EXCLUSION_CODES.get(position.asset_class, HoldingsCode.OTHER_ASSET_EXCLUDED)()


def build_exclusion_warning(
    exclusion_reasons: dict[str, Message], excluded_weight: float, imported_names: Mapping[str, str]
) -> Message | None:
    """Return a warning that lists the excluded holdings, or None if there are none.

    A numeric ticker is followed by its name in `imported_names`.
    """
    if not exclusion_reasons:
        return None
    groups = group_tickers_by_message(exclusion_reasons).items()
    causes = [
        HoldingsCode.ASSETS_WITH_CAUSE(names=add_ticker_names(names, imported_names), cause=cause)
        for index, (cause, names) in enumerate(groups)
        if index < _MAX_PRICE_CAUSE_COUNT or cause.code in HoldingsCode.__members__
    ]
    if math.isnan(excluded_weight):
        return ValuationCode.UNKNOWN_FRACTION_EXCLUDED(causes=causes)
    return ValuationCode.HOLDINGS_EXCLUDED(part=excluded_weight, causes=causes)


def compute_usable_weights(
    dataset: ReturnsDataset, valuation: Valuation, purchase_weight: float = 0
) -> tuple[pd.Series, dict[str, Message], float]:
    """Compute the weights of the positions that can enter the risk metrics.

    Args:
        dataset: Holdings without returns in `dataset.unfiltered` are excluded.
        valuation: The portfolio.
        purchase_weight: Fraction of the portfolio to reserve for a new purchase.

    Returns:
        The weights by position key, which are empty if no holding is usable; the reason for each
        exclusion; and the excluded fraction of the portfolio, which is NaN if unknown and counts
        a short position by its size. The weights and the purchase together are normalised to 1.

    Raises:
        InputError: If `valuation` is invalid.
    """
    positions = valuation.require_valid().valued_positions
    dataset = dataset.unfiltered
    weights: dict[str, float] = defaultdict(float)
    exclusion_reasons = {}
    excluded_weight = 0.0
    resolved = dataset.resolve_tickers(valuation.tickers)
    dilution_factors = valuation.compute_dilution_factors(purchase_weight)
    for valued, dilution in zip(positions, dilution_factors, strict=True):
        if valued.price_mismatch or (valued.position.ticker and valued.key not in dataset.tickers):
            ticker = resolved.get(valued.key, valued.key)
            reason = valued.price_mismatch or dataset.get_exclusion_reason(ticker)
            if valued.is_proxy:
                exclusion_reasons[valued.parts[0].key] = HoldingsCode.PROXY_UNPRICED(proxy=ticker)
            else:
                exclusion_reasons[valued.position.ticker] = reason
            excluded_weight += valued.weight * dilution
        elif math.isnan(valued.weight):
            exclusion_reasons[valued.parts[0].position.key] = ValuationCode.NO_SIZE()
            excluded_weight = math.nan
        else:
            weights[valued.key] += valued.weight * dilution
    short_weight = 0.0
    for valued in valuation.excluded_assets:
        exclusion_reasons[valued.key] = _get_exclusion_reason(valued.position)
        if valued.weight < 0:
            short_weight -= valued.weight * (1 - purchase_weight)
        else:
            excluded_weight += valued.weight * (1 - purchase_weight)
    # Cash alone does not represent a portfolio whose stocks are all excluded.
    are_all_stocks_excluded = exclusion_reasons and not dataset.get_present_rows(list(weights))
    # Scale cash or debt like the long holdings, so that exclusions do not change its weight.
    if excluded_weight + short_weight > 0:
        cash_keys = [
            valued.key
            for valued in positions
            if not valued.position.ticker and valued.key in weights
        ]
        stock_weight = sum(weight for key, weight in weights.items() if key not in cash_keys)
        long_weight = excluded_weight + purchase_weight + stock_weight
        cash_scale = 1 - excluded_weight / (long_weight or 1)
        weights |= {key: weights[key] * cash_scale for key in cash_keys}
        excluded_weight = (excluded_weight + short_weight) / (long_weight + short_weight)
    if are_all_stocks_excluded or not sum(weights.values()) > 0:
        weights = {}
    total_weight = sum(weights.values()) + purchase_weight
    keys = pd.Index(list(weights), dtype=str, name="ticker")
    normalized = pd.Series([weight / total_weight for weight in weights.values()], keys, float)
    return normalized, exclusion_reasons, excluded_weight
