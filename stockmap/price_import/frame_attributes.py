"""Transport of the unadjusted last closes and the splits in the `attrs` of a price DataFrame."""

from dataclasses import replace

import msgspec
import pandas as pd

from stockmap.model.ledger import Split
from stockmap.model.universe import LastClose, PriceHistory

# The values are JSON strings, because pandas deep-copies `attrs` in every operation.
_LAST_CLOSES_KEY = "stockmap_last_closes"
_SPLITS_KEY = "stockmap_splits"


def attach_attributes(history: PriceHistory) -> pd.DataFrame:
    """Return the closes of `history`, with its `last_closes` and `splits` in their `attrs`."""
    closes = history.closes.copy(deep=False)
    for key, values in ((_LAST_CLOSES_KEY, history.last_closes), (_SPLITS_KEY, history.splits)):
        if values:
            closes.attrs[key] = msgspec.json.encode(values).decode()
    return closes


def with_frame_attributes(history: PriceHistory, frame: pd.DataFrame) -> PriceHistory:
    """Return `history` with what `attach_attributes` attached to the `frame` that it came from."""
    last_closes, splits = (frame.attrs.get(key, "{}") for key in (_LAST_CLOSES_KEY, _SPLITS_KEY))
    return replace(
        history,
        last_closes=msgspec.json.decode(last_closes, type=dict[str, LastClose])
        | history.last_closes,
        splits=msgspec.json.decode(splits, type=dict[str, tuple[Split, ...]]) | history.splits,
    )
