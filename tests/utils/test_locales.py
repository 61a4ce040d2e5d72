"""The choice of the locale, and its formats."""

from concurrent.futures import ThreadPoolExecutor
from datetime import date

import pytest

from stockmap.model.money import Money
from stockmap.utils.formatting import format_date, format_number
from stockmap.utils.locale_choice import choose_locale, save_language
from stockmap.utils.locales import get_locale, set_locale, use_locale


@pytest.mark.parametrize(
    ("system_locales", "expected"),
    [
        (["ko-Kore-KR", "en-US"], "ko_KR"),
        (["de_CH.UTF-8"], "de_CH"),
        (["de_DE@euro"], "de_DE"),
        (["fr-FR", "ja"], "ja"),
        (["fr-FR"], "en"),
        (["ko_US"], "ko"),
        (["C"], "en"),
    ],
)
def test_locale_follows_system(system_locales, expected):
    assert choose_locale(system_locales) == expected


def test_system_locale_comes_from_environment(monkeypatch):
    monkeypatch.delenv("LANGUAGE")
    monkeypatch.setenv("LC_ALL", "ja_JP.UTF-8")
    assert choose_locale() == "ja_JP"


def test_variable_overrides_saved_language_which_overrides_system(monkeypatch):
    save_language("ja")
    assert choose_locale(["de-DE"]) == "ja"
    monkeypatch.setenv("STOCKMAP_LANGUAGE", "ko")
    assert choose_locale(["de-DE"]) == "ko"
    save_language("")
    assert choose_locale(["de-DE"]) == "de_DE"


def test_override_applies_to_one_thread():
    set_locale("ko")
    with use_locale("en"), ThreadPoolExecutor() as pool:
        assert (get_locale(), pool.submit(get_locale).result()) == ("en", "ko")
    assert get_locale() == "ko"


@pytest.mark.parametrize(
    ("locale", "expected"),
    [
        ("en", ["−12.5%", "1,500 EUR", "3 Jul 2026", "July 2026"]),
        ("de", ["−12,5\xa0%", "1.500\xa0€", "03.07.2026", "Juli 2026"]),
        ("ja", ["−12.5%", "€1,500", "2026/07/03", "2026年7月"]),
        ("ko", ["−12.5%", "€1,500", "2026. 7. 3.", "2026년 7월"]),
    ],
)
def test_formats_follow_locale(locale, expected):
    day = date(2026, 7, 3)
    with use_locale(locale):
        texts = [format_number(-0.125, ".1%"), str(Money(1500, "EUR"))]
        assert [*texts, format_date(day), format_date(day, "yMMMM")] == expected
