"""Tests of updating an account from later statements and histories."""

from dataclasses import replace
from datetime import date, timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stockmap import IncompleteHistoryError, InputError, Portfolio, read_holdings
from stockmap.model.constraints import RebalanceConstraints
from stockmap.model.money import Money
from stockmap.model.position import Position
from stockmap.model.tax_lot import TaxLot, fit_lots
from stockmap.utils.errors import AmbiguousAccountError, EditConflictError, SimilarTradesError

BUY_KO = "2025-01-06,Buy,KO,100,60"
ORDER_DAY = date(2025, 3, 3)


def get_position(portfolio, ticker):
    return next((p for p in portfolio.all_positions if p.ticker == ticker), Position(ticker))


def type_shares(portfolio, ticker, shares):
    position = get_position(portfolio, ticker)
    return portfolio.with_positions(position.with_shares(shares, date.today()))


def place_order(portfolio, ticker, shares, price):
    position = get_position(portfolio, ticker)
    amount = Money(shares * price, "USD")
    purchases = [TaxLot(shares, ORDER_DAY, amount)] if shares > 0 else []
    lots = fit_lots([*position.lots, *purchases], (position.shares or 0) + shares)
    positions = [position.with_lots(lots, ORDER_DAY, amount)]
    if portfolio.cash:
        positions.append(Position(amount=Money(portfolio.cash["USD"] - amount.amount, "USD")))
    return portfolio.with_positions(*positions)


def list_lots(portfolio, ticker):
    return [
        (
            lot.acquired and str(lot.acquired),
            lot.shares,
            lot.cost_basis and round(lot.cost_basis.amount, 2),
        )
        for lot in get_position(portfolio, ticker).lots
    ]


def test_typed_shares_that_a_history_may_include_are_a_question(read_case):
    typed = type_shares(type_shares(read_case("typed_shares/first.csv"), "AAPL", 600), "KO", 700)
    with pytest.raises(EditConflictError) as exc_info:
        read_case("typed_shares/later.csv", previous=typed)
    assert exc_info.value.tickers == ("AAPL", "KO")
    kept = read_case("typed_shares/later.csv", previous=typed, edits="keep")
    assert kept.shares == {"AAPL": 601, "MSFT": 100, "KO": 702}
    replaced = read_case("typed_shares/later.csv", previous=typed, edits="replace")
    assert replaced.shares == {"AAPL": 101, "MSFT": 100, "KO": 2}
    assert read_case("typed_shares/later.csv", previous=kept).shares == kept.shares


def test_history_confirms_typed_shares_and_gives_them_a_cost(read_history):
    typed = type_shares(read_history(BUY_KO), "KO", 130)
    assert list_lots(typed, "KO") == [(None, 30, None), ("2025-01-06", 100, 6000)]
    updated = read_history(BUY_KO, "2025-02-03,Buy,KO,30,70", previous=typed)
    assert list_lots(updated, "KO") == [("2025-01-06", 100, 6000), ("2025-02-03", 30, 2100)]
    assert "confirms your changes to KO" in updated.changes[0]


def test_typed_shares_cover_a_later_sale(read_history):
    typed = type_shares(read_history(BUY_KO), "KO", 600)
    assert read_history("2025-02-03,Sell,KO,300,70", previous=typed).shares == {"KO": 300}


def test_typed_reduction_never_becomes_a_short_position(read_history):
    typed = type_shares(read_history(BUY_KO, "2025-01-06,Buy,PG,1,150"), "KO", 0)
    updated = read_history("2025-02-03,Sell,KO,40,70", previous=typed, edits="keep")
    assert (updated.shares, updated.other_positions) == ({"KO": 60, "PG": 1}, ())


def test_size_typed_as_a_value_is_a_question_only_when_there_are_new_trades(read_history):
    portfolio = read_history(BUY_KO)
    resized = replace(get_position(portfolio, "KO"), shares=None, amount=Money(9000, "USD"))
    typed = portfolio.with_positions(resized)
    assert read_history(BUY_KO, previous=typed).positions[0].amount == Money(9000, "USD")
    with pytest.raises(EditConflictError):
        read_history("2025-02-03,Buy,KO,30,70", previous=typed)
    assert read_history("2025-02-03,Buy,KO,30,70", previous=typed, edits="replace").shares == {
        "KO": 130
    }


