"""Tests for anomaly masking, trading calendars and volatility of cleaned returns."""

import numpy as np
import pandas as pd
import pytest

from stockmap import build_map
from stockmap.mapping.data_report import build_data_report
from stockmap.model.messages.price_codes import PriceCode
from stockmap.stats.anomalies import PriceAnomaly
from stockmap.utils.errors import InputError
from tests.factories.markets import build_test_dataset, compute_similarities, make_market

PRICES, _ = make_market(24, 1250)
PRICES = PRICES.add_suffix(".L")  # London prices can be quoted in pence or in pounds.
CLEAN_SIMILARITIES = compute_similarities(PRICES)
ANOMALY_DAY = 700


def make_scaled_prices(days, factor):
    prices = PRICES.copy()
    prices.iloc[days, 0] *= factor
    return prices


def make_halted_prices(days):
    prices = PRICES.copy()
    prices.iloc[ANOMALY_DAY : ANOMALY_DAY + days, 0] = prices.iloc[ANOMALY_DAY - 1, 0]
    return prices


ANOMALY_CASES = {
    "3:2 split": (make_scaled_prices(slice(ANOMALY_DAY), 1.5), PriceAnomaly.JUMP),
    "4:1 split": (make_scaled_prices(slice(ANOMALY_DAY), 4), PriceAnomaly.JUMP),
    "1:10 split": (make_scaled_prices(slice(ANOMALY_DAY), 0.1), PriceAnomaly.JUMP),
    "1:190 split": (make_scaled_prices(slice(ANOMALY_DAY), 1 / 190), PriceAnomaly.JUMP),
    "pence, then pounds": (make_scaled_prices(slice(ANOMALY_DAY), 100), PriceAnomaly.UNIT_FLIP),
    "one day in pence": (make_scaled_prices(ANOMALY_DAY, 100), PriceAnomaly.UNIT_FLIP),
    "a week in pence": (
        make_scaled_prices(slice(ANOMALY_DAY, ANOMALY_DAY + 5), 100),
        PriceAnomaly.UNIT_FLIP,
    ),
    "zero": (make_scaled_prices(ANOMALY_DAY, 0), PriceAnomaly.NON_POSITIVE_PRICE),
    "negative": (
        make_scaled_prices(slice(ANOMALY_DAY, ANOMALY_DAY + 30), -1),
        PriceAnomaly.NON_POSITIVE_PRICE,
    ),
    "small bad tick": (make_scaled_prices(ANOMALY_DAY, 1.2), PriceAnomaly.SPIKE),
    "large bad tick": (make_scaled_prices(ANOMALY_DAY, 0.1), PriceAnomaly.BAD_TICK),
    "two wrong days": (
        make_scaled_prices(slice(ANOMALY_DAY, ANOMALY_DAY + 2), 1.4),
        PriceAnomaly.SPIKE,
    ),
    "a wrong week": (
        make_scaled_prices(slice(ANOMALY_DAY, ANOMALY_DAY + 5), 0.2),
        PriceAnomaly.BAD_TICK,
    ),
    "halt": (make_halted_prices(120), PriceAnomaly.HALT),
}


@pytest.mark.parametrize(("prices", "anomaly"), ANOMALY_CASES.values(), ids=ANOMALY_CASES)
def test_anomaly_is_reported_and_barely_changes_similarities(prices, anomaly):
    similarity_errors = (compute_similarities(prices) - CLEAN_SIMILARITIES).abs()
    assert similarity_errors.iloc[0].median() < 0.02
    assert similarity_errors.iloc[1:, 1:].max().max() < 1e-6
    dataset = build_test_dataset(prices)
    assert set(np.unique(dataset.returns.anomalies)) == {0, anomaly}
    report = build_data_report(dataset)
    assert set(report["ticker"]) == {PRICES.columns[0]}
    assert report["from"].iloc[0] == PRICES.index[ANOMALY_DAY]


