"""The status bar: playback controls, job progress and a summary of the map's data."""

from PySide6.QtCore import QSignalBlocker, Qt, QTimer
from PySide6.QtWidgets import QFrame, QProgressBar, QSizePolicy, QSlider, QToolButton

from stockmap.gui.actions.registry import ActionRegistry
from stockmap.gui.state.app_state import AppState
from stockmap.gui.widgets.factories import (
    create_button,
    create_container,
    create_hbox,
    create_label,
    format_tooltip,
    with_properties,
)
from stockmap.mapping.data_report import format_exclusion_summary, format_headline
from stockmap.model.messages.price_codes import PriceCode
from stockmap.model.progress import Progress
from stockmap.utils.translation import tr, tr_noop

PLAYBACK_ACTION_IDS = ("map.toggle_playback", "map.restart_layout", "map.cancel")
KNN_RECALL_TOOLTIP = tr_noop(
    "Of each stock's ten most similar stocks, this share is also among its ten nearest on the map. "
    "No flat map can keep them all. Click to colour the dots by it."
)
_MESSAGE_TIMEOUT_MS = 5_000
_THROTTLE_INTERVAL_MS = 100
# Most plans are faster and would make the bar flicker. The first one compiles the solver.
_PLAN_PROGRESS_DELAY_S = 0.5
_CONTENT_HEIGHT_PX = 30


