"""Classify portfolio rows as stocks and funds, cash, options, futures, bonds or crypto."""

import re

from stockmap.model.asset_class import AssetClass
from stockmap.tabular.currency_symbols import APPROXIMATE_USD_RATES, CURRENCY_CODE_REGEX
from stockmap.utils.formatting import fold_text

_CASH_REGEX = (
    r"^u\.?s\.? dollars?$|\bcash\b|money market|\bsweep\b|bank deposit\b|pending (activity|trades)"
    r"|(margin|debit) balance|accrued (dividend|interest|income)|geldmarkt|guthaben|liquidit"
    r"|bar(geld|vermogen|bestand|mittel)"
    r"|(verrechnungs|giro|geld|referenz)konto|especes|efectivo|dinheiro|[ck]ontant|likvid|gotowk"
    r"|hotovost|денежн|예수금|현금|現金|现金|預り金|kateinen|\bnakit\b|\btunai\b|keszpenz|numerar"
    r"|μετρητ|tien mat|เงินสด|מזומן|liquidez|encaisse"
)
_CASH_WORD_PATTERN = re.compile(rf"({_CASH_REGEX})\w*")
_MONEY_MARKET_PATTERN = re.compile("money market (fund|inv|port)", re.IGNORECASE)
# These denote cash only as a whole label, and not as a ticker.
_CASH_NAME_PATTERN = re.compile(
    r"caixa|kassa?|(saldo )?disponi[bv]\w+|euros?|reais|pesos|dolares|dollars|pounds|sterling|yen"
    r"|kronor|kroner|rupees|francs"
)

_OPTION_SYMBOL_PATTERN = re.compile(
    r"[-+.]?[A-Z.]{1,6}\d? *\d{6}[CP][\d.]+"  # AAPL240621C00190000
    r"|\S+ .*\d.* \$?[\d.]+ ?(C|P|CALL|PUT)"  # AAPL 06/21/2024 190.00 C
    r"|(CALL|PUT) .*\d.*"
    r"|[A-Z.]{1,6}#\w*\d\w*"  # MSFT#G1825C520000
    r"|[A-Z.]{1,6}\d{1,2}[A-Z]{3}\d{2,}[CP][\d.]+",  # AAPL21Jun24C190.00
    re.IGNORECASE,
)
_FUTURE_SYMBOL_PATTERN = re.compile(r"/[A-Z0-9]{1,4}[FGHJKMNQUVXZ]\d\d?")  # /ESZ4
_OPTION_NAME_PATTERN = re.compile(
    r"(CALL|PUT) .*\d.*|.* \$?[\d.]+ (CALL|PUT)|.*\d.* (CALL|PUT) \$?[\d.]+( .*)?", re.IGNORECASE
)
# A category such as "Stocks / Options" does not give the class of any one row.
_MIXED_TYPE_PATTERN = re.compile(
    r"(stocks?|equities|shares|aktien|actions|acciones) ?([/&,+]|(and|und|et|y) )", re.IGNORECASE
)
_CURRENCY_PAIR_PATTERN = re.compile(rf"({CURRENCY_CODE_REGEX})[./]({CURRENCY_CODE_REGEX})")
_BOND_NAME_PATTERN = re.compile(
    r"\d ?%.*\d|\d\d/\d\d/\d\d|\b(treas\w*|t|govt) (bill|note|bond|nt)s?\b", re.I
)
# A bond has one maturity, and a fund of bonds a range such as 20+ or 1-3 years.
_NOT_BOND_PATTERN = re.compile(
    r"\b(split|fund|etf|ucits|equity|acc|ishares)\b|\b\d\d?(\+|-\d\d?) ?y", re.IGNORECASE
)
_FUND_NAME_PATTERN = re.compile(r" (et[fp]|trust|fund)\b", re.IGNORECASE)
_ACCOUNT_TYPES = ("cash", "margin", "short", "financing")
_NON_TICKER_CURRENCIES = ("EUR", "GBP", "CHF", "JPY", "CAD", "AUD", "KRW", "CNY")
_CASH_SYMBOL_PATTERN = re.compile(
    r"\$+CASH.*|[A-Z]+\*\*|[A-Z]{3}XX|CUR:.*|[A-Z]{3}[ _]?CASH|CASH_?[A-Z]{3}"
)

# The first matching rule applies, so that a bond ETF is a fund and an equity option an option.
_ASSET_CLASS_RULES = (
    (AssetClass.STOCK, r"\bet[fnp]s?\b|^(stock|unlisted)$|derivative income|managed futures"),
    (AssetClass.CASH, _CASH_REGEX + r"|^(fx|forex|currency)$"),
    (AssetClass.STOCK, r"fund|fonds"),
    (
        AssetClass.OPTION,
        r"option|opcion|opzion|warrant|^(opt|optn|fop|war|call|put)$|옵션|オプション|期权",
    ),
    (AssetClass.FUTURE, r"future|forward|swap|\bcfds?\b|^fut$|derivat|zertifikat|선물|先物|期货"),
    (
        AssetClass.BOND,
        r"bond|fixed income|treasur|\bbills?\b|\bcds?\b|anleihe|obliga|bono|채권|債券|债券",
    ),
    (AssetClass.CRYPTO, r"[ck]rypto"),
)


