"""General utilities: errors, threads, files, formatting and serialization."""
