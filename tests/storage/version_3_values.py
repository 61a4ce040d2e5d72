"""The contents of fixtures/version-3-all-keys/: the values of version 2, and the newer fields.

Every stored field has a non-default value in at least one of these objects.
"""

import math
from dataclasses import replace
from datetime import date

import pandas as pd

from stockmap.market_data.cache import PriceRecord
from stockmap.model.account import TaxStatus
from stockmap.model.asset_class import AssetClass
from stockmap.model.fx_rates import FxRateHistory
from stockmap.model.instruments import Security
from stockmap.model.journal import JournalEntry, JournalHolding, JournalOrder, RiskForecast
from stockmap.model.ledger import EntryType, build_entries
from stockmap.model.messages.general_codes import GeneralCode
from stockmap.model.messages.message import Message
from stockmap.model.messages.price_codes import PriceCode
from stockmap.model.money import Money
from stockmap.model.position import Position, SplitAnswer
from stockmap.model.position_records import Edit, Snapshot
from stockmap.model.reference_data import ReferenceData
from stockmap.model.report_details import ReportDetails
from stockmap.model.tax_lot import TaxLot
from stockmap.model.tax_profile import TaxProfile
from stockmap.model.universe import LastClose, PriceHistory, build_universe
from stockmap.storage.document import Document, PortfolioCollection
from stockmap.utils.serialization import serialize
from tests.storage import version_2_values as v2

