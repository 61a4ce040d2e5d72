"""Conversion of a matched statement to positions, without summing unconverted currencies."""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date
from typing import NamedTuple

import numpy as np

from stockmap.accounts.account_update import AccountUpdate
from stockmap.broker_import.currency_inference import (
    LOCAL_CURRENCY,
    PositionRow,
    infer_rates_from_weights,
    resolve_amounts,
)
from stockmap.broker_import.ledger_conversion import combine_ledgers, with_history_currencies
from stockmap.broker_import.statement import Statement, StatementHolding
from stockmap.model.account import Account, compute_digest
from stockmap.model.asset_class import AssetClass
from stockmap.model.instruments import Security, resolve_instrument
from stockmap.model.messages.import_codes import ImportCode
from stockmap.model.messages.message import Message
from stockmap.model.money import (
    FxRate,
    Money,
    compute_fx_factor,
    get_major_currency,
    get_units_per_major,
)
from stockmap.model.position import Position
from stockmap.model.position_records import Snapshot
from stockmap.model.tax_lot import TaxLot, fit_lots, sort_lots
from stockmap.tabular.currency_symbols import AMBIGUOUS_SIGNS, resolve_currency_sign
from stockmap.tabular.grid import IndexArray
from stockmap.tabular.parse_options import ParseOptions
from stockmap.utils.errors import CashCurrencyError, InputError, ValueCurrencyError
from stockmap.utils.formatting import join_truncated
from stockmap.utils.locales import SOURCE_LANGUAGE, use_locale
from stockmap.utils.translation import tr

LotSize = tuple[float | None, Money | None, float | None]  # (shares, amount, weight)
_UNKNOWN_LOT_SIZE = (None, None, None)


@dataclass(frozen=True, eq=False)
class ConvertedStatement:
    """A statement as an update of an account.

    Attributes:
        update: The positions, which are provisional if there is an `error`.
        row_ids: The rows behind each position by key: in a history, one for each ledger entry.
        unused_row_ids: The rows of securities that have no size.
        rates: The exchange rates that the file implies.
        notes: Warnings about rows that have no size.
        error: A question about the currency of the values.
    """

    update: AccountUpdate
    row_ids: dict[str, IndexArray]
    unused_row_ids: IndexArray
    rates: tuple[FxRate, ...]
    notes: tuple[Message, ...]
    error: InputError | None


class _Row(NamedTuple):
    holding: StatementHolding
    template: Position  # the identity of the row's position, without a size
    position_row: PositionRow  # with the ticker
    size: LotSize = _UNKNOWN_LOT_SIZE


def convert_statement(
    statement: Statement,
    account: Account,
    templates: Mapping[Security, Position],
    parse_options: ParseOptions,
) -> ConvertedStatement:
    """Sum the holdings of `statement` into one position for each security and cash currency.

    Args:
        statement: A statement of positions or a history.
        account: The account as the statement describes it.
        templates: A position without a size for each security that is to be imported.
        parse_options: The user's answers about currencies.
    """
    rows = [
        _make_row(holding, templates[holding.security] if holding.security else Position())
        for holding in statement.holdings
        if not holding.exclusion_reason and (not holding.security or holding.security in templates)
    ]
    trade_rows = [row for row in rows if statement.date_range and row.holding.security]
    stated_rows = [row for row in rows if not (statement.date_range and row.holding.security)]
    sized_rows = [row for row in stated_rows if row.position_row.has_size]
    position_rows = _list_position_rows(sized_rows)
    currencies = _list_trading_currencies(rows)
    default_currency = statement.currency or next(iter(currencies), "")
    amounts, currency, rates = resolve_amounts(
        position_rows,
        statement.rates_to_base,
        default_currency if trade_rows else statement.currency,
        parse_options,
    )
    if _is_single_account(position_rows):
        rates += infer_rates_from_weights(position_rows, amounts)
    sized_rows = _with_sizes(sized_rows, amounts)

    quote_currencies = _find_quote_currency_overrides([row.position_row for row in rows])
    day = account.statement_date or date.today()
    positions = []
    row_ids = {}
    valid_rows = [row for row in sized_rows if row.size != _UNKNOWN_LOT_SIZE]
    for key, group in _group_by_key([*valid_rows, *trade_rows]).items():
        ledger, row_ids[key] = combine_ledgers([row.holding for row in group])
        position = group[0].template
        position = replace(position, currency=quote_currencies.get(key, position.currency))
        if ledger and statement.date_range:
            ledger = with_history_currencies(ledger, position, statement, currencies)
            positions.append(position.with_records(ledger=ledger))
            continue
        ledger = ledger and replace(ledger, currency=ledger.currency or default_currency)
        size = _sum_lots(statement.name, key, [row.size for row in group], rates)
        if stated := _build_stated_position(replace(position, ledger=ledger), group, size, day):
            positions.append(stated)

    account = replace(
        account,
        currency=statement.currency if trade_rows else currency,
        has_stated_cash=account.has_stated_cash or any(row.template.is_cash for row in sized_rows),
        statement_digest="" if statement.date_range else _digest_positions(account, positions),
    )
    movements = defaultdict[tuple[int, str], float](float)
    for (epoch_day, sign), amount in statement.cash_movements.items():
        code = resolve_currency_sign(sign, [default_currency]) or default_currency
        movements[epoch_day, code] += amount
    held_keys = {position.key for position in positions}
    unused_rows = [r for r in stated_rows if r.holding.security and r.template.key not in held_keys]
    unsized_keys = {r.template.key for r in unused_rows} - {r.template.key for r in sized_rows}
    return ConvertedStatement(
        AccountUpdate(statement.name, statement.file_index, account, tuple(positions), movements),
        row_ids,
        np.concatenate([np.arange(0), *(row.holding.row_ids for row in unused_rows)]),
        rates,
        (ImportCode.NO_AMOUNT(names=sorted(unsized_keys)),) if unsized_keys else (),
        _find_currency_error(statement.name, sized_rows),
    )


