"""A cache of derived results that lives as long as the immutable object that owns it."""

from collections.abc import Callable
from functools import wraps
from typing import Any, Protocol


class MemoKey[T]:
    """Identify one `Memo` entry, whose value has the type `T`. Keys compare by identity."""


class Memo:
    """Results derived from one owner, such as a dataset.

    Worker threads share a memo without a lock, so that the GUI thread never waits for a worker.
    Each read and write is atomic; at worst, two threads compute the same result. A value should
    not refer to the owner, because the reference cycle would delay freeing its price arrays.
    """

    def __init__(self) -> None:
        self._values: dict[MemoKey[Any], Any] = {}

    def get[T](self, key: MemoKey[T]) -> T | None:
        """Return the value stored under `key`, or None if there is none."""
        return self._values.get(key)

    def set[T](self, key: MemoKey[T], value: T) -> None:
        """Store `value` under `key`, replacing any earlier value."""
        self._values[key] = value


class MemoOwner(Protocol):
    """An object that has a `Memo`."""

    @property
    def memo(self) -> Memo: ...


def memoize[Owner: MemoOwner, T](compute: Callable[[Owner], T]) -> Callable[[Owner], T]:
    """Cache the result of a one-argument function in that argument's `memo`."""
    key = MemoKey[T]()

    @wraps(compute)
    def get_or_compute(owner: Owner, /) -> T:
        value = owner.memo.get(key)
        if value is None:
            value = compute(owner)
            owner.memo.set(key, value)
        return value

    return get_or_compute
