"""Summaries of the messages of many tickers."""

from collections.abc import Mapping

from stockmap.model.messages.general_codes import GeneralCode
from stockmap.model.messages.message import Message, format_sentences, group_tickers_by_message


def list_causes(messages: Mapping[str, Message]) -> list[Message]:
    """Return a message for each of the first four distinct `messages`, with its tickers."""
    causes = list(group_tickers_by_message(messages).items())[:4]
    return [
        GeneralCode.TICKERS_WITH_CAUSE(tickers=tickers, cause=cause) for cause, tickers in causes
    ]


def summarize_messages(messages: Mapping[str, Message]) -> str:
    """Format the result of `list_causes` as one paragraph."""
    return format_sentences(list_causes(messages))