def _list_position_rows(rows: Sequence[_Row]) -> list[PositionRow]:
    """Return the rows' figures, without the prices if those do not show the values' currency.

    A file that gives neither symbols nor currencies may quote every stock on its own exchange.
    """
    position_rows = [row.position_row for row in rows]
    securities = [row.holding.security for row in rows if row.holding.security]
    currencies = {get_major_currency(row.exchange_currency) for row in position_rows if row.ticker}
    has_evidence = any(item.symbol or item.exchange or item.currency for item in securities)
    if len(currencies) < 2 or has_evidence or any(row.currency for row in position_rows):
        return position_rows
    return [
        replace(row, price=math.nan) if math.isclose(row.implied_fx_rate, 1, rel_tol=0.01) else row
        for row in position_rows
    ]


def _with_sizes(rows: Sequence[_Row], amounts: Sequence[Money | None]) -> list[_Row]:
    """Return `rows` with their sizes, and with the currency of each cash row in its template."""
    weight_scale = 100 if any(abs(row.position_row.weight) > 1 for row in rows) else 1
    sized_rows = []
    for row, amount in zip(rows, amounts, strict=True):
        size = _compute_lot_size(row, amount, weight_scale)
        template = row.template
        if template.is_cash:
            currency = row.position_row.cash_currency or row.position_row.currency
            template = Position(
                amount=size[1], currency="" if currency in AMBIGUOUS_SIGNS else currency
            )
        sized_rows.append(row._replace(template=template, size=size))
    return sized_rows


def _group_by_key(rows: Sequence[_Row]) -> dict[str, list[_Row]]:
    groups = defaultdict(list)
    for row in rows:
        groups[row.template.key].append(row)
    return groups


def _build_stated_position(
    template: Position, rows: Sequence[_Row], size: LotSize, day: date
) -> Position | None:
    """Return the position that `rows` state on `day`, or None if its shares or value are zero."""
    shares, amount, weight = size
    is_weight_only = shares is None and amount is None
    if not (shares or weight or (amount and amount.amount) or is_weight_only):
        return None
    # A negative lot beside positive ones is a sale.
    lots = fit_lots(sort_lots(map(_make_tax_lot, rows)), shares) if shares else ()
    return replace(
        template,
        shares=shares,
        amount=amount,
        weight=weight,
        currency="" if amount else template.currency,
        snapshot=Snapshot(day, lots, amount) if shares else None,
    )


@use_locale(SOURCE_LANGUAGE)  # The digest is stored, and `str(Money)` depends on the locale.
def _digest_positions(account: Account, positions: Sequence[Position]) -> str:
    texts = (f"{p.key} {p.shares} {p.amount} {p.weight} {p.proxy} {p.lots}" for p in positions)
    return compute_digest([f"{account.statement_date}", *texts])


def _make_row(holding: StatementHolding, template: Position) -> _Row:
    position_row = replace(holding.position_row, ticker=template.ticker)
    if holding.security and holding.ledger and holding.ledger.has_transactions:
        position_row = replace(position_row, currency=holding.security.currency)
    if template.asset_class in (AssetClass.BOND, AssetClass.OPTION, AssetClass.FUTURE):
        position_row = replace(position_row, price=math.nan)  # times the quantity, it is no value
    if template.security and not template.ticker and math.isnan(position_row.price):
        # Without a ticker, the row's currency is resolved as that of cash, whose quantity is money.
        has_value = not (math.isnan(position_row.value) and math.isnan(position_row.base_value))
        if not has_value:
            position_row = replace(position_row, ticker=template.key)
    return _Row(holding, template, position_row)


def _list_trading_currencies(rows: Sequence[_Row]) -> list[str]:
    """Return the currencies in which the rows' tickers trade, with the commonest first."""
    tickers = {row.template.ticker: None for row in rows if row.template.ticker}
    currencies = Counter(get_major_currency(resolve_instrument(t).currency) for t in tickers)
    return [currency for currency, _ in currencies.most_common()]


