"""Tests for message template formatting."""

import math
from datetime import date
from string import Formatter

import pytest

from stockmap.model.messages.causes import list_causes
from stockmap.model.messages.general_codes import GeneralCode
from stockmap.model.messages.import_codes import ImportCode
from stockmap.model.messages.message import TEMPLATES, MessageCode, format_sentences
from stockmap.model.money import Money
from stockmap.utils.template_format import format_template

LETTERS = tuple("ABCDEFG")


@pytest.mark.parametrize(
    ("template", "value", "expected"),
    [
        ("{value}", LETTERS, "A, B, C, D and 3 more"),
        ("{value:list:2}", LETTERS, "A, B and 5 more"),
        ("{value:and}", LETTERS[:3], "A, B and C"),
        ("{value:and:6}", LETTERS, "A, B, C, D, E, F and G"),
        ("{value:commas}", LETTERS, "A, B, C, D, E, F, G"),
        ("{value:sentences}", (ImportCode.POSITION_CLOSED(), "Yes."), "All of it was sold. Yes."),
        ("{value}", date(2026, 7, 3), "3 Jul 2026"),
        ("{value:yMMMM}", date(2026, 7, 3), "July 2026"),
        ("{value:number:.0%}", -0.25, "−25%"),
        ("{value:number:.0%}", math.nan, "unknown"),
        ("{value:quantity}", 1500.125, "1,500.125"),
        ("{value:quantity}", "1,500", "1,500"),
        ("{value:percent}", 0.125, "12.5%"),
        ("{value:amount}", Money(8000, "USD"), "8,000 USD"),
        ("{value:amount}", 0.1, "10.0%"),
        ("{value:months}", 12, "12 months"),
        ("{value:months}", 30, "30 months"),
        ("{value:months}", 36, "3 years"),
    ],
)
def test_format_specs(template, value, expected):
    assert format_template(template, {"value": value}) == expected


def test_unknown_list_style_raises():
    with pytest.raises(ValueError, match="Unknown list style 'or'"):
        format_template("{value:or}", {"value": LETTERS})


def test_every_template_has_a_code_and_only_named_placeholders():
    code_enums = MessageCode.__subclasses__()
    assert set(TEMPLATES) == {member.code for code_enum in code_enums for member in code_enum}
    # A repeated template would make one member an alias of another.
    assert all(len(code_enum) == len(code_enum.__members__) for code_enum in code_enums)
    for source in TEMPLATES.values():
        template = source if isinstance(source, str) else source.singular + source.plural
        names = [name for _, name, _, _ in Formatter().parse(template) if name is not None]
        assert all(name.isidentifier() for name in names), template


def test_causes_are_grouped_by_message():
    causes = list_causes(
        {
            "A": ImportCode.POSITION_CLOSED(),
            "B": ImportCode.NO_SECURITY(),
            "C": ImportCode.POSITION_CLOSED(),
        }
    )
    assert causes[0] == GeneralCode.TICKERS_WITH_CAUSE(
        tickers=["A", "C"], cause=ImportCode.POSITION_CLOSED()
    )
    assert format_sentences([*causes, None]) == "A, C: All of it was sold. B: It names no security."
