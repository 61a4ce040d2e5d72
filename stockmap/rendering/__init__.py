"""Painting of maps and charts for the screen, PNG, SVG and PDF."""
