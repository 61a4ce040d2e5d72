"""Warnings about the share counts, exchange rates and prices behind a valuation."""

import math
from collections.abc import Iterator

import pandas as pd

from stockmap.model.messages.account_codes import AccountCode
from stockmap.model.messages.general_codes import GeneralCode
from stockmap.model.messages.holdings_codes import HoldingsCode
from stockmap.model.messages.message import Message
from stockmap.model.messages.valuation_codes import ValuationCode
from stockmap.model.money import FxRate, compute_fx_factor, get_major_currency
from stockmap.model.portfolio import Portfolio
from stockmap.model.universe import Universe
from stockmap.portfolio.price_validation import (
    validate_prices,
)
from stockmap.portfolio.pricing import (
    LatestPrice,
    ValuedPosition,
    list_value_currencies,
)
from stockmap.portfolio.splits import select_splits


def iter_scope_notes(portfolio: Portfolio, scope: Portfolio) -> Iterator[Message]:
    """Yield notes that name the selected account, if `scope` is one, and the proxies in it."""
    if scope is not portfolio:
        yield HoldingsCode.ONE_ACCOUNT_SELECTED(account=portfolio.selected_account)
    for position in scope.other_positions:
        if position.proxy and not position.is_short:
            yield HoldingsCode.PROXY_USED(name=position.key, proxy=position.proxy)


def iter_share_count_warnings(
    positions: list[ValuedPosition], rates: tuple[FxRate, ...]
) -> Iterator[Message]:
    """Yield warnings about splits, and about values under half or over twice the file's value."""
    mismatched_keys = []
    for valued in positions:
        position = valued.position
        if position.shares is not None and valued.shares != position.shares:
            if not position.has_records or position.edits:
                code = ValuationCode.SPLIT_SINCE_ENTRY
            elif valued.price_validation.are_splits_inferred:
                code = ValuationCode.SPLIT_INFERRED
            else:
                code = ValuationCode.SPLIT_NOT_IN_FILE
            yield code(ticker=valued.key, given=position.shares, now=valued.shares)
        for split in valued.splits.assumed_spin_offs:
            yield AccountCode.SPIN_OFF_ASSUMED(
                ticker=valued.key, ratio=split.ratio, day=split.ex_date
            )
        stated_value = position.amount
        if stated_value and stated_value.amount > 0 and valued.local_value:
            fx_factor = compute_fx_factor(valued.local_value.currency, stated_value.currency, rates)
            value = valued.local_value.amount * fx_factor
            if value < stated_value.amount / 2 or value > stated_value.amount * 2:
                mismatched_keys.append(valued.key)
    if mismatched_keys:
        yield ValuationCode.VALUE_MISMATCH(tickers=dict.fromkeys(mismatched_keys))
    possible_split_keys = [
        valued.key
        for valued in positions
        if valued.price_validation.may_hide_split and valued.position.has_records
    ]
    if possible_split_keys:
        yield ValuationCode.UNDETECTABLE_SPLIT(tickers=dict.fromkeys(possible_split_keys))


def iter_closed_position_warnings(portfolio: Portfolio, universe: Universe) -> Iterator[Message]:
    """Yield a warning for each position that appears closed only because the file omits a split."""
    resolved = universe.resolve_tickers(
        closed.ticker for closed in portfolio.closed_positions if closed.ticker
    )
    for closed in portfolio.closed_positions:
        ticker = resolved.get(closed.ticker, "")
        splits = universe.history.splits.get(ticker)
        if splits and closed.security and closed.ledger and not closed.edits:
            validation = validate_prices(ticker, closed.security, closed.ledger, universe, ())
            selection = select_splits(closed, splits, validation.unapplied_splits)
            if shares := closed.with_splits(selection.applied).shares:
                yield ValuationCode.SOLD_BEFORE_SPLIT(ticker=ticker, shares=shares)


def iter_fx_rate_warnings(
    positions: list[ValuedPosition],
    rates: tuple[FxRate, ...],
    stale_rates: dict[FxRate, pd.Timestamp],
    user_rates: tuple[FxRate, ...],
) -> Iterator[Message]:
    """Yield warnings for conversions that use the user's rate or a stale market rate.

    Args:
        positions: The valued positions.
        rates: All available rates, including `stale_rates` and `user_rates`.
        stale_rates: The date of each market rate that exceeds `MAX_RATE_AGE`.
        user_rates: The rates that the user entered.
    """
    currencies = list_value_currencies(positions)
    current_rates = [rate for rate in rates if rate not in stale_rates and rate not in user_rates]
    user_rate_messages: list[Message] = []
    stale_rate_messages: list[Message] = []
    for source in currencies[1:]:
        target = currencies[0]
        factor = compute_fx_factor(source, target, rates)
        if factor > 0 and math.isnan(compute_fx_factor(source, target, current_rates)):
            message = GeneralCode.EXCHANGE_RATE(source=source, factor=factor, target=target)
            if compute_fx_factor(source, target, [*current_rates, *user_rates]) > 0:
                user_rate_messages.append(message)
            else:
                stale_rate_messages.append(message)
    if user_rate_messages:
        yield ValuationCode.USER_RATE_USED(rates=user_rate_messages)
    if stale_rate_messages:
        yield ValuationCode.STALE_RATE_USED(
            rates=stale_rate_messages, day=min(stale_rates.values())
        )


def iter_price_warnings(
    positions: list[ValuedPosition], universe: Universe, latest_prices: dict[str, LatestPrice]
) -> Iterator[Message]:
    """Yield warnings about rejected last prices, and quote currencies taken from the file alone."""
    rejected_tickers = [
        ticker for ticker, latest_price in latest_prices.items() if latest_price.has_rejected_price
    ]
    if rejected_tickers:
        yield ValuationCode.LAST_PRICE_REJECTED(tickers=rejected_tickers)
    for valued in positions:
        latest_price = latest_prices.get(valued.ticker)
        if not (valued.instrument and latest_price) or latest_price.inferred_currency:
            continue
        default_currency = universe.instruments[valued.ticker].currency
        currency = valued.instrument.currency
        # A file that labels pence as pounds is indistinguishable from one whose stock is quoted in
        # pounds.
        if (
            default_currency
            and currency != default_currency
            and (currency == get_major_currency(default_currency) or valued.position.currency)
        ):
            yield ValuationCode.CURRENCY_FROM_FILE(
                ticker=valued.ticker, currency=currency, usual=default_currency
            )
