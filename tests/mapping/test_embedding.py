"""Tests of embeddings, warm starts, clusters and similarity queries."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import pdist, squareform

import stockmap
from stockmap import InputError, build_map
from stockmap.mapping.embedding import compare_layouts
from stockmap.mapping.tutorial import build_tutorial, select_tutorial_tickers
from stockmap.market_data.sample import read_sample
from tests.factories.markets import compute_cosine, make_market

PRICES, LISTING = make_market(120, 1600)


@pytest.fixture(scope="module")
def full_map():
    return build_map(PRICES, LISTING)


def find_nearest_rows(points, count):
    return np.argsort(squareform(pdist(points)), axis=1)[:, 1 : count + 1]


def compute_sector_purity(stock_map, count=10):
    sectors = stock_map.dataset.listing["sector"].to_numpy()
    return (sectors[find_nearest_rows(stock_map.coordinates, count)] == sectors[:, None]).mean()


def compute_relative_shift(old, new):
    moved = np.linalg.norm((new.positions - old.positions).dropna(), axis=1).mean()
    return moved / np.sqrt(old.positions.var(ddof=0).sum())


def test_embedding_groups_sectors_and_is_deterministic(full_map):
    assert compute_sector_purity(full_map) > 0.95
    pd.testing.assert_frame_equal(build_map(PRICES, LISTING).positions, full_map.positions)


def test_sample_embedding_groups_sectors():
    history, listing = read_sample()
    sample = build_map(history.closes, listing)
    assert len(sample.positions) > 400
    assert compute_sector_purity(sample) > 0.55
    assert {"AAPL", "FB", "V"} <= set(sample.positions.index)


def test_sample_has_three_years_of_volume_and_historical_names():
    history, listing = read_sample()
    assert history.closes.count().min() >= 3 * 252
    assert (history.volume.count() == history.closes.count()).all()
    assert (listing[["name", "sector", "industry"]].map(len) > 0).all(axis=None)
    reused = listing.loc[["DOW", "FOXA", "IR"], "name"].tolist()
    assert reused == ["Dow Chemical", "Twenty-First Century Fox (Class A)", "Ingersoll-Rand plc"]


@pytest.mark.parametrize("stock_count", [2, 3, 10, 30])
def test_small_dataset_coordinates_are_distinct(stock_count):
    stock_map = build_map(PRICES.iloc[:, :stock_count], LISTING)
    distances = pdist(stock_map.coordinates)
    assert distances.min() > 1e-3 * distances.max() > 0
    assert stock_count < 10 or compute_sector_purity(stock_map, 1) == 1


def test_embedding_handles_duplicates_gaps_and_constant_prices():
    prices = PRICES.iloc[:, :20].assign(TWIN=PRICES["AAX"], HALTED=3.0)
    prices.iloc[::7, 3] = np.nan
    stock_map = build_map(prices)
    assert np.isfinite(stock_map.coordinates).all()
    assert list(stock_map.excluded) == ["HALTED"]
    assert find_nearest_rows(stock_map.coordinates, 1)[0, 0] == 20


def test_build_map_does_not_mutate_prices():
    prices = PRICES.iloc[:, :5].copy()
    prices.iloc[900, 0] = 0
    before = prices.copy()
    build_map(prices)
    pd.testing.assert_frame_equal(prices, before)


def test_similarities_respect_period_and_ticker_order():
    stock_map = build_map(PRICES, start="2023-01-01", end="2023-12-31")
    table = stock_map.similarities(["AEX", "AAX"])
    year = PRICES.loc["2023"]
    assert list(table) == list(table.index) == ["AEX", "AAX"]
    assert table.loc["AAX", "AEX"] == pytest.approx(
        compute_cosine(year["AAX"], year["AEX"]), abs=1e-5
    )


def test_warm_start_is_stable_after_one_month():
    old = build_map(PRICES, end="2024-11-30")
    assert compute_relative_shift(old, build_map(PRICES, previous=old)) < 0.05


def test_warm_start_places_new_stocks_in_their_sector():
    old = build_map(PRICES.iloc[:, 3:], LISTING)
    new = build_map(PRICES, LISTING, previous=old)
    assert compute_relative_shift(old, new) < 0.08
    assert compute_sector_purity(new) > 0.95


def test_warm_start_uses_current_input_tables():
    prices = PRICES.copy()
    old = build_map(prices, LISTING)
    assert (build_map(prices, previous=old).dataset.listing["sector"] == "").all()
    renamed = prices.rename(columns=str.lower)
    assert build_map(renamed, LISTING, previous=old).positions.index.equals(renamed.columns)
    traded = build_map(prices, LISTING, previous=old, volume=prices * 100)
    assert traded.volume is not None
    assert build_map(prices, LISTING, previous=traded).volume is None
    prices.iloc[:, 0] = 1.0
    assert list(build_map(prices, LISTING, previous=old).excluded) == [prices.columns[0]]
    assert old.dataset.universe.prices.iloc[:, 0].nunique() > 1


def test_warm_start_detects_in_place_price_changes():
    values = np.array(PRICES)
    values[-40:] = np.nan
    prices = pd.DataFrame(values, PRICES.index, PRICES.columns, copy=False)
    old = build_map(prices, LISTING)
    assert old.dataset.universe.last_date == PRICES.index[-41].date()
    values[-40:] = PRICES[-40:]
    assert (
        build_map(prices, LISTING, previous=old).dataset.universe.last_date
        == PRICES.index[-1].date()
    )


@pytest.mark.filterwarnings("error")
def test_lda_accepts_single_stock_sector():
    listing = LISTING.assign(sector=["Utilities of one", *LISTING["sector"][1:]])
    assert np.isfinite(build_map(PRICES, listing, layout="lda").coordinates).all()


def test_warm_start_detects_listing_changes():
    listing = LISTING.copy()
    old = build_map(PRICES, listing)
    ticker = PRICES.columns[0]
    assert build_map(PRICES, listing, previous=old).dataset.listing.equals(old.dataset.listing)
    fewer = build_map(PRICES.iloc[:, 1:], listing, previous=old)
    assert fewer.dataset.universe.listing.equals(old.dataset.universe.listing.iloc[1:])
    listing.loc[ticker, "name"] = "Renamed"
    assert build_map(PRICES, listing, previous=old).dataset.listing.at[ticker, "name"] == "Renamed"


def test_lda_accepts_sectors_of_identical_stocks():
    copies = pd.concat([PRICES.iloc[:, :3].add_suffix(letter) for letter in "ABC"], axis=1)
    listing = pd.DataFrame({"sector": list("xyz") * 3}, copies.columns)
    coordinates = build_map(copies, listing, layout="lda").coordinates
    assert np.abs(coordinates[:3] - coordinates[3:6]).max() < 1e-3 * np.ptp(coordinates)


def test_warm_start_is_stable_under_price_noise(full_map):
    noise = 1 + 1e-7 * np.random.default_rng(0).normal(size=PRICES.shape)
    assert compute_relative_shift(full_map, build_map(PRICES * noise, previous=full_map)) < 0.02


def test_neighbours_kept_matches_brute_force_count(full_map):
    true_neighbours = np.argsort(-full_map.similarities().to_numpy(), axis=1)[:, 1:11]
    expected = [
        len(set(a) & set(b))
        for a, b in zip(true_neighbours, find_nearest_rows(full_map.coordinates, 10), strict=True)
    ]
    assert full_map.neighbours_kept.tolist() == expected
    assert full_map.fidelity == pytest.approx(np.mean(expected) / 10)


@pytest.mark.parametrize("layout", ["pca", "mds", "isomap", "lle", "lda"])
def test_alternative_layouts_accept_gaps_and_reject_tiny_datasets(layout):
    prices = PRICES.iloc[:, :60].copy()
    prices.iloc[:1200, 0] = prices.iloc[1000:, 1] = np.nan
    assert compute_sector_purity(build_map(prices, LISTING, layout=layout), 5) > 0.7
    with pytest.raises(InputError, match="at least"):
        build_map(PRICES.iloc[:, :2], LISTING, layout=layout)


def test_layouts_reject_unsupported_datasets():
    with pytest.raises(InputError, match="three sectors"):
        build_map(PRICES, layout="lda")
    with pytest.raises(InputError, match="at most 2,500"):
        build_map(make_market(2501, 30)[0], layout="mds")


def test_compare_layouts_matches_fidelity_of_built_maps(full_map):
    scores = dict(compare_layouts(full_map))
    assert scores["tsne"] == full_map.fidelity > scores["pca"]
    assert scores["pca"] == pytest.approx(build_map(PRICES, layout="pca").fidelity)


@pytest.mark.parametrize("method", ["kmeans", "hierarchical"])
def test_clusters_recover_and_label_sectors(full_map, method):
    clusters = full_map.clusters(method=method)
    assert clusters.proposed == 4
    assert clusters.members.tolist() == LISTING["sector"].tolist()
    assert set(clusters.without(["AAX", "ABX"])) == {"Health Care", "Utilities"}
    assert full_map.clusters(6, method).members.nunique() == 6


def test_clusters_are_independent_of_layout(full_map):
    assert (
        build_map(PRICES, LISTING, layout="pca")
        .clusters(7)
        .members.equals(full_map.clusters(7).members)
    )


def test_strays_reports_mislabelled_sector():
    listing = LISTING.copy()
    listing.loc["AAX", "sector"] = "Utilities"
    assert build_map(PRICES, listing).strays()["trades_with"].to_dict() == {"AAX": "Energy"}


def test_similarity_history_rises_during_market_shock():
    prices = PRICES.copy()
    shocks = np.zeros(len(prices))
    march = (prices.index.year == 2020) & (prices.index.month == 3)
    shocks[march] = np.random.default_rng(1).normal(0, 0.05, march.sum())
    history = build_map(prices.mul(np.exp(shocks.cumsum()), axis=0)).similarity_history(3)
    assert history["2020-03-31"] > history["2020-02-28"] + 0.25


def test_side_by_side_rebases_at_first_overlap():
    prices = PRICES.iloc[:, :5].copy()
    prices.iloc[:1300, 1] = np.nan
    table = build_map(prices).side_by_side("AAX", "ABX")
    both = prices.loc[table.index, ["AAX", "ABX"]]
    np.testing.assert_allclose(table[["AAX", "ABX"]], 100 * both / both.iloc[0], rtol=1e-5)


def test_tutorial_arrays_match_tsne_computation(full_map):
    tickers = select_tutorial_tickers(full_map, ["ACX"])
    tutorial = build_tutorial(full_map.dataset, tickers, 3)
    assert (tickers[0], len(set(tickers))) == ("ACX", 10)
    np.testing.assert_allclose(tutorial.similarities, full_map.similarities(tickers), atol=1e-6)
    p, q = tutorial.p[tutorial.p > 0], tutorial.q[-1][tutorial.p > 0]
    assert tutorial.kl_divergences[-1] == pytest.approx((p * np.log(p / q)).sum(), rel=1e-4)
    assert tutorial.kl_divergences[-1] < tutorial.kl_divergences[0] / 2


def test_suggestions_ignore_remove_market_setting(full_map):
    market_removed_map = build_map(PRICES, LISTING, remove_market=True)
    assert market_removed_map.similarities().to_numpy().mean() < 0.1
    pd.testing.assert_frame_equal(
        market_removed_map.suggest(5, ["AAX"]), full_map.suggest(5, {"AAX": 3})
    )


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"start": "03/04/2024"}, "YYYY-MM-DD"),
        ({"start": "2024-05-01", "end": "2024-01-01"}, "not before"),
        ({"start": "2030-01-01"}, "prices run from"),
        ({"end": "1990-01-01"}, "prices run from"),
        ({"perplexity": 0}, "perplexity must be"),
        ({"layout": "umap"}, "umap"),
    ],
)
def test_invalid_settings_raise_descriptive_error(options, cause):
    with pytest.raises(InputError, match=cause):
        build_map(PRICES, **options)


def test_public_names_are_imported_lazily():
    assert all(getattr(stockmap, name) for name in stockmap.__all__)
    code = "import stockmap, sys; print({'pandas', 'numba', 'PySide6'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_short_histories_do_not_dominate_similarity_rankings():
    rng = np.random.default_rng(0)
    log_returns = rng.normal(0, 0.005, (1250, 1)) + rng.normal(0, 0.015, (1250, 100))
    prices = pd.DataFrame(np.exp(log_returns.cumsum(0)), PRICES.index[-1250:], PRICES.columns[:100])
    prices.iloc[:-70, :10] = np.nan
    stock_map = build_map(prices)
    young = prices.columns[:10]
    old = prices.columns[10:]
    similarities = stock_map.similarities()
    assert np.mean([similarities[t].drop(t).nlargest(10).index.isin(young) for t in old]) > 0.3
    assert (stock_map.neighbour_indices[10:] < 10).mean() < 0.05
    for is_ascending in (False, True):
        tables = [stock_map.similar(ticker, 10, is_ascending) for ticker in old]
        assert np.mean([table.index.isin(young) for table in tables]) < 0.05
    table = stock_map.similar(old[0], 99)
    np.testing.assert_allclose(
        table["similarity"], similarities.loc[old[0], table.index], atol=1e-6
    )
    assert set(table.loc[young, "days"]) == {69}
    assert list(stock_map.dataset.tickers[stock_map.neighbour_indices[10]]) == list(
        table.index[:10]
    )


def test_short_history_duplicate_ranks_first():
    stock_map = build_map(PRICES.assign(NEW=PRICES["AAX"].iloc[-70:]), layout="pca")
    assert stock_map.similar("aax", 1).index.tolist() == ["NEW"]
