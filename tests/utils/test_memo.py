"""Tests for per-owner memoization."""

from dataclasses import replace
from weakref import ref

import pandas as pd

from stockmap.model.universe import PriceHistory, build_universe
from stockmap.utils.memo import memoize


@memoize
def get_titles(universe):
    return pd.Series([universe.title])


def create_universe():
    prices = pd.DataFrame({"KO": [60.0, 61.0]}, pd.date_range("2024-01-02", periods=2))
    return build_universe(PriceHistory(prices), title="Original")


def test_result_is_computed_once_per_owner():
    universe = create_universe()
    assert get_titles(universe) is get_titles(universe)


def test_replaced_owner_does_not_inherit_results():
    universe = create_universe()
    get_titles(universe)
    assert get_titles(replace(universe, title="Copy")).tolist() == ["Copy"]


def test_result_is_freed_with_its_owner():
    universe = create_universe()
    result = ref(get_titles(universe))
    assert result() is not None
    del universe
    assert result() is None
