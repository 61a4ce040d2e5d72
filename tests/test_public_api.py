"""Every name that README.md and docs/ document keeps working.

Names are spelled as strings, so that a refactoring tool cannot rename them along with the source.
"""

import inspect
from functools import reduce
from importlib import import_module

import numpy as np
import pandas as pd
import pytest

from tests.factories.markets import make_market, write_market_files

WEIGHTS = {"AAX": 0.5, "AEX": 0.3, "AIX": 0.1, "Cash": 0.1}
METRICS = "volatility bets similarity"
MAP_COLUMNS = "ticker,name,sector,x,y,industry,cluster,volatility,neighbours_kept"
ORDER_COLUMNS = (
    "ticker,shares,price,amount,weight_before,weight_after,action,name,currency,amount_currency,"
    "price_date,why"
)
ORDER_CSV_COLUMNS = f"{ORDER_COLUMNS},account,realized_gain,tax,fee"
SUGGESTION_COLUMNS = (
    "name sector similarity closest closest_similarity volatility return drawdown days "
    "similarity_before similarity_after bets_before bets_after volatility_before volatility_after "
    "caution yearly_return"
)
SETTINGS = {
    "start": "2021-01-04",
    "end": "2024-06-28",
    "years": 3,
    "frequency": "weekly",
    "remove_market": True,
    "falling_days": True,
    "metric": "euclidean",
    "currency": "USD",
    "layout": "pca",
    "perplexity": 5,
    "init": "random",
    "seed": 3,
    "denoise": False,
}
SUGGESTION_OPTIONS = {
    "weight": 0.1,
    "sectors": ["Utilities"],
    "funds": False,
    "niche": True,
    "never": ["ADX"],
    "screens": False,
}
PARSE_OPTIONS = {
    "tickers": {"Unlisted Works": "AIX"},
    "exchange": "NYSE",
    "confirm": ["AAX"],
    "actions": {"Zugang": "buy"},
    "partial": True,
    "columns": {"Stk": "quantity"},
    "header_line": 1,
    "kind": "trades",
    "day_first": True,
    "decimal": ",",
    "encoding": "cp1250",
    "values_in": "USD",
    "cash_in": "USD",
    "forget": True,
}
PARSE_FLAGS = (
    "--ticker --exchange --confirm --action --partial --column --header-line --kind --day-first "
    "--decimal --encoding --values-in --cash-in --forget --as-new --offline --holdings "
    "--account --account-type --skip-line --short-sales --edits --proxy"
)
DATA_FLAGS = "--listing --volume --report --excel-codes --currency --out --split --only-account"
FILTER_FLAGS = "--count --goal --sector --funds --no-funds --niche --never --no-screens --hold-up"
FLAGS_BY_COMMAND = {
    "window": "--listing --volume",
    "fetch": "--out --refresh",
    "map": f"{DATA_FLAGS} --similarities --size --title --theme --colour --labels --no-regions "
    "--no-dot-sizes --size-by --against --suggest --previous --clusters --clustering "
    "--compare-layouts --start --end --years --frequency --remove-market --falling-days --metric "
    "--layout --perplexity --init --seed --denoise --no-denoise",
    "suggest": f"{DATA_FLAGS} {FILTER_FLAGS} --weight --rate",
    "plan": f"{DATA_FLAGS} {FILTER_FLAGS} --invest --sell --keep --pin --largest --smallest --lot "
    "--fractions --from-cash --paper --curve --against --inside --ask-yahoo --rate",
}
# The leading parameters in order, with their documented defaults.
SIGNATURES = {
    "build_map": "prices listing start end perplexity=30 seed=0 layout='tsne' previous",
    "read_holdings": "paths previous=None account_types=None",
    "look_up_holdings": "paths previous=None account_types=None",
    "StockMap.similarities": "tickers=None",
    "StockMap.similar": "ticker count=10 least=False",
    "StockMap.portfolio": "holdings",
    "StockMap.suggest": "count holdings=None goal='similarity'",
    "StockMap.passed_over": "holdings=None",
    "StockMap.hold_up": "count holdings=None goal='similarity'",
    "StockMap.summary": "holdings funds=None ask_yahoo=False",
    "StockMap.plan": "holdings invest=0 sell=0 count=5 goal='similarity' keep=() largest=None",
    "StockMap.risk_curve": "plan lever='sell' most=0.5",
    "StockMap.replay": "holdings start=None end=None",
    "StockMap.look_back": "held other=None",
    "StockMap.plan_hold_up": "plan",
    "StockMap.export": "plan path paper=None funds=None",
    "StockMap.picture": "path held other=None suggested=() size_by='weight' colour='sector'",
    "StockMap.clusters": "count=None method='kmeans'",
    "StockMap.side_by_side": "first second",
    "StockMap.similarity_history": "months=6",
    "tsne.embed": "vectors perplexity seed metric",
    "tsne.neighbour_count": "n perplexity",
    "tsne.nearest_neighbours": "distances n k",
    "tsne.unfold": "graph start perplexity",
    "tsne.pca_start": "vectors",
}

