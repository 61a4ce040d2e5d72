"""Normalization of sector names from different sources to GICS names, and their display."""

import re

from stockmap.utils.translation import tr, tr_noop

FUNDS_SECTOR = tr_noop("Funds")

_SECTOR_ALIASES = {
    tr_noop("Communication Services"): (
        "communication",
        "communications",
        "telecom",
        "telecommunication",
        "telecommunications",
        "telecommunication services",
        "telecommunications services",
        "kommunikation",
    ),
    tr_noop("Consumer Discretionary"): (
        "consumer cyclical",
        "consumer cyclicals",
        "zyklische konsumgüter",
    ),
    tr_noop("Consumer Staples"): (
        "consumer defensive",
        "consumer non-cyclical",
        "consumer non-cyclicals",
        "nichtzyklische konsumgüter",
    ),
    tr_noop("Energy"): ("oil and gas", "energie"),
    tr_noop("Financials"): ("finance", "financial", "financial services"),
    tr_noop("Health Care"): ("gesundheitsversorgung",),
    tr_noop("Industrials"): ("industrial", "capital goods", "industrie"),
    # Not "IT": Korean listings use it beside Korean names, and those stay as they are.
    tr_noop("Information Technology"): ("technology", "tech", "info tech"),
    tr_noop("Materials"): ("basic materials", "basic industries", "materialien"),
    tr_noop("Real Estate"): ("immobilien",),
    tr_noop("Utilities"): ("utility", "public utilities", "versorger"),
    FUNDS_SECTOR: ("fund", "etf", "etfs", "mutual fund", "mutual funds", "exchange traded fund"),
}

GICS_SECTORS = tuple(sector for sector in _SECTOR_ALIASES if sector != FUNDS_SECTOR)


def _to_lookup_key(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold().replace("&", "and"))


_SECTOR_BY_ALIAS = {
    _to_lookup_key(alias): sector
    for sector, aliases in _SECTOR_ALIASES.items()
    for alias in (sector, *aliases)
}


def normalize_sector(name: str) -> str:
    """Return the GICS name or `FUNDS_SECTOR` for a known alias, or else `name` stripped."""
    return _SECTOR_BY_ALIAS.get(_to_lookup_key(name), name.strip())


def format_sector(name: str) -> str:
    """Return `name` for display: translated if it is a GICS sector or `FUNDS_SECTOR`."""
    return tr(name) if name in _SECTOR_ALIASES else name
