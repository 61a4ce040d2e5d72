"""Identify the security of each row. Each distinct combination of cells is parsed only once."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import compress
from operator import eq
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from stockmap.broker_import.action_words import propose_meaning, starts_with_trade_word
from stockmap.broker_import.asset_class import classify_asset, is_account_type_column, is_debt_code
from stockmap.broker_import.currency_columns import (
    find_price_currency_column,
    get_heading_currency,
    infer_row_currencies,
)
from stockmap.broker_import.descriptions import extract_name, parse_description
from stockmap.broker_import.home_market import find_home_exchange, resolve_stated_exchange
from stockmap.broker_import.security_parser import extract_symbols, parse_security
from stockmap.model.asset_class import AssetClass
from stockmap.model.instruments import Security, resolve_instrument
from stockmap.model.money import get_major_currency
from stockmap.model.symbols import has_exchange_qualifier
from stockmap.tabular.currency_symbols import APPROXIMATE_USD_RATES, is_plausible_rate
from stockmap.tabular.grid import IndexArray, to_digit_patterns
from stockmap.tabular.numbers import is_missing_value
from stockmap.tabular.table_detection import Table

_MULTIPLIERS = {AssetClass.OPTION: 100, AssetClass.BOND: 0.01}  # value over quantity times price
_MAX_FEE_FRACTION = 0.03
_MAX_USD_COMMISSION = 30
_MAX_FEE_SCALE = 3  # Nobody pays twice a trade's value as its commission.
_MAX_NAME_COUNT = 500  # bounds the search for names in descriptions
_FUND_SYMBOL_PATTERN = re.compile(r"[A-Z]{4}X\**")


class Asset(NamedTuple):
    """A security as some rows spell it, with its class and the currency of their amounts."""

    security: Security
    asset_class: AssetClass
    amount_currency: str

    @property
    def is_holding(self) -> bool:
        """Whether it is a security or a money market fund, as opposed to a currency or nothing."""
        security = self.security
        is_fund = _FUND_SYMBOL_PATTERN.fullmatch(security.symbol) or security.code
        return bool(security.label and (self.asset_class is not AssetClass.CASH or is_fund))


def extract_assets(
    table: Table, sizes: pd.DataFrame, is_described: bool
) -> tuple[list[Asset], IndexArray]:
    """Return the distinct assets and each row's index into them.

    `sizes` has the `quantity`, `price`, `cash`, `fee` and `rate` of each row. `is_described` is
    whether the name column also says what each row does.
    """
    products, cash = abs(sizes["quantity"] * sizes["price"]), abs(sizes["cash"])
    scales, rates = (cash / products).to_numpy(), sizes["rate"].to_numpy()
    price_table = replace(table, columns={**table.columns, **find_price_currency_column(table)})
    # An exchange rate may be near 100 too, but then the difference is too large for fees.
    has_fees = (abs(cash - 100 * products) - sizes["fee"]).lt(_MAX_USD_COMMISSION + cash / 50)
    is_contract = (abs(scales / 100 - 1) < 0.1) & has_fees.to_numpy()
    is_contract &= ~(abs(np.log(scales / rates)) < 0.2)
    roles = ("ticker", "isin", "exchange", "currency", "type", "strike", "maturity")
    code_columns = [price_table.encode_column(role)[1] for role in roles]
    names, name_codes = table.encode_column("name")
    texts = _extract_names(names.to_pylist(), is_described, table.has_any_role("ticker", "isin"))
    names = pa.array(texts, names.type)
    # A description may quote each row's figures, which identify nothing but a bond or an option.
    is_prose = len(names) > 1_000 and table.has_any_role("ticker", "isin")
    patterns = (to_digit_patterns(names) if is_prose else names).dictionary_encode()
    code_columns += [np.asarray(patterns.indices)[name_codes], is_contract * (name_codes + 1)]
    rows, inverse = factorize_combinations(code_columns)
    unique_rows = price_table.select_rows(rows)
    name_texts = names.take(name_codes[rows]).to_pylist()
    type_texts = unique_rows.get_texts("type")
    if is_account_type_column(type_texts):
        type_texts = [""] * len(rows)
    amount_role = "amount" if table.has_any_role("amount") else "debit"
    heading_currency = get_heading_currency(table, amount_role)
    # A difference that a stated exchange rate explains is no commission, however small it is.
    has_rate = abs(abs(np.log(scales)) - abs(np.log(rates))) < 0.02
    excesses = (abs(cash - products) - sizes["fee"]).mask(has_rate, np.inf)
    conversions = pd.DataFrame({"scale": scales, "excess": excesses}).groupby(inverse).median()
    price_currencies = infer_row_currencies(unique_rows, "price")
    if (stated := get_heading_currency(table, "price")) in APPROXIMATE_USD_RATES:
        price_currencies = [stated] * len(rows)
    is_constant = len(set(price_currencies) - {""}) == 1
    # A ledger may give each trade's cash leg its own row, with the currency in place of the symbol.
    has_legs = any(map(eq, name_texts, unique_rows.get_texts("ticker"), strict=True))
    assets = []
    for symbol, name, code, exchange, currency, amount_currency, (scale, excess), *details in zip(
        extract_symbols(unique_rows, unique_rows.get_texts("ticker"), name_texts),
        name_texts,
        unique_rows.get_texts("isin"),
        unique_rows.get_texts("exchange"),
        price_currencies,
        infer_row_currencies(table.select_rows(rows), amount_role),
        conversions.itertuples(index=False),
        type_texts,
        unique_rows.get_texts("strike"),
        unique_rows.get_texts("maturity"),
        unique_rows.parse_numbers("price", strict=False) == 1,
        is_contract[rows],
        strict=True,
    ):
        security = parse_security(symbol, name, code, exchange, currency * (len(currency) == 3))
        if security.currency == amount_currency:
            price_currency = _find_price_currency(security, scale, excess, is_constant)
            details[-1] &= price_currency == security.currency  # A rate of 100 is no contract.
            security = replace(security, currency=price_currency)
        security, asset_class = _classify_security(security, symbol, *details)
        if has_legs and name in APPROXIMATE_USD_RATES:
            asset_class = AssetClass.CASH
        assets.append(Asset(security, asset_class, heading_currency or amount_currency))
    codes, unique_assets = pd.factorize(np.fromiter(assets, object, len(assets)))
    return list(unique_assets), codes[inverse]


def _find_price_currency(security: Security, scale: float, excess: float, is_constant: bool) -> str:
    """Return the currency of the prices, where one column gives that of the amounts too.

    It is the home market's if `scale` is that currency's exchange rate, and the `excess` of the
    amount over its product and fees is too large for a commission. Without a known market, a column
    that `is_constant` is the account's currency, and the prices may be in dollars.
    """
    exchange = resolve_stated_exchange(security) or find_home_exchange(security)
    if has_exchange_qualifier(security.symbol):
        exchange = resolve_instrument(security.symbol).exchange
    candidates = [get_major_currency(exchange.currency)] if exchange else ["USD"] * is_constant
    usd_excess = excess * APPROXIMATE_USD_RATES.get(security.currency, 0)
    is_converted = abs(scale - 1) > _MAX_FEE_FRACTION and (
        usd_excess > _MAX_USD_COMMISSION or scale > _MAX_FEE_SCALE
    )
    rate_currencies = (
        code
        for code in candidates
        if is_converted and is_plausible_rate(scale, code, security.currency, True)
    )
    return next(rate_currencies, security.currency)


def _extract_names(texts: list[str], is_described: bool, has_identifier: bool) -> list[str]:
    """Return the security's name in each of `texts`."""
    names = [extract_name(text, is_described) for text in texts]
    if not is_described:
        return names
    if not has_identifier:
        # An unknown word before the name in another row is an action, as a known one would be.
        unique = set(names)
        parts = [name.partition(" ") for name in names]
        actions = {word for word, _, name in parts if name and name in unique}
        return [name if word in actions else word + space + name for word, space, name in parts]
    # Only a trade's description is known to consist of an action and a name.
    is_trade = [starts_with_trade_word(text) or parse_description(text).price for text in texts]
    known = sorted(filter(None, set(compress(names, is_trade))), key=len, reverse=True)
    pattern = re.compile(rf"(?<!\w)({'|'.join(map(re.escape, known[:_MAX_NAME_COUNT]))})(?!\w)|$")
    return [
        name if is_named else ((match := pattern.search(text)) and match[1]) or ""
        for name, text, is_named in zip(names, texts, is_trade, strict=True)
    ]


