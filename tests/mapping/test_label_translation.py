"""Tests that sectors, industries and group names are translated for display only."""

import pytest
from yfinance.const import SECTOR_INDUSTY_MAPPING

from stockmap import build_map
from stockmap.mapping.group_labels import GroupLabel, format_label
from stockmap.mapping.industry_labels import INDUSTRY_LABELS, find_labels_by_industry
from stockmap.model.industries import format_industry
from stockmap.model.sectors import FUNDS_SECTOR, GICS_SECTORS, format_sector
from stockmap.rendering.colour_mapping import COLOUR_BY_TITLES, build_colour_mapping
from stockmap.rendering.palette import LIGHT_THEME
from stockmap.utils.locales import use_locale
from tests.factories.markets import make_market
from tests.pseudo_locale import find_untranslated_words

pytestmark = pytest.mark.usefixtures("pseudo_locale")


def test_known_sectors_industries_and_labels_are_translated():
    industries = [name for names in SECTOR_INDUSTY_MAPPING.values() for name in names]
    labels = [label for name in industries for label in find_labels_by_industry(name)]
    texts = [
        *map(format_sector, [*GICS_SECTORS, FUNDS_SECTOR]),
        *map(format_industry, industries),
        *map(format_label, [*labels, *INDUSTRY_LABELS, "Energy", "Staples"]),
    ]
    assert find_untranslated_words(" ".join(texts)) == []


@pytest.mark.parametrize("name", ["My favourites", "Show all", "반도체", "{x}", ""])
def test_users_own_words_are_kept(name):
    assert format_sector(name) == format_industry(name) == format_label(name) == name


@pytest.mark.parametrize(
    ("industry", "expected_labels"),
    [
        ("Drug Manufacturers - General", ("Drug makers",)),
        ("REIT - Retail", ("REITs",)),
        ("Electrical Equipment & Parts", ("Electrical Equipment & Parts",)),
    ],
)
def test_yahoo_industry_gets_its_label(industry, expected_labels):
    assert find_labels_by_industry(industry) == expected_labels


@pytest.mark.parametrize(
    ("label", "expected_source_text"),
    [
        (GroupLabel(("Banks",)), "Banks"),
        (GroupLabel(("Energy", "Materials")), "Energy + Materials"),
        (GroupLabel(("Banks",), ("JPM",)), "Banks, like JPM"),
        (GroupLabel((), ("KO", "PEP")), "Like KO and PEP"),
    ],
)
def test_composed_name_is_translated_and_has_english_key(label, expected_source_text):
    assert label.source_text == expected_source_text
    assert find_untranslated_words(str(label)) == []


@pytest.mark.parametrize("colour_by", COLOUR_BY_TITLES)
def test_legend_keys_are_independent_of_language(colour_by):
    stock_map = build_map(*make_market(), layout="pca")
    dataset = stock_map.dataset
    similarity = dataset.returns.volatility
    arguments = colour_by, dataset, LIGHT_THEME, stock_map, stock_map.clusters(), 0, similarity
    mapping = build_colour_mapping(*arguments)
    with use_locale("en"):
        expected_names = [entry.name for entry in build_colour_mapping(*arguments).entries]
    assert [entry.name for entry in mapping.entries] == expected_names
    display_text = " ".join([mapping.title, *(entry.display_name for entry in mapping.entries)])
    assert find_untranslated_words(display_text) == []


@pytest.mark.parametrize(
    "industry",
    [
        "Apparel, Accessories & Luxury Goods",
        "Industrial Conglomerates",
        "Interactive Media & Services",
        "Paper & Plastic Packaging Products & Materials",
    ],
)
def test_shortened_gics_industry_is_translated(industry):
    (label,) = find_labels_by_industry(industry)
    assert find_untranslated_words(format_label(label)) == []