@pytest.mark.parametrize(
    "name",
    ["pence, then pounds", "a week in pence", "large bad tick", "a wrong week", "zero", "halt"],
)
def test_data_error_is_excluded_from_risk(name):
    clean = build_test_dataset(PRICES).returns
    actual = build_test_dataset(ANOMALY_CASES[name][0]).returns
    assert actual.volatility[0] == pytest.approx(clean.volatility[0], rel=0.08)
    assert actual.compute_total_return(slice(1))[0] == pytest.approx(
        clean.compute_total_return(slice(1))[0], abs=1e-4
    )


@pytest.mark.parametrize("loss", [0.35, 0.75, 0.9])
def test_crash_is_included_in_volatility_and_drawdown(loss):
    prices = make_scaled_prices(slice(ANOMALY_DAY, None), 1 - loss)
    series = prices.iloc[:, 0]
    returns = build_test_dataset(prices).returns
    assert returns.volatility[0] == pytest.approx(np.log(series).diff().std() * 252**0.5, rel=1e-4)
    assert returns.compute_max_drawdown(slice(1))[0] == pytest.approx(
        (series / series.cummax()).min() - 1, rel=1e-4
    )


def test_crash_after_halt_is_included_in_drawdown():
    prices = make_halted_prices(100)
    prices.iloc[ANOMALY_DAY + 100 :, 0] *= 0.2
    series = prices.iloc[:, 0]
    assert build_test_dataset(prices).returns.compute_max_drawdown(slice(1))[0] == pytest.approx(
        (series / series.cummax()).min() - 1, rel=1e-4
    )


def test_limit_move_and_market_wide_reversal_are_not_anomalies():
    prices = PRICES.copy()
    prices.iloc[300:, 0] *= 0.701 * prices.iloc[299, 0] / prices.iloc[300, 0]
    prices.iloc[ANOMALY_DAY] *= 0.85
    assert not build_test_dataset(prices).returns.anomalies.any()


@pytest.mark.parametrize("day", ["2022-06-04", "2099-01-01"])
@pytest.mark.parametrize("stock_count", [2, 3, 24])
def test_spurious_date_does_not_change_similarities(day, stock_count):
    prices = PRICES.iloc[:, :stock_count].copy()
    prices.loc[pd.Timestamp(day), prices.columns[0]] = 50
    np.testing.assert_allclose(
        compute_similarities(prices.sort_index()),
        CLEAN_SIMILARITIES.iloc[:stock_count, :stock_count],
        atol=1e-6,
    )


def test_missing_day_affects_only_stocks_that_lack_it():
    prices = PRICES.copy()
    prices.iloc[ANOMALY_DAY, :6] = np.nan
    assert (
        build_test_dataset(prices).returns.observation_counts.tolist() == [1247] * 6 + [1249] * 18
    )


def compute_median_similarity_error(prices, clean=PRICES):
    return (compute_similarities(prices) - compute_similarities(clean)).abs().iloc[0].median()


@pytest.mark.parametrize("factor", [0.75, 10])
def test_bad_tick_before_gap_is_masked(factor):
    prices = make_scaled_prices(ANOMALY_DAY, factor)
    prices.iloc[ANOMALY_DAY + 1, 0] = np.nan
    assert compute_median_similarity_error(prices) < 0.005
    assert build_test_dataset(prices).returns.volatility[0] < 0.3


@pytest.mark.parametrize(("day", "factor"), [(0, 0.72), (-1, 1.4)])
def test_erroneous_first_or_last_price_is_masked(day, factor):
    assert compute_median_similarity_error(make_scaled_prices(day, factor)) < 0.005


@pytest.mark.parametrize(("days", "factor"), [(slice(ANOMALY_DAY), 1.5), (ANOMALY_DAY, 0.75)])
def test_split_and_bad_tick_are_masked_during_rally(days, factor):
    rally = np.where(np.arange(len(PRICES)) >= ANOMALY_DAY, 1.09, 1)[:, None]
    daily = build_test_dataset(make_scaled_prices(days, factor) * rally).returns.daily
    assert np.flatnonzero(np.isnan(daily[:, ANOMALY_DAY - 1])).tolist() == [0]


