"""Portfolio valuation at the latest prices: the positions' values and weights."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from datetime import date
from functools import cached_property

import pandas as pd

from stockmap.model.default_names import format_stored_name
from stockmap.model.fx_rates import FxRateHistory
from stockmap.model.messages.message import Message
from stockmap.model.money import FxRate, Money, compute_fx_factor, get_major_currency
from stockmap.model.portfolio import Portfolio
from stockmap.model.universe import Universe, format_ticker_label
from stockmap.portfolio.consolidation import (
    build_exposures,
    consolidate_other_assets,
    consolidate_positions,
    restrict_short_proceeds,
)
from stockmap.portfolio.price_validation import (
    PriceValidation,
    validate_all_prices,
)
from stockmap.portfolio.pricing import (
    ValuedPosition,
    find_latest_prices,
    list_value_currencies,
    value_position,
)
from stockmap.portfolio.splits import SplitSelection, require_unambiguous_splits
from stockmap.portfolio.statement_prices import apply_later_splits, apply_statement_prices
from stockmap.portfolio.valuation_warnings import (
    iter_closed_position_warnings,
    iter_fx_rate_warnings,
    iter_price_warnings,
    iter_scope_notes,
    iter_share_count_warnings,
)
from stockmap.portfolio.weighting import allocate_total_value, compute_weights
from stockmap.utils.errors import InputError, MissingRateError
from stockmap.utils.formatting import join_sentences, select_short_name
from stockmap.utils.translation import tr

# A market rate further than this from the price date is used only if there is no other rate.
MAX_RATE_AGE = pd.Timedelta(days=10)


@dataclass(frozen=True, eq=False)
class Valuation:
    """A portfolio valued at the latest prices.

    Attributes:
        portfolio: The whole portfolio, of which `scope` was valued.
        valued_positions: What the figures use: a row for each ticker, for the unrestricted cash in
            each currency, and for each unlisted fund that has a proxy.
        account_positions: One element per open position of `scope`, other assets included.
        other_assets: A row for each bond, option, short position and unlisted fund.
        currency: The currency of the risk metrics.
        value_currency: The currency of the values. It equals `currency`, unless there is no
            exchange rate to that.
        total_value: The total in `value_currency`, cash and other assets included, or NaN.
        price_date: The date of the most recent price.
        fx_history: The market's exchange rates by date.
        rates: Exchange rates for `price_date` in order of precedence: current market rates, the
            user's rates, then stale market rates.
        warnings: Assumptions and inconsistencies in the share counts, rates and prices.
        error: The reason why weights could not be computed, if any.
    """

    portfolio: Portfolio = field(default_factory=Portfolio)
    valued_positions: tuple[ValuedPosition, ...] = ()
    account_positions: tuple[ValuedPosition, ...] = ()
    other_assets: tuple[ValuedPosition, ...] = ()
    currency: str = ""
    value_currency: str = ""
    total_value: float = math.nan
    price_date: date | None = None
    fx_history: FxRateHistory = field(default_factory=FxRateHistory)
    rates: tuple[FxRate, ...] = ()
    warnings: tuple[Message, ...] = ()
    error: InputError | None = None

    @cached_property
    def scope(self) -> Portfolio:
        """The part of `portfolio` that was valued: its selected account, or all of it."""
        return self.portfolio.in_selected_account()

    @property
    def is_empty(self) -> bool:
        """Whether there is no holding, cash or other asset."""
        return not (self.valued_positions or self.other_assets)

    @cached_property
    def holdings(self) -> tuple[ValuedPosition, ...]:
        """A row for each long holding, and for the whole cash balance in each currency."""
        return consolidate_positions(
            valued for valued in self.account_positions if not valued.position.is_other_asset
        )

    @property
    def excluded_assets(self) -> list[ValuedPosition]:
        """The other assets that count only in the total, because they have no proxy."""
        return [valued for valued in self.other_assets if not valued.proxy]

    @cached_property
    def held_tickers(self) -> list[str]:
        """`tickers` without those that are only proxies."""
        held = {valued.key for valued in self.valued_positions if not valued.is_proxy}
        return [ticker for ticker in self.tickers if ticker in held]

    @cached_property
    def short_tickers(self) -> list[str]:
        """The tickers that any account of `portfolio` holds short."""
        return [position.ticker for position in self.portfolio.other_positions if position.ticker]

    @cached_property
    def tickers(self) -> list[str]:
        """The unique long and proxy tickers without a price mismatch, in the universe's form."""
        keys = (
            valued.key
            for valued in self.valued_positions
            if valued.position.ticker and not valued.price_mismatch
        )
        return list(dict.fromkeys(keys))

    @property
    def title(self) -> str:
        """The portfolio's name, and the account's if only one of several is valued."""
        name = format_stored_name(self.portfolio.name)
        if self.scope is self.portfolio:
            return name
        return f"{name}: {format_stored_name(self.scope.default_account)}"

    @cached_property
    def imported_names(self) -> dict[str, str]:
        """The name that a broker's file gave to each position, by ticker."""
        return {
            valued.key: security.name
            # The first account takes precedence. A plan's result has no `account_positions`.
            for valued in reversed(self.account_positions or self.valued_positions)
            if valued.position.ticker
            and (security := valued.position.security)
            and security.name not in ("", security.symbol, valued.key)
        }

    def get_name(self, ticker: str, universe: Universe) -> str:
        """Return the name of `ticker` from the user's edit, the broker's file or the listing."""
        if ticker in self.imported_names and ticker not in universe.renamed_tickers:
            return self.imported_names[ticker]
        return universe.get_description(ticker).name

    def get_short_name(self, ticker: str, universe: Universe) -> str:
        """Return the shorter of `get_name` and the listing's name, without the legal form."""
        return select_short_name(
            self.get_name(ticker, universe), universe.get_description(ticker).name
        )

    def get_holding_names(self, universe: Universe) -> dict[str, str]:
        """Return `get_name` for each ticker that has an imported name."""
        return {ticker: self.get_name(ticker, universe) for ticker in self.imported_names}

    def get_label(self, ticker: str, universe: Universe) -> str:
        """Return `ticker`, or the short form of its name if `ticker` is a numeric code."""
        return format_ticker_label(ticker, self.get_name(ticker, universe))

    def find_parts(self, key: str) -> list[ValuedPosition]:
        """Return each account's position with that `row_key`, in any spelling of its ticker."""
        return self._parts_by_key.get(key, [])

    @cached_property
    def _parts_by_key(self) -> dict[str, list[ValuedPosition]]:
        parts_by_key: dict[str, list[ValuedPosition]] = {}
        for valued in self.account_positions:
            key = valued.row_key if valued.position.is_short else valued.key
            parts_by_key[valued.row_key] = parts = parts_by_key.setdefault(key, [])
            parts.append(valued)
        return parts_by_key

    def require_valid(self) -> Valuation:
        """Return this valuation, or raise its `error` if it has one."""
        if self.error:
            raise self.error.with_traceback(None)
        return self

    def compute_dilution_factors(self, weight: float) -> list[float]:
        """Return the factor that scales each position's weight when a new one takes `weight`.

        Positions sized by weight are not diluted, if the other positions can make up `weight`.
        """
        fixed_weight = self.fixed_weight
        if not 0 < fixed_weight < 1 - weight:
            return [1 - weight] * len(self.valued_positions)
        return [
            1 if valued.is_sized_by_weight else 1 - weight / (1 - fixed_weight)
            for valued in self.valued_positions
        ]

    @property
    def fixed_weight(self) -> float:
        """The total weight of the positions sized by weight, or 0 if no other has a weight."""
        positions = (*self.valued_positions, *self.excluded_assets)
        if all(valued.is_sized_by_weight or math.isnan(valued.weight) for valued in positions):
            return 0
        return sum(valued.weight for valued in positions if valued.is_sized_by_weight)


