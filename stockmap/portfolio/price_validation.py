"""Validation of the prices in a broker's file against market prices.

A mismatch shows that a holding was resolved to the wrong ticker. The comparison also finds the
splits that the file's share counts do not reflect.
"""

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from datetime import date
from typing import NamedTuple

import numpy as np

from stockmap.model.instruments import Instrument, Security, are_names_similar
from stockmap.model.ledger import (
    SPLIT_DATE_TOLERANCE_DAYS,
    Ledger,
    Split,
    from_epoch_day,
    to_epoch_day,
)
from stockmap.model.messages.import_codes import ImportCode
from stockmap.model.messages.message import Message
from stockmap.model.money import (
    FxRate,
    Money,
    compute_fx_factor,
    get_major_currency,
    get_units_per_major,
)
from stockmap.model.universe import Universe
from stockmap.portfolio.splits import COMMON_SPLIT_RATIOS, find_booked_splits
from stockmap.stats.arrays import FloatArray
from stockmap.tabular.currency_symbols import APPROXIMATE_USD_RATES
from stockmap.utils.memo import MemoKey

# The constants with LOG in their name are natural logarithms of price ratios.
_PRICE_LOG_TOLERANCE = math.log(1.35)
# Added when prices are converted at the exchange rate of another date.
_FX_LOG_TOLERANCE = 0.15
# How far a dividend-adjusted close may be below the traded price, per year since the trade.
_ANNUAL_DIVIDEND_LOG_TOLERANCE = 0.09
# Allowed deviation from a common split ratio.
_SPLIT_LOG_TOLERANCE = 0.07
_MIN_SPLIT_LOG_RATIO = math.log(1.9)

# A ledger matches if at least `_MIN_MATCH_FRACTION` of its most recent trades do.
_RECENT_TRADE_COUNT = 5
_MIN_MATCH_FRACTION = 1 / 3
_DAYS_PER_YEAR = 365
_MAX_PRICE_GAP_DAYS = 5
_VOLATILITY_WINDOW_DAYS = 250
_DEFAULT_DAILY_VOLATILITY = 0.03

# Keyed by (the file's price has a date, another ticker is suggested).
_MISMATCH_CODES = {
    (False, False): ImportCode.PRICE_DIFFERS,
    (False, True): ImportCode.PRICE_DIFFERS_WITH_ALTERNATIVE,
    (True, False): ImportCode.DATED_PRICE_DIFFERS,
    (True, True): ImportCode.DATED_PRICE_DIFFERS_WITH_ALTERNATIVE,
}


@dataclass(frozen=True)
class PriceValidation:
    """The result of comparing one holding's file prices with a ticker's market prices.

    Attributes:
        is_match: Whether the prices agree, or None if they cannot be compared.
        unapplied_splits: Splits for which the broker has not restated the file's share counts.
        file_price: On a mismatch, the price from the file.
        market_price: On a mismatch, the market price.
        mismatch_date: On a mismatch, the date of the file's price if it has one.
        are_splits_inferred: Whether the splits were inferred from the prices alone.
        may_hide_split: Whether a price difference attributed to dividends could be a split.
        listing_name: The ticker's name in the listing.
        latest_price: The ticker's last market price, if any.
    """

    is_match: bool | None = None
    unapplied_splits: tuple[Split, ...] = ()
    file_price: float = 0
    market_price: Money | None = None
    mismatch_date: date | None = None
    are_splits_inferred: bool = False
    may_hide_split: bool = False
    listing_name: str = ""
    latest_price: Money | None = None

    def build_mismatch_message(self, ticker: str, alternative_ticker: str = "") -> Message:
        """Build the message for a mismatch with `ticker`, suggesting `alternative_ticker`."""
        code = _MISMATCH_CODES[bool(self.mismatch_date), bool(alternative_ticker)]
        return code(
            ticker=ticker,
            given=self.file_price,
            found=self.market_price,
            day=self.mismatch_date or "",
            alternative=alternative_ticker,
        )


class _UnitConversion(NamedTuple):
    """A candidate factor from the file's price unit to the market's, and its log tolerance."""

    log_factor: float
    tolerance: float


