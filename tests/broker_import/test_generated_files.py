"""Property test of the importer on generated files, and tests of the generator itself."""

import csv
import math
from collections import Counter, defaultdict
from dataclasses import replace
from datetime import date
from random import Random

import pytest
from stdnum import isin

from tests.broker_import.generator import generate_benchmark_history, generate_file, word_lists
from tests.broker_import.generator.account import Account, Lot
from tests.broker_import.generator.history import generate_history
from tests.broker_import.generator.outcome import evaluate_import, find_lot_error, find_share_error
from tests.broker_import.generator.securities import SECURITIES_BY_CURRENCY

# The last five have columns that are easily confused, such as a rate of 1 and a price.
SEEDS = [*range(200), 1053, 1415, 1598, 1742, 1868]
# These have an undecided quantity column, unsigned sales at a split price, a rounded balance, a
# split that could be a transfer, and a company name with a trade word.
SEEDS += [2252, 2558, 2736, 1363, 1654, 3361]
# These have a gain in percent that multiplies out, a split that leaves a small holding unchanged,
# purchases that look like small payments after a split, prices whose gain in percent would fit
# totals too, and a share balance with the heading of a quantity.
SEEDS += [6240, 6473, 7720, 8206, 8283]
# These have sales before a reverse split, a sold column with one cell (two), a small sale with a
# large fee, numbered accounts under an unknown heading, and records below a header of two rows.
SEEDS += [7467, 7094, 8000, 8282, 7587, 9182]
# These have transfers that resemble reverse splits (two), tickers headed as names, lots with a flag
# column, a status with an accent, an unknown direction column, and a note below a short table.
SEEDS += [9287, 14034, 11409, 11892, 12019, 12029, 12480]
# These have a rate headed as a price, a lone figure for each trade, and an action with "cash".
SEEDS += [12600, 13145, 14002]
MIN_RIGHT_FRACTION = 0.8


@pytest.fixture(scope="module")
def generated_files():
    return [generate_file(seed) for seed in SEEDS]


def test_generated_files_are_never_wrong_and_mostly_right(generated_files, tmp_path):
    outcomes = [evaluate_import(file, file.write(tmp_path)) for file in generated_files]
    errors_by_seed = {
        seed: outcome.detail
        for seed, outcome in zip(SEEDS, outcomes, strict=True)
        if outcome.status == "wrong"
    }
    assert errors_by_seed == {}
    right_count = sum(outcome.status == "right" for outcome in outcomes)
    assert right_count >= MIN_RIGHT_FRACTION * len(SEEDS)
    # An importer that reported no cost basis at all would otherwise pass.
    known_count = sum(outcome.known_cost_count for outcome in outcomes)
    assert known_count >= sum(outcome.stated_cost_count for outcome in outcomes) / 2


def test_same_seed_generates_same_records(generated_files):
    for seed in SEEDS[:10]:
        assert generate_file(seed).records == generated_files[seed].records


def test_half_of_files_have_no_common_header_or_action(generated_files):
    dialects = [file.dialect for file in generated_files]
    count = sum("common" not in (item.header_class, item.action_class) for item in dialects)
    assert count >= len(SEEDS) / 2


def test_seeds_cover_every_booking_style(generated_files):
    values = defaultdict(set)
    for file in generated_files:
        for name, value in file.features.items():
            values[name].add(value)
    assert values["split_style"] == {"none", "added", "total", "pair", "ratio"}
    assert values["quantity_style"] == {"signed", "unsigned", "direction", "two columns"}
    assert values["amount_style"] == {"signed", "unsigned", "two columns", "gross", "none"}
    assert values["cost_style"] == {"none", "total", "per share", "both"}
    assert [name for name in values if len(values[name]) == 1] == []


def test_isins_are_valid():
    for securities in SECURITIES_BY_CURRENCY.values():
        assert all(isin.is_valid(security.isin) for security in securities)


@pytest.mark.parametrize("words", [word_lists.FOREIGN_HEADERS, word_lists.FOREIGN_ACTIONS])
def test_foreign_words_are_distinct_and_encodable(words):
    words_by_language = zip(*(text.split("|") for text in words.values()), strict=True)
    encodings = word_lists.LEGACY_ENCODINGS.values()
    for encoding, language_words in zip(encodings, words_by_language, strict=True):
        assert len({word.encode(encoding) for word in language_words}) == len(words)


@pytest.mark.parametrize("seed", range(10))
def test_lots_equal_fifo_replay_of_single_shares(seed):
    rng = Random(seed)
    security = SECURITIES_BY_CURRENCY["USD"][0]
    account = Account(rng, [security], {"cash", "dividend", "short"}, has_fees=True)
    account.is_fractional = False
    account.simulate(60)
    held_shares = []
    for row in account.transactions:
        count = int(abs(row.share_change))
        if row.type == "buy":
            held_shares += [(row.day, row.price + (row.commission + row.tax) / count)] * count
        elif row.type == "sell":
            del held_shares[:count]
    lot_shares = [
        (lot.acquired, pytest.approx(lot.cost_basis / lot.shares))
        for lot in account.lots[security]
        for _ in range(round(lot.shares))
    ]
    assert held_shares == lot_shares


