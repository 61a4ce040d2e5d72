"""Autosaves of the open document, which prevent data loss when the app quits or crashes.

Each document has its own autosave, so two windows never overwrite each other's. An autosave is a
saved map, rewritten only when the market data changes, and a small JSON state file beside it,
rewritten on every save.
"""

import json
import uuid
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

import msgspec

from stockmap.storage.document import Document
from stockmap.storage.file_format import (
    FORMAT_VERSION,
    MALFORMED_DATA_ERRORS,
    MAP_FILE_EXTENSION,
    MapFile,
    open_document,
    restore_user_state,
    save_document,
    serialize_user_state,
)
from stockmap.storage.migration import migrate_user_state
from stockmap.utils.errors import InputError
from stockmap.utils.filesystem import atomic_write, get_settings_directory
from stockmap.utils.translation import tr

MAX_CLEAN_AUTOSAVE_COUNT = 3  # autosaves with unsaved changes are never pruned


@dataclass(frozen=True)
class AutosaveInfo:
    """The summary of an autosave on disk.

    Attributes:
        path: The path of the autosave's `.stockmap` file.
        title: The title of the universe.
        modified_at: The local time of the last save.
        has_unsaved_changes: Whether it has edits that are not in any map that the user saved.
        map_file: The user's file that the document was opened from or saved to, if any.
    """

    path: Path
    title: str
    modified_at: datetime
    has_unsaved_changes: bool
    map_file: MapFile | None


class Autosave:
    """Writes the autosave of one document, at `path` or a new unique path. Not thread-safe."""

    def __init__(self, path: Path | None = None) -> None:
        self.path = path or _get_autosave_directory() / f"{uuid.uuid4().hex}{MAP_FILE_EXTENSION}"
        self._saved_market_data: tuple[object, ...] = ()  # the contents of the file at `path`
        self._was_clean = False

    def save(self, document: Document, has_unsaved_changes: bool, map_file: MapFile | None) -> None:
        """Write `document`, which must have a universe. See `AutosaveInfo` for the other arguments.

        Raises:
            InputError: If a file cannot be written.
        """
        assert document.universe
        with suppress(OSError):  # `atomic_write` reports the cause below
            self.path.parent.mkdir(parents=True, exist_ok=True)
            # Autosaves contain holdings, which other users of the computer must not read.
            self.path.parent.chmod(0o700)
        market_data = (
            document.source,
            document.universe,
            document.rates,
            document.fetched_reference_data,
        )
        if market_data != self._saved_market_data or not self.path.exists():
            save_document(document, self.path)
            self._saved_market_data = market_data
        metadata = {
            "version": FORMAT_VERSION,
            "title": document.universe.title,
            "unsaved": has_unsaved_changes,
            "saved_as": str(map_file.path) if map_file else None,
            "fingerprint": map_file.fingerprint if map_file else None,
        }
        state_path = self.path.with_suffix(".json")
        with atomic_write(state_path) as temp_path:
            temp_path.write_bytes(_encode_state(serialize_user_state(document) | metadata))
        for path in (self.path, state_path):
            with suppress(OSError):  # some file systems have no permission bits
                path.chmod(0o600)
        # Pruning reads every state file, so it runs only when this autosave becomes clean.
        if not has_unsaved_changes and not self._was_clean:
            _prune_clean_autosaves()
        self._was_clean = not has_unsaved_changes


def list_autosaves() -> list[AutosaveInfo]:
    """Return the autosaves that have a readable state file, newest first."""
    autosaves = []
    for state_path in _get_autosave_directory().glob("*.json"):
        with suppress(InputError, OSError, KeyError):
            autosaves.append(_read_autosave_info(state_path))
    return sorted(autosaves, key=lambda autosave: autosave.modified_at, reverse=True)


def open_autosave(path: Path) -> Document:
    """Open the autosaved map at `path`, and apply the user state from its state file.

    Raises:
        InputError: If either file is unreadable or corrupt.
    """
    document = open_document(path)
    raw_state = _read_state_file(path.with_suffix(".json"))
    assert document.universe
    try:
        last_price_date = f"{document.universe.prices.index[-1]:%Y-%m-%d}"
        return restore_user_state(document, migrate_user_state(raw_state, last_price_date))
    except MALFORMED_DATA_ERRORS as error:
        raise InputError(tr("The unsaved map could not be read ({cause}).", cause=error)) from error


def delete_autosave(path: Path) -> None:
    """Delete the autosaved map at `path` and its state file, ignoring file system errors."""
    for file_path in (path.with_suffix(".json"), path):
        with suppress(OSError):
            file_path.unlink()


def _prune_clean_autosaves() -> None:
    clean_autosaves = [info for info in list_autosaves() if not info.has_unsaved_changes]
    for info in clean_autosaves[MAX_CLEAN_AUTOSAVE_COUNT:]:
        delete_autosave(info.path)


def _read_autosave_info(state_path: Path) -> AutosaveInfo:
    raw_state = _read_state_file(state_path)
    map_file = None
    if raw_state["saved_as"]:
        # Without a stored fingerprint the file may have changed, and "" never matches a valid map.
        map_file = MapFile(Path(raw_state["saved_as"]), raw_state.get("fingerprint") or "")
    return AutosaveInfo(
        path=state_path.with_suffix(MAP_FILE_EXTENSION),
        title=raw_state["title"],
        modified_at=datetime.fromtimestamp(state_path.stat().st_mtime),
        has_unsaved_changes=raw_state["unsaved"],
        map_file=map_file,
    )


def _encode_state(raw_state: dict[str, Any]) -> bytes:
    """Encode the state as JSON, using msgspec for the coordinates and `json` for the other keys.

    `json` is slow enough on the coordinates of a large universe to stall the GUI thread.
    """
    encodable_state = {
        key: value if key == "positions" else msgspec.Raw(json.dumps(value))
        for key, value in raw_state.items()
    }
    return msgspec.json.encode(encodable_state)


def _read_state_file(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes()))
    except (OSError, TypeError, ValueError) as error:
        raise InputError(tr("The unsaved map could not be read ({cause}).", cause=error)) from error


def _get_autosave_directory() -> Path:
    return get_settings_directory() / "drafts"
