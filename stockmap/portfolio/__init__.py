"""Portfolio analysis: valuation, risk, fund look-through, backtests and stress tests."""