def _make_tax_lot(row: _Row) -> TaxLot:
    shares, amount, _ = row.size
    holding = row.holding
    position_row = row.position_row
    stated_currency = "" if position_row.currency in AMBIGUOUS_SIGNS else position_row.currency
    currency = holding.cost_currency or (
        amount.currency if amount else stated_currency or position_row.exchange_currency
    )
    if currency == LOCAL_CURRENCY:
        is_value_currency = amount and amount.currency == stated_currency
        currency = get_major_currency(
            (holding.security and holding.security.currency)
            or ("" if is_value_currency else stated_currency)
            or position_row.exchange_currency
        )
    cost = math.copysign(holding.cost_basis, shares or 0) / get_units_per_major(currency)
    # A cost is in the currency of the row's value, which the file may not show.
    is_unknown = not (amount or holding.cost_currency or math.isnan(position_row.value))
    is_unknown |= math.isnan(cost)
    cost_basis = None if is_unknown else Money(cost, get_major_currency(currency))
    return TaxLot(shares or 0, holding.acquired, cost_basis)


def _find_quote_currency_overrides(rows: Sequence[PositionRow]) -> dict[str, str]:
    """Return the stated quote currency of each ticker for which it differs from the exchange's."""
    stated_currencies = {row.currency for row in rows if row.ticker} - {""}
    return {
        row.ticker: row.currency
        for row in rows
        if row.ticker and row.currency not in (row.exchange_currency, *AMBIGUOUS_SIGNS)
        # A single currency may be the account's, and many brokers write GBP for pence.
        if len(stated_currencies) > 1 and resolve_instrument(row.ticker).has_subunit
        if row.currency != get_major_currency(row.exchange_currency)
        or row.exchange_currency in stated_currencies
    }


def _compute_lot_size(source: _Row, amount: Money | None, scale: float) -> LotSize:
    row = source.position_row
    shares = None if source.template.is_cash or math.isnan(row.quantity) else row.quantity
    if shares == 0 and amount and amount.amount:
        shares = None
    if math.isnan(row.weight):
        return shares, amount, None
    # Precedence: a stated value, then a weight, then quantity times price.
    has_stated_value = amount and not (math.isnan(row.value) and math.isnan(row.base_value))
    return (shares, amount, None) if has_stated_value else (shares, None, row.weight / scale)


def _sum_lots(name: str, ticker: str, lots: Sequence[LotSize], rates: Sequence[FxRate]) -> LotSize:
    """Sum each size measure that all lots of one holding have."""
    counts, amounts, weights = zip(*lots, strict=True)
    currency = next((money.currency for money in amounts if money), "")
    values = [
        money and money.amount * compute_fx_factor(money.currency, currency, rates)
        for money in amounts
    ]
    shares, total_value, weight = (_sum_sizes(name, sizes) for sizes in (counts, values, weights))
    if shares is None and total_value is None and weight is None:
        raise InputError(
            tr(
                "{file_name} gives {ticker} in rows that cannot be added up. Give each its "
                "number of shares, or a value in one currency.",
                file_name=name,
                ticker=ticker,
            )
        )
    return shares, None if total_value is None else Money(total_value, currency), weight


def _sum_sizes(name: str, sizes: Sequence[float | None]) -> float | None:
    total = 0.0
    for size in sizes:
        if size is None or math.isnan(size):
            return None
        total = round(total + size, 10) if total else size  # Rounded so that 0.1 + 0.2 == 0.3.
    if math.isinf(total):
        raise InputError(tr("{file_name} has amounts too large to add up.", file_name=name))
    return total


def _is_single_account(rows: Sequence[PositionRow]) -> bool:
    """Return whether the weights total at most 100%. Brokers state weights per account."""
    total = sum(row.weight for row in rows if row.ticker)
    return total <= 1.02 or 10 <= total <= 102


def _find_currency_error(name: str, rows: Sequence[_Row]) -> ValueCurrencyError | None:
    """Return the question about the `rows` whose value has no known currency, if there are any."""
    unknown_currency_rows = [row for row in rows if row.size == _UNKNOWN_LOT_SIZE]
    if not unknown_currency_rows:
        return None
    currencies = (get_major_currency(row.position_row.exchange_currency) for row in rows)
    candidate_currencies = tuple(dict.fromkeys(filter(None, currencies)))
    if all(row.template.is_cash for row in unknown_currency_rows):
        return CashCurrencyError(
            tr("{file_name} does not show which currency its cash is in.", file_name=name),
            candidate_currencies,
        )
    return ValueCurrencyError(
        tr(
            "{file_name} does not say which currency its values are in, and its stocks trade"
            " in {currencies}. Say which, or add a Currency column.",
            file_name=name,
            currencies=join_truncated(candidate_currencies),
        ),
        candidate_currencies,
    )
