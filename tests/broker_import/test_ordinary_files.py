"""Tests on files that resemble a special case of the importer, but are ordinary."""

import pytest

from stockmap import IncompleteHistoryError, UnknownActionError, read_holdings
from stockmap.utils.errors import ColumnDetectionError

CASES = {
    "commission_is_not_a_filled_quantity": (
        """\
Date,Symbol,Side,Quantity,Price,Commission,Status
2024-01-15,AAPL,Buy,10,$185.00,1,Filled
2024-02-15,MSFT,Buy,1,$400.00,1,Filled
2024-03-15,NVDA,Buy,1,$800.00,1,Filled
2024-04-15,KO,Buy,20,$60.00,1,Filled
2024-05-15,AAPL,Buy,5,$190.00,1,Filled
""",
        {"AAPL": 15, "MSFT": 1, "NVDA": 1, "KO": 20},
    ),
    "remaining_is_not_a_filled_quantity": (
        """\
Date,Symbol,Side,Quantity,Remaining,Price,Status
2024-01-15,AAPL,Buy,10,0,$185.00,Filled
2024-02-15,MSFT,Buy,4,4,$400.00,Cancelled
2024-03-15,NVDA,Buy,3,3,$800.00,Cancelled
2024-04-15,KO,Buy,20,0,$60.00,Filled
2024-05-15,AAPL,Buy,5,0,$190.00,Filled
""",
        {"AAPL": 15, "KO": 20},
    ),
    "named_row_inherits_no_symbol": (
        """\
Symbol,Description,Date,Action,Quantity,Price,Amount
AAPL,Apple Inc,2024-01-15,Buy,10,$185.00,-1850.00
,Blue Ridge Growth Trust,2024-02-15,Buy,40,$60.00,-2400.00
,Blue Ridge Growth Trust,2024-03-15,Buy,10,$61.00,-610.00
KO,Coca-Cola,2024-03-16,Buy,10,$61.00,-610.00
""",
        {"AAPL": 10, "KO": 10},
    ),
    "deposit_inherits_no_symbol": (
        """\
Symbol,Date,Action,Quantity,Price,Amount
AAPL,2024-01-15,Buy,10,$185.00,-1850.00
KO,2024-02-15,Buy,40,$60.00,-2400.00
,2024-03-15,Deposit,500,$1.00,500.00
,2024-04-15,Deposit,500,$1.00,500.00
""",
        {"AAPL": 10, "KO": 40},
    ),
    "number_in_a_name_is_not_a_quantity": (
        """\
Date,Symbol,Description,Amount
2024-01-15,VOO,Bought Vanguard S&P 500 ETF 10 @ $440.00,-4400.00
2024-02-15,IWM,Bought iShares Russell 2000 ETF 4 @ $200.00,-800.00
2024-03-15,PSX,Bought Phillips 66 5 @ $150.00,-750.00
2024-03-20,MMM,Bought 3M 7 @ $100.00,-700.00
""",
        {"VOO": 10, "IWM": 4, "PSX": 5, "MMM": 7},
    ),
    "quantity_without_a_leading_zero": (
        """\
Date,Description,Amount,Currency
2024-01-15,Bought 10 AAPL @ 185.25,-1852.50,USD
2024-02-16,Bought 4 MSFT @ 400.10,-1600.40,USD
2024-03-18,Bought .5 AAPL @ 180.50,-90.25,USD
""",
        {"AAPL": 10.5, "MSFT": 4},
    ),
    "par_value_is_not_a_price": (
        """\
Date,Symbol,Description,Amount
2024-01-15,AAPL,Bought 10 Apple Inc @ $185.25,-1852.50
2024-02-17,MSFT,Bought 2 Microsoft Corp @ $400.10,-800.20
2024-02-18,KO,Bought 20 Coca-Cola Co USD 0.25 @ $60.10,-1202.00
""",
        {"AAPL": 10, "MSFT": 2, "KO": 20},
    ),
    "fee_for_a_split": (
        """\
Date,Action,Symbol,Quantity,Price,Amount
2024-01-15,Buy,AAPL,10,$185.00,-1850.00
2024-02-15,Buy,GE,80,$12.00,-960.00
2024-03-01,Reverse Split,GE,-70,,
2024-03-01,Reverse Split,GE,,,-20.00
""",
        {"AAPL": 10, "GE": 10},
    ),
    "spin_off_that_replaces_the_parent": (
        """\
Date,Action,Symbol,Quantity,Price,Amount
2024-01-15,Buy,GE,40,$130.00,-5200.00
2024-02-15,Buy,KO,40,$60.00,-2400.00
2024-04-02,Spin-off Out,GE,40,,
2024-04-02,Spin-off In,GE,40,,
2024-04-02,Spin-off In,GEV,10,,
""",
        {"GE": 40, "KO": 40, "GEV": 10},
    ),
    "undated_fund_named_total": (
        """\
Date,Action,Symbol,Name,Quantity,Price,Amount
2024-01-15,Buy,AAPL,Apple,10,$185.00,-1850.00
,Buy,VTI,Vanguard Total,40,$240.00,-9600.00
2024-02-15,Buy,KO,Coca-Cola,40,$60.00,-2400.00
""",
        {"AAPL": 10, "VTI": 40, "KO": 40},
    ),
    "second_account_without_values": (
        """\
Brokerage
Symbol,Quantity,Last Price,Market Value
AAPL,10,$200.00,$2000.00
MSFT,5,$410.00,$2050.00
PEP,5,$150.00,$750.00

Roth IRA
Symbol,Shares
AAPL,20
MSFT,7
""",
        {"AAPL": 30, "MSFT": 12, "PEP": 5},
    ),
    "second_table_with_a_date_column": (
        """\
Symbol,Quantity,Last Price,Market Value
AAPL,10,$200.00,$2000.00
MSFT,5,$410.00,$2050.00
PEP,5,$150.00,$750.00

Symbol,Shares,Cost Basis,Next Earnings
KO,20,$1000.00,2027-02-11
NVDA,5,$400.00,2027-02-25
""",
        {"AAPL": 10, "MSFT": 5, "PEP": 5, "KO": 20, "NVDA": 5},
    ),
    "dated_holdings_after_a_history": (
        """\
Date,Action,Symbol,Quantity,Price,Amount
2024-01-15,Buy,AAPL,10,$185.00,-1850.00
2024-02-15,Buy,KO,40,$60.00,-2400.00
2024-03-15,Sell,KO,10,$61.00,610.00

Holdings
Date,Symbol,Quantity,Price,Market Value
2024-06-28,KO,30,$63.00,$1890.00
2024-06-28,AAPL,10,$210.00,$2100.00
2024-06-28,MSFT,5,$440.00,$2200.00
""",
        {"KO": 30, "AAPL": 10, "MSFT": 5},
    ),
    "closed_end_funds_are_not_closed_positions": (
        """\
Acciones
Ticker,Cantidad,Precio,Valor
SAN.MC,10,5.00,50.00
ITX.MC,10,45.00,450.00

Fondos cerrados
Ticker,Cantidad,Precio,Valor
MRL.MC,100,10.00,1000.00
""",
        {"SAN.MC": 10, "ITX.MC": 10, "MRL.MC": 100},
    ),
    "venture_exchange_with_its_city": (
        """\
Symbol,Exchange,Quantity
AAPL,NASDAQ,10
SGML,TSX Venture Toronto,3
""",
        {"AAPL": 10, "SGML.V": 3},
    ),
}