package = import_module("stockmap")


def get_attribute(owner, path):
    return reduce(getattr, path.split("."), owner)


def call_method(owner, path, arguments=(), keywords=None):
    return get_attribute(owner, path)(*arguments, **(keywords or {}))


def assert_has_attributes(owner, names):
    assert [name for name in names.split() if not hasattr(owner, name)] == []


def run_command(command_line):
    with pytest.raises(SystemExit) as exit_info:
        call_method(import_module("stockmap.cli"), "main", [command_line.split()])
    assert exit_info.value.args == (0,)


def read_header(path):
    return path.read_text(encoding="utf-8-sig").splitlines()[0]


@pytest.fixture(scope="module")
def market_data():
    return make_market(stock_count=24, day_count=1100)


@pytest.fixture(scope="module")
def stock_map(market_data):
    keywords = {"layout": "pca", "offline": True, "volume": market_data[0] * 0 + 1e6}
    return call_method(package, "build_map", market_data, keywords)


@pytest.fixture
def plan(stock_map):
    keywords = {"invest": 0.1, "sell": 0.2, "largest": 0.4}
    return call_method(stock_map, "plan", [WEIGHTS], keywords)


@pytest.mark.parametrize("path", SIGNATURES)
def test_signature(path):
    parameters = dict(inspect.signature(get_attribute(package, path)).parameters)
    parameters.pop("self", None)
    for expected, parameter in zip(SIGNATURES[path].split(), parameters.values(), strict=False):
        assert expected in (parameter.name, f"{parameter.name}={parameter.default!r}")
    assert len(parameters) >= len(SIGNATURES[path].split())


@pytest.mark.parametrize(
    "name",
    [
        "MissingTickerError",
        "DateOrderError",
        "UnknownActionError",
        "IncompleteHistoryError",
        "ValueCurrencyError",
        "MissingRateError",
        "UnresolvedRowError",
        "AmbiguousAccountError",
        "EditConflictError",
        "SimilarTradesError",
        "AmbiguousSplitError",
    ],
)
def test_error_class(name):
    assert issubclass(get_attribute(package, name), get_attribute(package, "InputError"))


def test_price_volume_and_listing_readers(tmp_path):
    path = tmp_path / "some prices.csv"
    path.write_text("Date;Close;Volume\n01/02/2024;1,5;100\n02/02/2024;2,5;200\n")
    shared = {"tickers": {path.name: "AAX"}, "day_first": True}
    keywords = {"decimal": ",", "encoding": "cp1250"}
    prices = call_method(package, "read_prices", [path], shared | keywords)
    assert prices["AAX"].to_dict() == {
        pd.Timestamp("2024-02-01"): 1.5,
        pd.Timestamp("2024-02-02"): 2.5,
    }
    keywords = {"ticker": "ABX", "day_first": True}
    assert list(call_method(package, "read_prices", [path], keywords)) == ["ABX"]
    assert call_method(package, "read_volume", [path], shared)["AAX"].tolist() == [100, 200]

    path.write_text(
        "ticker,name,sector,industry,type,market,currency,market cap,isin\n"
        "AAX,Aax,Energy,Oil,stock,America/New_York,USD,5,US0378331005\n"
    )
    columns = "name sector industry type market currency market_cap isin"
    assert list(call_method(package, "read_listing", [path])) == columns.split()


@pytest.mark.parametrize("reader", ["read_holdings", "look_up_holdings"])
def test_holdings_reader_keywords(reader, market_data, tmp_path):
    path = tmp_path / "trades.csv"
    path.write_text("Date;Name;Action;Stk\n01/02/2024;Unlisted Works;Zugang;2,5\n")
    keywords = PARSE_OPTIONS | {"listing": market_data[1]}
    if reader == "look_up_holdings":
        keywords["offline"] = True
    portfolio = call_method(package, reader, [path], keywords)
    assert get_attribute(portfolio, "shares") == {"AIX": 2.5}


