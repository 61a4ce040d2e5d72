"""Background jobs on Python threads.

Workers never touch widgets. Each appends its results to a queue, which a timer drains on the
GUI thread.
"""

import logging
import math
import time
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future
from dataclasses import dataclass, field
from functools import partial
from itertools import count
from pathlib import Path
from threading import Event, Thread
from typing import Any

from PySide6.QtCore import QCoreApplication, QEvent, QObject, QTimer, Signal

from stockmap.model.progress import JobContext, Progress
from stockmap.utils import error_log
from stockmap.utils.errors import InputError

JobFunction = Callable[[JobContext], Iterable[Any]]

_POLL_INTERVAL_MS = 10
# Time spent delivering results before returning to the event loop to paint and handle input.
_DELIVERY_BUDGET_S = 0.008
# The wait needs a timeout because the events of a cancelled job are never delivered or set.
_GUI_IDLE_TIMEOUT_S = 0.25
_WRITE_JOB_PREFIX = "write"


class GuiIdleEvent(Event):
    """An event that `JobRunner` sets once the GUI thread has run its idle tasks and painted.

    A worker waits on one before it starts, and whenever its job yields one. Workers share the GIL
    with the GUI thread, so a busy worker would double the time that painting takes.
    """

    def wait_for_gui(self) -> None:
        """Block the calling worker thread until the event is set or the timeout expires."""
        self.wait(_GUI_IDLE_TIMEOUT_S)


@dataclass(eq=False)
class _Job:
    """A submitted job. The worker appends to `results` and sets `progress`."""

    on_result: Callable[[Any], object]
    on_error: Callable[[InputError], object]
    cancel_event: Event = field(default_factory=Event)
    results: deque[Any] = field(default_factory=deque)
    progress: Progress | None = None
    thread: Thread | None = None
    start_time: float = field(default_factory=time.perf_counter)


