"""Fitting of text to a terminal, in which Korean and Japanese characters take two cells."""

import re

# Japanese has no spaces, so a line may break at any kana, ideograph or full-width character.
_JAPANESE = "\u3001-\u30ff\u4e00-\u9fff\uff01-\uff60"
_NEVER_LINE_END = "（「『"
_NEVER_LINE_START = "、。，．：；？！）」』・ー々ぁぃぅぇぉっゃゅょァィゥェォッャュョ,.:;?!)"
_UNBREAKABLE_PATTERN = re.compile(
    f"[{_NEVER_LINE_END}]*(?:[{_JAPANESE}]|[^ {_JAPANESE}]+)[{_NEVER_LINE_START}]* *"
)


def wrap_text(text: str, width: int) -> list[str]:
    """Split `text` into lines of at most `width` cells. A longer word gets a line of its own."""
    from rich.cells import cell_len  # slow to import, and the window does not need it

    lines: list[str] = []
    for word in _UNBREAKABLE_PATTERN.findall(text):
        if lines and cell_len(lines[-1] + word.rstrip()) <= width:
            lines[-1] += word
        else:
            lines.append(word)
    return [line.rstrip() for line in lines]


def truncate_text(text: str, width: int) -> str:
    """Return the start of `text` that fits in `width` cells."""
    from rich.cells import set_cell_size

    return set_cell_size(text, width).rstrip()
