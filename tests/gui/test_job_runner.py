"""Tests for the order in which `JobRunner` runs workers, result handlers and idle tasks."""

import time
from itertools import groupby

from PySide6.QtCore import QTimer

from stockmap.gui.state.job_runner import GuiIdleEvent, JobRunner


def test_idle_task_runs_once_after_result_and_before_worker_resumes(qapp, qtbot):
    jobs = JobRunner(qapp)
    events = []

    class LongTimeoutEvent(GuiIdleEvent):
        """Does not time out on a slow machine, which would resume the worker early."""

        def wait(self, timeout=None):
            return super().wait(30)

    def run_job(_job_context):
        yield "result"
        yield LongTimeoutEvent()
        events.append("worker resumed")

    def run_idle_task():
        events.append("idle task")

    def handle_result(result):
        jobs.run_when_idle(run_idle_task)
        jobs.run_when_idle(run_idle_task)
        events.append(result)

    jobs.submit("test", run_job, handle_result)
    qtbot.waitUntil(lambda: not jobs.is_busy())
    assert events == ["result", "idle task", "worker resumed"]


def test_idle_tasks_run_in_separate_loop_iterations_before_new_job(qapp, qtbot, monkeypatch):
    monkeypatch.setattr(GuiIdleEvent, "wait_for_gui", lambda self: self.wait(30))
    jobs = JobRunner(qapp)
    events = []

    def run_first_task():
        events.append("first task")
        QTimer.singleShot(0, lambda: events.append("loop iteration"))

    jobs.submit_call("test", lambda: events.append("job"))
    jobs.run_when_idle(run_first_task)
    jobs.run_when_idle(lambda: events.append("second task"))
    assert not events
    qtbot.waitUntil(lambda: not jobs.is_busy())
    assert events == ["first task", "loop iteration", "second task", "job"]


def test_slow_handler_receives_results_in_order_in_separate_polls(qapp, qtbot):
    jobs = JobRunner(qapp)
    events = []

    def handle_result_slowly(result):
        time.sleep(0.02)  # Exceeds the runner's time budget for one poll.
        events.append(result)

    jobs.changed.connect(lambda: events.append("poll"))
    jobs.submit("test", lambda _: range(3), handle_result_slowly)
    qtbot.waitUntil(lambda: not jobs.is_busy())
    assert [event for event, _ in groupby(events)][-6:] == [0, "poll", 1, "poll", 2, "poll"]


def test_worker_waiting_for_gui_does_not_block_close(qapp):
    jobs = JobRunner(qapp)
    results = []
    jobs.submit("test", lambda _: [GuiIdleEvent(), "late"], results.append)
    jobs.close()
    assert not results
    assert not jobs.is_busy()