class StatusBar(QFrame):
    """The bar at the bottom of the main window.

    At rest it shows only a summary of the map and the number of stocks that are missing from it.
    The playback controls appear while a map is loading, playing or paused. Two actions of the
    Advanced menu show them permanently, and add the diagnostic figures.
    """

    def __init__(self, state: AppState, action_registry: ActionRegistry) -> None:
        super().__init__()
        with_properties(self, objectName="bar")
        self._state = state
        self._playback_action = action_registry["view.playback_controls"]
        self._diagnostics_action = action_registry["view.diagnostics"]

        playback_buttons = [QToolButton() for _ in PLAYBACK_ACTION_IDS]
        for button, action_id in zip(playback_buttons, PLAYBACK_ACTION_IDS, strict=True):
            button.setDefaultAction(action_registry[action_id])
        self.playback_controls = create_container(create_hbox(*playback_buttons, spacing=0))
        self.step_slider = with_properties(
            QSlider(Qt.Orientation.Horizontal), pageStep=50, singleStep=10
        )
        self.step_slider.setAccessibleName(tr("Iteration of the layout"))
        self.step_slider.setFixedWidth(130)
        self.step_slider.valueChanged.connect(state.player.seek)
        self._progress_bar = QProgressBar(textVisible=False)
        self._progress_bar.setFixedWidth(130)
        self._progress_bar.hide()

        self.activity_label = create_label(role="muted", wrap=False)
        self.summary_label = create_label(wrap=False)
        self.summary_label.setAlignment(Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
        for label in (self.activity_label, self.summary_label):
            label.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Preferred)
            label.setMinimumWidth(1)
        self.report_button = create_button("", action_registry["view.data_report"].trigger, "link")
        self.report_button.setToolTip(tr("Open the data report, which gives the reasons."))
        self.knn_recall_button = create_button(
            "", lambda: state.view_state.set_options(colour_by="fidelity"), "link"
        )
        self.knn_recall_button.setToolTip(format_tooltip(tr(KNN_RECALL_TOOLTIP)))

        layout = create_hbox(
            self.playback_controls,
            self.step_slider,
            self._progress_bar,
            self.activity_label,
            None,
            self.summary_label,
            self.report_button,
            self.knn_recall_button,
            spacing=12,
        )
        layout.setContentsMargins(8, 3, 14, 3)
        # The map would be resized if the bar's height changed with the playback controls.
        layout.addStrut(_CONTENT_HEIGHT_PX)
        self.setLayout(layout)
        self.report_button.hide()
        self.knn_recall_button.hide()

        self._temporary_message = ""
        self._message_timer = QTimer(self, interval=_MESSAGE_TIMEOUT_MS, singleShot=True)
        self._message_timer.timeout.connect(self._update_activity)
        self._throttle_timer = QTimer(self, interval=_THROTTLE_INTERVAL_MS, singleShot=True)
        self._throttle_timer.timeout.connect(self._update_activity)
        state.jobs.changed.connect(self._update_activity)
        state.player.frame_changed.connect(self._on_frame_changed)
        self._playback_action.toggled.connect(self._update_activity)
        for signal in (
            state.workspace.dataset_changed,
            state.workspace.embedding_ready,
            state.workspace.neighbours_ready,
            self._diagnostics_action.toggled,
        ):
            signal.connect(lambda: state.jobs.run_when_idle(self._update_map_summary))

    def show_temporary_message(self, text: str) -> None:
        """Show `text` for five seconds. The progress of a job takes precedence over it."""
        self._temporary_message = text
        self._message_timer.start()
        self._update_activity()

    def _on_frame_changed(self) -> None:
        # Updates are throttled: 60 per second are unreadable, and repainting would slow each frame.
        if self._state.player.is_finished or not self._throttle_timer.isActive():
            self._update_activity()
            self._throttle_timer.start()

    def _update_activity(self) -> None:
        progress = self._get_displayed_progress()
        self._progress_bar.setVisible(progress is not None)
        shows_playback = self._playback_action.isChecked() or not self._is_at_rest()
        self.playback_controls.setVisible(shows_playback)
        self.step_slider.setVisible(shows_playback and progress is None)
        if progress:
            self._progress_bar.setMaximum(progress.total)
            self._progress_bar.setValue(progress.completed)
            text = progress.display_text
        elif self._message_timer.isActive():
            text = self._temporary_message
        else:
            text = self._describe_playback()
        self.activity_label.setText(text)

        player = self._state.player
        with QSignalBlocker(self.step_slider):
            self.step_slider.setMaximum(player.step_count)
            self.step_slider.setValue(round(player.step))

    def _is_at_rest(self) -> bool:
        """Return whether the final map is displayed, or the timeline's controls drive it."""
        player = self._state.player
        is_complete = player.is_finished and not (player.is_paused or self._state.workspace.is_busy)
        return is_complete or self._state.timeline.is_active

    def _get_displayed_progress(self) -> Progress | None:
        """Return the progress of the highest-priority job, or None during timeline playback."""
        if self._state.timeline.is_playing:
            return None
        jobs = self._state.jobs
        job_keys = ["open", "load", *jobs.get_write_job_keys(), "timeline"]
        if not self._state.player.is_playing:
            job_keys.append("map")
        for job_key in job_keys:
            if progress := jobs.get_progress(job_key):
                return progress
        if max(map(jobs.get_elapsed_time, ("plan", "pin", "curve"))) > _PLAN_PROGRESS_DELAY_S:
            return Progress(tr("Planning"))
        return None

    def _describe_playback(self) -> str:
        player = self._state.player
        if player.step < player.step_count:
            steps = {"step": round(player.step), "step_count": player.step_count}
            if player.is_paused:
                return tr("Step {step} of {step_count}, paused", **steps)
            return tr("Step {step} of {step_count}", **steps)
        workspace = self._state.workspace
        if workspace.dataset and not workspace.embedding and player.is_paused:
            return tr("Stopped before the map was finished")
        return ""

    def _update_map_summary(self) -> None:
        dataset = self._state.workspace.dataset
        if not dataset:
            return
        self.summary_label.setText(format_headline(dataset))
        self.summary_label.setToolTip(
            format_tooltip(
                tr("{start:yMMMMd} to {end:yMMMMd}", start=dataset.start, end=dataset.end)
            )
        )
        shows_diagnostics = self._diagnostics_action.isChecked()
        removed_count = list(dataset.excluded.values()).count(PriceCode.REMOVED_BY_USER())
        if dataset.before_provisional_merge:
            report_text = tr("{count:,} provisional", count=int(dataset.is_provisional.sum()))
        elif shows_diagnostics:
            report_text = format_exclusion_summary(dataset) or tr("Data report")
        elif unmapped_count := len(dataset.excluded) - removed_count:
            report_text = tr("{count:,} not on the map", count=unmapped_count)
        elif removed_count:
            # Translators: counts the stocks that the user has taken off the list.
            report_text = tr("{count:,} removed", count=removed_count)
        else:
            report_text = ""
        self.report_button.setText(report_text)
        self.report_button.setVisible(bool(report_text))
        embedding = self._state.workspace.request_neighbours() if shows_diagnostics else None
        self.knn_recall_button.setVisible(shows_diagnostics)
        self.knn_recall_button.setText(
            tr(
                "{fraction:.0%} of neighbours kept",
                fraction=embedding.fidelity if embedding else "…",
            )
        )
