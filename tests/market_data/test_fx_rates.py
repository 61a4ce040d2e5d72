"""Tests for downloading exchange rates and converting prices to a base currency."""

import numpy as np
import pandas as pd
import pytest

from stockmap import InputError, build_map
from stockmap.broker_import.reader import parse_tickers
from stockmap.market_data.fx_rates import fetch_missing_rates
from stockmap.model.fx_rates import FxRateHistory
from stockmap.model.messages.download_codes import DownloadCode
from stockmap.model.money import Money
from stockmap.model.progress import JobContext
from stockmap.model.universe import PriceHistory, build_universe
from stockmap.services.typed_input import parse_money, parse_plan_amount
from stockmap.stats.anomalies import PriceAnomaly
from stockmap.utils.errors import MissingRateError
from tests.factories.households import make_household, value_household
from tests.factories.markets import compute_cosine, make_market
from tests.mock_yahoo import make_random_closes

DATES = make_random_closes(day_count=60).index


def fetch_rates(*currencies, prices=None, offline=False, existing_rates=None):
    if prices is None:
        prices = pd.DataFrame({"A": 100.0}, DATES)
    universe = build_universe(PriceHistory(prices))
    return fetch_missing_rates(
        existing_rates or FxRateHistory(), currencies, universe, JobContext(offline)
    )


def test_cross_rates_use_usd_rates_that_are_requested_once(yahoo):
    krw_per_usd = make_random_closes(day_count=60) * 13
    yahoo.add_fx_rate("KRW", krw_per_usd)
    yahoo.add_fx_rate("EUR", pd.Series(0.9, DATES))
    for _ in range(2):
        rates = fetch_rates("KRW", "EUR", "USD")
        np.testing.assert_allclose(
            rates.compute_rates_at_close("KRW", "EUR", DATES, closes_late=False), 0.9 / krw_per_usd
        )
    assert yahoo.get_requested_symbols() == ["EUR=X", "KRW=X"]


def test_late_close_uses_next_day_rate_and_early_close_uses_same_day_rate(yahoo):
    today = pd.Timestamp.now("Europe/London").tz_localize(None).normalize()
    eur_per_usd = pd.Series(np.linspace(1, 1.1, 61), DATES.append(pd.DatetimeIndex([today])))
    yahoo.add_fx_rate("EUR", eur_per_usd)
    rates = fetch_rates("EUR")
    np.testing.assert_allclose(
        rates.compute_rates_at_close("USD", "EUR", DATES, closes_late=True), eur_per_usd[1:]
    )
    np.testing.assert_allclose(
        rates.compute_rates_at_close("USD", "EUR", DATES, closes_late=False), eur_per_usd[:-1]
    )


def test_us_listed_euro_cash_fund_has_low_volatility_in_euros(yahoo):
    rates_at_us_close = make_random_closes(5) / 100
    yahoo.add_fx_rate("EUR", rates_at_us_close.shift().dropna())
    fund_value_in_euros = make_random_closes(6) ** 0.01
    prices = pd.DataFrame(
        {"FXE": fund_value_in_euros / rates_at_us_close, "KO": make_random_closes(7)}
    ).iloc[1:-1]
    stock_map = build_map(prices, currency="EUR")
    assert stock_map.table()["volatility"]["FXE"] < 0.002
    assert stock_map.portfolio(["FXE"]).figures.volatility < 0.002


def test_short_gap_is_filled_and_long_gap_is_nan(yahoo):
    yahoo.add_fx_rate("EUR", pd.Series(0.5, DATES).drop([*DATES[:3], DATES[10], *DATES[20:40]]))
    usd_per_eur = fetch_rates("EUR").compute_rates_at_close("EUR", "USD", DATES, closes_late=False)
    assert np.isnan(usd_per_eur[:3]).all() and np.isnan(usd_per_eur[25:40]).all()
    assert (usd_per_eur[3:21] == 2).all() and (usd_per_eur[40:] == 2).all()


def test_bad_tick_is_dropped_and_devaluation_is_kept(yahoo):
    served_rates = pd.Series(10.0, DATES)
    served_rates.iloc[10] = 1
    served_rates.iloc[30:] = 20
    yahoo.add_fx_rate("ARS", served_rates)
    ars_per_usd = fetch_rates("ARS").compute_rates_at_close("USD", "ARS", DATES, closes_late=False)
    assert ars_per_usd.tolist() == [10] * 30 + [20] * 30


