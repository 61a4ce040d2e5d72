"""Tests of plan export as a PDF report and as CSV."""

from dataclasses import replace

import pandas as pd
import pypdfium2
import pytest
from PySide6.QtGui import QPainter, QPdfWriter

from stockmap import InputError, build_map
from stockmap.broker_import.reader import parse_tickers
from stockmap.model.asset_class import AssetClass
from stockmap.model.messages.message import format_sentences
from stockmap.model.portfolio import Portfolio
from stockmap.model.report_details import ReportDetails
from stockmap.model.tax_profile import TAX_PRESETS
from stockmap.rendering.fonts import find_font_warning
from stockmap.rendering.pdf_layout import PdfPageLayout, TableRow
from stockmap.rendering.pdf_tables import build_holding_rows
from stockmap.services.report_data import iter_tax_notes
from stockmap.utils.locales import use_locale
from tests.factories.households import (
    ACCOUNTS,
    get_household_map,
    make_holding,
    make_household,
    make_other_asset,
)
from tests.factories.markets import make_market

pytestmark = pytest.mark.filterwarnings("ignore:No installed font")


def read_pages(path):
    with pypdfium2.PdfDocument(path) as document:
        texts = [" ".join(page.get_textpage().get_text_range().split()) for page in document]
        return texts, tuple(map(round, document[0].get_size()))


@pytest.mark.parametrize(("paper", "size"), [("a4", (595, 842)), ("letter", (612, 792))])
def test_report_content_is_extractable_text(qapp, tmp_path, paper, size):
    prices, listing = make_market(day_count=1100)
    listing.loc["AAX", "name"] = "<b>R&D</b> office"
    stock_map = build_map(prices, listing, offline=True)
    plan = stock_map.plan(parse_tickers("AAX 900 shares, AEX 300 shares"), invest=5_000, sell=0.2)
    stock_map.export(plan, tmp_path / "r.pdf", paper)
    pages, page_size = read_pages(tmp_path / "r.pdf")
    text = " ".join(pages)
    assert page_size == size
    assert 3 <= len(pages) <= 4
    for expected_text in (
        "A plan for",
        "<b>R&D</b> office",
        f"{plan.before.volatility:.1%} → {plan.after.volatility:.1%}",
        "Loss in crashes",
        "The risk figures cover all of them",
        "Drawdown since",
        "The tax is unknown, because the cost basis",
        "Left in cash Return",
    ):
        assert expected_text in text
    assert "×" not in text  # the axis of a growth chart
    for order in plan.trades.itertuples():
        assert f"{order.action} {order.Index}" in pages[0]
        assert f"{abs(order.shares):,.0f} {order.price:.2f} {abs(order.amount):,.0f}" in pages[0]
        assert order.why in pages[0]


def export_text(stock_map, plan, directory, paper="a4"):
    stock_map.export(plan, directory / "r.pdf", paper)
    return " ".join(read_pages(directory / "r.pdf")[0])


def test_holdings_are_listed_by_account_with_gains_and_exclusions(qapp, tmp_path):
    stock_map = get_household_map()
    bond = make_other_asset("IRA", "Treasury 2030", 10, 9_000, AssetClass.BOND)
    portfolio = make_household(bond, make_holding("Brokerage", "NOPE", 5, value=500))
    text = export_text(stock_map, stock_map.plan(portfolio, sell=0.2), tmp_path)
    for expected_text in (
        "Brokerage, taxable 41,500 58.5% +10,000* AAX · Aax Works 300 30,000 42.3% +10,000",
        "AEX · Aex Works 100 10,000 14.1% unknown",
        "AIX · Aix Works 150 15,000 21.1% −1,000 Treasury 2030 (bond) 10 9,000",
        "Total 71,000 100.0% +10,000*",
        "Only where the cost basis is known",
        "The risk figures leave out 14% of the portfolio",
        "No price history in this analysis. NOPE 500",
        "at their stated value. Treasury 2030 9,000",
    ):
        assert expected_text in text


def test_orders_have_account_lots_gain_tax_and_fee(qapp, tmp_path):
    stock_map = get_household_map()
    portfolio = make_household()
    orders = {"AAX": -300, "ABX": 10}
    plan = stock_map.plan(portfolio, pinned=orders, sell=1, smallest=1e6, invest=1_000, fee=5)
    text = export_text(stock_map, plan, tmp_path)
    # 15% of the gain of 9,000 on the older lot, less the loss of 2,000 on the newer.
    for expected_text in (
        "Estimated tax (US) 1,050 USD",
        "Brokerage, taxable Deposit 1,000 USD of new money in this account.",
        "Sell AAX · Aax Works 250 100.00 25,000 +7,000 1,050 5",
        "Lot bought 1 Mar 2023, cost basis 12,000 100 −2,000",
        "Lot bought 1 Mar 2020, cost basis 6,000 150 +9,000",
        "IRA, tax-sheltered Sell AAX · Aax Works 50 100.00 5,000 0 5",
        "Total +7,000 1,050 15",
        "with the US preset of",
        "15% long term and 24% short term",
        "Not modelled: other brackets",
    ):
        assert expected_text in text

    plan = stock_map.plan(portfolio, pinned=orders, sell=1, tax=False)
    text = export_text(stock_map, plan, tmp_path)
    assert "This plan ignores tax." in text
    assert "Estimated tax" not in text


