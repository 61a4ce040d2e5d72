"""Secondary windows, such as tables, charts and help."""
