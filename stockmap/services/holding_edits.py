"""Addition and removal of holdings, which keep the records that later imports need."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import replace
from datetime import date

from stockmap.model.default_names import format_stored_name
from stockmap.model.money import Money
from stockmap.model.portfolio import Portfolio
from stockmap.model.position import Position
from stockmap.model.symbols import is_ticker_like, to_yahoo_symbol
from stockmap.model.universe import Universe
from stockmap.portfolio.valuation import Valuation, value_portfolio
from stockmap.utils.errors import InputError
from stockmap.utils.translation import tr, tr_noop

_MIN_WHOLE_SHARE_COUNT = 10  # Rounding a smaller quantity would miss the target weight by too much.


def add_holdings(valuation: Valuation, tickers: Iterable[str]) -> Portfolio:
    """Return the portfolio with a position without a size for each of `tickers` that is not held.

    Raises:
        InputError: If the default account holds one of them short.
    """
    portfolio = valuation.portfolio
    held_tickers = {*valuation.held_tickers, *valuation.scope.tickers}
    return portfolio.with_positions(
        *(open_position(portfolio, Position(t)) for t in tickers if t not in held_tickers)
    )


def open_position(portfolio: Portfolio, template: Position) -> Position:
    """Return `template` without a size, or the account's closed position in it if there is one.

    The account is that of `template`, or else the default account.

    Raises:
        InputError: If the account has an open position with that key.
    """
    account = template.account or portfolio.default_account
    existing = portfolio.find_position(account, template.key)
    if existing and not existing.is_closed:
        error_text = (
            tr_noop("{account} already holds {name} short.")
            if existing.is_short
            else tr_noop("{account} already holds {name} long.")
        )
        account_name = format_stored_name(account or portfolio.name)
        raise InputError(tr(error_text, account=account_name, name=template.key))
    return replace(existing or template, shares=None, amount=None, weight=None, account=account)


def remove_holdings(valuation: Valuation, keys: Iterable[str]) -> Portfolio:
    """Return the portfolio without the rows `keys` in the displayed accounts.

    A position with a broker's records is edited to zero, so that a later import does not restore
    it unnoticed. If neither positions nor records remain, only the portfolio's name is kept.
    """
    portfolio = valuation.portfolio
    positions = {position.identity: position for position in portfolio.all_positions}
    for valued in (part for key in keys for part in valuation.find_parts(key)):
        position = valued.adjusted_position
        if position.snapshot or position.has_transactions:
            positions[position.identity] = position.with_lots((), date.today())
        else:
            positions.pop(position.identity, None)
    remaining = portfolio.with_all_positions(positions.values())
    has_records = remaining.is_household or any(p.has_transactions for p in positions.values())
    return remaining.without_positions(()) if remaining.is_empty and not has_records else remaining


def correct_ticker(portfolio: Portfolio, position: Position, ticker: str | None) -> Portfolio:
    """Apply `Portfolio.with_corrected_ticker` to the security of `position` in every account.

    Raises:
        InputError: If one of those accounts already has `ticker`.
    """
    for same in portfolio.all_positions:
        if (same.ticker, same.security) != (position.ticker, position.security):
            continue
        if ticker and ticker != same.ticker and portfolio.find_position(same.account, ticker):
            raise InputError(
                tr(
                    "{ticker} is already in {account}.",
                    ticker=ticker,
                    account=format_stored_name(same.account),
                )
                if portfolio.is_household
                else tr("{ticker} is already in the portfolio.", ticker=ticker)
            )
        portfolio = portfolio.with_corrected_ticker(same, ticker)
    return portfolio


def set_proxies(valuation: Valuation, texts: Mapping[str, str]) -> Portfolio:
    """Return the portfolio with the typed proxy of each unlisted fund, in every account.

    Args:
        valuation: The valued portfolio.
        texts: A ticker, or a blank for no proxy, by the fund's key.

    Raises:
        InputError: If a text is not a ticker.
    """
    proxies = {}
    for key, text in texts.items():
        if text.strip() and not is_ticker_like(text.strip()):
            raise InputError(tr("A proxy is a ticker, such as VTI, not {text!r}.", text=text))
        proxies[key] = text.strip() and to_yahoo_symbol(text.strip())
    return valuation.portfolio.with_all_positions(
        replace(p, proxy=proxies[p.key]) if p.key in proxies and not p.ticker else p
        for p in valuation.portfolio.all_positions
    )


def add_position_at_weight(
    valuation: Valuation, universe: Universe, ticker: str, weight: float
) -> Portfolio:
    """Return the portfolio with `ticker` bought with new money, at `weight` of the new total.

    The position is sized like the existing ones: in shares, as an amount or as a weight.

    Raises:
        InputError: If `ticker` is already held, the fixed weights leave less than `weight`, or
            the portfolio's value is unknown.
    """
    portfolio = valuation.require_valid().portfolio
    fixed_weight = valuation.fixed_weight
    scope = valuation.scope
    if ticker in (*valuation.held_tickers, *scope.tickers):
        raise InputError(tr("{ticker} is already in the portfolio.", ticker=ticker))
    position = open_position(portfolio, Position(ticker))
    if fixed_weight + weight >= 1:
        raise InputError(
            tr(
                "The weights given add up to {weight:.0%}, which leaves no room for more.",
                weight=fixed_weight,
            )
        )
    if not scope.has_absolute_sizes:
        return _add_weighted_position(valuation, position, weight)

    cost = valuation.total_value * weight * (1 - fixed_weight) / (1 - fixed_weight - weight)
    if math.isnan(cost):
        raise InputError(tr("No holding has a price yet, so the purchase cannot be sized."))
    amount = Money(round(cost, 2), valuation.value_currency)
    purchase_portfolio = Portfolio(
        (Position(ticker, amount=amount),), currency=amount.currency, rates=portfolio.rates
    )
    purchase_valuation = value_portfolio(purchase_portfolio, universe, valuation.fx_history)
    exact_shares = purchase_valuation.valued_positions[0].shares
    if not (scope.shares and exact_shares > 0):
        return portfolio.with_positions(replace(position, amount=amount))
    is_whole = exact_shares >= _MIN_WHOLE_SHARE_COUNT
    shares = float(round(exact_shares) if is_whole else f"{exact_shares:.2g}")
    return portfolio.with_positions(position.with_shares(shares, date.today()))


def _add_weighted_position(valuation: Valuation, position: Position, weight: float) -> Portfolio:
    """Add `position` to a portfolio of weights, and increase any `total_value` by its cost."""
    portfolio = valuation.portfolio
    weight_sum = sum(other.weight or 0 for other in valuation.scope.positions)
    are_weights_relative = weight_sum != 0 and all(
        valued_position.is_sized_by_weight or math.isnan(valued_position.weight)
        for valued_position in valuation.valued_positions
    )
    if total := portfolio.total_value:
        new_total = Money(round(total.amount / (1 - weight), 2), total.currency)
        portfolio = replace(portfolio, total_value=new_total)
    if are_weights_relative:
        weight = weight_sum * weight / (1 - weight)
    return portfolio.with_positions(replace(position, weight=weight))
