"""Tests for security classification."""

import pytest

from stockmap.model.security_type import (
    SecurityType,
    classify_security,
    get_company_key,
    is_niche_fund,
)


@pytest.mark.parametrize(
    ("listing_row", "expected"),
    [
        ("KO||||", SecurityType.UNKNOWN),
        ("KO|Coca-Cola|Consumer Staples||", SecurityType.STOCK),
        ("NTRS|Northern Trust Corporation|Financials|Major Banks|stock", SecurityType.STOCK),
        ("PFBC|Preferred Bank Common Stock|Financials||stock", SecurityType.STOCK),
        ("BBW|Build-A-Bear Workshop|||stock", SecurityType.STOCK),
        ("TXG|10x Genomics|||stock", SecurityType.STOCK),
        ("FRT|Federal Realty Investment Trust|Real Estate||stock", SecurityType.STOCK),
        ("SNY|Sanofi American Depositary Shares|||stock", SecurityType.STOCK),
        ("294090|이오플로우|건강관리||", SecurityType.STOCK),
        ("BSV|Vanguard Short-Term Bond ETF|||", SecurityType.FUND),
        ("VTSAX|Vanguard Total Stock Market Index Fund|||", SecurityType.FUND),
        ("FTLS|First Trust Long/Short ETF|||fund", SecurityType.FUND),
        ("SH|ProShares Short S&P500|||fund", SecurityType.LEVERAGED),
        ("TQQQ|ProShares UltraPro QQQ|||", SecurityType.LEVERAGED),
        ("SPXL|Daily S&P 500 Bull 3X Shares|||", SecurityType.LEVERAGED),
        ("114800|KODEX 인버스|||", SecurityType.LEVERAGED),
        ("^GSPC||||", SecurityType.INDEX),
        ("UTG|Reaves Utility Income Fund|Financials||stock", SecurityType.CLOSED_END),
        (
            "MCI|Barings Corporate|Financials|Trusts Except Educational|stock",
            SecurityType.CLOSED_END,
        ),
        ("SBR|Sabine Royalty Trust|Energy||stock", SecurityType.CLOSED_END),
        ("AACT|Ares Acquisition Corporation II|||stock", SecurityType.SPAC),
        ("400560|하나금융20호스팩|금융||", SecurityType.SPAC),
        ("SUN|Sunoco LP Common Units|Energy||stock", SecurityType.PARTNERSHIP),
        ("SOJC|Southern 5.25% Junior Subordinated Notes|Utilities||stock", SecurityType.OTHER),
        ("BAC-PL||||", SecurityType.OTHER),
        ("005935|삼성전자우|IT||", SecurityType.OTHER),
        ("005935.KS||||", SecurityType.OTHER),
    ],
)
def test_classify_security(listing_row, expected):
    assert classify_security(*listing_row.split("|")) is expected


def test_share_classes_have_same_company_key():
    assert get_company_key("GOOG", "Alphabet (Class C)") == get_company_key(
        "GOOGL", "Alphabet Class A"
    )
    assert get_company_key("BRK-A", "") == get_company_key("BRK-B", "")
    assert get_company_key("KO", "Coca-Cola Company") != get_company_key(
        "COKE", "Coca-Cola Consolidated"
    )


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("Teucrium Corn Fund", True),
        ("United States Natural Gas Fund, LP", True),
        ("iShares Silver Trust", True),
        ("Invesco CurrencyShares Japanese Yen Trust", True),
        ("iPath Bloomberg Commodity Index Total Return ETN", True),
        ("iShares Bitcoin Trust", True),
        ("SPDR Gold Shares", False),
        ("Invesco DB Commodity Index Tracking Fund", False),
        ("SPDR S&P Oil & Gas Exploration & Production ETF", False),
        ("Global X Silver Miners ETF", False),
        ("iShares Currency Hedged MSCI EAFE ETF", False),
        ("VanEck J.P. Morgan EM Local Currency Bond ETF", False),
        ("iShares MSCI ACWI Low Carbon Target ETF", False),
    ],
)
def test_is_niche_fund(name, expected):
    assert is_niche_fund(name, "") is expected
