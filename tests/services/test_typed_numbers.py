"""Typed numbers, amounts and dates follow the locale."""

from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stockmap.model.money import COMMON_CURRENCIES, Money
from stockmap.services.typed_input import (
    describe_rate_reading,
    format_typed_date,
    parse_money,
    parse_past_date,
    parse_percentage,
    parse_share_quantity,
    parse_typed_number,
)
from stockmap.services.typed_numbers import describe_reading
from stockmap.utils.errors import InputError
from stockmap.utils.formatting import format_number, format_quantity
from stockmap.utils.locales import use_locale

LOCALES = st.sampled_from(["en", "en_GB", "en_ZA", "de", "de_AT", "de_CH", "ja", "ko"])


@pytest.mark.parametrize(
    ("locale", "text", "expected"),
    [
        ("de", "1.500", 1500),
        ("de", "1,500", 1.5),
        ("de", "1.234,5", 1234.5),
        ("de", "12.5", 12.5),
        ("de", "1,5 Mio", 1.5e6),
        ("de_CH", "1.500", 1.5),
        ("en", "1.500", 1.5),
        ("en", "1,500", 1500),
        ("en", "12,5", 12.5),
        ("ko", "500만", 5e6),
        ("ko", "1억 5천만", 1.5e8),
        ("ko", "1,500만", 1.5e7),
        ("ko", "3만5천", 35_000),
        ("ko", "천만", 1e7),
        ("ko", "만", 1e4),
        ("ko", "-2만 500", -20_500),
        ("ja", "５００万", 5e6),
        ("ja", "1億2000万", 1.2e8),
        ("ja", "1.5億", 1.5e8),
        ("en", "500万", 5e6),
    ],
)
def test_number_is_read_by_locale(locale, text, expected):
    with use_locale(locale):
        assert parse_typed_number(text) == expected


@pytest.mark.parametrize("text", ["5만 1억", "만만", "1.2.3만", "5백 3천", "", "많이"])
def test_malformed_number_is_rejected(text):
    with pytest.raises(InputError, match="Write a number"):
        parse_typed_number(text)


@pytest.mark.parametrize(
    ("locale", "text", "expected"),
    [
        ("ko", "500만원", Money(5e6, "KRW")),
        ("ko", "500만 원", Money(5e6, "KRW")),
        ("ko", "₩500만", Money(5e6, "KRW")),
        ("ja", "500万円", Money(5e6, "JPY")),
        ("ja", "1万 usd", Money(1e4, "USD")),
        ("de", "1.500 €", Money(1500, "EUR")),
        ("de", "1.500 $", Money(1500, "USD")),
        ("en", "$1,500", Money(1500, "CAD")),
    ],
)
def test_amount_keeps_its_currency(locale, text, expected):
    with use_locale(locale):
        assert parse_money(text, "CAD") == expected


@given(LOCALES, st.integers(-(10**9), 10**9), st.sampled_from([*COMMON_CURRENCIES, "GBp", "PEN"]))
def test_displayed_amount_is_read_back(locale, cent_count, currency):
    has_cents = abs(cent_count) < 100_000 and currency not in ("JPY", "KRW")
    money = Money(cent_count / 100 if has_cents else cent_count, currency)
    # A currency of no supported exchange is accepted only as the default.
    default_currency = "PEN" if currency == "PEN" else "CAD"
    with use_locale(locale):
        assert parse_money(str(money), default_currency) == money


@given(LOCALES, st.integers(0, 10**8), st.dates(date(1980, 1, 1), date(2025, 1, 1)))
def test_displayed_quantity_percentage_and_date_are_read_back(locale, count, day):
    with use_locale(locale):
        assert parse_share_quantity(format_quantity(count / 1000)) == count / 1000
        fraction = count % 100_000 / 100_000
        assert parse_percentage(format_number(fraction, ".3%")) == pytest.approx(fraction)
        assert parse_past_date(format_typed_date(day)) == day


@pytest.mark.parametrize(
    ("locale", "text"),
    [("de", "15.3.2024"), ("de", "2024-03-15"), ("ko", "2024년 3월 15일"), ("ja", "2024年3月15日")],
)
def test_date_is_read_by_locale(locale, text):
    with use_locale(locale):
        assert parse_past_date(text) == date(2024, 3, 15)


@pytest.mark.parametrize(
    ("locale", "text"), [("en", "03/04/2024"), ("ko", "03.04.2024"), ("de", "03.04.24")]
)
def test_ambiguous_date_is_rejected(locale, text):
    with use_locale(locale), pytest.raises(InputError):
        parse_past_date(text)


def test_only_ambiguous_input_is_shown_back():
    assert describe_reading("1,500") == "Read as 1500, not 1.5."
    assert describe_reading("500만") == "Read as 5,000,000."
    assert describe_rate_reading("1,125", ("CHF", "USD")) == "Read as 1.125, not 1125."
    assert describe_reading("1500") == describe_reading("1,500.25") == describe_reading("A") == ""


@pytest.mark.parametrize("locale", ["de", "de_CH", "ja", "ko"])
@pytest.mark.parametrize("money", [Money(1_500, "KWD"), Money(-1_234_567, "GBp")], ids=repr)
def test_amount_with_a_currency_code_is_read_back_as_displayed(locale, money):
    with use_locale(locale):
        assert parse_money(str(money), "USD") == money
