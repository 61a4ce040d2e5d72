"""Tests of the accounts of files that give no account number, or list several accounts."""

import pytest

from stockmap import read_holdings
from stockmap.utils.errors import AmbiguousAccountError

STATEMENT = "Symbol,Quantity,Last Price\nVTI,{},250\nVXUS,{},58\n"
HISTORY = "Date,Action,Symbol,Quantity,Price\n{}-02-15,Buy,KO,{},60\n"


@pytest.fixture
def update_statement(write_file):
    def update(old_name, new_name, shares=(40, 70)):
        previous = read_holdings(write_file(STATEMENT.format(100, 200), old_name))
        return read_holdings(write_file(STATEMENT.format(*shares), new_name), previous)

    return update


def test_statement_with_another_tax_status_is_another_account(update_statement):
    portfolio = update_statement("Roth IRA.csv", "Taxable brokerage.csv")
    assert portfolio.accounts["tax_status"].tolist() == ["sheltered", "taxable"]
    assert portfolio.shares == {"VTI": 140, "VXUS": 270}


def test_statement_named_after_a_similar_account_is_a_question(update_statement):
    with pytest.raises(AmbiguousAccountError):
        update_statement("Roth IRA.csv", "Traditional IRA.csv")


@pytest.mark.parametrize(
    "names", [("Roth IRA January.csv", "Roth IRA February.csv"), ("before.csv", "after.csv")]
)
def test_next_statement_updates_its_account(names, update_statement):
    assert update_statement(*names).shares == {"VTI": 40, "VXUS": 70}


def test_statements_of_two_months_are_not_added(write_file):
    paths = [
        write_file(STATEMENT.format(shares, 200), f"holdings {month}.csv")
        for month, shares in (("January", 100), ("February", 110))
    ]
    with pytest.raises(AmbiguousAccountError):
        read_holdings(paths)


def test_histories_with_other_tax_statuses_are_two_accounts(write_file):
    paths = [
        write_file(HISTORY.format(year, shares), f"{name} {year}.csv")
        for name, year, shares in (("Roth IRA", 2023, 100), ("Brokerage", 2024, 40))
    ]
    assert read_holdings(paths).accounts["tax_status"].tolist() == ["sheltered", "taxable"]


def test_history_does_not_join_a_sheltered_account_by_its_header_alone(write_file):
    previous = read_holdings(write_file(HISTORY.format(2024, 100), "ISA 2024.csv"))
    with pytest.raises(AmbiguousAccountError):
        read_holdings(write_file(HISTORY.format(2025, 40), "Invest 2025.csv"), previous)


@pytest.mark.parametrize("name", ["Individual LIF", "Individual LRSP", "Individual RDSP"])
def test_canadian_registered_accounts_are_sheltered(name, write_file):
    portfolio = read_holdings(write_file(STATEMENT.format(1, 2), f"{name}.csv"))
    assert portfolio.accounts["tax_status"].tolist() == ["sheltered"]


def test_account_that_an_export_no_longer_lists_is_named(write_file):
    header = "Account Number,Account Name,Symbol,Quantity,Last Price\nZ12345678,Joint,KO,5,60\n"
    previous = read_holdings(write_file(header + "238000111,Rollover IRA,PG,12,150\n"))
    portfolio = read_holdings(write_file(header + "238000222,Roth IRA,PG,12,150\n"), previous)
    assert any("Rollover IRA is no longer in the file" in text for text in portfolio.changes)
    assert not any("Joint is no longer" in text for text in portfolio.changes)


def test_number_of_another_account_is_masked_in_a_description(write_file):
    text = "Date,Action,Symbol,Description,Quantity\n"
    text += "2024-01-16,Transfer In,KO,COCA-COLA FROM ACCT 55123478,10\n"
    (position,) = read_holdings(write_file(text)).positions
    assert position.security.name == "COCA-COLA FROM ACCT ...478"


def test_sheltered_name_of_an_individual_account_leaves_the_status_unknown(write_file):
    text = "Account Name,Account Type,Symbol,Quantity\n"
    text += "Roth IRA,Individual,KO,1\nMain,Individual,PG,2\n"
    accounts = read_holdings(write_file(text)).accounts
    assert accounts["tax_status"].to_dict() == {"Roth IRA": "unknown", "Main": "taxable"}


@pytest.mark.parametrize(("number", "suffix"), [("268011234567", "567"), ("hidden", "")])
def test_name_may_precede_the_number(number, suffix, write_file):
    text = f"Account,Account #,Symbol,Shares\nSavings,{number},KO,3\nSavings,{number},PG,4\n"
    (account,) = read_holdings(write_file(text)).account_records
    assert (account.name, account.number_suffix) == ("Savings", suffix)
