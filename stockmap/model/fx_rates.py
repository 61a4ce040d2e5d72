"""Daily exchange rates, aligned to the closing times of exchanges."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from stockmap.model.messages.message import Message
from stockmap.model.money import FxRate, get_major_currency

MAX_RATE_GAP = pd.Timedelta(days=5)  # between two rates: a long weekend


@dataclass(frozen=True, eq=False)
class FxRateHistory:
    """Daily units of each currency per `base_currency`. As on Yahoo, rates are start-of-day."""

    series_by_currency: dict[str, pd.Series] = field(default_factory=dict)
    base_currency: str = "USD"
    failures: dict[str, Message] = field(default_factory=dict)  # cause of missing or stale rates

    def find_missing_currencies(self, currencies: Iterable[str], day: pd.Timestamp) -> set[str]:
        """Return the `currencies` that lack a rate after `day`, which that day's close requires."""
        return set(currencies) - {
            self.base_currency,
            *(
                currency
                for currency, rates in self.series_by_currency.items()
                if rates.index[-1] > day
            ),
        }

    def compute_rates_at_close(
        self, source: str, target: str, days: pd.Index, closes_late: bool
    ) -> NDArray[np.float64]:
        """Return the rate between two major units on each of `days`, or NaN where unknown.

        If `closes_late` is true, the next day's opening rate is used where available.
        """
        factors: NDArray[np.float64] = self._compute_base_rates(
            target, days, closes_late
        ) / self._compute_base_rates(source, days, closes_late)
        return factors

    def find_nearest_rates(self, day: pd.Timestamp) -> list[tuple[FxRate, pd.Timestamp]]:
        """Return each currency's rate nearest to the end of `day`, with its date."""
        nearest_rates = []
        for currency, rates in self.series_by_currency.items():
            index = min(int(rates.index.searchsorted(day, "right")), len(rates) - 1)
            if index and rates.index[index] - day > max(MAX_RATE_GAP, day - rates.index[index - 1]):
                index -= 1
            nearest_rates.append(
                (FxRate(self.base_currency, currency, float(rates.iloc[index])), rates.index[index])
            )
        return nearest_rates

    def merge_newer(self, newer: FxRateHistory) -> FxRateHistory:
        """Merge in `newer`, which takes precedence. Past rates never change, so they are kept."""
        if newer is self or not self.series_by_currency:
            return newer
        if newer.base_currency != self.base_currency or not newer.series_by_currency:
            has_all_currencies = {*self.series_by_currency, self.base_currency} <= {
                *newer.series_by_currency,
                newer.base_currency,
            }
            return (
                newer
                if has_all_currencies
                else FxRateHistory(self.series_by_currency, self.base_currency, newer.failures)
            )
        merged = {}
        for currency, rates in newer.series_by_currency.items():
            old_rates = self.series_by_currency.get(currency, rates)
            merged[currency] = rates if old_rates is rates else rates.combine_first(old_rates)
        return FxRateHistory(self.series_by_currency | merged, self.base_currency, newer.failures)

    def _compute_base_rates(
        self, currency: str, days: pd.Index, closes_late: bool
    ) -> NDArray[np.float64]:
        currency = get_major_currency(currency)
        if currency == self.base_currency:
            return np.ones(len(days))
        if (rates := self.series_by_currency.get(currency)) is None:
            return np.full(len(days), np.nan)
        start_of_day = rates.reindex(days, method="ffill", tolerance=MAX_RATE_GAP).to_numpy(float)
        if not closes_late:
            return start_of_day
        next_days = pd.DatetimeIndex(days) + pd.Timedelta(days=1)
        end_of_day = rates.reindex(next_days, method="bfill", tolerance=MAX_RATE_GAP).to_numpy(
            float
        )
        return np.where(np.isnan(end_of_day), start_of_day, end_of_day)
