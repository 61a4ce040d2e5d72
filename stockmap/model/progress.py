"""Progress reporting for long jobs, which are generators of `Progress` and then a result."""

import math
from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from threading import Event

from stockmap.model.messages.message import Message
from stockmap.utils.translation import tr


@dataclass(frozen=True)
class Progress:
    """The status of a long job. `total` is 0 if the progress is indeterminate."""

    message: str
    completed: int = 0
    total: int = 0
    seconds_left: float | None = None

    @property
    def display_text(self) -> str:
        """The message, with the estimated remaining time if there is one."""
        seconds_left = self.seconds_left
        if not seconds_left:
            return self.message
        if seconds_left < 90:
            return tr(
                "{status}, about {count} s left", status=self.message, count=math.ceil(seconds_left)
            )
        return tr(
            "{status}, about {count} min left", status=self.message, count=round(seconds_left / 60)
        )


@dataclass(frozen=True)
class JobContext:
    """A job's offline flag, cancel event, and callbacks for code that cannot yield."""

    offline: bool = False
    cancel_event: Event = field(default_factory=Event)
    on_progress: Callable[[Progress], object] = lambda _: None
    # For callers that have no window to display messages in.
    on_message: Callable[[Message], object] = lambda _: None


def run_to_completion[T](steps: Iterable[object], result_type: type[T]) -> T:
    """Exhaust `steps` and return the last item that is a `result_type`."""
    return deque((step for step in steps if isinstance(step, result_type)), maxlen=1)[0]
