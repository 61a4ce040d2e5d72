"""The document in fixtures/version-5-all-keys/: that of version 4, with the newer field."""

from dataclasses import replace
from datetime import date

from tests.storage import version_3_values as v3
from tests.storage import version_4_values as v4

ACCOUNT = replace(
    v3.ACCOUNT, cash_movements=((20_000, "EUR", -250.5),), typed_cash_date=date(2026, 8, 3)
)
PORTFOLIO = replace(v4.PORTFOLIO, account_records=(ACCOUNT, *v4.PORTFOLIO.account_records[1:]))
DOCUMENT = replace(
    v4.DOCUMENT, portfolios=replace(v4.PORTFOLIOS, items=(v4.PORTFOLIOS.items[0], PORTFOLIO))
)