def list_chronological_histories(generated_files):
    """List each history with its records, in an order that is chronological for each security."""
    return [
        (file, file.records[:: -1 if file.layout.row_order == "descending" else 1])
        for file in generated_files
        if file.kind == "history"
    ]


def get_cash_change(record):
    return record.get("credit", 0) - record.get("debit", 0)


def test_history_amounts_equal_quantity_times_price_with_fees(generated_files):
    for _, records in list_chronological_histories(generated_files):
        for record in records:
            if record["price"] and "amount" in record:
                quantity = record.get("quantity") or record.get("bought") or record["sold"]
                gross = abs(quantity) * record["price"]
                fees = record["commission"] + record["tax"]
                expected = (gross if "credit" in record else -gross) - fees
                assert get_cash_change(record) == pytest.approx(expected, abs=0.0051)


def test_history_cash_balances_accumulate_amounts(generated_files):
    for file, records in list_chronological_histories(generated_files):
        if file.layout.has_cash_balance:
            balance = 0
            for record in records:
                balance += get_cash_change(record)
                assert record["cash_balance"] == pytest.approx(balance, abs=1e-6)


def test_history_share_balances_end_at_expected_shares(generated_files):
    for file, records in list_chronological_histories(generated_files):
        balances = {row["ticker"]: row["share_balance"] for row in records if "ticker" in row}
        long_balances = {ticker: shares for ticker, shares in balances.items() if shares > 0}
        assert long_balances == pytest.approx(file.shares, abs=1e-3)


@pytest.mark.parametrize("split_style", ["added", "pair"])
@pytest.mark.parametrize("seed", range(8))
def test_written_quantities_sum_to_expected_shares(seed, split_style, tmp_path):
    layout = {
        "quantity_style": "signed",
        "split_style": split_style,
        "has_dividend_quantity": False,
        "has_cancellations": False,
    }
    file = generate_history(
        Random(seed), 80, {"file_format": "csv", "negative_format": "-{}"}, layout
    )
    dialect = file.dialect
    with file.write(tmp_path).open(encoding=dialect.encoding, newline="") as stream:
        rows = list(csv.reader(stream, delimiter=dialect.delimiter))
    totals = Counter()
    for row in rows[len(file.leading_rows) :][: len(file.records)]:
        cells = dict(zip(file.roles, row, strict=True))
        digits = cells["quantity"].replace(dialect.group_separator, "")
        totals[cells["ticker"]] += float(digits.replace(dialect.decimal_mark, ".") or 0)
    long_totals = {ticker: shares for ticker, shares in totals.items() if shares > 1e-6}
    assert long_totals == pytest.approx(file.shares)


def test_positions_sum_to_expected_shares_and_stated_total(generated_files):
    for file in (file for file in generated_files if file.kind == "positions"):
        shares = Counter()
        for record in (record for record in file.records if "quantity" in record):
            value = record["quantity"] * record["last_price"]
            assert record["value"] == pytest.approx(value, abs=0.0051)
            shares[record["ticker"]] += max(record["quantity"], 0)
        assert dict(+shares) == pytest.approx(file.shares)
        if file.layout.has_total:
            total = sum(record["value"] for record in file.records if "account" in record)
            assert file.records[-1]["value"] == pytest.approx(total)


def test_benchmark_history_has_requested_row_count():
    assert len(generate_benchmark_history(1000).records) == pytest.approx(1000, abs=5)


JANUARY, MARCH = date(2024, 1, 8), date(2024, 3, 4)
EXPECTED_LOTS = [Lot("KO", JANUARY, 10, 600), Lot("KO", MARCH, 5, 320)]


@pytest.mark.parametrize(
    ("actual_lots", "is_accepted"),
    [
        (EXPECTED_LOTS, True),
        ([Lot("KO", JANUARY, 10, math.nan), Lot("KO", MARCH, 5, 320)], True),
        ([Lot("KO", None, 15, 920)], True),
        ([Lot("KO", JANUARY, 10, 599), Lot("KO", MARCH, 5, 320)], False),
        ([Lot("KO", JANUARY, 10, 0), Lot("KO", MARCH, 5, 320)], False),
        ([Lot("KO", MARCH, 10, 600), Lot("KO", JANUARY, 5, 320)], False),
        ([Lot("KO", JANUARY, 10, 600)], False),
    ],
)
def test_lot_comparison_accepts_only_right_or_unknown_cost(actual_lots, is_accepted):
    file = replace(generate_file(0), lots=EXPECTED_LOTS)
    assert (find_lot_error(actual_lots, file) == "") == is_accepted


@pytest.mark.parametrize("shares", [{}, {"KO": 14}, {"KO": math.nan}, {"KO": 15, "Y": 1}])
def test_share_comparison_rejects_any_difference(shares):
    assert find_share_error(shares, replace(generate_file(0), lots=EXPECTED_LOTS))
