"""Migration from format version 1 to version 2."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from stockmap.market_data.parquet import unpack_frame
from stockmap.model.messages.general_codes import GeneralCode
from stockmap.model.money import get_major_currency, get_units_per_major, parse_currency_code
from stockmap.model.universe import ListingEdits, PriceHistory, build_universe

JsonObject = dict[str, Any]

# Version 1 added this note to share counts that it could not convert to weights. It is dropped,
# because version 2 can convert them.
_V1_EQUAL_WEIGHT_NOTE = "The holdings are in several currencies, so they count equally"


def migrate_market_data(
    manifest: JsonObject, tables: dict[str, pa.Table]
) -> tuple[JsonObject, dict[str, pa.Table]]:
    """Return a saved map's manifest and tables with their market data in version 2."""
    source = dict(manifest["source"])
    metadata = manifest["data"]
    source["answers"] = {"tickers": source.pop("names"), "day_first": source.pop("day_first")}
    if "quoted" in tables:  # "prices" holds prices that were converted to one currency
        rates = _derive_v1_rates(tables, metadata, manifest["edits"])
        tables = tables | {"prices": tables["quoted"], "rates": pa.Table.from_pandas(rates)}
    metadata = metadata | {
        "notes": list(map(_make_verbatim_message, metadata["notes"])),
        "failures": {
            ticker: _make_verbatim_message(text) for ticker, text in metadata["failures"].items()
        },
        "splits": {},
        "rate_anchor": get_major_currency(parse_currency_code(metadata["currency"] or "USD")),
    }
    return manifest | {"source": source, "data": metadata}, tables


def migrate_user_state(raw_state: JsonObject, last_price_date: str) -> JsonObject:
    """Return `raw_state` in format version 2, without mutating it.

    Version 1 had a single portfolio, and stored derived weights beside its share counts. Those
    weights are dropped.

    Args:
        raw_state: A manifest, or the contents of an autosave's state file.
        last_price_date: The ISO date to assign to version 1 share counts, which had no date.
    """
    holdings = raw_state["holdings"]
    shares = holdings["shares"] or {}
    weights = holdings["weights"] or {}
    positions = [
        {"ticker": ticker, "shares": shares[ticker], "counted_on": last_price_date}
        if ticker in shares
        else {"ticker": ticker, "weight": weights.get(ticker)}
        for ticker in holdings["tickers"]
    ]
    import_warnings = [
        _make_verbatim_message(note)
        for note in holdings["notes"]
        if not note.startswith(_V1_EQUAL_WEIGHT_NOTE)
    ]
    portfolio = {"positions": positions, "remarks": import_warnings}
    return raw_state | {"portfolios": {"each": [portfolio]}}


def _derive_v1_rates(
    tables: dict[str, pa.Table], metadata: JsonObject, edits: ListingEdits
) -> pd.DataFrame:
    """Derive exchange rates, which version 1 did not store, from quoted and converted prices.

    Returns:
        Units of each currency per unit of the map's currency, of shape `(n_days, n_currencies)`.
    """
    dates = pd.DatetimeIndex(metadata["dates"], name="Date").as_unit("us")
    converted_prices = unpack_frame(tables["prices"], "closes", dates)
    quoted_prices = unpack_frame(tables["quoted"], "closes", dates)
    base_currency = parse_currency_code(metadata["currency"])
    listing = tables["listing"].to_pandas()
    universe = build_universe(PriceHistory(quoted_prices), listing).with_edits(edits)
    quote_currencies = [instrument.currency for instrument in universe.instruments.values()]
    implied_rates = (
        quoted_prices
        / converted_prices.where(converted_prices > 0)
        * get_units_per_major(base_currency)
        / np.array(list(map(get_units_per_major, quote_currencies)))
    )
    major_currencies = np.array(list(map(get_major_currency, quote_currencies)))
    # The median is robust to halted stocks, whose converted prices version 1 held constant.
    rates: pd.DataFrame = implied_rates.T.groupby(major_currencies).median().T
    rates = rates.drop(columns=[get_major_currency(base_currency), ""], errors="ignore")
    return rates.dropna(axis=1, how="all")


def _make_verbatim_message(text: str) -> JsonObject:
    return {"code": GeneralCode.VERBATIM.code, "values": {"text": text}}
