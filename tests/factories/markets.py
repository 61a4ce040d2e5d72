"""Synthetic prices and listings with a known factor structure."""

from functools import cache

import numpy as np
import pandas as pd

from stockmap.dataset.returns_dataset import build_dataset
from stockmap.model.settings import Settings
from stockmap.model.universe import PriceHistory, build_universe

SECTORS = ["Energy", "Financials", "Health Care", "Utilities"]


def make_market(stock_count=40, day_count=600, seed=0, sectors=SECTORS):
    """Return `(prices, listing)` of stocks driven by a market factor and one factor per sector.

    The tickers are AAX, ABX, ACX and so on, and are assigned to `sectors` cyclically.
    """
    rng = np.random.default_rng(seed)
    sector_indices = np.arange(stock_count) % len(sectors)
    market_returns = 0.007 * rng.normal(size=(day_count, 1))
    log_returns = market_returns + 0.008 * rng.normal(size=(day_count, stock_count))
    log_returns += 0.009 * rng.normal(size=(day_count, len(sectors)))[:, sector_indices]
    tickers = [
        f"{chr(65 + n // 26 % 26)}{chr(65 + n % 26)}X{n // 676 or ''}" for n in range(stock_count)
    ]
    dates = pd.bdate_range(end="2024-12-31", periods=day_count, name="Date")
    prices = pd.DataFrame(50 * np.exp(log_returns.cumsum(axis=0)), dates, tickers)
    names = [f"{ticker.title()} Works" for ticker in tickers]
    listing = pd.DataFrame(
        {"name": names, "sector": np.array(sectors)[sector_indices]},
        pd.Index(tickers, name="ticker"),
    )
    return prices, listing


@cache
def _serialize_market(**options):
    """Return the frames of `make_market` as CSV bytes. Cached, as formatting floats is slow."""
    return tuple(frame.to_csv().encode() for frame in make_market(**options))


def write_market_files(directory, sectors=SECTORS, **options):
    """Write `make_market` data to prices.csv and listing.csv, and return the path of the former."""
    prices_csv, listing_csv = _serialize_market(sectors=tuple(sectors), **options)
    directory.mkdir(parents=True, exist_ok=True)
    (directory / "prices.csv").write_bytes(prices_csv)
    (directory / "listing.csv").write_bytes(listing_csv)
    return directory / "prices.csv"


def compute_cosine(first_prices, second_prices):
    """Compute the reference cosine similarity of log returns, over the days that both have one."""
    x, y = np.log(pd.concat([first_prices, second_prices], axis=1)).diff().dropna().to_numpy().T
    return x @ y / np.linalg.norm(x) / np.linalg.norm(y)


def build_test_dataset(prices, listing=None, **settings):
    """Build a `ReturnsDataset` from `prices`, passing the keywords to `Settings`."""
    return build_dataset(build_universe(PriceHistory(prices), listing), Settings(**settings))


def compute_similarities(prices, **settings):
    """Return the dataset's `view_similarity` matrix as a table labelled by ticker."""
    dataset = build_test_dataset(prices, **settings)
    return pd.DataFrame(dataset.view_similarity.compute_block(), dataset.tickers, dataset.tickers)
