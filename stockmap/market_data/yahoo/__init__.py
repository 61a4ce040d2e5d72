"""The Yahoo Finance client. yfinance is slow to import, so `connection` loads it on first use."""
