"""Tests of tax, restricted accounts, board lots and stale prices in plans."""

import math
from dataclasses import replace
from datetime import date, timedelta

import numpy as np
import pandas as pd
import pytest

from stockmap import InputError, TaxProfile, build_map
from stockmap.broker_import.reader import parse_tickers
from stockmap.model.account import Account, TaxStatus
from stockmap.model.money import Money
from stockmap.model.portfolio import Portfolio
from stockmap.model.progress import run_to_completion
from stockmap.model.tax_lot import TaxLot
from stockmap.rebalancing.planner import compute_tax_curve
from stockmap.rebalancing.tax_formatting import format_sale_tax, format_tax_figure
from stockmap.utils.errors import BoardLotError, StalePricesError
from tests.factories.households import (
    ACCOUNTS,
    STATEMENT_DATE,
    get_household_map,
    make_holding,
    make_household_market,
    make_lot,
    make_other_asset,
)


def make_portfolio(*holdings, accounts=ACCOUNTS):
    return Portfolio(account_records=accounts).with_positions(*holdings)


def create_plan(*holdings, **keywords):
    """Plan on a market in which every price is 100, and AAX happens to do well in the crashes."""
    return get_household_map().plan(make_portfolio(*holdings), allow_harm=True, **keywords)


def get_sales(plan):
    return plan.orders.query("shares < 0").set_index(["account", "ticker"])["shares"].to_dict()


GAIN = make_holding("Brokerage", "AAX", make_lot(1_000, 2020, 20_000))


def test_sheltered_shares_are_sold_before_taxable_ones():
    plan = create_plan(GAIN, make_holding("IRA", "AAX", make_lot(500, 2020, 10_000)), sell=0.2)
    assert get_sales(plan) == {("IRA", "AAX"): -300}
    assert plan.estimated_tax == 0


def test_sale_takes_cheapest_lots_and_reports_their_tax():
    lots = make_lot(800, 2019, 16_000), make_lot(200, 2021, 18_000)
    plan = create_plan(make_holding("Brokerage", "AAX", *lots), sell=0.3, pinned={"AAX": -300})
    assert plan.lot_sales[["shares", "cost_basis", "realized_gain"]].to_numpy().tolist() == [
        pytest.approx([200, 18_000, 2_000]),
        pytest.approx([100, 2_000, 8_000]),
    ]
    assert plan.estimated_tax == pytest.approx(0.15 * 10_000)
    assert plan.holdings.find_position("Brokerage", "AAX").lots == (make_lot(700, 2019, 14_000),)


def test_loss_is_realised_to_offset_gain():
    loss = make_holding("Brokerage", "ABX", make_lot(15, 2021, 25_000))
    plan = create_plan(GAIN, loss, sell=0.2)
    assert plan.estimated_tax == 0
    assert plan.trades["why"]["ABX"].startswith("Its loss offsets the gains")


def test_loss_is_no_reason_for_sale_if_other_losses_cover_the_gains():
    gain = make_holding("Brokerage", "AIX", make_lot(10, 2020, 500))
    losses = [make_holding("Brokerage", t, make_lot(500, 2021, 90_000)) for t in ("AAX", "AEX")]
    plan = create_plan(gain, *losses, sell=0.2, pinned={"AIX": -10})
    assert (plan.trades["shares"][["AAX", "AEX"]] < 0).all()
    assert plan.offsetting_tickers == ()


def test_risk_contribution_is_reason_for_sale_despite_unmeasured_assets():
    holdings = GAIN, make_holding("Brokerage", "ABX", make_lot(300, 2020, 9_000))
    plan = create_plan(*holdings, make_other_asset("IRA", "Private fund", 1, 50_000), sell=0.1)
    assert plan.trades["why"]["AAX"].startswith("Of the holdings that can be measured, it is 77%")


@pytest.mark.parametrize("shares", [100, 100.5, 100.123456])
def test_fixed_orders_can_sell_whole_portfolio(shares):
    holdings = GAIN, make_holding("Brokerage", "AEX", make_lot(shares, 2020, 5_000))
    expected = {"AAX": -1_000, "AEX": -shares}
    plan = get_household_map().plan(make_portfolio(*holdings), sell=1, count=0, pinned=expected)
    assert plan.trades["shares"].to_dict() == expected


