"""The journal: a record of each plan whose orders were placed. None means unknown."""

from dataclasses import dataclass, replace
from datetime import date
from typing import Annotated

from stockmap.model.asset_class import AssetClass
from stockmap.model.money import Money
from stockmap.model.position import Quote
from stockmap.utils.serialization import Stored
from stockmap.utils.translation import tr_noop


@dataclass(frozen=True)
class JournalHolding:
    """One account's position before the orders.

    Attributes:
        account: The account's name, or "" in a portfolio without accounts.
        name: The position's key, which is the ticker of a listed holding.
        ticker: The ticker whose returns it has, or "" for cash and for an asset without prices.
        asset_class: `AssetClass.CASH` for a cash balance.
        shares: The number of shares on `price_date`.
        value: The value in the entry's `amount_currency`.
        currency: The major currency that it is exposed to.
        price_date: The date of the price behind `value`, if it is not the entry's.
    """

    account: Annotated[str, Stored("account")]
    name: Annotated[str, Stored("name")]
    ticker: Annotated[str, Stored("ticker")] = ""
    asset_class: Annotated[AssetClass, Stored("asset_class")] = AssetClass.STOCK
    shares: Annotated[float | None, Stored("shares")] = None
    value: Annotated[float | None, Stored("value")] = None
    currency: Annotated[str, Stored("currency")] = ""
    price_date: Annotated[date | None, Stored("price_date")] = None


@dataclass(frozen=True)
class JournalOrder:
    """An order in one account. Amounts are in the entry's `amount_currency`.

    Attributes:
        account: The account's name, or "" in a portfolio without accounts.
        ticker: The ticker, as the portfolio spells it.
        amount: The value at `quote`, which is negative for a sale.
        shares: The number of shares, which is negative for a sale.
        quote: The unadjusted price on which the order was planned.
        fill_price: The price at which it was filled, in the currency of `quote`, once entered.
        costs: The fee and the transaction tax, which are paid from cash.
    """

    account: Annotated[str, Stored("account")]
    ticker: Annotated[str, Stored("ticker")]
    amount: Annotated[float, Stored("amount")]
    shares: Annotated[float | None, Stored("shares")] = None
    quote: Annotated[Quote | None, Stored("quote")] = None
    fill_price: Annotated[float | None, Stored("fill_price")] = None
    costs: Annotated[float, Stored("costs")] = 0

    @property
    def side(self) -> str:
        """The English word for the direction, which `tr` translates for display."""
        return tr_noop("Buy") if self.amount > 0 else tr_noop("Sell")

    @property
    def price(self) -> Money | None:
        """The fill price if it was entered, otherwise the planned price."""
        if not self.quote:
            return None
        return replace(self.quote.price, amount=self.fill_price or self.quote.price.amount)

    @property
    def filled_amount(self) -> float:
        """The value at `price`, at the plan's exchange rate."""
        if not (self.quote and self.fill_price):
            return self.amount
        return self.amount * self.fill_price / self.quote.price.amount


@dataclass(frozen=True)
class RiskForecast:
    """The annualised volatility and the crash loss that a plan showed for one set of holdings."""

    volatility: Annotated[float | None, Stored("volatility")] = None
    crash_loss: Annotated[float | None, Stored("crash_loss")] = None  # -0.2 is a loss of 20%


@dataclass(frozen=True)
class JournalEntry:
    """A plan as it was when its orders were placed.

    Attributes:
        placed_on: The date on which the orders were recorded.
        price_date: The date of the plan's latest price, from which its outcome is measured.
        currency: The currency in which returns are measured.
        amount_currency: The currency of the amounts, or None if they are fractions of the value.
        deposit: The new money that came with the orders.
        holdings: The positions before the orders.
        orders: The orders, by account.
        forecast_before: The forecast for `holdings`.
        forecast_after: The forecast for the holdings after the orders.
        estimated_tax: The tax that the plan estimated for the orders.
    """

    placed_on: Annotated[date, Stored("placed_on")]
    price_date: Annotated[date, Stored("price_date")]
    currency: Annotated[str, Stored("currency")] = ""
    amount_currency: Annotated[str | None, Stored("amount_currency")] = None
    deposit: Annotated[float, Stored("deposit")] = 0
    holdings: Annotated[tuple[JournalHolding, ...], Stored("holdings")] = ()
    orders: Annotated[tuple[JournalOrder, ...], Stored("orders")] = ()
    forecast_before: Annotated[RiskForecast, Stored("forecast_before")] = RiskForecast()
    forecast_after: Annotated[RiskForecast, Stored("forecast_after")] = RiskForecast()
    estimated_tax: Annotated[float | None, Stored("estimated_tax")] = None

    @property
    def tickers(self) -> list[str]:
        """The distinct tickers whose prices the entry needs."""
        tickers = (*(o.ticker for o in self.orders), *(h.ticker for h in self.holdings))
        return list(dict.fromkeys(filter(None, tickers)))

    def with_account_renamed(self, name: str, new_name: str) -> JournalEntry:
        """Return a copy in which the account `name` is called `new_name`."""

        def rename[T: (JournalHolding, JournalOrder)](rows: tuple[T, ...]) -> tuple[T, ...]:
            return tuple(replace(r, account=new_name) if r.account == name else r for r in rows)

        return replace(self, holdings=rename(self.holdings), orders=rename(self.orders))
