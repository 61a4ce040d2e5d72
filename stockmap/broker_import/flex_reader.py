"""Read Interactive Brokers' Flex queries in XML. The user chooses their sections and attributes."""

import math
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from datetime import date
from xml.etree.ElementTree import Element

import numpy as np

from stockmap.broker_import.security_parser import parse_security
from stockmap.broker_import.statement import AccountText
from stockmap.broker_import.structured_records import AccountReport, Asset, Entry, Record
from stockmap.model.asset_class import AssetClass
from stockmap.model.ledger import EntryType
from stockmap.model.messages.format_codes import FormatCode
from stockmap.model.reconciliation import RowStatus
from stockmap.tabular.dates import read_dates
from stockmap.tabular.grid import Grid
from stockmap.tabular.markup import SourceElement

_ASSET_CLASSES = {
    **dict.fromkeys(("BOND", "BILL"), AssetClass.BOND),
    **dict.fromkeys(("OPT", "FOP", "WAR", "IOPT"), AssetClass.OPTION),
    **dict.fromkeys(("FUT", "FSFOP", "FSOPT", "CFD", "FXCFD", "CMDTY"), AssetClass.FUTURE),
    "CRYPTO": AssetClass.CRYPTO,
    "CASH": AssetClass.CASH,  # a currency trade
}
_NOTIONAL_CATEGORIES = ("FUT", "FSFOP", "FSOPT", "CFD", "FXCFD")
# Forward splits, reverse splits, stock dividends and changes of identifier keep the cost basis.
_SPLIT_TYPES = ("FS", "FI", "RS", "SD", "IC")
_DATE_ATTRIBUTES = ("tradeDate", "date", "dateTime", "reportDate")
_OTHER_DATE_ATTRIBUTES = ("fromDate", "toDate", "openDateTime")
# For each kind of transaction, the (tag, levelOfDetail) pairs that list it, most detailed first.
_TRADE_LEVELS = [("Trade", "EXECUTION"), ("Trade", ""), ("TradeConfirm", "EXECUTION")]
_TRADE_LEVELS += [("TradeConfirm", ""), ("Trade", "ORDER"), ("Order", "ORDER"), ("Order", "")]
_ACTION_LEVELS = [("CorporateAction", level) for level in ("DETAIL", "", "SUMMARY")]
_TRANSFER_LEVELS = [("Transfer", level) for level in ("TRANSFER", "", "LOT")]


def read_flex_reports(name: str, root: Element, day_first: bool | None) -> list[AccountReport]:
    """Return a report for each FlexStatement under `root`.

    Raises:
        DateOrderError: The order of day and month is ambiguous and `day_first` is None.
    """
    _normalize_dates(name, root, day_first)
    reader = _FlexReader(name, root)
    return list(map(reader.read_report, root.iter("FlexStatement")))


