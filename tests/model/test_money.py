"""Tests for currency conversion."""

import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stockmap.model.money import FxRate, Money, compute_fx_factor
from stockmap.utils.formatting import format_price
from stockmap.utils.locales import use_locale

currencies = st.sampled_from(["USD", "EUR", "GBP", "GBp", "KRW"])
factors = st.floats(1e-4, 1e4)


@given(currencies, currencies, currencies, factors, factors, factors)
def test_cross_rate_equals_direct_rate(source, target, intermediate, a, b, c):
    rates = [FxRate("USD", "EUR", a), FxRate("GBP", "EUR", b), FxRate("USD", "KRW", c)]
    cross_rate = compute_fx_factor(source, intermediate, rates) * compute_fx_factor(
        intermediate, target, rates
    )
    assert compute_fx_factor(source, target, rates) == pytest.approx(cross_rate)


@pytest.mark.parametrize(
    ("subunit", "major_unit"), [("GBp", "GBP"), ("ZAc", "ZAR"), ("ILA", "ILS")]
)
def test_only_subunit_conversion_needs_no_rate(subunit, major_unit):
    assert compute_fx_factor(major_unit, subunit) == 100
    assert math.isnan(compute_fx_factor(subunit, "USD"))


def test_earlier_rates_take_precedence_over_direct_rate():
    rates = [FxRate("USD", "EUR", 0.5), FxRate("USD", "GBP", 0.25), FxRate("GBP", "EUR", 9)]
    assert compute_fx_factor("GBP", "EUR", rates) == 2


@pytest.mark.parametrize(
    ("language", "money", "expected_text"),
    [
        ("ko", Money(419.4, "KRW"), "₩419"),
        ("en", Money(419.4, "KRW"), "419 KRW"),
        ("ja", Money(99.6, "JPY"), "￥100"),
        ("de", Money(419.4, "EUR"), "419,40\xa0€"),
        ("en", Money(1.2345678, "KWD"), "1.235 KWD"),
        ("en", Money(419.4, "GBp"), "419.40 GBp"),
        ("en", Money(419.4), "419.40"),
    ],
)
def test_amount_has_the_precision_of_its_currency(language, money, expected_text):
    with use_locale(language):
        assert str(money) == expected_text


@pytest.mark.parametrize(
    ("price", "currency", "expected_text"),
    [(850, "KRW", "850"), (152.5, "JPY", "152.50"), (85, "USD", "85.00"), (0.125, "USD", "0.125")],
)
def test_unit_price_keeps_a_fractional_tick(price, currency, expected_text):
    assert format_price(currency, currency, price) == expected_text
