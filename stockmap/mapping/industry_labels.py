"""Common labels for industries and fund categories, matched by regular expressions."""

import re
from functools import cache, lru_cache

from stockmap.model.industries import find_yahoo_industry
from stockmap.utils.translation import tr_noop

# By label: the patterns for an industry or fund category, and those for a security's name.
# Patterns match from the start of a word. An unmatched industry keeps its own name.
_PATTERNS_BY_LABEL = {
    tr_noop("Banks"): (
        "(?<!investment )(?<!custody )banks, savings inst, thrifts",
        r"banc(orp|shares), bank\b, banks",
    ),
    tr_noop("Insurers"): ("insur, reinsur", "insurance"),
    tr_noop("Brokers and exchanges"): (
        "investment bank, capital markets, financial exchanges, stock exchanges",
        "",
    ),
    tr_noop("Asset managers"): ("asset management", ""),
    tr_noop("Lenders"): (
        "finance: consumer, consumer finance, credit services, mortgage finance",
        "",
    ),
    tr_noop("Payments"): ("transaction & payment", ""),
    tr_noop("Biotech"): (
        "biotechnology(?!: (electro|lab|in vit)), medicinal chem",
        "biotech, therapeutics",
    ),
    tr_noop("Drug makers"): ("^pharmaceuticals, other pharma, drug manuf", ""),
    tr_noop("Medical devices"): (
        "health care (equip|supp), medical.dental, medical special, electromedical, medical "
        "(devices|instruments)",
        "",
    ),
    tr_noop("Diagnostics"): (".*in vitro, diagnostics & res", ""),
    tr_noop("Lab suppliers"): ("life sciences, laboratory analyt", ""),
    tr_noop("Health insurers"): ("managed health, healthcare plans", ""),
    tr_noop("Chip makers"): ("semiconductor", "semiconductor"),
    tr_noop("Software"): (
        "(?<!retail: )(computer )?software, edp serv, internet serv",
        "software, cloud, cyber",
    ),
    tr_noop("Hardware"): (
        "technology hardware, computer (manuf|periph), (tele)?communications equip, computer "
        "hardware, communication equip",
        "",
    ),
    tr_noop("Electronics"): ("electronic (comp|equip|manuf)", ""),
    tr_noop("Telecoms"): ("telecommunication services, cable &, telecom services", ""),
    tr_noop("Media"): ("broadcasting, movies, publishing, ^media, ^entertainment$", ""),
    tr_noop("Oil and gas"): ("oil, natural gas", r"oil\b, petroleum, crude, mlp, midstream"),
    tr_noop("Pipelines"): (
        "oil & gas storage, oil.gas transmission, oil & gas midstream",
        "pipeline, midstream, mlp",
    ),
    tr_noop("Gold miners"): (
        "precious metals, ^gold, ^silver$",
        "gold (min|explor|corp|field|res), silver (min|corp)",
    ),
    tr_noop("Gold and silver"): (
        "",
        "(gold|silver) (shares|trust|etf|fund|bullion), physical (gold|silver)",
    ),
    tr_noop("Mining"): (
        "metal mining, metals & mining, mining & quarr, other metals, copper",
        "mining, copper",
    ),
    tr_noop("Steel"): ("steel", "steel"),
    tr_noop("Chemicals"): ("(?<!medicinal )chemicals", ""),
    tr_noop("Utilities"): (
        "(electric|multi.|water|gas) ?utilit, ^utilit, water supply, natural gas distr",
        "utilit",
    ),
    tr_noop("REITs"): (r".*reits?\b, real estate investment", "reit, realty"),
    tr_noop("Homebuilders"): (
        "homebuilding, residential construction",
        "home ?(builder|construction)",
    ),
    tr_noop("Building products"): ("building (products|materials), construction materials", ""),
    tr_noop("Machinery"): ("machinery", ""),
    tr_noop("Aerospace and defence"): ("aerospace, military, ordnance", "aerospace, defense"),
    tr_noop("Airlines"): ("airlines", "airlines"),
    tr_noop("Shipping"): ("marine", "shipping, tankers, maritime"),
    tr_noop("Freight"): ("trucking, rail, air freight, integrated freight, cargo ground", ""),
    tr_noop("Cars"): ("auto(mobile| manuf| parts| comp|motive parts), motor vehicles", ""),
    tr_noop("Travel and leisure"): (
        "hotels, casinos, .*amusement, passenger air, lodging, travel services",
        "",
    ),
    tr_noop("Restaurants"): ("^restaurants", ""),
    tr_noop("Retailers"): (r"^(?!reit).*retail\b(?! reit), .*stores, retailing, catalog", ""),
    tr_noop("Food and drink"): (
        "packaged foods, beverages, soft drinks, brewers, distillers, meat.poultry, confectioners",
        "",
    ),
    tr_noop("Household goods"): (
        "household products, personal care, package goods, household & personal",
        "",
    ),
    tr_noop("Bonds"): (
        ".*bonds, inflation.protected, money market",
        r"bonds?\b, treasury, muni, aggregate",
    ),
    tr_noop("Municipal bonds"): ("municipal", "muni"),
    tr_noop("Government bonds"): ("(treasury|government) bonds", "treasury"),
    tr_noop("High-yield bonds"): ("high yield", "high.yield, senior loan, floating.rate"),
    tr_noop("Corporate bonds"): ("corporate bonds", "corporate bond"),
    tr_noop("Inflation bonds"): ("inflation.protected", r"tips\b"),
    tr_noop("Preferred shares"): ("", "preferred"),
    tr_noop("Closed-end funds"): ("trusts except, finance.investors, finance companies", ""),
    tr_noop("Commodities"): ("commodities", "commodit"),
    tr_noop("Currencies"): ("currencies", "currencyshares"),
    tr_noop("Inverse funds"): ("", r"bear\b, ultrashort, inverse, proshares (ultrapro )?short"),
    tr_noop("Crypto"): ("", r"bitcoin, crypto, ether(eum)?\b, blockchain"),
    tr_noop("Shell companies"): ("blank checks, shell companies", "acquisition corp"),
    tr_noop("Small companies"): ("(small|micro) cap", "small.?cap, russell 2000"),
    tr_noop("Mid-sized companies"): ("mid cap", "mid.?cap"),
    tr_noop("Large companies"): ("large cap", "large.?cap, s&p 500"),
    tr_noop("Growth funds"): ("^growth", "growth (etf|index|fund)"),
    tr_noop("Value funds"): ("^value", "value (etf|index|fund)"),
    tr_noop("Dividend funds"): ("", "dividend"),
    tr_noop("Emerging markets"): ("(emerging|frontier) markets", "emerging"),
    tr_noop("International funds"): ("", r"eafe, (intl|international) .*(etf|fund), ex.u\.?s"),
    tr_noop("Europe"): (
        "",
        "europe, eurozone, germany, france, italy, spain, switzerland, united kingdom",
    ),
    tr_noop("China"): ("", "china, chinese"),
    tr_noop("Japan"): ("", "japan"),
    tr_noop("India"): ("", r"india\b"),
    tr_noop("Latin America"): ("", "latin america, brazil, mexico, chile, argentina"),
    tr_noop("Clean energy"): ("^solar", "solar, clean (energy|edge), renewable"),
    tr_noop("Uranium"): ("", "uranium, nuclear"),
}
# The shortened names of the S&P 500's GICS sub-industries that match no pattern, and that have
# enough members to name a region.
GICS_LABELS = frozenset(
    [
        tr_noop("Advertising"),
        tr_noop("Apparel"),
        tr_noop("Construction"),
        tr_noop("Diversified Support Services"),
        tr_noop("Electrical Components"),
        tr_noop("Environmental"),
        tr_noop("Health Care Distributors"),
        tr_noop("Health Care Services"),
        tr_noop("Industrial Conglomerates"),
        tr_noop("Interactive Media"),
        tr_noop("IT Consulting"),
        tr_noop("Paper"),
    ]
)
_MAX_UNSHORTENED_LENGTH = 24  # A longer industry name is cut at its first separator.
# Categories that do not describe the holdings.
_GENERIC_CATEGORY_PATTERN = re.compile(
    r"(?i)developed markets|trading|factors|blend|equities|misc|other\b|기타|其他"
)