class JobRunner(QObject):
    """Runs each job on its own thread, with at most one job per job key.

    Submitting a job under a key that is in use cancels the earlier job, none of whose results are
    delivered after that. Call every method except `call_on_gui_thread` on the GUI thread. Result
    callbacks, error callbacks and idle tasks also run there.

    Attributes:
        changed: Emitted when a job may have started, ended or made progress.
        failed: Emitted with the error message of a job that has no `on_error` callback.
        offline: The value of `JobContext.offline` for jobs that are submitted afterwards.
    """

    changed = Signal()
    failed = Signal(str)

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._jobs_by_key: dict[str, _Job] = {}
        self._threads: list[Thread] = []
        self._writer_threads: dict[Path, Thread] = {}  # The most recent writer of each file.
        self._write_counter = count()
        self._is_closed = False
        self._idle_tasks: list[Callable[[], object]] = []
        self._waiting_workers: list[GuiIdleEvent] = []
        self._gui_calls: deque[tuple[Callable[[], Any], Future[Any]]] = deque()
        self.offline = False
        self._poll_timer = QTimer(self, interval=_POLL_INTERVAL_MS)
        self._poll_timer.timeout.connect(self._poll_results)
        self._idle_timer = QTimer(self, interval=1, singleShot=True)
        self._idle_timer.timeout.connect(self._run_next_idle_task)

    def submit(
        self,
        job_key: str,
        job_function: JobFunction,
        on_result: Callable[[Any], object] = lambda _: None,
        on_error: Callable[[InputError], object] | None = None,
    ) -> None:
        """Start a job on a new thread, unless the runner is closed.

        Args:
            job_key: The key under which the job runs. Any earlier job with this key is cancelled.
            job_function: Called with a `JobContext` and iterated on the worker thread. A
                `Progress` item is stored for `get_progress`, a `GuiIdleEvent` pauses the worker,
                an `InputError` is passed to `on_error`, and any other item is a result.
            on_result: Called with each result, in order.
            on_error: Called if the job fails. An exception other than `InputError` is logged and
                converted to one. If None, `failed` is emitted instead.
        """
        if self._is_closed:
            return
        if superseded_job := self._jobs_by_key.get(job_key):
            superseded_job.cancel_event.set()
        job = _Job(on_result, on_error or self._emit_failed)
        self._jobs_by_key[job_key] = job
        start_event = GuiIdleEvent()
        self._add_waiting_worker(start_event)
        job.thread = Thread(
            target=_run_worker,
            args=(job, job_function, self.offline, start_event),
            name=f"stockmap {job_key}",
        )
        self._threads = [*filter(Thread.is_alive, self._threads), job.thread]
        job.thread.start()
        self._schedule_changed_signal()

    def submit_call(
        self,
        job_key: str,
        function: Callable[[], Any],
        on_result: Callable[[Any], object] = lambda _: None,
        on_error: Callable[[InputError], object] | None = None,
    ) -> None:
        """Call `function` on a worker thread and deliver its return value. See `submit`."""
        self.submit(job_key, lambda _: [function()], on_result, on_error)

    def submit_write(
        self,
        path: Path,
        job_function: JobFunction,
        on_result: Callable[[Any], object] = lambda _: None,
        on_error: Callable[[InputError], object] | None = None,
    ) -> None:
        """Start a job that writes to `path`. See `submit`.

        The job gets a unique key, so it is never superseded, and it waits for earlier writes to
        the same path.
        """
        previous_writer = self._writer_threads.get(path)

        def run_after_previous_write(job_context: JobContext) -> Iterable[Any]:
            if previous_writer:
                previous_writer.join()
            return job_function(job_context)

        job_key = f"{_WRITE_JOB_PREFIX} {next(self._write_counter)}"
        self.submit(job_key, run_after_previous_write, on_result, on_error)
        job = self._jobs_by_key.get(job_key)
        if job and job.thread:
            self._writer_threads = {
                writer_path: thread
                for writer_path, thread in self._writer_threads.items()
                if thread.is_alive()
            }
            self._writer_threads[path] = job.thread

    def run_when_idle(self, task: Callable[[], object]) -> None:
        """Queue `task` to run in its own iteration of the event loop, after pending painting.

        A task that is already queued is not queued again.
        """
        if task not in self._idle_tasks and not self._is_closed:
            self._idle_tasks.append(task)
            self._idle_timer.start()
            self._schedule_changed_signal()

    def call_on_gui_thread[T](self, function: Callable[[], T]) -> T:
        """Run `function` in its own iteration of the event loop, and return its result.

        Call this from a job that is never cancelled. It blocks the worker, and also completes
        while the GUI thread waits in `wait_for_writes` or `close`.
        """
        future: Future[T] = Future()
        self._gui_calls.append((function, future))
        return future.result()

    def wait_for_writes(self) -> None:
        """Block until every write job has finished, and then deliver all queued results."""
        self._release_workers()
        for thread in self._writer_threads.values():
            self._join_worker(thread)
        self._deliver_results()

    def cancel(self, *job_keys: str) -> None:
        """Cancel the jobs with `job_keys` and discard their results, without waiting for them."""
        for job_key in job_keys:
            if job := self._jobs_by_key.pop(job_key, None):
                job.cancel_event.set()
        self._schedule_changed_signal()

    def is_busy(self, *job_keys: str) -> bool:
        """Return whether any of `job_keys` has a job that is running or has undelivered results.

        Without arguments, return whether there is any such job or any queued idle task.
        """
        if job_keys:
            return any(job_key in self._jobs_by_key for job_key in job_keys)
        return bool(self._jobs_by_key or self._idle_tasks)

    def get_progress(self, job_key: str) -> Progress | None:
        """Return the latest progress report of the job with `job_key`, if there is one."""
        job = self._jobs_by_key.get(job_key)
        return job.progress if job else None

    def get_elapsed_time(self, job_key: str) -> float:
        """Return the seconds since the job with `job_key` was submitted, or 0 if there is none."""
        job = self._jobs_by_key.get(job_key)
        return time.perf_counter() - job.start_time if job else 0

    def get_write_job_keys(self) -> list[str]:
        """Return the keys of the unfinished jobs that `submit_write` started."""
        return [job_key for job_key in self._jobs_by_key if job_key.startswith(_WRITE_JOB_PREFIX)]

    def close(self) -> None:
        """Cancel all jobs except writes, join every worker, and ignore later submissions."""
        self._is_closed = True
        self.cancel(*(set(self._jobs_by_key) - set(self.get_write_job_keys())))
        self._idle_tasks.clear()
        self._release_workers()
        for thread in self._threads:
            self._join_worker(thread)
        self._deliver_results()

    def _schedule_changed_signal(self) -> None:
        """Emit `changed` from the next poll, because the caller may be midway through an update."""
        if not (self._poll_timer.isActive() or self._is_closed):
            self._poll_timer.start()

    def _add_waiting_worker(self, idle_event: GuiIdleEvent) -> None:
        self._waiting_workers.append(idle_event)
        self._idle_timer.start()

    def _release_workers(self) -> None:
        while self._waiting_workers:
            self._waiting_workers.pop().set()

    def _run_next_idle_task(self) -> None:
        """Run one idle task or, if none is left, finish painting and release waiting workers."""
        if not self._idle_tasks:
            for event_type in (QEvent.Type.LayoutRequest, QEvent.Type.UpdateRequest):
                QCoreApplication.sendPostedEvents(None, event_type)
            self._release_workers()
            return
        task = self._idle_tasks.pop(0)
        try:
            task()
        finally:
            self._idle_timer.start()

    def _join_worker(self, thread: Thread) -> None:
        """Wait for `thread`, while running the calls that it or another worker is waiting for."""
        while thread.is_alive():
            self._run_next_gui_call()
            thread.join(_POLL_INTERVAL_MS / 1000)

    def _run_next_gui_call(self) -> None:
        if self._gui_calls:
            function, future = self._gui_calls.popleft()
            try:
                future.set_result(function())
            except Exception as error:
                future.set_exception(error)

    def _poll_results(self) -> None:
        if self._gui_calls:
            self._run_next_gui_call()
        elif not self._idle_tasks:
            self._deliver_results(deadline=time.perf_counter() + _DELIVERY_BUDGET_S)

    def _deliver_results(self, deadline: float = math.inf) -> None:
        """Deliver queued results until `time.perf_counter()` reaches `deadline`."""
        for job_key, job in list(self._jobs_by_key.items()):
            is_finished = job.thread is not None and not job.thread.is_alive()
            while job.results and not job.cancel_event.is_set() and time.perf_counter() < deadline:
                self._dispatch_result(job, job.results.popleft())
            # A callback may have submitted another job under the same key.
            if is_finished and not job.results and self._jobs_by_key.get(job_key) is job:
                del self._jobs_by_key[job_key]
        if not self.is_busy():
            self._poll_timer.stop()
        self.changed.emit()

    def _dispatch_result(self, job: _Job, result: object) -> None:
        if isinstance(result, GuiIdleEvent):
            self._add_waiting_worker(result)
        elif isinstance(result, InputError):
            job.on_error(result)
        else:
            job.on_result(result)

    def _emit_failed(self, error: InputError) -> None:
        self.failed.emit(str(error))


def _run_worker(
    job: _Job, job_function: JobFunction, offline: bool, start_event: GuiIdleEvent
) -> None:
    """Iterate `job_function` and queue its results in `job`. This runs on the worker thread."""
    start_event.wait_for_gui()
    try:
        set_progress = partial(setattr, job, "progress")
        items = job_function(JobContext(offline, job.cancel_event, set_progress))
        for item in items:
            if job.cancel_event.is_set():
                break
            if isinstance(item, Progress):
                job.progress = item
            else:
                job.results.append(item)
            if isinstance(item, GuiIdleEvent):
                item.wait_for_gui()
        if isinstance(items, Generator):
            items.close()
    except InputError as error:
        job.results.append(error.with_traceback(None))
    except Exception as error:
        logging.getLogger("stockmap").exception("A background job failed")
        job.results.append(InputError(error_log.log_error(error)))
