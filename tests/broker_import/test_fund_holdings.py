"""Tests of the fund holdings parser."""

import pytest

from stockmap.broker_import.fund_holdings_parser import identify_fund, read_fund_file
from stockmap.tabular.input_files import InputFile

MULTI_SECTION_CSV = """Holdings details,Balanced Example Fund

,SEDOL,HOLDINGS,TICKER,% OF FUNDS*,COUNTRY,MARKET VALUE*
,2379504,NVIDIA Corp.,NVDA,40.00%,US,"$400"
,4741844,Merck KGaA,MRK,20.00%,DE,"$200"

,SEDOL,HOLDINGS,COUPON/YIELD,% OF FUNDS*,MARKET VALUE*,MATURITY
,B1,United States Treasury Note,4.25%,20.00%,"$200",05/15/2035
,B2,Apple Inc.,3.00%,10.00%,"$100",05/15/2030
,B3,Oracle Corp.,3.00%,10.00%,"$100",05/15/2031
"""
GERMAN_CSV = """Fondsposition per,"25.Nov.2025"

Emittententicker,Name,Sektor,Anlageklasse,Gewichtung (%),Börse
"NVDA","NVIDIA CORP","IT","Aktien","50,00","NASDAQ"
"NEE","NEXTERA ENERGY","Versorger","Aktien","30,00","New York Stock Exchange Inc."
"AAPL","APPLE INC","Technologie","Anleihen","20,00","-"
"""


def read_fund_text(text):
    return read_fund_file(InputFile.from_text("fund.csv", text))


def test_all_sections_are_read_and_bonds_are_not_matched_to_stocks():
    fund = read_fund_text(MULTI_SECTION_CSV)
    assert fund.weights == pytest.approx({"NVDA": 0.4, "MRK.DE": 0.2})
    assert fund.sector_weights == pytest.approx({"Bonds": 0.4})


def test_foreign_country_prevents_us_ticker_match():
    assert "MRK.DE" in read_fund_text(MULTI_SECTION_CSV.replace(",DE,", ",de.,")).weights
    assert "Merck KGaA" in read_fund_text(MULTI_SECTION_CSV.replace(",DE,", ",Allemagne,")).weights


def test_german_sector_names_are_normalized():
    fund = read_fund_text(GERMAN_CSV)
    assert fund.weights == pytest.approx({"NVDA": 0.5, "NEE": 0.3})
    sectors = {"Information Technology": 0.5, "Utilities": 0.3, "Bonds": 0.2}
    assert fund.sector_weights == pytest.approx(sectors)


def test_percentages_summing_to_one_are_not_read_as_fractions():
    assert read_fund_text("Ticker,Weight (%)\nNVDA,0.6\nAAPL,0.4").weights["NVDA"] == pytest.approx(
        0.006
    )


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (MULTI_SECTION_CSV, "BAL"),
        (GERMAN_CSV, ""),
        ("Symbol,Market Value\nBAL,900\nNVDA,100", None),
    ],
)
def test_identify_fund_accepts_only_fund_files(text, expected):
    file = InputFile.from_text("holdings.csv", text)
    assert identify_fund(file, {"BAL": "Balanced Example Fund"}) == expected
