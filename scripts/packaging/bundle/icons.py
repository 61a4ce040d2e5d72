"""Rasterizes the application icon, which PyInstaller converts to .ico or .icns."""

from pathlib import Path

from PySide6.QtGui import QImage, QPainter
from PySide6.QtSvg import QSvgRenderer

from bundle import PROJECT_ROOT

ICON_SIZE = 1024  # pixels


def render_icon(output_path: Path) -> None:
    """Render resources/icon.svg to `output_path`, on a transparent background."""
    image = QImage(ICON_SIZE, ICON_SIZE, QImage.Format.Format_ARGB32)
    image.fill(0)
    with QPainter(image) as painter:
        QSvgRenderer(str(PROJECT_ROOT / "resources" / "icon.svg")).render(painter)
    if not image.save(str(output_path)):
        raise SystemExit(f"Could not write {output_path}.")
