"""Garbage collection on the GUI thread only.

Python runs the cyclic garbage collector on whichever thread happens to allocate, and destroying
a widget on a worker thread crashes the process.
"""

import gc
import sys

from PySide6.QtCore import QObject, QTimer

_POLL_INTERVAL_MS = 500
# One threshold per generation, as in `gc.set_threshold`. Low values keep each pause short.
_GENERATION_THRESHOLDS = (700, 10, 10)
# `gc.freeze` is called once more than this many modules have been imported since the last call.
_FREEZE_MODULE_THRESHOLD = 50


class GuiThreadGarbageCollector(QObject):
    """Disables automatic garbage collection and collects from a timer instead.

    Create and stop it on the GUI thread.
    """

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._timer = QTimer(self, interval=_POLL_INTERVAL_MS)
        self._timer.timeout.connect(self._collect_garbage)
        self._timer.start()
        self._module_count = len(sys.modules)
        gc.disable()

    def stop(self) -> None:
        """Stop the timer and enable automatic garbage collection again."""
        self._timer.stop()
        gc.enable()

    def _collect_garbage(self) -> None:
        if len(sys.modules) > self._module_count + _FREEZE_MODULE_THRESHOLD:
            # A large library has been imported. Its objects are never freed, and scanning them
            # would stall the GUI.
            self._module_count = len(sys.modules)
            gc.freeze()
        due_generations = [
            generation
            for generation, count in enumerate(gc.get_count())
            if count > _GENERATION_THRESHOLDS[generation]
        ]
        if due_generations:
            gc.collect(max(due_generations))