@pytest.mark.parametrize("has_cash_row", [True, False])
def test_spent_cash_is_not_kept(read_case, write_file, has_cash_row):
    before = read_case("spent_cash/before.csv")
    assert before.cash == {"USD": 20_000}
    lines = [
        "Account Number,Symbol,Quantity,Last Price,Current Value",
        "E1110001,AAPL,100,308.91,30891.00",
        "E1110001,KO,228,87.59,19970.52",
        *["E1110001,Cash,,,0.00"] * has_cash_row,
    ]
    after = read_holdings(write_file("\n".join(lines)), previous=before)
    assert (after.shares, after.cash) == ({"AAPL": 100, "KO": 228}, {})
    assert [change.partition(": ")[2] for change in after.changes] == [
        "KO is new.",
        "MSFT is no longer held.",
        "cash goes from 20,000 USD to 0 USD.",
    ]


def test_typed_cash_pays_for_purchases_if_the_broker_states_none(read_statement):
    first = read_statement("2025-01-31", "KO,100,60,6000,5000")
    typed = first.with_positions(Position(amount=Money(1000, "USD")))
    assert read_statement("2025-02-28", "KO,110,70,7700,5700", previous=typed).cash == {"USD": 300}


def test_later_trades_spend_the_statement_cash(read_statement, read_history):
    statement = read_statement("2025-01-31", "KO,100,60,6000,6000", "Cash,,,5000,")
    rows = BUY_KO, "2025-02-03,Buy,PG,10,150"
    updated = read_history(*rows, previous=statement)
    assert (updated.shares, updated.cash) == ({"KO": 100, "PG": 10}, {"USD": 3500})
    assert read_history(*rows, previous=updated).cash == {"USD": 3500}


def test_running_balance_counts_unless_a_later_statement_lists_cash(write_file, read_statement):
    lines = [
        "Account,Date,Action,Symbol,Quantity,Price,Amount,Cash Balance",
        "Z1234567,2025-02-03,Deposit,,,,1000,1000",
        "Z1234567,2025-02-04,Buy,KO,1,60,-60,940",
        "Z1234567,2025-02-05,Dividend,KO,,,5,945",
        "Z1234567,2025-02-06,Buy,KO,1,65,-65,880",
    ]
    history = read_holdings(write_file("\n".join(lines)))
    same_day = write_file("\n".join([*lines, "Z1234567,2025-02-06,Buy,PG,1,150,-150,730"]))
    assert read_holdings(same_day, previous=history).cash == {"USD": 730}
    earlier = read_statement("2025-02-04", "KO,1,60,60,60", "Cash,,,940,", previous=history)
    without_cash = read_statement("2025-02-28", "KO,2,60,120,125", previous=history)
    assert earlier.cash == without_cash.cash == {"USD": 880}
    later = read_statement("2025-02-28", "KO,2,60,120,125", "Cash,,,900,", previous=history)
    assert later.cash == {"USD": 900}


def test_new_money_is_spent_by_a_statement_with_purchases(read_case):
    constraints = RebalanceConstraints(cash_to_invest=10_000, max_weight=0.3)
    planned = replace(read_case("spent_cash/before.csv"), constraints=constraints)
    assert read_case("spent_cash/before.csv", previous=planned).constraints == constraints
    updated = read_case("spent_cash/after.csv", previous=planned)
    assert updated.constraints == replace(constraints, cash_to_invest=0)


@pytest.mark.parametrize("is_one_import", [True, False])
@pytest.mark.parametrize(
    ("first", "second", "expected_shares"),
    [
        ("a", "b", {"AAPL": 100, "MSFT": 100, "KO": 5}),
        ("b", "a", {"AAPL": 100, "MSFT": 100, "KO": 5}),
        ("presplit", "restated", {"NVDA": 100}),
        ("id1", "id2", {"KO": 200}),
        ("id1", "id1", {"KO": 100}),
        ("his", "hers", {"AAPL": 1, "MSFT": 1, "KO": 20}),
    ],
)
def test_each_trade_counts_once(read_case, first, second, expected_shares, is_one_import):
    names = [f"duplicate_trades/{name}.csv" for name in (first, second)]
    if is_one_import:
        assert read_case(*names).shares == expected_shares
    else:
        assert read_case(names[1], previous=read_case(names[0])).shares == expected_shares