class _FlexReader:
    def __init__(self, name: str, root: Element) -> None:
        self._name = name
        self._new_keys: dict[str, str] = {}  # by the key that a corporate action retired
        for legs in _pair_split_legs(self._find_records(root, ".//CorporateAction")):
            old_key, new_key = map(self._get_key, legs)
            if old_key != new_key:
                self._new_keys[old_key] = new_key
        # Symbols change, so later records, and then positions, take precedence.
        self._details: defaultdict[str, dict[str, str]] = defaultdict(dict)
        tags = ("Transfer", "CorporateAction", "Order", "TradeConfirm", "Trade", "SecurityInfo")
        for record in self._find_records(root, *(f".//{tag}" for tag in (*tags, "OpenPosition"))):
            details = {key: text for key, text in record.fields.items() if text}
            if record.tag == "CorporateAction":
                details.pop("description", None)  # It describes the action.
            self._details[_get_stated_key(record)] |= details
        self._assets: dict[str, Asset] = {}

    def read_report(self, statement: Element) -> AccountReport:
        header, *information = self._find_records(statement, ".", "AccountInformation")
        account = information[0] if information else header
        positions = self._find_records(statement, "OpenPositions/OpenPosition")
        trades = self._find_records(statement, "Trades/*", "TradeConfirms/*")
        actions = self._find_records(statement, "CorporateActions/*")
        transfers = self._find_records(statement, "Transfers/*")
        for record in (*positions, *trades, *actions, *transfers):
            record.asset = self._find_asset(record)
        day = header.get_optional_date("toDate")
        for record in _select_position_level(positions):
            _read_position(record, day)
        for record in _cancel_trades(_select_moves(trades, _TRADE_LEVELS)):
            _read_trade(record)
        _read_corporate_actions(_select_moves(actions, _ACTION_LEVELS))
        for record in _select_moves(transfers, _TRANSFER_LEVELS):
            quantity = record.get_number("quantity")
            quantity = -abs(quantity) if record.get_text("direction") == "OUT" else quantity
            cost = record.get_number("cost") or math.nan
            record.entries = [_make_entry(record, quantity, EntryType.TRANSFER, amount=cost)]
        payments = self._find_records(statement, "CashTransactions/*")
        for record in payments:
            record.set_outcome(FormatCode.RECORD_MOVES_NO_SHARES())
            record.is_income = "Dividend" in record.get_text("type")
            record.asset = self._find_asset(record) if record.is_income else None
        grants = self._find_records(statement, "StockGrantActivities/*")
        for record in grants:
            record.mark_unresolved()

        conversions = self._find_records(statement, "ConversionRates/*")
        rates = {
            record.get_text("fromCurrency", "currency"): rate
            for record in (*conversions, *positions)
            if (rate := record.get_number("rate", "fxRateToBase")) > 0
        }
        par_currencies = (
            record.currency
            for record in (*positions, *trades)
            if record.get_number("fxRateToBase") == 1
        )
        currency = account.currency or (
            conversions[0].get_text("toCurrency") if conversions else ""
        )
        currency = currency or next(par_currencies, "")
        cash = self._find_records(statement, "CashReport/*")
        _read_cash(cash, currency)
        type_texts = map(account.get_text, ("customerType", "accountType"))
        return AccountReport(
            AccountText(
                header.get_text("accountId"),
                account.get_text("acctAlias"),
                " ".join(dict.fromkeys(filter(None, type_texts))),
            ),
            currency,
            day,
            [header.get_optional_date("fromDate"), day],
            [*positions, *cash],
            [*trades, *actions, *transfers, *payments, *grants],
            rates,
        )

    def _find_records(self, parent: Element, *paths: str) -> list[Record]:
        return [
            Record(
                self._name,
                element.tag,
                element.line,
                element.attrib,
                currency=element.get("currency", ""),
            )
            for path in paths
            for element in parent.iterfind(path)
            if isinstance(element, SourceElement)
        ]

    def _get_key(self, record: Record) -> str:
        key = _get_stated_key(record)
        while key in self._new_keys:
            key = self._new_keys[key]
        return key

    def _find_asset(self, record: Record) -> Asset | None:
        if not (key := self._get_key(record)):
            return None
        if key not in self._assets:
            details = replace(record, fields=self._details[key] or record.fields)
            security = parse_security(
                details.get_text("symbol"),
                details.get_text("description") if self._details[key] else "",
                details.get_text("isin", "cusip", "securityID"),
                details.get_text("listingExchange"),
                details.get_text("currency"),
            )
            asset_class = _ASSET_CLASSES.get(details.get_text("assetCategory"), AssetClass.STOCK)
            self._assets[key] = Asset(security, asset_class)
        return self._assets[key]


def _normalize_dates(name: str, root: Element, day_first: bool | None) -> None:
    """Rewrite the dates, whose format is a setting of the query, as YYYYMMDD without a time."""
    locations = [
        (element, key, re.split("[;, T]", text)[0])
        for element in root.iter()
        for key in (*_DATE_ATTRIBUTES, *_OTHER_DATE_ATTRIBUTES)
        if (text := element.get(key)) and not text[:8].isdigit()
    ]
    if texts := list({text for _, _, text in locations if text}):
        days = read_dates(Grid.from_lines(name, texts), np.arange(len(texts)), [0], day_first)
        iso_texts = dict(zip(texts, np.datetime_as_string(days[:, 0], "D").tolist(), strict=True))
        for element, key, text in locations:
            element.set(key, iso_texts.get(text, "").replace("-", "").replace("NaT", ""))