@pytest.mark.parametrize(("text", "expected"), CASES.values(), ids=CASES)
def test_file_gives_expected_shares(tmp_path, text, expected):
    path = tmp_path / "account.csv"
    path.write_text(text)
    assert read_holdings(path).shares == expected


def test_blank_cell_of_aligned_text_shifts_no_column(tmp_path):
    path = tmp_path / "positions.txt"
    path.write_text("""\
Symbol   Quantity   Avg Cost   Last Price   Value
AAPL     10         $150.00    $200.00      $2,000.00
MSFT     5          $300.00    $410.00      $2,050.00
KO       20                    $60.00       $1,200.00
PEP      7          $140.00    $150.00      $1,050.00
""")
    costs = read_holdings(path).tax_lots.set_index("ticker")["cost_basis"].dropna()
    assert costs.to_dict() == {"AAPL": 1500, "MSFT": 1500, "PEP": 980}


def test_name_among_tickers_is_not_a_ticker(tmp_path):
    path = tmp_path / "trades.csv"
    path.write_text("""\
Date,Type,Security,Quantity,Price
2024-01-02,Buy,Ford,10,12
2024-01-03,Buy,MSFT,1,400
2024-01-03,Buy,KO,1,60
2024-01-03,Buy,PEP,1,160
""")
    portfolio = read_holdings(path)
    assert portfolio.shares == {"MSFT": 1, "KO": 1, "PEP": 1}
    assert "Ford" in portfolio.notes[0]


