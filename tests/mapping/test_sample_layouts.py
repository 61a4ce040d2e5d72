"""The sample is large enough to reach the BLAS kernels in which some builds of NumPy crash."""

from typing import get_args

import numpy as np
import pytest

from stockmap import build_map
from stockmap.market_data.sample import read_sample
from stockmap.model.settings import LayoutMethod


@pytest.mark.parametrize("layout", get_args(LayoutMethod))
def test_every_layout_embeds_sample(layout):
    history, listing = read_sample()
    stock_map = build_map(history.closes, listing, layout=layout)
    assert len(stock_map.coordinates) > 400
    assert np.isfinite(stock_map.coordinates).all()
    assert stock_map.fidelity > 0.1  # Random coordinates would preserve 10 in 458.
