"""Tests for sector name normalization."""

import pytest

from stockmap.model.sectors import FUNDS_SECTOR, GICS_SECTORS, normalize_sector


def test_yahoo_sectors_map_to_gics_sectors():
    from yfinance.const import EQUITY_SCREENER_EQ_MAP

    assert sorted(map(normalize_sector, EQUITY_SCREENER_EQ_MAP["sector"])) == sorted(GICS_SECTORS)
    assert len(GICS_SECTORS) == 11


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("Consumer Defensive", "Consumer Staples"),
        ("Consumer Cyclical", "Consumer Discretionary"),
        ("Consumer Non-Cyclicals", "Consumer Staples"),
        (" HEALTHCARE ", "Health Care"),
        ("financial_services", "Financials"),
        ("Finance", "Financials"),
        ("Telecommunications", "Communication Services"),
        ("Oil & Gas", "Energy"),
        ("etf", FUNDS_SECTOR),
        ("Fund", FUNDS_SECTOR),
    ],
)
def test_aliases_are_normalized(name, expected):
    assert normalize_sector(name) == expected


@pytest.mark.parametrize(
    "name", [*GICS_SECTORS, FUNDS_SECTOR, "건강관리", "IT", "My favourites", ""]
)
def test_other_names_are_unchanged(name):
    assert normalize_sector(name) == name
