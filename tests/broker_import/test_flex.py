"""Interactive Brokers' Flex queries, and other XML."""

from datetime import date

import pytest

from stockmap import DateOrderError, InputError, read_holdings
from stockmap.broker_import.structured_reader import read_structured_statements
from stockmap.model.asset_class import AssetClass
from stockmap.model.ledger import EntryType, cancel_reversed_trades
from stockmap.services.inputs import PortfolioFiles, resolve_inputs
from stockmap.tabular.input_files import InputFile, find_input_files
from stockmap.tabular.parse_options import ParseOptions

KO = {"symbol": "KO", "conid": 1, "isin": "US1912161007", "currency": "USD", "fxRateToBase": 1}
SAP = {"symbol": "SAP", "conid": 2, "isin": "DE0007164600", "currency": "EUR", "fxRateToBase": 1.08}


def format_element(tag, security=KO, **attributes):
    pairs = (f'{name}="{value}"' for name, value in (security | attributes).items())
    return f"<{tag} {' '.join(pairs)}/>\n"


def format_position(quantity, price=60, security=KO, **attributes):
    defaults = {"position": quantity, "markPrice": price, "positionValue": quantity * price}
    return format_element("OpenPosition", security, **defaults | attributes)


def format_trade(quantity, tag="Trade", **attributes):
    defaults = {"quantity": quantity, "tradePrice": 60, "proceeds": -60 * quantity}
    return format_element(tag, tradeDate="20240115", **defaults | attributes)


def format_statement(account="U1", day="20240328", head="", **sections):
    body = "".join(f"<{tag}>{content}</{tag}>" for tag, content in sections.items())
    return f'<FlexStatement accountId="{account}" toDate="{day}">{head}{body}</FlexStatement>'


def format_file(*statements):
    body = f"<FlexStatements>{''.join(statements)}</FlexStatements>"
    return f"<FlexQueryResponse>{body}</FlexQueryResponse>"


def read_statements(*statements, day_first=None):
    file = InputFile.from_text("flex.xml", format_file(*statements))
    return read_structured_statements(file, 0, day_first)


def test_positions_file_is_read_and_routed_to_the_portfolio_importer(write_file):
    positions = format_position(45) + format_position(20, 180, SAP, listingExchange="IBIS")
    path = write_file(format_file(format_statement(OpenPositions=positions)), "flex.xml")
    assert read_holdings(path).shares == {"KO": 45, "SAP.DE": 20}
    assert isinstance(resolve_inputs([str(path)], None, None, ParseOptions()), PortfolioFiles)


@pytest.mark.parametrize(("second_lot", "expected"), [(15, [30, 15]), (10, [45])])
def test_lots_replace_their_summary_only_if_complete(second_lot, expected):
    lot = {"levelOfDetail": "LOT", "openDateTime": "2021-03-04;093000"}
    positions = (
        format_position(45, levelOfDetail="SUMMARY", costBasisMoney=2000)
        + format_position(30, costBasisMoney=1200, **lot)
        + format_position(second_lot, costBasisMoney=800, **lot)
    )
    (statement,), reconciliation = read_statements(format_statement(OpenPositions=positions))
    assert [item.position_row.quantity for item in statement.holdings] == expected
    assert sum(item.cost_basis for item in statement.holdings) == 2000
    assert statement.holdings[0].acquired == (date(2021, 3, 4) if len(expected) == 2 else None)
    assert list(reconciliation.rows.line) == [1, 2, 3]
    assert (reconciliation.rows.status == "counted").sum() == len(expected)


def test_account_details_rates_and_cash():
    information = format_element(
        "AccountInformation", {}, currency="USD", acctAlias="Pension", customerType="IRA-Roth"
    )
    cash = "".join(
        format_element("CashReportCurrency", {}, currency=currency, endingCash=amount)
        for currency, amount in (("BASE_SUMMARY", 392), ("USD", 500), ("EUR", -100))
    )
    (statement,), _ = read_statements(
        format_statement(
            head=information, OpenPositions=format_position(20, 180, SAP), CashReport=cash
        )
    )
    rows = [item.position_row for item in statement.holdings[1:]]
    assert [(row.currency, row.value) for row in rows] == [("USD", 500), ("EUR", -100)]
    assert (statement.currency, statement.rates_to_base) == ("USD", {"EUR": 1.08})
    assert (statement.account_text.name, statement.account_text.type_text) == (
        "Pension",
        "IRA-Roth",
    )


def test_asset_classes():
    positions = "".join(
        format_position(quantity, price, {"symbol": category}, assetCategory=category, **attributes)
        for category, quantity, price, attributes in [
            ("BOND", 10000, 98, {"positionValue": 9800, "multiplier": 1}),
            ("OPT", -2, 3, {"positionValue": -600, "multiplier": 100}),
            ("FUT", 1, 5000, {"positionValue": 250000, "multiplier": 50}),
        ]
    )
    (statement,), reconciliation = read_statements(format_statement(OpenPositions=positions))
    bond, option, future = statement.holdings
    assert (bond.asset_class, bond.position_row.value) == (AssetClass.BOND, 9800)
    assert (option.asset_class, option.position_row.value) == (AssetClass.OPTION, -600)
    assert "notional" in str(future.exclusion_reason)
    assert reconciliation.checks


