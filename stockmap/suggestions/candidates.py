"""Filtering of a dataset's securities by screens, holdings and suggestion options."""

from functools import cached_property

import numpy as np
import pandas as pd

from stockmap.dataset.returns_dataset import ReturnsDataset
from stockmap.model.messages.message import Message
from stockmap.model.messages.suggestion_codes import SuggestionCode
from stockmap.model.sectors import FUNDS_SECTOR, normalize_sector
from stockmap.model.settings import SuggestionOptions
from stockmap.stats.arrays import BoolArray, IndexArray
from stockmap.stats.features import find_representatives
from stockmap.suggestions.screens import Screens, ScreenThresholds
from stockmap.suggestions.security_features import SecurityFeatures, compute_majority_margin
from stockmap.utils.errors import InputError
from stockmap.utils.formatting import join_sentences
from stockmap.utils.memo import memoize
from stockmap.utils.translation import tr, tr_plural

# If there are fewer broad funds than this, the most liquid other funds fill the gap.
MIN_FUND_CANDIDATES = 25


class CandidateFilter:
    """Selects candidates. Built once per dataset, since screening is slow and ignores options."""

    def __init__(self, screens: Screens) -> None:
        self.screens = screens
        self.features = screens.features
        self._alphabetical_order = self.features.returns.tickers.argsort()

    def select_rows(
        self, dataset: ReturnsDataset, weights: pd.Series, options: SuggestionOptions
    ) -> IndexArray:
        """Return the candidate rows in ticker order, so that column order never breaks a tie."""
        allowed = self.compute_allowed_mask(dataset, options)
        allowed[dataset.get_present_rows(weights.index.tolist())] = False
        allowed &= ~np.any(
            list(self._compute_exclusion_masks(dataset, weights, options, allowed).values()), axis=0
        )
        return self._alphabetical_order[allowed[self._alphabetical_order]]

    def compute_allowed_mask(
        self, dataset: ReturnsDataset, options: SuggestionOptions
    ) -> BoolArray:
        """Return the `(n_stocks,)` mask of rows that pass the screens and the user's filters."""
        allowed = build_sector_mask(dataset, options.sectors)
        allowed[
            dataset.get_present_rows(
                list(dataset.resolve_tickers(list(options.excluded_tickers)).values())
            )
        ] = False
        if options.apply_screens:
            allowed &= self.screens.passed & (options.include_niche | ~self.features.is_niche)
        return allowed

    def get_exclusion_reasons(
        self, dataset: ReturnsDataset, weights: pd.Series, options: SuggestionOptions
    ) -> dict[int, Message]:
        """Return the reason per excluded row, other than being held or filtered by the user."""
        allowed = self.compute_allowed_mask(dataset, options)
        allowed[dataset.get_present_rows(weights.index.tolist())] = False
        reasons = {}
        for code, mask in self._compute_exclusion_masks(dataset, weights, options, allowed).items():
            for row in np.flatnonzero(mask & allowed).tolist():
                is_duplicate = code is SuggestionCode.NEAR_DUPLICATE
                reasons[row] = (
                    code(other=dataset.tickers[self._representatives[row]])
                    if is_duplicate
                    else code()
                )
        if options.apply_screens:
            niche = np.flatnonzero(self.features.is_niche & (not options.include_niche)).tolist()
            failed = np.flatnonzero(~self.screens.passed).tolist()
            reasons |= dict.fromkeys(niche, SuggestionCode.NICHE_FUND())
            reasons |= {row: self.screens.get_failure_reason(row) for row in failed}
        return reasons

    def should_prefer_funds(
        self, dataset: ReturnsDataset, weights: pd.Series, options: SuggestionOptions
    ) -> bool:
        """Return whether `include_funds` is None and most invested weight is in funds."""
        invested = weights[[key in dataset.tickers for key in weights.index]]
        in_funds = self.features.is_confirmed_fund[
            dataset.get_present_rows(invested.index.tolist())
        ]
        return options.include_funds is None and bool(invested.to_numpy() @ (in_funds - 0.5) > 1e-9)

    def _compute_exclusion_masks(
        self,
        dataset: ReturnsDataset,
        weights: pd.Series,
        options: SuggestionOptions,
        allowed: BoolArray,
    ) -> dict[SuggestionCode, BoolArray]:
        """Return a mask per portfolio-specific exclusion reason. Later entries take precedence."""
        is_fund = self.features.is_fund
        all_rows = np.arange(len(allowed))
        prefers_funds = self.should_prefer_funds(dataset, weights, options)
        funds_implied = options.include_niche or FUNDS_SECTOR in map(
            normalize_sector, options.sectors
        )
        include_funds = (
            (prefers_funds or funds_implied)
            if options.include_funds is None
            else options.include_funds
        )
        # By default, the fund count is capped at the margin by which funds outnumber the rest.
        default_fund_count = (
            compute_majority_margin(self.features.is_confirmed_fund)
            if options.include_funds is None
            else 0
        )
        max_fund_count = len(is_fund) if include_funds else default_fund_count
        exclusion_masks = {}
        fund_rows = self._ranked_funds[allowed[self._ranked_funds]]
        if options.apply_screens and max_fund_count:
            held_representatives = self._representatives[
                dataset.get_present_rows(weights.index.tolist())
            ]
            exclusion_masks[SuggestionCode.NEAR_DUPLICATE] = self._representatives != all_rows
            exclusion_masks[SuggestionCode.NEAR_DUPLICATE_OF_HOLDING] = np.isin(
                self._representatives, held_representatives
            )
            fund_rows = fund_rows[
                ~(
                    exclusion_masks[SuggestionCode.NEAR_DUPLICATE]
                    | exclusion_masks[SuggestionCode.NEAR_DUPLICATE_OF_HOLDING]
                )[fund_rows]
            ]
            if not options.include_niche:
                max_candidate_count = max(
                    self._is_mainstream[fund_rows].sum(), MIN_FUND_CANDIDATES, 2 * options.count
                )
                exclusion_masks[SuggestionCode.NARROW_FUND] = np.isin(
                    all_rows, fund_rows[max_candidate_count:]
                )
                fund_rows = fund_rows[:max_candidate_count]
        is_excess_fund = np.isin(all_rows, fund_rows[max_fund_count:])
        exclusion_masks[SuggestionCode.FUND_EXCLUDED] = is_excess_fund
        exclusion_masks[SuggestionCode.POSSIBLE_FUND_EXCLUDED] = (
            is_excess_fund & self.features.is_inferred_fund
        )
        exclusion_masks[SuggestionCode.STOCK_EXCLUDED] = ~is_fund & (
            prefers_funds and len(fund_rows) >= options.count
        )
        return exclusion_masks

    @cached_property
    def _representatives(self) -> IndexArray:
        """The most liquid near-duplicate of each fund that passes the screens; else the row."""
        features = self.features
        is_eligible_fund = features.is_fund & self.screens.passed
        order = features.liquidity_order[is_eligible_fund[features.liquidity_order]]
        # Niche products such as notes come last, so that they never represent a plain fund. A plan
        # needs current prices, and fills a missing asset class only with a core fund.
        keys = ~features.is_duplicated_core_fund, features.has_outdated_price, features.is_niche
        order = order[np.lexsort([key[order] for key in keys])]
        return find_representatives(features.peers.near_duplicates, order, len(is_eligible_fund))

    @cached_property
    def _is_mainstream(self) -> BoolArray:
        """Mask of the built-in broad funds and their near-duplicates."""
        return np.isin(self._representatives, self._representatives[self.features.is_broad_fund])

    @cached_property
    def _ranked_funds(self) -> IndexArray:
        """The fund rows: mainstream funds first, then by descending liquidity."""
        fund_rows = self.features.liquidity_order[
            self.features.is_fund[self.features.liquidity_order]
        ]
        return fund_rows[np.argsort(~self._is_mainstream[fund_rows], kind="stable")]


