"""Conversion of brokers' files to portfolios: schema inference, parsing, matching, validation."""
