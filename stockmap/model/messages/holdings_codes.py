"""Messages about holdings."""

from stockmap.model.messages.message import MessageCode


class HoldingsCode(MessageCode):
    """Each member is a message code with its English template."""

    ASSETS_WITH_CAUSE = "{names:list:20}: {cause}"
    BOND_EXCLUDED = "Bonds count only in the total, at their stated value."
    OPTION_EXCLUDED = "Options count only in the total, at their stated value."
    SHORT_EXCLUDED = "Short positions count only in the total, and their proceeds are set aside."
    UNLISTED_EXCLUDED = "Unlisted funds without a proxy count only in the total."
    OTHER_ASSET_EXCLUDED = "Assets other than stocks and funds count only in the total."
    PROXY_UNPRICED = (
        "Its proxy, {proxy}, has no usable prices here, so it counts only in the total."
    )
    OTHER_ASSETS_NOT_REPLAYED = "Left out, as other assets: {names:list:20}."
    PROXY_USED = "{name} keeps its stated value, and counts as {proxy} in the figures."
    ONE_ACCOUNT_SELECTED = "These figures cover only the account {account}."
    ORDER_IN_ACCOUNT = "In {account}."
    ORDER_IN_ACCOUNTS = "{parts:and:20}."
    SHARES_IN_ACCOUNT = "{size:quantity} in {account}"
    FRACTION_IN_ACCOUNT = "{size:.1%} in {account}"
