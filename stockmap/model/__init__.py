"""Immutable value types: securities, money, portfolios, price history and settings."""
