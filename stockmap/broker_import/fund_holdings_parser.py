"""Parser for the holdings files that fund issuers publish."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from datetime import date

import numpy as np

from stockmap.broker_import.asset_class import classify_asset, parse_asset_class
from stockmap.broker_import.home_market import infer_home_market, resolve_stated_exchange
from stockmap.broker_import.matching import match_security
from stockmap.broker_import.security_parser import extract_symbols, parse_security
from stockmap.catalog.security_index import SecurityIndex
from stockmap.model.asset_class import AssetClass
from stockmap.model.instruments import Security, normalize_company_name
from stockmap.model.position import CASH
from stockmap.model.reference_data import BONDS, FundHoldings
from stockmap.model.sectors import GICS_SECTORS, normalize_sector
from stockmap.model.symbols import strip_exchange_suffix
from stockmap.tabular import synonyms
from stockmap.tabular.headers import IDENTIFIER_ROLES, HeadingMatcher
from stockmap.tabular.input_files import InputFile
from stockmap.tabular.numbers import FloatArray, is_missing_value
from stockmap.tabular.table_detection import Table, find_tables
from stockmap.tabular.ticker_detection import is_total_label
from stockmap.utils.errors import InputError
from stockmap.utils.formatting import fold_text
from stockmap.utils.translation import tr

_HOLDING_SYNONYMS = synonyms.HOLDING_HEADING_SYNONYMS
_FUND_HEADINGS = HeadingMatcher(
    {
        "sector": synonyms.LISTING_HEADING_SYNONYMS["sector"],
        "country": "country, region, location",
    }
    | _HOLDING_SYNONYMS
    | {
        "ticker": f"holding ticker, emittententicker, {_HOLDING_SYNONYMS['ticker']}",
        "weight": f"% of market value, % tna, {_HOLDING_SYNONYMS['weight']}",
    }
)
_VALUE_ROLES = ("base value", "current value", "value")
_MAX_TOTAL_WEIGHT = 1.1  # Rounding and slight leverage can take a fund's total above 1.
_MAX_PREAMBLE_LINES = 12
_SECTOR_BY_ASSET_CLASS = {AssetClass.CASH: CASH, AssetClass.BOND: BONDS}


def read_fund_file(file: InputFile) -> FundHoldings:
    """Parse a fund's constituent and sector weights from `file`.

    Raises:
        InputError: If there is no holdings table, no positive weight, or the total is too large.
    """
    if not (tables := _find_holdings_tables(file)):
        raise InputError(
            tr(
                "{file_name} does not list a fund's holdings. That takes a column of tickers "
                "or names, and one of weights or values.",
                file_name=file.name,
            )
        )
    holdings = defaultdict[str, float](float)
    sectors = defaultdict[str, float](float)
    names = {}
    for table, weights in _compute_weights(file, tables):
        for (key, name, sector), weight in zip(
            _iter_constituents(table), weights.tolist(), strict=True
        ):
            if weight > 0 and key:
                holdings[key] += weight
                names[key] = name
            if weight > 0 and sector:
                sectors[sector] += weight
    if not (holdings or sectors):
        raise InputError(
            tr("{file_name} gives no holding a weight above zero.", file_name=file.name)
        )
    if "IT" in sectors and sectors.keys() & GICS_SECTORS:  # Korean sector lists keep "IT".
        sectors[normalize_sector("technology")] += sectors.pop("IT")
    return FundHoldings(dict(holdings), names, dict(sectors), file.name, date.today())


def identify_fund(file: InputFile, held_funds: Mapping[str, str]) -> str | None:
    """Return the ticker of the held fund that `file` appears to describe.

    The second argument maps the held funds' tickers to their names. Returns "" for a fund's file
    that names none of them, and None if nothing identifies the file as a fund's.
    """
    tables = _find_holdings_tables(file) if held_funds else []
    if not tables:
        return None
    first_table = tables[0]
    lines = map(first_table.grid.get_row, range(min(first_table.header_row, _MAX_PREAMBLE_LINES)))
    preamble = " ".join(cell for line in lines for cell in line)
    tokens = set(re.findall("[A-Z0-9]+", f"{file.path.stem} {preamble}".upper()))
    for ticker, name in held_funds.items():
        if strip_exchange_suffix(ticker) in tokens or (
            normalize_company_name(name)
            and normalize_company_name(name) in normalize_company_name(preamble)
        ):
            return ticker
    fund_marker_pattern = (
        r"fund (holdings|name|ticker)|fondsposition|% of (funds?|net assets)|holdings details"
    )
    return (
        ""
        if re.search(fund_marker_pattern, " ".join([preamble, *first_table.header]), re.IGNORECASE)
        else None
    )


def _find_holdings_tables(file: InputFile) -> list[Table]:
    """Return the tables of the sheet with the most holdings; each asset class may have its own."""
    sheets = (
        [
            table
            for table in find_tables(grid, _FUND_HEADINGS)
            if table.has_any_role(*IDENTIFIER_ROLES) and table.has_any_role("weight", *_VALUE_ROLES)
        ]
        for grid in file.grids
    )
    largest_sheet = max(
        sheets, key=lambda tables: sum(len(table.rows) for table in tables), default=[]
    )
    return [table for table in largest_sheet if table.rows.size]


def _compute_weights(file: InputFile, tables: list[Table]) -> list[tuple[Table, FloatArray]]:
    """Return each table's weights as fractions.

    Stated weights are not normalised, so a list of top holdings leaves the remainder unknown.
    """
    has_weights = all(table.has_any_role("weight") for table in tables)
    sizes = [
        _read_sizes(table, ("weight",) if has_weights else (*_VALUE_ROLES, "weight"))
        for table in tables
    ]
    total = sum(table_sizes.sum() for table_sizes in sizes)
    first_table = tables[0]
    if not has_weights:
        return [
            (table, table_sizes / (total or 1))
            for table, table_sizes in zip(tables, sizes, strict=True)
        ]
    has_percent_sign = "%" in "".join(
        [first_table.header[first_table.columns["weight"]], *first_table.get_texts("weight")[:20]]
    )
    # A workbook stores 7% as 0.07, under a heading that still says percent.
    is_stored_as_fraction = first_table.grid.sheet_name and abs(total - 1) < _MAX_TOTAL_WEIGHT - 1
    scale = (
        100
        if sizes[0].sum() > _MAX_TOTAL_WEIGHT or (has_percent_sign and not is_stored_as_fraction)
        else 1
    )
    # A fund of funds may have two tables: its funds, and their constituents.
    table_count = len(tables) if total / scale <= _MAX_TOTAL_WEIGHT else 1
    total_weight = sum(table_sizes.sum() for table_sizes in sizes[:table_count]) / scale
    if total_weight > _MAX_TOTAL_WEIGHT:
        raise InputError(
            tr(
                "The weights in {file_name} add up to {total_weight:.0%}, not to 100%.",
                file_name=file.name,
                total_weight=total_weight,
            )
        )
    return [
        (table, table_sizes / scale)
        for table, table_sizes in zip(tables[:table_count], sizes, strict=False)
    ]


def _read_sizes(table: Table, roles: tuple[str, ...]) -> FloatArray:
    labels = zip(*map(table.get_texts, IDENTIFIER_ROLES), strict=True)
    is_holding_row = [any(texts) and not any(map(is_total_label, texts[:2])) for texts in labels]
    sizes: FloatArray = np.nan_to_num(
        table.parse_numbers(next(filter(table.has_any_role, roles)), strict=False)
    )
    return sizes * is_holding_row


def _iter_constituents(table: Table) -> Iterator[tuple[str, str, str]]:
    """Yield (ticker or name, name, sector) for each row. The first two are empty for non-stocks."""
    names = table.get_texts("name")
    cells = extract_symbols(table, table.get_texts("ticker"), names), names, table.get_texts("isin")
    # The country also identifies the exchange: MRK is a different company in Germany and the US.
    countries = [fold_text(text).upper().rstrip(".") for text in table.get_texts("country")]
    exchanges = table.get_texts("exchange") if table.has_any_role("exchange") else countries
    securities = list(
        map(parse_security, *cells, exchanges, table.get_texts("trading currency"), strict=False)
    )
    asset_classes = list(
        map(
            _classify_constituent,
            securities,
            table.get_texts("type"),
            table.get_texts("maturity"),
            strict=False,
        )
    )
    stocks = [
        security
        for security, asset_class in zip(securities, asset_classes, strict=True)
        if asset_class is AssetClass.STOCK
    ]
    market = infer_home_market(table, stocks, ())
    empty_index = SecurityIndex()
    for security, asset_class, sector in zip(
        securities, asset_classes, table.get_texts("sector"), strict=True
    ):
        if asset_class is AssetClass.STOCK:
            has_unknown_exchange = security.exchange and not resolve_stated_exchange(security)
            ticker = (
                ""
                if has_unknown_exchange
                else match_security(security, market, empty_index, None).ticker
            )
            key = ticker or security.label
            yield key, security.name, "" if is_missing_value(sector) else normalize_sector(sector)
        else:
            yield "", "", _SECTOR_BY_ASSET_CLASS.get(asset_class, "")


def _classify_constituent(security: Security, type_text: str, maturity: str) -> AssetClass:
    """Classify a row. Bonds appear under the issuer's ticker, and a bond fund counts as bonds."""
    asset_class = classify_asset(
        security.symbol,
        security.name,
        type_text,
        has_ticker=bool(security.symbol),
        has_maturity=False,
    )
    is_bond = parse_asset_class(type_text) is AssetClass.BOND or not is_missing_value(maturity)
    return AssetClass.BOND if asset_class is AssetClass.STOCK and is_bond else asset_class
