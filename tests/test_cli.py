"""End-to-end tests of the commands."""

import os
import re
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import pandas as pd
import pytest

from stockmap import build_map, read_holdings, read_listing, read_prices
from stockmap.cli import main
from stockmap.storage.file_format import open_document
from tests.factories.markets import write_market_files


class CommandResult(NamedTuple):
    exit_code: int
    stdout: str
    stderr: str


def get_environment_without(*names):
    return {name: value for name, value in os.environ.items() if name not in names}


@pytest.fixture
def run_cli(capsys, tmp_path, monkeypatch, qapp):
    """Return a function that runs a command in a directory with prices.csv and listing.csv."""
    monkeypatch.chdir(tmp_path)
    write_market_files(tmp_path, day_count=900)

    def run_main(command_line):
        with pytest.raises(SystemExit) as exit_info:
            main(command_line.split())
        return CommandResult(exit_info.value.code, *capsys.readouterr())

    return run_main


def test_map_output_matches_api(run_cli):
    exit_code, stdout, stderr = run_cli(
        "map prices.csv --out m.csv --out m.svg --similarities s.csv --start 2023-01-01"
    )
    expected = build_map(read_prices("prices.csv"), read_listing("listing.csv"), start="2023-01-01")
    assert (exit_code, stderr) == (0, "")
    assert "40 stocks, Jan 2023 to Dec 2024" in stdout
    table = pd.read_csv("m.csv", index_col=0)
    pd.testing.assert_frame_equal(table[["x", "y"]], expected.positions)
    assert (table["cluster"] == table["sector"]).all()
    assert pd.read_csv("s.csv", index_col=0).shape == (40, 40)


def test_map_runs_without_display(tmp_path):
    environment = get_environment_without("DISPLAY", "QT_QPA_PLATFORM")
    command = [sys.executable, "-m", "stockmap", "map", "--out", tmp_path / "m.png"]
    process = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert process.returncode == 0, process.stderr
    assert "old sample" in process.stdout
    assert (tmp_path / "m.png").read_bytes().startswith(b"\x89PNG")


