"""The words by which a file's or a sheet's name gives a period instead of an account."""

import calendar
import re

_MONTHS = "|".join(month.name.lower()[:length] for month in calendar.Month for length in (9, 3))
_PERIOD_PATTERN = re.compile(
    rf"(?<![a-z])({_MONTHS}|q[1-4])(?![a-z])|(?<!\d)20\d\d([-. ]?[01]\d)?(?!\d)"
)


def strip_periods(name: str) -> str:
    """Return the lower-case words of `name` without its months, quarters and years."""
    return " ".join(re.findall(r"[^\W_]+", _PERIOD_PATTERN.sub(" ", name.lower())))


def is_period_name(name: str) -> bool:
    """Return whether `name` is only a period, such as "Jun 2026"."""
    return bool(name) and not strip_periods(name)
