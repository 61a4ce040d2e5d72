"""The ledger of a matched position: its holdings' entries, in the currencies that they imply."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from stockmap.broker_import.home_market import MAX_TYPICAL_US_PRICE
from stockmap.broker_import.statement import Statement, StatementHolding
from stockmap.model.instruments import resolve_instrument
from stockmap.model.ledger import Ledger, to_epoch_day
from stockmap.model.money import get_major_currency
from stockmap.model.position import Position
from stockmap.model.symbols import has_exchange_qualifier
from stockmap.tabular.grid import IndexArray


def combine_ledgers(holdings: Sequence[StatementHolding]) -> tuple[Ledger | None, IndexArray]:
    """Return one ledger for the holdings of a position, and their row IDs in its order."""
    row_ids = np.concatenate([holding.row_ids for holding in holdings])
    ledgers = [holding.ledger for holding in holdings if holding.ledger]
    if not ledgers:
        return None, row_ids
    ledger = next((ledger for ledger in ledgers if not ledger.packed_entries), ledgers[0])
    if not ledger.packed_entries:
        return ledger, row_ids
    entries = np.concatenate([other.entries for other in ledgers])
    # A ledger has one currency for its prices and one for its amounts.
    counts = [len(other.entries) for other in ledgers]
    entries["price"][np.repeat([x.currency != ledger.currency for x in ledgers], counts)] = 0
    is_other_currency = [x.amount_currency != ledger.amount_currency for x in ledgers]
    entries["amount"][np.repeat(is_other_currency, counts)] = np.nan
    order = np.argsort(entries["day"], kind="stable")
    has_purchase_prices = all(holding.acquired for holding in holdings) and all(
        other.entries["day"].tolist() == [to_epoch_day(holding.acquired)]
        for holding in holdings
        if holding.acquired and (other := holding.ledger)
    )
    ledger = replace(
        ledger,
        packed_entries=entries[order].tobytes(),
        is_cost_basis=ledger.is_cost_basis or has_purchase_prices,
        has_short_sales=any(other.has_short_sales for other in ledgers),
    )
    return ledger, row_ids[order] if len(row_ids) == len(order) else row_ids


def with_history_currencies(
    ledger: Ledger, position: Position, statement: Statement, currencies: Sequence[str]
) -> Ledger:
    """Return `ledger` with the currencies that its file omits, or else with unknown amounts.

    Args:
        ledger: The transactions of `position`.
        position: The position.
        statement: The history.
        currencies: Those in which the file's tickers trade, with the commonest first.
    """
    common_currency = statement.currency or next(iter(currencies), "")
    instrument = resolve_instrument(position.ticker) if position.ticker else None
    listed_currency = get_major_currency(instrument.currency) if instrument else ""
    currency = ledger.currency or statement.currency or listed_currency or common_currency
    if ledger.currency or ledger.amount_currency:
        return replace(ledger, currency=currency)
    entries = ledger.entries.copy()
    symbol = position.security.symbol if position.security else ""
    is_yahoo_notation = statement.home_market.has_suffixed_symbols
    has_suffix = "." in symbol and has_exchange_qualifier(symbol)
    has_broker_suffix = has_suffix and not (statement.currency or is_yahoo_notation)
    if instrument and instrument.has_subunit and currency == listed_currency:
        # Only an amount that is a hundredth of the price shows that it is in the major unit.
        is_major = entries["amount"] < 0.1 * abs(entries["quantity"]) * entries["price"]
        entries["amount"][~is_major] = np.nan
    elif currency == "USD" and len(currencies) > 1 and has_broker_suffix:
        entries["amount"] = np.nan  # A broker that writes AAPL.NAS is seldom a US one.
    elif currency == "USD" and statement.home_market.exchange_suffixes != ("",):
        # A foreign broker may give a US stock's price in its own, smaller currency.
        entries["amount"][entries["price"] > MAX_TYPICAL_US_PRICE] = np.nan
    elif currency != common_currency and not is_yahoo_notation:
        entries["amount"] = np.nan  # The broker may have converted them, or used another listing.
    elif not symbol and currency == "USD" and statement.home_market.is_foreign:
        entries["amount"] = np.nan
    return replace(ledger, packed_entries=entries.tobytes(), currency=currency)
