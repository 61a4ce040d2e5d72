"""Menu actions, identified by stable IDs, with one module per menu.

Everything in this package runs on the GUI thread.
"""