def classify_asset(
    symbol: str, name: str, kind: str, *, has_ticker: bool, has_maturity: bool
) -> AssetClass:
    """Return a row's asset class from its symbol, name and asset type cell (`kind`).

    `has_ticker` is whether `symbol` has the form of a ticker.
    """
    if len(symbol) < 60 and _OPTION_SYMBOL_PATTERN.fullmatch(symbol):
        return AssetClass.OPTION
    if _FUTURE_SYMBOL_PATTERN.fullmatch(symbol):
        return AssetClass.FUTURE
    name = name[:200]
    is_specific = kind and (has_maturity or not _MIXED_TYPE_PATTERN.match(kind))
    matched_classes = _match_asset_classes(kind) if is_specific else []
    # In a category such as "Fixed Income & Cash", a row with a ticker is not cash.
    if AssetClass.CASH in matched_classes and AssetClass.BOND in matched_classes and has_ticker:
        matched_classes.remove(AssetClass.CASH)
    stated_class = next(iter(matched_classes), None)
    if (
        stated_class is AssetClass.BOND
        and has_ticker
        and not (has_maturity or _BOND_NAME_PATTERN.search(name))
    ):
        # A bond fund is labelled with the asset class of its holdings.
        stated_class = AssetClass.STOCK
    if stated_class is AssetClass.CRYPTO and ("-" in symbol or _FUND_NAME_PATTERN.search(name)):
        return AssetClass.STOCK  # Yahoo has prices for BTC-USD, and for funds of coins.
    if stated_class not in (None, AssetClass.STOCK):
        return stated_class
    if _is_cash(symbol, name, has_ticker, stated_class is AssetClass.STOCK):
        return AssetClass.CASH
    # An option gives its expiry or its underlying, unlike a fund such as "S&P 500 Put".
    if _OPTION_NAME_PATTERN.fullmatch(name) and (
        not has_ticker or symbol in name or re.search(r"\$|\d\D+\d", name)
    ):
        return AssetClass.OPTION
    if has_ticker or stated_class:
        return AssetClass.STOCK
    label = f"{symbol[:60]} {name}"
    has_bond_name = _BOND_NAME_PATTERN.search(label) and not _NOT_BOND_PATTERN.search(name)
    return AssetClass.BOND if has_maturity or has_bond_name else AssetClass.STOCK


def parse_asset_class(type_text: str) -> AssetClass | None:
    """Return the first asset class that `type_text` names, or None."""
    return next(iter(_match_asset_classes(type_text)), None)


def _match_asset_classes(type_text: str) -> list[AssetClass]:
    return [
        asset_class
        for asset_class, regex in _ASSET_CLASS_RULES
        if re.search(regex, fold_text(type_text))
    ]


def is_account_type_column(cells: list[str]) -> bool:
    """Return whether most cells of a Type column are account types, such as Cash or Margin."""
    account_type_count = sum(
        fold_text(cell).strip(".").removesuffix(" account") in _ACCOUNT_TYPES for cell in cells
    )
    return account_type_count > sum(map(bool, cells)) / 2


def _is_cash(symbol: str, name: str, has_ticker: bool, is_fund: bool) -> bool:
    if _CASH_SYMBOL_PATTERN.fullmatch(symbol) or _CURRENCY_PAIR_PATTERN.fullmatch(symbol):
        return True
    is_pair = _CURRENCY_PAIR_PATTERN.search(name) and len(re.findall(r"[^\W\d]{2,}", name)) == 2
    if is_pair or _MONEY_MARKET_PATTERN.search(name):
        return True
    if symbol == "CASH" or symbol in APPROXIMATE_USD_RATES:  # CASH, USD and NOK are tickers too
        return not is_fund and (
            symbol in _NON_TICKER_CURRENCIES or bool(re.search(_CASH_REGEX, fold_text(name)))
        )
    if has_ticker:
        return bool(_CASH_WORD_PATTERN.fullmatch(fold_text(symbol)))
    return not is_fund and is_cash_label(f"{symbol} {name}")


def is_cash_label(label: str) -> bool:
    """Return whether `label`, which is no ticker, names a cash balance."""
    text = fold_text(label).strip()
    is_cash = re.search(_CASH_REGEX, text) or _CASH_NAME_PATTERN.fullmatch(text)
    return bool(is_cash) and not re.search(r"\b(etf|inc|corp|flow)\b", text)


def is_debt_code(code: str) -> bool:
    """Return whether `code` is a CUSIP or a US ISIN with a letter in its issue number.

    The issue numbers of shares have only digits.
    """
    return bool(re.fullmatch(r"(US)?\d\w{5}(?!\d\d)\w\w\d(?(1)\d)", code))
