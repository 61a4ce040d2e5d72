"""Migration of saved maps and autosaves from earlier format versions to the current one."""

from typing import Any

import pyarrow as pa

from stockmap.storage import migration_v1, migration_v2

JsonObject = dict[str, Any]


def migrate_archive(
    manifest: JsonObject, tables: dict[str, pa.Table]
) -> tuple[JsonObject, dict[str, pa.Table]]:
    """Return a saved map's manifest and tables in the current format, without mutating them."""
    if manifest["version"] == 1:
        manifest, tables = migration_v1.migrate_market_data(manifest, tables)
    return migrate_user_state(manifest, manifest["data"]["dates"][-1]), tables


def migrate_user_state(raw_state: JsonObject, last_price_date: str) -> JsonObject:
    """Return `raw_state` in the current format, without mutating it.

    Args:
        raw_state: A manifest, or the contents of an autosave's state file.
        last_price_date: The ISO date to assign to share counts that had no date.
    """
    version = raw_state.get("version", 1)
    if version < 2:
        raw_state = migration_v1.migrate_user_state(raw_state, last_price_date)
    if version < 3:
        raw_state = migration_v2.migrate_user_state(raw_state, last_price_date)
    if version < 4:
        # The other keys that later versions add have suitable defaults.
        raw_state = raw_state | {"settings": raw_state["settings"] | {"denoise": False}}
    return raw_state