def test_help_does_not_load_slow_dependencies():
    script = """
import contextlib, sys
from stockmap.cli import main
with contextlib.suppress(SystemExit):
    main(["plan", "--help"])
assert not {"numpy", "pandas", "PySide6"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_plan_writes_orders_when_stdout_pipe_is_closed(tmp_path):
    write_market_files(tmp_path)
    command = [sys.executable, "-m", "stockmap", "plan", "prices.csv", "--out", "orders.csv"]
    read_fd, write_fd = os.pipe()
    os.close(read_fd)
    process = subprocess.run(
        [*command, "--invest", "10000", "--offline"], cwd=tmp_path, stdout=write_fd
    )
    os.close(write_fd)
    assert process.returncode == 0
    assert len(pd.read_csv(tmp_path / "orders.csv")) > 1


def test_repeated_conflicting_and_mistyped_options_are_parsed_correctly(run_cli):
    assert run_cli("suggest prices.csv --out a.csv --out b.csv").exit_code == 0
    assert Path("a.csv").read_bytes() == Path("b.csv").read_bytes()
    assert (
        "stockmap: GC=F " in run_cli("plan prices.csv --invest 10000 --pin GC=F=3 --offline").stderr
    )
    assert "not both" in run_cli("plan prices.csv --invest 10000 --lot 100 --fractions").stderr
    assert run_cli("map --outt a.csv").stderr.endswith("?) See --help.\n")


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux can lack a display")
def test_window_without_display_prints_one_line_error():
    environment = get_environment_without("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM")
    process = subprocess.run(
        [sys.executable, "-m", "stockmap"], env=environment, capture_output=True, text=True
    )
    assert process.returncode == 1
    assert process.stderr.startswith("stockmap: ")
    assert process.stderr.count("\n") == 1


def test_saved_map_is_accepted_as_input_and_as_warm_start(run_cli):
    run_cli("map prices.csv --out a.stockmap --out a.csv --end 2024-11-30 --holdings AAX,ABX")
    run_cli("map prices.csv --out later.csv --out b.stockmap --previous a.stockmap")
    assert "also an input" in run_cli("map a.stockmap --out prices.csv").stderr
    Path("prices.csv").unlink()
    run_cli("map a.stockmap --out again.csv")
    original, reopened, updated = (
        pd.read_csv(f"{stem}.csv", index_col=0)[["x", "y"]] for stem in ("a", "again", "later")
    )
    assert reopened.equals(original)
    assert 0 < (updated - original).abs().mean().max() < 0.1 * original.std().max()
    assert "Portfolio of 2" in run_cli("suggest b.stockmap").stdout


def test_suggest_reports_holding_without_prices(run_cli, tmp_path):
    (tmp_path / "mine.csv").write_text("ticker,weight\nAAX,50\nAEX,30\nGONE,20\n")
    exit_code, stdout, _ = run_cli(
        "suggest prices.csv --holdings mine.csv --count 3 --out picks.csv --hold-up"
    )
    suggestions = pd.read_csv("picks.csv")
    assert exit_code == 0
    assert "leave out 20.0% of the portfolio. GONE" in stdout
    assert "Chosen on" in stdout
    assert suggestions.columns[0] == "ticker"
    assert sorted(suggestions["sector"]) == ["Financials", "Health Care", "Utilities"]


def test_suggest_warns_of_possible_split_and_applies_never_option(run_cli):
    prices = read_prices("prices.csv")
    prices.iloc[500:, 0] /= 4
    prices.to_csv("prices.csv")
    stdout = run_cli(
        "suggest prices.csv --holdings AAX,ABX --count 40 --never ACX,ADX --no-screens --out p.csv"
    ).stdout
    assert re.search("AAX moved -7.*split", stdout)
    assert set(prices) - set(pd.read_csv("p.csv")["ticker"]) == {"AAX", "ABX", "ACX", "ADX"}


def test_data_report_is_summarised_and_written(run_cli):
    prices = read_prices("prices.csv").assign(FLAT=1.0)
    prices.iloc[500:, 0] /= 4
    prices.to_csv("prices.csv")
    assert "1 left out, 1 daily move set aside" in run_cli("map prices.csv --report r.csv").stdout
    assert pd.read_csv("r.csv")["ticker"].tolist() == ["FLAT", "AAX"]


def test_map_uses_cache_filled_by_fetch(run_cli, yahoo):
    closes = {
        ticker: yahoo.add_stock(ticker, sector="Technology") for ticker in ("AAA", "BBB", "DOW")
    }
    exit_code, stdout, _ = run_cli("fetch AAA BBB DOW TYPO --out got.csv")
    assert exit_code == 0
    assert "No prices for TYPO" in stdout
    assert read_prices("got.csv")["BBB"].tolist() == pytest.approx(closes["BBB"].tolist())
    request_count = len(yahoo.request_log)
    assert run_cli("map AAA BBB DOW --out m.csv").exit_code == 0
    assert len(yahoo.request_log) == request_count
    assert set(pd.read_csv("m.csv")["sector"]) == {"Information Technology"}


def test_currency_errors_name_the_resolving_option(run_cli):
    read_prices("prices.csv").rename(columns={"ABX": "7203.T"}).to_csv("prices.csv")
    Path("mine.csv").write_text("Ticker,Market Value\nAAX,10000\n7203.T,1500000\n")
    command_line = "suggest prices.csv --holdings mine.csv --offline"
    assert "--values-in" in run_cli(command_line).stderr
    exit_code, stdout, stderr = run_cli(f"{command_line} --values-in local")
    assert exit_code == 1
    assert "Portfolio" not in stdout
    assert "--rate JPYUSD=RATE" in stderr
    stdout = run_cli(f"{command_line} --values-in local --rate USDJPY=150").stdout
    assert "worth 20,000 USD" in stdout
    assert "Exchange-rate risk is left out" in stdout


def test_holdings_option_adds_second_portfolio_to_saved_map(run_cli):
    Path("mine.csv").write_text("ticker,shares\nAAX,12\n")
    run_cli("map prices.csv --holdings mine.csv --out a.stockmap")
    run_cli("map a.stockmap --holdings ABX,ACX --out a.stockmap")
    first, second = open_document(Path("a.stockmap")).portfolios.items
    assert (first.name, first.shares, second.tickers) == ("mine", {"AAX": 12}, ["ABX", "ACX"])


def test_reimport_of_account_prints_as_new_hint(run_cli):
    hint = "Use --as-new to keep both."
    Path("mine.csv").write_text("ticker,shares\nAAX,12\nABX,5\n")
    assert hint not in run_cli("map prices.csv --holdings mine.csv --out a.stockmap").stdout
    Path("mine.csv").write_text("ticker,shares\nAAX,20\nABX,5\n")
    command_line = "map a.stockmap --holdings mine.csv --out b.stockmap"
    assert hint in run_cli(command_line).stdout
    assert len(open_document(Path("b.stockmap")).portfolios.items) == 1
    assert hint not in run_cli(f"{command_line} --as-new").stdout
    assert len(open_document(Path("b.stockmap")).portfolios.items) == 2


def test_import_with_saved_mappings_prints_forget_hint(run_cli):
    hint = "Use --forget to drop them."
    Path("mine.csv").write_text("ticker,shares\nAAX,12\nABX,5\n")
    command_line = "map prices.csv --holdings mine.csv --offline --out a.stockmap"
    assert hint not in run_cli(f"{command_line} --ticker ABX=ACX").stdout
    assert hint in run_cli(command_line).stdout
    assert open_document(Path("a.stockmap")).portfolio.tickers == ["AAX", "ACX"]
    assert hint not in run_cli(f"{command_line} --forget").stdout
    assert open_document(Path("a.stockmap")).portfolio.tickers == ["AAX", "ABX"]


@pytest.mark.parametrize(
    ("file_name", "volume_option"), [("volume.csv", ""), ("traded.csv", "--volume traded.csv")]
)
def test_sibling_or_explicit_volume_file_is_stored_in_saved_map(run_cli, file_name, volume_option):
    volume = read_prices("prices.csv").round() * 1000
    volume.to_csv(file_name)
    run_cli(f"map prices.csv --out a.stockmap {volume_option}")
    assert open_document(Path("a.stockmap")).universe.history.volume.equals(volume)
    assert "also an input" in run_cli(f"map a.stockmap --out {file_name}").stderr


def test_output_path_that_is_an_indirect_input_is_rejected(run_cli):
    Path("folder").mkdir()
    read_prices("prices.csv").to_parquet("folder/a.parquet")
    assert "also an input" in run_cli("fetch folder --out folder/a.parquet").stderr
    Path("listing.csv").rename("folder/names.csv")
    run_cli("map prices.csv --listing folder/names.csv --out a.stockmap")
    assert "also an input" in run_cli("suggest a.stockmap --out folder/names.csv").stderr


@pytest.mark.parametrize(
    ("command_line", "expected_message"),
    [
        ("map missing.csv --out m.png", "no file or folder missing.csv"),
        ("map data/prices --out m.png", "no file or folder"),
        ("map prices.csv", "--out"),
        ("map prices.csv --out m.gif", ".png"),
        ("map prices.csv --out prices.csv", "also an input"),
        ("map prices.csv --out listing.csv", "also an input"),
        ("map . --out prices.csv", "also an input"),
        ("map prices.csv --out m.csv --report m.csv", "named twice"),
        ("map prices.csv --report m.stockmap", ".csv"),
        ("map prices.csv --out m.csv --end NaT", "not a date"),
        ("suggest prices.csv --sector Energy --sector Enrgy", "Enrgy"),
        ("map prices.csv --out nowhere/m.csv", "no folder nowhere"),
        ("map prices.csv --out m.png --size big", "WIDTHxHEIGHT"),
        ("map prices.csv --out m.png --start soon", "not a date"),
        ("map prices.csv --out m.png --layout umap", "umap"),
        ("map prices.csv --out m.png --listing none.csv", "none.csv"),
        ("map prices.csv AAPL --out m.png", "not both"),
        ("map AAPL MSFT --offline --out m.png", "ffline"),
        ("suggest prices.csv --holdings none.csv", "none.csv"),
        ("suggest prices.csv --rate 1.08", "EURUSD=1.08"),
        ("map prices.csv --out m.png --volume prices.csv", "no Volume column"),
        ("suggest prices.csv --count 0", "count must be an integer >= 1, got 0"),
        ("suggest prices.csv --count many", "--count"),
    ],
)
def test_invalid_input_prints_one_line_error_and_sends_no_request(
    run_cli, yahoo, command_line, expected_message
):
    exit_code, _, stderr = run_cli(command_line)
    assert exit_code != 0
    assert expected_message in stderr
    assert stderr.count("\n") == 1
    assert not yahoo.request_log


def test_plan_output_matches_api(run_cli):
    Path("mine.csv").write_text("Ticker,Shares\nAAX,900\nAEX,300\nAIX,200")
    exit_code, stdout, stderr = run_cli(
        "plan prices.csv --holdings mine.csv --invest 5,000 --sell 20 --count 3 --keep AEX "
        "--goal volatility --pin ABX=7 --against ACX --hold-up --curve --out o.csv --out r.pdf"
    )
    stock_map = build_map(read_prices("prices.csv"), read_listing("listing.csv"))
    plan = stock_map.plan(
        read_holdings("mine.csv"), 5_000, 0.2, 3, "volatility", ["AEX"], pinned={"ABX": 7}
    )
    assert (exit_code, stderr) == (0, "")
    assert pd.read_csv("o.csv", index_col=0)["shares"].to_dict() == plan.trades["shares"].to_dict()
    assert Path("r.pdf").read_bytes().startswith(b"%PDF")
    for expected_text in (
        f"{plan.after.volatility:.1%}",
        "of your risk",
        "Maximum drawdown",
        "doing nothing",
    ):
        assert expected_text in stdout


@pytest.mark.parametrize(
    ("options", "expected_message"),
    [
        ("--invest 20000", "weights with no total"),
        ("--sell 120", "from 0% to 100%"),
        ("--sell some", "--sell takes a percentage"),
        ("--sell 10 --keep KO", "Cannot keep KO"),
        ("--sell 10 --pin ABX", "as in --pin KO=100"),
        ("--sell 10 --out o.jpg", "must end in .csv"),
        ("--sell 10 --against listing.csv --out listing.csv", "is also an input"),
    ],
)
def test_plan_rejects_invalid_options_with_cause(run_cli, options, expected_message):
    exit_code, _, stderr = run_cli(f"plan prices.csv --holdings AAX,AEX {options}")
    assert exit_code == 1
    assert expected_message in stderr


def test_images_show_holdings_suggestions_and_orders(run_cli):
    options = "--holdings AAX,AEX --against ABX --size-by risk --suggest 2 --colour portfolio"
    exit_code, _, stderr = run_cli(f"map prices.csv {options} --no-regions --out m.svg")
    assert (exit_code, stderr) == (0, "")
    svg_text = Path("m.svg").read_text()
    for expected_text in (
        "My holdings, by risk",
        "Other: ",
        "Picks",
        "Similarity to my portfolio",
    ):
        assert expected_text in svg_text
    assert "Energy" not in svg_text
    assert run_cli("plan prices.csv --holdings AAX,AEX --sell 30 --out p.svg").exit_code == 0
    assert "To sell" in Path("p.svg").read_text()


def test_map_of_small_universe_does_not_import_slow_libraries(tmp_path):
    script = """
