"""Turn the rows that move shares into one ledger for each position."""

from dataclasses import astuple, replace

import numpy as np
import pandas as pd

from stockmap.broker_import.currency_inference import PositionRow
from stockmap.broker_import.histories.balances import find_closing_cash
from stockmap.broker_import.histories.ledger_fit import COMMON_SPLIT_RATIOS
from stockmap.broker_import.histories.row_evidence import RowKind
from stockmap.broker_import.histories.securities import Asset
from stockmap.broker_import.histories.transaction_type import TransactionType
from stockmap.broker_import.statement import StatementHolding
from stockmap.model.asset_class import AssetClass
from stockmap.model.instruments import Security
from stockmap.model.ledger import EntryType, Ledger, build_entries
from stockmap.model.messages.import_codes import ImportCode
from stockmap.model.money import get_major_currency

_UNTRADED_TYPES = (
    TransactionType.TRANSFER_IN,
    TransactionType.TRANSFER_OUT,
    TransactionType.SIGNED_TRANSFER,
)
_MINOR_UNIT_CURRENCIES = ("GBP", "ZAR", "ILS")  # whose stocks are quoted in hundredths


def build_entry_frame(rows: pd.DataFrame) -> pd.DataFrame:
    """Return `rows` with `entry_type`, `amount` and `amount_currency`, and each split as one row.

    `rows` are those from `solve_types` that move shares.
    """
    is_trade = ~rows["type"].isin(_UNTRADED_TYPES) & (
        rows["kind"].le(RowKind.PAYMENT) | rows["is_trade"]
    )
    is_trade |= rows["type"].isin([TransactionType.BUY, TransactionType.SELL])
    # A transfer's amount is the market value of its shares, which says nothing about their cost.
    is_paid = (rows["by_cash"] * rows["change"] > 0) & ~rows["is_merger"]
    is_trade &= rows["is_trade"] | ~rows["is_transfer"] | is_paid
    is_stock_dividend = _find_stock_dividends(rows) & ~is_trade
    is_stock_dividend |= rows["is_cash"] & rows["is_reinvestment"]
    is_split = rows["is_split"] | rows["is_leg"] | is_stock_dividend | _find_split_pairs(rows)
    entries = rows.assign(entry_type=np.where(is_trade, EntryType.TRADE, EntryType.TRANSFER))
    # A sale that closes a position also removes what rounding has left of it.
    residuals = rows["held"][rows["is_closing"]]
    entries.loc[residuals.index, "change"] -= (
        residuals.groupby(rows["position"]).diff().fillna(residuals).round(8)
    )
    _add_amounts(entries)
    entries["price"] = entries["unit"].fillna(0) * (is_trade & ~is_split)
    entries["amount"] = entries["amount"].where(is_trade & ~is_split & entries["amount"].gt(0))
    # The cost per share of earlier lots is unknown if shares came by either a split or a transfer.
    is_doubtful = rows["may_be_split"] & ~(is_split | is_trade | rows["is_transfer"])
    entries["amount"] = entries["amount"].mask(is_doubtful[::-1].groupby(rows["position"]).cummax())
    is_reversal = rows["is_reversal"] & is_trade & ~is_split
    entries.loc[is_reversal, "entry_type"] = EntryType.REVERSAL

    splits = entries[is_split]
    days = splits.groupby(["position", "day"])["change"]
    is_alone = days.transform("size").eq(1)
    is_ratio = is_alone & splits["stated_ratio"].gt(0)
    is_total = is_alone & splits["type"].eq(TransactionType.SPLIT_TOTAL)
    entries.loc[is_split, "entry_type"] = np.select(
        [is_ratio, is_total], [EntryType.SPLIT_RATIO, EntryType.SPLIT_TOTAL], EntryType.SPLIT
    )
    entries.loc[is_split, "change"] = np.select(
        [is_ratio, is_total],
        [splits["stated_ratio"], abs(splits["quantity"])],
        days.transform("sum"),
    )
    entries = entries.drop(splits.index[days.cumcount() > 0])
    return entries[entries["change"] != 0]


