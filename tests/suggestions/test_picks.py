"""Tests of locked stocks, and of the comparison of the picks with random stocks."""

from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stockmap import build_map
from stockmap.suggestions.selection import INFEASIBLE_COST, find_min_cost_subset
from stockmap.utils.errors import InputError
from tests.factories.markets import compute_cosine, make_market

PRICES, LISTING = make_market(12, 800)


@pytest.fixture(scope="module")
def stock_map():
    return build_map(PRICES, LISTING)


def compute_mean_cosine(tickers):
    return np.mean([compute_cosine(PRICES[a], PRICES[b]) for a, b in combinations(tickers, 2)])


@given(st.integers(0, 1000), st.lists(st.integers(0, 29), unique=True, max_size=4))
def test_locks_are_selected_and_locking_a_selected_row_changes_nothing(seed, locked_rows):
    rng = np.random.default_rng(seed)
    pair_costs = rng.random((30, 30))
    pair_costs += pair_costs.T + INFEASIBLE_COST * np.eye(30)
    row_costs = rng.random(30)

    def select_rows(locks):
        return find_min_cost_subset(row_costs, pair_costs.__getitem__, 6, locks).tolist()

    selected_rows = select_rows(locked_rows)
    assert len(set(selected_rows)) == 6
    assert set(locked_rows) <= set(selected_rows)
    for row in selected_rows:
        assert select_rows([*locked_rows, row]) == selected_rows


def test_other_picks_adapt_to_a_lock(stock_map):
    ticker = next(ticker for ticker in PRICES if ticker not in stock_map.suggest(4).index)
    picks = stock_map.suggest(4, lock=[ticker.lower()])
    assert ticker in picks.index
    assert picks["sector"].nunique() == 4


def test_locks_override_the_count_the_filters_and_the_duplicate_rule():
    stock_map = build_map(PRICES.assign(COPY=PRICES["AAX"]), LISTING)
    locks = ["AAX", "COPY", "ABX"]
    assert sorted(stock_map.suggest(2, lock=locks, sectors=["Energy"]).index) == sorted(locks)


def test_lock_overrides_a_screen():
    volatile_prices = np.exp(np.random.default_rng(0).normal(0, 0.06, len(PRICES)).cumsum())
    stock_map = build_map(PRICES.assign(WILD=volatile_prices), LISTING)
    assert "WILD" in stock_map.passed_over()
    assert "WILD" in stock_map.suggest(4, lock="WILD").index
    assert "WILD" not in stock_map.passed_over(lock="WILD")


def test_held_stock_is_not_picked_even_if_locked(stock_map):
    picks = stock_map.suggest(3, ["AAX"], lock=["AAX", "AEX"])
    assert "AAX" not in picks.index
    assert "AEX" in picks.index


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"lock": ["GONE"]}, "GONE is not on the map"),
        ({"lock": ["AAX"], "never": ["aax"]}, "both locked and rejected: AAX"),
    ],
)
def test_invalid_lock_is_an_error(stock_map, options, message):
    with pytest.raises(InputError, match=message):
        stock_map.suggest(**options)


def test_walk_forward_test_ignores_locks_and_says_so(stock_map):
    result = stock_map.hold_up(3, lock=["AAX", "AEX"])
    assert result.results.equals(stock_map.hold_up(3).results)
    assert "ignores your locks" in result.summary


def test_basket_is_compared_with_the_mean_over_all_baskets(stock_map):
    picks = stock_map.suggest(4)
    expected = {
        "mean_similarity": compute_mean_cosine(picks.index),
        "random_similarity": compute_mean_cosine(PRICES),
    }
    assert picks.attrs == pytest.approx(expected, abs=1e-4)


def test_baseline_is_drawn_from_the_requested_sectors(stock_map):
    expected = compute_mean_cosine(LISTING.index[LISTING["sector"] == "Energy"])
    picks = stock_map.suggest(2, sectors=["Energy"])
    assert picks.attrs["random_similarity"] == pytest.approx(expected, abs=1e-4)


def test_additions_are_compared_by_similarity_to_the_holdings(stock_map):
    picks = stock_map.suggest(3, ["AAX"])
    cosines = PRICES.drop(columns="AAX").apply(compute_cosine, second_prices=PRICES["AAX"])
    expected = {"mean_similarity": cosines[picks.index].mean(), "random_similarity": cosines.mean()}
    assert picks.attrs == pytest.approx(expected, abs=1e-4)
