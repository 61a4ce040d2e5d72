"""The expected contents of fixtures/version-2-all-keys/ after migration.

Every key of version 2 has a non-default value in at least one of these objects.
"""

from dataclasses import replace
from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd

from stockmap.gui.state.view_state import ViewOptions
from stockmap.market_data.cache import SecurityInfo
from stockmap.model.account import Account, AccountFingerprint, compute_digest
from stockmap.model.constraints import RebalanceConstraints
from stockmap.model.instruments import Security
from stockmap.model.ledger import Ledger, Split, build_entries
from stockmap.model.messages.download_codes import DownloadCode
from stockmap.model.messages.import_codes import ImportCode
from stockmap.model.messages.price_codes import PriceCode
from stockmap.model.money import FxRate, Money
from stockmap.model.portfolio import Portfolio
from stockmap.model.position import Position, Quote
from stockmap.model.position_records import Snapshot
from stockmap.model.reference_data import FundHoldings
from stockmap.model.settings import Settings, SuggestionOptions
from stockmap.model.tax_lot import TaxLot
from stockmap.rendering.scene import Camera
from stockmap.storage.document import PortfolioCollection, PriceSource
from stockmap.storage.file_format import MapFile
from stockmap.tabular.parse_options import ParseOptions

DATES = pd.DatetimeIndex(["2024-12-27", "2024-12-30", "2024-12-31"], name="Date")
TICKERS = ["AAA", "BBB.DE"]
CLOSES = np.array([[10.0, 20.0], [10.5, 19.5], [11.0, 21.0]])
VOLUME = np.array([[100.0, 400.0], [200.0, 500.0], [300.0, 600.0]])
EXCHANGE_RATES = [0.75, 0.76, 0.77]
INDEX_CLOSES = [500.0, 501.0, 502.0]
COORDINATES = {"x": {"AAA": 0.5, "BBB.DE": 2.5}, "y": {"AAA": -1.5, "BBB.DE": 3.5}}
LISTING = {
    "name": ["Aaa Works", "Bbb Werke"],
    "sector": ["Energy", "Utilities"],
    "industry": ["Drilling", "Water"],
    "type": ["stock", "fund"],
    "market": ["America/New_York", "Europe/Berlin"],
    "currency": ["USD", "EUR"],
    "market_cap": [1e9, 2e9],
    "isin": ["US0000000002", "DE0000000009"],
}
SPLITS = (Split(ex_date=date(2024, 12, 30), ratio=2.0),)
NESTED_MESSAGE = PriceCode.STALE_CACHED_PRICES(
    cause=DownloadCode.OUTAGE(detail="HTTP 503"), age="today", tickers=TICKERS
)

