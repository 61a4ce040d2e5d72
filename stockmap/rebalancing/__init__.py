"""Rebalancing plans: constraints, optimization, lot rounding and orders."""