def test_pump_and_dump_is_included_in_drawdown():
    prices = make_scaled_prices(slice(ANOMALY_DAY, ANOMALY_DAY + 4), np.array([1.7, 4.1, 1.7, 1.3]))
    assert build_test_dataset(prices).returns.compute_max_drawdown(slice(1))[0] < -0.7


@pytest.mark.parametrize("stock_count", [2, 24])
def test_forward_filled_weekends_do_not_change_volatility(stock_count):
    prices = PRICES.iloc[:, :stock_count]
    filled = build_test_dataset(prices.asfreq("D").ffill()).returns
    clean = build_test_dataset(prices).returns
    np.testing.assert_allclose(filled.volatility, clean.volatility)


def test_seven_day_calendar_uses_365_sessions_and_keeps_stock_mondays():
    crypto_prices = make_market(2, 900)[0].set_axis(pd.date_range(end="2024-12-31", periods=900))
    expected = np.log(crypto_prices).diff().std() * 365**0.5
    np.testing.assert_allclose(
        build_test_dataset(crypto_prices).returns.volatility, expected, rtol=1e-4
    )
    mixed = build_test_dataset(crypto_prices.join(PRICES.iloc[:, 5])).returns
    assert mixed.observation_counts[0] == mixed.observation_counts[2] == len(mixed.dates)


def test_crash_on_sparse_trailing_days_is_kept():
    prices = make_scaled_prices(slice(-2, None), 0.2)
    prices.iloc[-3:, 2:] = np.nan
    assert build_test_dataset(prices).returns.compute_max_drawdown(slice(1))[0] < -0.8


def test_falling_days_excludes_stock_with_too_few_observations():
    assert list(
        build_test_dataset(
            PRICES.assign(NEW=PRICES.iloc[-80:, 0]), falling_days=True, frequency="daily"
        ).excluded
    ) == ["NEW"]


def test_unusable_stocks_are_excluded_with_reasons():
    prices = PRICES.assign(
        FLAT=5.0, EMPTY=np.nan, BELOW=-PRICES.iloc[:, 0], NEW=PRICES.iloc[-9:, 0]
    )
    excluded = build_test_dataset(prices, frequency="daily").excluded
    assert list(excluded) == ["FLAT", "EMPTY", "BELOW", "NEW"]
    for reason, expected_text in zip(
        excluded.values(), ["never changes", "no prices", "negative", "8 days"], strict=True
    ):
        assert expected_text in str(reason)


def test_default_period_is_last_five_years():
    dataset = build_test_dataset(make_market(3, 2000)[0])
    assert (str(dataset.start.date()), str(dataset.end.date())) == ("2019-12-31", "2024-12-31")


@pytest.mark.parametrize(
    ("prices", "cause"),
    [
        (PRICES.iloc[:5], "5 days"),
        (PRICES.iloc[:, :1], "two stocks"),
        (PRICES.iloc[::21], "daily prices"),
        (PRICES.pct_change(), "returns, not prices"),
    ],
)
def test_invalid_prices_raise_error_naming_cause(prices, cause):
    with pytest.raises(InputError, match=cause):
        build_test_dataset(prices)


def compute_reference_volatility(prices):
    return np.log(prices).diff().std() * 252**0.5


def test_99_percent_loss_is_kept_without_currency_subunit():
    prices = make_scaled_prices(slice(ANOMALY_DAY, None), 0.01).rename(
        columns=lambda ticker: ticker[:3]
    )
    expected_return = prices.iloc[-1, 0] / prices.iloc[0, 0] - 1
    assert build_test_dataset(prices).returns.compute_total_return(slice(1))[0] == pytest.approx(
        expected_return, abs=1e-5
    )


