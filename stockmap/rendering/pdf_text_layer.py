"""Correction of a PDF's text layer, so that its text can be searched and copied.

Qt maps each glyph to the lowest code point that has it. In Noto Sans CJK, that turns a space into a
tab, and common kanji such as 金 into the Kangxi radicals that share their glyphs.
"""

import re
import unicodedata
from collections.abc import Collection
from functools import cache

from PySide6.QtGui import QFont, QTextLayout

# Qt writes each ToUnicode CMap uncompressed, with arrays of UTF-16 code units as destinations.
_DESTINATIONS_PATTERN = re.compile(rb"(?m)^(<[0-9A-F]{4}> <[0-9A-F]{4}> )(\[[<>0-9A-F ]+\])")
_CODE_UNIT_PATTERN = re.compile(rb"[0-9A-F]{4}")
_KANGXI_RADICALS = range(0x2F00, 0x2FD6)


def correct_text_layer(pdf: bytes, characters: Collection[str], font: QFont) -> bytes:
    """Map each glyph in `pdf` to the one of `characters` that `font` draws with it.

    The length of `pdf` is unchanged, so its cross-reference table stays valid.
    """
    # Only a character of the Basic Multilingual Plane fits in one code unit.
    characters_by_glyph = {
        _find_glyph(character, font): character
        for character in sorted(characters)
        if ord(character) <= 0xFFFF
    }
    characters_by_glyph.pop(None, None)

    @cache
    def correct_code_unit(digits: bytes) -> bytes:
        character = chr(int(digits, 16))
        if character not in characters:
            character = characters_by_glyph.get(_find_glyph(character, font), character)
        if ord(character) in _KANGXI_RADICALS:  # in a chart or the map, which `characters` omits
            character = unicodedata.normalize("NFKC", character)
        return b"%04X" % ord(character)

    def correct_range(match: re.Match[bytes]) -> bytes:
        return match[1] + _CODE_UNIT_PATTERN.sub(lambda unit: correct_code_unit(unit[0]), match[2])

    return _DESTINATIONS_PATTERN.sub(correct_range, pdf)


def _find_glyph(character: str, font: QFont) -> tuple[str, int] | None:
    """Return the family and glyph index of `character` after font fallback, or None if missing."""
    layout = QTextLayout(character, font)
    layout.beginLayout()
    layout.createLine()
    layout.endLayout()
    for run in layout.glyphRuns():
        raw_font = run.rawFont()
        if glyph_index := raw_font.glyphIndexesForString(character)[0]:
            return raw_font.familyName(), glyph_index
    return None
