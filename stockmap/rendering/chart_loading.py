"""The import of pyqtgraph, which takes too long for launch or for the GUI thread."""

import operator
from collections.abc import Callable, Iterable
from functools import partial
from importlib import import_module
from itertools import batched
from types import ModuleType
from typing import Any

from stockmap.utils.errors import InputError
from stockmap.utils.translation import tr

# Runs a function on the GUI thread, and returns its result to the calling thread.
type GuiThreadCaller = Callable[[Callable[[], Any]], Any]

_QT_MODULE_NAMES = ("PySide6.QtCore", "PySide6.QtGui", "PySide6.QtWidgets")
_CLASS_BATCH_SIZE = 40


def import_pyqtgraph(call_on_gui_thread: GuiThreadCaller = operator.call) -> None:
    """Import pyqtgraph unless that has been done. In the window, call this on a worker thread."""
    # pyqtgraph looks up every Qt class, and PySide creates a class on its first lookup, without a
    # lock. The GUI thread therefore does that, so that it never meets an incomplete class.
    for module in map(import_module, _QT_MODULE_NAMES):
        for names in batched(dir(module), _CLASS_BATCH_SIZE, strict=False):
            if not vars(module).keys() >= set(names):
                call_on_gui_thread(partial(_load_classes, module, names))
    binding = import_module("pyqtgraph").Qt.QT_LIB
    if binding != "PySide6":
        raise InputError(
            tr(
                "Charts need pyqtgraph to use PySide6, but it uses {binding}. "
                "Set the environment variable PYQTGRAPH_QT_LIB to PySide6.",
                binding=binding,
            )
        )


def _load_classes(module: ModuleType, names: Iterable[str]) -> None:
    for name in names:
        getattr(module, name)