# Recent results, oldest first. An edit or a change of account revalues the same holdings again.
_VALIDATION_CACHE = MemoKey[dict[Hashable, PriceValidation]]()
_MAX_RETAINED_VALIDATION_COUNT = 2_000  # besides those of the last call


def validate_all_prices(
    holdings: Sequence[tuple[str, Security, Ledger]], universe: Universe, rates: Sequence[FxRate]
) -> list[PriceValidation]:
    """Validate the prices of all holdings of a portfolio, reusing cached results.

    If mismatches outnumber matches, an undated file may be newer than the market prices, so the
    validation is repeated with `may_be_newer=True`.

    Args:
        holdings: `(ticker, security, ledger)` tuples. Each ticker must be in `universe`.
        universe: Supplies market prices and splits, and holds the cache.
        rates: Exchange rates for file prices in another currency.

    Returns:
        One result per holding, in order.
    """
    cached = universe.memo.get(_VALIDATION_CACHE) or {}
    updated_cache: dict[Hashable, PriceValidation] = {}
    for may_be_newer in (False, True):
        cache_keys = [(holding, tuple(rates), may_be_newer) for holding in holdings]
        validations = [
            cached.get(key) or validate_prices(*holding, universe, rates, may_be_newer)
            for key, holding in zip(cache_keys, holdings, strict=True)
        ]
        updated_cache |= dict(zip(cache_keys, validations, strict=True))
        outcomes = [validation.is_match for validation in validations]
        if outcomes.count(True) >= outcomes.count(False):
            break
    retained = list(cached.items())[-_MAX_RETAINED_VALIDATION_COUNT:]
    universe.memo.set(_VALIDATION_CACHE, dict(retained) | updated_cache)
    return validations


def validate_prices(
    ticker: str,
    security: Security,
    ledger: Ledger,
    universe: Universe,
    rates: Sequence[FxRate],
    may_be_newer: bool = False,
) -> PriceValidation:
    """Compare the prices in `ledger` with the market prices of `ticker`.

    The comparison allows for currency units, splits and dividend adjustment.

    Args:
        ticker: A ticker in `universe`.
        security: The file's description of the holding. If its name resembles the listing's, the
            comparison is more lenient.
        ledger: The file's trades, or its undated price.
        universe: Supplies market prices and splits.
        rates: Exchange rates for file prices in another currency.
        may_be_newer: Whether an undated price may be more recent than the last market price.
    """
    instrument = universe.instruments[ticker]
    closes = universe.history.to_traded_price(ticker, universe.prices[ticker].to_numpy(float))
    epoch_days = universe.epoch_days[closes > 0]
    closes = closes[closes > 0]
    splits = _merge_known_splits(universe.history.splits.get(ticker), ledger)
    conversions = _list_unit_conversions(ledger.currency, instrument, rates)
    listing_name = str(universe.listing.at[ticker, "name"])
    is_name_match = are_names_similar(security.name, listing_name)
    latest_price = Money(float(closes[-1]), instrument.currency) if len(epoch_days) else None
    if not (latest_price and conversions and (ledger.price or ledger.entries["price"].any())):
        return PriceValidation(
            None,
            () if ledger.is_cost_basis else splits or (),
            listing_name=listing_name,
            latest_price=latest_price,
        )
    series = _LogPriceSeries(epoch_days, np.log(closes), instrument.currency)
    if ledger.packed_entries and ledger.is_cost_basis:
        result = _validate_purchase_prices(ledger, series, conversions, splits or ())
    elif ledger.packed_entries:
        validations = [
            _validate_dated_prices(ledger, series, conversion, splits, is_name_match)
            for conversion in conversions
        ]
        result = next(
            (validation for validation in validations if validation.is_match), validations[0]
        )
    else:
        result = _validate_undated_price(
            ledger, series, conversions, splits or (), may_be_newer or is_name_match
        )
    return replace(result, listing_name=listing_name, latest_price=latest_price)


