"""OFX files, against the specification's meaning of each element."""

import math
import re
from datetime import date
from pathlib import Path

import pytest

from stockmap import InputError, read_holdings, read_prices
from stockmap.broker_import.structured_reader import read_structured_statements
from stockmap.model.asset_class import AssetClass
from stockmap.model.ledger import EntryType, to_epoch_day
from stockmap.model.messages.import_codes import ImportCode
from stockmap.services.inputs import PortfolioFiles, resolve_inputs
from stockmap.tabular.input_files import InputFile, find_single_file
from stockmap.tabular.parse_options import ParseOptions

OFX_DIRECTORY = Path(__file__).parent / "ofx"
SECURITIES = {
    "KO": ("STOCKINFO", "191216100", "COCA COLA CO"),
    "SPAXX": ("MFINFO", "31617H102", "FIDELITY GOVERNMENT MONEY MARKET"),
    "912810RW0": ("DEBTINFO", "912810RW0", "US Treasury 2047"),
    "KO250117C70": ("OPTINFO", "KO250117C70", "KO Jan 2025 70 Call"),
}


def format_id(ticker):
    return f"<SECID><UNIQUEID>{SECURITIES[ticker][1]}<UNIQUEIDTYPE>CUSIP</SECID>"


def format_transaction(tag, fields, ticker="KO", day="20240115", head=""):
    return f"<{tag}><INVTRAN><DTTRADE>{day}{head}</INVTRAN>{format_id(ticker)}{fields}</{tag}>\n"


def format_position(ticker, units, price, value, fields="<POSTYPE>LONG"):
    return (
        f"<POSOTHER><INVPOS>{format_id(ticker)}<UNITS>{units}<UNITPRICE>{price}<MKTVAL>{value}"
        f"{fields}</INVPOS></POSOTHER>\n"
    )


def format_file(transactions="", positions="", balances=""):
    infos = "".join(
        f"<{tag}><SECINFO>{format_id(ticker)}<SECNAME>{name}<TICKER>{ticker}</SECINFO></{tag}>"
        for ticker, (tag, _, name) in SECURITIES.items()
    )
    return (
        "<OFX><INVSTMTRS><DTASOF>20241231<CURDEF>USD<INVACCTFROM><ACCTID>77001</INVACCTFROM>\n"
        f"<INVTRANLIST><DTSTART>20240101<DTEND>20241231{transactions}</INVTRANLIST>"
        f"<INVPOSLIST>{positions}</INVPOSLIST>{balances}</INVSTMTRS><SECLIST>{infos}</SECLIST></OFX>"
    )


def read_text(text):
    return read_structured_statements(InputFile.from_text("file.ofx", text), 0)


def read_file(name):
    return read_structured_statements(find_single_file(OFX_DIRECTORY / name), 0)


def read_entries(transactions):
    (statement,), _ = read_text(format_file(transactions))
    return statement.holdings[0].ledger.entries


def sum_cash(statement):
    return sum(item.position_row.value for item in statement.holdings if not item.security)


PURCHASE = format_transaction("BUYSTOCK", "<UNITS>100<UNITPRICE>60<COMMISSION>8<TOTAL>-6008")


@pytest.mark.parametrize(
    ("name", "ko_shares"),
    [
        *((name, 30) for name in ("control", "unclosed", "self-closed")),
        *((name, 100) for name in ("journal", "version_230", "charset", "margin")),
    ],
)
def test_shares(name, ko_shares):
    assert read_holdings(OFX_DIRECTORY / f"{name}.ofx").shares == {"KO": ko_shares, "MSFT": 10}


def test_every_truncation_is_rejected():
    with pytest.raises(InputError, match="truncated"):
        read_holdings(OFX_DIRECTORY / "cut.qfx")
    text = (OFX_DIRECTORY / "whole.qfx").read_text().rstrip()
    for length in range(len(text) - 1, 10, -37):
        with pytest.raises(InputError, match="truncated"):
            read_text(text[:length])


