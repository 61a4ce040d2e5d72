"""Qt start-up, with clear errors for missing libraries and displays."""

import ctypes
import locale
import os
import sys
from typing import TYPE_CHECKING

from stockmap.utils.errors import InputError
from stockmap.utils.translation import tr

if TYPE_CHECKING:
    from PySide6.QtWidgets import QApplication

# System libraries that Qt's wheel links against, with the Debian or Ubuntu package of each.
_RENDERING_LIBRARIES = {
    "libEGL.so.1": "libegl1",
    "libGL.so.1": "libgl1",
    "libX11.so.6": "libx11-6",
    "libdbus-1.so.3": "libdbus-1-3",
    "libfontconfig.so.1": "libfontconfig1",
    "libglib-2.0.so.0": "libglib2.0-0",
    "libxkbcommon.so.0": "libxkbcommon0",
}
_X11_LIBRARIES = {
    "libX11-xcb.so.1": "libx11-xcb1",
    "libxcb-cursor.so.0": "libxcb-cursor0",
    "libxcb-icccm.so.4": "libxcb-icccm4",
    "libxcb-image.so.0": "libxcb-image0",
    "libxcb-keysyms.so.1": "libxcb-keysyms1",
    "libxcb-randr.so.0": "libxcb-randr0",
    "libxcb-render-util.so.0": "libxcb-render-util0",
    "libxcb-shape.so.0": "libxcb-shape0",
    "libxcb-shm.so.0": "libxcb-shm0",
    "libxcb-sync.so.1": "libxcb-sync1",
    "libxcb-xfixes.so.0": "libxcb-xfixes0",
    "libxkbcommon-x11.so.0": "libxkbcommon-x11-0",
}


def start_qt(needs_display: bool) -> QApplication:
    """Return the QApplication, creating it if necessary; offscreen unless `needs_display`."""
    platform = check_qt_platform(needs_display)

    from PySide6.QtCore import QtMsgType, qInstallMessageHandler
    from PySide6.QtWidgets import QApplication

    from stockmap.rendering.fonts import set_default_font

    instance = QApplication.instance()
    if isinstance(instance, QApplication):
        return instance

    messages: list[str] = []

    def exit_on_fatal_message(message_type: QtMsgType, _: object, message: str) -> None:
        messages.append(message.strip())
        if message_type == QtMsgType.QtFatalMsg:
            text = tr("The window could not be opened: {cause}", cause=messages[0])
            print(f"stockmap: {text}", file=sys.stderr, flush=True)
            os._exit(1)

    # On Windows and macOS the offscreen platform sees no system fonts, and the native one needs
    # no display.
    arguments = ["-platform", platform] if platform and sys.platform == "linux" else []
    qInstallMessageHandler(exit_on_fatal_message)
    host_locale = locale.setlocale(locale.LC_ALL)
    application = QApplication(["stockmap", *arguments])
    if not needs_display:  # Qt changes the C locale, which belongs to the host process.
        locale.setlocale(locale.LC_ALL, host_locale)
    qInstallMessageHandler(None)
    set_default_font(application)
    return application


def check_qt_platform(needs_display: bool) -> str:
    """Return the Qt platform name, or raise InputError if Qt cannot run."""
    platform = os.environ.get("QT_QPA_PLATFORM", "") if needs_display else "offscreen"
    if sys.platform == "linux":
        check_linux_requirements(platform)
    return platform


def check_linux_requirements(platform: str) -> None:
    """Raise InputError if Qt would abort because a library or the display is missing."""
    uses_x11 = platform.startswith("xcb") or not (platform or os.environ.get("WAYLAND_DISPLAY"))
    required_libraries = _RENDERING_LIBRARIES | _X11_LIBRARIES if uses_x11 else _RENDERING_LIBRARIES
    missing_packages = [
        package for library, package in required_libraries.items() if not _can_load_library(library)
    ]
    if missing_packages:
        raise InputError(
            tr(
                "Qt needs system libraries that are not installed. On Debian or Ubuntu, run: "
                "{command}",
                command=f"sudo apt install {' '.join(missing_packages)}",
            )
        )
    if uses_x11 and not os.environ.get("DISPLAY"):
        raise InputError(
            tr(
                "There is no display to open the window on. `stockmap map --out map.png` needs "
                "none."
            )
        )


def _can_load_library(library: str) -> bool:
    try:
        ctypes.CDLL(library)
    except OSError:
        return False
    return True
