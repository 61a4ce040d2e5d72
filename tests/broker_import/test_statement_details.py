"""Tests of the accounts, cash and identities that surround a file's holdings."""

import pytest

from stockmap import read_holdings
from stockmap.broker_import.pipeline import start_import
from stockmap.broker_import.reader import parse_api_arguments
from stockmap.utils.errors import MissingTickerError, UnresolvedRowError


def get_statuses(portfolio):
    return sorted(portfolio.accounts["tax_status"])


@pytest.mark.parametrize("heading", ["Account", "Product Wrapper"])
def test_column_beside_the_account_number_gives_the_tax_status(heading, write_file):
    text = f"""Date,{heading},Account Number,Action,Symbol,Quantity,Price
2024-01-16,Roth IRA,111222333,Buy,KO,10,50
2024-01-17,Joint,444555666,Buy,PG,5,150"""
    assert get_statuses(read_holdings(write_file(text))) == ["sheltered", "taxable"]


def test_history_and_statement_of_one_file_are_one_account(write_file):
    text = """Date,Action,Symbol,Quantity,Price,Amount
2024-01-16,Buy,KO,2,50,-100
2024-01-17,Buy,PG,1,150,-150

Symbol,Quantity,Last Price,Market Value
KO,12,60,720
PG,5,160,800"""
    portfolio = read_holdings(write_file(text))
    assert len(portfolio.accounts) == 1
    assert portfolio.shares == {"KO": 12, "PG": 5}


def test_each_currency_has_its_own_running_balance(write_file):
    text = """Date,Action,Symbol,Quantity,Price,Amount,Balance,Currency
2024-01-15,Deposit,,,,5000,5000,CHF
2024-01-16,Deposit,,,,2000,2000,USD
2024-01-17,Buy,NESN.SW,10,90,-900,4100,CHF
2024-01-18,Buy,KO,10,50,-500,1500,USD
2024-01-19,Buy,NESN.SW,5,92,-460,3640,CHF"""
    assert read_holdings(write_file(text)).cash == {"CHF": 3640, "USD": 1500}


def test_sweep_that_is_undone_leaves_the_cash_unchanged(write_file):
    text = """Date,Action,Symbol,Quantity,Price,Amount,Balance
2024-01-15,Deposit,,,,5000,5000
2024-01-17,Buy,KO,10,50,-500,4500
2024-01-18,Buy,KO,10,52,-520,3980
2024-01-19,Sweep,,,,1020,5000
2024-01-19,Bank,,,,,3980"""
    assert read_holdings(write_file(text)).cash == {"USD": 3980}


def test_weights_show_the_currency_of_cash(write_file):
    text = """Symbol,Description,Quantity,Market price,Price currency,Market value,% of assets
,CASH BALANCE,,,,1000,20
RY.TO,ROYAL BANK,10,260,CAD,2600,52
KO,COCA COLA,20,50,USD,1000,28"""
    assert read_holdings(write_file(text)).cash == {"CAD": 1000}


def test_par_value_of_one_foreign_company_is_no_sign_of_another_market(write_file):
    text = """Symbol,Description,Quantity,Last Price,Current Value
NVDA,NVIDIA CORPORATION COM USD0.001,10,$120,$1200
BAH,BOOZ ALLEN HAMILTON HLDG CORP,10,$62,$620
KO,THE COCA COLA CO COM,10,$60,$600
PG,PROCTER AND GAMBLE CO COM,10,$160,$1600
TSM,TAIWAN SEMICONDUCTOR ADS REP 5 ORD TWD10,10,$190,$1900"""
    assert read_holdings(write_file(text)).tickers == ["NVDA", "BAH", "KO", "PG", "TSM"]


def test_former_symbol_that_contradicts_its_isin_is_a_question(write_file):
    text = """Date,Action,ISIN,Ticker,Shares,Price,Currency
2021-08-19,Buy,US30303M1027,FB,2,362,USD
2021-08-19,Buy,US1912161007,KO,10,56,USD
2021-08-19,Buy,US0378331005,AAPL,5,146,USD"""
    with pytest.raises(MissingTickerError, match="FB"):
        read_holdings(write_file(text))


def test_otc_venue_does_not_make_a_british_symbol_american(write_file):
    text = (
        "Date,Action,Symbol,ISIN,Quantity,Price,Exchange\n"
        "2024-01-16,Buy,DGE,GB0002374006,20,1790,OTC"
    )
    assert read_holdings(write_file(text)).tickers == ["DGE.L"]


def test_cusip_with_a_letter_in_its_issue_number_is_a_bond(write_file):
    text = """Symbol,Description,Quantity,Last Price,Current Value
KO,COCA COLA,10,$60,$600
912810FS2,United States Treasury,4000,$98.484,$6023.08"""
    assert read_holdings(write_file(text)).other_assets["asset_class"].tolist() == ["bond"]


