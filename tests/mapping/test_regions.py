"""Tests of region labels, size ranking and marker separation."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import pdist

from stockmap import build_map
from stockmap.mapping.industry_labels import find_labels_by_industry, find_labels_by_name
from stockmap.mapping.label_regions import compute_separation_offsets
from stockmap.mapping.regions import find_regions
from stockmap.mapping.size_rank import get_size_ranking
from tests.factories.markets import build_test_dataset, make_market

LABELS_BY_INDUSTRY = {
    "Major Banks": "Banks",
    "Semiconductors": "Chip makers",
    "Biotechnology: Pharmaceutical Preparations": "Biotech",
    "Oil & Gas Production": "Oil and gas",
}


def make_industry_market(stock_count=80, **options):
    prices, listing = make_market(stock_count, sectors=list(LABELS_BY_INDUSTRY), **options)
    return prices, listing.assign(industry=listing["sector"], sector="")


@pytest.mark.parametrize("seed", range(6))
def test_regions_use_curated_industry_labels(seed):
    prices, listing = make_industry_market(seed=seed)
    stock_map = build_map(prices, listing)
    regions = stock_map.regions()
    assert list(regions.columns) == ["name", "level", "members"]
    members_by_label = {name: set(members) for name, _, members in regions.itertuples(index=False)}
    assert members_by_label == {
        LABELS_BY_INDUSTRY[name]: set(rows.index) for name, rows in listing.groupby("industry")
    }
    assert set(stock_map.clusters(4).names) == set(LABELS_BY_INDUSTRY.values())


@given(st.integers(0, 999), st.floats(0.1, 3))
def test_region_labels_are_unique_and_apply_to_majority(seed, mixing):
    prices, listing = make_industry_market(day_count=80)
    dataset = build_test_dataset(prices, listing)
    rng = np.random.default_rng(seed)
    points = rng.normal(size=(4, 2))[np.arange(80) % 4] + mixing * rng.normal(size=(80, 2))
    regions = find_regions(dataset, points)
    assert len({region.name for region in regions}) == len(regions)
    for region in regions:
        assert (
            listing["industry"].iloc[region.rows].map(LABELS_BY_INDUSTRY) == region.name
        ).mean() > 0.5
    broad = [row for region in regions if not region.level for row in region.rows]
    assert len(broad) == len(set(broad))


def test_no_regions_without_listing():
    assert build_map(make_market()[0]).regions().empty


def test_region_labels_use_cjk_name_suffixes():
    prices, listing = make_market(40)
    suffixes = listing["sector"].map({"Energy": "정유", "Financials": "증권"}).fillna("제약")
    names = [chr(0xAC00 + 97 * n) + chr(0xB000 + 31 * n) + end for n, end in enumerate(suffixes)]
    regions = build_map(prices, pd.DataFrame({"name": names}, listing.index)).regions()
    assert set(regions["name"]) == {"정유", "증권", "제약"}


def test_regions_are_stable_after_warm_start():
    prices, listing = make_industry_market()
    first = build_map(prices.iloc[:-20], listing)
    before = first.regions().set_index("name").sort_index()
    after = build_map(prices, listing, previous=first).regions().set_index("name").sort_index()
    pd.testing.assert_frame_equal(before, after)


@pytest.mark.parametrize(
    ("industry", "wrong_label"),
    [
        ("Investment Bankers/Brokers/Service", "Banks"),
        ("Retail REITs", "Retailers"),
        ("Investment Grade Bonds", "Corporate bonds"),
        ("Finance: Consumer Services", "Consumer Services"),
    ],
)
def test_industry_substring_does_not_match_unrelated_label(industry, wrong_label):
    assert find_labels_by_industry(industry) and wrong_label not in find_labels_by_industry(
        industry
    )


def test_fund_label_is_derived_from_name():
    assert "Municipal bonds" in find_labels_by_name("Nuveen Quality Municipal Income Fund")
    assert not find_labels_by_name("Goldman Sachs Group")


def test_size_ranking_prefers_market_value_then_traded_value_then_index():
    prices, listing = make_market(8)
    prices = prices.rename(columns={"AFX": "KO"})
    listing = listing.rename({"AFX": "KO"})
    volume = prices * 0 + 1_000
    volume["ACX"] *= 1_000
    valued = listing.assign(market_cap=np.arange(1.0, 9))
    for case_listing, case_volume, basis, first in (
        (valued, volume, "market value", "AHX"),
        (listing, volume, "traded value", "ACX"),
        (listing, None, "index membership", "KO"),
    ):
        dataset = build_map(prices, case_listing, volume=case_volume).dataset
        assert (
            get_size_ranking(dataset).basis,
            dataset.tickers[get_size_ranking(dataset).order[0]],
        ) == (basis, first)


@given(st.integers(2, 8), st.integers(0, 99))
def test_separation_offsets_move_only_coincident_points(count, seed):
    points = np.vstack([np.zeros((count, 2)), np.random.default_rng(seed).uniform(1, 2, (1, 2))])
    offsets = compute_separation_offsets(points, 0.02)
    assert pdist(points + offsets).min() > 0.012
    assert np.abs(offsets[-1]).max() < 1e-4
