"""A pseudo-translation, in which text that bypasses the catalogue stands out.

It replaces each ASCII letter outside placeholders and markup with a full-width one, so any ASCII
word that remains in the output is either data or untranslated text.
"""

import gettext
import re
import string

import pytest

from stockmap.utils import locales

PSEUDO_LANGUAGE = "de"  # its number formats differ from English ones, too
_FULL_WIDTH_LETTERS = {ord(letter): ord(letter) + 0xFEE0 for letter in string.ascii_letters}
_PROTECTED_PATTERN = re.compile(r"(\{[^{}]*\}|<[^<>]*>|&\w+;|%\(\w+\)s)")


class PseudoCatalogue(gettext.NullTranslations):
    """Pseudo-translates only the messages in `template`, as a real catalogue would."""

    def __init__(self, template):
        super().__init__()
        self.template = template

    def gettext(self, message):
        return self.pgettext(None, message)

    def pgettext(self, context, message):
        return _pseudo_translate(message) if self.template.get(message, context) else message

    def ngettext(self, singular, plural, count):
        message = singular if count == 1 else plural
        return _pseudo_translate(message) if self.template.get(singular) else message


def _pseudo_translate(message):
    parts = _PROTECTED_PATTERN.split(message)
    parts[::2] = [part.translate(_FULL_WIDTH_LETTERS) for part in parts[::2]]
    return "".join(parts)


def find_untranslated_words(text, data=()):
    """Return the ASCII words of `text`, except upper-case codes and the words of `data`."""
    pattern = re.compile(r"[A-Za-z]*[a-z]{2}[A-Za-z]*")
    allowed_words = {word for value in data for word in pattern.findall(str(value))}
    return sorted(set(pattern.findall(re.sub(r"<[^<>]*>|&\w+;", " ", text))) - allowed_words)


@pytest.fixture(scope="session")
def message_template():
    """Return the catalogue of every translatable text in the source."""
    from scripts.update_catalogues import extract_template

    return extract_template()


@pytest.fixture
def pseudo_locale(monkeypatch, message_template):
    """Make the pseudo-translation the active language, and the one that front ends choose."""
    load_catalogue, catalogue = locales.load_catalogue, PseudoCatalogue(message_template)
    monkeypatch.setattr(
        locales,
        "load_catalogue",
        lambda language: catalogue if language == PSEUDO_LANGUAGE else load_catalogue(language),
    )
    monkeypatch.setenv("STOCKMAP_LANGUAGE", PSEUDO_LANGUAGE)
    locales.set_locale(PSEUDO_LANGUAGE)
