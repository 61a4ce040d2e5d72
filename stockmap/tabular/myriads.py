"""Korean and Japanese numbers, which count in sections of ten thousand, as in "1억 5천만"."""

import math
import re

from stockmap.tabular.numbers import parse_number

_UNIT_SCALES = {
    "십": 10, "十": 10, "백": 100, "百": 100, "천": 1_000, "千": 1_000,
    "만": 10**4, "万": 10**4, "억": 10**8, "億": 10**8, "조": 10**12, "兆": 10**12,
}  # fmt: skip
_MYRIAD = 10**4
_UNITS = "".join(_UNIT_SCALES)
MYRIAD_REGEX = rf"(?:[\d.,]{{0,20}} ?[{_UNITS}] ?){{1,12}}[\d.,]{{0,20}}"


def expand_myriads(match: re.Match[str]) -> str:
    """Return the digits of a match of `MYRIAD_REGEX`, or the matched text if it is invalid."""
    total = section_total = 0.0
    # Within a section, and among the sections, each unit is smaller than the one before.
    previous_scale = previous_section_scale = math.inf
    for digits, unit in re.findall(rf"(?=.)([\d.,]*)([{_UNITS}]?)", match[0].replace(" ", "")):
        scale = _UNIT_SCALES.get(unit, 1)
        number = parse_number(digits or "0")
        value = number.point_value if number else math.nan
        if math.isnan(value) or scale >= (
            previous_scale if scale < _MYRIAD else previous_section_scale
        ):
            return match[0]
        if scale < _MYRIAD:
            section_total += (value if digits else 1) * scale
            previous_scale = scale
        else:
            total += (section_total + value if digits or section_total else 1) * scale
            section_total, previous_scale, previous_section_scale = 0.0, math.inf, scale
    return f"{total + section_total:.4f}"  # four decimals cannot be mistaken for a group
