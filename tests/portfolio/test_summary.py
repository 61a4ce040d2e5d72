"""Tests of portfolio summaries and fund look-through."""

import numpy as np
import pandas as pd
import pytest

from stockmap import InputError, build_map
from stockmap.broker_import.reader import parse_tickers
from stockmap.model.messages.backtest_codes import BacktestCode
from stockmap.model.messages.message import format_sentences
from stockmap.model.messages.summary_codes import SummaryCode
from tests.factories.markets import make_market

PRICES, LISTING = make_market(day_count=600)
PRICES.index = pd.bdate_range(end=pd.Timestamp.now().normalize(), periods=600, name="Date")
AVERAGE_PRICES = (1 + PRICES.pct_change().mean(axis=1).fillna(0)).cumprod() * 100


@pytest.fixture(scope="module")
def map_with_funds():
    fund_prices = {
        f"F{letter}": AVERAGE_PRICES**0.8 * PRICES[f"A{letter}X"] ** 0.2 for letter in "ABC"
    }
    fund_listing = pd.DataFrame(
        {"name": "Some Fund", "sector": "Financials", "type": "fund"}, list(fund_prices)
    )
    return build_map(PRICES.assign(**fund_prices), pd.concat([LISTING, fund_listing]))


def test_summary_reports_top_risk_correlated_group_and_best_fit():
    stock_map = build_map(PRICES, LISTING, offline=True)
    holdings = {"AAX": 0.5, "AEX": 0.2, "AIX": 0.2, "ABX": 0.1}
    summary = stock_map.summary(holdings)
    analysis = stock_map.portfolio(holdings)
    assert analysis.groups in ([["AAX", "AEX", "AIX"]], [["AAX", "AIX", "AEX"]])
    assert (
        summary.sentences[0]
        == f"AAX is 50% of your money and {analysis.risk_shares['AAX']:.0%} of your risk."
    )
    top_risk, group_risk, fit = summary.messages
    assert top_risk == SummaryCode.TOP_RISK(
        names=["AAX"], weight=0.5, risk=analysis.risk_shares["AAX"]
    )
    assert group_risk.code == SummaryCode.GROUP_RISK.code
    assert group_risk.arguments["names"] == tuple(analysis.groups[0])
    assert fit.arguments["benchmark"] == BacktestCode.SECTOR_AVERAGE(sector="Energy")
    assert summary.benchmark_name == BacktestCode.UNIVERSE_AVERAGE()
    assert "are largely one bet" in summary.sentences[1]
    assert "the list's Energy stocks" in summary.sentences[2]
    assert summary.sectors.loc["Energy"].tolist() == pytest.approx([0.9, 0.25])
    assert summary.sectors.loc["Utilities"].tolist() == [0, 0.25]
    portfolio_returns = PRICES.pct_change()[list(holdings)] @ pd.Series(holdings)
    benchmark_returns = AVERAGE_PRICES.pct_change()
    assert summary.beta == pytest.approx(
        portfolio_returns.cov(benchmark_returns) / benchmark_returns.var(), 1e-4
    )


def test_direct_and_fund_holdings_sum_to_one_exposure(map_with_funds, yahoo):
    yahoo.add_stock(
        "FA",
        type="ETF",
        top_holdings={"AAX": 0.2, "ABX": 0.1},
        sector_weights={"energy": 0.6, "financial_services": 0.4},
    )
    yahoo.add_stock(
        "FB",
        type="ETF",
        top_holdings={"AAX": 0.05},
        sector_weights={"realestate": 1},
        bond_weight=0.5,
    )
    yahoo.add_stock(
        "SPY", AVERAGE_PRICES, type="ETF", sector_weights={"technology": 0.3, "energy": 0.7}
    )
    holdings = {"AAX": 0.1, "FA": 0.4, "FB": 0.3, "FC": 0.2}
    assert map_with_funds.summary(holdings).unknown.tolist() == [1, 1, 1]
    assert not yahoo.request_log

    summary = map_with_funds.summary(holdings, ask_yahoo=True)
    assert summary.exposures.loc["AAX", ["total", "direct"]].tolist() == pytest.approx([0.195, 0.1])
    assert (
        summary.sentences[0]
        == "AAX is at least 20% of your money: 10% directly, and the rest through FA and FB."
    )
    assert summary.unknown.to_dict() == pytest.approx({"FA": 0.7, "FB": 0.45, "FC": 1})
    expected = {
        "Energy": 0.34,
        "Financials": 0.16,
        "Real Estate": 0.15,
        "Bonds": 0.15,
        "Not known": 0.2,
    }
    assert summary.sectors["portfolio"][list(expected)].to_dict() == pytest.approx(expected)
    assert summary.sectors["benchmark"]["Energy"] == pytest.approx(0.7)
    sector_weights = summary.look_through.compute_sectors_with_fund_rows(["FA", "FC"])
    assert sector_weights[["The fund FC", "Not known"]].tolist() == pytest.approx([0.2, 0])
    assert summary.benchmark == "the S&P 500 (SPY)"
    assert set(yahoo.get_requested_symbols("fund")) == {"FA", "FB", "FC", "SPY"}

    yahoo.request_log.clear()
    yahoo.inject_outage()
    yahoo.advance_days(40)
    assert map_with_funds.summary(holdings, ask_yahoo=True).exposures.equals(summary.exposures)


