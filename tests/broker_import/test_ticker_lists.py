"""Tests of parsing ticker lists that have no header."""

import re

import pytest

from stockmap.broker_import.reader import parse_tickers
from stockmap.model.money import Money
from stockmap.model.position import Position
from stockmap.utils.errors import InputError
from stockmap.utils.locales import LANGUAGE_NAMES, load_catalogue


@pytest.mark.parametrize(
    ("text", "tickers"),
    [
        ("aapl, msft;ko\nbrk.b  v", "AAPL MSFT KO BRK-B V"),
        ("AAPL # the phone maker, mostly\n// later\nKO", "AAPL KO"),
        ("Tickers:\n- $AAPL\n- $KO", "AAPL KO"),
        ("1. AAPL\n2. KO", "AAPL KO"),
        ("['AAPL', \"KO\"]", "AAPL KO"),
        ("```\nAAPL\nKO\n```", "AAPL KO"),
        ("AAPL, MSFT and KO.", "AAPL MSFT KO"),
        ("ＡＡＰＬ，ＫＯ", "AAPL KO"),
        ("BRK B, KO T", "BRK-B KO T"),
        ("AAPL US Equity\nVOD LN Equity", "AAPL VOD.L"),
        ("NASDAQ: AAPL, TSX:RY", "AAPL RY.TO"),
        ("AAPL Apple Inc.\nKO Coca-Cola Co", "AAPL KO"),
        ("AAPL,Apple\nKO,Coca-Cola", "AAPL KO"),
        ("AAPL\tAPPLE INC\nKO\tCOCA COLA CO", "AAPL KO"),
        ("AAPL\tMSFT\nKO\tV", "AAPL MSFT KO V"),
        ("AAPL, MSFT KO\nV, MA T", "AAPL MSFT KO V MA T"),
        ("Tech: AAPL, MSFT\nDrinks: KO", "AAPL MSFT KO"),
        ("AAPL APPLE INC\nKO COCA COLA COMPANY", "AAPL KO"),
        ("AAPL, Msft, Ko", "AAPL MSFT KO"),
        ("AAPL CORP KO", "AAPL CORP KO"),
        ("005930 000660", "005930 000660"),
        ("5930\n660\n35420\n270", "005930 000660 035420 000270"),
        ("7203 6758", "7203 6758"),
        ("AAPL 005930", "AAPL 005930"),
        ("day time open low", "DAY TIME OPEN LOW"),
    ],
)
def test_typed_tickers_are_parsed(text, tickers):
    portfolio = parse_tickers(text)
    assert (portfolio.tickers, portfolio.weights, portfolio.notes) == (tickers.split(), None, ())


@pytest.mark.parametrize(
    "text",
    [
        "AAPL 62.5%, KO 37.5%",
        "aapl 62,5 %\nko 37,5 %",
        "AAPL: 0.625; KO: 0.375",
        "AAPL=62.5 KO=37.5",
        "AAPL (62.5%), KO (37.5%)",
        "62.5% AAPL, 37.5% KO",
        "AAPL - 62.5%\nKO - 37.5%",
        "AAPL $6,250\nKO $3,750",
        "AAPL\t62,5\nKO\t37,5",
        "AAPL 50%\nKO 30%\nCash 20%",
    ],
)
def test_typed_weights_are_parsed(text):
    portfolio = parse_tickers(text)
    assert (portfolio.weights, portfolio.notes) == (pytest.approx({"AAPL": 0.625, "KO": 0.375}), ())


def test_typed_shares_are_parsed():
    assert parse_tickers("AAPL 10 shares, KO 2.5 shares").shares == {"AAPL": 10, "KO": 2.5}


@pytest.mark.parametrize(
    ("text", "expected_shares", "expected_amounts"),
    [
        ("AAPL 1.500 Stück\nMSFT 5.000 €\nBargeld 2.000 €", 1500, "5,000 EUR; 2,000 EUR"),
        ("AAPL 1,500 Stück\nMSFT 5.000,50 EUR\nBargeld 20 EUR", 1.5, "5,000 EUR; 20 EUR"),
        ("005930 1,000주\n000660 500만원\n현금 2,000원", 1000, "5,000,000 KRW; 2,000 KRW"),
        ("7203 100株\n6758 1億2000万円\n現金 2,000円", 100, "120,000,000 JPY; 2,000 JPY"),
    ],
)
def test_sizes_are_parsed_in_every_interface_language(text, expected_shares, expected_amounts):
    counted, *valued = parse_tickers(text).positions
    assert counted.shares == expected_shares
    assert "; ".join(str(position.amount) for position in valued) == expected_amounts
    assert valued[-1].is_cash