@pytest.mark.parametrize("tag", ["INVTRANLIST", "BUYSTOCK", "INVPOSLIST", "POSOTHER", "INVSTMTRS"])
def test_aggregate_without_end_tag_is_rejected(tag):
    text = format_file(PURCHASE, format_position("KO", 100, 60, 6000))
    with pytest.raises(InputError, match="end tag is missing"):
        read_text(text.replace(f"</{tag}>", ""))


def test_xml_with_end_tags_entities_and_cdata():
    text = re.sub(r"<(\w+)>([^<\n]+)", r"<\1>\2</\1>", format_file(PURCHASE))
    text = text.replace("COCA COLA CO", "A&amp;B S&P <![CDATA[<CO>]]>")
    (statement,), _ = read_text(f'<?xml version="1.0"?>\n<?OFX OFXHEADER="200"?>\n{text}')
    assert statement.holdings[0].security.name == "A&B S&P <CO>"


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_encodings(write_file, encoding):
    text = format_file(PURCHASE).replace("COCA COLA CO", "Société Générale")
    (statement,), _ = read_structured_statements(
        find_single_file(write_file(text, "file.ofx", encoding)), 0
    )
    assert statement.holdings[0].security.name == "Société Générale"


def test_reversal_cancels_the_purchase():
    assert read_holdings(OFX_DIRECTORY / "reversal.ofx").shares == {"MSFT": 10}
    assert list(read_file("reversal.ofx")[1].rows.status) == ["ignored", "counted", "ignored"]


def test_reversal_cancels_the_purchase_of_an_earlier_download(write_file):
    text = (OFX_DIRECTORY / "reversal.ofx").read_text()
    start, end = text.rindex("<BUYSTOCK>"), text.rindex("</BUYSTOCK>") + len("</BUYSTOCK>")
    previous = read_holdings(write_file(text[:start] + text[end:], "earlier.ofx"))
    assert len(previous.shares) == 2
    assert read_holdings(OFX_DIRECTORY / "reversal.ofx", previous).shares == {"MSFT": 10}


def test_unclear_transactions_are_unresolved_unless_there_are_positions():
    transactions = (
        PURCHASE
        + format_transaction("BUYSTOCK", "<UNITS>5", head="<REVERSALFITID>1")
        + format_transaction("GIFT", "<UNITS>5")
    )
    rows = read_text(format_file(transactions))[1].rows
    assert list(rows.status) == ["counted", "unresolved", "unresolved"]
    assert list(rows.line) == [2, 3, 4]
    rows = read_text(format_file(transactions, format_position("KO", 100, 60, 6000)))[1].rows
    assert list(rows.status) == ["counted", "ignored", "ignored", "counted"]


@pytest.mark.parametrize(
    ("tag", "fields", "quantity", "amount"),
    [
        ("BUYSTOCK", "<UNITS>+010<UNITPRICE>60,5<COMMISSION>8<TOTAL>-613,00", 10, 613),
        ("BUYSTOCK", "<UNITS>10<UNITPRICE>60<FEES>8<TOTAL>0", 10, 608),
        ("BUYSTOCK", "<UNITS>-10<UNITPRICE>60<TOTAL>600", -10, 600),
        ("SELLSTOCK", "<UNITS>-10<UNITPRICE>60<COMMISSION>8<TOTAL>592", -10, 592),
        ("SELLMF", "<UNITS>10<UNITPRICE>60<TOTAL>600", -10, 600),
        ("REINVEST", "<TOTAL>-30<UNITS>0.5<UNITPRICE>60", 0.5, 30),
    ],
)
def test_trades(tag, fields, quantity, amount):
    (statement,), reconciliation = read_text(format_file(format_transaction(tag, fields)))
    (entry,) = statement.holdings[0].ledger.entries
    assert (entry["quantity"], entry["amount"]) == (quantity, amount)
    assert not statement.notes
    assert bool(reconciliation.checks) != fields.endswith("<TOTAL>0")