def _classify_security(
    security: Security,
    symbol: str,
    type_text: str,
    strike: str,
    expiry: str,
    has_unit_price: bool,
    is_contract: bool,
) -> tuple[Security, AssetClass]:
    """Return the asset class, and `security` without the symbol of an option's underlying."""
    type_text = "" if any(propose_meaning(type_text)) else type_text
    asset_class = classify_asset(
        symbol, security.name, type_text, has_ticker=bool(security.symbol), has_maturity=False
    )
    # CASH and USD are also tickers, but not at a price of 1.
    if (symbol and symbol == security.currency) or (has_unit_price and symbol in ("CASH", "USD")):
        return security, AssetClass.CASH
    has_strike = not is_missing_value(strike) and bool(re.search(r"[1-9]|^[CP]", strike, re.I))
    # A price in another currency can also give a scale of 100.
    is_option = has_strike or (
        is_contract and security.currency in ("", "USD") and not security.code
    )
    if is_option or asset_class is AssetClass.OPTION:
        name = " ".join(filter(None, [security.name, expiry, strike * has_strike]))
        # A contract's own symbol identifies it, whereas the description may be that of the row.
        if (
            classify_asset(symbol, "", "", has_ticker=False, has_maturity=False)
            is AssetClass.OPTION
        ):
            name = symbol
        if symbol not in name:
            name = f"{symbol} {name}".strip()
        # Rows that open and close a contract may differ in the words before its symbol.
        name = name[name.index(symbol) :]
        if is_option and not re.search(r"\d", name):
            name += " option"
        return Security("", name, security.code, "", security.currency), AssetClass.OPTION
    if asset_class is AssetClass.STOCK and not security.symbol and is_debt_code(security.code):
        return security, AssetClass.BOND
    return security, asset_class