def test_portfolio_attributes(stock_map, tmp_path):
    path = tmp_path / "positions.csv"
    path.write_text("Ticker,Value,Currency\nAAX,300,USD\nABX,100,USD\nCash,50,USD\n")
    portfolio = call_method(package, "read_holdings", [path])
    assert isinstance(portfolio, get_attribute(package, "Portfolio"))
    assert get_attribute(portfolio, "tickers") == ["AAX", "ABX"]
    assert list(get_attribute(portfolio, "notes")) == []
    assert get_attribute(portfolio, "shares") is None
    assert_has_attributes(
        portfolio,
        "accounts tax_lots other_assets reconciliation changes in_account with_split_answer",
    )
    assert get_attribute(portfolio, "cash") == {"USD": 50}
    assert get_attribute(portfolio, "weights") == {"AAX": 0.75, "ABX": 0.25}
    in_euros = call_method(portfolio, "in_currency", ["EUR"])
    in_euros = call_method(in_euros, "with_rate", ["EUR", "USD", 1.08])
    assert get_attribute(call_method(stock_map, "portfolio", [in_euros]), "currency") == "EUR"


def test_settings(market_data, stock_map):
    assert list(inspect.signature(get_attribute(package, "Settings")).parameters) == list(SETTINGS)
    keywords = SETTINGS | {"previous": stock_map, "offline": True}
    settings = get_attribute(call_method(package, "build_map", market_data, keywords), "settings")
    for name, expected in SETTINGS.items():
        assert str(get_attribute(settings, name)) == str(expected)


def test_map_attributes(stock_map):
    assert list(get_attribute(stock_map, "positions")) == ["x", "y"]
    assert get_attribute(stock_map, "excluded") == {}
    assert get_attribute(stock_map, "volume").shape == (1100, 24)
    assert len(get_attribute(stock_map, "neighbours_kept")) == 24
    assert 0 < get_attribute(stock_map, "fidelity") <= 1
    assert call_method(stock_map, "similarity_history").notna().any()
    assert call_method(stock_map, "replay", [WEIGHTS]).iloc[0] == pytest.approx(1)
    assert call_method(stock_map, "passed_over", [WEIGHTS], SUGGESTION_OPTIONS) == {}


@pytest.mark.parametrize(
    ("method", "arguments", "columns"),
    [
        ("report", [], "ticker name from to move reason"),
        ("similarities", [["AAX", "ABX"]], "AAX ABX"),
        ("similar", ["AAX"], "name sector similarity days"),
        ("suggest", [3], SUGGESTION_COLUMNS),
        ("suggest", [3, WEIGHTS, "volatility"], SUGGESTION_COLUMNS),
        ("regions", [], "name level members"),
        ("strays", [], "name sector trades_with"),
        ("side_by_side", ["AAX", "ABX"], "AAX ABX similarity"),
        ("table", [], MAP_COLUMNS.removeprefix("ticker,").replace(",", " ")),
    ],
)
def test_table_columns(stock_map, method, arguments, columns):
    assert list(call_method(stock_map, method, arguments)) == columns.split()


@pytest.mark.parametrize(
    ("method", "arguments", "attributes"),
    [
        (
            "portfolio",
            [WEIGHTS],
            "figures currency weights risk_shares groups twins missing missing_share similarities "
            "warnings",
        ),
        ("hold_up", [3, WEIGHTS], "results verdict summary"),
        ("summary", [WEIGHTS], "sentences sectors benchmark beta exposures unknown changes"),
        ("look_back", [WEIGHTS, ["ABX"]], "values worst falls losses money notes"),
        ("clusters", [3, "hierarchical"], "members names proposed trials without"),
    ],
)
def test_result_attributes(stock_map, method, arguments, attributes):
    assert_has_attributes(call_method(stock_map, method, arguments), attributes)


def test_nested_results(stock_map):
    analysis = call_method(stock_map, "portfolio", [WEIGHTS])
    assert_has_attributes(get_attribute(analysis, "figures"), METRICS)
    clusters = call_method(stock_map, "clusters")
    assert len(call_method(clusters, "without", keywords={"tickers": ["AAX"]})) > 0


def test_suggestion_keywords(stock_map):
    suggestions = call_method(stock_map, "suggest", [3, WEIGHTS], SUGGESTION_OPTIONS)
    assert set(suggestions["sector"]) == {"Utilities"}
    assert "ADX" not in suggestions.index