def test_fee_in_money_is_rejected_for_portfolio_of_weights():
    weights = {"AAX": 0.6, "AEX": 0.4}
    with pytest.raises(InputError, match="weights with no total"):
        get_household_map().plan(weights, sell=0.2, fee=5)
    assert get_household_map().plan(weights, sell=0.2, fee=1e-5, allow_harm=True).total_fees > 0


def test_unknown_cost_is_unknown_tax_and_does_not_look_free():
    unknown = make_holding("Brokerage", "AEX", 1_000)
    at_cost = make_holding("Brokerage", "AAX", make_lot(1_000, 2020, 100_000))
    sales = get_sales(create_plan(unknown, at_cost, sell=0.1))
    assert sales["Brokerage", "AAX"] < 3 * sales.get(("Brokerage", "AEX"), 0)
    plan = create_plan(unknown, sell=0.1)
    assert math.isnan(plan.estimated_tax)
    assert plan.orders.query("shares < 0")[["realized_gain", "tax"]].isna().all(axis=None)


def test_max_tax_selects_point_on_curve():
    plan = create_plan(GAIN, sell=0.3, goal="volatility")
    curve = run_to_completion(compute_tax_curve(plan), pd.DataFrame)
    assert curve.index[0] == 0
    assert (curve["tax"] <= curve.index + 1e-3).all()
    assert curve["volatility"].is_monotonic_decreasing
    assert 0.7 * curve.index[-1] < plan.estimated_tax < 0.95 * curve.index[-1]
    point = create_plan(GAIN, sell=0.3, goal="volatility", max_tax=curve.index[7])
    assert point.after.volatility == curve["volatility"].iloc[7]
    assert "within the limit on tax" in create_plan(GAIN, sell=0.3, max_tax=0).notes[0]
    with pytest.raises(InputError, match="need more tax than the 10 USD"):
        create_plan(GAIN, sell=0.3, max_tax=10, pinned={"AAX": -100})


def test_lot_that_soon_turns_long_term_is_noted():
    lot = TaxLot(1_000, STATEMENT_DATE - timedelta(330), Money(50_000, "USD"))
    warnings = create_plan(make_holding("Brokerage", "AAX", lot), sell=0.2).warnings
    assert any("long term" in warning for warning in warnings)


def test_stock_sold_at_loss_is_not_bought_back_in_any_account():
    loss = make_holding("Brokerage", "ABX", make_lot(10, 2021, 5_000))
    portfolio = create_plan(GAIN, loss, sell=0.1, smallest=1e6, pinned={"ABX": -10}).holdings
    keywords = {"invest": 20_000, "deposit_to": "IRA", "count": 40, "smallest": 0, "screens": False}
    assert "ABX" in get_household_map().plan(portfolio, tax=False, **keywords).trades.index
    assert "ABX" not in get_household_map().plan(portfolio, **keywords).trades.index


@pytest.mark.parametrize(
    ("name", "override", "expected"),
    [
        ("ACME 401(K) PLAN", None, True),
        ("403b", None, True),
        ("Account ...401", None, False),
        ("401k", False, False),
        ("IRA", True, True),
    ],
)
def test_restricted_account_buys_only_what_it_holds(name, override, expected):
    account = Account(name, TaxStatus.SHELTERED, restriction_override=override)
    holdings = make_holding(name, "AAX", 990), make_holding(name, "ABX", 10)
    plan = get_household_map().plan(make_portfolio(*holdings, accounts=(account,)), sell=0.2)
    assert account.is_restricted is expected
    assert (plan.orders.query("shares > 0")["ticker"].tolist() == ["ABX"]) is expected


@pytest.mark.parametrize("keywords", [{"sell": 0.2}, {"invest": 2_000}])
def test_restricted_account_without_capacity_names_its_limits(keywords):
    holdings = make_holding("401k", "AAX", 800), make_holding("401k", "ABX", 200)
    portfolio = make_portfolio(*holdings, accounts=(Account("401k", TaxStatus.SHELTERED),))
    note = get_household_map().plan(portfolio, **keywords).notes[0]
    assert "401k may buy only what it already holds, up to the maximum weight of 10%" in note
    assert get_household_map().plan(portfolio, largest=0.5, **keywords).trades["shares"]["ABX"] > 0


