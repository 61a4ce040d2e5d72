"""Messages about the tax and fees of a displayed plan."""

from stockmap.model.messages.message import MessageCode


class PlanUiCode(MessageCode):
    """Each member is a message code with its English template."""

    TAX_FIGURE = "Tax {tax:amount} · {rules}"
    TRANSACTION_TAX_FIGURE = "Transaction tax {tax:amount} · {rules}"
    TAX_TOTAL = "The estimated tax is {tax:amount} (rules: {rules})."
    TAX_FIGURE_UNKNOWN = "Tax unknown"
    TAX_FIGURE_IGNORED = "Tax ignored"
    SALE_GAIN_AND_TAX = "Gain {gain:amount}, tax {tax:amount}"
    SALE_LOSS_AND_TAX = "Loss {gain:amount}, tax {tax:amount}"
    SALE_GAIN_AND_TRANSACTION_TAX = "Gain {gain:amount}, transaction tax {tax:amount}"
    SALE_LOSS_AND_TRANSACTION_TAX = "Loss {gain:amount}, transaction tax {tax:amount}"
    SALE_GAIN_TAX_UNKNOWN = "Gain {gain:amount}, tax unknown"
    SALE_LOSS_TAX_UNKNOWN = "Loss {gain:amount}, tax unknown"
    SALE_GAIN_TAX_IGNORED = "Gain {gain:amount}"
    SALE_LOSS_TAX_IGNORED = "Loss {gain:amount}"
    SALE_TAX_ONLY = "Tax {tax:amount}"
    SALE_TRANSACTION_TAX_ONLY = "Transaction tax {tax:amount}"
    DEFAULT_TAX_POINT = (
        "The default is the cheapest plan that keeps nine tenths of the improvement of a plan that "
        "ignores tax."
    )
    TAX_LIMIT_SET = "You limited the tax to {max_tax:amount}."
    TAX_UNKNOWN_CAVEAT = "The tax is unknown, and none of this predicts returns."
    RETURNS_CAVEAT = "None of this predicts returns."