def test_history_has_references_and_the_stated_period():
    (statement,), _ = read_file("control.ofx")
    references = statement.holdings[1].ledger.entries["reference"]
    assert len(set(references) - {0}) == 2
    assert statement.date_range == tuple(map(to_epoch_day, (date(2024, 1, 1), date(2024, 12, 31))))
    assert list(statement.holdings[1].row_ids) == [1, 2]


def test_short_transfer():
    portfolio = read_holdings(OFX_DIRECTORY / "short_transfer.ofx")
    assert portfolio.shares == {"KO": 100, "MSFT": 10}
    assert portfolio.other_assets.iloc[0, 1:4].tolist() == ["TSLA", "short", -40]


def test_margin_debt():
    assert read_holdings(OFX_DIRECTORY / "margin.ofx").cash == {"USD": -5000}


def test_positions_in_one_account_and_trades_in_another():
    portfolio = read_holdings(OFX_DIRECTORY / "two_accounts.ofx")
    assert portfolio.shares == {"KO": 100, "MSFT": 10}
    assert len(portfolio.accounts) == 2


def test_old_units_include_shares_of_unknown_cost():
    lots = read_holdings(OFX_DIRECTORY / "old_units.ofx").tax_lots.query("ticker == 'KO'")
    assert lots.shares.tolist() == [200, 200]
    assert lots.cost_basis.tolist() == pytest.approx([math.nan, 6000], nan_ok=True)


def test_partial_history_gives_lots_to_the_positions(write_file):
    path = write_file(format_file(PURCHASE, format_position("KO", 130, 60, 7800)), "file.ofx")
    lots = read_holdings(path).tax_lots.sort_values("shares")
    assert lots.shares.tolist() == [30, 100]
    assert lots.cost_basis.tolist() == pytest.approx([math.nan, 6008], nan_ok=True)


@pytest.mark.parametrize(("stated_cost", "cost"), [(50, 5000), (5000, 5000), (500, math.nan)])
def test_transfer_cost_is_per_share_or_total(stated_cost, cost):
    fields = f"<UNITS>100<TFERACTION>IN<POSTYPE>LONG<AVGCOSTBASIS>{stated_cost}<UNITPRICE>60"
    entries = read_entries(format_transaction("TRANSFER", fields))
    assert entries["amount"] == pytest.approx([cost], nan_ok=True)


def test_splits_of_sub_accounts_share_one_balance():
    splits = "".join(
        format_transaction("SPLIT", f"<OLDUNITS>{old}<NEWUNITS>{2 * old}", day="20240610")
        for old in (200, 50)
    )
    assert read_entries(splits + PURCHASE)[["type", "quantity"]].tolist() == [
        (EntryType.TRADE, 100),
        (EntryType.BALANCE, 250),
        (EntryType.SPLIT, 200),
        (EntryType.SPLIT, 50),
    ]


def test_split_without_units_uses_its_ratio():
    split = format_transaction("SPLIT", "<OLDUNITS>0<NEWUNITS>0<NUMERATOR>5<DENOMINATOR>4")
    assert read_entries(split)[["type", "quantity"]].tolist() == [(EntryType.SPLIT_RATIO, 1.25)]


def test_expiry_closes_a_written_option():
    option = "KO250117C70"
    sale = "<UNITS>-2<UNITPRICE>3<TOTAL>600<OPTSELLTYPE>SELLTOOPEN"
    entries = read_entries(
        format_transaction("SELLOPT", sale, option)
        + format_transaction("CLOSUREOPT", "<OPTACTION>EXPIRE<UNITS>-2", option, "20240301")
    )
    assert entries[["quantity", "price"]].tolist() == [(-2, 300), (2, 0)]


def test_each_account_and_kind_has_a_statement():
    def summarize(name):
        return [(item.account_text.number, bool(item.date_range)) for item in read_file(name)[0]]

    assert summarize("two_accounts.ofx") == [("77001", False), ("77002", True)]
    assert summarize("whole.qfx") == [("00000000", False), ("00000000", True)]


