"""Messages as values: a code and its arguments. `str` formats one in the active language.

A template is a whole sentence, label or list item, so that it can be translated. A variant of a
sentence has its own code, and no argument is a part of a sentence's grammar. The argument
`account` is an account's stored name, which is translated if it is a default name.

Saved maps and the cache store a message's code and the names of its template's placeholders, so
changing either takes a migration.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import date
from enum import Enum
from functools import cache
from typing import TYPE_CHECKING, Annotated, Any

from stockmap.model.default_names import format_stored_name
from stockmap.model.money import Money
from stockmap.utils.formatting import join_sentences
from stockmap.utils.locales import get_catalogue, get_translation
from stockmap.utils.serialization import Stored
from stockmap.utils.template_format import format_template


@dataclass(frozen=True)
class Plural:
    """A template whose form depends on a number or on the length of a list."""

    singular: str
    plural: str
    count_name: str  # the placeholder that holds the number or the list

    def translate(self, arguments: Mapping[str, Any]) -> str:
        """Return the active language's form for `arguments`."""
        value = arguments[self.count_name]
        count = len(set(value)) if isinstance(value, tuple) else value
        # A fraction takes the plural, as does a number that an older map stores as text.
        is_integer = not isinstance(count, str) and count % 1 == 0
        return get_catalogue().ngettext(self.singular, self.plural, int(count) if is_integer else 2)


TEMPLATES: dict[str, str | Plural] = {}  # by code, as `MessageCode` registers them


@dataclass(frozen=True)
class Message:
    """An immutable user-facing message: a template code and its placeholders' values."""

    code: Annotated[str, Stored("code")]  # the `code` of a `MessageCode`
    arguments: Annotated[dict[str, Argument], Stored("values")] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.code not in TEMPLATES:
            raise ValueError(f"code must be a known message code, got {self.code!r}.")

    def __hash__(self) -> int:
        return hash((self.code, *self.arguments.values()))

    def __str__(self) -> str:
        template, arguments = TEMPLATES[self.code], self.arguments
        if isinstance(account_name := arguments.get("account"), str):
            arguments = arguments | {"account": format_stored_name(account_name)}
        if isinstance(template, Plural):
            return format_template(template.translate(arguments), arguments)
        return format_template(get_translation(template), arguments)


if TYPE_CHECKING:
    Argument = str | int | float | date | Money | Message | tuple[str | Message, ...]
else:
    # msgspec validates stored messages against this type. It cannot distinguish a date from a
    # string, or Money from a Message, so stored messages use this subset.
    Argument = str | int | float | Message | tuple[str, ...]

_get_cached_message = cache(Message)  # an import compares thousands of messages


def _to_serializable(value: Any) -> Any:
    """Convert a NumPy scalar or an iterable to an `Argument`."""
    if isinstance(value, (str, int, date, Money, Message)):
        return value
    if getattr(value, "ndim", None) == 0:  # a NumPy scalar
        return value.item()
    return value if isinstance(value, float) else tuple(value)


def format_sentences(messages: Iterable[Message | None]) -> str:
    """Format `messages` as one paragraph, skipping None."""
    return join_sentences(str(message) for message in messages if message)


def format_messages(messages: Mapping[str, Message]) -> dict[str, str]:
    """Return the text of each message, by ticker."""
    return {ticker: str(message) for ticker, message in messages.items()}


def group_tickers_by_message(messages: Mapping[str, Message]) -> dict[Message, list[str]]:
    """Return the tickers that have each distinct message, in order of first occurrence."""
    tickers_by_message: dict[Message, list[str]] = {}
    for ticker, message in messages.items():
        tickers_by_message.setdefault(message, []).append(ticker)
    return tickers_by_message


class MessageCode(Enum):
    """Base of the enums in `*_codes.py`.

    A member's value is its English template, followed by its stored code if that is not its name.
    Calling a member with its placeholders' values, lists as any iterable, gives a `Message`.
    """

    def __init__(self, template: str | Plural, code: str = "") -> None:
        self.code = code or self._name_
        self.template = template
        if TEMPLATES.setdefault(self.code, template) != template:
            raise ValueError(f"The message code {self.code} is already in use.")

    def __call__(self, **values: Any) -> Message:
        if not values:
            return _get_cached_message(self.code)
        return Message(self.code, {name: _to_serializable(value) for name, value in values.items()})