def test_each_account_has_its_latest_positions_and_each_trade_once():
    trade = format_trade(10, transactionID=1)
    statements, _ = read_statements(
        format_statement(day="20240328", OpenPositions=format_position(10), Trades=trade),
        format_statement(day="20240327", OpenPositions=format_position(99), Trades=trade),
        format_statement("U2", OpenPositions=format_position(7)),
    )
    positions, history, other = statements
    assert [item.position_row.quantity for item in positions.holdings + other.holdings] == [10, 7]
    assert history.transaction_count == 1
    assert other.account_text.number == "U2"


def test_trades_are_counted_at_one_level_without_cancellations_or_currency_trades():
    trades = (
        format_trade(10, "Order", levelOfDetail="ORDER")
        + format_trade(10, levelOfDetail="EXECUTION", ibCommission=-1)
        + format_trade(-4, levelOfDetail="EXECUTION", netCash=239)
        + format_trade(4, "Lot", levelOfDetail="CLOSED_LOT")
        + format_trade(7, levelOfDetail="EXECUTION")
        + format_trade(-7, levelOfDetail="EXECUTION", buySell="BUY (Ca.)")
        + format_trade(900, levelOfDetail="EXECUTION", conid=9, assetCategory="CASH")
    )
    transfer = format_element("Transfer", date="20240201", direction="OUT", quantity=-2)
    (statement,), reconciliation = read_statements(
        format_statement(Trades=trades, Transfers=transfer)
    )
    (holding,) = statement.holdings
    entries = cancel_reversed_trades(holding.ledger.entries)
    assert entries["quantity"].tolist() == [10, -4, -2]
    assert entries["amount"][:2].tolist() == [601, 239]
    assert list(reconciliation.rows.index[reconciliation.rows.status == "counted"]) == [1, 2, 7]


def test_reverse_split_to_a_new_isin_continues_the_ledger():
    action = {"type": "RS", "dateTime": "20240210;202500"}
    prefix = "KO(US1912161007) SPLIT 1 FOR 20"
    actions = format_element(
        "CorporateAction",
        conid=5,
        isin="US5949181045",
        quantity=30,
        description=f"{prefix} (KO)",
        **action,
    ) + format_element(
        "CorporateAction",
        symbol="KO.OLD",
        quantity=-600,
        description=f"{prefix} (KO.OLD)",
        **action,
    )
    (statement,), _ = read_statements(
        format_statement(Trades=format_trade(600), CorporateActions=actions)
    )
    (holding,) = statement.holdings
    assert (holding.security.symbol, holding.security.code) == ("KO", "US5949181045")
    entries = holding.ledger.entries[["type", "quantity"]].tolist()
    assert entries == [(EntryType.TRADE, 600), (EntryType.SPLIT, -570)]


def test_ambiguous_date_order_is_asked():
    statement = format_statement(day="03/04/2024", OpenPositions=format_position(1))
    with pytest.raises(DateOrderError):
        read_statements(statement)
    assert read_statements(statement, day_first=True)[0][0].statement_date == date(2024, 4, 3)


def test_truncated_file_is_rejected(write_file):
    text = format_file(format_statement(OpenPositions=format_position(1)))
    for length in range(20, len(text), 23):
        with pytest.raises(InputError, match="truncated"):
            read_holdings(write_file(text[:length], "flex.xml"))


def test_entity_expansion_is_rejected(write_file):
    entities = "".join(f'<!ENTITY e{level + 1} "{f"&e{level};" * 10}">' for level in range(9))
    text = f'<?xml version="1.0"?><!DOCTYPE a [<!ENTITY e0 "text">{entities}]>'
    with pytest.raises(InputError, match="amplification"):
        read_holdings(write_file(text + format_file(format_statement("&e9;")), "flex.xml"))


@pytest.mark.parametrize(
    "text",
    [
        "<portfolio>\nAAPL\nKO\n</portfolio>",
        '\n<list name="a">\nAAPL\n',
        '<?xml version="1.0"?>\n<Workbook/>',
    ],
)
def test_other_xml_is_rejected(write_file, text):
    with pytest.raises(InputError, match="is XML"):
        read_holdings(write_file(text, "other.xml"))


def test_directory_yields_only_xml_files_that_are_statements(write_file):
    write_file("<settings/>", "files/settings.xml")
    path = write_file(format_file(), "files/flex.xml")
    assert [file.name for file in find_input_files(path.parent)] == ["flex.xml"]


def test_lots_and_trades_of_one_account_are_not_added(write_file):
    lot = format_position(10, levelOfDetail="LOT", openDateTime="20240115", costBasisMoney=601)
    positions = format_position(10, levelOfDetail="SUMMARY") + lot
    text = format_file(format_statement(OpenPositions=positions, Trades=format_trade(10)))
    lots = read_holdings(write_file(text, "flex.xml")).tax_lots
    assert lots[["ticker", "shares", "cost_basis"]].to_numpy().tolist() == [["KO", 10, 601]]
