"""The default font for the active language, and messages about missing fonts."""

import sys
from functools import cache

from PySide6.QtGui import QFont, QFontDatabase, QFontMetrics
from PySide6.QtWidgets import QApplication

from stockmap.utils.formatting import join_sentences
from stockmap.utils.locales import get_language
from stockmap.utils.translation import tr

# The Windows, macOS and Linux families of each language. Without them Qt takes any font that has
# the character, and may draw Japanese with Chinese letterforms.
_FAMILIES_BY_LANGUAGE = {
    "ja": ["Yu Gothic UI", "Meiryo UI", "Hiragino Sans", "Noto Sans CJK JP", "IPAexGothic"],
    "ko": ["Malgun Gothic", "Apple SD Gothic Neo", "Noto Sans CJK KR", "NanumGothic"],
}


def set_default_font(application: QApplication) -> None:
    """Set the font of `application` for the active language."""
    font = QFont(_get_system_font())
    families = [font.family()]
    # Qt's fallback font, DejaVu, is too wide for labels.
    if font.family() in ("Sans Serif", "sans-serif", "DejaVu Sans"):
        families = ["Inter", "Noto Sans", "Liberation Sans", *families]
        font.setPointSizeF(9.5)
    font.setFamilies([*families, *_FAMILIES_BY_LANGUAGE.get(get_language(), ())])
    if font != application.font():
        application.setFont(font)


def find_font_warning(text: str) -> str | None:
    """Return a warning if the installed fonts cannot show `text`, else None."""
    if not QFontDatabase.families():
        cause = tr("No font is installed, so labels cannot be drawn.")
        return join_sentences([cause, _get_install_hint("fonts-dejavu-core")])
    metrics = QFontMetrics(QFont())
    letters = (letter for letter in sorted(set(text)) if letter.isalpha())
    letter = next((letter for letter in letters if not metrics.inFontUcs4(ord(letter))), None)
    if letter is None:
        return None
    if "가" <= letter <= "힣":
        cause, package = tr("No installed font can show Korean."), "fonts-nanum"
    elif "ぁ" <= letter <= "鿿":
        cause, package = tr("No installed font can show Japanese or Chinese."), "fonts-noto-cjk"
    else:
        character = f"{letter} (U+{ord(letter):04X})"
        cause = tr("No installed font can show {character}.", character=character)
        package = "fonts-noto"
    return join_sentences([cause, _get_install_hint(package)])


@cache
def _get_system_font() -> QFont:
    """Return the application's font as it was before `set_default_font` changed it."""
    return QApplication.font()


def _get_install_hint(debian_package: str) -> str:
    if sys.platform == "win32":
        return tr("Add the language in Windows' Settings, under Time & language, to get its fonts.")
    if sys.platform == "darwin":
        return tr("Open Font Book, and download or turn on a font for the language.")
    return tr("On Debian or Ubuntu, run: {command}", command=f"sudo apt install {debian_package}")
