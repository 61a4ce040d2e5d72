"""The sample prices and the icon."""
