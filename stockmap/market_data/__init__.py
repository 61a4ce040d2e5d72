"""Download and caching of prices, security metadata and exchange rates."""