_INDUSTRY_PATTERNS = {name: text for name, (text, _) in _PATTERNS_BY_LABEL.items() if text}
_NAME_PATTERNS = {name: text for name, (_, text) in _PATTERNS_BY_LABEL.items() if text}
_ALL_NAME_PATTERNS = ", ".join(_NAME_PATTERNS.values())
INDUSTRY_LABELS = frozenset(_PATTERNS_BY_LABEL)


@cache
def _compile_patterns(text: str) -> re.Pattern[str]:
    """Compile comma-separated patterns on first use.

    Compiling them all at import would take longer than labelling a small map.
    """
    return re.compile(rf"\b(?:{'|'.join(text.split(', ')) or '$^'})")


@lru_cache(5_000)
def find_labels_by_industry(industry: str) -> tuple[str, ...]:
    """Return the curated labels for `industry`, else its shortened name unless it is generic."""
    if not industry:
        return ()
    text = industry.casefold()
    labels = tuple(
        name
        for name, patterns in _INDUSTRY_PATTERNS.items()
        if _compile_patterns(patterns).search(text)
    )
    if labels:
        return labels
    if yahoo_industry := find_yahoo_industry(industry):
        return (yahoo_industry,)  # A shortened name would have no translation.
    short_name = industry
    if len(industry) > _MAX_UNSHORTENED_LENGTH:
        short_name = re.split(r" \(|, | & |/", industry.rpartition(": ")[2])[0].strip()
    return (short_name,) if short_name and not _GENERIC_CATEGORY_PATTERN.match(industry) else ()


def find_labels_by_name(name: str) -> tuple[str, ...]:
    """Return the curated labels whose patterns match the company or fund `name`."""
    text = name.casefold()
    if not _compile_patterns(_ALL_NAME_PATTERNS).search(text):
        return ()
    return tuple(
        label
        for label, patterns in _NAME_PATTERNS.items()
        if _compile_patterns(patterns).search(text)
    )
