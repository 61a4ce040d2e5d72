"""Overrides the default hook, which collects every lexer and style. stockmap needs none."""
