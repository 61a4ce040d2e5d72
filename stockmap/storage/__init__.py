"""The document, its file format, migrations and autosaves."""
