"""The Qt palette, style sheet and icons of a theme. Call these functions on the GUI thread."""

from collections.abc import Callable, Iterable
from functools import cache, partial
from importlib.resources import files
from itertools import batched
from pathlib import Path
from string import Template

from PySide6.QtCore import Qt
from PySide6.QtGui import QColor, QGuiApplication, QIcon, QPainter, QPalette, QPixmap
from PySide6.QtSvg import QSvgRenderer
from PySide6.QtWidgets import QWidget
from shiboken6 import isValid

from stockmap.rendering.palette import DARK_THEME, LIGHT_THEME, Theme

RESOURCES_DIRECTORY = Path(str(files("stockmap.resources")))
_REPOLISH_BATCH_SIZE = 150  # Widgets per idle task.
_POLISHED_ATTRIBUTE = Qt.WidgetAttribute.WA_WState_Polished
_TEXT_ROLES = (
    QPalette.ColorRole.WindowText,
    QPalette.ColorRole.Text,
    QPalette.ColorRole.ButtonText,
)
# The palette roles of each `Theme` colour. The style sheet refers to a colour by its first role.
_PALETTE_ROLES = {
    "canvas": ("base", "highlighted-text"),
    "panel": ("window",),
    "raised": ("button",),
    "line": ("mid",),
    "text": ("window-text", "text", "button-text", "tool-tip-text"),
    "muted": ("placeholder-text",),
    "accent": ("highlight", "link", "accent"),
    "notice": ("alternate-base",),
    "unknown": ("link-visited",),
}

# SVG path data of the outline icons, on a 20 x 20 grid.
_ICON_PATHS = {
    "play": "M6.5 4.5v11l9-5.5z",
    "pause": "M7 4.5v11M13 4.5v11",
    "restart": "M4.5 10a5.5 5.5 0 1 0 1.8-4.1M5.5 2.8v3.6h3.6",
    "stop": "M5.5 5.5h9v9h-9z",
    "search": "M13 13l4 4M9 3.5a5.5 5.5 0 1 0 0 11a5.5 5.5 0 1 0 0-11",
    "plus": "M10 4.5v11M4.5 10h11",
    "minus": "M4.5 10h11",
    "fit": "M3.5 7.5v-4h4M12.5 3.5h4v4M16.5 12.5v4h-4M7.5 16.5h-4v-4",
    "lasso": "M6 12c-4-2-3-8 4-8s9 8 0 8.6c-2 0-5-1.600-4.500 0.400s2 2 0.500 4",
    "pin": "M7.500 3.500h5M8.500 3.500v5l-2.500 3h8l-2.500-3v-5M10 11.500v5",
    "lock": "M5.5 9.5h9v7h-9zM7.5 9.5v-3a2.5 2.5 0 0 1 5 0v3M7 11h6M7 12.3h6M7 13.6h6M7 15h6",
    "unlock": "M5.5 9.5h9v7h-9zM7.5 9.5v-3.5a2.5 2.5 0 0 1 4.9-0.7",
    "close": "M6 6l8 8M14 6l-8 8",
}


def resolve_theme(name: str) -> Theme:
    """Return the theme for `name`: "light", "dark", or "system" for the system's colour scheme."""
    is_system_dark = QGuiApplication.styleHints().colorScheme() == Qt.ColorScheme.Dark
    is_dark = name == "dark" or (name != "light" and is_system_dark)
    return DARK_THEME if is_dark else LIGHT_THEME


def load_style_sheet() -> str:
    """Return the Qt style sheet. Its colours refer to the palette, so it suits every theme."""
    template = Template((RESOURCES_DIRECTORY / "style.qss").read_text(encoding="utf-8"))
    colours = {name: f"palette({roles[0]})" for name, roles in _PALETTE_ROLES.items()}
    return template.safe_substitute(colours, resources=RESOURCES_DIRECTORY.as_posix())


def apply_theme(
    window: QWidget, theme: Theme, run_when_idle: Callable[[Callable[[], None]], None]
) -> None:
    """Set the application palette from `theme` and restyle the widgets of `window`.

    Visible widgets are restyled immediately. Hidden widgets are restyled in batches that are
    scheduled with `run_when_idle`, because restyling all widgets at once would stall the GUI.
    """
    QGuiApplication.setPalette(_build_palette(theme))
    widgets = [window, *window.findChildren(QWidget)]
    _repolish_widgets([widget for widget in widgets if widget.isVisible()])
    hidden_widgets = (
        widget
        for widget in widgets
        if widget.testAttribute(_POLISHED_ATTRIBUTE) and not widget.isVisible()
    )
    for batch in batched(hidden_widgets, _REPOLISH_BATCH_SIZE, strict=False):
        run_when_idle(partial(_repolish_widgets, batch))


def _build_palette(theme: Theme) -> QPalette:
    palette = QPalette(QColor(theme.raised), QColor(theme.panel))
    for colour_name, role_names in _PALETTE_ROLES.items():
        for role_name in role_names:
            role = QPalette.ColorRole[role_name.title().replace("-", "")]
            palette.setColor(role, QColor(getattr(theme, colour_name)))
    for role in _TEXT_ROLES:
        palette.setColor(QPalette.ColorGroup.Disabled, role, QColor(theme.unknown))
    return palette


def _repolish_widgets(widgets: Iterable[QWidget]) -> None:
    """Polish `widgets` again, because each caches the style sheet's colours until then."""
    for widget in filter(isValid, widgets):
        style = widget.style()
        style.unpolish(widget)
        style.polish(widget)
        QWidget.update(widget)  # Item views shadow `update` with a different signature.


@cache
def get_icon(name: str, theme: Theme) -> QIcon:
    """Return the outline icon `name`, such as "play", in the text colour of `theme`."""
    svg = (
        f'<svg viewBox="0 0 20 20"><path d="{_ICON_PATHS[name]}" fill="none" stroke="{theme.text}" '
        'stroke-width="1.6" stroke-linecap="round" stroke-linejoin="round"/></svg>'
    )
    return _render_icon(QSvgRenderer(svg.encode()), (16, 32, 48))


def load_app_icon() -> QIcon:
    """Return the application's window icon."""
    return _render_icon(QSvgRenderer(str(RESOURCES_DIRECTORY / "icon.svg")), (32, 64, 256))


def _render_icon(renderer: QSvgRenderer, sizes_px: tuple[int, ...]) -> QIcon:
    icon = QIcon()
    for size_px in sizes_px:
        pixmap = QPixmap(size_px, size_px)
        pixmap.fill(Qt.GlobalColor.transparent)
        with QPainter(pixmap) as painter:
            renderer.render(painter)
        icon.addPixmap(pixmap)
    return icon
