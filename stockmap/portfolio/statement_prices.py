"""Valuation of the statements and histories that are newer than the market's prices."""

import math
from collections.abc import Sequence
from dataclasses import replace
from datetime import date, timedelta

import numpy as np

from stockmap.model.account import Account
from stockmap.model.ledger import SPLIT_DATE_TOLERANCE_DAYS, Ledger, Split, to_epoch_day
from stockmap.model.messages.market_rules_codes import MarketRulesCode
from stockmap.model.messages.message import Message
from stockmap.model.money import FxRate, Money, compute_fx_factor
from stockmap.model.position import Quote
from stockmap.model.tax_lot import sum_shares
from stockmap.model.universe import Universe
from stockmap.portfolio.pricing import ValuedPosition

_MIN_SPLIT_RATIO = 1.4


def is_statement_newer(statement_date: date, price_date: date) -> bool:
    """Return whether a weekday lies between the dates.

    A statement of the next weekday does not count, as it may predate that day's close.
    """
    return bool(np.busday_count(price_date + timedelta(1), statement_date) > 0)


def apply_statement_prices(
    positions: list[ValuedPosition],
    accounts: Sequence[Account],
    price_date: date,
    rates: Sequence[FxRate],
) -> tuple[list[ValuedPosition], list[Message]]:
    """Reprice `positions` from the statements that are newer than `price_date`, with warnings.

    A ticker gets its latest stated price in every account, so that one order has one price. The
    exception is an account that may lack a split which that price reflects.
    """
    statement_dates = {
        account.name: account.statement_date
        for account in accounts
        if account.statement_date and is_statement_newer(account.statement_date, price_date)
    }
    stated = [
        (valued, quote)
        for valued in positions
        if (day := statement_dates.get(valued.position.account))
        and (quote := _get_stated_quote(valued, day, rates))
    ]
    if not stated:
        return positions, []
    stated.sort(key=lambda pair: pair[1].price_date)
    quote_by_ticker = {valued.ticker: quote for valued, quote in stated}
    own_quotes = {valued.position.identity: quote for valued, quote in stated}
    warnings = [
        MarketRulesCode.STATEMENT_PRICES_USED(
            tickers=[t for t, quote in quote_by_ticker.items() if quote.price_date == day], day=day
        )
        for day in dict.fromkeys(quote.price_date for quote in quote_by_ticker.values())
    ]

    def select_quote(valued: ValuedPosition) -> Quote | None:
        quote = quote_by_ticker.get(valued.ticker)
        own = own_quotes.get(valued.position.identity) or valued.quote
        if not (quote and own):
            return quote
        ratio = own.price.amount / quote.price.amount
        return quote if 1 / _MIN_SPLIT_RATIO < ratio < _MIN_SPLIT_RATIO else own

    return [_reprice(valued, select_quote(valued)) for valued in positions], warnings


def apply_later_splits(valued: ValuedPosition, universe: Universe) -> ValuedPosition:
    """Divide the price of `valued` by the splits that its history books after that price."""
    quote, position = valued.quote, valued.position
    if not (quote and position.has_transactions and valued.local_value):
        return valued
    listed = universe.history.splits.get(valued.ticker, ())
    ratio = math.prod(
        split.ratio
        for split in valued.adjusted_position.records.find_splits_after(quote.price_date)
        if all(abs(split.ex_date - x.ex_date).days > SPLIT_DATE_TOLERANCE_DAYS for x in listed)
        if not _is_in_price(split, quote, position.records.ledger)
    )
    if ratio == 1:
        return valued
    price, value = (
        Money(money.amount / ratio, money.currency) for money in (quote.price, valued.local_value)
    )
    return replace(valued, quote=replace(quote, price=price), local_value=value)


def _is_in_price(split: Split, quote: Quote, ledger: Ledger) -> bool:
    """Return whether `quote` reflects a split that the broker booked a few days after it."""
    entries = ledger.entries
    prices = entries["price"][
        (entries["price"] > 0) & (entries["day"] < to_epoch_day(split.ex_date))
    ]
    if (split.ex_date - quote.price_date).days > SPLIT_DATE_TOLERANCE_DAYS or not prices.size:
        return False
    log_change = math.log(prices[-1] / quote.price.amount)
    return abs(log_change - math.log(split.ratio)) < abs(log_change)


def _get_stated_quote(valued: ValuedPosition, day: date, rates: Sequence[FxRate]) -> Quote | None:
    """Return the stated value per share in the quote's currency, unless the quote is as recent."""
    snapshot, quote = valued.position.snapshot, valued.quote
    if not (valued.ticker and snapshot and snapshot.value and quote and quote.price_date < day):
        return None
    if not (shares := sum_shares(snapshot.lots)) or any(
        split.ex_date > day for split in valued.splits.applied
    ):
        return None
    value, currency = snapshot.value, quote.price.currency
    fx_factor = compute_fx_factor(value.currency, currency, rates)
    price = value.amount / shares * (fx_factor if value.currency and currency else 1)
    return Quote(Money(round(price, 6), currency), day) if price > 0 else None


def _reprice(valued: ValuedPosition, quote: Quote | None) -> ValuedPosition:
    if not quote or (valued.quote and valued.quote.price_date >= quote.price_date):
        return valued
    if valued.position.shares is None:
        return replace(valued, quote=quote)
    value = Money(valued.shares * quote.price.amount, quote.price.currency)
    return replace(valued, quote=quote, local_value=value)
