"""Limits and default for the size of an exported image, in pixels."""

from stockmap.utils.errors import InputError
from stockmap.utils.translation import tr

SIDE_RANGE_PX = range(200, 12_001)
DEFAULT_IMAGE_SIZE = (2400, 1600)


def validate_image_size(size: tuple[int, int]) -> None:
    """Raise InputError if a side is outside `SIDE_RANGE_PX` or the aspect ratio exceeds 4."""
    if not all(side in SIDE_RANGE_PX for side in size) or max(size) > 4 * min(size):
        raise InputError(
            tr(
                "A picture's sides must be {min_side} to {max_side:,} pixels, "
                "and one at most four times the other, not {width} x {height}.",
                min_side=SIDE_RANGE_PX[0],
                max_side=SIDE_RANGE_PX[-1],
                width=size[0],
                height=size[1],
            )
        )
