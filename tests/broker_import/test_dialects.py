"""Tests on model-written files that imitate brokers' formats, with model-written labels."""

import json
from pathlib import Path

import pytest

from tests.broker_import.labelled_files import evaluate_file

PATHS = sorted((Path(__file__).parent / "dialects").glob("*.csv"))


@pytest.mark.parametrize("path", PATHS, ids=lambda path: path.stem)
def test_file_gives_its_labelled_holdings(path):
    assert evaluate_file(path) == ("right", "")


@pytest.mark.parametrize(
    ("entry", "fields", "expected"),
    [
        ({"costs": [[500, "USD"]]}, {"cash": {"USD": 40}, "accounts": ["sheltered"]}, "right"),
        ({"costs": [[510, "USD"]]}, {}, "wrong"),
        ({"costs": [[500, "EUR"]]}, {}, "wrong"),
        ({}, {"cash": {"USD": 41}}, "wrong"),
        ({}, {"accounts": ["taxable"]}, "wrong"),
    ],
)
def test_costs_cash_and_tax_statuses_are_compared(entry, fields, expected, tmp_path):
    path = tmp_path / "positions.csv"
    path.write_text(
        "Account,Symbol,Quantity,Last Price,Market Value,Cost Basis\n"
        "Roth IRA,KO,10,$60,$600,$500\nRoth IRA,Cash,,,$40,"
    )
    holding = {"id": "KO", "ticker": "KO", "shares": 10, **entry}
    path.with_suffix(".json").write_text(json.dumps({"holdings": [holding], **fields}))
    assert evaluate_file(path)[0] == expected


def test_wrong_share_count_is_detected(tmp_path):
    path = tmp_path / "positions.csv"
    path.write_text("Symbol,Quantity\nKO,10\nPG,5")
    path.with_suffix(".json").write_text(
        '{"holdings": [{"id": "KO", "ticker": "KO", "shares": 11}]}'
    )
    status, detail = evaluate_file(path)
    assert status == "wrong"
    assert "unexpected PG" in detail
    assert "KO has 10.0 shares" in detail