@dataclass(frozen=True)
class _LogPriceSeries:
    """A ticker's log closing prices, on the days on which it has one."""

    epoch_days: np.typing.NDArray[np.int64]
    log_closes: FloatArray
    currency: str

    def estimate_max_drift(self, calendar_days: FloatArray | int) -> FloatArray:
        """Return two standard deviations of the log return over `calendar_days`."""
        daily_volatility = (
            np.diff(self.log_closes[-_VOLATILITY_WINDOW_DAYS:]).std()
            if len(self.log_closes) > 2
            else _DEFAULT_DAILY_VOLATILITY
        )
        trading_days = np.maximum(calendar_days, 0) * 5 / 7
        return np.asarray(2 * daily_volatility * np.sqrt(trading_days))


def _list_unit_conversions(
    file_currency: str, instrument: Instrument, rates: Sequence[FxRate]
) -> list[_UnitConversion]:
    """Return the plausible conversions of the file's prices, or [] if a rate is missing."""
    market_major = get_major_currency(instrument.currency)
    file_major = get_major_currency(file_currency)
    fx_tolerance = _PRICE_LOG_TOLERANCE + _FX_LOG_TOLERANCE
    conversions = [_UnitConversion(0.0, _PRICE_LOG_TOLERANCE)]
    if market_major and file_major and market_major != file_major:
        rate = compute_fx_factor(file_major, market_major, rates)
        if math.isnan(rate):
            file_usd_rate = APPROXIMATE_USD_RATES.get(file_major, math.nan)
            rate = file_usd_rate / APPROXIMATE_USD_RATES.get(market_major, math.nan)
        if math.isnan(rate):
            return []
        rate *= get_units_per_major(instrument.currency) / get_units_per_major(file_currency)
        # The identity stays a candidate: a currency column may describe only the values, while the
        # prices are as quoted.
        conversions.insert(0, _UnitConversion(math.log(rate), fx_tolerance))
    if instrument.has_subunit:
        log_subunits = math.log(get_units_per_major(instrument.exchange.currency))
        conversions += [
            _UnitConversion(log_factor + sign * log_subunits, tolerance)
            for log_factor, tolerance in conversions
            for sign in (1, -1)
        ]
        if not instrument.has_explicit_currency and market_major == file_major:
            # The security may also be quoted in US dollars.
            log_usd_factor = -math.log(APPROXIMATE_USD_RATES.get(market_major, 1))
            conversions.append(_UnitConversion(log_usd_factor, fx_tolerance))
    return conversions


def _merge_known_splits(
    market_splits: tuple[Split, ...] | None, ledger: Ledger
) -> tuple[Split, ...] | None:
    """Return the market's and the ledger's splits without duplicates, or None if unknown."""
    if market_splits is None:
        return ledger.splits or None
    additional_splits = (
        split
        for split in ledger.splits
        if all(
            abs((split.ex_date - market_split.ex_date).days) > SPLIT_DATE_TOLERANCE_DAYS
            for market_split in market_splits
        )
    )
    return tuple(sorted((*market_splits, *additional_splits), key=lambda split: split.ex_date))


def _validate_undated_price(
    ledger: Ledger,
    series: _LogPriceSeries,
    conversions: list[_UnitConversion],
    splits: Sequence[Split],
    may_be_newer: bool,
) -> PriceValidation:
    """Compare `ledger.price` with the three-year range, or the all-time range for a cost basis."""
    cutoff_day = -np.inf if ledger.is_cost_basis else series.epoch_days[-1] - 3 * _DAYS_PER_YEAR
    in_window = series.epoch_days > cutoff_day
    adjusted = series.log_closes[in_window]
    unadjusted = adjusted + _sum_later_split_log_ratios(splits, series.epoch_days[in_window])
    drift = (
        series.estimate_max_drift(to_epoch_day(date.today()) - series.epoch_days[-1])
        if may_be_newer
        else 0
    )
    lower_bound = np.minimum(adjusted, unadjusted).min() - drift
    upper_bound = np.maximum(adjusted, unadjusted).max() + drift
    log_price = math.log(ledger.price)
    if any(
        lower_bound - tolerance < log_price + log_factor < upper_bound + tolerance
        for log_factor, tolerance in conversions
    ):
        return PriceValidation(is_match=True)
    return _build_mismatch(ledger.price, series, series.log_closes[-1], None)


