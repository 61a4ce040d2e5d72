"""Choice of the user's locale from the environment, the saved preference and the system."""

import locale
import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from stockmap.utils.filesystem import get_settings_directory, write_bytes_atomically
from stockmap.utils.locales import LANGUAGE_NAMES, SOURCE_LANGUAGE

_OVERRIDE_VARIABLE = "STOCKMAP_LANGUAGE"


def choose_locale(system_locales: Sequence[str] = ()) -> str:
    """Return the identifier of the user's locale.

    Its language is the requested one or else the system's first supported one. It
    has a territory if a system locale has that language.

    Args:
        system_locales: The system's locales in order of preference, such as "de-CH". By default
            they come from the environment, or from the regional format on Windows.
    """
    candidates = [
        name.partition(".")[0].partition("@")[0].replace("-", "_").split("_")
        for name in (read_requested_language(), *(system_locales or _get_system_locales()))
    ]
    languages = [parts[0].lower() for parts in candidates]
    language = next((name for name in languages if name in LANGUAGE_NAMES), SOURCE_LANGUAGE)
    territories = [
        parts[-1].upper() for parts in candidates if parts[0].lower() == language and parts[1:]
    ]
    return _add_territory(language, territories[0]) if territories else language


def read_requested_language() -> str:
    """Return `STOCKMAP_LANGUAGE` or the language chosen in the window; "" to follow the system."""
    with suppress(OSError, UnicodeError):
        return (
            os.environ.get(_OVERRIDE_VARIABLE) or _get_preference_path().read_text("ascii").strip()
        )
    return ""


def save_language(language: str) -> None:
    """Save the choice of `language`, which also replaces this process's `STOCKMAP_LANGUAGE`."""
    with suppress(OSError):  # the write reports the cause
        get_settings_directory().mkdir(parents=True, exist_ok=True)
    write_bytes_atomically(language.encode(), _get_preference_path())
    os.environ.pop(_OVERRIDE_VARIABLE, None)


def _get_preference_path() -> Path:
    return get_settings_directory() / "language.txt"


def _get_system_locales() -> list[str]:
    # The order of the variables is gettext's.
    for variable_name in ("LANGUAGE", "LC_ALL", "LC_MESSAGES", "LANG"):
        if value := os.environ.get(variable_name):
            return value.split(":")
    with suppress(ValueError):
        return [locale.getdefaultlocale()[0] or ""]
    return []


def _add_territory(language: str, territory: str) -> str:
    """Return the identifier with `territory` if CLDR has that locale, or else `language`."""
    from babel import localedata

    identifier = f"{language}_{territory}"
    return identifier if territory.isalnum() and localedata.exists(identifier) else language