@pytest.mark.parametrize("language", LANGUAGE_NAMES)
@pytest.mark.parametrize(
    "template",
    [
        "AAPL 120 {shares}\n{cash} 2000 USD",
        "AAPL 120 {shares}, {cash}: $2000",
        "{ticker},{shares},{value}\nAAPL,120,\n{cash},,$2000",
    ],
)
def test_displayed_words_for_cash_and_shares_are_parsed(language, template):
    translate = load_catalogue(language).gettext
    words = {word.lower(): translate(word) for word in ("Ticker", "Shares", "Value")}
    # "Cash" labels a holding, and "cash" an asset class.
    for cash_word in (translate("Cash"), translate("cash").capitalize()):
        portfolio = parse_tickers(template.format(cash=cash_word, **words))
        assert (portfolio.shares, portfolio.cash) == ({"AAPL": 120}, {"USD": 2000})


@pytest.mark.parametrize("language", LANGUAGE_NAMES)
def test_paste_form_example_is_parsed(language):
    example = load_catalogue(language).gettext("AAPL 120 shares\nMSFT $5,000\nCash $2,000")
    counted, valued, cash = parse_tickers(example).positions
    expected_shares = int(re.search(r" (\d+)", example)[1])
    assert (counted.shares, valued.is_cash, cash.is_cash) == (expected_shares, False, True)


@pytest.mark.parametrize(
    "text",
    [
        "7203 数量 100\n6758 数量：1,200株\n預り金50万円",
        "7203 수량 100, 6758 수량 1,200, 예수금 500000 JPY",
        "7203 100 数量 6758 1,200 数量\n預かり金：500,000円",
    ],
)
def test_quantity_label_does_not_swap_numeric_ticker_and_quantity(text):
    portfolio = parse_tickers(text)
    assert (portfolio.shares, portfolio.cash) == ({"7203": 100, "6758": 1200}, {"JPY": 500_000})


def test_typed_codes_and_cash_do_not_set_account_currency():
    portfolio = parse_tickers("005930 1500 shares, 7203.T 2000 shares, Cash ₩25,000,000")
    assert (portfolio.shares, portfolio.cash) == ({"005930": 1500, "7203.T": 2000}, {"KRW": 25e6})
    assert portfolio.account_currency == ""
    assert parse_tickers("005930 1500 shares").shares == {"005930": 1500}


def test_ambiguous_typed_input_adds_note_or_raises():
    assert "not numbers of shares" in parse_tickers("AAPL 10\nKO 5").notes[0]
    assert "CASH is taken as a ticker" in parse_tickers("AAPL 90%\nCASH 10%").notes[0]
    portfolio = parse_tickers("My watchlist\nAAPL\nMicrosoft\nKO")
    assert portfolio.tickers == ["AAPL", "KO"]
    assert "My watchlist, Microsoft" in portfolio.notes[0]
    with pytest.raises(InputError, match="every ticker"):
        parse_tickers("AAPL 30% KO")


@pytest.mark.parametrize(
    "text",
    [
        "AAPL 120 shares\nKO 5000 USD\nCash 2,000 EUR",
        "AAPL 120 shares, KO $5,000, Cash 2000 EUR",
        "AAPL 120 shares\nKO USD 5000\nCash EUR 2000",
    ],
)
def test_typed_amounts_accept_currency_codes(text):
    assert parse_tickers(text).positions == (
        Position("AAPL", shares=120),
        Position("KO", amount=Money(5000, "USD")),
        Position(amount=Money(2000, "EUR")),
    )


def test_ticker_equal_to_currency_code_keeps_its_size():
    assert parse_tickers("AAPL 60 NOK 40").weights == {"AAPL": 0.6, "NOK": 0.4}


@pytest.mark.parametrize("text", ["AAPL 120 shares, MSFT", "AAPL 120\nMSFT\nKO 5000"])
def test_size_is_not_parsed_as_ticker(text):
    with pytest.raises(InputError, match="Give every ticker one"):
        parse_tickers(text)