def test_reversed_hundredfold_change_is_unit_flip_in_any_currency():
    prices = make_scaled_prices(slice(ANOMALY_DAY, ANOMALY_DAY + 40), 100).rename(
        columns=lambda ticker: ticker[:3]
    )
    assert build_test_dataset(prices).returns.volatility[0] == pytest.approx(
        compute_reference_volatility(PRICES).iloc[0], rel=1e-3
    )


def forward_fill_from_fridays(prices):
    return prices.where(prices.index.day_of_week == 4).ffill()


def test_forward_filled_weekly_series_is_excluded():
    dataset = build_test_dataset(
        PRICES.assign(**{"COPY.L": forward_fill_from_fridays(PRICES.iloc[:, 0])})
    )
    assert dataset.excluded == {"COPY.L": PriceCode.SPARSE_PRICES()}


def test_forward_filled_history_does_not_mask_duplicate():
    first = PRICES.iloc[:, 0]
    prices = PRICES.assign(
        **{"COPY.L": first.where(first.index.year > 2022, forward_fill_from_fridays(first))}
    )
    stock_map = build_map(prices, layout="pca")
    pair = [first.name, "COPY.L"]
    metrics = stock_map.portfolio(pair).figures
    assert metrics.similarity == pytest.approx(1, abs=1e-4)
    assert metrics.volatility == pytest.approx(compute_reference_volatility(first), rel=0.03)
    assert len(stock_map.report()) == 1


SPARSE_DAY_MASKS = {
    "weekly, then daily": (PRICES.index.day_of_week == 4) | (PRICES.index.year > 2023),
    "twice a week": PRICES.index.day_of_week.isin([1, 4]),
}


@pytest.mark.parametrize("days", SPARSE_DAY_MASKS.values(), ids=SPARSE_DAY_MASKS)
def test_volatility_is_annualized_by_elapsed_time(days):
    actual = build_test_dataset(PRICES[days]).returns.volatility
    log_returns = np.log(PRICES[days]).diff()
    years = (log_returns.index[-1] - log_returns.index[0]).days / 365
    np.testing.assert_allclose(
        actual, np.sqrt(np.square(log_returns - log_returns.mean()).sum() / years), rtol=0.005
    )
    assert np.mean(actual / compute_reference_volatility(PRICES)) == pytest.approx(1, abs=0.06)


@pytest.mark.parametrize("columns", [slice(None), slice(1)])
def test_return_across_missing_year_does_not_dominate_volatility(columns):
    prices = PRICES.copy()
    prices.loc["2023":, prices.columns[0]] *= 0.5
    prices.loc["2022", prices.columns[columns]] = np.nan
    returns = build_test_dataset(prices.dropna(how="all")).returns
    assert returns.volatility[0] == pytest.approx(
        compute_reference_volatility(PRICES).iloc[0], rel=0.05
    )
    expected_return = prices.iloc[-1, 0] / prices.iloc[0, 0] - 1
    assert returns.compute_total_return(slice(1))[0] == pytest.approx(expected_return, abs=1e-4)


def test_stock_among_cryptocurrencies_uses_exchange_calendar():
    days = pd.date_range(PRICES.index[0], PRICES.index[-1])
    crypto_prices = make_market(10, len(days))[0].set_axis(days).add_suffix("-USD")
    actual = build_test_dataset(crypto_prices.assign(KO=PRICES.iloc[:, 0])).returns.volatility
    np.testing.assert_allclose(
        actual[:10], compute_reference_volatility(crypto_prices) * (365 / 252) ** 0.5, rtol=1e-3
    )
    assert actual[10] == pytest.approx(compute_reference_volatility(PRICES).iloc[0], rel=1e-3)


def test_sunday_to_thursday_calendar_preserves_volatility():
    saudi = PRICES.iloc[:, 0].rename("2222.SR").shift(-1, freq="D")
    actual = build_test_dataset(pd.concat([PRICES, saudi], axis=1, sort=True)).returns.volatility
    assert actual[-1] == pytest.approx(actual[0], rel=0.04)