def describe_assets(assets: Sequence[Asset]) -> pd.DataFrame:
    """Return a row for each of `assets`."""
    return pd.DataFrame(
        {
            "is_option": asset_class is AssetClass.OPTION,
            "is_cash": asset_class is AssetClass.CASH,
            "is_identified": bool(security.symbol or security.code),
            "is_named": bool(security.label),
            "multiplier": _MULTIPLIERS.get(asset_class, 1),
            "price_currency": security.currency,
            "market": security.currency + security.code[:2] * (len(security.code) == 12),
            "major_currency": get_major_currency(security.currency),
            "cash_currency": amount_currency,
        }
        for security, asset_class, amount_currency in assets
    )


def group_assets(assets: Sequence[Asset]) -> IndexArray:
    """Return an ID per asset that its other spellings share. Each market is a separate group."""
    securities = [asset.security for asset in assets]
    calendars = defaultdict(set)
    for security in securities:
        if exchange := resolve_stated_exchange(security):
            calendars[security.symbol.upper(), security.currency].add(exchange.calendar)

    def get_market(security: Security) -> str:
        # A row without an exchange, such as a split, has that of the trades in its currency.
        if exchange := resolve_stated_exchange(security):
            return exchange.calendar
        known = calendars[security.symbol.upper(), security.currency]
        return min(known) if len(known) == 1 else security.currency

    markets = defaultdict(set)
    for security in securities:
        markets[security.symbol.upper()].add(get_market(security))

    def make_listing_key(security: Security) -> str:
        stated_markets = markets[security.symbol.upper()] - {""}
        market = get_market(security) if len(stated_markets) > 1 else ""
        return f"{security.symbol.upper()}|{market}" if security.symbol else security.name

    listings = list(map(make_listing_key, securities))
    codes = {key: item.code for key, item in zip(listings, securities, strict=True) if item.code}
    keys = [
        item.code or codes.get(key, key) for key, item in zip(listings, securities, strict=True)
    ]
    # A row that has only a name belongs to the one security that has that name and an identifier.
    keys_by_name = defaultdict(set)
    for key, security in zip(keys, securities, strict=True):
        if security.name and (security.symbol or security.code):
            keys_by_name[security.name].add(key)
    keys = [min(keys_by_name[key]) if len(keys_by_name[key]) == 1 else key for key in keys]
    is_option = [asset.asset_class is AssetClass.OPTION for asset in assets]
    return pd.factorize(np.fromiter(zip(keys, is_option, strict=True), object, len(keys)))[0]


def factorize_combinations(columns: list[IndexArray]) -> tuple[IndexArray, IndexArray]:
    """Return the last row of each distinct combination, and each row's combination index."""
    keys = np.zeros(len(columns[0]), np.intp)
    for codes in columns:
        if codes.any():
            keys = pd.factorize(keys * (int(codes.max()) + 1) + codes)[0]
    last_rows = np.zeros(keys.max(initial=-1) + 1, np.intp)
    last_rows[keys] = np.arange(len(keys))
    return last_rows, keys