def test_cusip_of_a_similarly_named_company_is_not_a_retired_identifier(tmp_path):
    path = tmp_path / "trades.csv"
    path.write_text("""\
Date,Action,Symbol,Description,Quantity,Price,Amount
2024-01-15,Buy,AAPL,APPLE,10,$185.00,-1850.00
2024-02-15,Buy,KO,COCA COLA,40,$60.00,-2400.00
2024-03-15,Transfer Out,191098102,COCA COLA CONSOLIDATED,-5,,
""")
    with pytest.raises(IncompleteHistoryError, match="COCA COLA CONSOLIDATED"):
        read_holdings(path)


def test_unreconciled_table_with_market_values_is_not_dropped(tmp_path):
    path = tmp_path / "benefits.csv"
    path.write_text("""\
Record Type,Symbol,Purchase Date,Purchase Price,Sellable Qty.,Est. Market Value
Purchase,CSCO,28-JUN-2024,40.38,61,4173.62
Purchase,CSCO,31-DEC-2024,42.93,58,3968.36

Record Type,Symbol,Grant Date,Vested Qty.,Sellable Qty.,Est. Market Value,Vest Date,Status
Grant,CSCO,10-NOV-2023,40,27,1847.34,10-NOV-2024,Sellable
Grant,CSCO,10-JUN-2024,62,41,2805.22,10-JUN-2025,Sellable
""")
    with pytest.raises(UnknownActionError, match="Grant"):
        read_holdings(path)


def test_unknown_status_words_separate_unexecuted_orders(tmp_path):
    path = tmp_path / "orders.csv"
    path.write_text("""\
Tila,Symbol,Side,Quantity,Toteutunut,Date
Valmis,KO,Buy,5,5,2026-02-03
Valmis,KO,Buy,7,7,2026-02-04
Peruttu,KO,Buy,5,0,2026-02-05
Valmis,PG,Buy,4,4,2026-02-06
Peruttu,PG,Sell,2,0,2026-02-09
Valmis,KO,Sell,3,3,2026-02-10
""")
    assert read_holdings(path).shares == {"KO": 9, "PG": 4}


def test_flat_commission_times_tax_is_not_taken_for_a_trade(tmp_path):
    rows = [
        "Date,Symbol,Buy Qty,Buy Value,Sell Qty,Sell Value,Courtesy,Levy,Amount",
        "2026-02-02,KO,30,1800.00,0,0.00,0,0,-1800.00",
        "2026-02-03,KO,0,0.00,6,366.00,0,0,366.00",
    ]
    for day in range(1, 25):  # Each row is a purchase and a sale of the same shares.
        quantity = 10 + day * 37 % 91
        value = quantity * (60 + day / 10)
        rows.append(
            f"2026-03-{day:02},KO,{quantity},{value + 5:.2f},{quantity},{value:.2f},"
            f"40,{value / 4000:.4f},{-45 - value / 4000:.2f}"
        )
    path = tmp_path / "days.csv"
    path.write_text("\n".join(rows))
    with pytest.raises(ColumnDetectionError):
        read_holdings(path)
