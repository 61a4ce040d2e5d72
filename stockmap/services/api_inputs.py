"""Conversion of the DataFrames passed to `build_map` into a `Universe`."""

from typing import NamedTuple

import pandas as pd

from stockmap.model.universe import Universe, build_universe
from stockmap.price_import.dataframes import normalize_price_history, normalize_volume
from stockmap.price_import.security_metadata import normalize_listing


class ApiInputs(NamedTuple):
    """The validated input tables of one `build_map` call.

    Attributes:
        universe: The normalized prices, volume and listing.
        original_listing: A copy of the `listing` argument, to detect changes in a later call.
    """

    universe: Universe
    original_listing: pd.DataFrame | None

    @classmethod
    def from_frames(
        cls,
        prices: pd.DataFrame,
        listing: pd.DataFrame | None,
        volume: pd.DataFrame | None,
        previous: ApiInputs | None,
    ) -> ApiInputs:
        """Validate and normalize the tables.

        The normalized listing of `previous` is reused if `listing` and the tickers are unchanged,
        so that mapping a series of periods normalizes it only once.

        Raises:
            InputError: If a table is invalid.
        """
        history, notes = normalize_price_history(prices)
        if volume is not None:
            history = history.with_volume(normalize_volume(volume))
        if previous and previous._has_same_listing(history.closes.columns, listing):
            return cls(previous.universe.with_prices(history, notes), previous.original_listing)
        if listing is None:
            return cls(build_universe(history, notes=notes), None)
        return cls(build_universe(history, normalize_listing(listing), notes=notes), listing.copy())

    def _has_same_listing(self, tickers: pd.Index, listing: pd.DataFrame | None) -> bool:
        if self.original_listing is None or listing is None:
            is_equal = self.original_listing is listing
        else:
            is_equal = self.original_listing.equals(listing)
        return is_equal and self.universe.prices.columns.equals(tickers)
