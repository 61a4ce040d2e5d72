"""Read investment statements in OFX and QFX files (chapter 13 of the OFX specification)."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from datetime import date
from xml.etree.ElementTree import Element

from stockmap.broker_import.asset_class import classify_asset
from stockmap.broker_import.security_parser import parse_security
from stockmap.broker_import.statement import AccountText
from stockmap.broker_import.structured_records import AccountReport, Asset, Entry, Record
from stockmap.model.asset_class import AssetClass
from stockmap.model.ledger import EntryType
from stockmap.model.messages.format_codes import FormatCode
from stockmap.model.reconciliation import RowStatus
from stockmap.tabular.markup import SourceElement
from stockmap.utils.errors import InputError
from stockmap.utils.translation import tr

# The transactions that change no share count. JRNLSEC moves shares between sub-accounts.
_NO_SHARE_TAGS = {
    *("INCOME", "INVBANKTRAN", "INVEXPENSE", "JRNLFUND", "JRNLSEC", "MARGININTEREST", "RETOFCAP")
}
_CHARGE_TAGS = ("COMMISSION", "FEES", "TAXES", "LOAD", "WITHHOLDING", "STATEWITHHOLDING", "PENALTY")
# The specification prices a bond in percent of its units, which are its face value, and an option
# per underlying share. Some brokers count bonds of 1,000, or state the price of one unit.
_PRICE_MULTIPLIERS = {AssetClass.BOND: (0.01, 10, 1), AssetClass.OPTION: (100, 1)}
_MAX_COST_TO_PRICE_RATIO = 4


def read_ofx_reports(name: str, root: Element) -> list[AccountReport]:
    """Return a report for each investment statement under `root`."""
    if not (statements := list(root.iter("INVSTMTRS"))):
        raise InputError(
            tr("{file} has no investment statement. It may be that of a bank account.", file=name)
        )
    # An aggregate without its end tag has no children, which would drop the records in it.
    if any(
        sum(1 for _ in root.iter(tag))
        != sum(len(statement.findall(path)) for statement in statements)
        for tag, path in (("INVPOS", "INVPOSLIST/*/INVPOS"), ("INVTRAN", "INVTRANLIST/*//INVTRAN"))
    ):
        raise InputError(tr("{file} is a damaged OFX file: an end tag is missing.", file=name))
    reader = _OfxReader(name, root)
    return list(map(reader.read_report, statements))


class _OfxReader:
    def __init__(self, name: str, root: Element) -> None:
        self._name = name
        infos = map(self._make_record, root.iterfind(".//SECLIST/*"))
        self._infos = {info.get_text("UNIQUEID"): info for info in infos}
        self._assets: dict[str, Asset] = {}

    def read_report(self, statement: Element) -> AccountReport:
        header = self._make_record(statement, "*", "INVACCTFROM/*", "INVTRANLIST/*")
        currency = header.get_text("CURDEF")
        positions = list(map(self._make_record, statement.iterfind("INVPOSLIST/*")))
        transactions = [
            self._make_record(element)
            for element in statement.iterfind("INVTRANLIST/*")
            if element.tag not in ("DTSTART", "DTEND")
        ]
        rates = {}
        for record in (*transactions, *positions):
            # With ORIGCURRENCY instead of CURRENCY, the amounts are already converted to CURDEF.
            record.currency = record.get_text("CURSYM") if "CURRENCY" in record.fields else ""
            record.currency = record.currency or currency
            record.asset = self._find_asset(record, currency)
        for record in positions:
            self._read_position(record, header.get_optional_date("DTASOF"))
            if record.get_text("CURSYM") and (rate := record.get_number("CURRATE")) > 0:
                rates[record.get_text("CURSYM")] = rate
        for record in transactions:
            if not record.get_text("REVERSALFITID"):
                self._read_transaction(record)
        _cancel_reversals(transactions)
        counted = [record for record in transactions if record.status is RowStatus.COUNTED]
        _read_splits([record for record in counted if record.tag == "SPLIT" and record.asset])
        _orient_option_closures(counted)
        is_401k = any(element.tag.startswith("INV401K") for element in statement.iter())
        return AccountReport(
            AccountText(header.get_text("ACCTID"), type_text="401(k)" if is_401k else ""),
            currency,
            header.get_optional_date("DTASOF"),
            [header.get_optional_date("DTSTART"), header.get_optional_date("DTEND")],
            [*positions, *self._read_cash(statement, currency, positions or counted)],
            transactions,
            rates,
        )

    def _make_record(self, element: Element, *paths: str) -> Record:
        """Return a record of the elements at `paths`, or by default of all descendants."""
        assert isinstance(element, SourceElement)
        leaves = [leaf for path in paths for leaf in element.iterfind(path)] or [*element.iter()]
        # The first occurrence of a tag takes precedence: an option's ID precedes its underlying's.
        fields = {leaf.tag: (leaf.text or "").strip() for leaf in reversed(leaves)}
        return Record(self._name, element.tag, element.line, fields)

    def _find_asset(self, record: Record, default_currency: str) -> Asset | None:
        if not (code := record.get_text("UNIQUEID")):
            return None
        if code not in self._assets:
            info = self._infos.get(code, record)
            symbol, name = info.get_text("TICKER"), info.get_text("SECNAME")
            currency = record.get_text("CURSYM") or default_currency
            security = parse_security(symbol, name, code, "", currency)
            if "DEBT" in info.tag:
                asset_class = AssetClass.BOND
            elif "OPT" in info.tag:
                asset_class = AssetClass.OPTION
            else:
                asset_class = classify_asset(
                    symbol, name, "", has_ticker=bool(security.symbol), has_maturity=False
                )
                # A fund may be named after the bonds or the cash that it holds.
                is_at_par = record.get_number("UNITPRICE", default=1) in (0, 1)
                if not (is_at_par if asset_class is AssetClass.CASH else "OTHER" in info.tag):
                    asset_class = AssetClass.STOCK
            self._assets[code] = Asset(security, asset_class)
        return self._assets[code]

    def _check_price(self, record: Record, units: float, amount: float) -> float:
        assert record.asset
        multipliers: Sequence[float] = _PRICE_MULTIPLIERS.get(record.asset.asset_class, [1])
        info = self._infos.get(record.get_text("UNIQUEID"), record)
        if contract_size := info.get_number("SHPERCTRCT", default=0):
            multipliers = [contract_size, *multipliers]
        return record.check_price(units, record.get_number("UNITPRICE"), amount, multipliers)

    def _read_position(self, record: Record, statement_date: date | None) -> None:
        if not record.asset:
            record.mark_unresolved()
            return
        units, value = record.get_number("UNITS", default=None), record.get_number("MKTVAL")
        if units < 0 or record.get_text("POSTYPE") == "SHORT":
            units, value = -abs(units), -abs(value)
        day = record.get_optional_date("DTPRICEASOF") or statement_date
        record.set_position(units, self._check_price(record, units, value), value, day)

    def _read_transaction(self, record: Record) -> None:
        if record.tag == "RETOFCAP" and record.asset and (total := record.get_number("TOTAL")) > 0:
            record.entries = [_make_entry(record, 0, EntryType.CAPITAL_RETURN, amount=total)]
        elif record.tag in _NO_SHARE_TAGS or record.get_number("UNITS") == 0:
            record.is_income = record.tag == "INCOME"
            record.set_outcome(FormatCode.RECORD_MOVES_NO_SHARES())
        elif not record.asset:
            record.mark_unresolved()
        elif record.tag.startswith(("BUY", "SELL", "REINVEST")):
            self._read_trade(record)
        elif record.tag == "TRANSFER":
            self._read_transfer(record)
        elif record.tag == "CLOSUREOPT":
            units = record.get_number("UNITS", default=None)
            record.entries = [_make_entry(record, units, EntryType.TRADE, amount=0)]
        elif record.tag != "SPLIT":
            record.mark_unresolved()

    def _read_trade(self, record: Record) -> None:
        units, total = record.get_number("UNITS", default=None), record.get_number("TOTAL")
        sign = -1 if record.tag.startswith("SELL") else 1
        # Some brokers omit signs. A correction has the opposite sign in both units and total.
        if units * sign < 0 and (total * sign > 0 or record.tag == "REINVEST"):
            sign = -sign
        total = abs(total) or math.nan  # Brokers write 0 for an unknown total.
        charges = sum(abs(record.get_number(tag, default=0)) for tag in _CHARGE_TAGS)
        price = self._check_price(record, units, total - sign * charges)
        if record.is_consistent is False and (interest := record.get_number("ACCRDINT", default=0)):
            total -= abs(interest)
            price = self._check_price(record, units, total - sign * charges)
        if math.isnan(total) and price:
            total = abs(units) * price + sign * charges
        action = record.get_text("BUYTYPE", "SELLTYPE", "OPTBUYTYPE", "OPTSELLTYPE")
        record.is_short = action in ("SELLSHORT", "BUYTOCOVER", "SELLTOOPEN", "BUYTOCLOSE")
        record.entries = [_make_entry(record, sign * abs(units), EntryType.TRADE, price, total)]

    def _read_transfer(self, record: Record) -> None:
        units = record.get_number("UNITS", default=None)
        record.is_short = record.get_text("POSTYPE") == "SHORT"
        if direction := record.get_text("TFERACTION"):
            units = abs(units) if (direction == "IN") != record.is_short else -abs(units)
        # AVGCOSTBASIS is per share at some brokers and a total at others, so it is used only if
        # exactly one of the two readings is near the value.
        value = abs(units) * self._check_price(record, units, math.nan)
        stated_cost = abs(record.get_number("AVGCOSTBASIS", default=0))
        costs = [
            cost
            for cost in {stated_cost, stated_cost * abs(units)}
            if value / _MAX_COST_TO_PRICE_RATIO < cost < value * _MAX_COST_TO_PRICE_RATIO
        ]
        cost = costs[0] if len(costs) == 1 else math.nan
        record.entries = [_make_entry(record, units, EntryType.TRANSFER, amount=cost)]

    def _read_cash(
        self, statement: Element, currency: str, others: Sequence[Record]
    ) -> list[Record]:
        """Return the cash balance, unless it is a money market fund among `others`."""
        elements = statement.findall("INVBAL") or statement.findall("INV401KBAL[CASHBAL]")
        if not elements:
            return []
        record = self._make_record(elements[0], "*")
        record.currency = currency
        cash = record.get_number("AVAILCASH", "CASHBAL", default=0)
        margin = record.get_number("MARGINBALANCE", default=0)
        fund_values: defaultdict[Asset | None, float] = defaultdict(float)
        for other in others:
            if other.asset and other.asset.asset_class is AssetClass.CASH:
                value = other.holding.position_row.value if other.holding else 0
                fund_values[other.asset] += value + sum(entry.quantity for entry in other.entries)
            elif other.holding and other.holding.position_row.price == 1:
                fund_values[other.asset] += other.holding.position_row.value
        # AVAILCASH includes sweep funds, which some brokers also list as positions.
        values = [*fund_values.values(), sum(fund_values.values())]
        is_fund = cash > 0 and any(math.isclose(cash, value, abs_tol=0.01) for value in values)
        # AVAILCASH covers all sub-accounts, but only a negative one shows that it includes a debt.
        margin = margin if cash == 0 or margin < 0 < cash else 0
        record.set_cash(margin if is_fund else cash + margin)
        if is_fund and not margin:
            record.set_outcome(FormatCode.RECORD_CASH_IS_FUND())
        return [record]


def _make_entry(
    record: Record, units: float, entry_type: EntryType, price: float = 0, amount: float = math.nan
) -> Entry:
    day = record.get_date("DTTRADE")
    return Entry(day, units, entry_type, price, amount, record.get_text("FITID"))


def _cancel_reversals(transactions: Sequence[Record]) -> None:
    """Ignore each reversal and the transaction that its REVERSALFITID names."""
    active_by_id = defaultdict(list)
    reversals = []
    for record in transactions:
        if record.get_text("REVERSALFITID"):
            reversals.append(record)
        else:
            active_by_id[record.get_text("FITID")].append(record)
    for record in reversals:
        originals = active_by_id.get(record.get_text("REVERSALFITID"))
        if originals or record.tag in _NO_SHARE_TAGS:
            for original in originals or [record]:
                original.cancel(record)
        else:
            record.set_outcome(FormatCode.RECORD_REVERSES_UNKNOWN(), RowStatus.UNRESOLVED)


def _read_splits(splits: Sequence[Record]) -> None:
    """Set the entries of `splits`, which take effect before the other transactions of their day.

    OLDUNITS is a balance, and includes shares bought before the period. Each sub-account has its
    own split, so the balance is the sum over the day's splits.
    """
    balances: defaultdict[object, float] = defaultdict(float)
    seen_keys = set()
    for record in splits:
        old, new = (record.get_number(tag, default=0) for tag in ("OLDUNITS", "NEWUNITS"))
        if record.get_text("SUBACCTSEC") == "SHORT":
            old, new = -abs(old), -abs(new)
        entry = replace(_make_entry(record, new - old, EntryType.SPLIT), order=-1)
        key = record.asset, entry.day
        numerator, denominator = map(record.get_number, ("NUMERATOR", "DENOMINATOR"))
        record.is_short = old < 0
        if old and new:
            balances[key] += old
            record.entries = [entry]
        elif key in seen_keys:
            record.set_outcome(FormatCode.RECORD_REPEATED())
        elif numerator > 0 and denominator > 0 and numerator != denominator:
            ratio = numerator / denominator
            record.entries = [replace(entry, quantity=ratio, type=EntryType.SPLIT_RATIO)]
        else:
            record.mark_unresolved()
        seen_keys.add(key)
    for record in splits:
        day = record.get_date("DTTRADE")
        if record.entries and (balance := balances.pop((record.asset, day), None)) is not None:
            record.entries = [Entry(day, balance, EntryType.BALANCE, order=-2), *record.entries]


def _orient_option_closures(transactions: Sequence[Record]) -> None:
    """Give each CLOSUREOPT the sign that closes its position, which UNITS does not show."""
    closures = [record for record in transactions if record.tag == "CLOSUREOPT" and record.entries]
    net_units: defaultdict[Asset | None, float] = defaultdict(float)
    for record in transactions:
        if record.tag != "CLOSUREOPT":
            net_units[record.asset] += sum(entry.quantity for entry in record.entries)
    for record in closures:
        record.is_short = record.get_text("OPTACTION") == "ASSIGN" or net_units[record.asset] < 0
        units = abs(record.entries[0].quantity) * (1 if record.is_short else -1)
        record.entries = [replace(record.entries[0], quantity=units)]
