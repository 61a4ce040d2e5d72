"""Fixtures for running downloads against the mock Yahoo server."""

import pytest

from stockmap.market_data.download import download_prices
from tests.mock_yahoo import make_random_closes


@pytest.fixture
def run_download():
    """A function that runs a download to completion and returns its final result."""

    def get_final_result(*tickers, **options):
        *_, result = download_prices(tickers, **options)
        assert result.is_complete and result.prices_done
        return result

    return get_final_result


@pytest.fixture
def add_stocks(yahoo):
    """A function that adds stocks with ten-day histories to the mock and returns their symbols."""

    def add_numbered_stocks(stock_count, **stock_fields):
        symbols = [f"S{index:03}" for index in range(stock_count)]
        for seed, symbol in enumerate(symbols):
            yahoo.add_stock(symbol, make_random_closes(seed, day_count=10), **stock_fields)
        return symbols

    return add_numbered_stocks