def test_single_fund_is_not_reported_as_concentrated(map_with_funds):
    summary = map_with_funds.summary(["FA"])
    assert not map_with_funds.portfolio(["FA"]).has_meaningful_bets
    assert "a fund, which spreads it" in summary.sentences[0]
    assert not any("bet" in sentence for sentence in summary.sentences)
    assert summary.sectors.index.tolist() == ["Not known"]
    assert not map_with_funds.plan(["FA"], sell=0.2).trades["why"].str.contains("nothing in").any()


@pytest.mark.parametrize(
    "text",
    [
        "Some Fund\nFund Holdings as of,May 9\n\nTicker,Name,Sector,Asset Class,Weight (%)\n"
        "AAX,Aax Works,Energy,Equity,60\nBBX,Bbx Works,Financials,Equity,30\n"
        "USD,USD CASH,Cash and/or Derivatives,Cash,10",
        "Ticker;Name;Gewicht\nAAX;Aax Works;60,00%\nBBX;Bbx Works;30,00%\n"
        "CASH;Cash;10,00%\nTotal;;100,00%",
        "Holding Ticker,Name,Weight\nAAX,Aax Works,0.6\nBBX,Bbx Works,0.3\nCASH,Cash,0.1",
        "Symbol,Name,Market Value\nAAX,Aax Works,600\nBBX,Bbx Works,300\nCASH,Cash,100",
    ],
)
def test_fund_holdings_file_is_used_for_look_through(map_with_funds, tmp_path, text):
    path = tmp_path / "fund.csv"
    path.write_text(text)
    summary = map_with_funds.summary({"AAX": 0.5, "FA": 0.5}, funds={"fa": path})
    assert summary.exposures["total"].to_dict() == pytest.approx({"AAX": 0.8, "BBX": 0.15})
    assert summary.unknown["FA"] == pytest.approx(0)
    assert summary.sectors["portfolio"][["Energy", "Cash"]].tolist() == pytest.approx([0.8, 0.05])


def test_partial_holdings_file_matches_by_name_and_leaves_remainder_unknown(
    map_with_funds, tmp_path
):
    path = tmp_path / "top.csv"
    path.write_text("Name,% of fund\nAAX WORKS INC,7.5\nFar Away Ltd,2.5")
    summary = map_with_funds.summary({"AAX": 0.5, "FA": 0.5}, funds={"FA": path})
    assert summary.exposures["total"].to_dict() == pytest.approx(
        {"AAX": 0.5375, "Far Away Ltd": 0.0125}
    )
    assert (
        format_sentences(summary.unknown_messages) == "The companies are not known for 90% of FA."
    )
    path.write_text("Date,Close\n2024-01-02,5")
    with pytest.raises(InputError, match="does not list a fund's holdings"):
        map_with_funds.summary(["FA"], funds={"FA": path})
    with pytest.raises(InputError, match="FB, which is not held"):
        map_with_funds.summary(["FA"], funds={"FB": path})


def test_summary_reports_changes_since_previous_map():
    holdings = parse_tickers("AAX 100 shares, ABX 50 shares")
    previous_map = build_map(PRICES.iloc[:-30], LISTING, offline=True)
    assert previous_map.summary(holdings).changes == ""
    changes = (
        build_map(PRICES, LISTING, previous=previous_map, offline=True).summary(holdings).changes
    )
    previous_value, current_value = PRICES[["AAX", "ABX"]].iloc[[-31, -1]] @ np.array([100, 50])
    direction = "up" if current_value > previous_value else "down"
    change = abs(current_value / previous_value - 1)
    assert f"{direction} {change:.1%} ({abs(current_value - previous_value):,.0f} USD)" in changes
    assert f"{PRICES.index[-31]:%b %Y}" in changes


def test_nested_fund_is_not_counted_as_company(map_with_funds, tmp_path):
    outer_path = tmp_path / "a.csv"
    outer_path.write_text(
        "Ticker,Name,Sector,Asset Class,Weight (%)\nFB,Some ETF,Financials,Equity,50\n"
        "IVV,iShares Core ETF,Financials,Equity,30\nAGG,iShares Bonds,Corporates,Fixed Income,20"
    )
    inner_path = tmp_path / "b.csv"
    inner_path.write_text("Ticker,Weight (%)\nAAX,100")
    summary = map_with_funds.summary(
        {"FA": 0.9, "FB": 0.1}, funds={"FA": outer_path, "FB": inner_path}
    )
    assert summary.exposures["total"].to_dict() == pytest.approx({"AAX": 0.55})
    assert summary.unknown["FA"] == pytest.approx(0.3)
    assert "Financials" not in summary.sectors.index


@pytest.mark.parametrize(
    ("market_cap", "expected_label"), [(1e9, "Market"), (np.nan, "Equal weight")]
)
def test_sector_column_is_called_market_only_if_weighted_by_market_value(
    market_cap, expected_label
):
    stock_map = build_map(PRICES, LISTING.assign(market_cap=market_cap), offline=True)
    sectors = stock_map.summary(["AAX", "ABX"]).labelled_sectors
    assert sectors.columns.tolist() == ["Portfolio", expected_label]