def _validate_purchase_prices(
    ledger: Ledger,
    series: _LogPriceSeries,
    conversions: list[_UnitConversion],
    splits: Sequence[Split],
) -> PriceValidation:
    """Validate the cost per share of dated tax lots, and find the splits that they omit.

    A lot's cost need not be that day's price, as after a gift, so only its range is checked. Lots
    are usually listed in today's shares, so a split applies only if the price shows it to.
    """
    comparison = _TradePriceComparison(ledger, series, conversions[0])
    if not comparison.has_market_price.any():
        return PriceValidation()
    undated = replace(ledger, price=float(comparison.prices[comparison.has_market_price][-1]))
    validation = _validate_undated_price(undated, series, conversions, splits, may_be_newer=False)
    is_as_traded = comparison.has_market_price & comparison.compute_match_mask(splits)
    unapplied_splits = (
        split
        for split in splits
        if abs(math.log(split.ratio)) > _PRICE_LOG_TOLERANCE
        and (is_as_traded & (comparison.epoch_days < to_epoch_day(split.ex_date))).any()
        and not comparison.is_split_adjusted(split, splits)
    )
    return replace(validation, unapplied_splits=tuple(unapplied_splits))


class _TradePriceComparison:
    """A ledger's trade prices under one unit conversion, compared with the closes of their dates.

    Every array has one element per ledger entry that has a price.
    """

    def __init__(
        self, ledger: Ledger, series: _LogPriceSeries, conversion: _UnitConversion
    ) -> None:
        entries = ledger.entries
        trades = entries[entries["price"] > 0]
        self.epoch_days = trades["day"]
        self.prices = trades["price"]
        indices = np.maximum(np.searchsorted(series.epoch_days, self.epoch_days, "right") - 1, 0)
        gap_days = abs(self.epoch_days - series.epoch_days[indices])
        self.log_closes = series.log_closes[indices]
        self.has_market_price = gap_days < _MAX_PRICE_GAP_DAYS
        self.log_differences = np.log(self.prices) + conversion.log_factor - self.log_closes
        # On the day of a jump, a trade may be closer to the previous close.
        jump_sizes = abs(self.log_closes - series.log_closes[np.maximum(indices - 1, 0)])
        drift = series.estimate_max_drift(gap_days - _MAX_PRICE_GAP_DAYS)
        self.tolerances = conversion.tolerance + jump_sizes + drift
        self.dividend_tolerances = (
            _ANNUAL_DIVIDEND_LOG_TOLERANCE
            * np.maximum(series.epoch_days[-1] - self.epoch_days, 0)
            / _DAYS_PER_YEAR
        )

    def compute_match_mask(self, splits: Sequence[Split]) -> np.typing.NDArray[np.bool_]:
        """Return which prices match, as traded or as restated for `splits` up to a later date."""
        restatement_days = [
            self.epoch_days,
            *(np.maximum(self.epoch_days, to_epoch_day(split.ex_date)) for split in splits),
        ]
        residuals = self.log_differences - np.array(
            [_sum_later_split_log_ratios(splits, days) for days in restatement_days]
        )
        upper_tolerances = self.tolerances + self.dividend_tolerances
        is_match = (residuals > -self.tolerances) & (residuals < upper_tolerances)
        return np.asarray(is_match.any(axis=0))

    def infer_splits(self, booked_splits: Sequence[Split], is_name_match: bool) -> list[Split]:
        """Return the further splits that make every price match, or [] if that is ambiguous.

        A wrong ticker can resemble a split, so the name or a later trade must confirm the ticker.
        """
        inferred_splits: list[Split] = []
        while True:
            splits = [*booked_splits, *inferred_splits]
            mismatches = np.flatnonzero(~self.compute_match_mask(splits))
            if not mismatches.size:
                return inferred_splits
            index = mismatches[-1]
            ratios = COMMON_SPLIT_RATIOS[COMMON_SPLIT_RATIOS >= 2]
            residuals = (
                self.log_differences[index]
                - _sum_later_split_log_ratios(splits, self.epoch_days[mismatches[-1:]])
                - np.log(ratios)
            )
            is_tight_match = (ratios >= 10) & (abs(residuals) < _SPLIT_LOG_TOLERANCE / 2)
            is_loose_match = (residuals > -_SPLIT_LOG_TOLERANCE) & (
                residuals < _SPLIT_LOG_TOLERANCE + self.dividend_tolerances[index] / 3
            )
            ratios = ratios[is_tight_match if is_tight_match.any() else is_loose_match]
            is_unambiguous = (
                len(ratios) == 1
                and self.has_market_price[index]
                and len(inferred_splits) < _RECENT_TRADE_COUNT
            )
            has_later_trade = index < len(self.epoch_days) - 1
            if not (is_unambiguous and (is_name_match or has_later_trade)):
                return []
            ex_date = from_epoch_day(int(self.epoch_days[index]) + 1)
            inferred_splits.append(Split(ex_date, float(ratios[0])))

    def is_split_adjusted(self, split: Split, splits: Sequence[Split]) -> bool:
        """Return whether the broker restated the prices, and so the shares, before `split`."""
        split_day = to_epoch_day(split.ex_date)
        log_ratio = math.log(split.ratio)
        previous_trade = np.flatnonzero((self.epoch_days < split_day) & self.has_market_price)[-1:]
        residual = (
            self.log_differences[previous_trade]
            - _sum_later_split_log_ratios(splits, np.array([split_day]))
            - self.dividend_tolerances[previous_trade] / 4
        )
        is_detectable = abs(log_ratio) > _PRICE_LOG_TOLERANCE
        return is_detectable and bool((abs(residual) < abs(residual - log_ratio)).any())