def test_rates_are_fetched_with_full_history(yahoo):
    yahoo.add_fx_rate("EUR", pd.Series(0.7, pd.bdate_range("2006", "2007")))
    assert fetch_rates("EUR").series_by_currency["EUR"].index[0].year == 2006


def test_rate_column_in_prices_requires_no_request(yahoo):
    rates = fetch_rates("EUR", prices=pd.DataFrame({"EURUSD=X": 1.25}, DATES))
    assert (rates.series_by_currency["EUR"] == 0.8).all()
    assert not yahoo.request_log


def test_failed_download_keeps_existing_rates(yahoo):
    existing_rates = FxRateHistory({"EUR": pd.Series(0.9, DATES[:40])})
    yahoo.inject_outage()
    rates = fetch_rates("EUR", existing_rates=existing_rates)
    assert rates.series_by_currency["EUR"].equals(existing_rates.series_by_currency["EUR"])
    assert rates.failures["EUR"].code == DownloadCode.OUTAGE.code


def test_base_currency_converts_returns_and_preserves_halt_detection(yahoo):
    rates_at_close = make_random_closes(9) / 100
    yahoo.add_fx_rate("EUR", rates_at_close.shift().dropna())
    prices = pd.DataFrame(
        {ticker: make_random_closes(seed) for seed, ticker in enumerate(["AAA", "SAP.DE", "STOP"])}
    )
    prices.iloc[100:160, 2] = prices.iloc[99, 2]
    prices = prices.iloc[:-1]
    stock_map = build_map(prices, currency="eur", frequency="daily")
    euro_prices = prices.mul(rates_at_close[:-1], axis=0)
    expected_similarity = compute_cosine(euro_prices["AAA"], prices["SAP.DE"])
    similarity = stock_map.similarities().loc["AAA", "SAP.DE"]
    assert similarity == pytest.approx(expected_similarity, abs=1e-4)
    returns = stock_map.dataset.returns
    assert (returns.anomalies[2] == PriceAnomaly.HALT).sum() == 60
    expected_return = euro_prices["STOP"].iloc[-1] / euro_prices["STOP"].iloc[0] - 1
    assert returns.compute_total_return(slice(2, 3))[0] == pytest.approx(expected_return, abs=1e-5)


@pytest.mark.parametrize(
    ("ticker", "base_currency", "offline", "expected_pattern"),
    [
        ("SAP.DE", "USD", True, "EUR to USD.*offline"),
        (
            "KO",
            "PEN",
            False,
            "^Cannot convert USD to PEN: no daily exchange rates are known. "
            "Yahoo has no exchange rates for PEN.$",
        ),
        ("KO", "euros", False, "not a currency code"),
        ("7203", "USD", False, "currency of 7203 is not known"),
        ("BP.L", "USD", False, f"GBP and USD on {DATES[-1]:%Y-%m-%d}"),
    ],
)
def test_conversion_error_reports_cause(yahoo, ticker, base_currency, offline, expected_pattern):
    yahoo.add_fx_rate("GBP", pd.Series(0.9, DATES[:40]))
    prices = pd.DataFrame({"A": make_random_closes(1, 60), ticker: make_random_closes(2, 60)})
    with pytest.raises(InputError, match=expected_pattern):
        build_map(prices, currency=base_currency, offline=offline)


def test_portfolio_error_names_the_currency_without_rates(yahoo):
    prices, listing = make_market()
    stock_map = build_map(prices, listing.assign(currency=["USD", "PEN"] * 20), layout="pca")
    with pytest.raises(MissingRateError, match=r"known. Yahoo has no exchange rates for PEN.$"):
        stock_map.plan(parse_tickers("AAX 10 shares, ABX 10 shares"), invest=100)


def test_amount_in_currency_without_rates_is_not_reported_as_a_syntax_error():
    assert parse_money("1000 PEN", "USD") == Money(1_000, "PEN")
    with pytest.raises(InputError, match=r"^No rate is known for PEN. Give the amount in USD.$"):
        parse_plan_amount("1000 PEN", value_household(make_household()))
