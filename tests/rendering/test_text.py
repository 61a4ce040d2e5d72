"""Tests of line breaking and eliding in Latin, Korean and Japanese text."""

import pytest
from PySide6.QtGui import QFontMetricsF

from stockmap.rendering.scene import to_single_line
from stockmap.rendering.text import create_font, elide_text, wrap_text

pytestmark = pytest.mark.usefixtures("qapp")

WIDTHS_PX = range(130, 260, 7)


@pytest.mark.parametrize(
    "text",
    [
        "함께 움직이는 종목은 가까이 놓입니다. 삼성전자(005930)와 ETF를 15%까지 매수합니다.",
        "Die Volatilität sinkt von 18,5\xa0% auf 15,2\xa0%, wenn alle Orders ausgeführt werden.",
    ],
)
def test_text_with_spaces_breaks_only_at_spaces(text):
    font = create_font(12)
    for width in WIDTHS_PX:
        lines = wrap_text(text, font, width)
        assert " ".join(lines) == text
        assert max(map(QFontMetricsF(font).horizontalAdvance, lines)) <= width + 1


def test_japanese_line_never_starts_with_closing_punctuation():
    text = "一緒に動く銘柄は、近くに並びます。「方向」や、遠い距離には、意味がありません。"
    font = create_font(12)
    for width in WIDTHS_PX:
        lines = wrap_text(text, font, width)
        assert "".join(lines) == text
        assert len(lines) > 1
        assert not any(line[0] in "、。」" or line[-1] == "「" for line in lines)


def test_word_wider_than_line_is_broken():
    lines = wrap_text("커뮤니케이션서비스", create_font(12), 40)
    assert len(lines) > 1
    assert "".join(lines) == "커뮤니케이션서비스"


@pytest.mark.parametrize("text", ["삼성바이오로직스 우선주", "三菱UFJフィナンシャル・グループ"])
def test_elided_text_fits(text):
    font = create_font(12)
    elided_text = elide_text(text, font, 60)
    assert text.startswith(elided_text.removesuffix("…"))
    assert 30 < QFontMetricsF(font).horizontalAdvance(elided_text) <= 60


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("ABCDEFGH", "ABCDEFGH"),
        ("ABCDEFGHI", "ABCDEFG…"),
        ("삼성전자", "삼성전자"),
        ("삼성전자우", "삼성전…"),
        ("トヨタ\u3099自動車", "トヨタ\u3099…"),
        ("A\nB", "A B"),
    ],
)
def test_truncation_counts_wide_characters_twice(text, expected):
    assert to_single_line(text, 8) == expected
