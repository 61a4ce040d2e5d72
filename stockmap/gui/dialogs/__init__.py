"""Dialogs that prompt the user for input."""