def test_duplicate_rows_are_reported_as_ignored(read_case):
    rows = read_case("duplicate_trades/a.csv", "duplicate_trades/b.csv").reconciliation
    assert rows["file"].tolist() == ["a.csv"] * 2 + ["b.csv"] * 3
    assert rows["line"].tolist() == [2, 3, 2, 3, 4]
    assert rows["status"].tolist() == ["counted", "counted", "ignored", "ignored", "counted"]
    assert rows["reason"][2] == "The account already has this transaction."


def test_orders_survive_an_unchanged_history_and_yield_to_their_fills(read_history):
    placed = place_order(place_order(read_history(BUY_KO), "KO", -100, 70), "PG", 40, 150)
    assert read_history(BUY_KO, previous=placed).shares == {"PG": 40}
    fills = "2025-03-04,Sell,KO,100,71", "2025-03-04,Buy,PG,25,151"
    filled = read_history(BUY_KO, *fills, previous=placed)
    assert filled.shares == {"PG": 25}
    assert list_lots(filled, "PG") == [("2025-03-04", 25, 3775)]


def test_order_that_a_later_history_lacks_is_undone_with_its_cash(read_statement, read_history):
    statement = read_statement("2025-01-31", "KO,100,60,6000,6000", "Cash,,,5000,")
    placed = place_order(statement, "PG", 20, 150)
    assert placed.cash == {"USD": 2000}
    updated = read_history("2025-04-01,Buy,KO,10,70", previous=placed)
    assert (updated.shares, updated.cash) == ({"KO": 110}, {"USD": 4300})


def test_only_a_later_statement_replaces_orders(read_statement):
    rows = "KO,100,60,6000,6000", "Cash,,,5000,"
    placed = place_order(read_statement("2025-01-31", *rows), "PG", 20, 150)
    for day in ("2025-01-31", "2025-02-28", "2024-12-31"):
        updated = read_statement(day, *rows, previous=placed)
        assert (updated.shares, updated.cash) == ({"KO": 100, "PG": 20}, {"USD": 2000})
    assert set(updated.reconciliation["status"]) == {"ignored"}
    updated = read_statement("2025-03-31", *rows, previous=placed)
    assert (updated.shares, updated.cash) == ({"KO": 100}, {"USD": 5000})


def test_typed_lot_details_survive_a_statement_of_totals(read_statement):
    portfolio = read_statement("2025-01-31", "KO,100,60,6000,5000")
    lots = [
        TaxLot(40, date(2019, 5, 1), Money(1400, "USD")),
        TaxLot(60, date(2022, 5, 2), Money(3600, "USD")),
    ]
    typed = portfolio.with_positions(get_position(portfolio, "KO").with_lots(lots, date.today()))
    updated = read_statement("2025-02-28", "KO,110,70,7700,5700", previous=typed)
    expected_lots = [(None, 10, 700), ("2019-05-01", 40, 1400), ("2022-05-02", 60, 3600)]
    assert list_lots(updated, "KO") == expected_lots


def test_undated_statement_is_dated_by_the_trades_that_reproduce_it(read_statement, read_history):
    statement = read_statement("", "KO,100,60,6000,6000")
    assert read_history(BUY_KO, "2025-02-03,Sell,KO,30,70", previous=statement).shares == {"KO": 70}


def test_partial_history_lends_its_lots_to_a_statement(read_statement, read_history):
    statement = read_statement("2025-03-31", "KO,60,70,4200,2600")
    rows = "2025-01-06,Buy,KO,10,60", "2025-02-03,Sell,KO,50,70"
    assert list_lots(read_history(*rows, previous=statement), "KO") == [
        (None, 50, 2000),
        ("2025-01-06", 10, 600),
    ]


