"""The window's language, for stockmap's own text and for Qt's."""

from PySide6.QtCore import QLibraryInfo, QLocale, QTranslator
from PySide6.QtWidgets import QApplication

from stockmap.rendering.fonts import find_font_warning, set_default_font
from stockmap.utils.locale_choice import choose_locale
from stockmap.utils.locales import (
    LANGUAGE_NAMES,
    SOURCE_LANGUAGE,
    get_language,
    get_locale,
    set_locale,
    use_locale,
)


def apply_language(application: QApplication) -> str | None:
    """Activate the user's language. Call this before any widget is created.

    Returns:
        A warning if no installed font can show that language, in which case English is active.
    """
    set_locale(choose_locale(QLocale.system().uiLanguages()))
    set_default_font(application)
    font_warning = None
    if not (language_name := LANGUAGE_NAMES[get_language()]).isascii():
        with use_locale(SOURCE_LANGUAGE):
            font_warning = find_font_warning(language_name)
    if font_warning:
        set_locale(SOURCE_LANGUAGE)
    QLocale.setDefault(QLocale(get_locale()))  # for spin boxes, calendars and file dialogs

    translator = application.findChild(QTranslator) or QTranslator(application)
    application.removeTranslator(translator)
    directory = QLibraryInfo.path(QLibraryInfo.LibraryPath.TranslationsPath)
    if get_language() != SOURCE_LANGUAGE and translator.load(f"qtbase_{get_language()}", directory):
        application.installTranslator(translator)
    return font_warning
