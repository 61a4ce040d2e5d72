"""The kinds of asset that an account can hold."""

from enum import StrEnum

from stockmap.utils.translation import tr_noop


class AssetClass(StrEnum):
    """An asset class. The values are public and stored."""

    STOCK = tr_noop("stock")  # stocks and funds, listed or not
    CASH = tr_noop("cash")  # including money market funds
    BOND = tr_noop("bond")
    OPTION = tr_noop("option")  # including warrants
    FUTURE = tr_noop("future")  # including other derivatives
    CRYPTO = tr_noop("crypto")


# Pass a value to `tr` for display.
ASSET_CLASS_LABELS = {
    AssetClass.STOCK: tr_noop("Stock"),
    AssetClass.CASH: tr_noop("Cash"),
    AssetClass.BOND: tr_noop("Bond"),
    AssetClass.OPTION: tr_noop("Option"),
    AssetClass.FUTURE: tr_noop("Future"),
    AssetClass.CRYPTO: tr_noop("Crypto"),
}
