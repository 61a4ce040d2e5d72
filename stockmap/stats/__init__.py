"""Statistical functions on NumPy arrays."""