def build_exchange_map(format_ticker, lot=None):
    prices, listing = make_household_market()
    tickers = {ticker: format_ticker(index) for index, ticker in enumerate(prices)}
    listing = listing.rename(index=tickers).assign(**({"lot": lot} if lot else {}))
    return build_map(prices.rename(columns=tickers), listing, layout="pca", offline=True)


def test_orders_are_board_lots_except_sale_of_whole_holding():
    stock_map = build_exchange_map(lambda index: f"{7000 + index}.T")
    portfolio = parse_tickers("7000.T 9050 shares, 7004.T 137 shares")
    shares = stock_map.plan(portfolio, sell=0.3, allow_harm=True).trades["shares"]
    assert len(shares) > 3
    assert (shares % 100 == 0).all()
    portfolio = parse_tickers("7000.T 107 shares, 7004.T 9000 shares")
    plan = stock_map.plan(portfolio, sell=0.1, keep="7004.T", safeguards=False)
    assert plan.trades["shares"].tolist() == [-107, 100]


@pytest.mark.parametrize(("shares", "expected"), [(-505, True), (-500, False), (-5_050, False)])
def test_fixed_order_that_is_not_in_board_lots_has_warning(shares, expected):
    stock_map = build_exchange_map(lambda index: f"{7000 + index}.T")
    portfolio = parse_tickers("7000.T 5050 shares, 7004.T 5000 shares")
    plan = stock_map.plan(portfolio, sell=0.6, pinned={"7000.T": shares})
    assert any("7000.T is not in whole board lots" in text for text in plan.warnings) is expected


def test_star_market_order_has_minimum_and_then_single_shares():
    stock_map = build_exchange_map(lambda index: f"{688000 + index}.SS")
    plan = stock_map.plan(parse_tickers("688000.SS 9000 shares"), invest=87_700, allow_harm=True)
    assert plan.trades["shares"].min() >= 200
    assert plan.trades["shares"].sum() == 877


def test_unknown_board_lot_is_asked_for():
    portfolio = parse_tickers("0700.HK 90000 shares")

    def format_ticker(index):
        return f"{700 + index:04}.HK"

    with pytest.raises(BoardLotError) as error:
        build_exchange_map(format_ticker).plan(portfolio, sell=0.2, allow_harm=True)
    assert "0700.HK" in error.value.tickers
    shares = (
        build_exchange_map(format_ticker, lot=500)
        .plan(portfolio, sell=0.2, allow_harm=True)
        .trades["shares"]
    )
    assert len(shares) > 3
    assert np.all(shares % 500 == 0)


def test_statement_newer_than_prices_needs_consent():
    accounts = (replace(ACCOUNTS[0], statement_date=date(2025, 1, 31)),)
    portfolio = make_portfolio(GAIN, accounts=accounts)
    with pytest.raises(StalePricesError):
        get_household_map().plan(portfolio, sell=0.2)
    plan = get_household_map().plan(portfolio, sell=0.2, allow_stale_prices=True)
    assert any("31 Jan 2025" in warning for warning in plan.warnings)


@pytest.mark.parametrize(
    ("cost_basis", "expected_sale", "expected_total"),
    [
        (200_000, "Loss 30,000 USD, transaction tax 60 USD", "Transaction tax 60 USD"),
        (20_000, "Gain 24,000 USD, tax 3,660 USD", "Tax 3,660 USD"),
    ],
)
def test_transaction_tax_is_named_if_it_is_the_only_tax(cost_basis, expected_sale, expected_total):
    holding = make_holding("Brokerage", "AAX", make_lot(1_000, 2020, cost_basis))
    profile = TaxProfile.from_preset("US").with_changes(sale_tax_rate=0.002)
    plan = create_plan(holding, sell=0.3, pinned={"AAX": -300}, tax=profile)
    assert format_sale_tax(plan.account_orders[:1], plan) == expected_sale
    assert format_tax_figure(plan) == f"{expected_total} · US (edited)"