PARSE_OPTIONS = replace(
    v2.PARSE_OPTIONS,
    skip_lines=(7, 9),
    short_sales=True,
    accounts={"trades.csv": "Pension"},
    account_types={"Pension": "sheltered"},
    proxies={"Target Fund": "AAA"},
    edits="keep",
)
ACCOUNT = replace(
    v2.ACCOUNT,
    tax_status=TaxStatus.SHELTERED,
    number_digest="c3",
    number_suffix="123",
    is_number_masked=True,
    name_digest="d4",
    statement_date=date(2024, 12, 21),
    snapshot_date=date(2024, 12, 20),
    statement_digest="e5",
    history_range=(date(2024, 10, 4), date(2024, 10, 10)),
    has_stated_cash=True,
    restriction_override=True,
)
# The types are listed by name, so that a change to a stored value changes the packed bytes.
ENTRIES = build_entries(
    range(20_000, 20_007),
    [2.0, 1.0, 3.0, 2.0, 24.0, 12.0, 0.0],
    [19.25, 0, 0, 0, 0, 0, 19.5],
    amounts=[39.5, 18.0, *[math.nan] * 5],
    references=[2**63 + 1, *[0] * 6],
    types=[
        EntryType.TRADE,
        EntryType.TRANSFER,
        EntryType.SPLIT,
        EntryType.SPLIT_RATIO,
        EntryType.SPLIT_TOTAL,
        EntryType.BALANCE,
        EntryType.QUOTE,
    ],
)
LOT = TaxLot(shares=12.0, acquired=date(2024, 10, 4), cost_basis=Money(232.0, "EUR"))
POSITION = replace(
    v2.POSITION,
    shares=26.0,
    ledger=replace(v2.LEDGER, packed_entries=ENTRIES.tobytes(), amount_currency="CHF"),
    snapshot=Snapshot(day=date(2024, 12, 20), lots=(LOT,), value=Money(252.0, "DKK")),
    edits=(
        Edit(
            day=date(2024, 12, 23),
            added=(TaxLot(3.0, date(2024, 12, 23), Money(64.5, "EUR")),),
            removed=(TaxLot(2.0, date(2024, 10, 4)),),
            order_amount=Money(21.5, "EUR"),
        ),
    ),
    applied_splits=v2.SPLITS,
    split_answers=(SplitAnswer(until=date(2024, 12, 31), adds_shares=True),),
)
TYPED_POSITION = Position("AAA", 5.0, shares_as_of=date(2024, 12, 20), account="Pension")
UNLISTED_FUND = Position(
    amount=Money(900.0, "CHF"),
    security=Security(name="Target Fund"),
    account="Pension",
    proxy="AAA",
)
BOND = Position(
    amount=Money(1000.0, "CHF"),
    security=Security(name="Bond 2030"),
    account="Pension",
    asset_class=AssetClass.BOND,
)
TAX_PROFILE = TaxProfile(
    name="Profile name",
    as_of=date(2024, 4, 6),
    currency="GBP",
    country="GB",
    lot_method="average",
    pools_accounts=True,
    counts_purchases_first=True,
    rounds_unit_cost_up=True,
    short_rate=0.32,
    long_rate=0.18,
    holding_months=12,
    allowance=3000.0,
    loss_offset="stocks_apart",
    repurchase_rule="match",
    repurchase_days=61,
    fund_exemption=0.3,
    exempt_before=date(2009, 1, 1),
    exempts_domestic_stocks=True,
    purchase_tax_rate=0.005,
    sale_tax_rate=0.002,
    year_start=(4, 6),
    realized_short_gain=120.0,
    realized_long_gain=-80.0,
    limitations="Profile limitations",
)
CONSTRAINTS = replace(
    v2.CONSTRAINTS,
    has_stated_max_weight=True,
    max_purchase_fraction=0.45,
    small_position_weight=0.03,
    max_purchase_similarity=0.65,
    prevents_harm=False,
    protects_index_funds=False,
    released_funds=("VOO",),
    max_commodity_weight=0.07,
    fills_asset_classes=False,
    min_benefit=0.55,
    tax_profile=TAX_PROFILE,
    ignores_tax=True,
    max_tax=150.0,
    fee=4.5,
    deposit_account="Pension",
)
JOURNAL_ENTRY = JournalEntry(
    placed_on=date(2024, 12, 28),
    price_date=date(2024, 12, 27),
    currency="GBP",
    amount_currency="CHF",
    deposit=2000.0,
    holdings=(
        JournalHolding(
            account="Pension",
            name="Target Fund",
            ticker="AAA",
            shares=30.0,
            value=900.0,
            currency="USD",
            price_date=date(2024, 12, 20),
        ),
        JournalHolding(account="Pension", name="Cash CHF", asset_class=AssetClass.CASH, value=75.0),
    ),
    orders=(
        JournalOrder(
            account="Pension",
            ticker="BBB.DE",
            amount=64.5,
            shares=3.0,
            quote=v2.POSITION.quote,
            fill_price=21.75,
            costs=4.5,
        ),
    ),
    forecast_before=RiskForecast(volatility=0.21, crash_loss=-0.33),
    forecast_after=RiskForecast(volatility=0.19, crash_loss=-0.31),
    estimated_tax=12.5,
)
# A note of version 2, and each newer message that an import can store in a portfolio.
IMPORT_NOTES = (
    *v2.PORTFOLIO.import_warnings,
    Message("OTHER_ASSETS_HELD", {"names": ("<text>", "<text> 2")}),
    Message("SHORT_SALES_COVERED", {"names": ("<text>",)}),
    Message("RECORD_TOTALS_DIFFER", {"file": "<text>", "securities": ("<text>",)}),
    Message("SHEETS_NOT_READ", {"sheets": ("<text>",)}),
    Message("PURCHASE_DATES_AMBIGUOUS"),
    Message("VALUE_DIFFERS", {"labels": ("<text>",)}),
    Message("QUANTITY_MISSING", {"labels": ("<text>",)}),
    Message("ROWS_BELOW_TOTAL", {"labels": ("<text>",)}),
    Message("COST_COLUMN_AMBIGUOUS", {"heading": "<text>"}),
    GeneralCode.TICKERS_WITH_CAUSE(tickers=["<text>"], cause=Message("RECORD_NOTIONAL")),
)
PORTFOLIO = replace(
    v2.PORTFOLIO,
    positions=(POSITION, TYPED_POSITION),
    import_warnings=IMPORT_NOTES,
    account_records=(ACCOUNT,),
    other_positions=(UNLISTED_FUND, BOND),
    selected_account="Pension",
    constraints=CONSTRAINTS,
    journal=(JOURNAL_ENTRY,),
    report_details=ReportDetails(title="Title", client="Client", adviser="Adviser", notes="Notes"),
)
LAST_CLOSE = LastClose(unadjusted=11.25, adjusted=11.0)
HISTORY = PriceHistory(
    closes=pd.DataFrame(v2.CLOSES, v2.DATES, v2.TICKERS),
    volume=pd.DataFrame(v2.VOLUME, v2.DATES, v2.TICKERS),
    splits={"AAA": v2.SPLITS, "BBB.DE": ()},
    last_closes={"AAA": LAST_CLOSE},
)
DOCUMENT = Document(
    source=replace(v2.SOURCE, parse_options=PARSE_OPTIONS),
    universe=build_universe(
        HISTORY,
        pd.DataFrame(v2.LISTING | {"lot": [1.0, 100.0]}, v2.TICKERS),
        title="Map title",
        notes=(v2.NESTED_MESSAGE,),
        failures={"T1": PriceCode.NOT_IN_UNIVERSE()},
    ),
    settings=v2.SETTINGS,
    portfolios=PortfolioCollection((v2.PORTFOLIOS.items[0], PORTFOLIO), current_index=1),
    suggestion_options=v2.SUGGESTION_OPTIONS,
    listing_edits=v2.LISTING_EDITS | {"BBB.DE": {"lot": 50.0}},
    removed_tickers=("DDD",),
    rates=FxRateHistory({"GBP": pd.Series(v2.EXCHANGE_RATES, v2.DATES)}, "EUR"),
    user_fund_holdings={"VTI": v2.USER_FUND},
    fetched_reference_data=ReferenceData(
        {"SPY": pd.Series(v2.INDEX_CLOSES, v2.DATES)}, {"VOO": v2.FETCHED_FUND}
    ),
    previous_end_date=date(2024, 12, 27),
    coordinates=pd.DataFrame(v2.COORDINATES),
    view_state=serialize(v2.VIEW),
)
PRICE_RECORD = PriceRecord(
    symbol="AAA",
    dates=v2.DATES.to_numpy("datetime64[D]"),
    closes=v2.CLOSES[:, 0],
    volume=v2.VOLUME[:, 0],
    fetched_at=1735700000.5,
    info=v2.SECURITY_INFO,
    splits=v2.SPLITS,
    repairs=(Message("CAPITAL_GAIN_COUNTED_ONCE", {"ticker": "AAA", "day": "2024-12-30"}),),
    last_close=LAST_CLOSE,
    sector_checked_at=1735600000.5,
)