def test_bonds_options_and_shorts_keep_their_stated_value():
    positions = (
        format_position("912810RW0", 10000, 98, 9800)
        + format_position("KO250117C70", 2, 3, 600)
        + format_position("KO", 40, 60, 2400, "<POSTYPE>SHORT<INV401KSOURCE>PRETAX")
    )
    (statement,), reconciliation = read_text(format_file(positions=positions))
    assert [
        (item.asset_class, item.position_row.quantity, item.position_row.value)
        for item in statement.holdings
    ] == [
        (AssetClass.BOND, 10000, 9800),
        (AssetClass.OPTION, 2, 600),
        (AssetClass.STOCK, -40, -2400),
    ]
    assert statement.statement_date == date(2024, 12, 31)
    assert statement.account_text.type_text == "401(k)"
    assert reconciliation.checks


def test_value_that_contradicts_the_units_is_reported():
    (statement,), reconciliation = read_text(
        format_file(positions=format_position("KO", 10, 60, 6000))
    )
    assert "COCA COLA CO" in str(statement.notes[0])
    assert not reconciliation.checks


@pytest.mark.parametrize(("tag", "currency"), [("CURRENCY", "CAD"), ("ORIGCURRENCY", "USD")])
def test_only_currency_changes_the_currency_of_amounts(tag, currency):
    position = format_position("KO", 10, 60, 600, f"<{tag}><CURRATE>0.75<CURSYM>CAD</{tag}>")
    (statement,), _ = read_text(format_file(positions=position))
    assert statement.holdings[0].position_row.currency == currency
    assert statement.rates_to_base == {"CAD": 0.75}


@pytest.mark.parametrize(
    ("available", "margin", "fund", "expected"),
    [
        (0, -5000, 0, -5000),
        (-5000, -5000, 0, -5000),
        (200, -50, 0, 150),
        (700, 700, 0, 700),
        (700, 0, 700, 700),
        (700, 0, 300, 1000),
        (700, -50, 700, 650),
    ],
)
def test_cash_and_debt_are_counted_once(available, margin, fund, expected):
    positions = format_position("KO", 10, 60, 600) + format_position("SPAXX", fund, 1, fund)
    balances = f"<INVBAL><AVAILCASH>{available}<MARGINBALANCE>{margin}</INVBAL>"
    (statement,), _ = read_text(format_file("", positions, balances))
    assert sum_cash(statement) == expected


def test_invalid_field_names_its_line():
    with pytest.raises(InputError, match="line 2: UNITS of BUYSTOCK must be a number, not 'ten'"):
        read_entries(format_transaction("BUYSTOCK", "<UNITS>ten"))


def test_bank_statement_is_rejected():
    with pytest.raises(InputError, match="bank account"):
        read_text("<OFX><STMTRS><CURDEF>USD</STMTRS></OFX>")


def test_file_of_unknown_kind_is_routed_to_the_portfolio_importer():
    path = OFX_DIRECTORY / "whole.qfx"
    assert isinstance(resolve_inputs([str(path)], None, None, ParseOptions()), PortfolioFiles)
    with pytest.raises(InputError, match="broker's statement"):
        read_prices(path)


def test_closed_position_is_ignored():
    positions = format_position("KO", 10, 60, 600) + format_position("912810RW0", 0, 0, 0)
    (statement,), reconciliation = read_text(format_file(positions=positions))
    assert len(statement.holdings) == 1
    assert list(reconciliation.rows.status) == ["counted", "ignored"]


def test_income_without_trades_or_positions_is_reported():
    income = format_transaction("INCOME", "<TOTAL>12")
    (statement,), _ = read_text(format_file(income, balances="<INVBAL><AVAILCASH>12</INVBAL>"))
    assert [item.exclusion_reason for item in statement.holdings] == [None, ImportCode.NO_TRADES()]