def _find_stock_dividends(rows: pd.DataFrame) -> pd.Series[bool]:
    """Return a mask of the free shares that add to a holding, which an earlier file may have."""
    is_free = ~(abs(rows["cash"]) > 0)
    is_held = rows["held"].gt(rows["change"])
    is_dividend = rows["is_income"] & (is_free | (rows["cash"].gt(0) & is_held))
    # A distribution's amount is the market value of many new shares, or else reinvested in a few.
    is_large = rows["cash"].gt(0) & (3 * rows["change"] >= rows["held"])
    is_dividend |= rows["is_distribution"] & (is_free | is_large)
    return is_dividend & rows["change"].gt(0) & ~rows["is_spin_off"]


def _find_split_pairs(rows: pd.DataFrame) -> pd.Series[bool]:
    """Return a mask of the sales of a whole position that are bought back as other shares."""
    numbers = rows[["position", "day", "change", "unit", "held"]]
    following = numbers.shift(-1)
    before = rows["held"] - rows["change"]
    values = rows["change"] * rows["unit"] / (following["change"] * following["unit"])
    remainders = np.minimum(rows["change"], following["change"]) + before
    # An earlier file may have the rest of the position, if the prices show a usual split.
    ratios = np.exp(abs(np.log(rows["unit"] / following["unit"])))
    is_usual = (ratios * 2).round(1).isin([2 * ratio for ratio in COMMON_SPLIT_RATIOS])
    # A broker books a move to another exchange as two trades without a word, an ID or a fee.
    is_free = rows["fee"].eq(0) & rows["reference"].eq(0) & ~rows["is_trade"]
    is_free &= bool(rows["fee"].any() and rows["reference"].any())
    is_rebooking = is_free & is_free.shift(-1, fill_value=False) & values.eq(-1)
    is_pair = (
        rows["position"].eq(following["position"])
        & rows["day"].eq(following["day"])
        & ((abs(remainders) < 1e-6) | (remainders.lt(0) & is_usual))
        & ((abs(np.log(abs(rows["change"] / following["change"]))) > 0.045) | is_rebooking)
        & (abs(values + 1) < 2e-3)
    )
    return pd.Series(is_pair | is_pair.shift(fill_value=False))


def _add_amounts(entries: pd.DataFrame) -> None:
    """Add each trade's cost with fees, or its proceeds net of fees, and the currency of that."""
    products, gross = abs(entries["change"]) * entries["price"], entries["gross"]
    cash = abs(entries["cash"]).where(entries["cash"] != 0)
    # One fill of an order may state the amount of all of them.
    fills = gross.groupby([entries["position"], entries["day"], entries["keyword"]])
    is_shared = (abs(cash / fills.transform("sum") - 1) < 0.01) & (cash > 1.02 * gross)
    cash = cash.mask(is_shared, cash * gross / fills.transform("sum"))
    fees = entries["fee"] * np.sign(entries["change"])
    excludes_fees = abs(cash - gross) < np.minimum(entries["fee"] / 2, 0.011 + 1e-3 * cash)
    includes_fees = abs(abs(cash - gross) - entries["fee"]) < entries["fee"] / 2
    # The running cash balance may show the fees that an amount leaves out.
    booked = abs(entries["cash_change"])
    amounts = (cash + fees * excludes_fees).mask(
        (abs(booked / cash - 1) < 0.03) & ~includes_fees, booked
    )
    # These are multiples of 2, for factors of 100, unless an exchange rate is involved.
    is_explained = abs(cash - gross) <= entries["fee"] + 0.05 * gross
    ratios = gross.where(is_explained, cash) / products
    # The fees of a small trade may be as large as the effect of an exchange rate.
    is_large = products >= products.groupby(entries["position"]).transform("median")
    exponents = np.log10(ratios.where(is_large)).groupby(entries["position"]).transform("median")
    stated, major = entries["cash_currency"], entries["major_currency"]
    is_labelled = stated.ne("") & stated.ne(entries["price_currency"])
    # An amount that equals its product is in the price's currency, whatever the account's is.
    is_product = abs(cash - products) <= entries["fee"] + 0.005 * products
    is_product = is_product.groupby(entries["position"]).transform("all")
    is_labelled &= entries["price_currency"].eq("") | ~is_product
    is_converted = abs(exponents - 2 * np.rint(exponents / 2)) > 1e-3
    # An amount that was converted to an unknown currency is replaced by one from the price.
    has_amount = amounts.notna() & (is_labelled | ~is_converted)
    rates = (products / gross).where(is_explained & entries["rate"].gt(0), 0)
    computed = products * entries["multiplier"] + fees * rates.where(is_converted, 1)
    entries["amount"] = amounts.where(has_amount, computed)
    currencies = entries["price_currency"].mask(has_amount & exponents.lt(-1), major)
    entries["amount_currency"] = currencies.mask(has_amount & is_labelled, stated)
    is_face_value = entries["change"].mod(100).eq(0) & entries["price"].between(50, 130)
    entries["is_percent"] = is_face_value & abs(exponents + 2).lt(0.05)