@pytest.mark.parametrize(
    ("preset", "expected_text"),
    [
        ("KR", "Gains on domestic stocks are exempt. Sales of domestic stocks are taxed at 0.2%."),
        ("UK", "3,000 GBP of gains is not taxed. Purchases of domestic stocks are taxed at 0.5%."),
    ],
)
def test_tax_notes_state_exemptions_and_transaction_taxes(preset, expected_text):
    plan = get_household_map().plan(make_household(), pinned={"AIX": -10}, sell=1, smallest=1e6)
    plan = replace(plan, tax_profile=TAX_PRESETS[preset])
    assert expected_text in format_sentences(iter_tax_notes(plan))


def test_report_without_orders_has_no_before_and_after(qapp, tmp_path):
    stock_map = get_household_map()
    plan = stock_map.plan(make_household())
    text = export_text(stock_map, plan, tmp_path)
    assert f"Volatility {plan.before.volatility:.1%} Loss in crashes" in text
    assert "Holdings Holding Shares" in text
    for unexpected_text in ("→", "The orders", "With the plan", "Walk-forward test", "Planned"):
        assert unexpected_text not in text


def test_report_of_a_first_investment(qapp, tmp_path):
    stock_map = get_household_map()
    text = export_text(stock_map, stock_map.plan(None, invest=10_000), tmp_path)
    assert "What you would own" in text
    assert "Holdings before" not in text


def test_long_tables_and_texts_flow_onto_further_pages(qapp, tmp_path):
    prices, listing = make_market(stock_count=160, day_count=300)
    tickers = prices.columns[::2].tolist()
    long_name = " ".join(f"name{n}" for n in range(80))
    listing.loc[tickers[0], "name"] = long_name
    stock_map = build_map(prices, listing, layout="pca", offline=True)
    details = ReportDetails(
        " ".join(f"title{n}" for n in range(30)),
        "<b>R&D</b> {name}",
        "i" * 700,
        "\n".join(f"Note {n}." for n in range(150)),
    )
    portfolio = Portfolio(account_records=ACCOUNTS, report_details=details).with_positions(
        *(make_holding("IRA", ticker, 1_000) for ticker in tickers)
    )
    orders = dict.fromkeys(tickers, -10)
    plan = stock_map.plan(portfolio, sell=0.5, pinned=orders, largest=1, smallest=1e9)
    text = export_text(stock_map, plan, tmp_path, "letter")
    assert all(f"Sell {ticker}" in text and text.count(f"{ticker} · ") == 2 for ticker in tickers)
    assert all(text.count(f"name{n} ") == 2 for n in range(80))
    assert all(f"Note{n}." in text.replace(" ", "") for n in range(150))
    assert details.title in text
    assert "Prepared for <b>R&D</b> {name}" in text
    assert details.adviser in text.replace(" ", "")
    assert "IRA, tax-sheltered (continued)" in text


def test_heading_of_last_row_is_on_the_page_of_that_row(qapp, tmp_path):
    path = tmp_path / "table.pdf"
    last_rows = [
        TableRow(["Heading", ""], is_group=True),
        TableRow(["Last", "1"]),
        TableRow(["Total", "1"], is_bold=True),
    ]
    page_counts = set()
    for row_count in range(28, 50):
        writer = QPdfWriter(str(path))
        with QPainter(writer) as painter:
            rows = [TableRow(["Row", "1"])] * row_count + last_rows
            PdfPageLayout(writer, painter, "").add_table(["Name", "Value"], rows)
        pages, _ = read_pages(path)
        page_counts.add(len(pages))
        assert "HeadingLast1Total" in pages[-1].replace(" ", ""), row_count
    assert page_counts == {1, 2}


def test_cash_row_is_translated():
    plan = get_household_map().plan(parse_tickers("AAX 900 shares, Cash $2,000"), sell=0.2)
    with use_locale("ja"):
        assert build_holding_rows(plan)[-2].cells[0] == "預り金 USD"


def test_report_details_must_be_strings():
    assert ReportDetails("a", "b").with_changes(title=None, client="") == ReportDetails("a")
    with pytest.raises(InputError, match="notes must be a string, got 5"):
        ReportDetails().with_changes(notes=5)


def test_korean_names_are_extractable_text(qapp, tmp_path):
    if find_font_warning("삼성전자"):
        pytest.skip("no Korean font is installed")
    prices, listing = make_market(day_count=300)
    stock_map = build_map(
        prices, listing.assign(name=[f"삼성전자{n}" for n in range(40)]), offline=True
    )
    stock_map.export(stock_map.plan(["AAX", "AEX"], sell=0.5), tmp_path / "r.pdf")
    assert "삼성전자0" in " ".join(read_pages(tmp_path / "r.pdf")[0])


def test_orders_csv_starts_with_ticker_and_escapes_formulas(tmp_path):
    prices, listing = make_market(day_count=300)
    stock_map = build_map(prices, listing.assign(name="=1+1"), offline=True)
    plan = stock_map.plan(parse_tickers("AAX 900 shares"), sell=0.2)
    stock_map.export(plan, tmp_path / "o.csv")
    table = pd.read_csv(tmp_path / "o.csv")
    assert table.columns[:4].tolist() == ["ticker", "shares", "price", "amount"]
    assert table["shares"].tolist() == plan.trades["shares"].tolist()
    assert set(table["name"]) == {"'=1+1"}
    with pytest.raises(InputError, match=r"must end in \.csv or \.pdf"):
        stock_map.export(plan, tmp_path / "o.docx")
