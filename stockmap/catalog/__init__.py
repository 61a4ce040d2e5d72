"""Bundled reference lists: index members and funds."""
