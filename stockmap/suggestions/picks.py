"""The picks as a whole: their mean similarity, and that of stocks drawn at random."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from stockmap.dataset.returns_dataset import ReturnsDataset
from stockmap.model.settings import SuggestionOptions
from stockmap.portfolio.risk import PortfolioRiskModel
from stockmap.portfolio.valuation import Valuation
from stockmap.stats.risk_measures import compute_weighted_mean_similarity
from stockmap.suggestions.candidates import build_sector_mask
from stockmap.suggestions.suggest import (
    compute_holding_weights,
    compute_similarity_screen,
    suggest_securities,
)
from stockmap.utils.translation import tr, tr_noop

# The mean over all pairs of a longer list is estimated from a sample of this many stocks.
MAX_BASELINE_STOCK_COUNT = 1_000
_SUMMARY_COLUMNS = ["name", "sector", "similarity", "volatility", "yearly_return"]
_SUMMARY_DECIMALS = 4


@dataclass(frozen=True, eq=False)
class Picks:
    """The selected stocks, and how they compare with a random selection.

    Attributes:
        table: The result of `suggest_securities`.
        is_basket: Whether the similarities are among the picks, rather than to the holdings.
        mean_similarity: The picks' mean similarity. NaN for a basket of fewer than two.
        random_similarity: The expected value of `mean_similarity` for stocks drawn at random from
            the list, or from the requested sectors.
    """

    table: pd.DataFrame
    is_basket: bool
    mean_similarity: float
    random_similarity: float

    @property
    def tickers(self) -> list[str]:
        return self.table.index.tolist()

    def with_stable_order(self, previous_tickers: list[str]) -> Self:
        """Return a copy in which each pick keeps its index in `previous_tickers`.

        The new picks fill the vacated indices in rank order, and any further ones are appended.
        """
        new_tickers = iter(self.table.index.difference(previous_tickers, sort=False))
        tickers = [
            ticker if ticker in self.table.index else next(new_tickers, None)
            for ticker in previous_tickers
        ]
        return replace(self, table=self.table.loc[[*filter(None, tickers), *new_tickers]])

    def format_comparison(self) -> str:
        """Return a sentence that compares `mean_similarity` with `random_similarity`."""
        template = (
            tr_noop(
                "Mean similarity: {picks:number:.2f}, against "
                "{random:number:.2f} for a random basket."
            )
            if self.is_basket
            else tr_noop(
                "Mean similarity to your portfolio: {picks:number:.2f}, against "
                "{random:number:.2f} for random stocks."
            )
        )
        return tr(template, picks=self.mean_similarity, random=self.random_similarity)

    def build_summary_table(self) -> pd.DataFrame:
        """Return the columns that describe each stock itself, and `caution` if any has one."""
        columns = _SUMMARY_COLUMNS + (["caution"] if any(self.table["caution"]) else [])
        return self.table[columns].round(_SUMMARY_DECIMALS)


def pick_securities(
    dataset: ReturnsDataset, valuation: Valuation, options: SuggestionOptions
) -> Picks:
    """Select stocks with `suggest_securities`, and compare them with random stocks."""
    dataset = dataset.unfiltered
    table = suggest_securities(dataset, valuation, options)
    weights = compute_holding_weights(dataset, valuation)
    held_rows = dataset.get_present_rows(weights.index.tolist())
    is_eligible = build_sector_mask(dataset, options.sectors)
    is_eligible[held_rows] = False
    if held_rows:
        screened_options = replace(options, apply_screens=True)
        similarities, _ = compute_similarity_screen(dataset, valuation, weights, screened_options)
        random_similarity = pd.Series(similarities[is_eligible]).mean()
        return Picks(table, False, float(table["similarity"].mean()), float(random_similarity))

    # Every pair is equally likely to be in a random basket, so no baskets need to be drawn.
    tickers = sorted(dataset.tickers[is_eligible].tolist())
    sample = np.random.default_rng(0).permutation(tickers)[:MAX_BASELINE_STOCK_COUNT].tolist()
    return Picks(
        table,
        True,
        _compute_mean_similarity(dataset, valuation, table.index.tolist()),
        _compute_mean_similarity(dataset, valuation, sample),
    )


def _compute_mean_similarity(
    dataset: ReturnsDataset, valuation: Valuation, tickers: list[str]
) -> float:
    if len(tickers) < 2:
        return np.nan
    similarities = PortfolioRiskModel(dataset, tickers, valuation).similarities
    return float(compute_weighted_mean_similarity(np.ones(len(tickers)), similarities))