def find_required_currencies(
    universe: Universe, base_currency: str | None, portfolios: Iterable[Portfolio]
) -> frozenset[str]:
    """Return the major currencies whose rates a map in `base_currency` and `portfolios` require.

    The result is empty if no conversion is needed.
    """
    nonempty_portfolios = [portfolio for portfolio in portfolios if not portfolio.is_empty]
    if not (nonempty_portfolios or base_currency):
        return frozenset()
    currencies = {base_currency or "", *universe.currencies}
    for portfolio in nonempty_portfolios:
        positions = (*portfolio.positions, *portfolio.other_positions)
        amounts = [
            portfolio.total_value,
            *(position.quote.price for position in positions if position.quote),
            *(position.amount for position in positions),
        ]
        currencies |= {portfolio.currency, portfolio.account_currency}
        currencies |= {account.currency for account in portfolio.account_records}
        currencies |= {amount.currency for amount in amounts if amount}
        currencies |= {position.currency for position in positions}
    major_currencies = frozenset(map(get_major_currency, currencies)) - {""}
    return major_currencies if len(major_currencies) > 1 else frozenset()


def build_unpriced_valuation(portfolio: Portfolio) -> Valuation:
    """Build a valuation from the stated shares and amounts, for use until prices are loaded."""
    scope = portfolio.in_selected_account()
    positions = tuple(
        ValuedPosition(
            position,
            shares=math.nan if position.shares is None else position.shares,
            splits=SplitSelection(position.applied_splits),
            local_value=position.amount,
        )
        for position in (*scope.positions, *scope.other_positions)
    )
    valuation = Valuation(
        portfolio, account_positions=positions, other_assets=consolidate_other_assets(positions)
    )
    return replace(valuation, valued_positions=valuation.holdings)