def test_exchange_rates_below_the_positions_are_no_holdings(write_file):
    text = """種別,銘柄コード,銘柄,口座,保有数量,現在値,評価額
国内株式,7203,トヨタ自動車,特定,100,3000,300000
国内株式,9432,ＮＴＴ,特定,200,150,30000
米ドル,154.55,円/USD,(11/15 06:00)"""
    portfolio = read_holdings(write_file(text))
    assert (portfolio.tickers, portfolio.notes) == (["7203.T", "9432.T"], ())


def test_discrepant_shares_are_part_of_those_available(write_file):
    text = """Symbol,Quantity Available,Quantity Discrepant,Quantity Pledged,Average Price
INFY.NS,50,50,0,0
ITC.NS,10,0,5,410"""
    assert read_holdings(write_file(text)).shares == {"INFY.NS": 50, "ITC.NS": 15}


def test_notes_that_mention_trades_do_not_replace_the_actions(write_file):
    text = """Date,Symbol,Event,Quantity,Price,Thoughts
2024-01-16,KO,Bought,50,60,
2024-01-17,PG,Bought,10,150,a start
2024-02-16,KO,Dividend,50,0.4,
2024-03-18,KO,Sold,20,62,
2024-04-16,PG,Sold,10,160,sold all
2024-05-16,KO,Buy,5,61,"""
    pending_import = start_import(*parse_api_arguments(write_file(text), None, None, None, {}))
    schema = pending_import.parsed_files.readings[0].schema
    assert schema.primary_table.get_heading("side") == "Event"
    assert pending_import.result.shares == {"KO": 35}


def test_reward_that_is_named_like_a_purchase_needs_no_quantity(write_file):
    text = """Date,Action,Symbol,Quantity,Price,Amount
2024-01-16,Buy,KO,10,50,-500
2024-02-15,Saveback,KO,,,4
2024-02-16,Buy,KO,0.08,50,-4"""
    assert read_holdings(write_file(text)).shares == {"KO": 10.08}


def test_source_of_one_deposit_is_no_account_type(write_file):
    text = """Roth IRA
Date,Action,Symbol,Quantity,Price,Amount,From
2024-01-15,Deposit,,,,2000,Joint checking
2024-01-16,Buy,KO,10,50,-500,
2024-01-17,Buy,PG,5,150,-750,"""
    assert get_statuses(read_holdings(write_file(text))) == ["sheltered"]


def test_running_total_of_the_trades_is_no_cash(write_file):
    text = """Date,Action,Symbol,Quantity,Price,Amount,Running total
2024-01-16,Buy,KO,10,50,-500,-500
2024-01-17,Buy,PG,5,150,-750,-1250
2024-02-16,Dividend,KO,,,5,-1245
2024-03-18,Buy,KO,10,52,-520,-1765"""
    assert read_holdings(write_file(text)).cash == {}


def test_individual_account_of_an_ira_customer_is_sheltered(write_file):
    text = """Account Information,Header,Field Name,Field Value
Account Information,Data,Account,U1234567
Account Information,Data,Account Type,Individual
Account Information,Data,Customer Type,IRA-Roth New
Open Positions,Header,Currency,Symbol,Quantity,Close Price,Value
Open Positions,Data,USD,KO,10,60,600"""
    statuses = read_holdings(write_file(text)).accounts["tax_status"]
    assert statuses.to_dict() == {"Account ...567": "sheltered"}


def test_reinvestment_may_pay_a_day_before_its_shares_arrive(write_file):
    text = """Date,Action,Symbol,Quantity,Price,Amount
2024-01-16,Purchase,KO,10,50,-500
2024-05-16,Reinvestment,KO,,,-5
2024-05-17,Reinvestment,KO,0.1,,0"""
    assert read_holdings(write_file(text)).shares == {"KO": 10.1}


def test_execution_whose_cells_are_shifted_is_a_question(write_file):
    text = """Side,Symbol,Status,Placed Time,Filled,Fill Price,Fill Amount,Filled Time,Note
Buy,KO,Filled,2024-01-16,10,50,500,2024-01-16,
Buy,PG,Filled,2024-01-17,,5,150,750,2024-01-17
Buy,KO,Filled,2024-01-18,10,51,510,2024-01-18,
Buy,KO,Filled,2024-01-19,10,52,520,2024-01-19,
Buy,KO,Filled,2024-01-22,10,53,530,2024-01-22,"""
    with pytest.raises(UnresolvedRowError, match="line 3"):
        read_holdings(write_file(text))