PARSE_OPTIONS = ParseOptions(
    tickers={"Aaa Works": "AAA"},
    day_first=True,
    values_in="local",
    cash_in="CHF",
    encoding="cp1250",
    decimal=",",
    kind="trades",
    header_line=3,
    columns={"Stk": "quantity"},
    actions={"Kauf": "buy"},
    exchange="LSE",
    partial=True,
    forget=True,
    as_new=True,
    confirm=("BBB.DE",),
)
SOURCE = PriceSource(
    files=("/data/prices.csv",),
    lists=("sp500",),
    tickers=("CCC",),
    listing_path="/data/listing.csv",
    volume_path="/data/volume.csv",
    title="Source title",
    parse_options=PARSE_OPTIONS,
)
SETTINGS = Settings(
    start=date(2020, 1, 2),
    end=date(2024, 12, 31),
    years=3.5,
    frequency="weekly",
    remove_market=True,
    falling_days=True,
    metric="euclidean",
    currency="EUR",
    layout="mds",
    perplexity=12.5,
    init="random",
    seed=7,
    denoise=False,
)
SUGGESTION_OPTIONS = SuggestionOptions(
    objective="volatility",
    count=4,
    weight=0.08,
    sectors=("Energy",),
    include_funds=True,
    excluded_tickers=frozenset({"XXX", "YYY"}),
    apply_screens=False,
    include_niche=True,
)
SECURITY = Security(
    symbol="BBB", name="Bbb Werke", code="DE0000000009", exchange="XETR", currency="EUR"
)
LEDGER_DATE = date(2024, 10, 4)  # epoch day 20,000
LEDGER = Ledger(
    packed_entries=build_entries([20_000], 12.0, 19.25).tobytes(),
    price=19.75,
    currency="SEK",
    is_cost_basis=True,
    has_short_sales=True,
    splits=SPLITS,
)
POSITION = Position(
    ticker="BBB.DE",
    shares=12.0,
    amount=Money(amount=252.0, currency="DKK"),
    weight=0.4,
    quote=Quote(price=Money(amount=21.5, currency="NOK"), price_date=date(2024, 12, 23)),
    currency="PLN",
    security=SECURITY,
    ledger=LEDGER,
    is_ticker_confirmed=True,
    account="Pension",
    # The date of a share count becomes the date of a snapshot.
    snapshot=Snapshot(date(2024, 12, 20), (TaxLot(12.0),), Money(252.0, "DKK")),
)
CLOSED_POSITION = Position(
    ticker="OLD",
    shares=0.0,
    security=SECURITY,
    ledger=LEDGER,
    account="Pension",
    snapshot=Snapshot(LEDGER_DATE),
)
FINGERPRINT = AccountFingerprint(
    number_digest="a1",
    header_digest="b2",
    file_name_digest=compute_digest(["trades.csv"]),
    has_transactions=True,
    has_generic_header=True,
)
ACCOUNT = Account(
    name="Pension",
    currency="CHF",
    fingerprints=(FINGERPRINT,),
    history_range=(LEDGER_DATE, LEDGER_DATE),
)
CONSTRAINTS = RebalanceConstraints(
    cash_to_invest=2000.0,
    max_sell_fraction=0.15,
    max_new_positions=3,
    objective="volatility",
    no_sell=("BBB.DE",),
    max_weight=0.35,
    min_order_value=50.0,
    lot_size=10.0,
    uses_existing_cash=True,
    fixed_orders={"AAA": -2.0},
)
PORTFOLIO = Portfolio(
    positions=(POSITION,),
    name="Pension",
    account_currency="CHF",
    currency="GBP",
    total_value=Money(amount=5000.0, currency="JPY"),
    rates=(FxRate(source="EUR", target="USD", factor=1.08),),
    import_warnings=(ImportCode.CLOSED_POSITIONS_EXCLUDED(names=["OLD"]),),
    account_records=(ACCOUNT,),
    closed_positions=(CLOSED_POSITION,),
    constraints=CONSTRAINTS,
    example_positions=(Position(ticker="AAA", weight=0.6),),
)
PORTFOLIOS = PortfolioCollection(items=(Portfolio(name="Empty"), PORTFOLIO), current_index=1)
USER_FUND = FundHoldings(
    weights={"AAA": 0.25},
    names={"AAA": "Aaa Works"},
    sector_weights={"Energy": 0.5},
    file_name="fund.csv",
    retrieved_on=date(2024, 11, 29),
)
FETCHED_FUND = FundHoldings(
    weights={"BBB.DE": 0.125},
    names={"BBB.DE": "Bbb Werke"},
    sector_weights={"Utilities": 0.75},
    retrieved_on=date(2024, 12, 2),
)
VIEW = ViewOptions(
    colour_by="volatility",
    labels="names",
    hidden=("Energy",),
    selected="AAA",
    clustering="hierarchical",
    cluster_count=6,
    camera=Camera(zoom=2.5, x=0.25, y=-0.75),
    regions=False,
    scale_markers=False,
    size_by="risk",
    comparison_name="Empty",
)
SECURITY_INFO = SecurityInfo(
    name="Aaa Works",
    sector="Energy",
    industry="Drilling",
    type="stock",
    market="America/New_York",
    currency="USD",
    market_cap=1e9,
    exchange="NMS",
)
LAYOUT_OPTIONS = ParseOptions(
    day_first=True,
    encoding="cp1250",
    decimal=",",
    kind="trades",
    header_line=3,
    columns={"Stk": "quantity"},
    actions={"Kauf": "buy"},
    exchange="LSE",
)
IMPORT_FINGERPRINT = replace(FINGERPRINT, has_transactions=False, has_generic_header=False)
SECURITY_WITHOUT_CODE = Security(symbol="AAA", name="Aaa Works", exchange="NYSE", currency="USD")
MAP_FILE = MapFile(Path("map.stockmap"), "0123abcd")
LISTING_EDITS = {"AAA": {"sector": "Financials", "market_cap": 3e9}}
