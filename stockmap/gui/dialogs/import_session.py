"""The state of an import review, which is recomputed on a worker thread after each answer."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, Concatenate

from PySide6.QtCore import QObject, Signal

from stockmap.broker_import.online_lookup import run_online_lookup
from stockmap.broker_import.pipeline import PendingImport
from stockmap.gui.state.job_runner import JobRunner
from stockmap.model.progress import JobContext, Progress
from stockmap.services.import_review import ImportReview, build_review
from stockmap.utils.errors import InputError
from stockmap.utils.translation import tr

JOB_KEY = "import"


class ImportSession(QObject):
    """Applies the user's answers and runs the online lookup. GUI thread only.

    Args:
        parent: The owner.
        jobs: The runner of the background job.
        review: The first state.
        validate_all_prices: Whether the lookup fetches and validates the prices of every holding.

    Attributes:
        review: The latest state. Observers read it when `JobRunner.changed` is emitted.
        failed: Emitted with the `InputError` of an answer, which is then discarded.
    """

    failed = Signal(object)

    def __init__(
        self, parent: QObject, jobs: JobRunner, review: ImportReview, validate_all_prices: bool
    ) -> None:
        super().__init__(parent)
        self.review = review
        self._jobs = jobs
        self._validate_all_prices = validate_all_prices
        self._unapplied_answers: list[Callable[[PendingImport], PendingImport]] = []

    @property
    def is_provisional(self) -> bool:
        """Whether an answer or a split that is still being processed may change `review`."""
        is_fetching_splits = self.review.needs_splits and self._jobs.is_busy(JOB_KEY)
        return bool(self._unapplied_answers) or is_fetching_splits

    def get_progress(self) -> Progress | None:
        """Return the latest progress report of the running job, if any."""
        return self._jobs.get_progress(JOB_KEY)

    def apply_answer[**P](
        self,
        function: Callable[Concatenate[PendingImport, P], PendingImport],
        /,
        *args: P.args,
        **kwargs: P.kwargs,
    ) -> None:
        """Replace the import by the result of `function`, after any earlier unapplied answers."""
        self._unapplied_answers.append(lambda pending: function(pending, *args, **kwargs))
        self.start_lookup()

    def start_lookup(self) -> None:
        """Start or restart the job that applies the answers and then looks up what is missing."""
        first_import = self.review.pending_import
        answers = list(self._unapplied_answers)
        validate_all = self._validate_all_prices

        def run_lookup(job_context: JobContext) -> Iterator[Any]:
            pending_import = replace(first_import, lookup_error=None)
            if answers:
                yield Progress(tr("Updating"))
                for answer in answers:
                    pending_import = answer(pending_import)
                yield build_review(pending_import)
            for step in run_online_lookup(pending_import, job_context, validate_all):
                yield step if isinstance(step, Progress) else build_review(step)

        self._jobs.submit(JOB_KEY, run_lookup, self._on_review_built, self._on_error)

    def cancel(self) -> None:
        """Cancel the job."""
        self._jobs.cancel(JOB_KEY)

    def _on_review_built(self, review: ImportReview) -> None:
        self.review = review
        self._unapplied_answers.clear()

    def _on_error(self, error: InputError) -> None:
        self._unapplied_answers.clear()
        self.failed.emit(error)