import contextlib, sys
from stockmap.cli import main
with contextlib.suppress(SystemExit):
    main(["map", "--out", "m.png", "--out", "m.csv", "--offline"])
assert not {"numba", "scipy", "sklearn", "yfinance"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    assert {path.name for path in tmp_path.glob("m.*")} == {"m.png", "m.csv"}


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("prices.csv", True),
        ("prices.csv --no-denoise", False),
        ("plain.stockmap --years 2", False),
        ("plain.stockmap --denoise", True),
        ("prices.csv --previous plain.stockmap", False),
        ("prices.csv --previous plain.stockmap --denoise", True),
    ],
)
def test_continued_map_keeps_its_denoise_setting(run_cli, arguments, expected):
    run_cli("map prices.csv --no-denoise --out plain.stockmap")
    assert run_cli(f"map {arguments} --out new.stockmap").exit_code == 0
    assert open_document(Path("new.stockmap")).settings.denoise is expected


def test_recall_of_a_long_list_is_reported_as_an_estimate(run_cli, monkeypatch):
    monkeypatch.setattr("stockmap.mapping.neighbour_search.RECALL_SAMPLE_SIZE", 10)
    assert "The map keeps about " in run_cli("map prices.csv --out m.stockmap").stdout
    assert "about" not in run_cli("map prices.csv --out m.csv").stdout


def test_text_that_a_ticker_list_skips_is_reported(run_cli, yahoo):
    for ticker in ("AAA", "BBB", "CCC"):
        yahoo.add_stock(ticker)
    Path("list.txt").write_text("AAA BBB Google CCC")
    exit_code, stdout, _ = run_cli("map list.txt --out m.csv")
    assert exit_code == 0
    assert stdout.count("Left out for not being tickers: Google.") == 1
