"""Playback of layout iterations at a constant rate, and transitions between maps."""

from bisect import bisect_right

import numpy as np
import pandas as pd
from PySide6.QtCore import QElapsedTimer, QObject, Qt, QTimer, Signal

from stockmap.rendering.scene import normalize_coordinates
from stockmap.stats.arrays import FloatArray
from stockmap.tsne import Frame

PLAYBACK_DURATION_S = 2.6  # Time to play all iterations of one layout run.
TRANSITION_DURATION_S = 0.7  # Time to move the points from one map to the next.
_FRAME_INTERVAL_MS = 16
# Upper bound on the time step of one tick, so that playback skips no iterations after a stall.
_MAX_TICK_DURATION_S = 0.1
_NEARLY_FINISHED_PROGRESS = 0.6


class AnimationPlayer(QObject):
    """Buffers the frames of a layout run and interpolates the points to draw. GUI thread only.

    The layout engine runs at full speed. A cold start is played back iteration by iteration,
    whereas a warm start is shown as a single transition to its final frame.

    Attributes:
        frame_changed: Emitted when `points` changes or playback is paused.
        tickers: The ticker of each row of `points`.
        points: The normalized coordinates to draw, with shape `(n_stocks, 2)`. A row is NaN
            while its stock has no position.
        frames: The frames of the current run that have been received, in order of step.
        step: The playback position in iterations, which may be fractional.
        use_linear_easing: Whether transitions run at constant speed instead of following a
            smoothstep curve, so that consecutive transitions join without slowing down.
        is_animating_iterations: Whether the intermediate iterations of this run are shown.
    """

    frame_changed = Signal()

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.tickers: pd.Index = pd.Index([], dtype=str)
        self.points: FloatArray = np.empty((0, 2))
        self.frames: list[Frame] = []
        self.step = 0.0
        self.is_paused = False
        self.use_linear_easing = False
        self.is_animating_iterations = False
        self._transition_start_points: FloatArray = self.points
        self._transition_progress = 1.0
        self._clock = QElapsedTimer()
        self._timer = QTimer(self, interval=_FRAME_INTERVAL_MS, timerType=Qt.TimerType.PreciseTimer)
        self._timer.timeout.connect(self._advance_frame)

    @property
    def step_count(self) -> int:
        """The total number of iterations of the current run, or 0 while it is unknown."""
        return self.frames[-1].steps if self.frames else 0

    @property
    def is_playing(self) -> bool:
        return self._timer.isActive()

    @property
    def is_finished(self) -> bool:
        """Whether the final frame is displayed and the transition to it is complete."""
        return 0 < self.step_count == self.step and self._transition_progress == 1

    @property
    def is_nearly_finished(self) -> bool:
        """Whether the transition to the final frame is far enough along to start the next map."""
        return (
            0 < self.step_count == self.step
            and self._transition_progress > _NEARLY_FINISHED_PROGRESS
        )

    def begin_run(self, tickers: pd.Index, keep_coordinates: bool) -> None:
        """Discard the buffered frames and prepare for a new layout run.

        Args:
            tickers: The stocks of the new run, in row order.
            keep_coordinates: Whether stocks that are already displayed keep their points until
                frames arrive. All other rows become NaN.
        """
        coordinates = pd.DataFrame(self.points, self.tickers)
        if not keep_coordinates:
            coordinates = coordinates.iloc[:0]
        self.points = coordinates.reindex(tickers).to_numpy()
        self.tickers = tickers
        self.frames = []
        self.step = 0
        self.is_paused = False
        self.is_animating_iterations = False
        self._timer.stop()

    def add_frame(self, frame: Frame) -> None:
        """Buffer `frame`, and start playback if there is something to show."""
        if frame.steps == 0:  # Only the initial frame of a cold start has no step count.
            self.is_animating_iterations = True
            self._begin_transition()
        self.frames.append(frame)
        if not self.is_animating_iterations and frame.step == frame.steps:
            self.step = frame.step
            self._begin_transition()
        if self.frames[-1].step >= self.step and (self.is_animating_iterations or self.step):
            self._start_timer()

    def pause(self) -> None:
        """Pause playback. Frames are still buffered while it is paused."""
        self.is_paused = True
        self._timer.stop()
        self.frame_changed.emit()

    def resume(self) -> None:
        """Resume playback, or replay the run from its first iteration if it has finished."""
        if self.is_finished:
            self.step = 0
            self._begin_transition()
        self.is_paused = False
        if self.step < self.step_count:
            self.is_animating_iterations = True
        if self.frames:
            self._start_timer()

    def seek(self, step: float) -> None:
        """Pause at iteration `step`, or at the last buffered frame if that is earlier."""
        if self.frames:
            self.step = min(step, self.frames[-1].step)
            self._transition_progress = 1
            self.points = self._interpolate_points(self.step)
            self.pause()

    def _begin_transition(self) -> None:
        """Start a transition from the displayed points, or skip it if there are none."""
        self._transition_start_points = self.points
        self._transition_progress = 1.0 if np.isnan(self.points).all() else 0.0

    def _start_timer(self) -> None:
        if not (self.is_paused or self.is_playing):
            self._clock.start()
            self._timer.start()
            self._advance_frame()

    def _advance_frame(self) -> None:
        elapsed_s = min(self._clock.restart() / 1000, _MAX_TICK_DURATION_S)
        last_buffered_step = self.frames[-1].step
        self.step = min(
            self.step + self.step_count * elapsed_s / PLAYBACK_DURATION_S, last_buffered_step
        )
        self._transition_progress = min(
            self._transition_progress + elapsed_s / TRANSITION_DURATION_S, 1
        )
        self.points = self._interpolate_points(self.step)
        if self._transition_progress < 1:
            t = self._transition_progress
            eased_progress = t if self.use_linear_easing else t * t * (3 - 2 * t)
            # A stock without a start point appears at its target.
            offsets = np.nan_to_num(self._transition_start_points - self.points)
            self.points = self.points + offsets * (1 - eased_progress)
        elif self.step == last_buffered_step:
            self._timer.stop()
        self.frame_changed.emit()

    def _interpolate_points(self, step: float) -> FloatArray:
        """Return the normalized coordinates at `step`, interpolated linearly between frames."""
        next_index = max(bisect_right(self.frames, step, key=lambda frame: frame.step), 1)
        previous_frame = self.frames[next_index - 1]
        points = normalize_coordinates(previous_frame.positions)
        if next_index < len(self.frames) and step > previous_frame.step:
            next_frame = self.frames[next_index]
            fraction = (step - previous_frame.step) / (next_frame.step - previous_frame.step)
            points += (normalize_coordinates(next_frame.positions) - points) * fraction
        return points
