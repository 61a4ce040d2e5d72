"""Tests of the commands and the API in a language other than English."""

from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest
from babel.dates import get_month_names
from rich.cells import cell_len

import stockmap
from stockmap.cli import COMMAND_GROUP, main
from stockmap.cli.output import print_table
from stockmap.cli.wrapping import truncate_text, wrap_text
from stockmap.market_data import cache
from stockmap.market_data.ticker_lists import translate_list_title
from stockmap.storage.file_format import open_document
from stockmap.utils.locales import SOURCE_LANGUAGE, get_locale, set_locale
from tests.factories.households import HOUSEHOLD_CSV
from tests.factories.markets import make_market, write_market_files
from tests.mock_yahoo import make_random_closes
from tests.pseudo_locale import PSEUDO_LANGUAGE, find_untranslated_words

pytestmark = pytest.mark.usefixtures("pseudo_locale")

PLAN_COMMAND = "plan prices.csv --holdings household.csv"
PARAMETERS = [
    parameter for command in COMMAND_GROUP.commands.values() for parameter in command.params
]
# The words that a user types, which are the same in every language.
SYNTAX = [
    "stockmap --help",
    *COMMAND_GROUP.commands,
    *([*parameter.opts, *parameter.secondary_opts, parameter.metavar] for parameter in PARAMETERS),
    *(getattr(parameter.type, "choices", "") for parameter in PARAMETERS),
]


@pytest.fixture
def run_cli(capsys, tmp_path, monkeypatch, qapp):
    """Return a function that runs a command beside the input files: (exit code, stdout, stderr)."""
    monkeypatch.chdir(tmp_path)
    write_market_files(tmp_path, day_count=900)
    Path("household.csv").write_text(HOUSEHOLD_CSV)
    set_locale(SOURCE_LANGUAGE)  # a command must choose its own locale

    def run_main(command_line):
        with pytest.raises(SystemExit) as exit_info:
            main(command_line.split())
        return exit_info.value.code, *capsys.readouterr()

    return run_main


def assert_translated(text, command_line):
    names = make_market(day_count=900)[1]["name"]
    accounts = stockmap.read_holdings("household.csv").accounts.index
    months = [
        name
        for width in ("abbreviated", "wide")
        for name in get_month_names(width, locale=PSEUDO_LANGUAGE).values()
    ]
    data = [*SYNTAX, command_line, *names, *accounts, *months, Path.cwd().name]
    assert text
    assert " ".join(find_untranslated_words(text, data)) == ""


