"""Default names of portfolios and accounts, which are stored in English."""

import re
from collections.abc import Iterable

from stockmap.utils.translation import tr, tr_noop

DEFAULT_PORTFOLIO_NAME = tr_noop("My portfolio")
EXAMPLE_NAME = tr_noop("Example portfolio")
BASKET_NAME = tr_noop("Basket")
DEFAULT_ACCOUNT_NAME = tr_noop("Account")
EQUAL_WEIGHTS_SUFFIX = ", equal weights"

HOUSEHOLD_NAME = tr_noop("Household")
_DEFAULT_NAMES = (
    DEFAULT_PORTFOLIO_NAME,
    EXAMPLE_NAME,
    BASKET_NAME,
    DEFAULT_ACCOUNT_NAME,
    HOUSEHOLD_NAME,
)
_NUMBERED_NAME_PATTERN = re.compile(r"(.*)( \(\d+\))")  # as `make_unique_name` numbers a name


def format_stored_name(name: str) -> str:
    """Return a portfolio's or an account's `name` for display. Only defaults are translated."""
    if match := _NUMBERED_NAME_PATTERN.fullmatch(name):
        return _format_unnumbered_name(match[1]) + match[2]
    return _format_unnumbered_name(name)


def format_stored_names(names: Iterable[str]) -> dict[str, str]:
    """Return `format_stored_name` of each of `names`, by stored name."""
    return {name: format_stored_name(name) for name in names}


def _format_unnumbered_name(name: str) -> str:
    base_name = name.removesuffix(EQUAL_WEIGHTS_SUFFIX)
    text = tr(base_name) if base_name in _DEFAULT_NAMES else base_name
    return text if base_name == name else tr("{name}, equal weights", name=text)