def value_portfolio(
    portfolio: Portfolio,
    universe: Universe,
    fx_history: FxRateHistory,
    base_currency: str | None = None,
) -> Valuation:
    """Value `portfolio`, or only its selected account, at the latest prices in `universe`.

    Args:
        portfolio: The positions, sized in shares, money or weights.
        universe: Supplies prices, splits and instruments.
        fx_history: The market's exchange rates.
        base_currency: The map's currency, used if `portfolio.currency` is not set. The further
            fallbacks are the account's currency and the largest position's currency.

    Returns:
        The valuation. An `InputError` that prevents weighting is stored in `error`, not raised.
    """
    scope = portfolio.in_selected_account()
    if scope.is_empty:
        return Valuation(portfolio, fx_history=fx_history)
    open_positions = (*scope.positions, *scope.other_positions)
    resolved = universe.resolve_tickers(dict.fromkeys(p.ticker for p in open_positions if p.ticker))
    latest_prices = find_latest_prices(universe, list(dict.fromkeys(resolved.values())))
    price_date = max(
        (latest_price.price_date for latest_price in latest_prices.values()),
        default=universe.prices.index[-1].date(),
    )
    market_rates = fx_history.find_nearest_rates(pd.Timestamp(price_date))
    stale_rates = {
        rate: rate_date
        for rate, rate_date in market_rates
        if abs(rate_date - pd.Timestamp(price_date)) > MAX_RATE_AGE
    }
    current_rates = (rate for rate, _ in market_rates if rate not in stale_rates)
    rates = (*current_rates, *portfolio.rates, *stale_rates)

    imported_holdings = {
        position.identity: (resolved[position.ticker], position.security, position.ledger)
        for position in open_positions
        if position.security and position.ledger and position.ticker in resolved
    }
    validations = validate_all_prices([*imported_holdings.values()], universe, rates)
    validation_by_identity = dict(zip(imported_holdings, validations, strict=True))
    positions = []
    for position in open_positions:
        ticker = resolved.get(position.ticker, "")
        validation = validation_by_identity.get(position.identity, PriceValidation())
        positions.append(
            value_position(position, ticker, universe, latest_prices.get(ticker), rates, validation)
        )
    positions, statement_warnings = apply_statement_prices(
        positions, scope.account_records, price_date, rates
    )
    positions = [apply_later_splits(valued, universe) for valued in positions]
    if portfolio.total_value and scope.has_absolute_sizes:
        positions = allocate_total_value(portfolio.total_value, positions)
    warnings = (
        *iter_scope_notes(portfolio, scope),
        *iter_share_count_warnings(positions, rates),
        *iter_closed_position_warnings(scope, universe),
        *iter_fx_rate_warnings(positions, rates, stale_rates, portfolio.rates),
        *statement_warnings,
        *iter_price_warnings(positions, universe, latest_prices),
    )

    currency = (
        portfolio.currency or get_major_currency(base_currency or "") or scope.account_currency
    )
    valuation = Valuation(
        portfolio=portfolio,
        account_positions=tuple(positions),
        currency=currency,
        value_currency=currency,
        price_date=price_date,
        fx_history=fx_history,
        rates=rates,
        warnings=tuple(dict.fromkeys(warnings)),
    )
    try:
        for valued in positions:
            require_unambiguous_splits(valued.position, valued.splits)
        valuation = _assign_weights(valuation, scope.has_absolute_sizes)
    except InputError as error:
        valuation = replace(valuation, error=error.with_traceback(None))
    return replace(
        valuation,
        valued_positions=build_exposures(valuation.account_positions, universe),
        other_assets=consolidate_other_assets(valuation.account_positions),
    )