@pytest.mark.parametrize("command_name", ["", *COMMAND_GROUP.commands])
def test_help_is_translated_and_fits_the_terminal(run_cli, command_name, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    exit_code, stdout, _ = run_cli(f"{command_name} --help")
    assert exit_code == 0
    assert find_untranslated_words(stdout, SYNTAX) == []
    assert max(map(cell_len, stdout.splitlines())) <= 80


@pytest.mark.parametrize(
    ("command_line", "expected_exit_code"),
    [
        ("map --outt a.csv", 2),
        ("map --zzzzzz", 2),
        ("map --out", 2),
        ("map --offline=1", 2),
        ("map --seed x", 2),
        ("map --perplexity x", 2),
        ("map --theme x", 2),
        ("map --skip-line 1 --skip-line 0", 2),
        ("fetch", 2),
        ("map", 1),
        ("map --out a.txt", 1),
        ("map --out a.png --size 5", 1),
        ("map --out a.png --size 5x5", 1),
        ("map missing.csv --out a.csv", 1),
        ("map prices.csv --out missing/a.csv", 1),
        ("map prices.csv --out a.csv --start x", 1),
        ("map prices.csv --out a.csv --ticker x", 1),
        ("map prices.csv --out a.csv --listing prices.csv", 1),
        ("fetch kospi --offline", 1),
        ("fetch AAPL --offline", 1),
        ("suggest prices.csv --count 0", 1),
        ("suggest prices.csv --rate x", 1),
        (f"{PLAN_COMMAND} --sell x", 1),
        (f"{PLAN_COMMAND} --sell 200", 1),
        (f"{PLAN_COMMAND} --invest x", 1),
        (f"{PLAN_COMMAND} --lot 1 --fractions", 1),
        (f"{PLAN_COMMAND} --sell 10 --tax none --tax-rule long_rate=20%", 1),
    ],
)
def test_errors_are_translated(run_cli, command_line, expected_exit_code):
    exit_code, _, stderr = run_cli(command_line)
    assert exit_code == expected_exit_code
    assert_translated(stderr, f"{command_line} csv png svg")


@pytest.mark.parametrize(
    "command_line",
    [
        "map prices.csv --layout pca --out a.csv --similarities b.csv --report c.csv",
        "suggest prices.csv --count 3 --hold-up --out a.csv",
        "suggest prices.csv --holdings household.csv --count 3 --out a.csv",
        f"{PLAN_COMMAND} --invest 5000 --sell 30 --curve --hold-up --out a.csv",
        "fetch AAX ZZZ --out a.csv",
    ],
)
def test_output_is_translated_and_csv_files_are_not(run_cli, command_line, monkeypatch, yahoo):
    def pop_csv_files():
        paths = list(Path().glob("?.csv"))
        content_by_path = {path: path.read_bytes() for path in paths}
        for path in paths:
            path.unlink()
        return content_by_path

    yahoo.add_stock("AAX", make_random_closes())
    exit_code, stdout, stderr = run_cli(command_line)
    content_by_path = pop_csv_files()
    monkeypatch.setenv("STOCKMAP_LANGUAGE", SOURCE_LANGUAGE)
    assert (exit_code, run_cli(command_line)[0], stderr) == (0, 0, "")
    assert content_by_path
    assert pop_csv_files() == content_by_path
    assert_translated(stdout, command_line)


@pytest.mark.parametrize(
    ("options", "english_options", "reading_count"),
    [
        ("--invest 1.500 --fee 2,5", "--invest 1500 --fee 2.5", 1),
        ("--invest 2만 --pin AEX=1,000", "--invest 20000 --pin AEX=1", 2),
        ("--sell 12,5 --max-similarity 0,6", "--sell 12.5 --max-similarity 0.6", 0),
        (
            "--sell 12.125 --tax-rule allowance=1.000 --tax-rule long_rate=26.375%",
            "--sell 12.125 --tax-rule allowance=1000 --tax-rule long_rate=0.26375",
            1,
        ),
    ],
)
def test_numbers_are_read_by_the_locale(
    run_cli, monkeypatch, options, english_options, reading_count
):
    exit_code, _, stderr = run_cli(f"{PLAN_COMMAND} {options} --out a.csv")
    monkeypatch.setenv("STOCKMAP_LANGUAGE", SOURCE_LANGUAGE)
    assert run_cli(f"{PLAN_COMMAND} {english_options} --out b.csv")[::2] == (0, "")
    assert (exit_code, len(stderr.splitlines())) == (0, reading_count)
    assert Path("a.csv").read_bytes() == Path("b.csv").read_bytes()


@pytest.mark.parametrize(
    ("rate", "expected"), [("EURUSD=1.125", "1,125"), ("USDKRW=1.450", "1450")]
)
def test_ambiguous_rate_is_read_as_the_plausible_value(run_cli, rate, expected):
    stderr = run_cli(f"suggest prices.csv --count 1 --rate {rate}")[2]
    assert stderr.split()[:5] == ["--rate", f"{rate}:", "Ｒｅａｄ", "ａｓ", f"{expected},"]


def test_note_about_cached_prices_is_translated(run_cli, yahoo):
    yahoo.add_stock("AAX", make_random_closes())
    assert run_cli("fetch AAX")[0] == 0
    record = cache.read_record("AAX")
    cache.write_record(replace(record, fetched_at=record.fetched_at - 3 * 86400))
    stdout = run_cli("fetch AAX --offline")[1]
    assert "3 ｄａｙｓ ｏｌｄ" in stdout
    assert_translated(stdout, "")


def test_saved_map_has_plain_numbers_and_english_notes(run_cli):
    Path("volume.csv").write_text("No table")
    assert run_cli("map prices.csv --layout pca --perplexity 12.5 --out a.stockmap")[0] == 0
    document = open_document(Path("a.stockmap"))
    assert document.settings.perplexity == 12.5
    assert [str(note) for note in document.universe.notes] == [
        "The volume is not used. volume.csv is neither a table of volume with dates down and "
        "tickers across, nor prices with a Volume column."
    ]


def test_api_is_english_except_in_pictures_and_reports(run_cli):
    assert run_cli("map")[0] == 1
    assert get_locale() == SOURCE_LANGUAGE
    prices, listing = make_market(day_count=900)
    stock_map = stockmap.build_map(prices, listing, layout="pca")
    plan = stock_map.plan(stockmap.read_holdings("household.csv"), invest=5000, sell=0.3)
    stock_map.picture("a.svg", plan)
    for file_name in ("b.svg", "a.pdf", "a.csv"):
        stock_map.export(plan, file_name)
    for file_name in ("a.svg", "b.svg"):
        assert "ｓｔｏｃｋｓ" in Path(file_name).read_text("utf-8")

    # The exports were the first to compute these cached values.
    tables = [plan.trades, plan.orders, plan.lot_sales, stock_map.table(), stock_map.report()]
    texts = [Path("a.csv").read_text("utf-8"), *map(pd.DataFrame.to_csv, tables)]
    texts += [*plan.warnings, *plan.notes, repr(stock_map.labelled_regions)]
    assert "ｅ" not in "".join(texts)
    with pytest.raises(stockmap.InputError, match="there is no folder"):
        stock_map.export(plan, "missing/a.pdf")
    with pytest.raises(stockmap.InputError, match="Unknown paper"):
        stock_map.export(plan, "a.pdf", paper="a5")
    with pytest.raises(stockmap.InputError, match="sides must be"):
        stock_map.picture("a.png", size=(5, 5))
    with pytest.raises(stockmap.InputError, match="takes holdings that are on the map"):
        stock_map.picture("a.png", colour="portfolio")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("지도를 만들어 파일에 씁니다.", ["지도를", "만들어", "파일에", "씁니다."]),
        ("地図を作ります。次は「株」です。", ["地図を作り", "ます。次は", "「株」で", "す。"]),
        ("日本語の文。--no-funds", ["日本語の", "文。", "--no-funds"]),
        ("a --allow-stale-prices b", ["a", "--allow-stale-prices", "b"]),
    ],
)
def test_wrap_text_counts_cells_and_keeps_punctuation_with_its_word(text, expected):
    assert wrap_text(text, 10) == expected


def test_table_aligns_double_width_characters(capsys):
    names = [truncate_text(name, 7) for name in ("삼성전자우", "Apple Inc.")]
    print_table(pd.DataFrame({"종목명": names, "수량": ["|1", "|2"]}))
    rows = [line.partition("|")[0] for line in capsys.readouterr().out.splitlines() if "|" in line]
    assert [row.strip() for row in rows] == ["삼성전", "Apple I"]
    assert cell_len(rows[0]) == cell_len(rows[1])


def test_only_built_in_list_titles_are_translated():
    assert translate_list_title("Tokyo, largest 50 + DAX") == "Ｔｏｋｙｏ, ｌａｒｇｅｓｔ 50 + DAX"
    assert translate_list_title("Volatility (old)") == "Volatility (old)"
