"""Screening and selection of stocks that diversify a portfolio."""