def test_one_repurchased_sale_is_a_question_but_several_are_short_sales(read_history):
    rows = [BUY_KO, "2025-02-03,Sell,PG,10,150", "2025-03-10,Buy,PG,10,140"]
    with pytest.raises(IncompleteHistoryError, match="short sales"):
        read_history(*rows)
    assert read_history(*rows, partial=True).shares == {"KO": 100, "PG": 10}
    assert read_history(*rows, short_sales=True).shares == {"KO": 100}
    covered = read_history(*rows, "2025-03-11,Sell,XOM,7,110", "2025-03-12,Buy,XOM,7,100")
    assert covered.shares == {"KO": 100}
    assert "short selling" in covered.notes[0]


def test_split_of_shares_that_were_never_bought_is_a_question(read_history):
    rows = "2025-02-03,Stock Split,PG,90,", "2025-03-03,Buy,PG,5,15"
    with pytest.raises(IncompleteHistoryError, match="PG"):
        read_history(BUY_KO, *rows)
    earlier = read_history("2025-01-06,Buy,PG,10,150")
    assert read_history(*rows, previous=earlier).shares == {"PG": 105}


def test_anonymous_files_that_neither_agree_nor_differ_are_a_question(write_file):
    paths = [
        write_file("Symbol,Quantity\nKO,150\nPG,5", "holdings.csv"),
        write_file(f"Date,Action,Symbol,Quantity,Price\n{BUY_KO}", "activity.csv"),
    ]
    with pytest.raises(AmbiguousAccountError) as exc_info:
        read_holdings(paths)
    assert (exc_info.value.file_name, exc_info.value.account_names) == (
        "holdings.csv",
        ("activity",),
    )
    assert read_holdings(paths, accounts={"holdings.csv": "activity"}).shares == {
        "KO": 150,
        "PG": 5,
    }
    assert read_holdings(paths, accounts={"holdings.csv": "Other"}).shares == {"KO": 250, "PG": 5}


def test_renamed_ticker_stays_one_position(read_history):
    old_row = "2021-01-05,Buy,FB,10,260.45"
    new_rows = "2021-01-05,Buy,META,10,260.45", "2023-01-05,Buy,META,1,130"
    renamed = read_history(*new_rows, previous=read_history(old_row, exchange="US"))
    reimported = read_history(old_row, previous=renamed, exchange="US")
    assert renamed.shares == reimported.shares == {"META": 11}
    other = read_history(
        "2021-01-05,Buy,PG,10,60", previous=read_history("2021-01-05,Buy,KO,10,60")
    )
    assert other.shares == {"KO": 10, "PG": 10}


def test_older_export_does_not_undo_a_restatement(read_history):
    restated = read_history("2024-01-08,Buy,NVDA,100,52.25", "2024-09-03,Buy,NVDA,1,110")
    assert read_history("2024-01-08,Buy,NVDA,10,522.5", previous=restated).shares == {"NVDA": 101}


def test_exports_with_other_dates_and_ids_count_each_trade_once(write_file):
    texts = [
        "Account,Date,Action,Symbol,Quantity,Price,Order ID\nZ1234567,2024-01-08,Buy,KO,10,60,9001",
        "Account,Date,Type,Ticker,Shares,Price,Trade ID\nZ1234567,2024-01-08,Buy,KO,10,60,7555",
        "Account,Settlement Date,Type,Ticker,Shares,Price\nZ1234567,2024-01-10,Buy,KO,10,60",
    ]
    portfolio = None
    for index in (0, 1, 0, 2, 0):
        portfolio = read_holdings(write_file(texts[index]), previous=portfolio)
        assert portfolio.shares == {"KO": 10}


def test_history_without_currencies_never_gives_a_cost_in_the_wrong_one(read_history):
    rows = BUY_KO, "2025-01-06,Buy,PG,1,150", "2025-01-07,Buy,SAP.DE,1,140"
    lots = read_history(*rows, "2025-01-07,Buy,TSCO.L,100,310").tax_lots.set_index("ticker")
    assert lots.loc["SAP.DE", ["cost_basis", "currency"]].tolist() == [140, "EUR"]
    assert lots["cost_basis"].isna().tolist() == [False, False, False, True]  # pence or pounds


def test_transferred_shares_do_not_cost_their_market_value(write_file):
    portfolio = read_holdings(
        write_file(
            "Account,Date,Action,Symbol,Quantity,Price,Amount\n"
            "Z1234567,2020-02-03,Buy,KO,10,40,-400\nZ1234567,2025-02-03,Transfer Out,KO,10,60,\n"
            "Z7654321,2025-02-03,Transfer In,KO,10,60,600"
        )
    )
    assert portfolio.shares == portfolio.in_account("Account ...321").shares == {"KO": 10}
    assert portfolio.tax_lots["cost_basis"].tolist() == [400]


