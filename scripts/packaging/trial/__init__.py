"""Support modules for try_package.py, the end-to-end test of a built package."""
