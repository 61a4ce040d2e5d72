"""The timeline below the map: a chart of mean similarity over time that is also a slider."""

from PySide6.QtCore import QSignalBlocker
from PySide6.QtWidgets import QFrame, QToolButton

from stockmap.gui.state.app_state import AppState
from stockmap.gui.style import get_icon
from stockmap.gui.widgets.factories import (
    create_combo_box,
    create_hbox,
    create_label,
    create_vbox,
    format_tooltip,
    set_combo_value,
    with_properties,
)
from stockmap.gui.widgets.timeline_slider import TimelineSlider
from stockmap.mapping.timeline import SIMILARITY_SAMPLE_SIZE
from stockmap.utils.translation import tr, tr_noop

WINDOW_LENGTH_LABELS = {
    3: tr_noop("3 months"),
    6: tr_noop("6 months"),
    12: tr_noop("1 year"),
    24: tr_noop("2 years"),
}
SLIDER_TOOLTIP = tr_noop(
    "The mean similarity of all pairs in the list, not in your portfolio, over the window up to "
    "each month. A list of over {sample_size} stocks is measured on a random {sample_size}."
)


class TimelinePanel(QFrame):
    """Controls that move a rolling window through time. Visible while the timeline is active."""

    def __init__(self, state: AppState) -> None:
        super().__init__()
        with_properties(self, objectName="bar")
        self._state = state
        timeline = state.timeline

        self.play_button = with_properties(QToolButton(), toolTip=tr("Play"))
        self.play_button.clicked.connect(self._toggle_playback)
        self._close_button = with_properties(QToolButton(), toolTip=tr("Close the timeline"))
        self._close_button.clicked.connect(lambda: timeline.close())
        self._window_length_combo = create_combo_box(
            {months: tr(label) for months, label in WINDOW_LENGTH_LABELS.items()}, timeline.open
        )
        self._window_length_combo.setAccessibleName(tr("Length of the window"))
        self.status_label = create_label(wrap=False)
        self.slider = TimelineSlider(state)
        self.slider.setToolTip(
            format_tooltip(tr(SLIDER_TOOLTIP, sample_size=SIMILARITY_SAMPLE_SIZE))
        )
        self.slider.valueChanged.connect(timeline.seek)

        header_layout = create_hbox(
            self.play_button, self.status_label, None, self._window_length_combo, self._close_button
        )
        self.setLayout(create_vbox(header_layout, self.slider, margin=8, spacing=2))
        self.hide()
        timeline.changed.connect(self._update_controls)
        state.view_state.theme_changed.connect(self._update_controls)

    def _toggle_playback(self) -> None:
        timeline = self._state.timeline
        if timeline.is_playing:
            timeline.pause()
        else:
            timeline.play()

    def _update_controls(self) -> None:
        timeline = self._state.timeline
        theme = self._state.view_state.theme
        self.setVisible(timeline.is_active)
        self.play_button.setIcon(get_icon("pause" if timeline.is_playing else "play", theme))
        self._close_button.setIcon(get_icon("close", theme))
        set_combo_value(self._window_length_combo, timeline.window_months)

        similarities = timeline.mean_similarities
        if similarities.empty:
            self.status_label.setText(tr("Computing rolling similarity…"))
        else:
            end_date = similarities.index[timeline.current_index]
            self.status_label.setText(
                tr(
                    "{window:term} to {end:yMMMM}: mean similarity {similarity:number:.2f}",
                    window=WINDOW_LENGTH_LABELS[timeline.window_months],
                    end=end_date,
                    similarity=similarities.iloc[timeline.current_index],
                )
            )
        with QSignalBlocker(self.slider):
            self.slider.setMaximum(max(len(similarities) - 1, 0))
            self.slider.setValue(timeline.current_index)
        self.slider.update_chart()