def test_statement_reports_the_typed_cost_or_value_that_it_replaces(read_statement):
    portfolio = read_statement("2025-01-31", "KO,100,60,6000,5000")
    position = get_position(portfolio, "KO")
    for edited in (
        position.with_lots([TaxLot(100, None, Money(1234, "USD"))], date.today()),
        replace(position, shares=None, amount=Money(9000, "USD")),
    ):
        typed = portfolio.with_positions(edited)
        updated = read_statement("2025-02-28", "KO,100,61,6100,5000", previous=typed)
        assert updated.changes == ("Account ...567: the file replaces your changes to KO.",)


def test_history_reports_the_typed_lot_that_its_trade_replaces(read_statement, read_history):
    first_row = "2024-01-08,Buy,KO,500,50"
    portfolio = read_history(first_row, previous=read_statement("2025-01-31", "KO,513,60,30780,"))
    position = get_position(portfolio, "KO")
    lots = [TaxLot(13, date(2024, 6, 3), Money(700, "USD")), position.lots[1]]
    typed = portfolio.with_positions(position.with_lots(lots, date.today()))
    updated = read_history(first_row, "2024-09-09,Buy,KO,13,55", previous=typed)
    assert list_lots(updated, "KO") == [("2024-01-08", 500, 25_000), ("2024-09-09", 13, 715)]
    assert "replaces your changes to KO" in updated.changes[0]


def test_statement_with_the_same_cost_shows_a_split(read_statement, read_history):
    history = read_history("2024-01-08,Buy,NVDA,10,520", "2024-02-08,Buy,NVDA,10,700")
    updated = read_statement("2024-07-31", "NVDA,200,110,22000,12200", previous=history)
    assert list_lots(updated, "NVDA") == [("2024-01-08", 100, 5200), ("2024-02-08", 100, 7000)]


def test_statement_with_a_very_different_cost_drops_the_dates(read_statement, read_history):
    history = read_history("2020-02-03,Buy,KO,100,40")
    updated = read_statement("2025-03-31", "KO,100,70,7000,7000", previous=history)
    assert list_lots(updated, "KO") == [(None, 100, 7000)]
    assert "purchase dates are now unknown" in updated.changes[0]


@pytest.mark.parametrize(
    "rows", [["KO,200,30,6000,5000"], ["KO,50,60,3000,2500", "PG,20,150,3000,3000"]]
)
def test_split_or_switch_spends_no_typed_cash(read_statement, rows):
    first = read_statement("2025-01-31", "KO,100,60,6000,5000")
    typed = first.with_positions(Position(amount=Money(1000, "USD")))
    assert read_statement("2025-02-28", *rows, previous=typed).cash == {"USD": 1000}


def test_foreign_purchase_does_not_cancel_a_debt(read_statement, read_history):
    statement = read_statement("2025-01-31", "KO,100,60,6000,5000", "Cash,,,-2000,")
    assert read_history("2025-02-03,Buy,SAP.DE,1,250", previous=statement).cash == {"USD": -2000}


def test_statement_of_only_cash_keeps_the_account_currency(read_statement):
    first = read_statement("2025-01-31", "KO,100,60,6000,5000")
    assert read_statement("2025-03-31", "Cash,,,7000,", previous=first).cash == {"USD": 7000}


def test_purchase_after_the_statement_on_its_date_counts(read_statement, read_history):
    statement = read_statement("2025-01-31", "KO,100,60,6000,5000")
    updated = read_history("2025-01-31,Buy,PG,10,150", previous=statement)
    assert updated.shares == {"KO": 100, "PG": 10}


def test_ticker_list_cannot_update_an_account(read_history, write_file):
    with pytest.raises(InputError, match="no shares, values or weights"):
        read_holdings(write_file("Ticker\nKO\nPG"), previous=read_history(BUY_KO))