def build_holdings(entries: pd.DataFrame, assets: list[Asset]) -> list[StatementHolding]:
    """Return a holding for each position of one account's `entries`, in order of first trade."""
    columns = {name: values.to_numpy() for name, values in entries.items()}
    records = build_entries(
        *(columns[name] for name in ("day", "change", "price")),
        amounts=columns["amount"],
        references=columns["reference"],
        types=columns["entry_type"],
    )
    holdings = []
    groups = map(np.asarray, entries.groupby("position").indices.values())
    for indices in sorted(groups, key=lambda indices: columns["sequence"][indices[0]]):
        ledger_entries, row_ids = records[indices], columns["row_id"][indices]
        # The fields of the latest priced trade take precedence.
        ranked = indices[np.argsort(ledger_entries["price"] > 0, kind="stable")][::-1]
        variants = [assets[index] for index in pd.unique(columns["asset"][ranked])]
        fields = zip(*(astuple(asset.security) for asset in variants), strict=True)
        security = Security(*(next(filter(None, values), "") for values in fields))
        is_purchase = (columns["change"][ranked] > 0) & (columns["amount"][ranked] > 0)
        amount_currency = columns["amount_currency"][ranked[is_purchase.argmax()]]
        ledger_entries["price"] *= np.isin(
            columns["price_currency"][indices], ["", security.currency]
        )
        ledger_entries["amount"][columns["amount_currency"][indices] != amount_currency] = np.nan
        if opening_shares := columns["opening_shares"][indices[0]]:
            opening = build_entries(
                ledger_entries["day"][:1], opening_shares, types=EntryType.BALANCE
            )
            ledger_entries, row_ids = np.append(opening, ledger_entries), np.append(-1, row_ids)
        asset_class = variants[0].asset_class
        if columns["is_percent"][indices].all() and not _may_be_in_hundredths(
            security, amount_currency
        ):
            asset_class = AssetClass.BOND
        if asset_class is AssetClass.BOND:
            security = replace(security, symbol="", name=security.name or security.symbol)
        # An option that is sold first and ends at zero was written.
        is_written = asset_class is AssetClass.OPTION and not ledger_entries["quantity"].sum()
        ledger = Ledger(
            ledger_entries.tobytes(),
            currency=security.currency,
            amount_currency=amount_currency if len(amount_currency) == 3 else "",
            has_short_sales=bool(is_written or columns["is_short_sale"][indices].any()),
        )
        text = "  ".join(filter(None, [security.symbol, security.name, security.code]))
        holdings.append(
            StatementHolding(
                text, security, ledger=ledger, asset_class=asset_class, row_ids=row_ids
            )
        )
    return holdings


def _may_be_in_hundredths(security: Security, amount_currency: str) -> bool:
    """Return whether `security` may be a stock that is quoted in pence or cents."""
    currency = get_major_currency(security.currency or amount_currency)
    is_stock_symbol = security.symbol.replace(".", "").isalpha()
    return currency in _MINOR_UNIT_CURRENCIES or security.code[:2] == "GB" or is_stock_symbol


def build_untraded_holdings(
    rows: pd.DataFrame, entries: pd.DataFrame, assets: list[Asset]
) -> list[StatementHolding]:
    """Return the closing cash balance, and the stocks that have income but no `entries`."""
    traded = [assets[index].security for index in entries["asset"].unique()]
    traded_keys = {key for security in traded for key in (security.symbol, security.code)}
    labels = {}
    for index in rows.loc[rows["is_payment"] & rows["position"].ge(0), "asset"].unique():
        security = assets[index].security
        keys = {security.symbol, security.code} - {""}
        if keys and keys.isdisjoint(traded_keys) and assets[index].asset_class is AssetClass.STOCK:
            labels[security.symbol or security.label] = ImportCode.NO_TRADES()
    holdings = [
        StatementHolding(label, exclusion_reason=reason) for label, reason in labels.items()
    ]
    return holdings + [
        StatementHolding("Cash", position_row=PositionRow(value=amount, currency=currency))
        for currency, amount in find_closing_cash(rows, entries).items()
    ]