def _validate_dated_prices(
    ledger: Ledger,
    series: _LogPriceSeries,
    conversion: _UnitConversion,
    known_splits: Sequence[Split] | None,
    is_name_match: bool,
) -> PriceValidation:
    """Compare each trade with the close of its date, inferring splits if `known_splits` is None."""
    comparison = _TradePriceComparison(ledger, series, conversion)
    if known_splits is None:
        booked_splits = find_booked_splits(ledger)
        unapplied_splits = comparison.infer_splits(booked_splits, is_name_match)
        splits = [*booked_splits, *unapplied_splits]
    else:
        unapplied_splits = [
            split for split in known_splits if not comparison.is_split_adjusted(split, known_splits)
        ]
        splits = list(known_splits)
    match_mask = comparison.compute_match_mask(splits)
    if match_mask[-_RECENT_TRADE_COUNT:].mean() >= _MIN_MATCH_FRACTION:
        # Years of dividend adjustment cause the same difference as a small split.
        split_log_ratios = _sum_later_split_log_ratios(splits, comparison.epoch_days)
        residuals = comparison.log_differences - split_log_ratios
        return PriceValidation(
            is_match=True,
            unapplied_splits=tuple(unapplied_splits),
            are_splits_inferred=known_splits is None,
            may_hide_split=known_splits is None and bool((residuals > _MIN_SPLIT_LOG_RATIO).any()),
        )
    last_mismatch = np.flatnonzero(~match_mask)[-1:]
    unadjusted_log_close = comparison.log_closes[last_mismatch] + _sum_later_split_log_ratios(
        known_splits or (), comparison.epoch_days[last_mismatch]
    )
    index = last_mismatch[0]
    trade_date = from_epoch_day(int(comparison.epoch_days[index]))
    return _build_mismatch(comparison.prices[index], series, unadjusted_log_close[0], trade_date)


def _sum_later_split_log_ratios(
    splits: Sequence[Split], epoch_days: np.typing.NDArray[np.int64]
) -> FloatArray:
    """Return, for each of `epoch_days`, the log of the combined ratio of all later splits."""
    log_ratios = np.zeros(len(epoch_days))
    for split in splits:
        log_ratios[epoch_days < to_epoch_day(split.ex_date)] += math.log(split.ratio)
    return log_ratios


def _build_mismatch(
    file_price: float, series: _LogPriceSeries, log_market_price: float, mismatch_date: date | None
) -> PriceValidation:
    return PriceValidation(
        is_match=False,
        file_price=round(file_price, 2) or file_price,
        market_price=Money(math.exp(log_market_price), series.currency),
        mismatch_date=mismatch_date,
    )