def test_plan_attributes(stock_map, plan):
    assert_has_attributes(plan, "holdings cash_left notes warnings")
    assert ",".join(get_attribute(plan, "trades").reset_index()) == ORDER_COLUMNS
    for name in ("before", "after", "in_cash"):
        assert_has_attributes(get_attribute(plan, name), METRICS)
    assert list(call_method(stock_map, "risk_curve", [plan, "invest", 0.2])) == ["plan", "cash"]
    assert_has_attributes(call_method(stock_map, "plan_hold_up", [plan]), "results verdict summary")


@pytest.mark.parametrize("lot_keywords", [{"lot": 2}, {"fractions": True}])
def test_plan_keywords(stock_map, tmp_path, lot_keywords):
    path = tmp_path / "positions.csv"
    path.write_text("Ticker,Shares,Value\nAAX,100,\nAEX,100,\nCash,,5000\n")
    portfolio = call_method(package, "read_holdings", [path])
    keywords = {
        "invest": 2000,
        "sell": 0.2,
        "count": 3,
        "goal": "volatility",
        "keep": ["AAX"],
        "largest": 0.4,
        "smallest": 10,
        "from_cash": True,
        "pinned": {"ABX": 4},
    }
    plan = call_method(stock_map, "plan", [portfolio], keywords | lot_keywords | SUGGESTION_OPTIONS)
    shares = get_attribute(plan, "trades")["shares"]
    assert shares["ABX"] == 4
    assert shares.get("AAX", 0) >= 0
    assert (shares % 2 == 0).all() == ("lot" in lot_keywords)


def test_exports(stock_map, plan, tmp_path, qapp):
    call_method(stock_map, "export", [plan, tmp_path / "orders.csv"])
    assert read_header(tmp_path / "orders.csv") == ORDER_CSV_COLUMNS
    keywords = {
        "other": ["ABX"],
        "suggested": ["ACX"],
        "size_by": "risk",
        "colour": "volatility",
        "size": (300, 200),
        "title": "Custom title",
        "dark": True,
    }
    call_method(stock_map, "picture", [tmp_path / "map.svg", WEIGHTS], keywords)
    assert "<svg" in (tmp_path / "map.svg").read_text(encoding="utf-8")


def test_tsne_stages():
    tsne = get_attribute(package, "tsne")
    vectors = np.random.default_rng(0).normal(size=(30, 5))
    distances = np.linalg.norm(vectors[:, None] - vectors, axis=2)
    keywords = {"perplexity": 5, "seed": 0, "metric": "cosine"}
    positions = call_method(tsne, "embed", [vectors], keywords)
    neighbour_count = call_method(tsne, "neighbour_count", [30], {"perplexity": 5})
    graph = call_method(
        tsne,
        "nearest_neighbours",
        [lambda rows, columns: distances[rows][:, columns], 30, neighbour_count],
    )
    initial = call_method(tsne, "pca_start", [vectors])
    for start, continued in [(initial, False), (positions, True)]:
        keywords = {"perplexity": 5, "continued": continued}
        *_, frame = call_method(tsne, "unfold", [graph, start], keywords)
        assert get_attribute(frame, "positions").shape == (30, 2)
    affinities = call_method(tsne, "joint_probabilities", [graph, 5])
    assert call_method(tsne, "student_q", [positions]).shape == (30, 30)
    assert call_method(tsne, "kl_divergence", [affinities, positions]) > 0
    assert callable(get_attribute(tsne, "warm_up"))


@pytest.mark.parametrize("command", FLAGS_BY_COMMAND)
def test_command_options(command, capsys):
    run_command(f"{command} --help")
    help_tokens = capsys.readouterr().out.replace(",", " ").split()
    expected = f"{FLAGS_BY_COMMAND[command]} {PARSE_FLAGS}".split()
    assert [flag for flag in expected if flag not in help_tokens] == []


@pytest.mark.parametrize(
    ("command_line", "columns"),
    [
        ("map prices.csv --layout pca", MAP_COLUMNS),
        ("suggest prices.csv --holdings AAX,AEX", f"ticker {SUGGESTION_COLUMNS}".replace(" ", ",")),
        ("plan prices.csv --holdings AAX,AEX --sell 10", ORDER_CSV_COLUMNS),
    ],
)
def test_command_csv_columns(command_line, columns, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_market_files(tmp_path, stock_count=24)
    run_command(f"{command_line} --offline --out out.csv")
    assert read_header(tmp_path / "out.csv") == columns
