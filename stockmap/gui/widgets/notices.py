"""Non-modal notices shown above the map."""

from collections.abc import Callable, Mapping

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QWidget

from stockmap.gui.widgets.factories import (
    create_button,
    create_container,
    create_hbox,
    create_label,
    create_vbox,
)
from stockmap.utils.translation import tr

_MAX_TEXT_LENGTH = 600


class NoticeBar(QWidget):
    """A stack of dismissible notices, with at most one per topic.

    Attributes:
        texts_by_topic: Text of each topic's notice, including notices that the user dismissed.
        actions_by_topic: Callbacks by link text, for the last notice of each topic.
    """

    def __init__(self) -> None:
        super().__init__()
        self._layout = create_vbox(spacing=0)
        self.setLayout(self._layout)
        self._widgets_by_topic: dict[str, QWidget] = {}
        self.texts_by_topic: dict[str, str] = {}
        self.actions_by_topic: dict[str, dict[str, Callable[[], object]]] = {}

    def show_notice(
        self,
        topic: str,
        text: str | None,
        actions: Mapping[str, Callable[[], object]] | None = None,
    ) -> None:
        """Replace the notice of `topic`, or remove it if `text` is empty or None."""
        if text and topic in self._widgets_by_topic and self._is_same_notice(topic, text, actions):
            return
        self._dismiss_notice(topic)
        self.texts_by_topic.pop(topic, None)
        if not text:
            return
        label = create_label(
            text if len(text) < _MAX_TEXT_LENGTH else text[:_MAX_TEXT_LENGTH] + "…"
        )
        label.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        action_buttons = [
            create_button(link_text, callback, "link")
            for link_text, callback in (actions or {}).items()
        ]
        dismiss_button = create_button(tr("Dismiss"), lambda: self._dismiss_notice(topic), "link")
        layout = create_hbox(label, *action_buttons, dismiss_button, spacing=14)
        layout.setStretch(0, 1)
        layout.setContentsMargins(14, 6, 14, 6)
        self._widgets_by_topic[topic] = create_container(layout, "notice")
        self.texts_by_topic[topic] = text
        self.actions_by_topic[topic] = dict(actions or {})
        self._layout.insertWidget(len(self._widgets_by_topic) - 1, self._widgets_by_topic[topic])

    def set_footer(self, footer: QWidget) -> None:
        """Add a widget that stays below all notices."""
        self._layout.addWidget(footer)

    def show_unless_dismissed(
        self,
        topic: str,
        text: str | None,
        actions: Mapping[str, Callable[[], object]] | None = None,
    ) -> None:
        """Call `show_notice`, unless an identical notice is visible or was dismissed."""
        if not self._is_same_notice(topic, text, actions):
            self.show_notice(topic, text, actions)

    def _is_same_notice(
        self, topic: str, text: str | None, actions: Mapping[str, object] | None
    ) -> bool:
        if self.texts_by_topic.get(topic) != text:
            return False
        return list(self.actions_by_topic.get(topic, ())) == list(actions or ())

    def _dismiss_notice(self, topic: str) -> None:
        if notice := self._widgets_by_topic.pop(topic, None):
            notice.hide()
            notice.deleteLater()
