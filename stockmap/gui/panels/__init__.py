"""The docked panels and bars of the main window."""
