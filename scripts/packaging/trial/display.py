"""Keyboard input and screenshots on the X display, through xdotool and Pillow."""

import re
import subprocess
import time
from collections.abc import Callable
from pathlib import Path

from PIL import ImageGrab

POLL_INTERVAL_S = 0.25
KEY_INTERVAL_S = 0.5  # lets a menu open before it receives the next key


def wait_until[T](description: str, condition: Callable[[], T], timeout_s: float = 180) -> T:
    """Poll `condition` and return its first true result. A timeout fails the test."""
    deadline = time.monotonic() + timeout_s
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise SystemExit(f"FAILED: timed out after {timeout_s} s waiting for {description}")
        time.sleep(POLL_INTERVAL_S)
    return result


class DisplayDriver:
    """Drives the windows on the current display. Title patterns are regular expressions."""

    def __init__(self, screenshot_directory: Path) -> None:
        self._screenshot_directory = screenshot_directory

    def find_windows(self, title_pattern: str) -> list[str]:
        """Return the IDs of the visible windows whose title matches."""
        # xdotool's own search reads WM_NAME, which cannot hold every script.
        return [
            window_id
            for window_id in _run_xdotool("search", "--onlyvisible", "--name", "").split()
            if re.search(title_pattern, _run_xdotool("getwindowname", window_id))
        ]

    def focus_window(self, title_pattern: str) -> str:
        """Wait for a window whose title matches, activate it, and return its ID."""
        window_ids = wait_until(
            f"a window matching {title_pattern}", lambda: self.find_windows(title_pattern)
        )
        time.sleep(2)  # a window is mapped before it accepts input
        _run_xdotool("windowactivate", "--sync", window_ids[0])
        return window_ids[0]

    def press_keys(self, *combinations: str) -> None:
        """Send key combinations, such as "ctrl+o", in order."""
        for combination in combinations:
            _run_xdotool("key", combination)
            time.sleep(KEY_INTERVAL_S)

    def replace_text(self, text: str) -> None:
        """Type `text` over the contents of the focused field."""
        self.press_keys("ctrl+a")
        _run_xdotool("type", "--delay", "40", text)

    def accept_dialog(self, title: str, screenshot_name: str = "", text: str = "") -> None:
        """Wait for the dialog with exactly `title`, press Enter, and wait for it to close.

        Args:
            title: The dialog's title.
            screenshot_name: If not empty, the name of a screenshot to take before accepting.
            text: If not empty, replaces the contents of the focused field, such as a file name.
        """
        title_pattern = f"^{re.escape(title)}$"
        window_id = self.focus_window(title_pattern)
        if screenshot_name:
            self.save_screenshot(screenshot_name)
        if text:
            self.replace_text(text)
        self.press_keys("Return")
        # The ID is compared because the next dialog may have the same title.
        wait_until(f"{title} to close", lambda: window_id not in self.find_windows(title_pattern))

    def save_screenshot(self, name: str, delay_s: float = 4) -> None:
        """Save the whole display as `name`.png after `delay_s` seconds."""
        time.sleep(delay_s)
        ImageGrab.grab().save(self._screenshot_directory / f"{name}.png")


def _run_xdotool(*arguments: str) -> str:
    command = ["xdotool", *arguments]
    return subprocess.run(command, capture_output=True, text=True, errors="replace").stdout
