"""Multi-step user workflows: opening, importing, saving and exporting.

Call the controllers on the GUI thread only. They read and write files in background jobs, which
use values captured beforehand and never touch widgets.
"""