@settings(max_examples=15)
@given(
    trades=st.lists(
        st.tuples(st.sampled_from(["KO", "PG"]), st.integers(-30, 30).filter(bool)),
        min_size=1,
        max_size=12,
    ),
    data=st.data(),
)
def test_overlapping_histories_in_any_order_give_the_same_lots(read_history, trades, data):
    rows = ["2025-01-02,Buy,KO,400,50", "2025-01-02,Buy,PG,400,50"]
    for index, (ticker, shares) in enumerate(trades):
        day = date(2025, 1, 6) + timedelta(weeks=index // 2)
        rows.append(f"{day},{'Buy' if shares > 0 else 'Sell'},{ticker},{abs(shares)},{51 + index}")
    cut = data.draw(st.integers(1, len(rows) - 1))
    parts = [rows[: cut + data.draw(st.integers(0, 3))], rows[cut:], rows[cut // 2 : cut + 1]]
    portfolio = Portfolio()
    for part in data.draw(st.permutations(parts)):
        portfolio = read_history(*part, previous=portfolio, partial=True)
    expected = read_history(*rows)
    assert portfolio.shares == expected.shares
    for ticker in ("KO", "PG"):
        assert sorted(list_lots(portfolio, ticker)) == sorted(list_lots(expected, ticker))


FIRST_EXPORT = BUY_KO, "2025-02-03,Buy,KO,30,70", "2025-02-10,Buy,PG,5,150"
CORRECTED_EXPORT = "2025-02-03,Buy,KO,30,70.5", "2025-02-10,Buy,PG,5,150", "2025-03-03,Buy,PG,1,160"


@pytest.mark.parametrize("step", [1, -1])
def test_corrected_price_is_not_a_second_trade(read_history, step):
    first, second = (FIRST_EXPORT, CORRECTED_EXPORT)[::step]
    updated = read_history(*second, previous=read_history(*first))
    assert list_lots(updated, "KO") == [("2025-01-06", 100, 6000), ("2025-02-03", 30, 2115)]
    assert any("different prices for the trade in KO" in change for change in updated.changes)


@pytest.mark.parametrize(("answer", "shares"), [("both", 160), ("one", 130)])
def test_similar_trades_on_the_day_between_two_exports_are_a_question(read_history, answer, shares):
    previous = read_history(*FIRST_EXPORT[:2])
    with pytest.raises(SimilarTradesError, match="similar_trades=") as exc_info:
        read_history(*CORRECTED_EXPORT, previous=previous)
    assert exc_info.value.tickers == ("KO",)
    updated = read_history(*CORRECTED_EXPORT, previous=previous, similar_trades=answer)
    assert updated.shares == {"KO": shares, "PG": 6}
    assert read_history(*CORRECTED_EXPORT, previous=updated).shares == updated.shares


def test_corrected_price_does_not_make_a_second_account(write_file):
    rows = "Date,Action,Symbol,Quantity,Price", *FIRST_EXPORT
    first = read_holdings(write_file("\n".join(rows), "first.csv"))
    corrected = write_file("\n".join([rows[0], *CORRECTED_EXPORT]), "second.csv")
    with pytest.raises(AmbiguousAccountError):
        read_holdings(corrected, previous=first)


@pytest.mark.parametrize("cost", ["10550", ""])
def test_statement_shows_a_split_that_the_history_omits(read_history, read_statement, cost):
    history = read_history("2024-05-06,Buy,NVDA,10,1000", "2024-09-03,Buy,NVDA,5,110")
    updated = read_statement("2024-12-31", f"NVDA,105,130,13650,{cost}", previous=history)
    assert list_lots(updated, "NVDA") == [("2024-05-06", 100, 10000), ("2024-09-03", 5, 550)]


@pytest.mark.parametrize(
    ("row", "expected_lots"),
    [
        ("KO,400,16,6400,", [("2025-01-06", 400, 6000)]),
        ("KO,10,610,6100,", [("2025-01-06", 10, 6000)]),
        ("KO,400,61,24400,", [(None, 300, None), ("2025-01-06", 100, 6000)]),
    ],
)
def test_statement_price_tells_a_split_from_earlier_shares(
    read_history, read_statement, row, expected_lots
):
    updated = read_statement("2025-06-30", row, previous=read_history(BUY_KO))
    assert list_lots(updated, "KO") == expected_lots