def _assign_weights(valuation: Valuation, has_absolute_sizes: bool) -> Valuation:
    """Return `valuation` with its base values, weights, total value and currencies set."""
    positions = valuation.account_positions
    rates = valuation.rates
    stated_total = valuation.portfolio.total_value
    common_currency = _find_common_currency(valuation)

    def convert_value(value: Money | None) -> float:
        if not value:
            return math.nan
        source = value.currency or common_currency
        return value.amount * compute_fx_factor(source, common_currency, rates)

    values = [convert_value(valued.local_value) for valued in positions]
    weights, total_value = compute_weights(positions, values)
    if stated_total and not has_absolute_sizes:
        total_value = stated_total.amount
        common_currency = stated_total.currency

    weighted_currencies = [
        (weight if weight > 0 else 0, valued.currency)
        for valued, weight in zip(positions, weights, strict=True)
        if valued.currency
    ]
    _, largest_position_currency = max(
        weighted_currencies, key=lambda pair: pair[0], default=(0, common_currency)
    )
    currency = valuation.currency or largest_position_currency
    value_currency = currency
    fx_factor = compute_fx_factor(common_currency or currency, currency, rates)
    if not math.isnan(fx_factor):
        total_value *= fx_factor
    elif not math.isnan(total_value):
        value_currency = common_currency

    def apply_weight(valued: ValuedPosition, weight: float) -> ValuedPosition:
        base_value = weight * total_value
        shares = valued.shares
        if valued.quote and math.isnan(shares):
            price = valued.quote.price
            rate = compute_fx_factor(value_currency, price.currency or value_currency, rates)
            shares = base_value * rate / price.amount
        return replace(valued, shares=shares, base_value=base_value, weight=weight)

    weighted_positions = list(map(apply_weight, positions, weights, strict=True))
    return replace(
        valuation,
        account_positions=tuple(restrict_short_proceeds(weighted_positions)),
        currency=currency,
        value_currency=value_currency,
        total_value=total_value,
    )


def _find_common_currency(valuation: Valuation) -> str:
    """Return a currency to which every local value can be converted, or "" if none is known.

    Raises:
        InputError: If a price in an unknown currency must be compared with other currencies.
        MissingRateError: If a required exchange rate is missing.
    """
    positions = valuation.account_positions
    currencies = [currency for currency in list_value_currencies(positions) if currency]
    keys_without_currency = [
        valued.key
        for valued in positions
        if valued.local_value and valued.quote and not valued.local_value.currency
    ]
    if (
        keys_without_currency
        and currencies
        and (len(currencies) > 1 or any(valued.ticker and valued.currency for valued in positions))
    ):
        raise InputError(
            tr(
                "The currency of {names} is not known, so it cannot be weighed against the rest. "
                "Give it in a listing's currency column, or with Edit Details.",
                names=list(keys_without_currency),
            )
        )
    target = valuation.currency if valuation.currency in currencies else next(iter(currencies), "")
    unconvertible = [
        currency
        for currency in currencies
        if math.isnan(compute_fx_factor(currency, target, valuation.rates))
    ]
    if unconvertible:
        failures = valuation.fx_history.failures
        cause = next(filter(None, map(failures.get, [*unconvertible, target])), "")
        problem = tr(
            "To weigh these holdings, {currencies} must be put in {currency}, and no exchange "
            "rate is known.",
            currencies=unconvertible,
            currency=target,
        )
        raise MissingRateError(
            join_sentences([problem, str(cause)]),
            tuple((currency, target) for currency in unconvertible),
        )
    return target
