"""Statements that are newer than the prices."""

from dataclasses import replace
from datetime import date, timedelta

import pytest

from stockmap.model.account import Account
from stockmap.model.ledger import EntryType, Ledger, build_entries, to_epoch_day
from stockmap.model.money import Money
from stockmap.model.portfolio import Portfolio
from stockmap.model.position import Position, Quote
from stockmap.portfolio.stale_prices import build_stale_price_warnings, require_current_prices
from stockmap.portfolio.statement_prices import is_statement_newer
from stockmap.utils.errors import StalePricesError
from tests.factories.households import get_household_map, make_holding, value_household


def value_statement(days_after_prices, **fields):
    """Value a statement that prices AAX at 110 instead of 100, and an undated second account."""
    day = get_household_map().dataset.universe.last_date + timedelta(days_after_prices)
    accounts = Account("New", statement_date=day), Account("Undated")
    return value_household(
        Portfolio(account_records=accounts).with_positions(
            replace(make_holding("New", "AAX", 10, value=1_100), **fields),
            make_holding("Undated", "AAX", 5, value=400),
            make_holding("Undated", "AEX", 1, value=90),
        )
    )


@pytest.mark.parametrize(("day", "expected"), [(2, False), (5, False), (6, False), (7, True)])
def test_statement_is_newer_once_a_close_is_missing(day, expected):
    friday = date(2026, 7, 3)
    assert is_statement_newer(date(2026, 7, day), friday) is expected


def test_newer_statement_prices_the_ticker_in_every_account_and_plan_asks():
    valuation = value_statement(30)
    assert valuation.total_value == pytest.approx(15 * 110 + 100)
    assert any("prices in your statement" in str(warning) for warning in valuation.warnings)
    with pytest.raises(StalePricesError) as raised:
        require_current_prices(valuation)
    assert raised.value.statement_date - raised.value.price_date == timedelta(30)
    assert len(build_stale_price_warnings(valuation)) == 1


def test_current_prices_prevail():
    valuation = value_statement(0)
    require_current_prices(valuation)
    assert valuation.total_value == pytest.approx(1_600)
    assert not build_stale_price_warnings(valuation)


def test_later_typed_price_prevails():
    valuation = value_statement(30, quote=Quote(Money(120, "USD"), date(2100, 1, 1)))
    assert valuation.account_positions[0].base_value == pytest.approx(1_200)


def test_split_in_a_newer_statement_does_not_reprice_other_accounts():
    holding = make_holding("New", "AAX", 20, value=1_100)
    valuation = value_statement(30, shares=20, snapshot=holding.snapshot)
    assert [valued.base_value for valued in valuation.account_positions[:2]] == pytest.approx(
        [1_100, 500]
    )


@pytest.mark.parametrize(("days_after_prices", "expected"), [(20, 1_000), (-20, 10_000)])
def test_split_after_the_last_price_keeps_the_value(days_after_prices, expected):
    day = to_epoch_day(get_household_map().dataset.universe.last_date)
    types = [EntryType.TRANSFER, EntryType.SPLIT]
    entries = build_entries([day - 50, day + days_after_prices], [10, 90], types=types)
    position = Position("AAX").with_records(ledger=Ledger(entries.tobytes()))
    assert value_household(Portfolio((position,))).total_value == pytest.approx(expected)
