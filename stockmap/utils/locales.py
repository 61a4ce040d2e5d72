"""The active locale and its gettext catalogue.

The locale is English until a front end sets another, so the API's text is the same everywhere.
"""

import gettext
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import babel

SOURCE_LANGUAGE = "en"
DOMAIN = "stockmap"
# Each language's name in that language, for a user who cannot read the current one.
LANGUAGE_NAMES = {"en": "English", "de": "Deutsch", "ja": "日本語", "ko": "한국어"}

_process_locale = SOURCE_LANGUAGE
_context_locale: ContextVar[str | None] = ContextVar("locale", default=None)


def get_locale() -> str:
    """Return the active locale's identifier, such as "ko" or "de_CH"."""
    return _context_locale.get() or _process_locale


def get_language() -> str:
    """Return the active locale's language, which is a key of `LANGUAGE_NAMES`."""
    return get_locale().partition("_")[0]


def set_locale(identifier: str) -> None:
    """Set the locale of every thread."""
    global _process_locale
    _process_locale = identifier


@contextmanager
def use_locale(identifier: str) -> Iterator[None]:
    """Override the locale in the current thread. Also usable as a decorator."""
    token = _context_locale.set(identifier)
    try:
        yield
    finally:
        _context_locale.reset(token)


def get_locale_data() -> babel.Locale:
    """Return the CLDR data of the active locale."""
    return _load_locale_data(get_locale())


def get_catalogue_directory() -> Path:
    """Return the directory that has a subdirectory of catalogues for each language."""
    return Path(str(files("stockmap.resources") / "locale"))


@cache
def load_catalogue(language: str) -> gettext.NullTranslations:
    """Return the compiled catalogue of `language`."""
    if language == SOURCE_LANGUAGE:
        return gettext.NullTranslations()
    return gettext.translation(DOMAIN, get_catalogue_directory(), [language])


def get_catalogue() -> gettext.NullTranslations:
    """Return the catalogue of the active language."""
    return load_catalogue(get_language())


def get_translation(source_text: str, context: str = "") -> str:
    """Return the unformatted translation of `source_text`, or `source_text` if it has none."""
    if not source_text:
        return ""  # gettext would return the catalogue's header
    catalogue = get_catalogue()
    return catalogue.pgettext(context, source_text) if context else catalogue.gettext(source_text)


@cache
def _load_locale_data(identifier: str) -> babel.Locale:
    import babel

    return babel.Locale.parse(identifier)
