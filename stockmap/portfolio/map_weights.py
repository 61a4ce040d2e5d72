"""Portfolio weights and similarities by dataset row, for display on the map."""

import math
from collections import defaultdict
from typing import Literal

import numpy as np

from stockmap.dataset.returns_dataset import ReturnsDataset
from stockmap.portfolio.risk import analyze_risk
from stockmap.portfolio.valuation import Valuation
from stockmap.stats.arrays import FloatArray
from stockmap.stats.risk_measures import compute_similarity_to_portfolio

SizeBy = Literal["weight", "risk"]


def get_holding_weights_by_row(
    dataset: ReturnsDataset, valuation: Valuation, size_by: SizeBy = "weight"
) -> dict[int, float]:
    """Return each holding's weight or risk contribution by dataset row, largest first.

    An unknown value is 0. Holdings that are not in `dataset` are omitted.
    """
    fractions = defaultdict[str, float](float, dict.fromkeys(valuation.tickers, 0))
    if size_by == "weight":
        for valued in valuation.valued_positions:
            is_unknown = valued.price_mismatch or math.isnan(valued.weight)
            fractions[valued.key] += 0 if is_unknown else valued.weight
    elif not valuation.error:
        fractions.update(analyze_risk(dataset, valuation).risk_shares.fillna(0).items())  # type: ignore[arg-type]
    tickers = sorted(valuation.tickers, key=lambda ticker: -fractions[ticker])
    return {
        row: fractions[ticker] for ticker in tickers for row in dataset.get_present_rows([ticker])
    }


def compute_similarity_to_holdings(
    dataset: ReturnsDataset, valuation: Valuation
) -> FloatArray | None:
    """Compute each stock's weighted mean similarity to the holdings.

    Returns:
        An array of shape `(n_stocks,)`, or None if no holding in `dataset` has a positive weight.
    """
    weights = {
        row: weight
        for row, weight in get_holding_weights_by_row(dataset, valuation).items()
        if weight > 0
    }
    if not weights:
        return None
    similarities = dataset.view_similarity.compute_block(columns=np.array(list(weights)))
    return compute_similarity_to_portfolio(np.array(list(weights.values())), similarities)
