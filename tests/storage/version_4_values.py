"""The document in fixtures/version-4-all-keys/: that of version 3, with the newer fields."""

from dataclasses import replace
from datetime import date

from stockmap.model.position_records import ReceivedLots
from tests.storage import version_3_values as v3

POSITION = replace(v3.POSITION, received_lots=(ReceivedLots(date(2024, 11, 5), 12.0, (v3.LOT,)),))
PORTFOLIO = replace(v3.PORTFOLIO, positions=(POSITION, v3.TYPED_POSITION))
PORTFOLIOS = v3.DOCUMENT.portfolios
DOCUMENT = replace(
    v3.DOCUMENT,
    source=replace(
        v3.DOCUMENT.source, parse_options=replace(v3.PARSE_OPTIONS, similar_trades="both")
    ),
    portfolios=replace(PORTFOLIOS, items=(PORTFOLIOS.items[0], PORTFOLIO)),
    suggestion_options=replace(
        v3.DOCUMENT.suggestion_options, locked_tickers=("BBB.DE", "AAA"), ignores_holdings=True
    ),
)
