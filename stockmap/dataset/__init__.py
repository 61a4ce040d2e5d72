"""Cleaned returns and similarities for one universe and one period."""
