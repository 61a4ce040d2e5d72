"""Parsing of price, volume and security metadata files."""