def _get_stated_key(record: Record) -> str:
    identifier = record.get_text("isin", "symbol", "cusip", "securityID", "description")
    return record.get_text("conid") or (identifier and f"{identifier} {record.currency}")


def _make_entry(
    record: Record, units: float, entry_type: EntryType, price: float = 0, amount: float = math.nan
) -> Entry:
    reference = record.get_text("transactionID", "tradeID")
    return Entry(record.get_date(*_DATE_ATTRIBUTES), units, entry_type, price, amount, reference)


def _check_price(record: Record, quantity: float, price: float, amount: float) -> float:
    assert record.asset
    multiplier = record.get_number("multiplier", default=0)
    multipliers = {
        AssetClass.BOND: [0.01, 10],  # in percent of the face value
        AssetClass.OPTION: [multiplier] if multiplier else [100, 1],
    }.get(record.asset.asset_class, [multiplier or 1])
    return record.check_price(quantity, price, amount, multipliers)


def _exclude_unusable(record: Record) -> bool:
    """Exclude `record` if it names no security or a notional one, and return whether it was."""
    if not record.asset:
        record.mark_unresolved()
    elif record.get_text("assetCategory") in _NOTIONAL_CATEGORIES:
        record.set_outcome(FormatCode.RECORD_NOTIONAL())
    return record.status is not RowStatus.COUNTED


def _select_position_level(positions: Sequence[Record]) -> list[Record]:
    """Return each security's lots if they add up to its summary, and otherwise the summary."""
    levels_by_asset: defaultdict[object, tuple[list[Record], list[Record]]]
    levels_by_asset = defaultdict(lambda: ([], []))
    for record in positions:
        # A query may omit levelOfDetail, but only a lot has an opening date.
        level = record.get_text("levelOfDetail")
        is_lot = level == "LOT" if level else bool(record.get_text("openDateTime"))
        levels_by_asset[record.asset][is_lot].append(record)
    selected = []
    for summaries, lots in levels_by_asset.values():
        total, lot_total = (
            sum(record.get_number("position", default=None) for record in level)
            for level in (summaries, lots)
        )
        uses_lots = lots and (not summaries or math.isclose(total, lot_total, abs_tol=1e-6))
        selected += lots if uses_lots else summaries
        for record in summaries if uses_lots else lots:
            record.set_outcome(FormatCode.RECORD_REPEATED())
    return [record for record in selected if not _exclude_unusable(record)]


def _read_position(record: Record, day: date | None) -> None:
    quantity, value = record.get_number("position"), record.get_number("positionValue")
    price = _check_price(record, quantity, record.get_number("markPrice"), value)
    record.set_position(quantity, price, value, record.get_optional_date("reportDate") or day)
    assert record.holding
    # A cost of 0 means that it is unknown, as after a transfer.
    unit_cost = _check_price(record, quantity, record.get_number("costBasisPrice"), math.nan)
    cost = record.get_number("costBasisMoney", default=0) or quantity * unit_cost or math.nan
    acquired = record.get_optional_date("holdingPeriodDateTime", "openDateTime")
    record.holding = replace(record.holding, acquired=acquired, cost_basis=cost)


def _select_moves(records: Sequence[Record], levels: Sequence[tuple[str, str]]) -> list[Record]:
    """Return the records that move shares at the first of `levels` that is present."""
    stated_levels = [(record.tag, record.get_text("levelOfDetail")) for record in records]
    selected_level = next((level for level in levels if level in stated_levels), None)
    for record, level in zip(records, stated_levels, strict=True):
        if selected_level is None:
            record.mark_unresolved()
        elif level != selected_level:
            record.set_outcome(FormatCode.RECORD_REPEATED())
        elif record.get_text("assetCategory") == "CASH" or not record.get_number(
            "quantity", default=None
        ):
            record.set_outcome(FormatCode.RECORD_MOVES_NO_SHARES())
        else:
            _exclude_unusable(record)
    return [record for record in records if record.status is RowStatus.COUNTED]