@memoize
def get_candidate_filter(dataset: ReturnsDataset) -> CandidateFilter:
    """Return the memoized filter for `dataset`, with the default thresholds."""
    return CandidateFilter(Screens(SecurityFeatures(dataset), ScreenThresholds()))


def build_sector_mask(dataset: ReturnsDataset, sectors: tuple[str, ...]) -> BoolArray:
    """Return the `(n_stocks,)` mask of the rows in `sectors`, or of all rows if it is empty."""
    if not sectors:
        return np.ones(len(dataset.tickers), dtype=bool)
    available_sectors = sorted(set(dataset.universe.listing["sector"].unique()) - {""})
    requested_sectors = {normalize_sector(name).casefold(): name for name in sectors}
    if unknown := [
        requested_sectors[name]
        for name in requested_sectors.keys() - map(str.casefold, available_sectors)
    ]:
        hint = (
            tr("Choose from {sectors:commas}.", sectors=tuple(available_sectors))
            if available_sectors
            else tr("This list has no sectors.")
        )
        problem = tr_plural(
            "No stock is in the sector {sectors:and}.",
            "No stock is in the sectors {sectors:and}.",
            len(unknown),
            sectors=tuple(sorted(unknown)),
        )
        raise InputError(join_sentences([problem, hint]))
    selected_sectors = [name for name in available_sectors if name.casefold() in requested_sectors]
    return dataset.listing["sector"].isin(selected_sectors).to_numpy(copy=True)