def _cancel_trades(trades: Sequence[Record]) -> list[Record]:
    """Ignore each cancellation with the trade that it negates, and return the other trades."""
    active: defaultdict[object, list[Record]] = defaultdict(list)
    for record in trades:
        quantity, price = record.get_number("quantity"), record.get_text("tradePrice", "price")
        is_cancellation = "(Ca.)" in record.get_text("buySell")
        if is_cancellation or record.get_text("transactionType").endswith("Cancel"):
            if originals := active[record.asset, -quantity, price]:
                original_id = record.get_text("origTradeID")
                original = max(
                    reversed(originals), key=lambda trade: trade.get_text("tradeID") == original_id
                )
                originals.remove(original)
                _read_trade(original)
                original.cancel(record)
        else:
            active[record.asset, quantity, price].append(record)
    return [record for record in trades if record.status is RowStatus.COUNTED]


def _read_trade(record: Record) -> None:
    quantity = record.get_number("quantity")
    gross = abs(record.get_number("proceeds", "tradeMoney", "amount"))
    price = _check_price(record, quantity, record.get_number("tradePrice", "price"), gross)
    if math.isnan(gross) and price:
        gross = abs(quantity) * price
    charges = record.get_number("taxes", "tax", default=0)
    if record.get_text("ibCommissionCurrency", "commissionCurrency") in ("", record.currency):
        charges += record.get_number("ibCommission", "commission", default=0)
    net_cash = record.get_number("netCash", default=charges - math.copysign(gross, quantity))
    opens = "O" in record.get_text("openCloseIndicator")
    record.is_short = opens and quantity < 0
    record.entries = [_make_entry(record, quantity, EntryType.TRADE, price, net_cash)]


def _pair_split_legs(actions: Sequence[Record]) -> list[tuple[Record, Record]]:
    """Return the (old, new) legs of each split that replaces a security with another.

    Both legs are described as "OLD(ISIN) SPLIT 1 FOR 20", followed by their own identifiers.
    """
    legs_by_action = defaultdict(list)
    for record in actions:
        if record.get_text("type") in _SPLIT_TYPES:
            text = record.get_text("actionDescription", "description").rpartition(" (")[0]
            key = map(record.get_text, ("accountId", "dateTime", "levelOfDetail"))
            legs_by_action[text or record.get_text("actionID"), *key].append(record)
    pairs = []
    for (text, *_), legs in legs_by_action.items():
        if text and len(legs) == 2 and math.prod(leg.get_number("quantity") for leg in legs) < 0:
            old, new = sorted(legs, key=lambda leg: leg.get_number("quantity"))
            is_short = f"({new.get_text('isin')})" in text and old.get_text("isin") not in text
            pairs.append((new, old) if is_short else (old, new))
    return pairs


def _read_corporate_actions(actions: Sequence[Record]) -> None:
    for record in actions:
        quantity, proceeds = record.get_number("quantity"), record.get_number("proceeds", default=0)
        if record.get_text("type") in _SPLIT_TYPES:
            entry = _make_entry(record, quantity, EntryType.SPLIT)
        elif proceeds:  # such as a takeover for cash, or a bond's maturity
            entry = _make_entry(record, quantity, EntryType.TRADE, amount=proceeds)
        else:
            entry = _make_entry(record, quantity, EntryType.TRANSFER)
        record.entries = [replace(entry, order=1)]  # They are booked after the close.
    for old, new in _pair_split_legs(actions):
        quantity = old.entries[0].quantity + new.entries[0].quantity
        new.entries = [replace(new.entries[0], quantity=quantity)]
        old.entries = ()


def _read_cash(records: Sequence[Record], base_currency: str) -> None:
    """Count each currency's balance, or the total in `base_currency` if there is no other."""
    has_currencies = any(record.currency != "BASE_SUMMARY" for record in records)
    for record in records:
        if record.currency == "BASE_SUMMARY":
            record.currency = base_currency
            if has_currencies:
                record.set_outcome(FormatCode.RECORD_REPEATED())
        if math.isnan(amount := record.get_number("endingCash", "endingSettledCash")):
            record.set_outcome(FormatCode.RECORD_MOVES_NO_SHARES())
        else:
            record.set_cash(amount)
